//! The visible names of MCP toolsets and tools.

use std::collections::{BTreeSet, HashMap};

/// The longest tool name that every provider accepts.
pub const MAX_NAME: usize = 64;

/// Lower-cases `id` and turns every character outside `a-z0-9` into `_`.
pub fn sanitise(id: &str) -> String {
    id.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).collect()
}

/// The toolset of `server`, given the ids of all configured servers (with or without itself).
///
/// Where ids collide, the one that is already in its sanitised form keeps the plain name.
pub fn toolset_name<'a>(server: &str, all_servers: impl IntoIterator<Item = &'a str>) -> String {
    let clean = sanitise(server);
    let collides = clean != server && all_servers.into_iter().any(|other| other != server && sanitise(other) == clean);
    fit(format!("mcp-{clean}"), collides, &[server])
}

/// The visible name of each `(server id, the server's own tool name)`, in the order given.
///
/// Pass every included tool of every server, since `a` + `b_c` collides with `a_b` + `c`. The names do not depend on
/// the order. Where names collide, a tool keeps the plain one only if it alone needed no sanitising.
pub fn tool_names(tools: &[(&str, &str)]) -> Vec<String> {
    let plain = |(server, tool): (&str, &str)| format!("mcp_{}_{}", sanitise(server), sanitise(tool));
    let is_clean = |(server, tool): (&str, &str)| sanitise(server) == server && sanitise(tool) == tool;
    let mut claims: HashMap<String, BTreeSet<(&str, &str)>> = HashMap::new();
    for &tool in tools {
        claims.entry(plain(tool)).or_default().insert(tool);
    }
    let name = |&tool: &(&str, &str)| {
        let name = plain(tool);
        let yields = claims[&name].iter().any(|&rival| rival != tool && (is_clean(rival) || !is_clean(tool)));
        fit(name, yields, &[tool.0, tool.1])
    };
    tools.iter().map(name).collect()
}

/// Adds a hash of `origin` to an ASCII name that is too long or is taken.
fn fit(mut name: String, collides: bool, origin: &[&str]) -> String {
    if collides || name.len() > MAX_NAME {
        let hash: String = blake3::hash(origin.join("\0").as_bytes()).to_hex().chars().take(8).collect();
        name.truncate(MAX_NAME - 1 - hash.len());
        name = format!("{name}_{hash}");
    }
    name
}
