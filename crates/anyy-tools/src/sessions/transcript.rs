//! A session's messages as clients and exports show them.

use std::fmt::Write;
use std::ops::Range;

use anyhow::Result;
use anyy_models::ToolCall;
use anyy_runtime::{Runtime, Session};
use anyy_store::{Json, Query};
use jiff::tz::TimeZone;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::automation::when::show_ms;

#[derive(Serialize)]
pub struct Message {
    pub id: i64,
    role: String,
    text: String,
    /// Whether `text` or a call's arguments were shortened.
    cut: bool,
    created_at: i64,
    calls: Vec<ToolCall>,
    /// The call that a tool's result answers.
    call_id: Option<String>,
    meta: Option<Value>,
}

impl Message {
    /// The first `limit` messages whose ids are in the range.
    pub fn range(db: &Connection, session_id: &str, ids: Range<i64>, limit: i64) -> Result<Vec<Self>> {
        let sql = "SELECT id, role, text, created_at, coalesce(body -> 'calls', '[]'), body ->> 'call_id', meta
                   FROM messages WHERE session_id = ? AND id >= ? AND id < ? ORDER BY id LIMIT ?";
        db.all(sql, params![session_id, ids.start, ids.end, limit], |row| {
            let (id, role, text, created_at, Json(calls), call_id, meta) = row.try_into()?;
            Ok(Self { id, role, text, cut: false, created_at, calls, call_id, meta })
        })
    }

    pub fn cut_to(&mut self, chars: usize) {
        let texts = self.calls.iter_mut().map(|call| &mut call.arguments).chain([&mut self.text]);
        for text in texts.filter(|text| anyy_text::exceeds(text, chars)) {
            *text = anyy_text::ellipsis(text, chars).into_owned();
            self.cut = true;
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Markdown,
    Json,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExportParams {
    id: String,
    #[serde(default)]
    format: Format,
}

pub fn export(runtime: &Runtime, ExportParams { id, format }: ExportParams) -> Result<Value> {
    let read = |db: &Connection| Ok((Session::load(db, &id)?, Message::range(db, &id, 0..i64::MAX, i64::MAX)?));
    let (session, messages) = runtime.store().scan(read)?;
    let (extension, media_type, text) = match format {
        Format::Markdown => ("md", "text/markdown", markdown(&session, &messages, &runtime.config().time_zone())?),
        Format::Json => {
            ("json", "application/json", format!("{:#}\n", json!({ "session": session, "messages": messages })))
        }
    };
    Ok(json!({ "name": format!("{id}.{extension}"), "media_type": media_type, "text": text }))
}

fn markdown(session: &Session, messages: &[Message], zone: &TimeZone) -> Result<String> {
    let title = if session.title.is_empty() { &session.id } else { &session.title };
    let mut text = format!("# {title}\n\nSession {}, in {}\n", session.id, session.workspace.display());
    for message in messages {
        let speaker = match message.role.as_str() {
            "tool" => {
                write!(text, "\nResult:\n\n{}", fenced(&message.text))?;
                continue;
            }
            "user" => "User",
            "assistant" => "Anyy",
            _ => "Note",
        };
        write!(text, "\n## {speaker}, {}\n", show_ms(message.created_at, zone))?;
        if !message.text.is_empty() {
            write!(text, "\n{}\n", message.text.trim_end())?;
        }
        for call in &message.calls {
            write!(text, "\nCall:\n\n{}", fenced(&format!("{} {}", call.name, call.arguments)))?;
        }
    }
    Ok(text)
}

/// A code block whose fence is longer than any inside it.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_end())
}
