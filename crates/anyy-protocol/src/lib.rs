//! What the gateway and its clients say to each other: requests, events, approvals and errors.

mod approval;
mod event;
mod request;

pub use anyy_host::changes::Preview;
pub use anyy_policy::{Access, Risk, Status};
pub use approval::{Approval, ApprovalStatus, PlanView, Question};
pub use event::{Event, EventKind, ToolEnd, TurnEnd, TurnStatus};
pub use request::{
    CallRequest, Decision, DecisionRequest, Env, GrantSpan, Origin, SessionChoice, Toolsets, TurnRequest,
};
use serde::{Deserialize, Serialize};

/// A JSON-RPC error.
#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

impl RpcError {
    pub const PARSE: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const NO_SUCH_METHOD: i64 = -32601;
    /// The parameters, or the configuration that they rely on, are wrong.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The request was sound, and carrying it out failed.
    pub const FAILED: i64 = -32000;

    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

/// The largest RPC message, in bytes: room for the largest attachment in base64.
pub const MAX_MESSAGE_BYTES: usize = 80_000_000;
