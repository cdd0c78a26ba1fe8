//! The private store of file content, by hash.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use parking_lot::{Mutex, RwLock};
use tempfile::NamedTempFile;

use super::flush::Flush;
use super::index::Index;
use super::set::ChangeSet;
use super::state::{Hash, State};

/// A file up to this size is hashed in memory, so that known content is not written at all.
const SMALL_FILE: u64 = 1 << 20;
const COPY_BUFFER: usize = 256 << 10;

/// Keeps staged and former content, the journals of operations under way, and checkpoints. One process uses a
/// vault's directory, through one `Vault`.
pub struct Vault {
    pub(super) directory: PathBuf,
    /// Shared by all that add content; garbage collection takes it alone.
    pub(super) gate: RwLock<()>,
    /// One operation changes files at a time.
    pub(super) applying: Mutex<()>,
    /// Content that the caller may not have recorded yet, and when it arrived.
    pub(super) fresh: Mutex<HashMap<Hash, Instant>>,
    /// The checkpoints of commands that are still running.
    pub(super) checkpoints: Mutex<Vec<Weak<Index>>>,
}

impl Vault {
    /// A vault in `directory`, which is not touched, or even created, until there is something to keep.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            gate: RwLock::default(),
            applying: Mutex::default(),
            fresh: Mutex::default(),
            checkpoints: Mutex::default(),
        }
    }

    /// Keeps `bytes`, and returns the state of a file that has them and `mode`.
    pub fn stage_bytes(&self, bytes: &[u8], mode: u32) -> Result<State> {
        let _gate = self.gate.read_recursive();
        let (hash, size) = self.store_bytes(bytes).context("cannot stage content")?;
        self.fresh.lock().insert(hash, Instant::now());
        Ok(State::File { hash, size, mode })
    }

    /// Like [`State::of`], but also keeps a file's content, so that the state can be reached at another path.
    pub fn stage_path(&self, path: &Path) -> Result<State> {
        let _gate = self.gate.read_recursive();
        let state = State::read(path, |file| self.store_file(file))?;
        self.fresh.lock().extend(state.content().map(|(hash, _)| (hash, Instant::now())));
        Ok(state)
    }

    /// Reads content that was staged or kept.
    pub fn read(&self, hash: Hash) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy_to(hash, &mut bytes)?;
        Ok(bytes)
    }

    /// Says that the caller has recorded `set`, and from now on names its content to [`Vault::collect`] if it is
    /// still wanted. Without this, staged content is safe from collection for an hour.
    pub fn release(&self, set: &ChangeSet) {
        let mut fresh = self.fresh.lock();
        for (hash, _) in set.contents() {
            fresh.remove(&hash);
        }
        fresh.shrink_to_fit();
    }

    pub(super) fn blobs(&self) -> PathBuf {
        self.directory.join("blobs")
    }

    pub(super) fn blob(&self, hash: Hash) -> PathBuf {
        self.blobs().join(hash.to_string())
    }

    /// Comparing sizes finds content that a power cut left unwritten.
    pub(super) fn holds(&self, (hash, size): (Hash, u64)) -> bool {
        fs::metadata(self.blob(hash)).is_ok_and(|metadata| metadata.len() == size)
    }

    pub(super) fn copy_to(&self, hash: Hash, output: &mut impl Write) -> Result<()> {
        let blob = File::open(self.blob(hash)).context("its saved content has expired or was removed")?;
        ensure!(copy_hashing(blob, output)?.0 == hash, "its saved content is damaged");
        Ok(())
    }

    fn store_bytes(&self, bytes: &[u8]) -> io::Result<(Hash, u64)> {
        let content = (Hash::of(bytes), bytes.len() as u64);
        if !self.holds(content) {
            let mut temporary = self.in_blobs(|blobs| NamedTempFile::new_in(blobs))?;
            temporary.write_all(bytes)?;
            temporary.persist(self.blob(content.0))?;
        }
        Ok(content)
    }

    pub(super) fn store_file(&self, mut file: File) -> io::Result<(Hash, u64)> {
        if file.metadata()?.len() <= SMALL_FILE {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return self.store_bytes(&bytes);
        }
        let mut temporary = self.in_blobs(|blobs| NamedTempFile::new_in(blobs))?;
        let content = copy_hashing(file, &mut temporary)?;
        if !self.holds(content) {
            temporary.persist(self.blob(content.0))?;
        }
        Ok(content)
    }

    /// Adds stored content to a batch of writes that must survive a power cut.
    pub(super) fn flush_blobs(&self, hashes: impl IntoIterator<Item = Hash>, flush: &mut Flush) -> io::Result<()> {
        let mut any = false;
        for hash in hashes {
            flush.add(File::open(self.blob(hash))?)?;
            any = true;
        }
        if any {
            flush.add(File::open(self.blobs())?)?;
        }
        Ok(())
    }

    /// Runs `create` on the directory of blobs, making that directory when it turns out to be missing.
    pub(super) fn in_blobs<T>(&self, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let blobs = self.blobs();
        match create(&blobs) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                DirBuilder::new().recursive(true).mode(0o700).create(&blobs)?;
                create(&blobs)
            }
            result => result,
        }
    }
}

fn copy_hashing(mut input: File, output: &mut impl Write) -> io::Result<(Hash, u64)> {
    let mut hasher = blake3::Hasher::new();
    let size = usize::try_from(input.metadata()?.len()).unwrap_or(COPY_BUFFER);
    let mut buffer = vec![0; size.clamp(1024, COPY_BUFFER)];
    loop {
        let count = input.read(&mut buffer)?;
        if count == 0 {
            return Ok((Hash(hasher.finalize().into()), hasher.count()));
        }
        hasher.update(&buffer[..count]);
        output.write_all(&buffer[..count])?;
    }
}
