//! The `mcp` and `browser` blocks.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Problem;

/// MCP servers.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpConfig {
    /// The servers, by id.
    pub servers: BTreeMap<String, McpServer>,
}

impl McpConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// The managed browser.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserConfig {}

impl BrowserConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// One MCP server: a command to start, or an address.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program to start.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<crate::Template>,
    /// Variables to give it.
    pub env: BTreeMap<String, crate::Template>,
    /// The address of a remote server.
    pub url: Option<crate::Template>,
    /// Headers to send it.
    pub headers: BTreeMap<String, crate::Template>,
    /// `false` keeps it from starting.
    pub enabled: Option<bool>,
    /// The server's own names of the tools to expose.
    pub include: Vec<String>,
}
