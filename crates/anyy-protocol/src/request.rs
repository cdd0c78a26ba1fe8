//! Parameters of the methods that every surface uses.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A client's environment variables. The gateway holds them in memory while the turn lasts, and never stores them.
pub type Env = BTreeMap<String, String>;

/// A list of toolsets, given as a list or as one string.
pub type Toolsets = anyy_policy::ToolsetList;

/// What made a session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Cli,
    Dashboard,
    #[default]
    Rpc,
    Editor,
    /// The OpenAI-compatible endpoint.
    Api,
    Channel,
    Automation,
    Child,
    /// A tool call by hand.
    Call,
    /// Another agent, through `anyy mcp serve`.
    Mcp,
    Import,
}

/// Which session a request means, and what a new one starts with.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionChoice {
    pub session_id: Option<String>,
    /// The latest conversation in `workspace`, if there is one.
    #[serde(rename = "continue")]
    pub resume: bool,
    /// Defaults to the `workspace` setting.
    pub workspace: Option<PathBuf>,
    pub origin: Option<Origin>,
    /// Narrows the list that a new session stores.
    pub session_toolsets: Option<Toolsets>,
    /// A model of the configured provider, in place of the configured one.
    pub model: Option<String>,
    /// The machine where the file and terminal tools run.
    pub host: Option<String>,
}

/// Parameters of `turn.run` and `turn.send`. Other members, approval fields among them, are dropped.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnRequest {
    #[serde(flatten)]
    pub session: SessionChoice,
    pub text: String,
    /// Ids from `artifacts.add`.
    pub attachments: Vec<String>,
    /// The whole selection for this turn, even when empty.
    pub toolsets: Option<Toolsets>,
    /// Skills to activate in the session.
    pub skills: Vec<String>,
    /// A person is watching and will be shown approvals, so the owner needs no notice of them.
    pub attended: bool,
    pub env: Option<Env>,
}

/// Parameters of `tools.call`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CallRequest {
    #[serde(flatten)]
    pub session: SessionChoice,
    pub name: String,
    pub arguments: Option<Value>,
    pub toolsets: Option<Toolsets>,
    pub attended: bool,
    /// Stay until an approval that the call needs has been answered elsewhere. Leaving earlier cancels the call.
    pub wait: bool,
    pub env: Option<Env>,
}

/// The owner's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Deny,
    /// Replies to a question.
    Answer,
}

/// How far an approval reaches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantSpan {
    #[default]
    Once,
    Session,
    Workspace,
}

/// Parameters of `approvals.decide`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DecisionRequest {
    pub id: String,
    pub decision: Decision,
    #[serde(default)]
    pub scope: GrantSpan,
    /// The reason for a denial, or the answer to a question.
    #[serde(default)]
    pub text: Option<String>,
    #[serde(default)]
    pub env: Option<Env>,
}
