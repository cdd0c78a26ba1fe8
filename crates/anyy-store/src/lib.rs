//! The SQLite schema, its migrations, search and the audit chain.
//!
//! A feature keeps its own queries and runs them through [`Store`]; its tables are declared in `schema/`.

pub mod audit;
mod query;
mod schema;
pub mod search;

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
pub use query::{Json, Query, Word};
use rusqlite::{Connection, OpenFlags};
pub use schema::FORMAT;

/// A profile's database. One connection writes, so transactions never conflict.
pub struct Store {
    path: PathBuf,
    writer: Mutex<Connection>,
}

impl Store {
    /// Opens the database, creating or upgrading it. One of a newer format is refused untouched.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            // SQLite gives its side files the mode of the database.
            OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
            let mut connection = Connection::open(path)?;
            connection.busy_timeout(Duration::from_secs(10))?;
            connection.set_prepared_statement_cache_capacity(96);
            schema::prepare(&mut connection, path)?;
            anyhow::Ok(connection)
        };
        let connection = open().with_context(|| format!("cannot open the database {}", path.display()))?;
        Ok(Self { path: path.to_owned(), writer: Mutex::new(connection) })
    }

    /// Runs quick queries. Everything else waits meanwhile, so use [`Store::scan`] for anything long.
    pub fn read<T>(&self, queries: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        queries(&self.writer.lock())
    }

    /// Runs a transaction that survives a killed process. The closure must not call the store again.
    pub fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        transact(&self.writer.lock(), change)
    }

    /// Runs a transaction that also survives a power cut: for claims, which come before an effect.
    pub fn write_durably<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let connection = self.writer.lock();
        connection.pragma_update(None, "synchronous", "FULL")?;
        let result = transact(&connection, change);
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        result
    }

    /// Runs long queries on a connection of their own, beside the writer. Call it from a blocking thread.
    pub fn scan<T>(&self, queries: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        queries(&connection)
    }

    /// Writes the database as it stands now to a new file, while writers go on. Blocks.
    pub fn copy_to(&self, path: &Path) -> Result<Self> {
        self.scan(|db| db.run("VACUUM INTO ?", [path.to_str().context("the path is not UTF-8")?]))?;
        Self::open(path)
    }

    /// Moves the write-ahead log into the database, so that the next start need not read it through.
    pub fn checkpoint(&self) -> Result<()> {
        Ok(self.writer.lock().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// Fails if SQLite finds the file damaged. Blocks.
    pub fn check_integrity(&self) -> Result<()> {
        let verdict = self.read(|db| db.value::<String>("PRAGMA quick_check(1)", []))?.unwrap_or_default();
        anyhow::ensure!(verdict == "ok", "the database is damaged: {verdict}");
        Ok(())
    }
}

fn transact<T>(connection: &Connection, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    /// Rolls back after an error or a panic.
    struct Open<'a>(&'a Connection);
    impl Drop for Open<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit() {
                let _ = self.0.execute_batch("ROLLBACK");
            }
        }
    }

    // Cached statements, because rusqlite's own transactions parse BEGIN and COMMIT each time.
    connection.run("BEGIN IMMEDIATE", [])?;
    let _open = Open(connection);
    let value = change(connection)?;
    connection.run("COMMIT", []).context("cannot write to the database")?;
    Ok(value)
}

/// A new random id such as `s_7k2m9x4qwe3a`: short enough to type, and without letters that look alike.
pub fn new_id(prefix: &str) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let bits = getrandom::u64().expect("the system has a source of randomness");
    let letters = (0..12).map(|place| char::from(ALPHABET[(bits >> (5 * place)) as usize % 32]));
    prefix.chars().chain(['_']).chain(letters).collect()
}
