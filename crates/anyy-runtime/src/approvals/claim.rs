//! Turning an answer into a result, with at most one run.

use anyhow::{Context, Result, ensure};
use anyy_policy::{Grant, Offer, Status, ToolsetList};
use anyy_protocol::ApprovalStatus;
use anyy_store::Query;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Row, Stage};
use crate::call::{Outcome, Scope};
use crate::{Output, Plan, plans};

/// The stored call, which is all that a replay runs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Replay {
    pub tool: String,
    pub arguments: Value,
    pub toolsets: ToolsetList,
    pub plan_id: String,
    pub plan: Plan,
    /// What a lasting approval saves.
    pub grant: Option<Grant>,
    pub offer: Offer,
}

/// Proof that the owner approved exactly this plan, and that nobody has run it. Only this module can make one, it
/// cannot be copied or read from JSON, and running it uses it up.
pub(crate) struct Claim {
    approval_id: String,
    call_id: String,
    by: String,
    replay: Replay,
}

impl Claim {
    /// The request's id, the call's id, who approved it, and the call.
    pub fn into_parts(self) -> (String, String, String, Replay) {
        (self.approval_id, self.call_id, self.by, self.replay)
    }
}

pub(super) fn stored_replay(db: &Connection, id: &str) -> Result<Replay> {
    let row = db.one("SELECT replay, replay_hash FROM approvals WHERE id = ? AND replay NOT NULL", [id], |row| {
        row.try_into()
    })?;
    let (text, hash): (String, String) = row.context("the request holds no call")?;
    ensure!(blake3::hash(text.as_bytes()).to_string() == hash, "the stored plan is not the one that was shown");
    Ok(serde_json::from_str(&text)?)
}

fn claim(tx: &Connection, row: &Row) -> Result<Claim> {
    let id = &row.approval.id;
    let sql = "UPDATE approvals SET stage = 'claimed' WHERE id = ? AND status = 'approved' AND stage IN ('parked', 'detached')";
    ensure!(tx.run(sql, [id])? == 1, "request {id} has already been run");
    let by = format!("owner ({})", row.decided_by.as_deref().unwrap_or_default());
    Ok(Claim {
        approval_id: id.clone(),
        call_id: row.approval.tool_call_id.clone(),
        by,
        replay: stored_replay(tx, id)?,
    })
}

impl Scope {
    /// The outcome of a request that has its answer. An approved call runs now.
    pub async fn carry_out(&self, row: &Row) -> Outcome {
        let approval = &row.approval;
        let because = row.reply.as_ref().map(|reason| format!(" Their reason: {reason}")).unwrap_or_default();
        let output = match approval.status {
            _ if row.stage == Stage::Claimed => {
                self.runtime.store().read(|db| interrupted(db, &approval.tool_call_id)).unwrap_or_else(Into::into)
            }
            ApprovalStatus::Approved => match self.runtime.store().write_durably(|tx| claim(tx, row)) {
                Ok(claim) => return self.replay(claim).await,
                Err(error) => error.into(),
            },
            ApprovalStatus::Answered => Output::text(row.reply.clone().unwrap_or_default()),
            ApprovalStatus::Denied if approval.question.is_some() => {
                Output::with_status(Status::Cancelled, format!("the user declined to answer.{because}"))
            }
            ApprovalStatus::Denied => {
                let text = format!("the user denied it, and nothing was done. Do not try it another way.{because}");
                Output::with_status(Status::Unauthorized, text)
            }
            ApprovalStatus::Expired => {
                Output::with_status(Status::Timeout, "the request expired unanswered, and nothing was done.")
            }
            ApprovalStatus::Pending | ApprovalStatus::Cancelled => {
                Output::with_status(Status::Cancelled, "the request was withdrawn.")
            }
        };
        self.announce(&approval.tool_call_id, &approval.tool_name, &approval.arguments);
        let mut trace = self.trace(&approval.tool_call_id, &approval.tool_name);
        (trace.arguments, trace.summary, trace.by) =
            (approval.arguments.clone(), approval.plan.summary.clone(), row.decided_by.clone());
        self.conclude(trace, output).of_approval(&approval.id)
    }
}

/// The result of a call that was running when the gateway died. It is never run again.
pub(crate) fn interrupted(db: &Connection, call_id: &str) -> Result<Output> {
    Ok(match plans::applied_by(db, call_id)? {
        Some((plan_id, headline)) => {
            Output::text(format!("The gateway was interrupted, but only after this was done: {headline}"))
                .meta("plan_id", plan_id)
        }
        None => Output::error(
            "Interrupted, outcome unknown: the gateway stopped during this call. It was not run again. \
             Check what happened before you repeat it.",
        )
        .meta("outcome", "unknown"),
    })
}
