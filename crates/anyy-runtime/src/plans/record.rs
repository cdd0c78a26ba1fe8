//! Writing a plan's rows.

use std::path::PathBuf;

use anyhow::{Context, Result};
use anyy_host::changes::{ChangeSet, Preview, Uncovered};
use anyy_store::{Json, Query};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Call, Input, Runtime};

/// Who changed files, and why.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub id: String,
    pub workspace: PathBuf,
    pub session_id: Option<String>,
    pub call_id: Option<String>,
    pub tool: String,
    pub summary: String,
    pub undoes: Option<String>,
}

impl Record {
    pub fn of(call: &Call, summary: &str) -> Self {
        Self {
            id: call.plan_id.clone(),
            workspace: call.session.workspace.clone(),
            session_id: Some(call.session.id.clone()),
            call_id: Some(call.id.clone()),
            tool: call.tool.name.clone(),
            summary: anyy_text::one_line(&call.settings.masker().mask(summary), 300),
            undoes: None,
        }
    }

    /// Stores the plan durably, and returns how many bytes it takes to keep.
    pub fn insert(
        &self,
        runtime: &Runtime,
        status: &str,
        set: &ChangeSet,
        preview: &Preview,
        uncovered: &[Uncovered],
    ) -> Result<u64> {
        runtime.store().write_durably(|tx| self.insert_in(runtime, tx, status, set, preview, uncovered))
    }

    pub fn insert_in(
        &self,
        runtime: &Runtime,
        tx: &Connection,
        status: &str,
        set: &ChangeSet,
        preview: &Preview,
        uncovered: &[Uncovered],
    ) -> Result<u64> {
        let (changes, shown) = (serde_json::to_string(set)?, serde_json::to_string(preview)?);
        let former = set.changes().iter().filter_map(|change| change.before.content());
        let bytes = former.map(|(_, size)| size).sum::<u64>() + (changes.len() + shown.len()) as u64;
        let Self { id, workspace, session_id, call_id, tool, summary, undoes } = self;
        let (workspace, headline, now) = (workspace.to_string_lossy(), preview.headline(), runtime.now_ms());
        tx.run(
            "INSERT INTO plans (id, workspace, session_id, call_id, tool, summary, headline, status, undoes, bytes,
                 created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![id, workspace, session_id, call_id, tool, summary, headline, status, undoes, bytes as i64, now],
        )?;
        tx.run("INSERT INTO plan_contents VALUES (?, ?, ?, ?)", params![id, Json(uncovered), shown, changes])?;
        Ok(bytes)
    }
}

/// Marks a plan as applied. If it is an undo, this also marks what it took back, and tells the audit log and the
/// model, which would otherwise go on from files that are no longer as it left them.
pub(super) fn complete(runtime: &Runtime, tx: &Connection, id: &str) -> Result<()> {
    // Undoing an undo brings back the plan before it, and so on down the chain.
    let mut next = Some(id.to_owned());
    for status in ["applied", "undone"].iter().cycle() {
        let Some(id) = next else { break };
        let update =
            "UPDATE plans SET status = iif(bytes = 0 AND ?1 = 'applied', 'expired', ?1) WHERE id = ?2 RETURNING undoes";
        next = tx.value(update, (status, id))?.flatten();
    }
    let row = tx.one("SELECT undoes, session_id, headline FROM plans WHERE id = ?", [id], |row| {
        <(Option<String>, Option<String>, String)>::try_from(row)
    })?;
    let (Some(undone), session_id, headline) = row.context("the plan has no record")? else { return Ok(()) };
    let detail = json!({"plan_id": id, "undoes": undone, "summary": headline});
    runtime.audit(tx, "file", "undo", session_id.as_deref(), detail)?;
    if let Some(session_id) = session_id
        && tx.any("SELECT 1 FROM sessions WHERE id = ?", [&session_id])?
    {
        let note = Input::note(format!("The user undid an earlier change. The undo did: {headline}"));
        // A host reports both its undo and its note of it.
        runtime.submit(tx, &session_id, Input { key: Some(format!("undo:{id}")), ..note })?;
    }
    Ok(())
}
