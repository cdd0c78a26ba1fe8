//! Putting a request before the owner.

use std::time::Duration;

use anyhow::Result;
use anyy_policy::{Offer, Status};
use anyy_protocol::{Approval, ApprovalStatus, EventKind, PlanView, Question, TurnEnd, TurnStatus};
use anyy_store::{Json, Query, Word, new_id};
use rusqlite::{Connection, params};
use serde_json::json;

use super::claim::Replay;
use super::{Stage, load, settle};
use crate::call::{Ask, Outcome, Prepared, Trace};
use crate::session::lineage;
use crate::{Call, Notice, Output, Runtime, Session, blocking, plans};

/// A request that is ready to be filed.
pub(crate) struct Request {
    pub approval: Approval,
    /// JSON.
    replay: Option<String>,
}

impl Prepared {
    /// The plan as the owner and the hook see it.
    pub async fn view(&self) -> Result<PlanView> {
        let (call, plan) = (&self.call, &self.plan);
        let mask = |text: &String| call.settings.masker().mask(text).into_owned();
        let mut changes = match (plan.changes.clone(), &plan.site) {
            (_, Some(site)) => site.preview.clone(),
            (Some(set), None) => {
                let (runtime, settings, session) = (call.runtime.clone(), call.settings.clone(), call.session.clone());
                Some(blocking(move || Ok(plans::preview(&runtime, &settings, &session, &set))).await?)
            }
            (None, None) => None,
        };
        let mut forecast = plan.forecast.clone();
        let previews = forecast.iter_mut().chain(&mut changes);
        previews.flat_map(|preview| &mut preview.files).for_each(|file| file.diff = mask(&file.diff));
        let mut details: Vec<_> = plan.details.iter().map(|(label, value)| (label.clone(), mask(value))).collect();
        if details.is_empty() && changes.is_none() && plan.facts.command.is_none() && plan.question.is_none() {
            // Nothing else shows what the call does, so none of its arguments may be left out.
            details.push(("Arguments".to_owned(), mask(&self.arguments.to_string())));
        }
        details.extend(call.session.host.clone().filter(|_| plan.site.is_some()).map(|host| ("Host".to_owned(), host)));
        let runs = plan.facts.command.is_some() && !plan.facts.rehearsed;
        let undo = match &changes {
            Some(_) => "yes, with `anyy undo`",
            None if call.tool.risk == crate::Risk::Read => "nothing to undo",
            None => "no",
        };
        Ok(PlanView {
            id: call.plan_id.clone(),
            summary: match &changes {
                Some(changes) if plan.summary.is_empty() => changes.headline(),
                _ => self.summary(),
            },
            risk: plan.facts.raised_risk.unwrap_or(call.tool.risk),
            details,
            command: plan.facts.command.as_ref().map(mask),
            directory: plan.facts.directory.clone(),
            access: runs.then_some(plan.facts.access),
            changes,
            forecast,
            undo: plan.undo.clone().unwrap_or_else(|| undo.to_owned()),
        })
    }

    pub async fn into_request(self: Box<Self>, ask: Ask) -> Result<Request> {
        let mut approval = draft(&self.call, self.view().await?, ask.reason, self.plan.question.clone());
        approval.arguments = self.call.scope.shown(&self.arguments);
        let session_only = if ask.offer == Offer::Session { ", for this session only" } else { "" };
        approval.grant = ask.grant.as_ref().map(|grant| format!("{grant}{session_only}"));
        approval.pending_status = self.call.tool.pending_status();
        let Self { call, arguments, plan, .. } = *self;
        let (tool, toolsets, plan_id) = (call.tool.name.clone(), call.toolsets(), call.plan_id);
        let replay = Replay { tool, arguments, toolsets, plan_id, grant: ask.grant, offer: ask.offer, plan };
        let replay = approval.question.is_none().then(|| serde_json::to_string(&replay)).transpose()?;
        Ok(Request { approval, replay })
    }
}

fn draft(call: &Call, plan: PlanView, reason: String, question: Option<Question>) -> Approval {
    let mask = |text: &String| call.settings.masker().mask(text).into_owned();
    Approval {
        id: new_id("a"),
        status: ApprovalStatus::Pending,
        pending_status: Status::NeedsApproval,
        session_id: call.session.id.clone(),
        tool_call_id: call.id.clone(),
        tool_name: call.tool.name.clone(),
        arguments: json!({}),
        label: call.session.label(),
        reason: mask(&reason),
        plan,
        grant: None,
        question: question
            .map(|asked| Question { text: mask(&asked.text), choices: asked.choices.iter().map(mask).collect() }),
        created_at: call.runtime.now_ms(),
    }
}

impl Request {
    /// Stores the request, and queues a notice unless somebody is there to see it.
    pub fn file(
        &self,
        runtime: &Runtime,
        tx: &Connection,
        session: &Session,
        stage: Stage,
        attended: bool,
    ) -> Result<()> {
        let Self { approval, replay } = self;
        let hash = replay.as_ref().map(|text| blake3::hash(text.as_bytes()).to_string());
        tx.run(
            "INSERT INTO approvals (id, session_id, call_id, status, stage, in_turn, shown, replay, replay_hash, created_at)
             VALUES (?, ?, ?, 'pending', ?, ?4 = 'parked', ?, ?, ?, ?)",
            params![approval.id, session.id, approval.tool_call_id, Word(stage), Json(approval), replay, hash, approval.created_at],
        )?;
        let detail = json!({ "approval_id": approval.id, "summary": approval.plan.summary, "reason": approval.reason, "hash": hash });
        super::answer::audit(runtime, tx, approval, "requested", detail)?;
        let mut seen = attended;
        for id in lineage(tx, &session.id)? {
            seen |= runtime.is_watched(&id) && crate::turn::is_attended(tx, &id)?;
        }
        if !seen && runtime.0.features.notifier.is_some() {
            let notice = Notice {
                text: approval.to_string(),
                address: session.address.clone(),
                session_id: Some(session.id.clone()),
                key: Some(format!("approval:{}", approval.id)),
                approval: Some(approval.clone()),
                ..Notice::default()
            };
            runtime.notify(tx, notice)?;
        }
        Ok(())
    }

    /// Tells surfaces, once the request is stored.
    pub fn announce(&self, runtime: &Runtime) -> Result<()> {
        let sessions = runtime.store().read(|db| lineage(db, &self.approval.session_id))?;
        runtime.emit_to(&sessions, EventKind::ApprovalRequested { approval: Box::new(self.approval.clone()) });
        Ok(())
    }
}

/// The result of a call whose request has no answer yet.
pub(crate) fn pending_outcome(approval: &Approval) -> Outcome {
    let text = match approval.question {
        Some(_) => format!("the user has not answered yet (request {}).", approval.id),
        None => format!(
            "{}. Nothing has been done: request {} waits for the user, and a note will tell you the outcome. Do not repeat the call.",
            approval.plan.summary, approval.id
        ),
    };
    let output = Output::with_status(approval.pending_status, text).meta("plan_id", approval.plan.id.clone());
    Outcome::plain(Trace::bare(&approval.tool_call_id, &approval.tool_name, None), output).of_approval(&approval.id)
}

/// The end of a turn or call that waits for these requests.
pub(crate) fn waiting_end(approvals: Vec<Approval>) -> TurnEnd {
    let advice = approvals.iter().map(|Approval { id, question, .. }| match question {
        Some(_) => format!("Waiting for your answer: anyy approvals answer {id} TEXT"),
        None => format!("Waiting for your approval: anyy approvals approve {id} (or deny {id})"),
    });
    TurnEnd { text: advice.collect::<Vec<_>>().join("\n"), approvals, ..TurnEnd::new(TurnStatus::Waiting, "") }
}

/// Asks on behalf of a tool that is running, and waits for the answer.
pub(crate) async fn ask_live(call: &Call, question: Question, patience: Duration) -> Result<Option<String>> {
    /// Withdraws the question however the wait ends, also if the tool is dropped.
    struct Open<'a>(&'a Runtime, &'a str);
    impl Drop for Open<'_> {
        fn drop(&mut self) {
            let withdrawn = self.0.store().write(|tx| {
                super::answer::close(self.0, tx, &load(tx, self.1)?, ApprovalStatus::Cancelled, None, "anyy")?;
                settle(tx, self.1)
            });
            withdrawn.unwrap_or_else(|error| tracing::warn!("cannot withdraw a question: {error:#}"));
        }
    }

    let (runtime, summary) = (&call.runtime, anyy_text::one_line(&call.settings.masker().mask(&question.text), 300));
    let (details, command, directory, access, changes, forecast) = Default::default();
    let (id, risk, undo) = (call.plan_id.clone(), call.tool.risk, "nothing to undo".to_owned());
    let view = PlanView { id, summary, risk, details, command, directory, access, changes, forecast, undo };
    let request = Request { approval: draft(call, view, "it is a question".to_owned(), Some(question)), replay: None };
    let mut changes = runtime.progress();
    runtime.store().write(|tx| request.file(runtime, tx, &call.session, Stage::Live, false))?;
    let open = Open(runtime, &request.approval.id);
    request.announce(runtime)?;
    let answered = async {
        loop {
            let row = runtime.store().read(|db| load(db, open.1))?;
            match row.approval.status {
                ApprovalStatus::Pending => changes.changed().await?,
                status => return Ok(row.reply.filter(|_| status == ApprovalStatus::Answered)),
            }
        }
    };
    tokio::time::timeout(patience, answered).await.unwrap_or(Ok(None))
}
