//! The MCP client and the browser toolset.
