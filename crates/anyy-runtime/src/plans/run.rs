//! Undo for commands that run for real: a checkpoint before, and a record of the difference after.

use std::fmt;

use anyhow::Result;
use anyy_host::changes::{Checkpoint, CheckpointLimits, Preview, Uncovered};
use anyy_policy::PathClass;

use super::record::Record;
use crate::{Call, blocking};

/// What a command changed in its workspace. It prints as one line for the model, or as nothing.
#[derive(Debug, Default)]
pub struct Recorded {
    /// Set if there is something to undo.
    pub plan_id: Option<String>,
    pub preview: Preview,
    pub uncovered: Vec<Uncovered>,
}

impl fmt::Display for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 5;
        let mut parts = Vec::new();
        if self.plan_id.is_some() {
            parts.push(format!("Files: {}.", self.preview.headline()));
        }
        if !self.uncovered.is_empty() {
            let names = self.uncovered.iter().take(NAMED).map(|left| format!("{} ({})", left.path, left.reason));
            let more = if self.uncovered.len() > NAMED { ", …" } else { "" };
            parts.push(format!("Changed beyond undo: {}{more}.", names.collect::<Vec<_>>().join(", ")));
        }
        f.write_str(&parts.join(" "))
    }
}

impl Call {
    /// Saves the workspace, within the configured limits and without its secrets.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let (runtime, settings, session) = (self.runtime.clone(), self.settings.clone(), self.session.clone());
        let config = &settings.config.undo;
        let limits = CheckpointLimits {
            max_files: config.checkpoint_max_files as usize,
            max_file_bytes: u64::from(config.checkpoint_max_file_megabytes) * 1_000_000,
            max_total_bytes: config.max_bytes() / 2,
        };
        let is_secret = move |path: &std::path::Path| settings.classify(path) == Some(PathClass::Secret);
        blocking(move || runtime.vault().checkpoint(&session.workspace, limits, is_secret)).await
    }

    /// Records what changed since `checkpoint` under this call's plan id, so that it can be shown and undone.
    pub async fn record_run(&self, checkpoint: Checkpoint, command: &str) -> Result<Recorded> {
        let (runtime, settings, record) = (self.runtime.clone(), self.settings.clone(), Record::of(self, command));
        blocking(move || {
            let _hold = runtime.hold();
            let observed = runtime.vault().changes_since(&checkpoint)?;
            let (set, mut uncovered) = (observed.set, observed.uncovered);
            uncovered.truncate(100);
            if set.is_empty() {
                return Ok(Recorded { uncovered, ..Recorded::default() });
            }
            let preview = super::preview_in(&runtime, &settings, &record.workspace, &set);
            let bytes = record.insert(&runtime, "applied", &set, &preview, &uncovered)?;
            runtime.vault().release(&set);
            super::expiry::account(&runtime, bytes);
            Ok(Recorded { plan_id: Some(record.id), preview, uncovered })
        })
        .await
    }
}
