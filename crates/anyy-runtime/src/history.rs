//! A session's messages: the rows that only grow, and the part of them that the model is sent.

use anyhow::Result;
use anyy_models::{Message, ToolCall, Transcript};
use anyy_store::{Json, Query};
use rusqlite::{Connection, params};
use serde_json::Value;

use crate::Session;

/// A message on its way into the history.
pub(crate) struct Entry {
    pub role: &'static str,
    /// What people read and search finds, where that is not the text that the model gets.
    pub text: Option<String>,
    pub message: Message,
    pub meta: Option<Value>,
}

impl Entry {
    /// Something that the runtime tells the model. Providers take one system message, so it travels as the user's.
    pub fn note(text: &str) -> Self {
        Self { role: "note", text: Some(text.to_owned()), message: note(text), meta: None }
    }

    /// Writes the row. Once the transaction has committed, pass the result to [`History::push`].
    pub fn insert(self, tx: &Connection, session_id: &str, now: i64) -> Result<Stored> {
        let text = self.text.as_deref().unwrap_or(self.message.text());
        tx.run(
            "INSERT INTO messages (session_id, role, text, body, meta, created_at) VALUES (?, ?, ?, ?, ?, ?)",
            params![session_id, self.role, text, Json(&self.message), self.meta.as_ref().map(Json), now],
        )?;
        Ok(Stored { id: tx.last_insert_rowid(), message: self.message })
    }
}

impl Session {
    /// Adds a message that was written elsewhere, at that time. No turn may be under way in the session.
    pub fn append(tx: &Connection, id: &str, message: Message, meta: Option<Value>, at: i64) -> Result<()> {
        let role = match message {
            Message::User(_) => "user",
            Message::Assistant(_) => "assistant",
            Message::Tool(_) => "tool",
        };
        Entry { role, text: None, message, meta }.insert(tx, id, at).map(drop)
    }

    /// Like [`Session::append`], for what neither the user nor the model wrote.
    pub fn append_note(tx: &Connection, id: &str, text: &str, at: i64) -> Result<()> {
        Entry::note(text).insert(tx, id, at).map(drop)
    }
}

pub(crate) fn note(text: &str) -> Message {
    Message::user(format!("[Note from Anyy, not from the user]\n{text}"))
}

pub(crate) struct Stored {
    id: i64,
    message: Message,
}

/// The model's context: the summary of the last compaction, if any, and every message since.
pub(crate) struct History {
    pub transcript: Transcript,
    /// The row id of each message of the transcript. The summary's is 0.
    pub ids: Vec<i64>,
    /// The system prompt, once it has been fixed.
    pub prompt: Option<String>,
}

impl History {
    pub fn load(db: &Connection, session_id: &str) -> Result<Self> {
        let session =
            db.one("SELECT prompt, summary, context_from FROM sessions WHERE id = ?", [session_id], |row| {
                row.try_into()
            })?;
        let (prompt, summary, from): (_, Option<String>, i64) = session.unwrap_or_default();
        let rows = db.all(
            "SELECT id, body FROM messages WHERE session_id = ? AND id >= ? ORDER BY id",
            params![session_id, from],
            |row| Ok((row.get(0)?, row.get::<_, Json<Message>>(1)?.0)),
        )?;
        let (ids, messages): (_, Vec<_>) = summary.map(|text| (0, note(&text))).into_iter().chain(rows).unzip();
        Ok(Self { transcript: messages.into(), ids, prompt })
    }

    pub fn push(&mut self, stored: impl IntoIterator<Item = Stored>) {
        for Stored { id, message } in stored {
            self.ids.push(id);
            self.transcript.push(message);
        }
    }

    /// The calls of the last reply that have no result yet. Results are recorded in the calls' order.
    pub fn open_calls(&self) -> &[ToolCall] {
        let messages = self.transcript.messages();
        let answered = messages.iter().rev().take_while(|message| matches!(message, Message::Tool(_))).count();
        match messages.iter().rev().nth(answered) {
            Some(Message::Assistant(reply)) => reply.calls.get(answered..).unwrap_or_default(),
            _ => &[],
        }
    }
}
