//! The wire formats. Each one only translates: what to send is decided in `body`, and what a reply amounts to in
//! `assembly`.

mod anthropic;
mod chat;
mod ollama;
mod responses;

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::assembly::Assembly;
use crate::{Endpoint, Opaque, Provider, Request, ToolSpec};

/// One API's way to spell requests and replies.
pub(crate) trait Format: Sync {
    /// The route, below the base URL.
    fn path(&self) -> &'static str;
    /// The request's members, apart from tools and history.
    fn settings(&self, endpoint: &Endpoint, request: &Request) -> Value;
    /// The member that holds the history.
    fn history_key(&self) -> &'static str {
        "messages"
    }
    /// The system text, where it is part of the history.
    fn system_message(&self, system: &str) -> Option<Value> {
        (!system.is_empty()).then(|| json!({"role": "system", "content": system}))
    }
    fn tool(&self, tool: &ToolSpec, schema: Value) -> Value {
        json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": schema}})
    }
    fn input(&self, endpoint: &Endpoint, input: Input) -> Vec<Value>;
    fn reply(&self, endpoint: &Endpoint, said: Said) -> Vec<Value>;
    /// Takes one event of a stream, or a whole reply from a server that did not stream.
    fn read(&self, event: &Value, assembly: &mut Assembly);
}

pub(crate) fn format(provider: Provider) -> &'static dyn Format {
    match provider {
        Provider::Anthropic => &anthropic::Anthropic,
        Provider::OpenAiResponses => &responses::Responses,
        Provider::Ollama => &ollama::Ollama,
        _ => &chat::Chat,
    }
}

/// Everything between two replies.
pub(crate) struct Input<'a> {
    /// One for each call of the reply before, in order.
    pub answers: Vec<Answer<'a>>,
    pub text: String,
    pub pictures: Vec<Picture<'a>>,
}

pub(crate) struct Answer<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub text: Cow<'a, str>,
    pub pictures: Vec<Picture<'a>>,
    pub is_error: bool,
}

pub(crate) struct Picture<'a> {
    pub media_type: &'a str,
    pub base64: String,
}

/// A past reply.
pub(crate) struct Said<'a> {
    pub text: &'a str,
    pub calls: Vec<Call<'a>>,
    /// Present only if this model made it.
    pub opaque: Option<&'a Opaque>,
}

pub(crate) struct Call<'a> {
    pub id: String,
    pub name: String,
    /// The text of a JSON object.
    pub arguments: Cow<'a, str>,
    pub extra: Option<&'a Value>,
}

enum Part<'a> {
    Text(&'a str),
    Call(&'a Call<'a>),
    Block(&'a Value),
}

impl Input<'_> {
    /// Moves results' images to the user's part, for formats whose results hold only text.
    fn lift_pictures(&mut self) {
        let lifted: Vec<_> = self.answers.iter_mut().flat_map(|answer| answer.pictures.drain(..)).collect();
        if !lifted.is_empty() {
            let note = format!("[Anyy] {} from the tool results above.", anyy_text::counted(lifted.len(), "image"));
            self.text = format!("{note}\n\n{}", self.text).trim_end().into();
            self.pictures.splice(..0, lifted);
        }
    }

    fn has_user_part(&self) -> bool {
        !self.text.is_empty() || !self.pictures.is_empty()
    }
}

impl Picture<'_> {
    fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

impl Call<'_> {
    fn arguments_object(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| json!({}))
    }
}

impl Said<'_> {
    /// Text and calls, with each reasoning block in the place where it came.
    fn parts(&self) -> Vec<Part<'_>> {
        let blocks = self.opaque.iter().flat_map(|opaque| &opaque.blocks);
        let stops = blocks.map(|block| (block.after_text, block.after_calls, Some(&block.data)));
        let (mut parts, mut text_at, mut calls_at) = (Vec::new(), 0, 0);
        for (text_end, calls_end, block) in stops.chain([(usize::MAX, usize::MAX, None)]) {
            let text_end = self.text.floor_char_boundary(text_end).max(text_at);
            let calls_end = calls_end.clamp(calls_at, self.calls.len());
            parts.extend(self.text.get(text_at..text_end).filter(|text| !text.trim().is_empty()).map(Part::Text));
            parts.extend(self.calls[calls_at..calls_end].iter().map(Part::Call));
            parts.extend(block.map(Part::Block));
            (text_at, calls_at) = (text_end, calls_end);
        }
        parts
    }

    /// Adds the provider's own members to a message.
    fn with_fields(&self, mut message: Value) -> Value {
        for (key, value) in self.opaque.iter().flat_map(|opaque| &opaque.fields) {
            message[key] = value.clone();
        }
        message
    }
}

/// A string member; empty if it is missing or of another type.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array member; empty if it is missing or of another type.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Arguments, which some servers send as an object in place of its text.
fn arguments(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null | Value::String(_) => text(value).into(),
        other => other.to_string().into(),
    }
}

/// Appends to a string member of a JSON object.
fn append_text(target: &mut Value, more: &str) {
    match target {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}
