//! The `memory` and `automation` blocks.

use serde::Deserialize;

use crate::Problem;

/// Long-term memory.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryConfig {
    /// How many characters of a new session's prompt the entries may take. The rest can be searched.
    pub prompt_chars: usize,
    /// How many entries the owner, and each shared chat, may have.
    pub max_entries: u32,
}

impl Default for MemoryConfig {
    fn default() -> Self {
        Self { prompt_chars: 4000, max_entries: 5000 }
    }
}

impl MemoryConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        at_least_one("max_entries", self.max_entries)
    }
}

/// Scheduled runs.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AutomationConfig {
    /// The model can add no job while this many are scheduled or paused. `anyy cron add` is not bound by it.
    pub max_jobs: u32,
    /// The shortest gap between the runs of a job.
    pub min_interval_seconds: u32,
    /// How many runs may use the model at once. The others wait their turn.
    pub max_parallel_runs: u32,
    /// Whether a scheduled run may create and change jobs.
    pub runs_can_schedule: bool,
}

impl Default for AutomationConfig {
    fn default() -> Self {
        Self { max_jobs: 50, min_interval_seconds: 60, max_parallel_runs: 4, runs_can_schedule: false }
    }
}

impl AutomationConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        at_least_one("min_interval_seconds", self.min_interval_seconds)?;
        at_least_one("max_parallel_runs", self.max_parallel_runs)
    }
}

fn at_least_one(key: &str, value: u32) -> Result<(), Problem> {
    if value == 0 { Err(Problem::new(key, "it must be at least 1", "Raise it or remove the key.")) } else { Ok(()) }
}
