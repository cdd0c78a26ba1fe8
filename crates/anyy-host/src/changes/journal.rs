//! The record on disk of an operation that is under way.
//!
//! It is written before the first file is touched, and renamed from `.pending` to `.done` once every change is on
//! disk. That rename is the moment at which the operation has happened.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::set::ChangeSet;
use super::state::Hash;
use super::vault::Vault;
use crate::atomic;

#[derive(Serialize, Deserialize)]
pub(super) struct Journal<'a> {
    pub operation_id: String,
    pub set: Cow<'a, ChangeSet>,
    /// The paths, as hashes, of files that are overwritten in place, which a crash can leave half written.
    overwritten: BTreeSet<String>,
    #[serde(skip)]
    file: PathBuf,
}

impl<'a> Journal<'a> {
    pub fn begin(vault: &Vault, operation_id: &str, set: &'a ChangeSet) -> Result<Self> {
        let journal = Self {
            operation_id: operation_id.to_owned(),
            set: Cow::Borrowed(set),
            overwritten: BTreeSet::new(),
            file: vault.journal_file(operation_id, "pending"),
        };
        journal.save()?;
        Ok(journal)
    }

    /// The journals that have not been settled. One that cannot be read is logged and left for a person to look at.
    pub fn all(vault: &Vault) -> Result<Vec<Self>> {
        let load = |file: &Path| -> Result<Self> {
            Ok(Self { file: file.to_owned(), ..serde_json::from_slice(&fs::read(file)?)? })
        };
        let mut journals = Vec::new();
        for entry in list(&vault.directory.join("journal"))? {
            let file = entry.path();
            if file.extension().is_some_and(|extension| extension == "pending" || extension == "done") {
                match load(&file) {
                    Ok(journal) => journals.push(journal),
                    Err(error) => tracing::error!("cannot read the journal {}: {error:#}", file.display()),
                }
            }
        }
        Ok(journals)
    }

    fn save(&self) -> Result<()> {
        Ok(atomic::write_private(&self.file, serde_json::to_vec(self)?)?)
    }

    pub fn is_done(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "done")
    }

    /// How the names of this operation's temporary files start.
    pub fn temporary_prefix(&self) -> String {
        format!(".anyy-{}-", short_name(self.operation_id.as_bytes()))
    }

    pub fn will_overwrite<'p>(&mut self, paths: impl IntoIterator<Item = &'p Path>) -> Result<()> {
        let known = self.overwritten.len();
        self.overwritten.extend(paths.into_iter().map(|path| short_name(path.as_os_str().as_encoded_bytes())));
        if self.overwritten.len() > known { self.save() } else { Ok(()) }
    }

    pub fn overwrites(&self, path: &Path) -> bool {
        self.overwritten.contains(&short_name(path.as_os_str().as_encoded_bytes()))
    }

    pub fn commit(&mut self) -> Result<()> {
        let done = self.file.with_extension("done");
        fs::rename(&self.file, &done).context("cannot update the journal")?;
        self.file = done;
        Ok(File::open(self.file.with_file_name(""))?.sync_all()?)
    }

    pub fn discard(self) -> io::Result<()> {
        fs::remove_file(self.file)
    }
}

impl Vault {
    pub(super) fn journal_file(&self, operation_id: &str, extension: &str) -> PathBuf {
        self.directory.join("journal").join(short_name(operation_id.as_bytes())).with_extension(extension)
    }
}

/// A file name that stands for any bytes.
pub(super) fn short_name(bytes: &[u8]) -> String {
    format!("{:.24}", Hash::of(bytes).to_string())
}

/// The entries of a directory that may not exist yet.
pub(super) fn list(directory: &Path) -> Result<Vec<fs::DirEntry>> {
    match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect).with_context(|| format!("cannot list {}", directory.display())),
    }
}

/// A place where a test can end the process as a crash would: at the Nth that it passes, if `ANYY_CRASH_AT` is N.
#[cfg(debug_assertions)]
pub(super) fn crash_point() {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicUsize, Ordering};

    static CRASH_AT: LazyLock<Option<usize>> = LazyLock::new(|| std::env::var("ANYY_CRASH_AT").ok()?.parse().ok());
    static PASSED: AtomicUsize = AtomicUsize::new(0);
    if *CRASH_AT == Some(PASSED.fetch_add(1, Ordering::Relaxed) + 1) {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}

#[cfg(not(debug_assertions))]
pub(super) fn crash_point() {}
