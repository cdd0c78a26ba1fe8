//! Changing a file's length, mode, owner, times and attributes for a confined command. Landlock covers almost none of it.

use rustix::fs::{self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::{Errno, Result};

use super::call::{Call, DONE, Outcome, Reply};
use super::resolve::{self, Found, Place};
use super::supervisor::Supervisor;
use super::zones::Zone;

/// The largest value of an extended attribute.
const XATTR_SIZE_MAX: u64 = 65536;

/// An access list of this size has the three entries that only repeat the mode.
const PLAIN_ACL_BYTES: usize = 28;

/// How a call names its file.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Descriptor(i32),
    /// The descriptor to start from, the path's address, and `AT_*` flags.
    Path(i32, u64, i32),
}

impl Target {
    /// For the calls in which a null path means the descriptor itself.
    pub(super) fn path_or_descriptor(from: i32, address: u64, flags: i32) -> Self {
        if address == 0 { Self::Descriptor(from) } else { Self::Path(from, address, flags) }
    }
}

/// How a call gives its two times.
#[derive(Clone, Copy)]
pub(super) enum Precision {
    #[cfg(target_arch = "x86_64")]
    Seconds,
    #[cfg(target_arch = "x86_64")]
    Microseconds,
    Nanoseconds,
}

impl Supervisor {
    pub(super) fn truncate(&mut self, call: &Call, target: Target, length: u64) -> Outcome {
        self.change(call, target, "truncate", |_, _, _, found| {
            if found.kind() != FileType::RegularFile {
                return Err(Errno::INVAL);
            }
            fs::ftruncate(fs::open(found.handle(), OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, length)
        })
    }

    pub(super) fn set_mode(&mut self, call: &Call, target: Target, mode: i32) -> Outcome {
        let mode = Mode::from_raw_mode(mode as u32);
        self.change(call, target, "change the mode of", |this, _, place, found| match found.kind() {
            FileType::Symlink => Err(Errno::OPNOTSUPP),
            FileType::RegularFile if mode.intersects(Mode::SUID | Mode::SGID) => {
                this.refuse(format!("make {} run with its owner's rights", this.show(&place.path)))
            }
            _ => fs::chmod(found.handle(), mode),
        })
    }

    pub(super) fn set_owner(&mut self, call: &Call, target: Target, user: i32, group: i32) -> Outcome {
        self.change(call, target, "change the owner of", |this, zone, _, found| {
            let user = (user != -1).then(|| Uid::from_raw(user as u32));
            let group = (group != -1).then(|| Gid::from_raw(group as u32));
            if user.is_some_and(|user| user.as_raw() != found.stat.st_uid)
                || group.is_some_and(|group| group.as_raw() != found.stat.st_gid)
            {
                this.unfaithful(zone, "changes a file's owner");
            }
            fs::chownat(&found.fd, "", user, group, AtFlags::EMPTY_PATH)
        })
    }

    pub(super) fn set_times(&mut self, call: &Call, target: Target, address: u64, precision: Precision) -> Outcome {
        let words = |this: &mut Self, count: usize| -> Result<Vec<i64>> {
            let bytes = this.seen(call.bytes(address, 8 * count))?;
            Ok(bytes.as_chunks().0.iter().map(|word| i64::from_ne_bytes(*word)).collect())
        };
        let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
        let [last_access, last_modification] = match precision {
            _ if address == 0 => [time(0, fs::UTIME_NOW); 2],
            #[cfg(target_arch = "x86_64")]
            Precision::Seconds => words(self, 2).map(|w| [time(w[0], 0), time(w[1], 0)])?,
            #[cfg(target_arch = "x86_64")]
            Precision::Microseconds => words(self, 4)
                .map(|w| [time(w[0], w[1].saturating_mul(1000)), time(w[2], w[3].saturating_mul(1000))])?,
            Precision::Nanoseconds => words(self, 4).map(|w| [time(w[0], w[1]), time(w[2], w[3])])?,
        };
        self.change(call, target, "set the times of", |this, zone, place, found| {
            if this.is_view(zone) {
                this.findings.retimed.push(place.path.clone());
            }
            fs::utimensat(CWD, found.handle(), &Timestamps { last_access, last_modification }, AtFlags::empty())
        })
    }

    /// The name, value, size and flags are the call's second to fifth arguments.
    pub(super) fn set_attribute(&mut self, call: &Call, target: Target) -> Outcome {
        if call.args[3] > XATTR_SIZE_MAX {
            return Err(Errno::TOOBIG);
        }
        let name = self.attribute_name(call)?;
        let value = self.seen(call.bytes(call.args[2], call.args[3] as usize))?;
        self.change(call, target, "set an attribute of", |this, zone, _, found| {
            // `sed -i` and `cp -p` copy the mode this way.
            if name.as_bytes() != b"system.posix_acl_access" || value.len() != PLAIN_ACL_BYTES {
                this.unfaithful(zone, "sets an extended attribute");
            }
            fs::setxattr(found.handle(), &name, &value, XattrFlags::from_bits_retain(call.int(4) as u32))
        })
    }

    pub(super) fn remove_attribute(&mut self, call: &Call, target: Target) -> Outcome {
        let name = self.attribute_name(call)?;
        self.change(call, target, "remove an attribute of", |this, zone, _, found| {
            if fs::getxattr(found.handle(), &name, &mut [0u8; 0]).is_ok() {
                this.unfaithful(zone, "removes an extended attribute");
            }
            fs::removexattr(found.handle(), &name)
        })
    }

    /// The other kinds of attribute give rights, and root's supervisor could set them.
    fn attribute_name(&mut self, call: &Call) -> Result<std::ffi::CString> {
        let name = self.seen(call.string(call.args[1]))?;
        let harmless = [&b"user."[..], b"system.posix_acl_"].iter().any(|kind| name.as_bytes().starts_with(kind));
        if harmless { Ok(name) } else { Err(Errno::OPNOTSUPP) }
    }

    /// Some requests change a file through a descriptor that was opened only for reading.
    pub(super) fn ioctl(&mut self, call: &Call) -> Outcome {
        match call.args[1] as u32 {
            // FICLONE and FICLONERANGE, which need a file that is open for writing.
            0x4004_9409 | 0x4020_940D => Ok(Reply::Continue),
            // FIGETBSZ, FS_IOC_FIEMAP, FS_IOC_GETFLAGS, FS_IOC_GETVERSION and FS_IOC_FSGETXATTR.
            2 | 0xC020_660B | 0x8008_6601 | 0x8008_7601 | 0x801C_581F => Ok(Reply::Continue),
            // Sockets and interfaces, where a change takes a capability. The two before these direct signals.
            0x8903..=0x89FF => Ok(Reply::Continue),
            // FS_IOC_SETFLAGS, FS_IOC_SETVERSION and FS_IOC_FSSETXATTR.
            0x4008_6602 | 0x4008_7602 | 0x401C_5820 => self.refuse("change a file's flags"),
            _ => Err(Errno::NOTTY),
        }
    }

    fn change(
        &mut self,
        call: &Call,
        target: Target,
        verb: &str,
        act: impl FnOnce(&mut Self, Zone, &Place, &Found) -> Result<()>,
    ) -> Outcome {
        let place = match target {
            Target::Descriptor(fd) => resolve::descriptor(call, fd),
            Target::Path(from, address, flags) => self.place(call, from, address, flags),
        }?;
        let found = place.existing()?;
        if place.is_nameless() {
            return Ok(DONE);
        }
        let zone = self.permit_rewriting(verb, &place, true)?;
        let outcome = act(self, zone, &place, found).map(|()| DONE);
        self.did(zone, outcome)
    }
}
