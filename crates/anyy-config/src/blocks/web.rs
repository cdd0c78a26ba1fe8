//! The `web` block.

use serde::Deserialize;

use crate::Problem;

/// Search and page reading.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebConfig {
    /// `host[:port]` entries that web tools may reach although they are loopback or private.
    pub allow_private_hosts: Vec<String>,
}

impl WebConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}
