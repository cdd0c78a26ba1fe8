//! Whatever waits for the owner: requests to act, and questions.
//!
//! A request is a row. Its `status` is the owner's answer, and its `stage` is how far that has been acted on: a turn
//! waits for it (`parked`), nothing does (`detached`), a running tool does (`live`), the replay has begun (`claimed`),
//! or the outcome is recorded (`settled`).

mod answer;
mod claim;
mod detached;
mod request;

pub(crate) use answer::{answer_question, cancel_pending, expire, withdraw};
use anyhow::Result;
use anyy_protocol::{Approval, ApprovalStatus};
use anyy_store::{Json, Query, Word};
pub(crate) use claim::{Claim, interrupted};
pub(crate) use detached::{ByHand, by_hand, recover};
pub(crate) use request::{Request, ask_live, pending_outcome, waiting_end};
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};

use crate::{Runtime, invalid};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Parked,
    Detached,
    Live,
    Claimed,
    Settled,
}

/// A row, without what a replay needs.
pub(crate) struct Row {
    pub approval: Approval,
    pub stage: Stage,
    /// The owner's reason or answer.
    pub reply: Option<String>,
    pub decided_by: Option<String>,
}

fn select(db: &Connection, filter: &str, values: impl Params) -> Result<Vec<Row>> {
    let sql = format!(
        "SELECT shown, status, stage, reply, decided_by FROM approvals WHERE {filter} ORDER BY created_at, rowid"
    );
    db.all(&sql, values, |row| {
        let (Json(shown), Word(status), Word(stage), reply, decided_by) = row.try_into()?;
        Ok(Row { approval: Approval { status, ..shown }, stage, reply, decided_by })
    })
}

pub(crate) fn load(db: &Connection, id: &str) -> Result<Row> {
    select(db, "id = ?", [id])?
        .pop()
        .ok_or_else(|| invalid(format!("there is no request {id}. `anyy approvals list` shows what waits")))
}

/// The request that a turn's call is parked on, or whose replay began.
pub(crate) fn of_call(db: &Connection, session_id: &str, call_id: &str) -> Result<Option<Row>> {
    Ok(select(db, "session_id = ? AND call_id = ? AND stage IN ('parked', 'claimed')", [session_id, call_id])?.pop())
}

/// Whether the session's turn has an answer that it has not acted on.
pub(crate) fn has_answer(db: &Connection, session_id: &str) -> Result<bool> {
    db.any("SELECT 1 FROM approvals WHERE session_id = ? AND stage = 'parked' AND status != 'pending'", [session_id])
}

/// Lets the turn go on without the answer.
pub(crate) fn detach(tx: &Connection, id: &str) -> Result<()> {
    tx.run("UPDATE approvals SET stage = 'detached', in_turn = 0 WHERE id = ?", [id]).map(drop)
}

pub(crate) fn settle(tx: &Connection, id: &str) -> Result<()> {
    tx.run("UPDATE approvals SET stage = 'settled', replay = NULL WHERE id = ?", [id]).map(drop)
}

/// Treats every approval that has been given as used.
pub(crate) fn spend_all(tx: &Connection) -> Result<()> {
    tx.run("UPDATE approvals SET stage = 'claimed' WHERE status = 'approved' AND stage != 'settled'", []).map(drop)
}

impl Runtime {
    /// One request, whatever its status.
    pub fn approval(&self, db: &Connection, id: &str) -> Result<Approval> {
        Ok(load(db, id)?.approval)
    }

    /// What waits for an answer, oldest first: everywhere, or in one session and its descendants.
    pub fn pending_approvals(&self, db: &Connection, session_id: Option<&str>) -> Result<Vec<Approval>> {
        let family = session_id.map(|id| crate::session::family(db, id)).transpose()?.map(Json);
        let filter =
            "stage != 'settled' AND status = ?1 AND (?2 IS NULL OR session_id IN (SELECT value FROM json_each(?2)))";
        Ok(select(db, filter, (Word(ApprovalStatus::Pending), family))?.into_iter().map(|row| row.approval).collect())
    }
}
