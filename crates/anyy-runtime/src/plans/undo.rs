//! The `plans.undo` method.

use anyhow::{Context, Result, anyhow, bail};
use anyy_host::changes::{ApplyError, ChangeSet};
use anyy_store::{Json, Query, new_id};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::record::Record;
use super::timeline::{self, Which};
use crate::Runtime;

/// Held from choosing a plan until it is marked, so that two undos at once take back two plans.
#[derive(Default)]
struct Undoing(Mutex<()>);

/// Applies a plan's reversal as a plan of its own. Returns that as `plan`, and the plan that it took back as `undone`.
pub(super) fn undo(runtime: &Runtime, which: Which) -> Result<Value> {
    let undoing = runtime.state::<Undoing>();
    let _alone = undoing.0.lock();
    undo_by_id(runtime, which.id(runtime)?)
}

pub(crate) fn undo_by_id(runtime: &Runtime, id: String) -> Result<Value> {
    let plan = timeline::load(runtime, &id)?;
    let field = |name: &str| plan[name].as_str().map(str::to_owned);
    match plan["status"].as_str() {
        Some("undone") => bail!("plan {id} has already been undone"),
        Some("expired") => bail!("plan {id} has expired; `undo` in config.yaml sets how much is kept"),
        _ => {}
    }
    let both =
        |undo: &str| Ok(json!({"plan": timeline::load(runtime, undo)?, "undone": timeline::load(runtime, &id)?}));
    if let Some(host) = field("host") {
        let session_id = field("session_id");
        let undoing = crate::hosts::undo(runtime, &host, session_id.as_deref(), &id);
        return both(&tokio::runtime::Handle::current().block_on(undoing)?);
    }
    let query = "SELECT changes FROM plan_contents WHERE plan_id = ?";
    let set = runtime.store().scan(|db| db.value::<Json<ChangeSet>>(query, [&id]))?;
    let reversal = set.context("the plan has just expired")?.0.reversal();
    let record = Record {
        id: new_id("p"),
        workspace: field("workspace").unwrap_or_default().into(),
        session_id: field("session_id"),
        call_id: None,
        tool: "undo".to_owned(),
        summary: format!("undo {id}"),
        undoes: Some(id.clone()),
    };
    let preview = super::preview_in(runtime, &runtime.settings(), &record.workspace, &reversal);
    super::carry_out(runtime, &record, &reversal, &preview).map_err(|error| match error {
        ApplyError::Stale(_) => anyhow!("plan {id} was not undone, because {error}. Nothing was touched."),
        ApplyError::Failed(error) => error.context(format!("plan {id} was not undone")),
    })?;
    both(&record.id)
}
