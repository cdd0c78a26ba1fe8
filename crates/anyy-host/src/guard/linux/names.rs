//! Making, removing, moving and linking names for a confined command.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;

use libc::{AT_EMPTY_PATH, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW};
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::call::{Call, DONE, Outcome};
use super::open::creation_mode;
use super::resolve::{Found, Place};
use super::supervisor::{Channel, Supervisor};
use super::zones::Zone;
use crate::guard::scratch::NAMES;

/// A path argument: the descriptor that it starts from, and its address.
pub(super) type Argument = (i32, u64);

impl Supervisor {
    pub(super) fn make_directory(&mut self, call: &Call, path: Argument, mode: i32) -> Outcome {
        let place = self.name(call, path)?;
        let (directory, name) = place.vacant()?;
        self.skip_needless(call, &place, OFlags::empty())?;
        let zone = match self.zone(&place.path) {
            Zone::Outside if self.zones().leads_to_cache(&place.path) => Zone::Cache,
            zone => zone,
        };
        self.permit_in(zone, "create", &place)?;
        let (mode, masked) = creation_mode(call, mode);
        let made = fs::mkdirat(directory, name, mode).and_then(|()| {
            if masked {
                let made = entry_now(directory, name)?;
                // A new directory inherits its parent's set-group-id bit.
                fs::chmod(made.handle(), mode | (Mode::from_raw_mode(made.stat.st_mode) & Mode::SGID))?;
            }
            Ok(DONE)
        });
        self.did(zone, made)
    }

    pub(super) fn make_node(&mut self, call: &Call, path: Argument, mode: i32) -> Outcome {
        let place = self.name(call, path)?;
        let (directory, name) = place.vacant()?;
        if FileType::from_raw_mode(mode as u32) != FileType::Fifo {
            return self.refuse(format!("create the special file {}", self.show(&place.path)));
        }
        let zone = self.permit("create", &place)?;
        self.unfaithful(zone, "creates a named pipe");
        let _names = NAMES.lock();
        fs::mknodat(directory, name, FileType::Fifo, creation_mode(call, mode).0, 0)?;
        self.own.insert(Channel::File(entry_now(directory, name)?.id()));
        Ok(DONE)
    }

    pub(super) fn remove(&mut self, call: &Call, path: Argument, flags: i32) -> Outcome {
        let place = self.name(call, path)?;
        let flags = AtFlags::from_bits_retain(flags as u32);
        match (place.existing()?.kind(), flags.contains(AtFlags::REMOVEDIR)) {
            (FileType::Directory, false) => return Err(Errno::ISDIR),
            (FileType::Directory, true) if place.path == self.bounds.workspace => {
                return self.refuse("delete the workspace itself");
            }
            // Git tries this on each directory above a file that it has deleted, `.git` included.
            (FileType::Directory, true) if has_entries(place.existing()?) => return Err(Errno::NOTEMPTY),
            // It may be how a listed file is reached, as `~/.config` is.
            (FileType::Symlink, false) => self.keep_in_place("delete", &place, false)?,
            _ => {}
        }
        let (directory, name) = place.entry()?;
        let zone = self.permit("delete", &place)?;
        let _names = NAMES.lock();
        self.did(zone, fs::unlinkat(directory, name, flags).map(|()| DONE))
    }

    pub(super) fn rename(&mut self, call: &Call, from: Argument, to: Argument, flags: i32) -> Outcome {
        let (from, to) = (self.name(call, from)?, self.name(call, to)?);
        let flags = RenameFlags::from_bits_retain(flags as u32);
        let swaps = flags.contains(RenameFlags::EXCHANGE);
        let ((from_directory, from_name), (to_directory, to_name)) = (from.entry()?, to.entry()?);
        let moved = from.existing()?;
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(Errno::INVAL);
        }
        if flags.contains(RenameFlags::NOREPLACE) {
            to.vacant()?;
        }
        let all_moved = [Some(moved), to.found.as_ref().filter(|_| swaps)];
        let any_moved = |test: fn(&Found) -> bool| all_moved.into_iter().flatten().any(test);
        let leads_on = any_moved(|found| matches!(found.kind(), FileType::Directory | FileType::Symlink));
        self.keep_in_place("move", &from, leads_on)?;
        self.keep_in_place("replace", &to, leads_on)?;
        // Of two refusals, the one that needs more access is the one to report.
        let (target, source) = (self.permit("replace", &to), self.permit_rewriting("move", &from, true));
        let (target, source) = (target?, source?);

        // A directory may hold files that could not have been made where it is going, and a file with several names
        // would stay open to change from the scratch directory. Told that the two are different file systems, programs
        // copy file by file, and each is judged.
        let is_tree = any_moved(|found| found.kind() == FileType::Directory);
        let is_loose = |zone| matches!(zone, Zone::Scratch | Zone::Cache);
        let must_copy = (is_tree && is_loose(source) != is_loose(target))
            || ((is_tree || any_moved(Found::is_hard_linked))
                && (source == Zone::Scratch) != (target == Zone::Scratch));
        let _names = NAMES.lock();
        // Another command may have put something else there since it was judged.
        let unchanged = |place: &Place| {
            let now = place.entry().and_then(|(directory, name)| entry_now(directory, name));
            now.ok().map(|found| found.kind()) == place.found.as_ref().map(Found::kind)
        };
        let outcome = match () {
            () if must_copy => Err(Errno::XDEV),
            () if !unchanged(&from) || (swaps && !unchanged(&to)) => Err(Errno::NOENT),
            () => fs::renameat_with(from_directory, from_name, to_directory, to_name, flags).map(|()| DONE),
        };
        if matches!(outcome, Err(Errno::XDEV)) && !is_tree && call.proc_file("comm").trim() == "mv" {
            // `mv` copies instead, with the same result.
            return outcome;
        }
        self.did(if self.is_view(source) { source } else { target }, outcome)
    }

    pub(super) fn link(&mut self, call: &Call, from: Argument, to: Argument, flags: i32) -> Outcome {
        let follow = if flags & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 };
        let from = self.place(call, from.0, from.1, follow | (flags & AT_EMPTY_PATH))?;
        let to = self.name(call, to)?;
        let (linked, (directory, name)) = (from.existing()?, to.vacant()?);
        self.keep_in_place("create", &to, linked.kind() == FileType::Symlink)?;
        // Whoever may write one name of a file may write the file.
        let (target, source) = (self.permit("create", &to), self.permit_rewriting("add a name to", &from, true));
        let (target, source) = (target?, source?);
        for zone in [source, target] {
            self.unfaithful(zone, "creates a hard link");
        }
        if (source == Zone::Scratch) != (target == Zone::Scratch) {
            return Err(Errno::XDEV);
        }
        let _names = NAMES.lock();
        fs::linkat(CWD, linked.handle(), directory, name, AtFlags::SYMLINK_FOLLOW).map(|()| DONE)
    }

    pub(super) fn symlink(&mut self, call: &Call, target: u64, path: Argument) -> Outcome {
        let target = self.seen(call.string(target))?;
        let place = self.name(call, path)?;
        let (directory, name) = place.vacant()?;
        self.keep_in_place("create", &place, true)?;
        let zone = self.permit("create", &place)?;
        let _names = NAMES.lock();
        self.did(zone, fs::symlinkat(target, directory, name).map(|()| DONE))
    }

    /// The name that a path argument ends in, even if that is a link.
    fn name(&mut self, call: &Call, (from, address): Argument) -> Result<Place> {
        self.place(call, from, address, AT_SYMLINK_NOFOLLOW)
    }

    /// Refuses to touch a name through which protected files are reached. `leads_on` says that a directory or a link
    /// is being put there or taken away.
    fn keep_in_place(&mut self, verb: &str, place: &Place, leads_on: bool) -> Result<()> {
        let path = &place.path;
        if matches!(self.zone(path), Zone::Workspace | Zone::Temporary | Zone::Cache)
            && (self.zones().is_on_the_way(path) || (leads_on && self.zones().would_hold_settings(path)))
        {
            return self.refuse(format!("{verb} {}, through which protected files are reached", self.show(path)));
        }
        Ok(())
    }
}

fn has_entries(directory: &Found) -> bool {
    std::fs::read_dir(directory.handle()).is_ok_and(|mut entries| entries.next().is_some())
}

/// What is now at a name, without following a link.
pub(super) fn entry_now(directory: &OwnedFd, name: &OsStr) -> Result<Found> {
    // A final slash would follow one after all.
    let name = std::path::Path::new(name).components().as_path();
    Found::new(fs::openat(directory, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}
