//! Taking back what a stopped command did to its scratch directory.
//!
//! A command may be probed, rehearsed and then run. Each of these must find the scratch directory as the first did,
//! or `echo x >> $TMPDIR/list; cp $TMPDIR/list .` would copy three lines.

use std::path::{Path, PathBuf};
use std::{fs, io};

use parking_lot::Mutex;
use tempfile::TempDir;

/// Held while a name is removed, moved or linked for any confined command, so that its holder can trust a path.
pub(super) static NAMES: Mutex<()> = Mutex::new(());

/// The earlier state of each scratch path that a command changed.
#[derive(Debug, Default)]
pub struct ScratchLog {
    /// In order of first change. What was at the path, if anything, is in `copies` under the entry's index.
    changed: Vec<PathBuf>,
    copies: Option<TempDir>,
}

impl ScratchLog {
    /// Call before `path`, which is inside `scratch`, changes, and with [`NAMES`] held.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(super) fn save(&mut self, scratch: &Path, path: &Path) -> io::Result<()> {
        if self.changed.iter().rev().any(|saved| path.starts_with(saved)) {
            return Ok(());
        }
        if path.symlink_metadata().is_ok() {
            let copies = match &mut self.copies {
                Some(copies) => copies,
                none => none.insert(TempDir::new_in(scratch.parent().unwrap_or(scratch))?),
            };
            copy(path, &copies.path().join(self.changed.len().to_string()))?;
        }
        self.changed.push(path.into());
        Ok(())
    }

    /// Puts everything back, as far as possible.
    pub fn roll_back(self) {
        let _names = NAMES.lock();
        for (index, path) in self.changed.iter().enumerate().rev() {
            // Another command may have put a link in place of a directory above it.
            if path.parent().is_none_or(|parent| !parent.canonicalize().is_ok_and(|real| real == parent)) {
                continue;
            }
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
            if let Some(copies) = &self.copies {
                let _ = fs::rename(copies.path().join(index.to_string()), path);
            }
        }
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    if metadata.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)
    } else if metadata.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy(&entry.path(), &to.join(entry.file_name()))?;
        }
        fs::set_permissions(to, metadata.permissions())
    } else if metadata.is_file() {
        fs::copy(from, to).map(drop)
    } else {
        // A pipe or a socket has no content, and others may be using this very one.
        fs::hard_link(from, to)
    }
}
