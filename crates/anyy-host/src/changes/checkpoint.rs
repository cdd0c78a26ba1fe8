//! Saving a workspace before a command runs in it, and finding out afterwards what the command changed.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::flush::Flush;
use super::index::{Entry, Index, Skip};
use super::journal::short_name;
use super::scan::{Scan, Unread};
use super::set::{Change, ChangeSet};
use super::state::{Hash, State, hash_file, open_file};
use super::vault::Vault;

/// How much a checkpoint takes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckpointLimits {
    /// A workspace with more files and directories than this, ignored ones aside, gets no checkpoint.
    pub max_files: usize,
    /// A larger file is left out.
    pub max_file_bytes: u64,
    /// Beyond this much in all, the largest files are left out.
    pub max_total_bytes: u64,
}

impl Default for CheckpointLimits {
    fn default() -> Self {
        Self { max_files: 200_000, max_file_bytes: 64_000_000, max_total_bytes: 1_000_000_000 }
    }
}

/// What a checkpoint is to cover.
pub(super) struct Scope {
    pub workspace: PathBuf,
    pub vault: PathBuf,
    pub limits: CheckpointLimits,
    pub is_secret: Box<dyn Fn(&Path) -> bool + Send + Sync>,
}

/// A workspace as it was. Its content is safe from collection until this is dropped.
pub struct Checkpoint {
    scope: Scope,
    index: Arc<Index>,
}

/// What happened in a workspace since a checkpoint.
#[derive(Debug, Default)]
pub struct Observed {
    /// Changes that are already made. Applying their reversal takes them back.
    pub set: ChangeSet,
    /// Paths that were seen to change but cannot be restored. A change deep in a skipped directory is not seen.
    pub uncovered: Vec<Uncovered>,
}

/// A path that a checkpoint left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uncovered {
    /// Relative to the workspace.
    pub path: String,
    pub reason: Skip,
}

impl Vault {
    /// Saves the files of `workspace`, durably, except ignored ones, those past `limits`, and any file or directory
    /// for whose absolute path `is_secret` holds. Only files that changed since the last checkpoint are read.
    pub fn checkpoint(
        &self,
        workspace: &Path,
        limits: CheckpointLimits,
        is_secret: impl Fn(&Path) -> bool + Send + Sync + 'static,
    ) -> Result<Checkpoint> {
        let _gate = self.gate.read_recursive();
        let workspace = fs::canonicalize(workspace).with_context(|| format!("cannot find {}", workspace.display()))?;
        let cache = self.caches().join(short_name(workspace.as_os_str().as_encoded_bytes()));
        let vault = super::resolve(&self.directory)?;
        let scope = Scope { workspace, vault, limits, is_secret: Box::new(is_secret) };

        let known = Index::load(&cache);
        let scan = Scan::run(&scope, &known, false)?;
        let is_unchanged = scan.unread.is_empty() && scan.reused == known.0.len();
        let (index, stored) = self.read_files(&scope, scan)?;
        if is_unchanged {
            // The time of last use decides which workspace's cache is collected first.
            let _ = fs::File::open(&cache).and_then(|file| file.set_modified(SystemTime::now()));
        } else {
            let mut flush = Flush::default();
            self.flush_blobs(stored, &mut flush)?;
            flush.finish()?;
            crate::atomic::write_private(&cache, index.encode())?;
        }
        let index = Arc::new(index);
        let mut checkpoints = self.checkpoints.lock();
        checkpoints.retain(|index| index.strong_count() > 0);
        checkpoints.push(Arc::downgrade(&index));
        Ok(Checkpoint { scope, index })
    }

    /// Compares the workspace with `checkpoint`. It cannot tell who made a change.
    pub fn changes_since(&self, checkpoint: &Checkpoint) -> Result<Observed> {
        let _gate = self.gate.read_recursive();
        let (scope, then) = (&checkpoint.scope, &checkpoint.index.0);
        let now = self.read_files(scope, Scan::run(scope, &checkpoint.index, true)?)?.0.0;
        let skip_of = |entry: Option<&Entry>| entry.and_then(|entry| entry.state.as_ref().err().copied());
        let state_of =
            |entry: Option<&Entry>| entry.and_then(|entry| entry.state.clone().ok()).unwrap_or(State::Absent);

        let (mut changes, mut uncovered) = (Vec::new(), Vec::new());
        for path in then.keys().chain(now.keys().filter(|path| !then.contains_key(*path))) {
            let (old, new) = (then.get(path), now.get(path));
            if let Some(reason) = skip_of(old).or(skip_of(new)) {
                if old.map(|entry| entry.stamp) != new.map(|entry| entry.stamp) {
                    uncovered.push(Uncovered { path: path.to_string_lossy().into_owned(), reason });
                }
            } else if old.map(|entry| &entry.state) != new.map(|entry| &entry.state) {
                // A file under a directory that can no longer be listed is out of sight, not deleted.
                if new.is_none()
                    && Path::new(path).ancestors().any(|above| skip_of(now.get(above.as_os_str())).is_some())
                {
                    continue;
                }
                changes.push(Change {
                    same_file: old.zip(new).is_some_and(|(old, new)| old.stamp.inode == new.stamp.inode),
                    former_modified: old.filter(|_| new.is_none()).and_then(|old| old.stamp.modified_time()),
                    ..Change::new(scope.workspace.join(path), state_of(old), state_of(new))
                });
            }
        }
        uncovered.sort_by(|a, b| a.path.cmp(&b.path));
        let set = ChangeSet::from(changes);
        self.fresh.lock().extend(set.contents().map(|(hash, _)| (hash, Instant::now())));
        Ok(Observed { set, uncovered })
    }

    pub(super) fn caches(&self) -> PathBuf {
        self.directory.join("workspaces")
    }

    /// Completes a scan's index, smallest files first. Also returns the content that it stored.
    fn read_files(&self, scope: &Scope, scan: Scan) -> Result<(Index, HashSet<Hash>)> {
        let Scan { mut index, mut unread, .. } = scan;
        unread.sort_by_key(|file| file.stamp.size);
        let mut total: u64 = index.contents().map(|(_, size)| size).sum();
        let mut stored = HashSet::new();
        for Unread { path, stamp, settled, was_covered } in unread {
            let absolute = scope.workspace.join(&path);
            total = total.saturating_add(stamp.size);
            let fits = total <= scope.limits.max_total_bytes && stamp.size <= scope.limits.max_file_bytes;
            let state = if !fits && !was_covered {
                Err(Skip::TooLarge)
            } else if let Ok(file) = open_file(&absolute) {
                // A file that has outgrown the limits can still be put back: that needs only its former content.
                let mode = super::state::mode_of(&file.metadata()?);
                let content = if fits { self.store_file(file) } else { hash_file(file) };
                let (hash, size) = content.with_context(|| format!("cannot save {}", absolute.display()))?;
                stored.insert(hash);
                Ok(State::File { hash, size, mode })
            } else {
                Err(Skip::Unreadable)
            };
            index.0.insert(path, Entry { stamp, settled, state });
        }
        Ok((index, stored))
    }
}
