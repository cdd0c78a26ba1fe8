//! The `mcp` and `browser` blocks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyy_policy::{ApprovalPolicy, BudgetOverride, ExecutionPolicy, Override, Risk, Source};
use serde::Deserialize;
use url::Url;

use crate::{Config, Problem, Template};

/// MCP servers.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpConfig {
    /// The servers, by id.
    pub servers: BTreeMap<String, McpServer>,
    /// How long a turn waits for a server that is starting. One that takes longer joins a later turn.
    pub wait_ms: u64,
    /// When the selected MCP tools' definitions are larger than this together, the model searches for them instead.
    pub inline_bytes: usize,
}

impl Default for McpConfig {
    fn default() -> Self {
        Self { servers: BTreeMap::new(), wait_ms: 5_000, inline_bytes: 24_000 }
    }
}

impl McpConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        if self.wait_ms > 600_000 {
            return Err(Problem::new("wait_ms", "it is longer than ten minutes", "Use 0 to 600000."));
        }
        let check = |(id, server): (&String, &McpServer)| server.validate(id).map_err(|problem| problem.under(id));
        self.servers.iter().try_for_each(check).map_err(|problem| problem.under("servers"))
    }

    /// The toolset of the server with this id, which need not be configured yet.
    pub fn toolset(&self, id: &str) -> String {
        anyy_policy::mcp::toolset_name(id, self.servers.keys().map(String::as_str))
    }
}

/// One MCP server: a command to start, or an address.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program to start: a name on the `PATH`, or a path from the profile.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<Template>,
    /// Variables to give it. It inherits no secret that is not named here.
    pub env: BTreeMap<String, Template>,
    /// Where it starts. By default, in the `workspace` setting's directory.
    pub cwd: Option<PathBuf>,
    /// The address of a server that speaks streamable HTTP.
    pub url: Option<Template>,
    /// Headers to send it.
    pub headers: BTreeMap<String, Template>,
    /// How to log in to it, where the defaults do not serve.
    pub oauth: McpOauth,
    /// `false` keeps it from starting.
    pub enabled: Option<bool>,
    /// The server's own names of the tools to expose.
    pub include: Vec<String>,
    /// The policy of all its tools. An entry in `tool_governance.overrides` goes on top of it.
    pub policy: McpPolicy,
}

impl McpServer {
    /// Reads and checks what would stand under `mcp.servers.ID`, as the file is read: `8080` can be an argument.
    pub fn from_entry(id: &str, entry: &serde_json::Value) -> Result<Self, Problem> {
        let text = serde_json::json!({"mcp": {"servers": {id: entry}}}).to_string();
        let mut config = Config::parse(&text, "config.yaml").map_err(|error| error.problem)?;
        Ok(config.mcp.servers.remove(id).unwrap_or_default())
    }

    /// Whether it may start.
    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    fn validate(&self, id: &str) -> Result<(), Problem> {
        if id.is_empty() || id.trim() != id || id.contains(char::is_control) || anyy_text::exceeds(id, 100) {
            return Err(Problem::new("", "this is no id for a server", "Use a short word, such as `docs`."));
        }
        let for_commands =
            [("args", !self.args.is_empty()), ("env", !self.env.is_empty()), ("cwd", self.cwd.is_some())];
        let for_addresses = [("headers", !self.headers.is_empty()), ("oauth", self.oauth != McpOauth::default())];
        let (misplaced, needs) = match (&self.command, &self.url) {
            (Some(command), None) if !command.trim().is_empty() => (for_addresses.as_slice(), "url"),
            (None, Some(url)) if url.has_references() || is_http(url.as_written()) => {
                (for_commands.as_slice(), "command")
            }
            (None, Some(_)) => {
                return Err(Problem::new("url", "it is not an http or https address", "Write it in full: https://…"));
            }
            (Some(_), Some(_)) => {
                return Err(Problem::new("url", "the server also has a command", "Keep one of them."));
            }
            _ => return Err(Problem::new("", "the server has no command and no url", "Give it one of them.")),
        };
        if let Some((key, _)) = misplaced.iter().find(|(_, is_set)| *is_set) {
            return Err(Problem::new(*key, format!("it is only for a server with a {needs}"), "Remove it."));
        }
        if let Some(name) = self.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            let name = name.split('=').next().unwrap_or_default();
            return Err(Problem::new("env", format!("`{name}…` is not a variable's name"), "Write `NAME: value`."));
        }
        self.oauth.validate().map_err(|problem| problem.under("oauth"))?;
        self.policy.for_tool(id, "any").validate().map_err(|problem| problem.under("policy"))
    }
}

fn is_http(text: &str) -> bool {
    Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// How Anyy identifies itself to a server's authorization server.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpOauth {
    /// Who agrees to the access.
    pub grant: OauthGrant,
    /// A client that is already registered, or the address of a client metadata document. Without it, Anyy registers.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Template>,
    /// What to ask for. By default, what the server says that it needs.
    pub scopes: Vec<String>,
    /// The port of `http://127.0.0.1:PORT/callback`, for a client that is registered with a fixed one.
    pub redirect_port: Option<u16>,
}

impl McpOauth {
    fn validate(&self) -> Result<(), Problem> {
        if self.client_secret.is_some() && self.client_id.is_none() {
            return Err(Problem::new("client_secret", "there is no client_id for it", "Add client_id."));
        }
        if self.grant == OauthGrant::ClientCredentials && self.client_secret.is_none() {
            return Err(Problem::new("grant", "this grant needs a client", "Add client_id and client_secret."));
        }
        Ok(())
    }
}

/// An OAuth grant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OauthGrant {
    /// The owner agrees in a browser, through `anyy mcp login`.
    #[default]
    AuthorizationCode,
    /// The client's own secret is enough.
    ClientCredentials,
}

/// What all the tools of one server have in place of the defaults.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpPolicy {
    /// Their risk.
    pub risk: Option<Risk>,
    /// Whom they ask.
    pub approval_policy: Option<ApprovalPolicy>,
    /// How they are carried out.
    pub execution_policy: Option<ExecutionPolicy>,
    /// Caps on their results.
    pub output_budget: Option<BudgetOverride>,
    /// How long each may run.
    pub timeout_ms: Option<i64>,
}

impl McpPolicy {
    /// This policy as an override of one tool.
    pub fn for_tool(&self, server: &str, name: &str) -> Override {
        let Self { risk, approval_policy, execution_policy, output_budget, timeout_ms } = *self;
        let (source, name) = (Source::Mcp(server.to_owned()), name.to_owned());
        Override {
            source,
            name,
            risk,
            approval_policy,
            execution_policy,
            output_budget,
            timeout_ms,
            ..Override::default()
        }
    }
}

/// The managed browser. Its back end is the MCP server with the id `browser`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserConfig {
    /// Chromium, Chrome, Edge or Brave. `anyy browser setup` finds one.
    pub executable: Option<PathBuf>,
    /// Shows its window.
    pub window: bool,
    /// `false` turns off Chromium's own sandbox. It is always off for root, where Chromium refuses to start with it.
    pub sandbox: Option<bool>,
    /// More switches for its command line.
    pub args: Vec<String>,
    /// If there are any, it reaches only these hosts and their subdomains.
    pub allowed_hosts: Vec<String>,
}

impl BrowserConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        match self.allowed_hosts.iter().position(|host| url::Host::parse(host).is_err() || host.contains('*')) {
            Some(index) => Err(Problem::new(
                format!("allowed_hosts[{index}]"),
                "it is not a host",
                "Write a name such as example.com, which covers its subdomains, without a scheme or port.",
            )),
            None => Ok(()),
        }
    }

    /// Whether `allowed_hosts` lets the browser reach `host`, as a parsed URL spells it.
    pub fn allows(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.');
        let mut allowed = self.allowed_hosts.iter().filter_map(|entry| url::Host::parse(entry).ok());
        self.allowed_hosts.is_empty()
            || allowed.any(|entry| {
                host.strip_suffix(&entry.to_string()).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            })
    }
}
