//! A set of changes, as data.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::state::{Hash, State};

/// One path's way from one state to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Absolute, with no link among its parents.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub before: State,
    pub after: State,
    /// The file is edited rather than replaced by another, so any other hard links to it change too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub same_file: bool,
    /// The modification time to give the new content, as after a move. Without one it is the time of applying, which
    /// is what build tools need to see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<SystemTime>,
    /// The same for the way back: a deleted file returns with the time it had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_modified: Option<SystemTime>,
}

impl Change {
    /// A change that replaces whatever is at `path`.
    pub fn new(path: PathBuf, before: State, after: State) -> Self {
        Self { path, before, after, same_file: false, modified: None, former_modified: None }
    }

    pub(super) fn inverse(&self) -> Self {
        let Self { path, before, after, same_file, modified, former_modified } = self.clone();
        Self { path, before: after, after: before, same_file, modified: former_modified, former_modified: modified }
    }

    /// Whether what is there must go before the new state can be made: a rename cannot do it in one step.
    pub(super) fn removes(&self) -> bool {
        !self.before.is_absent() && (self.after.is_absent() || self.before.is_directory() != self.after.is_directory())
    }

    pub(super) fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// Changes that are made together or not at all. A directory that is created or deleted has its own change, and so
/// has everything in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Change>")]
pub struct ChangeSet(Vec<Change>);

impl From<Vec<Change>> for ChangeSet {
    /// Drops changes that change nothing, and puts each directory directly before its content.
    fn from(mut changes: Vec<Change>) -> Self {
        changes.retain(|change| change.before != change.after);
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Self(changes)
    }
}

impl FromIterator<Change> for ChangeSet {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        Vec::from_iter(changes).into()
    }
}

impl ChangeSet {
    /// The changes, in the order of their paths.
    pub fn changes(&self) -> &[Change] {
        &self.0
    }

    /// Whether nothing changes.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every path that changes, directories included.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|change| change.path.as_path())
    }

    /// The change to `path`, if there is one.
    pub fn get(&self, path: &Path) -> Option<&Change> {
        self.0.binary_search_by(|change| change.path.as_path().cmp(path)).ok().map(|index| &self.0[index])
    }

    /// Whether `path` is a new directory in which the set creates something.
    pub fn creates_parent(&self, path: &Path) -> bool {
        let rest = &self.0[self.0.partition_point(|change| change.path.as_path() < path)..];
        matches!(rest, [own, next, ..] if own.path == path && own.before.is_absent() && next.parent() == path)
    }

    /// The hash and size of all content that the set refers to, before and after.
    pub fn contents(&self) -> impl Iterator<Item = (Hash, u64)> {
        self.0.iter().flat_map(|change| [change.before.content(), change.after.content()]).flatten()
    }

    /// The same changes, backwards.
    pub fn inverse(&self) -> Self {
        Self(self.0.iter().map(Change::inverse).collect())
    }

    /// What takes this set back today: its inverse, except that a directory which it created stays if other files
    /// have come to live there, and one which it deleted may already be back.
    pub fn reversal(&self) -> Self {
        self.inverse().sparing_directories()
    }

    pub(super) fn sparing_directories(mut self) -> Self {
        let mut spared = HashSet::new();
        for change in self.0.iter().rev() {
            let spare = match (&change.before, &change.after) {
                (State::Directory { .. }, State::Absent) => {
                    spared.contains(&change.path) || self.has_strangers(&change.path)
                }
                (State::Absent, State::Directory { .. }) => {
                    fs::symlink_metadata(&change.path).is_ok_and(|metadata| metadata.is_dir())
                }
                _ => false,
            };
            if spare {
                spared.extend([change.path.clone(), change.parent().to_owned()]);
            }
        }
        self.0.retain(|change| {
            let comes_or_goes = change.before.is_absent() || change.after.is_absent();
            !(comes_or_goes && spared.contains(&change.path))
        });
        self
    }

    /// Whether `directory` holds anything that this set does not mention.
    pub(super) fn has_strangers(&self, directory: &Path) -> bool {
        fs::read_dir(directory).into_iter().flatten().flatten().any(|entry| self.get(&entry.path()).is_none())
    }

    /// The nearest parent of `change` that is a directory before the set is applied.
    pub(super) fn anchor<'a>(&self, change: &'a Change) -> &'a Path {
        let exists = |parent: &&Path| self.get(parent).is_none_or(|change| change.before.is_directory());
        change.parent().ancestors().find(exists).unwrap_or(Path::new("/"))
    }
}

/// For `#[serde(with)]`: a path as a string or, if it is not UTF-8, as a list of bytes.
pub mod raw_path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    /// Writes any path.
    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.collect_seq(path.as_os_str().as_bytes()),
        }
    }

    /// Reads either form.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Raw {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(match Raw::deserialize(deserializer)? {
            Raw::Text(text) => text.into(),
            Raw::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
