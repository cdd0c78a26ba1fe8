//! Undo for commands that run for real: a checkpoint before, and a record of the difference after.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use anyy_host::changes::{ChangeSet, Checkpoint, CheckpointLimits, Observed, Preview, Uncovered};
use anyy_host::guard::Touched;
use anyy_policy::PathClass;

use super::record::Record;
use crate::{Call, Runtime, Settings, blocking};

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
    /// The means to undo this call's command. It may outlive the call.
    pub fn recorder(&self, command: &str) -> Arc<Recorder> {
        let (runtime, settings) = (self.runtime.clone(), self.settings.clone());
        Arc::new(Recorder { runtime, settings, record: Record::of(self, command), checkpoint: OnceLock::new() })
    }
}

/// Records one command's changes under its call's plan id.
pub struct Recorder {
    runtime: Runtime,
    settings: Arc<Settings>,
    record: Record,
    checkpoint: OnceLock<Result<Checkpoint, String>>,
}

impl Recorder {
    /// Saves the workspace, within the configured limits and without its secrets, unless that has been done. Blocks.
    pub fn checkpoint(&self) -> Result<&Checkpoint> {
        let take = || {
            let (settings, config) = (self.settings.clone(), &self.settings.config.undo);
            let limits = CheckpointLimits {
                max_files: config.checkpoint_max_files as usize,
                max_file_bytes: u64::from(config.checkpoint_max_file_megabytes) * 1_000_000,
                max_total_bytes: config.max_bytes() / 2,
            };
            let is_secret = move |path: &Path| settings.classify(path) == Some(PathClass::Secret);
            self.runtime.vault().checkpoint(&self.record.workspace, limits, is_secret)
        };
        let taken = self.checkpoint.get_or_init(|| take().map_err(|error| format!("{error:#}")));
        taken.as_ref().map_err(|why| anyhow!("{why}"))
    }

    /// Records what changed since the checkpoint, if one was taken, so that it can be shown and undone. What others
    /// changed meanwhile outside `touched` is left out.
    pub async fn finish(self: Arc<Self>, touched: Touched) -> Result<Recorded> {
        if self.checkpoint.get().is_none() {
            return Ok(Recorded::default());
        }
        blocking(move || {
            let Self { runtime, settings, record, .. } = &*self;
            let _hold = runtime.hold();
            let Observed { set, mut uncovered } = runtime.vault().changes_since(self.checkpoint()?)?;
            let own: ChangeSet =
                set.changes().iter().filter(|change| touched.may_include(&change.path)).cloned().collect();
            uncovered.retain(|left| touched.may_overlap(&record.workspace.join(&left.path)));
            uncovered.truncate(100);
            if own.is_empty() {
                return Ok(Recorded { uncovered, ..Recorded::default() });
            }
            let preview = super::preview_in(runtime, settings, &record.workspace, &own);
            let bytes = record.insert(runtime, "applied", &own, &preview, &uncovered)?;
            runtime.vault().release(&set);
            super::expiry::account(runtime, bytes);
            Ok(Recorded { plan_id: Some(record.id.clone()), preview, uncovered })
        })
        .await
    }
}
