//! Making many writes durable at the price of few.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

/// Up to this many files are synced singly, which leaves other programs' unwritten data alone.
const FEW: usize = 48;

/// A batch of files and directories whose writes must reach the disk.
#[derive(Default)]
pub(super) struct Flush {
    few: Vec<File>,
    /// Once the batch is large: one file on each file system that it touches.
    systems: HashMap<u64, File>,
}

impl Flush {
    pub fn add(&mut self, file: File) -> io::Result<()> {
        self.few.push(file);
        if self.few.len() > FEW || !self.systems.is_empty() {
            for file in self.few.drain(..) {
                // With no syncfs, each file is handed to the drive now and the drive's cache is emptied at the end.
                #[cfg(not(target_os = "linux"))]
                rustix::fs::fsync(&file)?;
                self.systems.entry(file.metadata()?.dev()).or_insert(file);
            }
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        self.few.iter().try_for_each(File::sync_all)?;
        for file in self.systems.values() {
            #[cfg(target_os = "linux")]
            rustix::fs::syncfs(file)?;
            file.sync_all()?;
        }
        Ok(())
    }
}
