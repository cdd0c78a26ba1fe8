//! MCP servers, the browser and `anyy mcp serve`, through the binary.

mod browser;
mod calls;
mod catalogue;
mod commands;
mod conformance;
mod fake;
mod governance;
mod lifecycle;
mod oauth;
mod real_servers;
mod serve;
mod support;
