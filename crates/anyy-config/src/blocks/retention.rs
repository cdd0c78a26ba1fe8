//! The `retention` block.

use serde::Deserialize;

use crate::Problem;

/// How long files are kept. Conversations, memory and the audit log stay until the owner deletes them.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionConfig {
    /// Days for which an over-long result stays readable.
    pub results_days: u32,
    /// The most that such results take together.
    pub results_megabytes: u32,
    /// Days for which an attachment or generated file is kept.
    pub artifacts_days: u32,
    /// The most that artifacts take together.
    pub artifacts_megabytes: u32,
}

impl Default for RetentionConfig {
    fn default() -> Self {
        Self { results_days: 7, results_megabytes: 1_000, artifacts_days: 365, artifacts_megabytes: 5_000 }
    }
}

impl RetentionConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let limits = [
            ("results_days", self.results_days),
            ("results_megabytes", self.results_megabytes),
            ("artifacts_days", self.artifacts_days),
            ("artifacts_megabytes", self.artifacts_megabytes),
        ];
        match limits.into_iter().find(|(_, value)| *value == 0) {
            Some((key, _)) => Err(Problem::new(key, "0 would keep nothing", "Give 1 or more.")),
            None => Ok(()),
        }
    }
}
