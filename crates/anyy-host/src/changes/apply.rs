//! Applying a change set whole, and cleaning up after a crash.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::journal::{Journal, crash_point};
use super::set::{Change, ChangeSet};
use super::state::{Stamp, State, hash_file, metadata};
use super::transition::Transition;
use super::tree::Tree;
use super::vault::Vault;

/// Why a set was not applied.
#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// These paths are no longer as the set found them. Nothing was changed.
    #[error("{} changed in the meantime", name_some(.0))]
    Stale(Vec<PathBuf>),
    /// The system refused. What had been done was rolled back, unless the message says otherwise.
    #[error("{0:#}")]
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for ApplyError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

fn name_some(paths: &[PathBuf]) -> String {
    const NAMED: usize = 10;
    let names = paths.iter().take(NAMED).map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    if paths.len() > NAMED { format!("{names} and {} more", paths.len() - NAMED) } else { names }
}

/// What became of an operation that a crash interrupted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every change was made.
    Completed,
    /// No change remains.
    RolledBack,
    /// It could not be rolled back, for this reason. The next recovery tries again, unless it is settled.
    Stuck(String),
}

/// An operation that [`Vault::recover`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recovered {
    pub operation_id: String,
    pub outcome: Outcome,
}

impl Vault {
    /// Makes all of `set`'s changes or none, even across a crash or a power cut, and keeps the former content so
    /// that the set's reversal can be applied. After recording the success, call [`Vault::settle`].
    pub fn apply(&self, operation_id: &str, set: &ChangeSet) -> Result<(), ApplyError> {
        let (_gate, _alone) = (self.gate.read_recursive(), self.applying.lock());
        let stamps = self.check(set)?;
        crash_point();
        let mut journal = Journal::begin(self, operation_id, set)?;
        crash_point();
        let Err(error) = self.carry_out(set, &stamps, &mut journal) else { return Ok(()) };
        // Once the journal says done, the changes stand, even if syncing that fact failed.
        if journal.is_done() {
            return Ok(());
        }
        self.roll_back(journal).with_context(|| format!("{error}; rolling back failed too, so some changes remain"))?;
        Err(error)
    }

    /// Forgets an operation whose outcome the caller has recorded. Until then, [`Vault::recover`] reports it.
    pub fn settle(&self, operation_id: &str) {
        crash_point();
        for extension in ["done", "pending"] {
            let _ = fs::remove_file(self.journal_file(operation_id, extension));
        }
    }

    /// Rolls back what a crash interrupted, leaving alone any file that somebody has changed since. Call it before
    /// the first [`Vault::apply`]. An operation that is neither reported nor settled has changed nothing.
    pub fn recover(&self) -> Result<Vec<Recovered>> {
        let (_gate, _alone) = (self.gate.read_recursive(), self.applying.lock());
        let recover = |journal: Journal| Recovered {
            operation_id: journal.operation_id.clone(),
            outcome: if journal.is_done() {
                Outcome::Completed
            } else {
                self.roll_back(journal)
                    .map_or_else(|error| Outcome::Stuck(format!("{error:#}")), |()| Outcome::RolledBack)
            },
        };
        Ok(Journal::all(self)?.into_iter().map(recover).collect())
    }

    /// Compares each path with its `before`, keeping its content. Returns stamps by which to see later changes.
    fn check(&self, set: &ChangeSet) -> Result<Vec<Option<Stamp>>, ApplyError> {
        let mut tree = Tree::default();
        let (mut stamps, mut stale) = (Vec::new(), Vec::new());
        for change in set.changes() {
            stamps.push(stamp(set, change));
            let unchanged = tree.directory(set.anchor(change)).is_ok()
                && (is_in_new_directory(set, change) || self.keep(change)?)
                && !(change.removes() && change.before.is_directory() && set.has_strangers(&change.path));
            if !unchanged {
                stale.push(change.path.clone());
            }
        }
        if stale.is_empty() { Ok(stamps) } else { Err(ApplyError::Stale(stale)) }
    }

    /// Whether `change.before` is still there. If so, its content is now in the vault.
    fn keep(&self, change: &Change) -> Result<bool> {
        let size = metadata(&change.path)?.filter(fs::Metadata::is_file).map(|metadata| metadata.len());
        let content = change.before.content();
        if size != content.map(|(_, size)| size) {
            return Ok(false);
        }
        let known = content.is_none_or(|content| self.holds(content));
        let found = State::read(&change.path, |file| if known { hash_file(file) } else { self.store_file(file) })?;
        Ok(found == change.before)
    }

    fn carry_out(&self, set: &ChangeSet, stamps: &[Option<Stamp>], journal: &mut Journal) -> Result<(), ApplyError> {
        let transition = Transition::prepare(self, set, journal)?;
        // Preparing a large set takes long enough for somebody to save a file.
        let moved = set.changes().iter().zip(stamps).filter(|(change, then)| stamp(set, change) != **then);
        let stale: Vec<_> = moved.map(|(change, _)| change.path.clone()).collect();
        if !stale.is_empty() {
            return Err(ApplyError::Stale(stale));
        }
        transition.commit(journal)?;
        crash_point();
        journal.commit()?;
        crash_point();
        Ok(())
    }

    fn roll_back(&self, mut journal: Journal) -> Result<()> {
        let mut tree = Tree::default();
        remove_temporaries(&journal, &mut tree);
        let mut changes = Vec::new();
        for change in journal.set.changes() {
            let reachable = tree.directory(change.parent()).is_ok();
            let found = if reachable { State::of(&change.path)? } else { State::Absent };
            let is_our_doing = found == change.after
                || (found.is_absent() && change.removes())
                || (found.is_directory() && (change.before.is_directory() || change.after.is_directory()))
                || (found.content().is_some() && journal.overwrites(&change.path));
            if is_our_doing && found != change.before {
                let before = if reachable { self.stage_path(&change.path)? } else { found };
                changes.push(Change { before, ..change.inverse() });
            }
        }
        let back = ChangeSet::from(changes).sparing_directories();
        Transition::prepare(self, &back, &journal)?.commit(&mut journal)?;
        Ok(journal.discard()?)
    }
}

/// Whether the path's parent is yet to be made, so that whatever is seen there now is seen through a link.
fn is_in_new_directory(set: &ChangeSet, change: &Change) -> bool {
    set.get(change.parent()).is_some_and(|parent| !parent.before.is_directory())
}

/// Directories have no stamp, because the operation's own temporary files would move it.
fn stamp(set: &ChangeSet, change: &Change) -> Option<Stamp> {
    if change.before.is_directory() || is_in_new_directory(set, change) {
        return None;
    }
    fs::symlink_metadata(&change.path).ok().map(|metadata| Stamp::of(&metadata))
}

fn remove_temporaries(journal: &Journal, tree: &mut Tree) {
    let prefix = journal.temporary_prefix();
    let parents: BTreeSet<&Path> = journal.set.changes().iter().map(Change::parent).collect();
    for entry in parents.into_iter().filter_map(|parent| fs::read_dir(parent).ok()).flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            let _ = tree.remove(&entry.path(), false);
        }
    }
}
