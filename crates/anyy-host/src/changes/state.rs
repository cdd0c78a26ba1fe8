//! What can be at a path.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, str};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The BLAKE3 hash of a file's content, which is also its name in the vault.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hash(pub(super) [u8; 32]);

impl Hash {
    /// Hashes `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.12}", self.to_string())
    }
}

impl str::FromStr for Hash {
    type Err = blake3::HexError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(hex).map(|hash| Self(hash.into()))
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// What is at a path. A mode holds the permission bits only (`0o7777`). Times and owners are no part of a state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Absent,
    File {
        hash: Hash,
        size: u64,
        mode: u32,
    },
    Link {
        #[serde(with = "super::raw_path")]
        target: PathBuf,
    },
    Directory {
        mode: u32,
    },
}

impl State {
    /// What is at `path` now, without following a link there. A device, socket or FIFO is an error.
    pub fn of(path: &Path) -> Result<Self> {
        Self::read(path, hash_file)
    }

    /// Like [`State::of`], with `digest` to read a file's content.
    pub(super) fn read(path: &Path, digest: impl FnOnce(File) -> io::Result<(Hash, u64)>) -> Result<Self> {
        let context = || format!("cannot read {}", path.display());
        let Some(metadata) = metadata(path).with_context(context)? else { return Ok(Self::Absent) };
        let mode = mode_of(&metadata);
        if metadata.is_file() {
            let (hash, size) = open_file(path).and_then(digest).with_context(context)?;
            Ok(Self::File { hash, size, mode })
        } else if metadata.is_dir() {
            Ok(Self::Directory { mode })
        } else if metadata.is_symlink() {
            Ok(Self::Link { target: fs::read_link(path).with_context(context)? })
        } else {
            bail!("{} is a device, socket or FIFO", path.display())
        }
    }

    /// Whether nothing is there.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Whether this is a directory.
    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }

    /// A file's hash and size.
    pub fn content(&self) -> Option<(Hash, u64)> {
        match self {
            Self::File { hash, size, .. } => Some((*hash, *size)),
            _ => None,
        }
    }

    /// The mode of a file or directory.
    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } | Self::Directory { mode } => Some(*mode),
            _ => None,
        }
    }
}

/// The parts of a file's metadata that move whenever the file does. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn modified_time(self) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(self.modified.try_into().ok()?))
    }
}

/// The metadata of `path` itself, or `None` if nothing is there.
pub(super) fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Ok(metadata) => Ok(Some(metadata)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

pub(super) fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

/// Opens what was just seen to be a regular file. If it has become a link or a FIFO, neither follows nor hangs.
pub(super) fn open_file(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

pub(super) fn hash_file(file: File) -> io::Result<(Hash, u64)> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file)?;
    Ok((Hash(hasher.finalize().into()), hasher.count()))
}
