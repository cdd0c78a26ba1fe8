//! Deleting content that nothing needs any more.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::sync::Weak;
use std::time::Duration;

use anyhow::Result;

use super::index::Index;
use super::journal::{Journal, list};
use super::state::Hash;
use super::vault::Vault;

/// How long staged content is kept although nobody has claimed it.
const FRESH_FOR: Duration = Duration::from_secs(3600);

impl Vault {
    /// Deletes all content except what `wanted` returns (hashes and sizes), what is in use, and as many workspaces'
    /// latest checkpoints, most recent first, as then fit in `budget` bytes. Returns the size of what remains.
    ///
    /// Nothing is added to the vault while `wanted` runs, so it should read the caller's records then and not before.
    pub fn collect(&self, budget: u64, wanted: impl FnOnce() -> Result<HashMap<Hash, u64>>) -> Result<u64> {
        let _gate = self.gate.write();
        let fresh = {
            let mut fresh = self.fresh.lock();
            fresh.retain(|_, since| since.elapsed() < FRESH_FOR);
            fresh.clone()
        };
        let running: Vec<_> = self.checkpoints.lock().iter().filter_map(Weak::upgrade).collect();
        let mut keep = wanted()?;
        keep.extend(running.iter().flat_map(|index| index.contents()));
        for journal in Journal::all(self)? {
            keep.extend(journal.set.contents());
        }

        let mut caches = list(&self.caches())?;
        caches.sort_by_cached_key(|cache| Reverse(cache.metadata().and_then(|metadata| metadata.modified()).ok()));
        for cache in caches {
            let more: HashMap<_, _> =
                Index::load(&cache.path()).contents().filter(|(hash, _)| !keep.contains_key(hash)).collect();
            if more.is_empty() || keep.values().chain(more.values()).sum::<u64>() <= budget {
                keep.extend(more);
            } else {
                // A cache vouches for its content being here, so it must be gone for good before the content goes.
                fs::remove_file(cache.path())?;
                fs::File::open(self.caches())?.sync_all()?;
            }
        }

        let mut remaining = 0;
        for blob in list(&self.blobs())? {
            let hash = blob.file_name().to_str().and_then(|name| name.parse::<Hash>().ok());
            match hash.filter(|hash| keep.contains_key(hash) || fresh.contains_key(hash)) {
                Some(hash) => remaining += keep.get(&hash).copied().unwrap_or_else(|| size_of_blob(&blob)),
                None => drop(fs::remove_file(blob.path())),
            }
        }
        Ok(remaining)
    }
}

fn size_of_blob(blob: &fs::DirEntry) -> u64 {
    blob.metadata().map_or(0, |metadata| metadata.len())
}
