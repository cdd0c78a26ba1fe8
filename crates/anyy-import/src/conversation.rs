//! A conversation as an agent stored it, and as a history that every provider accepts.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyy_models::{AssistantMessage, Message, ToolCall, ToolResult};
use anyy_runtime::Origin;
use anyy_text::Masker;
use serde::Serialize;
use serde_json::{Value, json};

use crate::read::Loose;

pub struct Conversation {
    pub id: String,
    pub title: Option<String>,
    /// `Import`, unless it is the run of a job or of a child agent.
    pub origin: Origin,
    pub directory: Option<PathBuf>,
    /// Other people wrote in it.
    pub shared: bool,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    /// Unix milliseconds.
    pub at: i64,
    pub text: String,
    pub role: Role,
}

#[derive(Serialize)]
pub enum Role {
    User,
    Assistant(Vec<Call>),
    Tool {
        call_id: String,
        failed: bool,
    },
    /// What the agent's runtime added, such as a summary.
    Note,
}

#[derive(Serialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// A row of a session.
#[expect(clippy::large_enum_variant, reason = "nearly every entry is a message")]
pub enum Entry {
    Message(Message, Option<Value>),
    Note(String),
}

/// The text of a message's content, which is a string or a list of parts. Reasoning is left out.
pub fn text_of(content: &Value) -> String {
    let text = |part: &Value| match part["type"].as_str() {
        Some(kind) if kind.contains("image") => Some("[An image, which was not imported]".to_owned()),
        _ => part.as_str().or(part["text"].as_str()).map(str::to_owned),
    };
    content.items().iter().filter_map(text).collect::<Vec<_>>().join("\n")
}

/// The lines with their times. Every call gets an id of Anyy's own, and directly after it exactly one result.
pub fn entries(lines: &[Line], masker: &Masker) -> Vec<(i64, Entry)> {
    let mut entries = Vec::new();
    for turn in lines.chunk_by(|_, next| matches!(next.role, Role::Tool { .. } | Role::Note)) {
        let mut rest: VecDeque<_> = turn.iter().collect();
        while let Some(Line { at, text, role }) = rest.pop_front() {
            let text = masker.mask(text).into_owned();
            match role {
                Role::Assistant(calls) if !calls.is_empty() => {
                    let own = |call: &Call| ToolCall::new(&call.name, masker.mask(&call.arguments));
                    let own: Vec<_> = calls.iter().map(own).collect();
                    let reply = AssistantMessage { text, calls: own.clone(), opaque: None };
                    entries.push((*at, Entry::Message(Message::Assistant(reply), None)));
                    for (call, own) in calls.iter().zip(own) {
                        let answers =
                            |line: &&Line| matches!(&line.role, Role::Tool { call_id, .. } if *call_id == call.id);
                        let answer = rest.iter().position(answers).and_then(|index| rest.remove(index));
                        entries.push((answer.map_or(*at, |line| line.at), result(own, answer, masker)));
                    }
                }
                _ if text.trim().is_empty() => {}
                Role::User => entries.push((*at, Entry::Message(Message::user(text), None))),
                Role::Assistant(_) => {
                    let reply = AssistantMessage { text, ..AssistantMessage::default() };
                    entries.push((*at, Entry::Message(Message::Assistant(reply), None)));
                }
                Role::Tool { .. } => {
                    entries.push((*at, Entry::Note(format!("The result of an earlier call:\n{text}"))))
                }
                Role::Note => entries.push((*at, Entry::Note(text))),
            }
        }
    }
    entries
}

fn result(call: ToolCall, answer: Option<&Line>, masker: &Masker) -> Entry {
    let text = match answer {
        Some(line) if line.text.trim().is_empty() => "(no output)".into(),
        Some(line) => masker.mask(&line.text),
        None => "No result was recorded, so the outcome is unknown.".into(),
    };
    let is_error = !matches!(answer, Some(Line { role: Role::Tool { failed: false, .. }, .. }));
    let status = if is_error { "error" } else { "success" };
    let meta = json!({"tool_call_id": call.id, "tool_name": call.name, "status": status, "metadata": {}});
    let result = ToolResult { call_id: call.id, text: text.into_owned(), images: Vec::new(), is_error };
    Entry::Message(Message::Tool(result), Some(meta))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_lines_keep_their_text_and_give_each_call_one_result() {
        let mut rng = fastrand::Rng::with_seed(12);
        for _ in 0..500 {
            let mut line = |at| {
                let call = |_| Call { id: rng.u8(..3).to_string(), name: "exec".into(), arguments: "{}".into() };
                let calls = (0..at % 3).map(call).collect();
                let result = Role::Tool { call_id: rng.u8(..3).to_string(), failed: false };
                let role = rng.choice([Role::User, Role::Assistant(calls), result, Role::Note]).unwrap();
                Line { at, text: format!("<{at}>"), role }
            };
            let lines: Vec<_> = (0..12).map(&mut line).collect();
            let (mut open, mut all) = (VecDeque::new(), String::new());
            for (_, entry) in entries(&lines, &Masker::default()) {
                match &entry {
                    Entry::Message(Message::Tool(result), _) => {
                        assert_eq!(open.pop_front(), Some(result.call_id.clone()))
                    }
                    _ => assert!(open.is_empty()),
                }
                if let Entry::Message(Message::Assistant(reply), _) = &entry {
                    open.extend(reply.calls.iter().map(|call| call.id.clone()));
                }
                all += match &entry {
                    Entry::Message(message, _) => message.text(),
                    Entry::Note(text) => text,
                };
            }
            assert!(open.is_empty() && lines.iter().all(|line| all.matches(&line.text).count() == 1), "{all}");
        }
    }
}
