//! Methods that start, follow and stop work in a session.

use std::sync::Arc;

use anyhow::{Result, bail};
use anyy_models::ToolCall;
use anyy_protocol::{
    CallRequest, DecisionRequest, Env, Event, EventKind, SessionChoice, ToolEnd, TurnEnd, TurnRequest, TurnStatus,
};
use anyy_store::Query;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::approvals::{self, ByHand, Stage};
use crate::{
    Author, Builder, Caller, Input, Runtime, Session, TurnOptions, Watcher, blocking, children, invalid, turn,
};

pub(super) fn install(builder: &mut Builder) {
    builder
        .method("turn.run", run)
        .method("turn.send", send)
        .method("turn.retry", retry)
        .blocking_method("turn.stop", stop)
        .method("sessions.compact", compact)
        .blocking_method("sessions.create", |runtime, choice: SessionChoice| {
            runtime.store().write(|tx| runtime.choose_session(tx, choice))
        })
        .method("tools.call", call)
        .method("approvals.decide", decide)
        .method("events.watch", watch);
}

/// How the work that a request followed has ended.
#[derive(Serialize)]
struct Followed {
    session_id: String,
    #[serde(flatten)]
    end: TurnEnd,
    /// For a call outside a turn, the call's own end.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<ToolEnd>,
}

/// Passes a session's events on until the end that `is_ours` accepts. Other ends are held back, and with
/// `only_call` so are the events of the session's other calls.
async fn follow(
    caller: &Caller,
    mut watcher: Watcher,
    session_id: String,
    only_call: Option<&str>,
    is_ours: impl Fn(&TurnEnd) -> bool,
) -> Result<Followed> {
    let mut results: Vec<Arc<Event>> = Vec::new();
    loop {
        let event = next(caller, &mut watcher).await?;
        match &event.kind {
            EventKind::TurnEnd(end) if event.session_id == session_id && is_ours(end) => {
                caller.send(&event).await;
                let result = results.iter().rev().find_map(|event| match &event.kind {
                    EventKind::ToolExecutionEnd(result) if end.tool_call_id.as_ref() == Some(&result.tool_call_id) => {
                        Some(result.clone())
                    }
                    _ => None,
                });
                return Ok(Followed { session_id, end: end.clone(), result });
            }
            EventKind::TurnEnd(_) => continue,
            kind if event.session_id == session_id && only_call.zip(call_of(kind)).is_some_and(|(a, b)| a != b) => {
                continue;
            }
            EventKind::ToolExecutionEnd(_) => {
                // A call's own end comes just before its turn_end, with little but other calls' ends between.
                results.drain(..results.len().saturating_sub(15));
                results.push(event.clone());
            }
            _ => {}
        }
        caller.send(&event).await;
    }
}

fn call_of(kind: &EventKind) -> Option<&str> {
    match kind {
        EventKind::ToolExecutionStart { tool_call_id, .. } | EventKind::ToolExecutionUpdate { tool_call_id, .. } => {
            Some(tool_call_id)
        }
        EventKind::ToolExecutionEnd(end) => Some(&end.tool_call_id),
        EventKind::ApprovalRequested { approval } => Some(&approval.tool_call_id),
        _ => None,
    }
}

async fn next(caller: &Caller, watcher: &mut Watcher) -> Result<Arc<Event>> {
    match caller.gone.run_until_cancelled(watcher.next()).await {
        Some(Some(event)) => Ok(event),
        Some(None) => bail!("this client fell too far behind with its events. The work goes on"),
        None => bail!("the client stopped listening"),
    }
}

/// An input that has been stored.
struct Sent {
    session_id: String,
    input_id: i64,
    watcher: Watcher,
}

impl Sent {
    fn new(runtime: &Runtime, tx: &Connection, session_id: String, input: Input, env: Option<Env>) -> Result<Self> {
        let watcher = runtime.watch(vec![session_id.clone()]);
        let input_id = runtime.submit(tx, &session_id, input)?.unwrap_or_default();
        runtime.lend_env(&session_id, env.map(Arc::new));
        Ok(Self { session_id, input_id, watcher })
    }

    /// Follows the turn that takes the input.
    async fn follow(self, caller: &Caller) -> Result<Followed> {
        follow(caller, self.watcher, self.session_id, None, |end| {
            end.tool_call_id.is_none() && end.last_input >= self.input_id
        })
        .await
    }
}

fn submit(runtime: &Runtime, request: TurnRequest, resumes: bool) -> Result<Sent> {
    let TurnRequest { session, text, attachments, toolsets, skills, attended, env } = request;
    if text.trim().is_empty() && attachments.is_empty() {
        return Err(invalid("the message is empty"));
    }
    let options = TurnOptions { toolsets, attended, resumes, ..TurnOptions::default() };
    let input = Input { attachments, skills, ..Input::message(Author::Owner, text, options) };
    runtime.store().write(|tx| Sent::new(runtime, tx, runtime.choose_session(tx, session)?.id, input, env))
}

async fn run(caller: Caller, request: TurnRequest) -> Result<Followed> {
    submit(&caller.runtime, request, false)?.follow(&caller).await
}

async fn send(caller: Caller, request: TurnRequest) -> Result<Value> {
    let Sent { session_id, input_id, .. } = submit(&caller.runtime, request, true)?;
    Ok(json!({ "session_id": session_id, "input_id": input_id }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InSession {
    session_id: String,
    env: Option<Env>,
}

/// Starts a turn that no message asks for, in a session that is at rest.
async fn start(caller: Caller, InSession { session_id, env }: InSession, compacts: bool) -> Result<Followed> {
    let runtime = &caller.runtime;
    let sent = runtime.store().write(|tx| {
        Session::load(tx, &session_id)?;
        if turn::exists(tx, &session_id)? {
            return Err(invalid("this session is working or waiting for an answer. Stop it first"));
        }
        let last = tx.value::<String>(
            "SELECT role FROM messages WHERE session_id = ? ORDER BY id DESC LIMIT 1",
            [&session_id],
        )?;
        let text = match last.as_deref() {
            _ if compacts => "",
            None => return Err(invalid("there is nothing to retry")),
            Some("user" | "tool") => "",
            Some(_) => "The user wants you to try their last request again.",
        };
        let options = TurnOptions { compacts, attended: true, ..TurnOptions::default() };
        Sent::new(runtime, tx, session_id, Input::message(Author::Runtime, text, options), env)
    });
    sent?.follow(&caller).await
}

async fn retry(caller: Caller, params: InSession) -> Result<Followed> {
    start(caller, params, false).await
}

async fn compact(caller: Caller, params: InSession) -> Result<Followed> {
    start(caller, params, true).await
}

fn stop(runtime: &Runtime, params: InSession) -> Result<Value> {
    let stopped = runtime.store().write(|tx| runtime.stop_turn(tx, &Session::load(tx, &params.session_id)?.id))?;
    Ok(json!({ "stopped": stopped }))
}

async fn call(caller: Caller, request: CallRequest) -> Result<Followed> {
    let CallRequest { session, name, arguments, toolsets, attended, wait, env } = request;
    let runtime = &caller.runtime;
    let session = runtime.store().write(|tx| runtime.choose_session(tx, session))?;
    let (id, session_id) = (ToolCall::new("", "").id, session.id.clone());
    let watcher = runtime.watch(vec![session_id.clone()]);
    let arguments = arguments.unwrap_or_else(|| json!({}));
    let call = ByHand { id: id.clone(), name, arguments, toolsets, attended, env: env.map(Arc::new) };
    let errand = runtime.begin_errand(&session_id, &id);
    let work = approvals::by_hand(runtime.clone(), session, call, errand.stop());
    let work = tokio::spawn(async move {
        let _errand = errand;
        work.await;
    });
    let is_ours =
        |end: &TurnEnd| end.tool_call_id.as_ref() == Some(&id) && !(wait && end.status == TurnStatus::Waiting);
    let followed = follow(&caller, watcher, session_id.clone(), Some(&id), is_ours).await;
    if wait && caller.gone.is_cancelled() {
        runtime.stop_errands(&session_id, Some(&id));
        // It may be just about to file its request.
        work.await?;
        approvals::withdraw(runtime, &session_id, &id)?;
    }
    followed
}

/// Records the answer, and follows whatever waited for it.
async fn decide(caller: Caller, request: DecisionRequest) -> Result<Followed> {
    let (runtime, id) = (caller.runtime.clone(), request.id.clone());
    let (row, line) = runtime.store().read(|db| {
        let row = approvals::load(db, &id)?;
        let line =
            if row.stage == Stage::Parked { children::waiting_line(db, &row.approval.session_id)? } else { Vec::new() };
        Ok((row, line))
    })?;
    let session_id = line.last().unwrap_or(&row.approval.session_id).clone();
    let watcher = runtime.watch(vec![session_id.clone(), row.approval.session_id.clone()]);
    blocking(move || runtime.decide(request, "rpc")).await?;
    if row.stage == Stage::Live {
        return Ok(Followed { session_id, end: TurnEnd::new(TurnStatus::Completed, "Answered."), result: None });
    }
    // An end that still lists the request was on its way before the answer.
    let is_ours = |end: &TurnEnd| {
        let concerned = match &end.tool_call_id {
            Some(call_id) => *call_id == row.approval.tool_call_id || line.len() > 1,
            None => row.stage == Stage::Parked,
        };
        concerned && !end.approvals.iter().any(|waiting| waiting.id == id)
    };
    follow(&caller, watcher, session_id, None, is_ours).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Watch {
    /// Empty for all. The empty id stands for the events that belong to no session.
    #[serde(default)]
    sessions: Vec<String>,
}

async fn watch(caller: Caller, Watch { sessions }: Watch) -> Result<()> {
    let mut watcher = caller.runtime.watch(sessions);
    if !caller.send(&Event { kind: EventKind::Watching, session_id: String::new() }).await {
        return Err(invalid("events need a WebSocket"));
    }
    while caller.send(&*next(&caller, &mut watcher).await?).await {}
    Ok(())
}
