//! Finding the file that a confined process means by a path.
//!
//! The result holds descriptors, and the supervisor judges and acts on those. Whatever the process does to its memory
//! or to the links on the way afterwards, the file that was judged is the one that changes.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, CWD, FileType, Mode, OFlags, Stat};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::call::Call;
use crate::spawn::tree::Tag;

/// As many links as the kernel follows.
const MOST_LINKS: u32 = 40;

/// An existing file.
pub(super) struct Found {
    pub fd: OwnedFd,
    pub stat: Stat,
}

impl Found {
    pub(super) fn new(fd: OwnedFd) -> Result<Self> {
        Ok(Self { stat: fs::fstat(&fd)?, fd })
    }

    pub(super) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    pub(super) fn id(&self) -> (u64, u64) {
        (self.stat.st_dev, self.stat.st_ino)
    }

    /// Whether the file has other names.
    pub(super) fn is_hard_linked(&self) -> bool {
        self.kind() != FileType::Directory && self.stat.st_nlink > 1
    }

    /// A path that leads to this very file, for calls that take no descriptor.
    pub(super) fn handle(&self) -> PathBuf {
        handle(&self.fd)
    }
}

/// Where a path leads.
pub(super) struct Place {
    /// Without links. Not absolute for a pipe or a socket that has no name.
    pub path: PathBuf,
    /// The directory and the name in it. Absent for `.`, `..` and a file given by its descriptor.
    entry: Option<(OwnedFd, OsString)>,
    pub found: Option<Found>,
}

impl Place {
    pub(super) fn entry(&self) -> Result<(&OwnedFd, &OsStr)> {
        self.entry.as_ref().map(|(directory, name)| (directory, name.as_os_str())).ok_or(Errno::INVAL)
    }

    pub(super) fn existing(&self) -> Result<&Found> {
        self.found.as_ref().ok_or(Errno::NOENT)
    }

    pub(super) fn vacant(&self) -> Result<(&OwnedFd, &OsStr)> {
        if self.found.is_some() { Err(Errno::EXIST) } else { self.entry() }
    }

    /// Whether this is a pipe, a socket or a piece of memory, which no directory holds.
    pub(super) fn is_nameless(&self) -> bool {
        let path = self.path.as_os_str().as_bytes();
        self.entry.is_none() && (!path.starts_with(b"/") || path.starts_with(b"/memfd:"))
    }

    fn of(fd: OwnedFd) -> Result<Self> {
        let path = path_of(&fd)?;
        // A secret that has since been replaced is judged by the name that it had.
        let former = path.as_os_str().as_bytes().strip_suffix(b" (deleted)").map(|path| OsStr::from_bytes(path).into());
        Ok(Self { path: former.unwrap_or(path), entry: None, found: Some(Found::new(fd)?) })
    }
}

pub(super) fn handle(fd: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

fn path_of(fd: &OwnedFd) -> Result<PathBuf> {
    Ok(OsString::from_vec(fs::readlink(handle(fd), Vec::new())?.into_bytes()).into())
}

/// The process that a path under `/proc` is about.
pub(super) fn process_in(path: &Path) -> Option<Pid> {
    Pid::from_raw(path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse::<u32>().ok()?.try_into().ok()?)
}

fn open(directory: impl std::os::fd::AsFd, name: impl rustix::path::Arg, flags: OFlags) -> Result<OwnedFd> {
    fs::openat(directory, name, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

/// One of the caller's open files, or with `AT_FDCWD` its directory.
pub(super) fn descriptor(call: &Call, fd: i32) -> Result<Place> {
    Place::of(start(call, fd)?)
}

fn start(call: &Call, fd: i32) -> Result<OwnedFd> {
    let thread = call.thread.as_raw_pid();
    let link = if fd == libc::AT_FDCWD { format!("/proc/{thread}/cwd") } else { format!("/proc/{thread}/fd/{fd}") };
    open(CWD, link, OFlags::empty()).map_err(|errno| if errno == Errno::NOENT { Errno::BADF } else { errno })
}

/// Walks `path` as the kernel would for the caller: in its mount namespace, and with its idea of `/proc/self`.
pub(super) fn resolve(call: &Call, tag: Tag, from: i32, path: &[u8], follow: bool) -> Result<Place> {
    let root = || open(CWD, format!("/proc/{}/root", call.thread.as_raw_pid()), OFlags::empty());
    // The names still to walk, last first.
    let names_of = |path: &[u8]| -> Vec<OsString> {
        let names = path.rsplit(|&byte| byte == b'/').filter(|name| !name.is_empty());
        names.map(|name| OsStr::from_bytes(name).into()).collect()
    };
    if path.is_empty() {
        return Err(Errno::NOENT);
    }
    let mut at = if path.starts_with(b"/") { root()? } else { start(call, from)? };
    let mut names = names_of(path);
    let mut links = 0;
    while let Some(mut name) = names.pop() {
        if !names.is_empty() || name == "." || name == ".." {
            match open(&at, &name, OFlags::DIRECTORY | OFlags::NOFOLLOW) {
                Ok(directory) => {
                    at = directory;
                    continue;
                }
                // It may be a link.
                Err(Errno::NOTDIR) => {}
                Err(errno) => return Err(errno),
            }
        } else {
            let found = match open(&at, &name, OFlags::NOFOLLOW) {
                Err(Errno::NOENT) => None,
                other => Some(Found::new(other?)?),
            };
            let kind = found.as_ref().map(Found::kind);
            if !follow || kind != Some(FileType::Symlink) {
                let full = path_of(&at)?.join(&name);
                if path.ends_with(b"/") {
                    if kind.is_some_and(|kind| kind != FileType::Directory) {
                        return Err(Errno::NOTDIR);
                    }
                    // With it, the kernel refuses to create anything but a directory.
                    name.push("/");
                }
                return Ok(Place { path: full, entry: Some((at, name)), found });
            }
        }

        let mut target = fs::readlinkat(&at, &name, Vec::new())
            .map_err(|errno| if errno == Errno::INVAL { Errno::NOTDIR } else { errno })?
            .into_bytes();
        links += 1;
        if links > MOST_LINKS {
            return Err(Errno::LOOP);
        }
        if fs::fstatfs(&at)?.f_type == fs::PROC_SUPER_MAGIC {
            let directory = path_of(&at)?;
            if directory != Path::new("/proc") {
                // Only the kernel can follow these, and another process's would lead out of the confinement.
                process_in(&directory).filter(|&process| tag.is_on(process)).ok_or(Errno::ACCESS)?;
                at = open(&at, &name, OFlags::empty())?;
                continue;
            }
            if name == "self" || name == "thread-self" {
                target = call.thread.as_raw_pid().to_string().into_bytes();
            }
        }
        if target.starts_with(b"/") {
            at = root()?;
        }
        names.extend(names_of(&target));
    }
    Place::of(at)
}
