//! The `undo` block.

use serde::{Deserialize, Serialize};

use crate::Problem;

/// What is kept so that changes can be undone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UndoConfig {
    /// The disk budget. The oldest plans expire first, and one checkpoint takes at most half of it.
    pub max_megabytes: u32,
    /// How long a plan can be undone.
    pub max_days: u32,
    /// A workspace with more files and directories than this, ignored ones aside, gets no checkpoint.
    pub checkpoint_max_files: u32,
    /// A checkpoint leaves out any larger file.
    pub checkpoint_max_file_megabytes: u32,
}

impl Default for UndoConfig {
    fn default() -> Self {
        Self { max_megabytes: 2000, max_days: 30, checkpoint_max_files: 200_000, checkpoint_max_file_megabytes: 64 }
    }
}

impl UndoConfig {
    /// The disk budget in bytes.
    pub fn max_bytes(&self) -> u64 {
        u64::from(self.max_megabytes) * 1_000_000
    }

    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let limits = [
            ("max_megabytes", self.max_megabytes),
            ("max_days", self.max_days),
            ("checkpoint_max_files", self.checkpoint_max_files),
            ("checkpoint_max_file_megabytes", self.checkpoint_max_file_megabytes),
        ];
        match limits.into_iter().find(|(_, limit)| *limit == 0) {
            Some((key, _)) => {
                Err(Problem::new(key, "0 would leave nothing to undo", "Use 1 or more, or remove the key."))
            }
            None => Ok(()),
        }
    }
}
