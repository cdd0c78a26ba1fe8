//! Approvals that last: who holds them, and which are in force.

use anyhow::Result;
use anyy_policy::Grant;
use anyy_protocol::GrantSpan;
use anyy_store::{Json, Query, new_id};
use rusqlite::{Connection, params};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rpc::NoParams;
use crate::session::{family, lineage};
use crate::{Audience, Runtime, Session, invalid};

/// Who keeps a grant that is given in `session`. A child's goes to its root, so it never has one that its parent
/// lacks. An automation's goes to its job, and a shared chat's stays in that chat. None crosses to another host.
fn holder(db: &Connection, session: &Session, span: GrantSpan) -> Result<String> {
    let root = crate::hosts::anchor(db, session)?;
    Ok(match (&session.job, span) {
        (Some(job), GrantSpan::Workspace) if root.parent_id.is_none() => format!("job:{job}"),
        (None, GrantSpan::Workspace) if session.audience == Audience::Owner => {
            let host = session.host.as_ref().map(|host| format!("{host}:")).unwrap_or_default();
            format!("workspace:{host}{}", session.workspace.display())
        }
        _ => format!("session:{}", root.id),
    })
}

pub(crate) fn in_force(db: &Connection, session: &Session) -> Result<Vec<Grant>> {
    let holders = [holder(db, session, GrantSpan::Session)?, holder(db, session, GrantSpan::Workspace)?];
    db.all("SELECT scope FROM grants WHERE holder IN (?, ?)", holders, |row| Ok(row.get::<_, Json<_>>(0)?.0))
}

/// After a refusal, the same thing put another way, or left to another agent, must not pass on a grant. This holds in
/// the session's whole tree, until each turn ends.
pub(crate) fn suspend(tx: &Connection, session_id: &str) -> Result<()> {
    let tree = family(tx, &lineage(tx, session_id)?.pop().unwrap_or_default())?;
    tx.run("UPDATE turns SET denied = 1 WHERE session_id IN (SELECT value FROM json_each(?))", [Json(tree)]).map(drop)
}

pub(crate) fn are_suspended(db: &Connection, session_id: &str) -> Result<bool> {
    db.any("SELECT 1 FROM turns WHERE session_id = ? AND denied", [session_id])
}

pub(crate) fn save(
    runtime: &Runtime,
    tx: &Connection,
    session: &Session,
    span: GrantSpan,
    grant: &Grant,
) -> Result<()> {
    let (id, holder) = (new_id("g"), holder(tx, session, span)?);
    if tx.run("INSERT OR IGNORE INTO grants VALUES (?, ?, ?, ?)", params![id, holder, Json(grant), runtime.now_ms()])?
        > 0
    {
        let detail = json!({ "grant_id": id, "holder": holder, "summary": grant.to_string() });
        runtime.audit(tx, "approval", "granted", Some(&session.id), detail)?;
    }
    Ok(())
}

pub(crate) fn list(runtime: &Runtime, _: NoParams) -> Result<Vec<Value>> {
    runtime.store().read(|db| {
        db.all("SELECT id, holder, scope, created_at FROM grants ORDER BY created_at, rowid", [], |row| {
            let (id, holder, Json(grant), at) = <(String, String, Json<Grant>, i64)>::try_from(row)?;
            Ok(json!({ "id": id, "holder": holder, "allows": grant.to_string(), "grant": grant, "created_at": at }))
        })
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Revoke {
    id: String,
}

pub(crate) fn revoke(runtime: &Runtime, Revoke { id }: Revoke) -> Result<()> {
    runtime.store().write_durably(|tx| {
        let revoked = tx.value::<Json<Grant>>("DELETE FROM grants WHERE id = ? RETURNING scope", [&id])?;
        let Json(grant) =
            revoked.ok_or_else(|| invalid(format!("there is no grant {id}. `anyy grants` lists them")))?;
        runtime.audit(tx, "approval", "revoked", None, json!({ "grant_id": id, "summary": grant.to_string() }))
    })
}
