//! The `hosts` block.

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
