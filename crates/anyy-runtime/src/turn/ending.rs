//! Ending a turn, or parking it, in one transaction with all that follows from that.

use anyhow::Result;
use anyy_models::{Reply, Stop};
use anyy_protocol::{ApprovalStatus, EventKind, Origin, TurnEnd, TurnStatus};
use anyy_store::Query;

use super::{Step, Turn, row};
use crate::approvals::{self, Request, Stage};
use crate::history::Entry;
use crate::{Notice, Session, children};

const INTERRUPTED: &str = "The gateway stopped during this turn. Send a message to go on.";

/// Why a stretch of a turn is over.
pub(super) enum Ending {
    /// The model's last reply, which is not stored yet.
    Answer(Box<Reply>),
    /// The turn did what it was for without a reply.
    Done(String),
    /// For the owner: because of this new request, or one that was filed before.
    Waits(Option<Box<Request>>),
    Failed(String),
    Stopped,
}

impl Turn {
    pub(super) fn conclude(&mut self, ending: Ending) -> Result<()> {
        let request = match ending {
            Ending::Waits(request) => request,
            ending => return self.step(|step| step.end(ending)),
        };
        let end = self.step(|step| step.park(request.as_deref()))?;
        if let Some(request) = request {
            self.emit(approvals::pending_outcome(&request.approval).event());
            request.announce(&self.runtime)?;
        }
        end.into_iter().for_each(|end| self.emit(EventKind::TurnEnd(end)));
        Ok(())
    }
}

impl Step<'_> {
    /// Gives no end if there is already something to go on with. The driver then picks the turn up again.
    fn park(&mut self, request: Option<&Request>) -> Result<Option<TurnEnd>> {
        let (tx, id) = (self.tx, self.session_id);
        let session = Session::load(tx, id)?;
        if let Some(request) = request {
            request.file(self.runtime, tx, &session, Stage::Parked, false)?;
            self.state.asked_after_input = row::newest_input(tx)?;
        }
        self.save()?;
        let call_id = self.history.open_calls().first().map(|call| call.id.as_str()).unwrap_or_default();
        let blocked = match approvals::of_call(tx, id, call_id)? {
            Some(row) => row.approval.status == ApprovalStatus::Pending,
            None => children::are_blocked(tx, id, call_id)?,
        };
        let written_to = self.pending()?.iter().any(|(_, input)| input.is_from_a_person());
        let sql = "UPDATE turns SET waiting = 1 WHERE session_id = ? AND stopped_at_input IS NULL";
        if !blocked || written_to || tx.run(sql, [id])? == 0 {
            return Ok(None);
        }
        let end = self.complete(approvals::waiting_end(self.runtime.pending_approvals(tx, Some(id))?));
        self.tell_features(&session, &end)?;
        self.runtime.signal_progress();
        Ok(Some(end))
    }

    fn end(&mut self, ending: Ending) -> Result<()> {
        let (tx, id) = (self.tx, self.session_id);
        let session = Session::load(tx, id)?;
        let stopped_at = row::load(tx, id)?.and_then(|row| row.stopped_at_input);
        let was_stopped = matches!(ending, Ending::Stopped) && !self.state.abandoned;
        let end = match ending {
            Ending::Answer(reply) => {
                let end = match (reply.stop, reply.message.text.as_str()) {
                    (Stop::Refused, "") => TurnEnd::new(TurnStatus::Failed, "The model refused to answer."),
                    (_, text) => TurnEnd::new(TurnStatus::Completed, text),
                };
                self.add_reply(&session, *reply)?;
                end
            }
            Ending::Done(text) => TurnEnd::new(TurnStatus::Completed, text),
            Ending::Failed(why) => TurnEnd::new(TurnStatus::Failed, why),
            _ if was_stopped => TurnEnd::new(TurnStatus::Cancelled, "Stopped."),
            _ => TurnEnd::new(TurnStatus::Failed, INTERRUPTED),
        };
        if !self.history.open_calls().is_empty() {
            approvals::cancel_pending(self.runtime, tx, id)?;
            match was_stopped {
                true => self.cancel_calls(0, "it was not run, because the turn was stopped.")?,
                false => self.close_interrupted()?,
            }
        }
        // A turn that failed before it took its own message must not begin again with it.
        let covered = stopped_at
            .or((self.state.last_input == 0).then_some(i64::MAX).filter(|_| end.status == TurnStatus::Failed));
        let mut next = None;
        for (input_id, input) in self.pending()? {
            let outlives_crash = self.state.abandoned && !self.state.options.resumes && input.resumes();
            if next.is_none() && covered.is_some_and(|last| input_id <= last) && !outlives_crash {
                self.take(input_id, &input)?;
            } else {
                next = next.or(input.turn);
            }
        }
        if was_stopped {
            self.add(Entry::note("The user stopped this turn. Do not take it up again unless they ask."))?;
        }
        tx.run("DELETE FROM turns WHERE session_id = ?", [id])?;
        tx.run("UPDATE sessions SET updated_at = ? WHERE id = ?", (self.runtime.now_ms(), id))?;
        let end = self.complete(end);
        match next {
            Some(options) => row::begin(tx, id, options, false)?,
            None if session.origin == Origin::Child => drop(children::finish(self.runtime, tx, id, &end)?),
            None => {}
        }
        self.tell_features(&session, &end)?;
        self.announce(&session, &end)?;
        self.events.push(EventKind::TurnEnd(end));
        Ok(())
    }

    fn complete(&self, end: TurnEnd) -> TurnEnd {
        TurnEnd { artifacts: self.state.artifacts.clone(), last_input: self.state.last_input, ..end }
    }

    fn tell_features(&self, session: &Session, end: &TurnEnd) -> Result<()> {
        self.runtime.0.features.on_turn_end.iter().try_for_each(|hook| hook(self.runtime, self.tx, session, end))
    }

    /// Sends the owner an answer that nobody asked for, unless a surface shows it anyway.
    fn announce(&self, session: &Session, end: &TurnEnd) -> Result<()> {
        let shown = matches!(session.origin, Origin::Channel | Origin::Child) || self.runtime.is_watched(&session.id);
        let worth_sending = end.status != TurnStatus::Cancelled && !end.text.trim().is_empty();
        if self.state.options.announces && worth_sending && !shown && self.runtime.0.features.notifier.is_some() {
            let (address, session_id) = (session.address.clone(), Some(session.id.clone()));
            let notice = Notice {
                text: end.text.clone(),
                address,
                session_id,
                artifacts: end.artifacts.clone(),
                ..Notice::default()
            };
            self.runtime.notify(self.tx, notice)?;
        }
        Ok(())
    }
}
