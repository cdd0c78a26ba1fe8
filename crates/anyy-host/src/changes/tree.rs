//! Changing directory entries without following any link on the way to them.
//!
//! Another program could swap a parent for a link between a check and a write. Working from a descriptor that was
//! reached one component at a time means that a write lands where the plan said, or fails.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self as sys, AtFlags, Mode, OFlags, RawMode};

/// On Linux, passing through a directory needs no permission to list it.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

const NO_LINKS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// The file system, with the directories on the way to the last path kept open.
#[derive(Default)]
pub(super) struct Tree {
    open: Vec<(PathBuf, Rc<OwnedFd>)>,
}

impl Tree {
    /// Fails unless `path` is a directory that is reached through no link.
    pub fn directory(&mut self, path: &Path) -> io::Result<Rc<OwnedFd>> {
        if let Some((_, known)) = self.open.iter().rev().find(|(known, _)| known.as_os_str() == path.as_os_str()) {
            return Ok(known.clone());
        }
        self.open.retain(|(known, _)| path.starts_with(known));
        let flags = PASS_THROUGH | OFlags::DIRECTORY | NO_LINKS;
        let directory = Rc::new(if path == Path::new("/") {
            sys::open("/", flags, Mode::empty())?
        } else {
            let (parent, name) = self.entry(path)?;
            sys::openat(parent, name, flags, Mode::empty())?
        });
        self.open.push((path.to_owned(), directory.clone()));
        Ok(directory)
    }

    fn entry<'a>(&mut self, path: &'a Path) -> io::Result<(Rc<OwnedFd>, &'a OsStr)> {
        match (path.parent(), path.components().next_back()) {
            (Some(parent), Some(Component::Normal(name))) => Ok((self.directory(parent)?, name)),
            _ => Err(io::Error::new(ErrorKind::InvalidInput, "not a plain absolute path")),
        }
    }

    /// Opens `path`. A file that `flags` create is private.
    pub fn open(&mut self, path: &Path, flags: OFlags) -> io::Result<File> {
        let (parent, name) = self.entry(path)?;
        Ok(sys::openat(parent, name, flags | NO_LINKS | OFlags::NONBLOCK, Mode::RUSR | Mode::WUSR)?.into())
    }

    pub fn make_directory(&mut self, path: &Path) -> io::Result<()> {
        let (parent, name) = self.entry(path)?;
        Ok(sys::mkdirat(parent, name, Mode::RWXU)?)
    }

    pub fn make_link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = self.entry(path)?;
        Ok(sys::symlinkat(target, parent, name)?)
    }

    pub fn remove(&mut self, path: &Path, is_directory: bool) -> io::Result<()> {
        let (parent, name) = self.entry(path)?;
        if is_directory {
            self.open.retain(|(known, _)| !known.starts_with(path));
        }
        Ok(sys::unlinkat(parent, name, if is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let ((from_parent, from), (to_parent, to)) = (self.entry(from)?, self.entry(to)?);
        Ok(sys::renameat(from_parent, from, to_parent, to)?)
    }

    /// Returns the open file or directory, unless its former mode forbade opening it.
    pub fn set_mode(&mut self, path: &Path, mode: u32) -> io::Result<Option<File>> {
        match self.open(path, OFlags::RDONLY) {
            Ok(file) => file.set_permissions(Permissions::from_mode(mode)).map(|()| Some(file)),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                let (parent, name) = self.entry(path)?;
                sys::chmodat(parent, name, Mode::from_raw_mode(mode as RawMode), AtFlags::empty())?;
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
