//! Turning events into spans, in OpenTelemetry's conventions for generative AI.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use anyy_protocol::{Event, EventKind, Status, ToolEnd, TurnEnd, TurnStatus};
use anyy_runtime::Runtime;
use serde_json::{Value, json};

use super::otlp::{self, Span};

/// The most of one message, result or set of arguments that a span carries, in characters.
const CONTENT_CHARS: usize = 8_000;
const TOKEN_KEYS: [&str; 3] =
    ["gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.usage.cache_read.input_tokens"];

/// The spans that have begun and not ended.
pub(super) struct Recorder {
    runtime: Runtime,
    with_content: bool,
    /// By session.
    open: HashMap<String, Open>,
}

#[derive(Default)]
struct Open {
    turn: Option<Turn>,
    /// With their ids, oldest first.
    calls: Vec<(String, Span)>,
    /// What people wrote for the turn.
    messages: Vec<Value>,
}

struct Turn {
    span: Span,
    /// When it last finished something else, which is when it began to ask the model.
    asking_since: u64,
    tokens: [u64; 3],
}

impl Recorder {
    pub fn new(runtime: &Runtime, with_content: bool) -> Self {
        Self { runtime: runtime.clone(), with_content, open: HashMap::new() }
    }

    /// The spans that this event ends.
    pub fn take_in(&mut self, Event { kind, session_id }: &Event) -> Vec<Span> {
        if kind.is_progress() {
            return Vec::new();
        }
        let mut open = self.open.remove(session_id).unwrap_or_default();
        let mut finished = Vec::new();
        match kind {
            EventKind::TurnStart { model, .. } => {
                open.turn.get_or_insert_with(|| self.begin_turn(session_id, model));
            }
            EventKind::Message { role, text } if role == "user" => {
                open.messages.extend(self.content(text).map(|text| json!({ "role": "user", "parts": parts(&text) })));
            }
            EventKind::Usage { model, input, output, cache_read, .. } => {
                // The turn that turns tracing on can have started before its events were watched.
                let turn = open.turn.get_or_insert_with(|| self.begin_turn(session_id, model));
                finished.push(turn.request(session_id, model, [*input, *output, *cache_read]));
            }
            EventKind::ToolExecutionStart { tool_call_id, tool_name, arguments } => {
                let mut span = open.begin_call(session_id, tool_call_id, tool_name);
                if let Some(arguments) = self.content(&arguments.to_string()) {
                    span.set("gen_ai.tool.call.arguments", &*arguments);
                }
                open.calls.push((tool_call_id.clone(), span));
            }
            EventKind::ToolExecutionEnd(end) => finished.push(self.end_call(&mut open, session_id, end)),
            EventKind::TurnEnd(end) => finished = self.end_turn(&mut open, end),
            _ => {}
        }
        finished.iter_mut().for_each(|span| span.end_time_unix_nano = now().max(span.start_time_unix_nano));
        if open.turn.is_some() || !open.calls.is_empty() || !open.messages.is_empty() {
            self.open.insert(session_id.clone(), open);
        }
        finished
    }

    /// The text as a span may carry it, if spans carry any.
    fn content(&self, text: &str) -> Option<String> {
        let masked = || anyy_text::ellipsis(&self.runtime.settings().masker().mask(text), CONTENT_CHARS).into_owned();
        self.with_content.then(masked)
    }

    fn begin_turn(&self, session_id: &str, model: &str) -> Turn {
        let session = self.runtime.session(session_id).ok();
        // A child agent's turn belongs under the call that waits for it.
        let parent = session.as_ref().and_then(|session| self.open.get(session.parent_id.as_ref()?));
        let parent = parent.and_then(|open| open.calls.last().map(|(_, call)| call).or(open.turn_span()));
        let mut span = begin("invoke_agent", "anyy", session_id, parent);
        name_model(span.set("gen_ai.agent.name", "anyy"), model);
        if let Some(session) = session {
            span.set("anyy.session.origin", &*word(session.origin));
        }
        Turn { asking_since: span.start_time_unix_nano, span, tokens: [0; 3] }
    }

    fn end_call(&self, open: &mut Open, session_id: &str, end: &ToolEnd) -> Span {
        let mut span = match open.calls.iter().position(|(id, _)| *id == end.tool_call_id) {
            Some(index) => open.calls.remove(index).1,
            None => open.begin_call(session_id, &end.tool_call_id, &end.tool_name),
        };
        let (status, result) = (word(end.status), self.content(&end.content));
        span.set("anyy.tool.status", &*status);
        for key in ["approval_id", "plan_id"] {
            if let Some(id) = end.metadata.get(key).and_then(Value::as_str) {
                span.set(&format!("anyy.{key}"), id);
            }
        }
        match (end.status, result) {
            (Status::Success, Some(result)) => drop(span.set("gen_ai.tool.call.result", &*result)),
            (Status::Success | Status::NeedsApproval | Status::ChangePlanCreated | Status::Cancelled, _) => {}
            (_, result) => fail(&mut span, &status, result),
        }
        open.turn.iter_mut().for_each(|turn| turn.asking_since = now());
        span
    }

    /// The turn's span, and those of calls that it leaves unfinished.
    fn end_turn(&self, open: &mut Open, end: &TurnEnd) -> Vec<Span> {
        let is_left = |(id, _): &mut (String, Span)| end.tool_call_id.as_ref().is_none_or(|ended| ended == id);
        let mut finished: Vec<_> = open.calls.extract_if(.., is_left).map(|(_, span)| span).collect();
        if end.tool_call_id.is_some() {
            return finished;
        }
        let messages = std::mem::take(&mut open.messages);
        let Some(Turn { mut span, tokens, .. }) = open.turn.take() else { return finished };
        count(span.set("anyy.turn.status", &*word(end.status)), tokens);
        if !messages.is_empty() {
            span.set("gen_ai.input.messages", &*Value::from(messages).to_string());
        }
        match (end.status, self.content(&end.text)) {
            (TurnStatus::Failed, why) => fail(&mut span, "failed", why),
            (TurnStatus::Completed, Some(text)) => {
                let answer = json!([{ "role": "assistant", "parts": parts(&text), "finish_reason": "stop" }]);
                span.set("gen_ai.output.messages", &*answer.to_string());
            }
            _ => {}
        }
        finished.push(span);
        finished
    }
}

impl Open {
    fn turn_span(&self) -> Option<&Span> {
        self.turn.as_ref().map(|turn| &turn.span)
    }

    fn begin_call(&self, session_id: &str, id: &str, name: &str) -> Span {
        // A model can make up a name of any length.
        let name = anyy_text::head(name, 64);
        let mut span = begin("execute_tool", name, session_id, self.turn_span());
        span.set("gen_ai.tool.name", name).set("gen_ai.tool.call.id", id).set("gen_ai.tool.type", "function");
        span
    }
}

impl Turn {
    /// The span of a request that the model has just answered.
    fn request(&mut self, session_id: &str, model: &str, tokens: [u64; 3]) -> Span {
        let name = model.split_once('/').map_or(model, |(_, name)| name);
        let mut span = begin("chat", name, session_id, Some(&self.span));
        span.kind = otlp::KIND_CLIENT;
        span.start_time_unix_nano = std::mem::replace(&mut self.asking_since, now());
        name_model(&mut span, model);
        count(&mut span, tokens);
        self.tokens.iter_mut().zip(tokens).for_each(|(sum, more)| *sum += more);
        span
    }
}

fn begin(operation: &str, subject: &str, session_id: &str, parent: Option<&Span>) -> Span {
    let random = |bytes| std::iter::repeat_with(|| fastrand::u8(..)).take(bytes).collect();
    let mut span = Span {
        trace_id: parent.map_or_else(|| random(16), |parent| parent.trace_id.clone()),
        span_id: random(8),
        parent_span_id: parent.map(|parent| parent.span_id.clone()).unwrap_or_default(),
        name: format!("{operation} {subject}"),
        kind: otlp::KIND_INTERNAL,
        start_time_unix_nano: now(),
        ..Span::default()
    };
    span.set("gen_ai.operation.name", operation).set("gen_ai.conversation.id", session_id);
    span
}

/// `label` is `provider/model`, or empty if no model is configured.
fn name_model(span: &mut Span, label: &str) {
    if let Some((provider, model)) = label.split_once('/') {
        let provider = match provider {
            "openai-responses" => "openai",
            "gemini" => "gcp.gemini",
            other => other,
        };
        span.set("gen_ai.provider.name", provider).set("gen_ai.request.model", model);
    }
}

fn count(span: &mut Span, tokens: [u64; 3]) {
    for (key, tokens) in TOKEN_KEYS.into_iter().zip(tokens) {
        span.set(key, tokens);
    }
}

fn fail(span: &mut Span, kind: &str, why: Option<String>) {
    span.set("error.type", kind).status =
        Some(otlp::Status { code: otlp::STATUS_ERROR, message: why.unwrap_or_default() });
}

fn parts(text: &str) -> Value {
    json!([{ "type": "text", "content": text }])
}

/// The name that an enum's value has in events.
fn word(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}
