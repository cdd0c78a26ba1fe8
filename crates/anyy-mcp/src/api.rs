//! The parameters and results of the `mcp.*` methods.

use std::collections::BTreeMap;

use anyy_protocol::Env;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Parameters of `mcp.status`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StatusRequest {
    /// Starts the servers that are enabled, and waits for them.
    pub connect: bool,
    pub env: Option<Env>,
}

/// The result of `mcp.status`.
#[derive(Serialize, Deserialize)]
pub struct Status {
    pub servers: Vec<Health>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Disabled,
    /// It starts when a turn selects it.
    Idle,
    Starting,
    Ready,
    NeedsLogin,
    Down,
}

/// How one server is doing. Its text comes from the server: show it as text.
#[derive(Serialize, Deserialize)]
pub struct Health {
    pub id: String,
    pub toolset: String,
    /// Whether the toolset is in `toolsets.default`.
    pub default: bool,
    /// `stdio` or `http`.
    pub transport: String,
    pub state: State,
    /// Why it gives no tools.
    pub reason: Option<String>,
    /// Its name and version.
    pub product: Option<String>,
    pub pid: Option<u32>,
    pub logged_in: bool,
    /// The server's own names of the included tools.
    pub included: Vec<String>,
    /// Those of them that it does not offer now. Like `changed`, known only while it is ready.
    pub missing: Vec<String>,
    /// Those whose definition is not the one that was included.
    pub changed: Vec<String>,
    /// The last lines that it printed.
    pub log: Vec<String>,
}

/// A server that need not be in `config.yaml` yet: the parameters of `mcp.inspect`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    pub id: String,
    /// As it would stand under `mcp.servers`.
    pub server: Value,
    #[serde(default)]
    pub env: Option<Env>,
}

/// The result of `mcp.inspect`.
#[derive(Default, Serialize, Deserialize)]
pub struct Inspection {
    pub needs_login: bool,
    pub product: Option<String>,
    pub tools: Vec<Offered>,
    /// Tools that cannot be used, each with the reason.
    pub broken: Vec<(String, String)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Offered {
    pub name: String,
    pub description: String,
    /// Their schema.
    pub arguments: Value,
    pub read_only: bool,
    pub fingerprint: String,
    /// It is included, with another definition.
    pub changed: bool,
}

/// Parameters of `mcp.pin`, which records the definitions that the owner was shown.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinRequest {
    pub id: String,
    /// Fingerprints by tool name.
    pub tools: BTreeMap<String, String>,
}

/// Parameters of `mcp.login`, whose result is the page on which the owner agrees.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoginRequest {
    pub candidate: Candidate,
    pub redirect_uri: String,
}

/// Parameters of `mcp.finish_login`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FinishLogin {
    pub id: String,
    /// The address that the browser came back to.
    pub callback: String,
}

/// Parameters of `mcp.logout`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Logout {
    pub id: String,
}
