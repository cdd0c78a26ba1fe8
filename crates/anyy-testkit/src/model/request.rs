//! A request that the model received, readable in the same way whatever its format.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead};

use serde_json::Value;

/// The API that a request used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Chat,
    Responses,
    Anthropic,
    Ollama,
}

/// One thing in a request's history.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    System(String),
    User(String),
    Assistant(String),
    /// An image, in base64 or as a data URL.
    Image(String),
    Call {
        id: String,
        name: String,
        arguments: String,
    },
    Result {
        id: String,
        text: String,
    },
}

/// An HTTP request.
#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    /// `None` if the path is not one that asks for a reply.
    pub wire: Option<Wire>,
    /// With names in lower case.
    pub headers: HashMap<String, String>,
    /// The body as it was sent.
    pub raw: String,
    pub body: Value,
    /// Which connection it came on, counting from 0.
    pub connection: usize,
}

impl Request {
    pub(super) fn read(reader: &mut impl BufRead, connection: usize) -> io::Result<Option<Self>> {
        let mut lines = reader.lines();
        let Some(first) = lines.next().transpose()? else { return Ok(None) };
        let mut headers = HashMap::new();
        while let Some((name, value)) = lines.next().transpose()?.unwrap_or_default().split_once(':') {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let mut bytes = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
        reader.read_exact(&mut bytes)?;

        let path = first.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
        let routes = [
            ("/v1/chat/completions", Wire::Chat),
            ("/v1/responses", Wire::Responses),
            ("/v1/messages", Wire::Anthropic),
            ("/api/chat", Wire::Ollama),
        ];
        let wire = routes.into_iter().find(|(route, _)| path.ends_with(route)).map(|(_, wire)| wire);
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Some(Self { path, wire, headers, raw: String::from_utf8_lossy(&bytes).into(), body, connection }))
    }

    /// The names of the tools on offer, in order.
    pub fn tool_names(&self) -> Vec<String> {
        self.tools().map(|tool| text(&tool["name"])).collect()
    }

    /// The schema sent for a tool; null if it is not on offer.
    pub fn tool_schema(&self, name: &str) -> Value {
        let tool = self.tools().find(|tool| tool["name"] == name);
        tool.and_then(|tool| tool.get("parameters").or(tool.get("input_schema"))).cloned().unwrap_or_default()
    }

    /// The system text.
    pub fn system(&self) -> String {
        self.pick(|entry| if let Entry::System(text) = entry { Some(text) } else { None }).concat()
    }

    /// The text of each user message. Anyy joins consecutive ones.
    pub fn user_texts(&self) -> Vec<String> {
        self.pick(|entry| if let Entry::User(text) = entry { Some(text) } else { None })
    }

    /// The text of the last user message; empty if there is none.
    pub fn last_user_text(&self) -> String {
        self.user_texts().pop().unwrap_or_default()
    }

    /// The text of every tool result in the history, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        self.pick(|entry| if let Entry::Result { text, .. } = entry { Some(text) } else { None })
    }

    /// The text of the last tool result; empty if there is none.
    pub fn last_tool_result(&self) -> String {
        self.tool_results().pop().unwrap_or_default()
    }

    /// Every image in the history.
    pub fn images(&self) -> Vec<String> {
        self.pick(|entry| if let Entry::Image(data) = entry { Some(data) } else { None })
    }

    /// Whether `needle` stands anywhere in the request, in a JSON string or as JSON.
    pub fn contains(&self, needle: &str) -> bool {
        let escaped = Value::from(needle).to_string();
        let escaped = escaped.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap();
        self.raw.contains(needle) || self.raw.contains(escaped)
    }

    /// The format's own list of messages or items.
    pub fn messages(&self) -> &[Value] {
        list(self.body.get("input").unwrap_or(&self.body["messages"]))
    }

    /// The system text and the history, in order.
    pub fn entries(&self) -> Vec<Entry> {
        let system = self.body.get("system").or(self.body.get("instructions"));
        let mut entries = Vec::from_iter(system.map(|system| Entry::System(text(system))));
        self.messages().iter().for_each(|message| add_entries(message, &mut entries));
        entries
    }

    fn pick(&self, pick: impl Fn(Entry) -> Option<String>) -> Vec<String> {
        self.entries().into_iter().filter_map(pick).collect()
    }

    fn tools(&self) -> impl Iterator<Item = &Value> {
        list(&self.body["tools"]).iter().map(|tool| tool.get("function").unwrap_or(tool))
    }

    /// The rules that the strictest providers apply to a history.
    pub(super) fn check(&self) -> Result<(), String> {
        let roles: Vec<_> = self.messages().iter().map(|message| &message["role"]).collect();
        if roles.last().is_none_or(|role| *role == "assistant") {
            return Err("the history must end with input".into());
        }
        if roles.windows(2).any(|pair| pair[0] == "user" && pair[1] == "user") {
            return Err("roles must alternate".into());
        }
        let (mut seen, mut open) = (HashSet::new(), HashSet::new());
        for (position, entry) in self.entries().into_iter().enumerate() {
            match entry {
                Entry::System(_) if position > 0 => return Err("the system message must come first".into()),
                Entry::User(_) if !open.is_empty() => break,
                Entry::Call { id, arguments, .. } => {
                    if id.is_empty() || !seen.insert(id.clone()) {
                        return Err(format!("the call id `{id}` is empty or repeated"));
                    }
                    if !serde_json::from_str::<Value>(&arguments).is_ok_and(|arguments| arguments.is_object()) {
                        return Err(format!("the arguments of call {id} are not an object"));
                    }
                    open.insert(id);
                }
                Entry::Result { id, .. } if !open.remove(&id) => {
                    return Err(format!("the result for {id} has no call"));
                }
                _ => {}
            }
        }
        if open.is_empty() { Ok(()) } else { Err(format!("the calls {open:?} have no result")) }
    }
}

/// Reads a message, an item or a content block of any format.
fn add_entries(item: &Value, entries: &mut Vec<Entry>) {
    let first = |keys: &[&str]| keys.iter().find_map(|key| item.get(key)).unwrap_or(&Value::Null);
    let id = text(first(&["call_id", "tool_call_id", "tool_use_id", "id"]));
    let kind = first(&["role", "type"]).as_str().unwrap_or("function");
    if ["tool", "function_call_output", "tool_result"].contains(&kind) {
        entries.push(Entry::Result { id: id.clone(), text: text(first(&["output", "content"])) });
    }
    list(&item["content"]).iter().for_each(|block| add_entries(block, entries));
    let words = text(&item["content"]);
    match kind {
        "system" | "developer" => entries.push(Entry::System(words)),
        "user" if !words.is_empty() => entries.push(Entry::User(words)),
        "assistant" if !words.is_empty() => entries.push(Entry::Assistant(words)),
        "function" | "function_call" | "tool_use" => {
            let call = item.get("function").unwrap_or(item);
            let arguments = call.get("arguments").unwrap_or(&call["input"]);
            let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), String::from);
            entries.push(Entry::Call { id, name: text(&call["name"]), arguments });
        }
        "image_url" => entries.push(Entry::Image(text(&item["image_url"]["url"]))),
        "input_image" => entries.push(Entry::Image(text(&item["image_url"]))),
        "image" => entries.push(Entry::Image(text(&item["source"]["data"]))),
        _ => {}
    }
    entries.extend(list(&item["images"]).iter().map(|image| Entry::Image(text(image))));
    list(&item["tool_calls"]).iter().for_each(|call| add_entries(call, entries));
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the joined text of a list of parts.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| list(value).iter().filter_map(|part| part["text"].as_str()).collect(), String::from)
}
