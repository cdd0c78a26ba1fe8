//! The MCP client and the browser toolset.

/// Registers this crate's features.
pub fn install(_builder: &mut anyy_runtime::Builder) {}
