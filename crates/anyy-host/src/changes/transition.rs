//! Moving files from their `before` states to their `after` states, for an operation or for its roll-back.
//!
//! All that is slow or likely to fail (copying content, a full disk) happens in [`Transition::prepare`], on
//! temporary files. [`Transition::commit`] then only renames, deletes and sets modes.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::OFlags;

use super::flush::Flush;
use super::journal::{Journal, crash_point};
use super::set::{Change, ChangeSet};
use super::state::{Hash, State, mode_of};
use super::tree::Tree;
use super::vault::Vault;
use crate::atomic::{inherit, refuses_rename};

/// How a path gets its new state.
enum Step {
    /// Deleting it, or its mode, is all there is to do.
    Nothing,
    MakeDirectory,
    Rename(PathBuf),
    Overwrite,
}

pub(super) struct Transition<'a> {
    vault: &'a Vault,
    set: &'a ChangeSet,
    tree: Tree,
    flush: Flush,
    steps: Vec<Step>,
}

impl<'a> Transition<'a> {
    /// Writes new content beside its destination, and makes that and the former content durable.
    pub fn prepare(vault: &'a Vault, set: &'a ChangeSet, journal: &Journal) -> Result<Self> {
        let mut this = Self { vault, set, tree: Tree::default(), flush: Flush::default(), steps: Vec::new() };
        let prefix = journal.temporary_prefix();
        for (index, change) in set.changes().iter().enumerate() {
            let temporary = set.anchor(change).join(format!("{prefix}{index}"));
            let step = this.prepare_one(change, temporary).with_context(|| failure(change))?;
            this.steps.push(step);
            crash_point();
        }
        let former = set.changes().iter().filter_map(|change| change.before.content());
        vault.flush_blobs(former.map(|(hash, _)| hash), &mut this.flush)?;
        std::mem::take(&mut this.flush).finish()?;
        Ok(this)
    }

    fn prepare_one(&mut self, change: &Change, temporary: PathBuf) -> Result<Step> {
        // A read-only directory is opened up for the work inside it. Its mode is set last.
        if let State::Directory { mode } = change.before
            && mode & 0o700 != 0o700
        {
            self.tree.set_mode(&change.path, mode | 0o700)?;
        }
        Ok(match &change.after {
            State::Directory { .. } if !change.before.is_directory() => Step::MakeDirectory,
            State::Link { target } => {
                self.tree.make_link(&temporary, target)?;
                Step::Rename(temporary)
            }
            State::File { hash, mode, .. } if change.before.content() != change.after.content() => {
                self.prepare_file(change, temporary, *hash, *mode)?
            }
            _ => Step::Nothing,
        })
    }

    fn prepare_file(&mut self, change: &Change, temporary: PathBuf, hash: Hash, mode: u32) -> Result<Step> {
        let former = change.before.content().map(|_| self.tree.open(&change.path, OFlags::RDONLY)).transpose()?;
        if let Some(former) = &former
            && change.same_file
            && former.metadata()?.nlink() > 1
        {
            return Ok(Step::Overwrite);
        }
        let created = self.tree.open(&temporary, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL).and_then(|file| {
            former.as_ref().map_or(Ok(()), |former| inherit(&file, former))?;
            Ok(file)
        });
        let mut file = match created {
            Err(error) if former.is_some() && refuses_rename(&error) => {
                let _ = self.tree.remove(&temporary, false);
                return Ok(Step::Overwrite);
            }
            created => created?,
        };
        self.vault.copy_to(hash, &mut file)?;
        self.finish_file(file, change, mode)?;
        Ok(Step::Rename(temporary))
    }

    /// Makes the changes, durably.
    pub fn commit(mut self, journal: &mut Journal) -> Result<()> {
        let (changes, steps) = (self.set.changes(), std::mem::take(&mut self.steps));
        let in_place = changes.iter().zip(&steps).filter(|(_, step)| matches!(step, Step::Overwrite));
        journal.will_overwrite(in_place.map(|(change, _)| change.path.as_path()))?;

        for change in changes.iter().rev().filter(|change| change.removes()) {
            self.tree.remove(&change.path, change.before.is_directory()).with_context(|| failure(change))?;
            crash_point();
        }
        for (change, step) in changes.iter().zip(&steps) {
            self.take_step(change, step, journal).with_context(|| failure(change))?;
            crash_point();
        }
        self.flush_parents()?;
        for (change, step) in changes.iter().zip(&steps).rev() {
            if let (Step::Nothing | Step::MakeDirectory, Some(mode)) = (step, change.after.mode()) {
                if let Some(file) = self.tree.set_mode(&change.path, mode).with_context(|| failure(change))? {
                    self.flush.add(file)?;
                }
                crash_point();
            }
        }
        Ok(self.flush.finish()?)
    }

    fn take_step(&mut self, change: &Change, step: &Step, journal: &mut Journal) -> Result<()> {
        match step {
            Step::Nothing => Ok(()),
            Step::MakeDirectory => Ok(self.tree.make_directory(&change.path)?),
            Step::Overwrite => self.overwrite(change),
            Step::Rename(temporary) => match self.tree.rename(temporary, &change.path) {
                Err(error) if change.before.content().is_some() && refuses_rename(&error) => {
                    self.tree.remove(temporary, false)?;
                    journal.will_overwrite([change.path.as_path()])?;
                    self.overwrite(change)
                }
                result => Ok(result?),
            },
        }
    }

    fn overwrite(&mut self, change: &Change) -> Result<()> {
        let State::File { hash, mode, .. } = change.after else { anyhow::bail!("it cannot be replaced") };
        let mut file = self.tree.open(&change.path, OFlags::WRONLY)?;
        ensure!(change.same_file || file.metadata()?.nlink() == 1, "it cannot be replaced, and has other hard links");
        self.vault.copy_to(hash, &mut file)?;
        crash_point();
        let size = file.stream_position()?;
        file.set_len(size)?;
        Ok(self.finish_file(file, change, mode)?)
    }

    fn finish_file(&mut self, file: File, change: &Change, mode: u32) -> io::Result<()> {
        // Only its owner may set a file's mode, and some file systems have none, so one that is right is left alone.
        if mode_of(&file.metadata()?) != mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        change.modified.map_or(Ok(()), |time| file.set_modified(time))?;
        self.flush.add(file)
    }

    fn flush_parents(&mut self) -> io::Result<()> {
        let parents: BTreeSet<&Path> = self.set.changes().iter().map(Change::parent).collect();
        for parent in parents {
            // A parent that was deleted, or that may be written but not read, has nothing to sync by.
            if let Ok(directory) = self.tree.open(parent, OFlags::RDONLY | OFlags::DIRECTORY) {
                self.flush.add(directory)?;
            }
        }
        Ok(())
    }
}

fn failure(change: &Change) -> String {
    format!("cannot change {}", change.path.display())
}
