//! Calls that belong to no turn: those made by hand, and those approved after their turn went on.

use std::sync::Arc;

use anyhow::Result;
use anyy_policy::{Status, ToolsetList};
use anyy_protocol::{ApprovalStatus, Env, EventKind, Origin, TurnEnd, TurnStatus};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::claim::stored_replay;
use super::{Stage, load, pending_outcome, select, settle, waiting_end};
use crate::call::{Next, Outcome, Scope};
use crate::catalog::Toolbox;
use crate::{Input, Need, Runtime, Session, children};

/// A call that the owner typed, or that a client of `anyy mcp serve` sent.
pub(crate) struct ByHand {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    pub toolsets: Option<ToolsetList>,
    pub attended: bool,
    pub env: Option<Arc<Env>>,
}

/// Takes a call as far as it goes without the owner. It ends with a `turn_end` event that names it.
pub(crate) async fn by_hand(runtime: Runtime, session: Session, call: ByHand, stop: CancellationToken) {
    let (_busy, session_id) = (runtime.hold(), session.id.clone());
    let work = async {
        let scope = open(&runtime, session, call.toolsets.as_ref(), &call.name, call.env, stop).await;
        scope.announce(&call.id, &call.name, &call.arguments);
        match scope.prepare(&call.id, &call.name, Ok(call.arguments), true).await {
            Next::Over(outcome) => finish(&scope, *outcome, "The user called").await,
            Next::Run(prepared, by) => finish(&scope, prepared.run(by).await, "The user called").await,
            Next::Ask(prepared, ask) => {
                let request = prepared.into_request(ask).await?;
                runtime
                    .store()
                    .write(|tx| request.file(&runtime, tx, &scope.session(), Stage::Detached, call.attended))?;
                runtime.emit(&session_id, pending_outcome(&request.approval).event());
                request.announce(&runtime)?;
                Ok(waiting_end(vec![request.approval]))
            }
        }
    };
    end(&runtime, &session_id, call.id.clone(), work.await);
}

/// Acts on the answer to a request that no turn waits for.
pub(super) fn resume(runtime: &Runtime, id: String, env: Option<Arc<Env>>) {
    let (runtime, busy) = (runtime.clone(), runtime.hold());
    tokio::spawn(async move {
        let _busy = busy;
        // If the transaction that decided it failed, the request is still pending.
        let decided =
            runtime.store().read(|db| load(db, &id)).ok().filter(|row| row.approval.status != ApprovalStatus::Pending);
        let Some(row) = decided else { return };
        let (session_id, name) = (&row.approval.session_id, &row.approval.tool_name);
        let errand = runtime.begin_errand(session_id, &row.approval.tool_call_id);
        let work = async {
            let toolsets = runtime.store().read(|db| stored_replay(db, &id)).ok().map(|replay| replay.toolsets);
            let scope = open(&runtime, runtime.session(session_id)?, toolsets.as_ref(), name, env, errand.stop()).await;
            finish(
                &scope,
                scope.carry_out(&row).await,
                &format!("Request {id} was {}. It was for", row.approval.status),
            )
            .await
        };
        end(&runtime, session_id, row.approval.tool_call_id.clone(), work.await);
    });
}

async fn open(
    runtime: &Runtime,
    session: Session,
    toolsets: Option<&ToolsetList>,
    tool: &str,
    env: Option<Arc<Env>>,
    stop: CancellationToken,
) -> Scope {
    let settings = runtime.settings_for(env);
    let has_artifact = runtime.artifacts_of(&session.id, 1).is_ok_and(|found| !found.is_empty());
    let selection = runtime.select(&settings, &session, toolsets, has_artifact);
    let toolbox = Toolbox::load(runtime, &settings, &session, selection, Need::Tool(tool)).await;
    Scope::new(runtime, settings, session, toolbox, stop, None)
}

/// Records the outcome, and leaves the model a note of it for its next turn.
async fn finish(scope: &Scope, mut outcome: Outcome, lead_in: &str) -> Result<TurnEnd> {
    if outcome.joins {
        let (id, name) = (outcome.trace.id.clone(), outcome.trace.name.clone());
        outcome = match children::join(scope, outcome).await? {
            Some(joined) => joined,
            None => {
                let released = scope
                    .runtime
                    .store()
                    .write(|tx| children::release(&scope.runtime, tx, &scope.session().id, &id))?;
                scope.conclude(scope.trace(&id, &name), released)
            }
        };
    }
    let (runtime, session, end) = (&scope.runtime, scope.session(), &outcome.end);
    runtime.store().write(|tx| {
        outcome.record(runtime, tx, &session.id)?;
        if !matches!(session.origin, Origin::Call | Origin::Mcp) {
            let text = format!(
                "{lead_in} {}: {}\nResult ({}):\n{}",
                end.tool_name, outcome.trace.summary, end.status, end.content
            );
            runtime.submit(tx, &session.id, Input::note(anyy_text::ellipsis(&text, crate::inputs::MAX_CHARS)))?;
        }
        Ok(())
    })?;
    runtime.emit(&session.id, outcome.event());
    let status = match end.status {
        Status::Success => TurnStatus::Completed,
        Status::Cancelled => TurnStatus::Cancelled,
        _ => TurnStatus::Failed,
    };
    Ok(TurnEnd { artifacts: outcome.artifacts.clone(), ..TurnEnd::new(status, end.content.clone()) })
}

fn end(runtime: &Runtime, session_id: &str, call_id: String, end: Result<TurnEnd>) {
    let end = end.unwrap_or_else(|error| TurnEnd::new(TurnStatus::Failed, format!("{error:#}")));
    runtime.emit(session_id, EventKind::TurnEnd(TurnEnd { tool_call_id: Some(call_id), ..end }));
    crate::chores::run_if_due(runtime);
}

/// Deals with the requests that a dead gateway left, except those of turns, which recover their own.
pub(crate) fn recover(runtime: &Runtime) -> Result<()> {
    let left = "stage != 'settled' AND (stage = 'live' OR (stage != 'parked' AND status != 'pending' AND NOT in_turn))";
    for row in runtime.store().read(|db| select(db, left, []))? {
        match row.stage {
            Stage::Live => runtime.store().write(|tx| {
                super::answer::close(runtime, tx, &row, ApprovalStatus::Cancelled, None, "anyy")?;
                settle(tx, &row.approval.id)
            })?,
            _ => resume(runtime, row.approval.id, None),
        }
    }
    Ok(())
}
