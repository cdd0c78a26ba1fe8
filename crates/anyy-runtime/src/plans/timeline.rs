//! The `plans.list` and `plans.get` methods.

use std::path::PathBuf;

use anyhow::{Context, Result};
use anyy_store::Query;
use rusqlite::params;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Runtime, invalid};

const COLUMNS: &str = "id, workspace, host, session_id, call_id, tool, summary, headline, status, undoes, created_at";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    workspace: Option<PathBuf>,
    session_id: Option<String>,
    /// The `next` of the page before.
    before: Option<String>,
    limit: Option<u32>,
}

/// Plans, newest first, and in `next` where the following page starts.
pub(super) fn list(runtime: &Runtime, page: List) -> Result<Value> {
    let limit = page.limit.unwrap_or(50).clamp(1, 500);
    let query = format!(
        "SELECT {COLUMNS} FROM plans
         WHERE status != 'applying' AND (?1 IS NULL OR workspace = ?1) AND (?2 IS NULL OR session_id = ?2)
           AND seq < ifnull((SELECT seq FROM plans WHERE id = ?3), 1 << 62)
         ORDER BY seq DESC LIMIT ?4"
    );
    let values = params![page.workspace.map(workspace_key), page.session_id, page.before, limit + 1];
    let mut plans = runtime.store().read(|db| db.objects(&query, values))?;
    let has_more = plans.len() > limit as usize;
    plans.truncate(limit as usize);
    let next = plans.last().filter(|_| has_more).map(|plan| plan["id"].clone());
    Ok(json!({"plans": plans, "next": next}))
}

/// A plan's id, or else the workspace whose latest plan is meant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Which {
    id: Option<String>,
    workspace: Option<PathBuf>,
}

impl Which {
    /// Undos are passed over, so that repeating goes further back.
    pub fn id(self, runtime: &Runtime) -> Result<String> {
        let workspace = match (self.id, self.workspace) {
            (Some(id), _) => return Ok(id),
            (None, Some(workspace)) => workspace_key(workspace),
            (None, None) => return Err(invalid("give the `id` of a plan, or a `workspace`")),
        };
        let query =
            "SELECT id FROM plans WHERE workspace = ? AND status = 'applied' AND undoes IS NULL ORDER BY seq DESC";
        let id = runtime.store().read(|db| db.value(query, [&workspace]))?;
        id.with_context(|| format!("nothing to undo in {workspace}; `anyy undo --list --all` shows other workspaces"))
    }
}

pub(super) fn get(runtime: &Runtime, which: Which) -> Result<Value> {
    load(runtime, &which.id(runtime)?)
}

/// One plan with its `preview` and `uncovered`, which are null once it has expired.
pub(super) fn load(runtime: &Runtime, id: &str) -> Result<Value> {
    let query = format!(
        r#"SELECT {COLUMNS}, preview AS "preview:json", uncovered AS "uncovered:json"
           FROM plans LEFT JOIN plan_contents ON plan_id = id WHERE id = ? AND status != 'applying'"#
    );
    let plan = runtime.store().read(|db| db.objects(&query, [id]))?.pop();
    plan.ok_or_else(|| invalid(format!("no plan {id} has been applied; see `anyy undo --list --all`")))
}

/// A workspace as the `plans` table names it.
fn workspace_key(workspace: PathBuf) -> String {
    workspace.canonicalize().unwrap_or(workspace).to_string_lossy().into_owned()
}
