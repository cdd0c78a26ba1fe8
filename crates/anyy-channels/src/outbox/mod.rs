//! Messages on their way out. Each is a row from the moment that it is meant, and afterwards its own receipt.

mod buttons;
mod delivery;
mod receipt;
pub mod terminal;

use anyhow::Result;
use anyy_runtime::Runtime;
use anyy_store::{Json, Query, new_id};
pub use buttons::{Answer, tapped};
pub use receipt::{Delivered, Receipt};
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::address::Address;
use crate::document::escaped;

const RECEIPT_LIFE_MS: i64 = 30 * 86_400_000;

/// What a message says.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Body {
    /// Markdown.
    pub text: String,
    pub artifacts: Vec<String>,
    /// One for each button.
    pub answers: Vec<Answer>,
    /// If it cannot be delivered, the terminal gets it instead.
    pub for_owner: bool,
}

/// A message that is not queued yet.
#[derive(Clone, Default)]
pub struct Draft {
    pub body: Body,
    /// A second message with the same key is dropped.
    pub key: Option<String>,
    pub session_id: Option<String>,
    /// The request that it presents. If that is decided first, the message is not sent.
    pub approval_id: Option<String>,
}

impl Draft {
    pub fn markdown(text: impl Into<String>) -> Self {
        Self { body: Body { text: text.into(), ..Body::default() }, ..Self::default() }
    }

    /// Text that is shown as it is.
    pub fn plain(text: &str) -> Self {
        Self::markdown(text.lines().map(escaped).collect::<Vec<_>>().join("\n"))
    }
}

/// A row of the outbox, as its sender needs it.
struct Queued {
    id: String,
    address: Address,
    session_id: Option<String>,
    approval_id: Option<String>,
    body: Body,
    message_ids: Vec<String>,
    attempts: u32,
    not_before: i64,
}

impl Queued {
    const COLUMNS: &str = "id, channel, chat, thread, session_id, approval_id, body, message_ids, attempts, not_before";

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            address: Address::from_row(row, 1)?,
            session_id: row.get(4)?,
            approval_id: row.get(5)?,
            body: row.get::<_, Json<_>>(6)?.0,
            message_ids: row.get::<_, Json<_>>(7)?.0,
            attempts: row.get(8)?,
            not_before: row.get(9)?,
        })
    }

    /// The head of a chat's queue.
    fn first(db: &Connection, chat: &Address) -> Result<Option<Self>> {
        let columns = Self::COLUMNS;
        let sql =
            format!("SELECT {columns} FROM outbox WHERE status = 'queued' AND channel = ? AND chat = ? ORDER BY seq");
        db.one(&sql, [&chat.channel, &chat.place.chat], Self::from_row)
    }
}

/// The id of the message that was queued under `key`.
pub fn with_key(db: &Connection, key: Option<&str>) -> Result<Option<String>> {
    db.value("SELECT id FROM outbox WHERE key = ?", [key])
}

/// Queues a message inside the caller's transaction, and returns the id of its receipt.
pub fn queue(runtime: &Runtime, tx: &Connection, to: &Address, mut draft: Draft) -> Result<String> {
    draft.body.text = runtime.settings().masker().mask(&draft.body.text).into_owned();
    let id = new_id("m");
    tx.run(
        "INSERT INTO outbox (id, key, channel, chat, thread, session_id, approval_id, body, status, created_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'queued', ?)",
        params![
            id,
            draft.key,
            to.channel,
            to.place.chat,
            to.place.thread,
            draft.session_id,
            draft.approval_id,
            Json(&draft.body),
            runtime.now_ms()
        ],
    )?;
    if to.is_terminal() {
        terminal::wake(runtime)
    } else {
        delivery::wake(runtime, to.chat())
    }
    Ok(id)
}

/// Takes up whatever was left by an earlier process, or by a channel that had stopped.
pub fn resume(runtime: &Runtime) -> Result<()> {
    let sql = "SELECT DISTINCT channel, chat, NULL FROM outbox WHERE status = 'queued'";
    let chats = runtime.store().read(|db| db.all(sql, [], |row| Address::from_row(row, 0)))?;
    chats.into_iter().filter(|chat| !chat.is_terminal()).for_each(|chat| delivery::wake(runtime, chat));
    if !runtime.config().channels.is_empty() {
        buttons::tidy(runtime);
    }
    Ok(())
}

/// Whether anything is waiting to be sent to a chat.
pub fn is_backed_up(db: &Connection, chat: &Address) -> Result<bool> {
    let sql = "SELECT 1 FROM outbox WHERE status = 'queued' AND channel = ? AND chat = ?";
    db.any(sql, [&chat.channel, &chat.place.chat])
}

/// Gives up on a message. What was meant for the owner is not lost: it waits for their terminal.
fn fail(runtime: &Runtime, message: &Queued, reason: &str) -> Result<()> {
    tracing::warn!("message {} to {} failed: {reason}", message.id, message.address);
    runtime.store().write(|tx| mark_failed(runtime, tx, message, reason))?;
    progressed(runtime);
    Ok(())
}

fn mark_failed(runtime: &Runtime, tx: &Connection, message: &Queued, reason: &str) -> Result<()> {
    let sql = "UPDATE outbox SET status = 'failed', error = ?, finished_at = ?, approval_id = NULL
               WHERE id = ? AND status = 'queued'";
    if tx.run(sql, params![reason, runtime.now_ms(), message.id])? > 0 && message.body.for_owner {
        let text = format!("This could not be delivered to {} ({reason}):\n\n{}", message.address, message.body.text);
        let mut draft = Draft { session_id: message.session_id.clone(), ..Draft::markdown(text) };
        draft.body.artifacts.clone_from(&message.body.artifacts);
        queue(runtime, tx, &Address::terminal(), draft)?;
    }
    Ok(())
}

/// Fails all that is queued for a chat.
pub fn abandon(runtime: &Runtime, tx: &Connection, chat: &Address, reason: &str) -> Result<()> {
    while let Some(message) = Queued::first(tx, chat)? {
        mark_failed(runtime, tx, &message, reason)?;
    }
    progressed(runtime);
    Ok(())
}

/// Drops a message that presents a request which has been decided, unless part of it has gone out.
fn withdraw_if_decided(runtime: &Runtime, message: &Queued) -> Result<bool> {
    let Some(approval_id) = message.approval_id.as_ref().filter(|_| message.message_ids.is_empty()) else {
        return Ok(false);
    };
    let sql =
        "DELETE FROM outbox WHERE id = ? AND NOT EXISTS (SELECT 1 FROM approvals WHERE id = ? AND status = 'pending')";
    Ok(runtime.store().write(|tx| tx.run(sql, [&message.id, approval_id]))? > 0)
}

/// Changes whenever a receipt does.
#[derive(Default)]
struct Progress(watch::Sender<()>);

fn progressed(runtime: &Runtime) {
    runtime.state::<Progress>().0.send_replace(());
}

fn progress(runtime: &Runtime) -> watch::Receiver<()> {
    runtime.state::<Progress>().0.subscribe()
}

pub fn expire(runtime: &Runtime) -> Result<()> {
    let sql = "DELETE FROM outbox WHERE finished_at < ?";
    runtime.store().write(|tx| tx.run(sql, [runtime.now_ms() - RECEIPT_LIFE_MS]).map(drop))
}
