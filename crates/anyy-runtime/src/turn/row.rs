//! The row that says that a session is in a turn, and how far it has come.

use anyhow::Result;
use anyy_store::{Json, Query};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::TurnOptions;

/// What a turn must remember across a wait or a crash.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub options: TurnOptions,
    pub steps: u32,
    pub tokens: u64,
    /// Ids of the artifacts that its tools made.
    pub artifacts: Vec<String>,
    pub has_attachment: bool,
    pub last_input: i64,
    /// The newest input when it last asked the owner. Only a later one can be the answer.
    pub asked_after_input: i64,
    /// How often the gateway died under it.
    pub crashes: u32,
    /// It is being ended because of a crash, not because anyone stopped it.
    pub abandoned: bool,
}

pub(super) struct Row {
    pub state: State,
    pub waiting: bool,
    /// Set by a stop: the last input that it covers.
    pub stopped_at_input: Option<i64>,
}

impl State {
    pub fn save(&self, tx: &Connection, session_id: &str) -> Result<()> {
        tx.run("UPDATE turns SET state = ? WHERE session_id = ?", params![Json(self), session_id]).map(drop)
    }
}

pub(super) fn load(db: &Connection, session_id: &str) -> Result<Option<Row>> {
    db.one("SELECT state, waiting, stopped_at_input FROM turns WHERE session_id = ?", [session_id], |row| {
        let (Json(state), waiting, stopped_at_input) = row.try_into()?;
        Ok(Row { state, waiting, stopped_at_input })
    })
}

/// Starts a turn unless one is under way. With `wakes`, one that waits for the owner goes on.
pub(crate) fn begin(tx: &Connection, session_id: &str, options: TurnOptions, wakes: bool) -> Result<()> {
    let sql =
        "INSERT INTO turns (session_id, state) VALUES (?, ?) ON CONFLICT DO UPDATE SET waiting = waiting AND NOT ?";
    tx.run(sql, params![session_id, Json(State { options, ..State::default() }), wakes]).map(drop)
}

pub(crate) fn exists(db: &Connection, session_id: &str) -> Result<bool> {
    db.any("SELECT 1 FROM turns WHERE session_id = ?", [session_id])
}

/// Whether the session's turn was started by a surface that shows approvals.
pub(crate) fn is_attended(db: &Connection, session_id: &str) -> Result<bool> {
    Ok(load(db, session_id)?.is_some_and(|row| row.state.options.attended))
}

/// The id of the newest input of any session.
pub(super) fn newest_input(db: &Connection) -> Result<i64> {
    Ok(db.value("SELECT seq FROM sqlite_sequence WHERE name = 'inputs'", [])?.unwrap_or(0))
}

/// Marks the turn to be ended, together with the inputs so far. False if there is none.
pub(super) fn mark_stopped(tx: &Connection, session_id: &str) -> Result<bool> {
    let sql = "UPDATE turns SET waiting = 0, stopped_at_input = ? WHERE session_id = ?";
    Ok(tx.run(sql, params![newest_input(tx)?, session_id])? > 0)
}

/// Marks every running turn to be ended.
pub(crate) fn abandon_all(tx: &Connection) -> Result<()> {
    tx.run("UPDATE turns SET stopped_at_input = ? WHERE NOT waiting", [newest_input(tx)?]).map(drop)
}
