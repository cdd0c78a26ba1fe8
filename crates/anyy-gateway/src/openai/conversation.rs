//! Finding the session that a request goes on with.
//!
//! A client sends its whole history each time. If that is exactly what a session has said and heard, the session goes
//! on, with its tool results, its grants and the provider's cache. Any other history, as after an edit, starts a
//! session that is told of it.

use anyhow::Result;
use anyy_protocol::Origin;
use anyy_runtime::{Author, Input, Runtime, Session, ToolsetList, TurnOptions};
use anyy_store::Query;
use rusqlite::Connection;

use super::request::{Chat, Message, Role};
use super::turn::Turn;

/// The most of a foreign history that a new session is told, in characters. Its end is kept.
const RECAP_CHARS: usize = 200_000;

/// A running hash of a conversation.
#[derive(Clone)]
pub(super) struct History(blake3::Hasher);

impl History {
    fn of(chat: &Chat) -> Self {
        let mut history = Self(blake3::Hasher::new());
        history.add(Role::System, &chat.user);
        chat.earlier.iter().for_each(|message| history.add_message(message));
        history
    }

    fn add_message(&mut self, message: &Message) {
        self.add(message.role, &message.text());
        message.attachments().for_each(|part| self.add(message.role, &part.to_string()));
    }

    fn add(&mut self, role: Role, text: &str) {
        // Front ends trim what they keep.
        self.0.update(&[role as u8]).update(blake3::hash(text.trim().as_bytes()).as_bytes());
    }

    fn key(&self) -> String {
        self.0.finalize().to_string()
    }

    /// Notes what the client was told, so that its next request finds the session.
    pub fn conclude(&mut self, tx: &Connection, session_id: &str, reply: &str) -> Result<()> {
        self.add(Role::Assistant, reply);
        tx.run("UPDATE api_conversations SET history = ? WHERE session_id = ?", [&self.key(), session_id]).map(drop)
    }
}

/// Starts the turn that answers `chat`, in the session `named` if there is one. Blocks.
pub(super) fn send(runtime: &Runtime, chat: Chat, named: Option<String>) -> Result<Turn> {
    let mut attachments = Vec::new();
    for file in chat.latest.files()? {
        attachments.push(runtime.add_artifact(None, &file.name, file.media_type.as_deref(), &file.bytes)?.id);
    }
    let options = TurnOptions { toolsets: chat.without_tools.then(ToolsetList::default), ..TurnOptions::default() };
    let message = Input { attachments, ..Input::message(Author::Owner, chat.latest.text(), options) };
    let mut history = History::of(&chat);
    let before = history.key();
    history.add_message(&chat.latest);

    let (session_id, input_id, watcher) = runtime.store().write(|tx| {
        let known = tx.value("SELECT session_id FROM api_conversations WHERE history = ?", [before])?;
        let id = match named.or(known) {
            Some(id) => Session::load(tx, &id)?.id,
            None => start(runtime, tx, &chat.earlier)?,
        };
        instruct(runtime, tx, &id, &chat.instructions)?;
        let watcher = runtime.watch(vec![id.clone()]);
        let input_id = runtime.submit(tx, &id, message)?.unwrap_or_default();
        Ok((id, input_id, watcher))
    })?;
    Ok(Turn::new(runtime, session_id, input_id, watcher, history))
}

fn start(runtime: &Runtime, tx: &Connection, earlier: &[Message]) -> Result<String> {
    let session = runtime.new_session(Origin::Api, None, None)?;
    session.insert(tx)?;
    if !earlier.is_empty() {
        let line = |message: &Message| {
            let files = " [an attachment, not kept]".repeat(message.attachments().count());
            format!("\n\n{:?}: {}{files}", message.role, message.text())
        };
        let said: String = earlier.iter().map(line).collect();
        let text = format!("The conversation so far, as the front end has it:{}", anyy_text::tail(&said, RECAP_CHARS));
        // Nothing says where those replies came from. They may quote a page or a mail.
        let has_replies = earlier.iter().any(|message| message.role != Role::User);
        let outside = has_replies.then(|| "an API client's earlier messages".to_owned());
        runtime.submit(tx, &session.id, Input { outside, ..Input::note(text) })?;
    }
    Ok(session.id)
}

/// Passes the system messages on when they are new to the session, and marks it as being answered.
fn instruct(runtime: &Runtime, tx: &Connection, session_id: &str, instructions: &str) -> Result<()> {
    let hash = blake3::hash(instructions.as_bytes()).to_string();
    let given = "SELECT 1 FROM api_conversations WHERE session_id = ? AND instructions = ?";
    if !instructions.is_empty() && !tx.any(given, [session_id, &hash])? {
        let text = format!("The user's front end gives these instructions:\n\n{instructions}");
        runtime.submit(tx, session_id, Input::note(text))?;
    }
    tx.run("REPLACE INTO api_conversations VALUES (?, NULL, ?)", [session_id, &hash]).map(drop)
}
