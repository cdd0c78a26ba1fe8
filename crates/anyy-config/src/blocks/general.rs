//! The `limits`, `toolsets`, `tool_governance` and `gateway` blocks.

use anyy_policy::{Override, Rule, ToolsetList};
use serde::Deserialize;

use crate::Problem;

/// How far a turn, a session and a child agent may go. A token limit that is not set does not apply.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Model calls in one turn.
    pub steps_per_turn: u32,
    /// Tokens in one turn.
    pub tokens_per_turn: Option<u64>,
    /// Tokens in one session.
    pub tokens_per_session: Option<u64>,
    /// Tokens in one day, over all sessions.
    pub tokens_per_day: Option<u64>,
    /// Generations of child agents. Zero forbids them.
    pub child_depth: u32,
    /// Model calls by one child agent.
    pub child_steps: u32,
    /// Tokens for one child agent.
    pub child_tokens: Option<u64>,
    /// Child agents running at the same time.
    pub children_at_once: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps_per_turn: 200,
            tokens_per_turn: None,
            tokens_per_session: None,
            tokens_per_day: None,
            child_depth: 2,
            child_steps: 50,
            child_tokens: None,
            children_at_once: 4,
        }
    }
}

impl Limits {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let limits = [
            ("steps_per_turn", Some(self.steps_per_turn.into())),
            ("tokens_per_turn", self.tokens_per_turn),
            ("tokens_per_session", self.tokens_per_session),
            ("tokens_per_day", self.tokens_per_day),
            ("child_steps", Some(self.child_steps.into())),
            ("child_tokens", self.child_tokens),
            ("children_at_once", Some(self.children_at_once.into())),
        ];
        match limits.into_iter().find(|(_, limit)| *limit == Some(0)) {
            Some((key, _)) => {
                Err(Problem::new(key, "a limit of 0 would let nothing run", "Use 1 or more, or remove the key."))
            }
            None => Ok(()),
        }
    }
}

/// Which tools new sessions see.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolsetsConfig {
    /// Copied into each new session. Not set means the built-in list.
    pub default: Option<ToolsetList>,
}

/// Changes to how tools are governed.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolGovernance {
    /// Changes to single descriptors.
    pub overrides: Vec<Override>,
    /// What to allow, ask about or deny.
    pub rules: Vec<Rule>,
    /// A program that answers where rules and grants do not.
    pub hook: Option<HookConfig>,
}

impl ToolGovernance {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Override::validate_all(&self.overrides).map_err(|problem| problem.under("overrides"))?;
        for (index, rule) in self.rules.iter().enumerate() {
            rule.validate().map_err(|problem| problem.under(format!("rules[{index}]")))?;
        }
        self.hook.as_ref().map_or(Ok(()), |hook| hook.validate().map_err(|problem| problem.under("hook")))
    }
}

/// The external policy hook.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookConfig {
    /// The program and its arguments. It runs in the profile's directory.
    pub command: Vec<String>,
    /// How long it may take before a person is asked instead.
    pub timeout_ms: u64,
}

impl Default for HookConfig {
    fn default() -> Self {
        Self { command: Vec::new(), timeout_ms: 10_000 }
    }
}

impl HookConfig {
    fn validate(&self) -> Result<(), Problem> {
        if self.command.first().is_none_or(|program| program.trim().is_empty()) {
            return Err(Problem::new("command", "the hook names no program", "Write `command: [./my-policy]`."));
        }
        if self.timeout_ms == 0 {
            return Err(Problem::new("timeout_ms", "the hook would have no time", "Use 1 or more, or remove the key."));
        }
        Ok(())
    }
}

/// The gateway's listener.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatewayConfig {
    /// `host:port`. Not set means loopback.
    pub listen: Option<String>,
    /// Names besides loopback by which a browser may reach it, as through a tunnel.
    pub allowed_hosts: Vec<String>,
    /// Whether it serves an OpenAI-compatible API.
    pub openai_api: bool,
    /// How long one that a command started stays once nothing needs it. Not set means ten minutes.
    pub idle_seconds: Option<u32>,
}

impl GatewayConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let is_address = |text: &str| {
            text.rsplit_once(':')
                .is_some_and(|(host, port)| url::Host::parse(host).is_ok() && port.parse::<u16>().is_ok())
        };
        if self.listen.as_deref().is_some_and(|listen| !is_address(listen)) {
            return Err(Problem::new("listen", "this is not a host and port", "Write it like 127.0.0.1:7420."));
        }
        match self.allowed_hosts.iter().position(|host| url::Host::parse(host).is_err() && !is_address(host)) {
            Some(index) => Err(Problem::new(
                format!("allowed_hosts[{index}]"),
                "this is not a host name",
                "Write it like anyy.example.com, without a scheme or path.",
            )),
            None => Ok(()),
        }
    }
}
