//! Each tool's definition as it was when the owner included it.
//!
//! A server could offer a harmless tool, wait until it is trusted, and then redefine it. So a tool runs unasked only
//! while it is marked read-only and matches its pin.

use std::collections::HashSet;

use anyhow::Result;
use anyy_config::McpConfig;
use anyy_store::{Query, Store};

use crate::client::catalogue::Definition;

/// Whether the tool was included with this very definition.
pub fn holds(store: &Store, server: &str, tool: &Definition) -> Result<bool> {
    Ok(pinned(store, server, tool)?.is_some_and(|pin| pin == tool.fingerprint))
}

/// Whether the tool was included with another definition.
pub fn differs(store: &Store, server: &str, tool: &Definition) -> Result<bool> {
    Ok(pinned(store, server, tool)?.is_some_and(|pin| pin != tool.fingerprint))
}

fn pinned(store: &Store, server: &str, tool: &Definition) -> Result<Option<String>> {
    store.read(|db| db.value("SELECT fingerprint FROM mcp_pins WHERE server = ? AND tool = ?", [server, &tool.name]))
}

/// Pins pairs of tool and fingerprint. A tool that has a pin keeps it, unless `replace` is set.
pub fn pin<'a>(
    store: &Store,
    server: &str,
    tools: impl IntoIterator<Item = (&'a str, &'a str)>,
    replace: bool,
) -> Result<()> {
    let sql = "INSERT INTO mcp_pins VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET fingerprint = ?3 WHERE ?4";
    store.write(|db| {
        tools.into_iter().try_for_each(|(tool, print)| db.run(sql, (server, tool, print, replace)).map(drop))
    })
}

/// Forgets the tools that are no longer included, so that including one again pins it afresh.
pub fn prune(store: &Store, config: &McpConfig) -> Result<()> {
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
    let mut pins: Vec<(String, String)> = store.read(|db| db.all("SELECT server, tool FROM mcp_pins", [], read))?;
    let included: HashSet<_> =
        config.servers.iter().flat_map(|(id, server)| server.include.iter().map(move |tool| (id, tool))).collect();
    pins.retain(|(server, tool)| !included.contains(&(server, tool)));
    if pins.is_empty() {
        return Ok(());
    }
    let sql = "DELETE FROM mcp_pins WHERE server = ? AND tool = ?";
    store.write(|db| pins.into_iter().try_for_each(|pin| db.run(sql, pin).map(drop)))
}
