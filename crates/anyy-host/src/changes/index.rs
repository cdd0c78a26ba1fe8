//! What a workspace held at one moment, and its form on disk.
//!
//! The form is binary because reading it is part of the cost of every checkpoint.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::state::{Hash, Stamp, State};

/// Why a checkpoint does not cover a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    Ignored,
    Secret,
    TooLarge,
    Unreadable,
    /// A device, socket or FIFO.
    Special,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ignored => "ignored",
            Self::Secret => "secret",
            Self::TooLarge => "too large",
            Self::Unreadable => "unreadable",
            Self::Special => "not a regular file",
        })
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Entry {
    pub stamp: Stamp,
    /// Whether any later write is sure to move the stamp. One in the same tick of the clock would not.
    pub settled: bool,
    pub state: Result<State, Skip>,
}

impl Entry {
    pub fn content(&self) -> Option<(Hash, u64)> {
        self.state.as_ref().ok()?.content()
    }
}

/// Entries by path within the workspace. Nothing is listed under a skipped directory.
#[derive(Default)]
pub(super) struct Index(pub HashMap<OsString, Entry>);

impl Index {
    pub fn contents(&self) -> impl Iterator<Item = (Hash, u64)> {
        self.0.values().filter_map(Entry::content)
    }

    /// The files alone, since their hashes are all that a later scan can reuse, after a checksum.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![0; 32];
        for (path, Entry { stamp, settled, state }) in &self.0 {
            let Ok(State::File { hash, mode, .. }) = state else { continue };
            bytes.extend((path.len() as u32).to_le_bytes());
            bytes.extend(path.as_bytes());
            bytes.extend(stamp.inode.to_le_bytes());
            bytes.extend(stamp.size.to_le_bytes());
            bytes.extend(stamp.modified.to_le_bytes());
            bytes.extend(stamp.changed.to_le_bytes());
            bytes.push(u8::from(*settled));
            bytes.extend(hash.0);
            bytes.extend(mode.to_le_bytes());
        }
        let checksum = Hash::of(&bytes[32..]);
        bytes[..32].copy_from_slice(&checksum.0);
        bytes
    }

    /// An index that is missing or damaged is empty, which only costs time.
    pub fn load(file: &Path) -> Self {
        std::fs::read(file).ok().and_then(|bytes| Self::decode(&bytes)).unwrap_or_default()
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        if take(bytes)? != Hash::of(bytes).0 {
            return None;
        }
        let mut entries = HashMap::with_capacity(bytes.len() / 96);
        while !bytes.is_empty() {
            let length = u32::from_le_bytes(take(bytes)?) as usize;
            let path = OsStr::from_bytes(bytes.split_off(..length)?).to_owned();
            let stamp = Stamp {
                inode: u64::from_le_bytes(take(bytes)?),
                size: u64::from_le_bytes(take(bytes)?),
                modified: i64::from_le_bytes(take(bytes)?),
                changed: i64::from_le_bytes(take(bytes)?),
            };
            let settled = take(bytes)? == [1];
            let state =
                State::File { hash: Hash(take(bytes)?), size: stamp.size, mode: u32::from_le_bytes(take(bytes)?) };
            entries.insert(path, Entry { stamp, settled, state: Ok(state) });
        }
        Some(Self(entries))
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
