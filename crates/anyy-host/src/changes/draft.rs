//! Building a change set against the files as they are now.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::set::{Change, ChangeSet};
use super::state::{Hash, Stamp, State, metadata, mode_of};
use super::vault::Vault;
use crate::atomic::follow_links;

const SET_GROUP_ID: u32 = 0o2000;

/// Where `path` really leads: absolute, with every link followed, whether or not its last parts exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let path = follow_links(path)?;
            match (path.parent(), path.components().next_back()) {
                (Some(parent), Some(Component::Normal(name))) => Ok(resolve(parent)?.join(name)),
                _ => Err(error),
            }
        }
        result => result,
    }
}

/// Collects changes without making any. Content goes into the vault.
pub struct Draft<'a> {
    vault: &'a Vault,
    changes: BTreeMap<PathBuf, Change>,
    /// The bits that the umask leaves, once asked for.
    allowed_mode: Option<u32>,
}

impl Vault {
    /// Starts an empty set of changes.
    pub fn draft(&self) -> Draft<'_> {
        Draft { vault: self, changes: BTreeMap::new(), allowed_mode: None }
    }
}

impl Draft<'_> {
    /// Gives the file at `path` this content. Links are followed, a file keeps its mode, and missing directories
    /// are created.
    pub fn write(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.write_file(path, None, bytes, None)
    }

    /// Like [`Draft::write`], and sets the mode.
    pub fn write_with_mode(&mut self, path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
        self.write_file(path, None, bytes, Some(mode))
    }

    /// Like [`Draft::write`], for content made from `former`: the set is stale unless the file still holds that.
    pub fn edit(&mut self, path: &Path, former: &[u8], bytes: &[u8]) -> Result<()> {
        self.write_file(path, Some(former), bytes, None)
    }

    /// Deletes `path` itself (not what a link there leads to), and everything in it.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            bail!("{} cannot be deleted", path.display())
        };
        self.set(&resolve(parent)?.join(name), State::Absent)
    }

    /// Makes `after` the state of `path`, which is taken literally: absolute, with no link followed. Set a directory
    /// before its content. When a directory becomes anything else, its content is deleted. Setting a path again
    /// replaces its `after`, so `Absent` and then `Directory` empties a directory.
    pub fn set(&mut self, path: &Path, after: State) -> Result<()> {
        let before = self.before(path)?;
        if before.is_directory() && !after.is_directory() {
            for entry in fs::read_dir(path).with_context(|| format!("cannot list {}", path.display()))? {
                self.set(&entry?.path(), State::Absent)?;
            }
        }
        let is_deleted = before.content().is_some() && after.is_absent();
        let former_modified = if is_deleted { Stamp::of(&fs::symlink_metadata(path)?).modified_time() } else { None };
        self.changes.insert(path.to_owned(), Change { former_modified, ..Change::new(path.to_owned(), before, after) });
        Ok(())
    }

    /// Gives the new content that was set for `path` this modification time.
    pub fn set_modified(&mut self, path: &Path, time: SystemTime) {
        if let Some(change) = self.changes.get_mut(path) {
            // A time before 1970 cannot be stored.
            change.modified = Some(time.max(SystemTime::UNIX_EPOCH));
        }
    }

    /// The finished set.
    pub fn finish(self) -> ChangeSet {
        self.changes.into_values().collect()
    }

    fn before(&self, path: &Path) -> Result<State> {
        if let Some(change) = self.changes.get(path) {
            return Ok(change.before.clone());
        }
        // Under a link that becomes a directory there is nothing, whatever can be seen through the link.
        match path.parent().and_then(|parent| self.changes.get(parent)) {
            Some(parent) if !parent.before.is_directory() => Ok(State::Absent),
            _ => State::of(path),
        }
    }

    fn write_file(&mut self, path: &Path, former: Option<&[u8]>, bytes: &[u8], mode: Option<u32>) -> Result<()> {
        let path = resolve(path).with_context(|| format!("cannot write {}", path.display()))?;
        self.make_directory(path.parent().unwrap_or(&path))?;
        let before = match former {
            Some(former) => {
                State::File { hash: Hash::of(former), size: former.len() as u64, mode: mode_of(&fs::metadata(&path)?) }
            }
            None => self.before(&path)?,
        };
        if before.is_directory() {
            bail!("{} is a directory", path.display());
        }
        let mode = match mode.or(before.mode()) {
            Some(mode) => mode,
            None => self.allowed_mode()? & 0o666,
        };
        let after = self.vault.stage_bytes(bytes, mode)?;
        self.changes
            .insert(path.clone(), Change { same_file: !before.is_absent(), ..Change::new(path, before, after) });
        Ok(())
    }

    /// Sees to it that `path` will be a directory, and returns the mode it will have.
    fn make_directory(&mut self, path: &Path) -> Result<u32> {
        if let Some(State::Directory { mode }) = self.changes.get(path).map(|change| &change.after) {
            return Ok(*mode);
        }
        let inherited = self.make_parent(path)? & SET_GROUP_ID;
        let mode = match metadata(path)? {
            Some(metadata) if metadata.is_dir() => mode_of(&metadata),
            Some(_) => bail!("{} is not a directory", path.display()),
            None => self.allowed_mode()? | inherited,
        };
        self.set(path, State::Directory { mode })?;
        Ok(mode)
    }

    fn make_parent(&mut self, path: &Path) -> Result<u32> {
        path.parent().map_or(Ok(0), |parent| self.make_directory(parent))
    }

    /// The umask cannot be read without changing it for all threads, so this sees what it does to a new file.
    fn allowed_mode(&mut self) -> Result<u32> {
        if let Some(mode) = self.allowed_mode {
            return Ok(mode);
        }
        let everything = || Permissions::from_mode(0o777);
        let probe =
            self.vault.in_blobs(|blobs| tempfile::Builder::new().permissions(everything()).tempfile_in(blobs))?;
        Ok(*self.allowed_mode.insert(mode_of(&probe.as_file().metadata()?)))
    }
}
