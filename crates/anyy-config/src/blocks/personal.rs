//! The `memory` and `automation` blocks.

use serde::Deserialize;

use crate::Problem;

/// Long-term memory.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryConfig {}

impl MemoryConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// Scheduled runs.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AutomationConfig {}

impl AutomationConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}
