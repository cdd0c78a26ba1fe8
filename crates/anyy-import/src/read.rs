//! Reading another program's files, without changing any of them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use anyy_store::Query;
use rusqlite::Connection;
use serde_json::Value;
use tempfile::TempDir;

/// For settings, personas, memories and lists of jobs.
const MAX_TEXT_BYTES: u64 = 20_000_000;

/// A file's text with plain line ends. A missing file is empty.
pub fn text(path: &Path) -> Result<String> {
    let Ok(metadata) = path.metadata() else { return Ok(String::new()) };
    ensure!(metadata.is_file(), "{} is not a file", path.display());
    ensure!(
        metadata.len() <= MAX_TEXT_BYTES,
        "{} is larger than {}",
        path.display(),
        anyy_text::byte_size(MAX_TEXT_BYTES)
    );
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(anyy_text::decode(&bytes).replace("\r\n", "\n"))
}

/// A JSON or JSON5 file. A missing or blank one is `null`.
pub fn json(path: &Path) -> Result<Value> {
    let text = text(path)?;
    json5::from_str(if text.trim().is_empty() { "null" } else { &text })
        .with_context(|| format!("{} is not valid JSON", path.display()))
}

/// The names in a folder, in order. A missing folder is empty.
pub fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

/// Lenient access to data whose shape another program decides.
pub trait Loose {
    /// The first of these members that is text and not blank.
    fn word(&self, keys: &[&str]) -> Option<&str>;
    /// A list's items. Any other value, except `null`, stands for a list of itself.
    fn items(&self) -> &[Value];
    fn words(&self) -> Vec<String>;
    fn members(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// The names of the members that say anything.
    fn used_keys(&self) -> impl Iterator<Item = &String>;
}

impl Loose for Value {
    fn word(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().filter_map(|key| self[key].as_str()).map(str::trim).find(|text| !text.is_empty())
    }

    fn items(&self) -> &[Value] {
        match self {
            Self::Null => &[],
            Self::Array(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    fn words(&self) -> Vec<String> {
        self.items().iter().map(plain).collect()
    }

    fn members(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn used_keys(&self) -> impl Iterator<Item = &String> {
        let is_used = |value: &Value| !["null", "false", "", "[]", "{}"].contains(&plain(value).as_str());
        self.members().filter(move |(_, value)| is_used(value)).map(|(key, _)| key)
    }
}

/// A value as text, without a string's quotes.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A private copy of an SQLite database. Even a read-only connection to the original would write to its `-shm` file.
pub struct Database {
    pub db: Connection,
    _copy: TempDir,
}

impl Database {
    pub fn open(path: &Path) -> Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        let copy =
            tempfile::Builder::new().prefix("anyy-import-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let real = path.canonicalize()?;
        let parts = ["", "-wal", "-journal"]
            .map(|end| (PathBuf::from(format!("{}{end}", real.display())), copy.path().join(format!("db{end}"))));
        // The log only grows until a checkpoint, which changes the main file.
        let stamp = || real.metadata().and_then(|file| Ok((file.len(), file.modified()?)));
        let before = stamp()?;
        for (from, to) in parts.iter().filter(|(from, _)| from.is_file()) {
            fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
            fs::set_permissions(to, Permissions::from_mode(0o600))?;
        }
        if stamp()? != before {
            bail!("{} is being written to. Stop the agent and import again", path.display());
        }
        Ok(Some(Self { db: Connection::open(&parts[0].1)?, _copy: copy }))
    }

    pub fn has(&self, table: &str) -> Result<bool> {
        self.db.any("SELECT 1 FROM sqlite_master WHERE name = ?", [table])
    }

    /// The rows of a table that only some versions have.
    pub fn rows(&self, table: &str) -> Result<Vec<Value>> {
        if self.has(table)? { self.db.objects(&format!("SELECT * FROM {table}"), []) } else { Ok(Vec::new()) }
    }
}
