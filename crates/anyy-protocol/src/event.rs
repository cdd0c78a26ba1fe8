//! What happens in a session, as surfaces see it.

use anyy_policy::Status;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Approval, ApprovalStatus};

/// One event. `session_id` is empty for those that belong to no session.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    #[serde(flatten)]
    pub kind: EventKind,
    pub session_id: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    /// The first event of `events.watch`: nothing that happens from now on is missed.
    Watching,
    /// A turn began, or went on after waiting.
    TurnStart {
        model: String,
        toolsets: Vec<String>,
    },
    /// A person's message (`user`) or a `note` from the runtime entered the conversation.
    Message {
        role: String,
        text: String,
    },
    TextDelta {
        text: String,
    },
    ReasoningDelta {
        text: String,
    },
    /// The model's attempt failed: forget the text of this reply so far.
    TextReset,
    /// One line for the user, such as that a request is being retried.
    Notice {
        text: String,
    },
    /// A reply is complete. Token counts are for that one request.
    Usage {
        model: String,
        input: u64,
        output: u64,
        cache_read: u64,
        context_used: u64,
        context_tokens: u64,
    },
    ToolExecutionStart {
        tool_call_id: String,
        tool_name: String,
        arguments: Value,
    },
    ToolExecutionUpdate {
        tool_call_id: String,
        tool_name: String,
        content: String,
    },
    ToolExecutionEnd(ToolEnd),
    /// Also sent to those who follow an ancestor of the session.
    ApprovalRequested {
        approval: Box<Approval>,
    },
    ApprovalDecided {
        approval_id: String,
        status: ApprovalStatus,
    },
    /// Something for the owner, such as a reminder.
    Notification {
        id: String,
        text: String,
    },
    TurnEnd(TurnEnd),
}

impl EventKind {
    /// Whether a later event repeats its content, so that a slow client can do without it.
    pub fn is_progress(&self) -> bool {
        matches!(self, Self::TextDelta { .. } | Self::ReasoningDelta { .. } | Self::ToolExecutionUpdate { .. })
    }
}

/// How a tool call ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolEnd {
    pub tool_call_id: String,
    pub tool_name: String,
    pub status: Status,
    pub content: String,
    pub metadata: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnStatus {
    Completed,
    /// Parked until the owner answers.
    Waiting,
    Failed,
    Cancelled,
}

/// How a turn, or a call by hand, ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TurnEnd {
    pub status: TurnStatus,
    /// The answer, the reason for a failure, or what is being waited for.
    pub text: String,
    /// What the turn waits for, its children's requests included.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    /// Ids of the artifacts that its tools made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    /// The id of the last input that the turn took in.
    #[serde(default)]
    pub last_input: i64,
    /// Set when this ends a call made outside any turn: one by hand, or one approved after its turn went on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
}

impl TurnEnd {
    pub fn new(status: TurnStatus, text: impl Into<String>) -> Self {
        let (approvals, artifacts) = (Vec::new(), Vec::new());
        Self { status, text: text.into(), approvals, artifacts, last_input: 0, tool_call_id: None }
    }
}
