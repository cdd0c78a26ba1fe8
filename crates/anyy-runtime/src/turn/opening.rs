//! Picking a turn up: what becomes of the calls that it left open.

use anyhow::Result;
use anyy_policy::Status;
use anyy_protocol::{ApprovalStatus, EventKind};

use super::{Step, Turn};
use crate::approvals::{self, Row, Stage};
use crate::call::{Outcome, Trace};
use crate::{Author, Input, Output, children};

/// What a stretch of a turn starts with.
pub(super) enum Opening {
    /// No call is open.
    Clear,
    /// The first open call has the owner's answer.
    Answered(Box<Row>),
    /// The first open call waits for its children.
    Joining,
    StillWaiting,
}

impl Turn {
    pub(super) fn open(&mut self) -> Result<Opening> {
        if self.history.open_calls().is_empty() {
            return Ok(Opening::Clear);
        }
        self.step(|step| {
            let opening = step.open()?;
            step.save()?;
            Ok(opening)
        })
    }
}

impl Step<'_> {
    fn open(&mut self) -> Result<Opening> {
        let (tx, call) = (self.tx, &self.history.open_calls()[0]);
        let message = self.pending()?.into_iter().find(|(_, input)| input.is_from_a_person());
        let request = approvals::of_call(tx, self.session_id, &call.id)?.filter(|row| row.stage == Stage::Parked);
        let (first, input) = match (request, message) {
            (Some(row), _) if row.approval.status != ApprovalStatus::Pending => {
                return Ok(Opening::Answered(Box::new(row)));
            }
            (Some(_), None) => return Ok(Opening::StillWaiting),
            (Some(row), Some((id, input))) if row.approval.question.is_some() && self.answers(id, &input) => {
                approvals::answer_question(self.runtime, tx, &row, &input.text)?;
                self.claim(id, &input)?;
                self.state.options.attended = input.turn.is_some_and(|options| options.attended);
                return self.open();
            }
            (Some(row), Some((_, input))) => {
                approvals::detach(tx, &row.approval.id)?;
                let text = format!("Request {} still waits for you: {}", row.approval.id, row.approval.plan.summary);
                self.events.push(EventKind::Notice { text });
                (approvals::pending_outcome(&row.approval), input)
            }
            (None, message) if children::are_joined_by(tx, self.session_id, &call.id)? => match message {
                Some((_, input)) if children::are_blocked(tx, self.session_id, &call.id)? => {
                    let output = children::release(self.runtime, tx, self.session_id, &call.id)?;
                    (Outcome::plain(Trace::bare(&call.id, &call.name, None), output), input)
                }
                _ => return Ok(Opening::Joining),
            },
            (None, _) => {
                self.close_interrupted()?;
                return Ok(Opening::Clear);
            }
        };
        // The person wrote instead of answering, so the turn goes on as theirs.
        self.add(first.entry())?;
        self.cancel_calls(1, "it was not run, because the user wrote first.")?;
        self.state.options = input.turn.unwrap_or_default();
        Ok(Opening::Clear)
    }

    fn answers(&self, id: i64, input: &Input) -> bool {
        let is_plain_text = !input.text.trim().is_empty() && input.attachments.is_empty();
        input.author == Author::Owner && id > self.state.asked_after_input && is_plain_text
    }

    /// Closes calls that were open when the gateway died. Only the first can have had an effect.
    pub(super) fn close_interrupted(&mut self) -> Result<()> {
        let Some(call) = self.history.open_calls().first() else { return Ok(()) };
        let tool = self.runtime.builtin(&call.name).map(|tool| tool.descriptor().clone());
        let mut outcome =
            Outcome::plain(Trace::bare(&call.id, &call.name, tool), approvals::interrupted(self.tx, &call.id)?);
        if let Some(row) = approvals::of_call(self.tx, self.session_id, &call.id)? {
            outcome.trace.summary = row.approval.plan.summary;
            outcome = outcome.of_approval(&row.approval.id);
        }
        outcome.record(self.runtime, self.tx, self.session_id)?;
        self.add(outcome.entry())?;
        self.cancel_calls(1, "it was not run, because the gateway stopped during the call before it.")
    }

    /// Closes the open calls from `first` on, none of which has begun.
    pub(super) fn cancel_calls(&mut self, first: usize, why: &str) -> Result<()> {
        self.history.open_calls().iter().skip(first).try_for_each(|call| {
            let output = Output::with_status(Status::Cancelled, why);
            self.add(Outcome::plain(Trace::bare(&call.id, &call.name, None), output).entry())
        })
    }
}
