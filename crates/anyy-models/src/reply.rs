//! What a model call reports, while it runs and when it ends.

use std::fmt;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::AssistantMessage;

/// A finished reply.
#[derive(Debug, Clone)]
pub struct Reply {
    pub message: AssistantMessage,
    pub usage: Usage,
    /// The [`crate::Endpoint::label`] of the model that answered.
    pub model: String,
    pub stop: Stop,
    /// Sentences for the user, such as that an image was left out.
    pub warnings: Vec<String>,
}

/// Tokens, as the provider counted them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, cached parts included.
    pub input: u64,
    pub output: u64,
    /// The part of `input` that came from the provider's cache.
    pub cache_read: u64,
    /// The part of `input` that was written to it.
    pub cache_write: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

/// Why the model stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// It finished, with an answer or with calls.
    Done,
    /// It reached the output limit.
    Length,
    /// The model or the provider's filter refused.
    Refused,
}

/// Progress of a call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Delta<'a> {
    /// More of the answer.
    Text(&'a str),
    /// More of the model's readable reasoning.
    Reasoning(&'a str),
    /// The attempt failed: forget its text and reasoning.
    Reset,
    /// Why nothing is arriving.
    Notice(Notice<'a>),
}

/// A status for the user. Its `Display` is one line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Notice<'a> {
    /// The model has been silent for this long.
    Waiting { model: &'a str, elapsed: Duration },
    /// The request will be sent again after `delay`.
    Retrying { error: &'a ModelError, delay: Duration },
    /// The next model in the list takes over.
    FallingBack { error: &'a ModelError, to: &'a str },
}

impl fmt::Display for Notice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting { model, elapsed } => write!(f, "Waiting for {model} ({} s)", elapsed.as_secs()),
            Self::Retrying { error, delay } => write!(f, "Trying again in {:.1} s. {error}", delay.as_secs_f64()),
            Self::FallingBack { error, to } => write!(f, "Falling back to {to}. {error}"),
        }
    }
}

/// A failed call.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{model} {}: {reason}", kind.phrase())]
pub struct ModelError {
    pub kind: ErrorKind,
    /// The [`crate::Endpoint::label`] of the model that failed.
    pub model: String,
    /// In the provider's own words, where it gave any.
    pub reason: String,
}

/// What went wrong, which decides what is worth trying next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The prompt does not fit the context window: compact, then call again.
    Overflow,
    /// The key is missing, wrong or not allowed this model.
    Auth,
    /// Credit or quota is spent, so waiting will not help.
    Quota,
    /// Too many requests or tokens for now.
    RateLimit,
    /// The server is down, overloaded or unreachable, or the stream broke.
    Unavailable,
    /// The model stayed silent for too long.
    Timeout,
    /// The provider will not take this request.
    Rejected,
    /// The reply makes no sense.
    BadReply,
}

impl ErrorKind {
    fn phrase(self) -> &'static str {
        match self {
            Self::Overflow => "has too small a context window for this request",
            Self::Auth => "refused access",
            Self::Quota => "has no quota left",
            Self::RateLimit => "is limiting requests",
            Self::Unavailable => "is unavailable",
            Self::Timeout => "timed out",
            Self::Rejected => "rejected the request",
            Self::BadReply => "sent an unusable reply",
        }
    }
}
