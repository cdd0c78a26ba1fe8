//! One scripted response.

use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use super::PATIENCE;

/// What the model does for one request.
#[derive(Clone, Default)]
pub struct Step {
    pub(super) text: String,
    pub(super) reasoning: String,
    /// Names and argument texts.
    pub(super) calls: Vec<(String, String)>,
    pub(super) usage: Option<(u64, u64)>,
    pub(super) hit_length: bool,
    /// A status and body chunks, in place of a reply.
    pub(super) raw: Option<(u16, Vec<Vec<u8>>)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) dropped: bool,
    pub(super) gate: Option<Gate>,
    pub(super) pause: Option<Gate>,
}

impl Step {
    /// A final answer.
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().with_text(text)
    }

    /// One tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    /// Several calls in one reply.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.into(), arguments.to_string())).collect();
        Self { calls, ..Self::default() }
    }

    /// A call whose arguments are sent exactly as given.
    pub fn raw_call(name: &str, arguments: impl Into<String>) -> Self {
        Self { calls: vec![(name.into(), arguments.into())], ..Self::default() }
    }

    /// Any status and body.
    pub fn http(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self::chunks(status, vec![body.into()])
    }

    /// A body that arrives in exactly these pieces.
    pub fn chunks(status: u16, chunks: Vec<Vec<u8>>) -> Self {
        Self { raw: Some((status, chunks)), ..Self::default() }
    }

    /// These events as a stream, followed by `[DONE]`.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let events = events.into_iter().map(|event| event.to_string()).chain(["[DONE]".into()]);
        Self::chunks(200, events.map(|event| format!("data: {event}\n\n").into()).collect())
    }

    /// An error in OpenAI's shape. Statuses 429 and 5xx are retried; 400 and 401 fail the turn at once.
    pub fn error(status: u16, message: &str) -> Self {
        Self::http(status, json!({"error": {"message": message}}).to_string())
    }

    /// The error for a prompt that exceeds the context window.
    pub fn overflow() -> Self {
        Self::error(400, "This model's maximum context length is exceeded.")
    }

    /// Says something, before any calls.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Reasons first. Where the format signs reasoning, the signature is `signed:` and the text.
    pub fn with_reasoning(self, reasoning: impl Into<String>) -> Self {
        Self { reasoning: reasoning.into(), ..self }
    }

    /// Reports these token counts. Otherwise the input is a quarter of the request's bytes, and the output 10.
    pub fn with_usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// Adds a response header.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Reports that the output limit was reached.
    pub fn cut_off(self) -> Self {
        Self { hit_length: true, ..self }
    }

    /// Closes the connection halfway through the last call or, without calls, the text.
    pub fn dropped(self) -> Self {
        Self { dropped: true, ..self }
    }

    /// Sends nothing until `gate` opens.
    pub fn after(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Stops where [`Step::dropped`] would, until `gate` opens.
    pub fn paused_at(self, gate: &Gate) -> Self {
        Self { pause: Some(gate.clone()), ..self }
    }
}

/// Holds replies back until the test lets them go.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Releases every reply that waits on it, now or later.
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub(super) fn wait(&self) {
        drop(self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), 2 * PATIENCE, |open| !*open));
    }
}
