//! Walking a workspace to see what a checkpoint covers.
//!
//! The walk is written out, rather than left to `ignore`, because it has to record what it skips: if a command
//! deletes `.gitignore`, the files that it hid must not pass for new ones, which an undo would delete.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::checkpoint::Scope;
use super::index::{Entry, Index, Skip};
use super::state::{Stamp, State, mode_of};

/// Skipped with or without a `.gitignore`: Git's own data, and what package managers can make again.
const ALWAYS_IGNORED: [&str; 4] = [".git", "node_modules", "__pycache__", ".venv"];

/// A file whose content is not known yet.
pub(super) struct Unread {
    pub path: OsString,
    pub stamp: Stamp,
    pub settled: bool,
    /// Whether the checkpoint that this scan is compared with holds something for this path.
    pub was_covered: bool,
}

pub(super) struct Scan<'a> {
    scope: &'a Scope,
    known: &'a Index,
    /// Set when `known` is a checkpoint, whose choices of what to cover stand: the identities of what it skipped.
    skipped: Option<HashMap<(u64, i64), Skip>>,
    started: i64,
    rules: Vec<Gitignore>,
    pub index: Index,
    pub unread: Vec<Unread>,
    /// How many files took their hash from `known`.
    pub reused: usize,
}

impl<'a> Scan<'a> {
    /// Walks the workspace, taking hashes from `known` where stamps agree.
    pub fn run(scope: &'a Scope, known: &'a Index, known_is_checkpoint: bool) -> Result<Self> {
        let skipped = known.0.values().filter_map(|entry| Some((identity(entry.stamp), *entry.state.as_ref().err()?)));
        let mut scan = Self {
            scope,
            known,
            skipped: known_is_checkpoint.then(|| skipped.collect()),
            started: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i64),
            rules: outer_rules(&scope.workspace),
            index: Index(HashMap::with_capacity(known.0.len() + known.0.len() / 4)),
            unread: Vec::new(),
            reused: 0,
        };
        let root = &scope.workspace;
        let entries = list(root).with_context(|| format!("cannot list {}", root.display()))?;
        scan.directory(&mut root.clone(), &mut PathBuf::new(), entries)?;
        Ok(scan)
    }

    fn directory(&mut self, absolute: &mut PathBuf, relative: &mut PathBuf, entries: Listing) -> Result<()> {
        let outer = self.rules.len();
        if entries.iter().any(|(name, _)| name == ".git" || name == ".gitignore") {
            self.rules.extend(rules_of(absolute));
        }
        // The command itself may add files, so the scan after it has room to spare.
        let limit = self.scope.limits.max_files.saturating_mul(if self.skipped.is_some() { 2 } else { 1 });
        ensure!(
            self.index.0.len() + self.unread.len() + entries.len() <= limit,
            "the workspace has more than {limit} files that are not ignored"
        );
        for (name, metadata) in entries {
            absolute.push(&name);
            relative.push(&name);
            self.visit(absolute, relative, &metadata)?;
            absolute.pop();
            relative.pop();
        }
        self.rules.truncate(outer);
        Ok(())
    }

    fn visit(&mut self, absolute: &mut PathBuf, relative: &mut PathBuf, metadata: &Metadata) -> Result<()> {
        let stamp = Stamp::of(metadata);
        // File systems that count in whole seconds may count in twos.
        let tick = if stamp.changed % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        let settled = stamp.changed.max(stamp.modified).saturating_add(tick) < self.started;
        let known = self.known.0.get(relative.as_os_str());
        let state = if let Some(skip) = self.reason_to_skip(absolute, metadata, known) {
            Err(skip)
        } else if metadata.is_dir() {
            match list(absolute) {
                Ok(entries) => {
                    self.directory(absolute, relative, entries)?;
                    Ok(State::Directory { mode: mode_of(metadata) })
                }
                Err(_) => Err(Skip::Unreadable),
            }
        } else if metadata.is_symlink() {
            fs::read_link(&absolute).map(|target| State::Link { target }).map_err(|_| Skip::Unreadable)
        } else if let Some(known) = known.filter(|known| known.settled && known.stamp == stamp) {
            self.reused += 1;
            known.state.clone()
        } else {
            let was_covered = self.skipped.is_some() && known.is_some();
            self.unread.push(Unread { path: relative.clone().into(), stamp, settled, was_covered });
            return Ok(());
        };
        self.index.0.insert(relative.clone().into(), Entry { stamp, settled, state });
        Ok(())
    }

    fn reason_to_skip(&self, path: &Path, metadata: &Metadata, known: Option<&Entry>) -> Option<Skip> {
        if !(metadata.is_file() || metadata.is_dir() || metadata.is_symlink()) {
            return Some(Skip::Special);
        }
        if let Some(skipped) = &self.skipped {
            // Something skipped may have been moved here, and is no more ours to delete under its new name.
            if let Some(skip) = skipped.get(&identity(Stamp::of(metadata))) {
                return Some(*skip);
            }
            if let Some(known) = known {
                return known.state.as_ref().err().copied();
            }
        }
        if path == self.scope.vault || (self.scope.is_secret)(path) {
            Some(Skip::Secret)
        } else if self.is_ignored(path, metadata.is_dir()) {
            Some(Skip::Ignored)
        } else {
            (metadata.is_file() && metadata.len() > self.scope.limits.max_file_bytes).then_some(Skip::TooLarge)
        }
    }

    fn is_ignored(&self, path: &Path, is_directory: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(path, is_directory));
        (is_directory && path.file_name().is_some_and(|name| ALWAYS_IGNORED.iter().any(|ignored| name == *ignored)))
            || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// What stays the same when a file is renamed. The inode alone would not do, since inodes are reused.
fn identity(stamp: Stamp) -> (u64, i64) {
    (stamp.inode, stamp.modified)
}

type Listing = Vec<(OsString, Metadata)>;

/// Reads a whole directory before any of its children, so that depth costs no descriptors.
fn list(directory: &Path) -> std::io::Result<Listing> {
    let describe = |entry: DirEntry| match entry.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
        metadata => Some(metadata.map(|metadata| (entry.file_name(), metadata))),
    };
    fs::read_dir(directory)?.filter_map(|entry| entry.map_or_else(|error| Some(Err(error)), describe)).collect()
}

fn rules_of(directory: &Path) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(directory);
    for file in [".git/info/exclude", ".gitignore"].map(|name| directory.join(name)) {
        if file.is_file() {
            // A bad pattern is reported and left out; Git passes over it too.
            let _ = builder.add(file);
        }
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}

/// The rules from the top of the repository down to the workspace. If they ignore the workspace itself, it is no
/// part of that repository, and they do not count.
fn outer_rules(workspace: &Path) -> Vec<Gitignore> {
    let depth = workspace.ancestors().position(|directory| directory.join(".git").exists()).unwrap_or(0);
    let mut rules: Vec<_> = workspace.ancestors().skip(1).take(depth).filter_map(rules_of).collect();
    rules.reverse();
    if rules.iter().any(|rules| rules.matched_path_or_any_parents(workspace, true).is_ignore()) {
        rules.clear();
    }
    rules
}
