//! What a provider's error means. The status alone does not say: 429 is both "slow down" and "pay up", and an
//! overflow arrives as 400, 413 or 500.

use std::time::Duration;

use reqwest::Response;
use serde_json::Value;

use crate::wire::text;
use crate::{Endpoint, ErrorKind, ModelError};

const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_REASON_CHARS: usize = 600;

#[rustfmt::skip]
const SPENT: &[&str] = &[
    "insufficient_quota", "insufficient balance", "insufficient credit", "credit balance", "billing_hard_limit",
    "billing_error", "exceeded your current quota", "usage limit", "spend limit", "spending limit", "余额不足",
];
/// A limit over such a period is not worth waiting for.
const LONG_PERIOD: &[&str] = &["month", "week", "daily", "per day", "perday", "per-day"];
#[rustfmt::skip]
const THROTTLED: &[&str] = &[
    "rate limit", "rate_limit", "ratelimit", "throttl", "per min", "perminute", "too many requests",
    "please wait", "slow down",
];
#[rustfmt::skip]
const OVERFLOW: &[&str] = &[
    "context_length", "context length", "context size", "context_size", "context window", "context limit",
    "prompt is too long", "prompt too long", "input is too long", "too many tokens", "maximum number of tokens",
    "maximum prompt length", "maximum model length", "token limit", "reduce the length", "request_too_large",
];
const BAD_KEY: &[&str] = &["api key", "api_key", "api-key", "authentication_error"];
const OPAQUE: &[&str] = &["signature", "thinking", "encrypted", "reasoning"];
const IMAGE: &[&str] = &["image", " vision", "multimodal", "multi-modal"];

/// A failed attempt.
#[derive(Debug)]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    pub reason: String,
    pub retry_after: Option<Duration>,
    /// The error points at reasoning data in the history.
    pub blames_opaque: bool,
    /// The error points at an image.
    pub blames_image: bool,
}

impl Failure {
    pub fn new(kind: ErrorKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), retry_after: None, blames_opaque: false, blames_image: false }
    }

    /// A request that got no response.
    pub fn unsent(endpoint: &Endpoint, error: reqwest::Error) -> Self {
        if error.is_builder() {
            return Self::new(ErrorKind::Auth, "the key or the address holds characters that HTTP does not allow");
        }
        let origin = endpoint.base_url.origin().ascii_serialization();
        Self::new(ErrorKind::Unavailable, format!("no answer from {origin}: {}", anyy_net::describe(error)))
    }

    /// Reads a response whose status is not a success.
    pub async fn from_response(response: Response) -> Self {
        let status = response.status();
        let retry_after = anyy_net::retry_after(response.headers());
        let body = tokio::time::timeout(Duration::from_secs(10), anyy_net::read_prefix(response, MAX_BODY_BYTES)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default().0;
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(anyy_text::decode(&body)));
        let mut failure = Self::classify(Some(status.as_u16()), &body);
        failure.reason = format!("{} (HTTP {})", failure.reason, status.as_u16());
        if status.is_redirection() {
            failure.reason = format!("the server redirects ({status}); set model.base_url to the final address");
        }
        Self { retry_after, ..failure }
    }

    /// Whether an event in a successful response reports an error.
    pub fn is_error_event(event: &Value) -> bool {
        event["error"].is_object()
            || !text(&event["error"]).is_empty()
            || event["type"] == "error"
            || event["object"] == "error"
    }

    /// Reads an error body or event.
    pub fn classify(status: Option<u16>, body: &Value) -> Self {
        // Gemini wraps its error in an array.
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let status = status.map(u64::from).or(error["code"].as_u64());
        // OpenRouter keeps the words of the provider behind it apart.
        let words = [error, &error["message"], &error["detail"], &error["metadata"]["raw"]].map(text).join(" ");
        let words = if words.trim().is_empty() && !error.is_string() { error.to_string() } else { words };
        let evidence = format!("{words} {} {} {}", error["type"], error["code"], error["details"]).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| evidence.contains(phrase));

        let kind = match status {
            Some(401) => ErrorKind::Auth,
            Some(402) => ErrorKind::Quota,
            // Gemini words a per-minute limit like a spent quota, and names the period in the details.
            _ if says(SPENT) && !says(&["per min", "perminute"]) => ErrorKind::Quota,
            Some(403 | 429) if says(LONG_PERIOD) => ErrorKind::Quota,
            Some(429) => ErrorKind::RateLimit,
            // One request that is larger than a whole minute's allowance never passes, however long the wait.
            Some(413) => ErrorKind::Overflow,
            _ if says(THROTTLED) => ErrorKind::RateLimit,
            _ if says(OVERFLOW) => ErrorKind::Overflow,
            Some(403) => ErrorKind::Auth,
            Some(400) | None if says(BAD_KEY) => ErrorKind::Auth,
            Some(408 | 409 | 500..=599) => ErrorKind::Unavailable,
            Some(300..=499) => ErrorKind::Rejected,
            _ if says(&["invalid"]) => ErrorKind::Rejected,
            _ => ErrorKind::Unavailable,
        };
        // Local servers answer 500 to what they cannot take.
        let about_request = kind == ErrorKind::Rejected || (kind == ErrorKind::Unavailable && status == Some(500));
        let reason = anyy_text::one_line(&words, MAX_REASON_CHARS);
        Self {
            blames_opaque: kind == ErrorKind::Rejected && says(OPAQUE),
            blames_image: about_request && says(IMAGE),
            ..Self::new(kind, if reason.is_empty() { "no reason given".into() } else { reason })
        }
    }

    /// The error for the user. Some servers quote the key back.
    pub fn to_error(&self, endpoint: &Endpoint) -> ModelError {
        let key = endpoint.api_key.as_deref().filter(|key| key.len() >= 8);
        let mut reason = key.map_or_else(|| self.reason.clone(), |key| self.reason.replace(key, "[key]"));
        if self.kind == ErrorKind::Auth {
            reason.push_str(". Run `anyy setup` to enter a key");
        }
        ModelError { kind: self.kind, model: endpoint.label(), reason }
    }
}
