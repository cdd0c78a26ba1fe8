//! What a signed-in browser may ask of the gateway.

use std::sync::Arc;

use anyy_runtime::Runtime;
use serde_json::Value;

use crate::keys::Keys;

/// The methods that the pages call. None of them can change a tool's policy, run a tool by hand or sign in another
/// browser.
const METHODS: &[&str] = &[
    "approvals.decide",
    "approvals.list",
    "artifacts.add",
    "artifacts.get",
    "audit.categories",
    "audit.list",
    "audit.verify",
    "automations.create",
    "automations.history",
    "automations.list",
    "automations.preview",
    "automations.remove",
    "automations.run",
    "automations.update",
    "channels.list",
    "channels.test",
    "dashboard.markdown",
    "events.watch",
    "gateway.status",
    "grants.list",
    "grants.revoke",
    "mcp.status",
    "memory.add",
    "memory.list",
    "memory.remove",
    "memory.update",
    "notifications.list",
    "notifications.watch",
    "plans.get",
    "plans.list",
    "plans.undo",
    "sessions.create",
    "sessions.delete",
    "sessions.export",
    "sessions.get",
    "sessions.list",
    "sessions.messages",
    "sessions.rename",
    "sessions.search",
    "tasks.create",
    "tasks.list",
    "tasks.remove",
    "tasks.update",
    "tools.list",
    "tools.recent",
    "tools.update_limits",
    "turn.retry",
    "turn.send",
    "turn.stop",
    "usage.report",
];

/// Parameters for clients on the gateway's machine. With a `path`, a page could attach and read the token itself.
const LOCAL_PARAMS: [&str; 2] = ["env", "path"];

pub(crate) const SIGNED_OUT: &str = "This browser is not signed in. A sign-in ends when the gateway stops.";

/// Limits a connection to the dashboard's methods, for as long as its key holds.
#[derive(Clone)]
pub struct Permit {
    runtime: Runtime,
    key: Arc<str>,
}

impl Permit {
    pub(crate) fn new(runtime: Runtime, key: &str) -> Self {
        Self { runtime, key: key.into() }
    }

    /// Whether the browser is still signed in.
    pub fn holds(&self) -> bool {
        self.runtime.state::<Keys>().browsers.holds(&self.key, self.runtime.now_ms())
    }

    /// Why this request may not be made, if it may not.
    pub fn check(&self, method: &str, params: &Value) -> Result<(), String> {
        let refused = match (METHODS.contains(&method), params.as_object()) {
            _ if !self.holds() => return Err(SIGNED_OUT.to_owned()),
            (false, _) => "call this method".to_owned(),
            (true, None) => "pass parameters by position".to_owned(),
            (true, Some(params)) => match LOCAL_PARAMS.iter().find(|name| params.contains_key(**name)) {
                Some(name) => format!("pass `{name}`"),
                None => return Ok(()),
            },
        };
        Err(format!("the dashboard may not {refused}. Use /rpc, with the gateway's token"))
    }
}

#[cfg(test)]
mod tests {
    /// tsc checks every call in the pages against rpc.d.ts.
    #[test]
    fn the_permitted_methods_are_those_that_the_pages_know() {
        let lines = include_str!("../rpc.d.ts").lines();
        let known: Vec<_> = lines.filter_map(|line| Some(line.strip_prefix("  \"")?.split_once('"')?.0)).collect();
        assert_eq!(known, super::METHODS);
    }
}
