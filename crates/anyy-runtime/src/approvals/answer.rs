//! The owner's answer, and the other ways in which a request stops waiting.

use std::sync::Arc;

use anyhow::{Result, bail};
use anyy_policy::Offer;
use anyy_protocol::{Approval, ApprovalStatus, Decision, DecisionRequest, EventKind, GrantSpan};
use anyy_store::{Query, Word, audit};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::claim::stored_replay;
use super::{Row, Stage, detached, load, select};
use crate::session::lineage;
use crate::{Runtime, Session, grants, invalid};

/// How long a request waits, in milliseconds: a week.
const LIFETIME: i64 = 7 * 86_400_000;
const MAX_REPLY_CHARS: usize = 100_000;

impl Runtime {
    /// Records the owner's answer and acts on it. `by` names the surface or the person, for the audit log. The caller
    /// must have made sure that it is the owner who answers.
    pub fn decide(&self, request: DecisionRequest, by: &str) -> Result<Approval> {
        expire(self)?;
        let DecisionRequest { id, decision, scope, text, env } = request;
        let text = text.filter(|text| !text.trim().is_empty());
        if text.as_ref().is_some_and(|text| anyy_text::exceeds(text, MAX_REPLY_CHARS)) {
            return Err(invalid(format!("an answer has at most {MAX_REPLY_CHARS} characters")));
        }
        self.store().write_durably(|tx| {
            let row = load(tx, &id)?;
            match row.approval.status {
                ApprovalStatus::Pending => {}
                ApprovalStatus::Expired => bail!("request {id} has expired, and nothing was done"),
                status => bail!("request {id} was already {status}"),
            }
            let status = match (decision, &row.approval.question, &text) {
                (Decision::Deny, ..) => ApprovalStatus::Denied,
                (Decision::Approve, None, _) => ApprovalStatus::Approved,
                (_, Some(_), Some(_)) => ApprovalStatus::Answered,
                (_, Some(_), None) => {
                    return Err(invalid(format!("request {id} is a question: `anyy approvals answer {id} TEXT`")));
                }
                (Decision::Answer, None, _) => {
                    return Err(invalid(format!("request {id} is no question. Approve or deny it")));
                }
            };
            if status == ApprovalStatus::Approved && scope != GrantSpan::Once {
                self.grant(tx, &row.approval, scope)?;
            }
            let env = env.map(Arc::new);
            close(self, tx, &row, status, text.as_deref(), by)?;
            act_on(self, tx, &row, env)?;
            Ok(Approval { status, ..row.approval })
        })
    }

    fn grant(&self, tx: &Connection, approval: &Approval, span: GrantSpan) -> Result<()> {
        let replay = stored_replay(tx, &approval.id)?;
        let grant = replay.grant.ok_or_else(|| {
            invalid(format!("request {} can only be approved once: {}", approval.id, approval.reason))
        })?;
        let span = if replay.offer == Offer::Session { GrantSpan::Session } else { span };
        grants::save(self, tx, &Session::load(tx, &approval.session_id)?, span, &grant)
    }
}

/// Sets going whatever waited for the answer.
fn act_on(runtime: &Runtime, tx: &Connection, row: &Row, env: Option<Arc<anyy_protocol::Env>>) -> Result<()> {
    match row.stage {
        Stage::Parked => runtime.wake(tx, &row.approval.session_id, env)?,
        Stage::Detached => detached::resume(runtime, row.approval.id.clone(), env),
        _ => runtime.signal_progress(),
    }
    Ok(())
}

/// Gives a pending request its final status.
pub(super) fn close(
    runtime: &Runtime,
    tx: &Connection,
    row: &Row,
    status: ApprovalStatus,
    reply: Option<&str>,
    by: &str,
) -> Result<()> {
    let approval = &row.approval;
    // A number picks one of a question's choices, unless it is one of them.
    let choices = approval.question.as_ref().map(|question| question.choices.as_slice()).unwrap_or_default();
    let numbered = reply.map(str::trim).filter(|text| !choices.iter().any(|choice| choice == text));
    let chosen = numbered.and_then(|text| choices.get(text.parse::<usize>().ok()?.checked_sub(1)?));
    let reply = chosen.map(String::as_str).or(reply);
    let sql = "UPDATE approvals SET status = ?, reply = ?, decided_by = ?, decided_at = ? WHERE id = ? AND status = 'pending'";
    if tx.run(sql, params![Word(status), reply, by, runtime.now_ms(), approval.id])? == 0 {
        return Ok(());
    }
    if matches!(status, ApprovalStatus::Denied | ApprovalStatus::Expired) && approval.question.is_none() {
        grants::suspend(tx, &approval.session_id)?;
    }
    if let Some(answer) = reply.filter(|_| chosen.is_none()) {
        crate::outside::vouch_for_named(tx, &approval.session_id, answer)?;
    }
    let detail = json!({ "approval_id": approval.id, "by": by, "summary": approval.plan.summary });
    audit(runtime, tx, approval, &status.to_string(), detail)?;
    runtime.emit_to(
        &lineage(tx, &approval.session_id)?,
        EventKind::ApprovalDecided { approval_id: approval.id.clone(), status },
    );
    Ok(())
}

pub(super) fn audit(runtime: &Runtime, tx: &Connection, approval: &Approval, event: &str, detail: Value) -> Result<()> {
    let (session_id, tool) = (Some(approval.session_id.as_str()), Some(approval.tool_name.as_str()));
    audit::append(tx, &audit::Entry { at: runtime.now_ms(), category: "approval", event, session_id, tool, detail })
}

/// Takes the owner's next message as the answer to the question that their turn is parked on.
pub(crate) fn answer_question(runtime: &Runtime, tx: &Connection, row: &Row, text: &str) -> Result<()> {
    close(runtime, tx, row, ApprovalStatus::Answered, Some(text), "message")
}

/// Withdraws the request that a stopped turn was parked on. One that was approved a moment before does not run either.
pub(crate) fn cancel_pending(runtime: &Runtime, tx: &Connection, session_id: &str) -> Result<()> {
    for row in select(tx, "session_id = ? AND stage = 'parked'", [session_id])? {
        close(runtime, tx, &row, ApprovalStatus::Cancelled, None, "anyy")?;
        super::settle(tx, &row.approval.id)?;
    }
    Ok(())
}

/// Withdraws the request of a call that nobody waits for any more.
pub(crate) fn withdraw(runtime: &Runtime, session_id: &str, call_id: &str) -> Result<()> {
    runtime.store().write(|tx| {
        let pending = "session_id = ? AND call_id = ? AND stage = 'detached' AND status = 'pending'";
        select(tx, pending, [session_id, call_id])?.iter().try_for_each(|row| {
            close(runtime, tx, row, ApprovalStatus::Cancelled, None, "anyy")?;
            act_on(runtime, tx, row, None)
        })
    })
}

/// Ends the requests that have waited too long.
pub(crate) fn expire(runtime: &Runtime) -> Result<()> {
    runtime.store().write(|tx| {
        let overdue = "stage != 'settled' AND status = 'pending' AND created_at < ?";
        select(tx, overdue, [runtime.now_ms() - LIFETIME])?.iter().try_for_each(|row| {
            close(runtime, tx, row, ApprovalStatus::Expired, None, "anyy")?;
            act_on(runtime, tx, row, None)
        })
    })
}
