//! The `hosts` and `tracing` blocks.

use serde::Deserialize;

use crate::Problem;

/// Other machines.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostsConfig {}

impl HostsConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// Trace export.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TracingConfig {}

impl TracingConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}
