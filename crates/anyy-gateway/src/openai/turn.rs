//! Following a turn for a client that understands only text.

use anyhow::anyhow;
use anyy_protocol::{EventKind, TurnEnd, TurnStatus};
use anyy_runtime::{Runtime, Watcher};
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::conversation::History;
use super::error::ApiError;

/// What a turn yields.
pub(super) enum Piece {
    Text(String),
    Reasoning(String),
    /// The end, with the whole answer.
    Answer(String),
}

/// A turn under way. Dropping it before its end stops it: hanging up is how a front end says "stop".
pub(super) struct Turn {
    pub session_id: String,
    runtime: Runtime,
    input_id: i64,
    watcher: Watcher,
    history: History,
    /// What the model has written of its latest reply.
    reply: String,
    /// That reply is complete or abandoned, so more text starts another.
    reply_is_over: bool,
    answer: Option<String>,
    has_ended: bool,
    has_spoken: bool,
    tokens: [u64; 3],
}

impl Turn {
    pub fn new(runtime: &Runtime, session_id: String, input_id: i64, watcher: Watcher, history: History) -> Self {
        Self {
            session_id,
            runtime: runtime.clone(),
            input_id,
            watcher,
            history,
            reply: String::new(),
            reply_is_over: false,
            answer: None,
            has_ended: false,
            has_spoken: false,
            tokens: [0; 3],
        }
    }

    pub async fn next(&mut self) -> Result<Piece, ApiError> {
        if let Some(answer) = self.answer.take() {
            return Ok(Piece::Answer(answer));
        }
        loop {
            let event = self.watcher.next().await.ok_or_else(|| anyhow!("the client reads too slowly"))?;
            match &event.kind {
                EventKind::TextDelta { text } => return Ok(self.say(text)),
                EventKind::ReasoningDelta { text } => return Ok(Piece::Reasoning(text.clone())),
                // What was sent cannot be taken back, so the next attempt follows it as a new paragraph.
                EventKind::TextReset => self.reply_is_over = true,
                EventKind::Usage { input, output, cache_read, .. } => {
                    self.tokens.iter_mut().zip([input, output, cache_read]).for_each(|(sum, count)| *sum += count);
                    self.reply_is_over = true;
                }
                EventKind::TurnEnd(end) if end.tool_call_id.is_none() && end.last_input >= self.input_id => {
                    self.has_ended = true;
                    let answer = answer(end)?;
                    // A request for approval is not the model's text, and a slow reader misses some of that.
                    let rest = answer.strip_prefix(&self.reply);
                    self.reply_is_over = rest.is_none();
                    let rest = self.say(rest.unwrap_or(&answer));
                    self.answer = Some(answer);
                    return Ok(rest);
                }
                _ => {}
            }
        }
    }

    fn say(&mut self, text: &str) -> Piece {
        let starts_reply = !text.is_empty() && std::mem::take(&mut self.reply_is_over);
        if starts_reply {
            self.reply.clear();
        }
        let gap = if starts_reply && self.has_spoken { "\n\n" } else { "" };
        self.reply.push_str(text);
        self.has_spoken |= !text.is_empty();
        Piece::Text(format!("{gap}{text}"))
    }

    /// Notes the text that the client now has as the reply.
    pub fn delivered(&mut self, text: &str) -> Result<(), ApiError> {
        Ok(self.runtime.store().write(|tx| self.history.conclude(tx, &self.session_id, text))?)
    }

    /// The tokens of all the turn's requests.
    pub fn usage(&self) -> Value {
        let [input, output, cached] = self.tokens;
        json!({
            "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
            "prompt_tokens_details": { "cached_tokens": cached },
        })
    }

    /// An id for the completion, and the time in Unix seconds.
    pub fn stamp(&self) -> (String, i64) {
        (format!("chatcmpl-{}-{}", self.session_id, self.input_id), self.runtime.now().as_second())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if !self.has_ended
            && let Err(error) = self.runtime.store().write(|tx| self.runtime.stop_turn(tx, &self.session_id))
        {
            tracing::warn!("cannot stop the turn of an API client that left: {error:#}");
        }
    }
}

fn answer(end: &TurnEnd) -> Result<String, ApiError> {
    match end.status {
        TurnStatus::Failed => Err(ApiError::new(StatusCode::BAD_GATEWAY, &end.text)),
        TurnStatus::Waiting => {
            let requests = end.approvals.iter().map(|request| fenced(&anyy_text::printable(&request.to_string())));
            Ok(requests.chain([end.text.clone()]).collect::<Vec<_>>().join("\n\n"))
        }
        TurnStatus::Completed | TurnStatus::Cancelled => Ok(end.text.clone()),
    }
}

/// A Markdown code block that nothing in `text` can close, since front ends draw replies as Markdown.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}
