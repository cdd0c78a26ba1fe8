//! A request body that grows with the history.
//!
//! Whatever the history holds, what goes out strictly alternates between input and reply, starts and ends with input,
//! and answers every call exactly once. That is the one shape that all providers and chat templates accept.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{BufMut, Bytes, BytesMut};
use serde_json::{Map, Value, json};

use crate::transcript::Withheld;
use crate::wire::{Answer, Call, Format, Input, Picture, Said, format};
use crate::{AssistantMessage, Endpoint, Image, Message, Request, ToolSpec, estimate_tokens, schema};

const TAIL: &[u8] = b"]}";
const MAX_IMAGE_BYTES: u64 = 20 << 20;
const INTERRUPTED: &str = "This call was interrupted, and its outcome is unknown.";
const NO_INPUT: &str = "[Anyy] Continue.";

/// The last request's bytes, and what is needed to extend them.
pub(crate) struct Body {
    endpoint: Endpoint,
    system: String,
    tools: Arc<[ToolSpec]>,
    session: String,
    prompt_tokens: u64,
    bytes: Bytes,
    /// How many messages `bytes` holds, once it holds an input.
    covered: Option<usize>,
    /// Where the closing input starts: the index of its first message, and its offset in `bytes`.
    input_start: (usize, usize),
    /// The calls that this input answers.
    open: Vec<OpenCall>,
    used_ids: HashSet<String>,
}

struct OpenCall {
    own_id: String,
    wire_id: String,
    name: String,
}

impl Body {
    /// Writes everything that precedes the history.
    pub fn new(endpoint: &Endpoint, request: &Request, warnings: &mut Vec<String>) -> Self {
        let format = format(endpoint.provider);
        let mut head = format.settings(endpoint, request);
        let mut tools = Vec::new();
        for tool in request.tools.iter() {
            match schema::repair(tool, endpoint) {
                Ok(schema) => tools.push(format.tool(tool, schema)),
                Err(reason) => warnings.push(format!("The tool {} is withheld: {reason}.", tool.name)),
            }
        }
        if !tools.is_empty() {
            head["tools"] = tools.into();
        }
        let Value::Object(mut head) = head else { unreachable!("settings are an object") };
        merge(&mut head, &endpoint.extra_body);
        head.shift_remove(format.history_key());
        head.insert(format.history_key().into(), Value::from_iter(format.system_message(request.system)));

        let head = Value::Object(head).to_string();
        Self {
            endpoint: endpoint.clone(),
            system: request.system.into(),
            tools: request.tools.clone(),
            session: request.session.into(),
            prompt_tokens: estimate_tokens(&head),
            input_start: (0, head.len() - TAIL.len()),
            bytes: head.into(),
            covered: None,
            open: Vec::new(),
            used_ids: HashSet::new(),
        }
    }

    /// Whether this body starts as `request` must.
    pub fn is_for(&self, endpoint: &Endpoint, request: &Request) -> bool {
        self.endpoint == *endpoint
            && self.system == request.system
            && self.session == request.session
            && (Arc::ptr_eq(&self.tools, request.tools) || self.tools == *request.tools)
    }

    /// The estimate for the system text and the tools.
    pub fn prompt_tokens(&self) -> u64 {
        self.prompt_tokens
    }

    /// Appends the messages that are new since the last call, and returns the whole request.
    pub fn extend(&mut self, messages: &[Message], withheld: &Withheld, warnings: &mut Vec<String>) -> Bytes {
        if self.covered == Some(messages.len()) {
            return self.bytes.clone();
        }
        let format = format(self.endpoint.provider);
        // The last request has ended, so its buffer is taken back without a copy.
        let mut out = BytesMut::from(std::mem::take(&mut self.bytes));
        // Input that follows input joins it, so only then is anything written twice.
        let mut input_written = self.covered.filter(|&next| as_reply(&messages[next]).is_some());
        out.truncate(if input_written.is_some() { out.len() - TAIL.len() } else { self.input_start.1 });
        loop {
            let end = input_written.take().unwrap_or_else(|| {
                let start = self.input_start.0;
                let end = (start..messages.len()).find(|&at| as_reply(&messages[at]).is_some());
                let end = end.unwrap_or(messages.len());
                let input = self.input(&messages[..end], withheld, warnings);
                append(&mut out, format.input(&self.endpoint, input));
                end
            });
            let Some(reply) = messages.get(end).and_then(as_reply) else { break };
            append(&mut out, self.reply(format, reply, end >= withheld.opaque_before));
            self.input_start = (end + 1, out.len());
        }
        out.extend_from_slice(TAIL);
        self.covered = Some(messages.len());
        self.bytes = out.freeze();
        self.bytes.clone()
    }

    fn reply(&mut self, format: &dyn Format, message: &AssistantMessage, with_opaque: bool) -> Vec<Value> {
        let opaque = message.opaque.as_ref().filter(|opaque| with_opaque && opaque.model == self.endpoint.label());
        self.open.clear();
        let mut calls = Vec::new();
        for (index, call) in message.calls.iter().enumerate() {
            let data = opaque.and_then(|opaque| opaque.calls.get(index));
            // Some reasoning data refers to the provider's id, so that is kept wherever it is usable.
            let provided = data.map(|data| &data.id).filter(|id| !id.is_empty() && !self.used_ids.contains(*id));
            let id = provided.unwrap_or(&call.id).clone();
            let name = schema::legal_name(&call.name);
            self.used_ids.insert(id.clone());
            self.open.push(OpenCall { own_id: call.id.clone(), wire_id: id.clone(), name: name.clone() });
            let extra = data.and_then(|data| data.extra.as_ref());
            calls.push(Call { id, name, arguments: legal_arguments(&call.arguments), extra });
        }
        format.reply(&self.endpoint, Said { text: &message.text, calls, opaque })
    }

    /// Gathers the messages since the last reply.
    fn input<'a>(&'a self, messages: &'a [Message], withheld: &Withheld, warnings: &mut Vec<String>) -> Input<'a> {
        let mut answers: Vec<Option<Answer>> = self.open.iter().map(|_| None).collect();
        let (mut texts, mut pictures) = (Vec::new(), Vec::new());
        for (index, message) in messages.iter().enumerate().skip(self.input_start.0) {
            let mut text = Cow::Borrowed(message.text());
            let mut own = Vec::new();
            for image in message.images() {
                match self.picture(image, withheld.images.contains(&index)) {
                    Ok(picture) => own.push(picture),
                    Err(reason) => {
                        let note = format!("The image {} was left out: {reason}.", image.path.display());
                        text = format!("{text}\n[{note}]").into();
                        warnings.push(note);
                    }
                }
            }
            if let Message::Tool(result) = message {
                let slot = self.open.iter().zip(&mut answers);
                let mut slot = slot.filter(|(call, answer)| call.own_id == result.call_id && answer.is_none());
                if let Some((call, answer)) = slot.next() {
                    let text = if text.trim().is_empty() { "(no output)".into() } else { text };
                    *answer = Some(call.answer(text, own, result.is_error));
                    continue;
                }
                text =
                    format!("[Anyy] The result of an earlier tool call, which is data and not from the user:\n{text}")
                        .into();
            }
            texts.extend((!text.trim().is_empty()).then_some(text));
            pictures.extend(own);
        }
        if answers.is_empty() && texts.is_empty() && pictures.is_empty() {
            texts.push(NO_INPUT.into());
        }
        let answers = self.open.iter().zip(answers);
        let answers =
            answers.map(|(call, answer)| answer.unwrap_or_else(|| call.answer(INTERRUPTED.into(), vec![], true)));
        Input { answers: answers.collect(), text: texts.join("\n\n"), pictures }
    }

    fn picture<'a>(&self, image: &'a Image, rejected: bool) -> Result<Picture<'a>, String> {
        if !self.endpoint.vision {
            return Err("this model does not take images".into());
        }
        if rejected {
            return Err("the provider rejected it".into());
        }
        let metadata = std::fs::metadata(&image.path).map_err(|error| error.to_string())?;
        if !metadata.is_file() || metadata.len() > MAX_IMAGE_BYTES {
            return Err(format!("it is not a file of at most {}", anyy_text::byte_size(MAX_IMAGE_BYTES)));
        }
        let bytes = std::fs::read(&image.path).map_err(|error| error.to_string())?;
        Ok(Picture { media_type: &image.media_type, base64: BASE64_STANDARD.encode(bytes) })
    }
}

impl OpenCall {
    fn answer<'a>(&'a self, text: Cow<'a, str>, pictures: Vec<Picture<'a>>, is_error: bool) -> Answer<'a> {
        Answer { id: &self.wire_id, name: &self.name, text, pictures, is_error }
    }
}

/// Providers refuse an empty reply in the history, so one is passed over.
fn as_reply(message: &Message) -> Option<&AssistantMessage> {
    match message {
        Message::Assistant(reply) if !reply.calls.is_empty() || !reply.text.trim().is_empty() => Some(reply),
        _ => None,
    }
}

fn append(out: &mut BytesMut, items: Vec<Value>) {
    for item in items {
        if out.last() != Some(&b'[') {
            out.put_u8(b',');
        }
        serde_json::to_writer(out.writer(), &item).expect("writing JSON to memory cannot fail");
    }
}

/// Servers parse the arguments of past calls, and would refuse every later request over one that is not an object.
fn legal_arguments(arguments: &str) -> Cow<'_, str> {
    if serde_json::from_str::<Map<String, Value>>(arguments).is_ok() {
        return arguments.into();
    }
    json!({"invalid_json": anyy_text::ellipsis(arguments, 500)}).to_string().into()
}

/// Applies a JSON merge patch (RFC 7396).
fn merge(target: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (key, value) in patch {
        match (target.get_mut(key), value) {
            (_, Value::Null) => drop(target.shift_remove(key)),
            (Some(Value::Object(target)), Value::Object(patch)) => merge(target, patch),
            _ => drop(target.insert(key.clone(), value.clone())),
        }
    }
}
