//! The MCP client, the browser toolset that is built on it, and Anyy as an MCP server.
//!
//! `client` is one connection, `link` keeps one server connected, `pool` follows the configuration, and `provider`
//! turns the servers that a turn selects into tools.

pub mod api;
pub mod browser;
mod client;
mod content;
mod link;
mod oauth;
mod pins;
mod pool;
mod provider;
mod rank;
mod rpc;
mod search;
pub mod serve;
mod target;
mod tool;

pub use oauth::Callback;

/// Registers the MCP and browser toolsets, and the `mcp.*` methods.
pub fn install(builder: &mut anyy_runtime::Builder) {
    builder.provider(provider::Servers).on_stop(pool::shut_down);
    browser::install(builder);
    rpc::install(builder);
}
