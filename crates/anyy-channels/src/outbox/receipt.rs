//! How a message's delivery went.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use anyy_runtime::{Runtime, invalid};
use anyy_store::{Json, Query, Word};
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use crate::address::Address;

const SELECT: &str = "SELECT id, channel, chat, thread, body ->> 'text', session_id, status, message_ids, attempts,
                      error, created_at, finished_at FROM outbox";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivered {
    Queued,
    /// The platform gave an id for every part, or a terminal was handed it.
    Sent,
    Failed,
}

#[derive(Serialize)]
pub struct Receipt {
    pub id: String,
    pub to: String,
    pub text: String,
    pub session_id: Option<String>,
    pub status: Delivered,
    /// The platform's id for each part that has been sent.
    pub message_ids: Vec<String>,
    /// Failures since the last part was sent.
    pub attempts: u32,
    pub error: Option<String>,
    pub created_at: i64,
    pub finished_at: Option<i64>,
}

impl Receipt {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            to: Address::from_row(row, 1)?.to_string(),
            text: row.get(4)?,
            session_id: row.get(5)?,
            status: row.get::<_, Word<_>>(6)?.0,
            message_ids: row.get::<_, Json<_>>(7)?.0,
            attempts: row.get(8)?,
            error: row.get(9)?,
            created_at: row.get(10)?,
            finished_at: row.get(11)?,
        })
    }

    pub fn load(db: &Connection, id: &str) -> Result<Self> {
        let found = db.one(&format!("{SELECT} WHERE id = ?"), [id], Self::from_row)?;
        found.ok_or_else(|| invalid(format!("there is no message {}", anyy_text::one_line(id, 40))))
    }

    /// The newest first.
    pub fn list(db: &Connection, status: Option<Delivered>, limit: u32) -> Result<Vec<Self>> {
        let sql = format!("{SELECT} WHERE ?1 IS NULL OR status = ?1 ORDER BY seq DESC LIMIT ?2");
        db.all(&sql, params![status.map(Word), limit], Self::from_row)
    }

    /// The receipt once the message is sent or has met its first trouble, or as it stands after `patience`.
    pub async fn soon(runtime: &Runtime, id: &str, patience: Duration) -> Result<Self> {
        let (mut progress, deadline) = (super::progress(runtime), tokio::time::Instant::now() + patience);
        loop {
            let receipt = runtime.store().read(|db| Self::load(db, id))?;
            let is_known = receipt.status != Delivered::Queued || receipt.attempts > 0;
            if is_known || tokio::time::timeout_at(deadline, progress.changed()).await.is_err() {
                return Ok(receipt);
            }
        }
    }
}

/// One line, for the model.
impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, to, .. } = self;
        match self.status {
            Delivered::Queued => write!(f, "{id}: queued for {to}; it is kept until it can be delivered")?,
            Delivered::Sent => write!(f, "{id}: sent to {to}")?,
            Delivered::Failed => write!(f, "{id}: failed to reach {to}")?,
        }
        if !self.message_ids.is_empty() {
            write!(f, "; platform message id {}", self.message_ids.join(", "))?;
        }
        self.error.iter().try_for_each(|error| write!(f, "; reason: {error}"))
    }
}
