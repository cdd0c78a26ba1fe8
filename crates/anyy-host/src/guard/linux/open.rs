//! Opening and creating files for a confined command.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use anyy_policy::Access;
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::call::{Call, Outcome, Reply, umask_in};
use super::resolve::{self, Found, Place, handle, process_in};
use super::ruleset::DEVICES;
use super::supervisor::{Channel, Supervisor};
use super::zones::Zone;
use crate::guard::Need;

/// Git commands that refresh the index if they can, and work as well if they cannot.
const GIT_READERS: [&str; 3] = ["describe", "diff", "status"];

/// The mode that a caller's new file should have, and whether our own umask would take something away from it.
pub(super) fn creation_mode(call: &Call, mode: i32) -> (Mode, bool) {
    static OWN_UMASK: LazyLock<u32> =
        LazyLock::new(|| umask_in(&std::fs::read_to_string("/proc/self/status").unwrap_or_default()));
    let mode = mode as u32 & 0o1777 & !call.umask();
    (Mode::from_raw_mode(mode), mode & *OWN_UMASK != 0)
}

impl Supervisor {
    pub(super) fn open(&mut self, call: &Call, from: i32, address: u64, flags: i32, mode: i32) -> Outcome {
        let flags = OFlags::from_bits_retain(flags as u32);
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR);
        // Before version 3 Landlock sees neither of these oddities as a write, although both can empty a file.
        if flags.contains(OFlags::WRONLY | OFlags::RDWR) || (flags.contains(OFlags::TRUNC) && !writes) {
            return Err(Errno::INVAL);
        }
        if flags.contains(OFlags::PATH) {
            return Ok(Reply::Continue);
        }
        if !writes && !flags.contains(OFlags::CREATE) {
            return self.open_to_read(call, from, address, flags);
        }
        let path = self.seen(call.string(address))?;
        match path.as_bytes() {
            // Nearly every shell opens these two, so they get their answers without a walk.
            b"/dev/null" => Ok(Reply::Continue),
            b"/dev/tty" => Err(Errno::NXIO),
            path => {
                let exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
                let follow = !exclusive && !flags.contains(OFlags::NOFOLLOW);
                let place = resolve::resolve(call, self.tag, from, path, follow)?;
                match &place.found {
                    Some(_) if exclusive => Err(Errno::EXIST),
                    Some(_) if !writes => self.open_to_read(call, from, address, flags),
                    Some(found) if flags.contains(OFlags::TMPFILE) => {
                        self.open_unnamed(call, &place, found, flags, mode)
                    }
                    Some(found) => self.open_to_write(call, &place, found, flags),
                    None if flags.contains(OFlags::CREATE) => self.create(call, &place, flags, mode),
                    None => Err(Errno::NOENT),
                }
            }
        }
    }

    /// Landlock decides reads, except of files that may be newer than its rules.
    fn open_to_read(&mut self, call: &Call, from: i32, address: u64, flags: OFlags) -> Outcome {
        if !self.changed_split || flags.intersects(OFlags::DIRECTORY) {
            return Ok(Reply::Continue);
        }
        let follow = !flags.contains(OFlags::NOFOLLOW);
        let place =
            call.string(address).and_then(|path| resolve::resolve(call, self.tag, from, path.as_bytes(), follow));
        match place {
            Ok(Place { path, found: Some(found), .. })
                if found.kind() == FileType::RegularFile && self.zone(&path) != Zone::Outside =>
            {
                give(call, reopen(&found, flags)?, flags)
            }
            _ => Ok(Reply::Continue),
        }
    }

    fn open_to_write(&mut self, call: &Call, place: &Place, found: &Found, flags: OFlags) -> Outcome {
        match found.kind() {
            _ if place.is_nameless() || DEVICES.iter().any(|device| place.path == Path::new(device)) => {
                Ok(Reply::Continue)
            }
            FileType::Directory => Err(Errno::ISDIR),
            FileType::Symlink => Err(Errno::LOOP),
            FileType::Socket => Err(Errno::NXIO),
            FileType::RegularFile => {
                self.skip_needless(call, place, flags)?;
                let zone = self.permit_rewriting("write", place, !flags.contains(OFlags::TRUNC))?;
                self.did(zone, reopen(found, flags).and_then(|fd| give(call, fd, flags)))
            }
            FileType::Fifo if self.own.contains(&Channel::File(found.id())) => {
                let pipe = Found { fd: rustix::io::fcntl_dupfd_cloexec(&found.fd, 0)?, stat: found.stat };
                Ok(Reply::Later(Box::new(move |call| open_pipe(call, &pipe, flags))))
            }
            FileType::Fifo => self.refuse(format!("write to another program's pipe, {}", self.show(&place.path))),
            _ => self.refuse(format!("use the device {}", self.show(&place.path))),
        }
    }

    fn create(&mut self, call: &Call, place: &Place, flags: OFlags, mode: i32) -> Outcome {
        self.skip_needless(call, place, flags)?;
        let zone = self.permit("create", place)?;
        let (directory, name) = place.entry()?;
        match make(call, directory, name.as_ref(), flags | OFlags::EXCL | OFlags::NOFOLLOW, mode) {
            // Someone else has just created it, and what is there now has not been judged.
            Err(Errno::EXIST) if !flags.contains(OFlags::EXCL) => {
                let place =
                    resolve::resolve(call, self.tag, libc::AT_FDCWD, place.path.as_os_str().as_encoded_bytes(), true)?;
                self.open_to_write(call, &place, place.existing()?, flags)
            }
            outcome => self.did(zone, outcome),
        }
    }

    /// A file without a name changes no directory. It gets a name only through `link`, which is judged then.
    fn open_unnamed(&mut self, call: &Call, place: &Place, directory: &Found, flags: OFlags, mode: i32) -> Outcome {
        let zone = self.zone(&place.path.join("unnamed"));
        if self.is_view(zone) || (zone != Zone::Outside && self.access >= Access::Workspace) {
            return make(call, &directory.fd, ".".as_ref(), flags, mode);
        }
        // The C library's `tmpfile` asks for `/tmp`, whatever `TMPDIR` says.
        make(call, &directory.fd, &self.bounds.scratch, flags, mode)
    }

    /// Refuses, without counting it as an attempt, what would fail anyway or what programs do only in passing.
    pub(super) fn skip_needless(&mut self, call: &Call, place: &Place, flags: OFlags) -> Result<()> {
        let zone = self.zone(&place.path);
        if zone == Zone::Outside {
            // A process tuning itself, as Java does.
            if process_in(&place.path).is_some_and(|process| self.tag.is_on(process)) {
                return Err(Errno::ACCESS);
            }
            let changed =
                place.found.as_ref().map_or_else(|| place.entry().map(|(fd, _)| fd), |found| Ok(&found.fd))?;
            return fs::access(handle(changed), fs::Access::WRITE_OK);
        }
        if self.access >= Access::Workspace {
            return Ok(());
        }
        let in_passing = match zone {
            // Locks and bookkeeping, as `cargo tree` takes them.
            Zone::Cache => {
                flags.contains(OFlags::RDWR)
                    && !flags.intersects(OFlags::TRUNC | OFlags::APPEND | OFlags::EXCL)
                    && (place.found.is_some()
                        || place.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")))
            }
            Zone::Temporary => place.path.iter().any(|name| name.as_encoded_bytes().starts_with(b"hsperfdata_")),
            _ => place.path.ends_with("index.lock") && is_git_reader(&call.proc_file("cmdline")),
        };
        if !in_passing {
            return Ok(());
        }
        if zone == Zone::Cache && self.findings.did_without.is_none() {
            let attempt = format!("write {}", self.show(&place.path));
            self.findings.did_without = Some(Need { access: Access::Workspace, attempt, rehearsable: false });
        }
        Err(Errno::ROFS)
    }
}

fn is_git_reader(command_line: &str) -> bool {
    let mut words = command_line.split('\0');
    if words.next().and_then(|program| program.rsplit('/').next()) != Some("git") {
        return false;
    }
    while let Some(word) = words.next() {
        match word {
            "-C" | "-c" => _ = words.next(),
            option if option.starts_with('-') => {}
            verb => return GIT_READERS.contains(&verb),
        }
    }
    false
}

fn reopen(found: &Found, flags: OFlags) -> Result<OwnedFd> {
    let flags = (flags - OFlags::CREATE - OFlags::NOFOLLOW) | OFlags::CLOEXEC;
    fs::open(found.handle(), flags, Mode::empty())
}

fn make(call: &Call, directory: &OwnedFd, name: &Path, flags: OFlags, mode: i32) -> Outcome {
    let (mode, masked) = creation_mode(call, mode);
    let fd = fs::openat(directory, name, flags | OFlags::CLOEXEC, mode)?;
    if masked {
        fs::fchmod(&fd, mode)?;
    }
    give(call, fd, flags)
}

fn give(call: &Call, fd: OwnedFd, flags: OFlags) -> Outcome {
    call.give(fd, flags.contains(OFlags::CLOEXEC)).map(Reply::Value)
}

/// Waits for a reader. A blocking `open` would go on waiting after the caller had been killed.
fn open_pipe(call: &Call, pipe: &Found, flags: OFlags) -> Outcome {
    loop {
        match reopen(pipe, flags | OFlags::NONBLOCK) {
            Err(Errno::NXIO) if !flags.contains(OFlags::NONBLOCK) && call.is_waiting() => {
                std::thread::sleep(Duration::from_millis(5));
            }
            opened => {
                let fd = opened?;
                fs::fcntl_setfl(&fd, flags)?;
                return give(call, fd, flags);
            }
        }
    }
}
