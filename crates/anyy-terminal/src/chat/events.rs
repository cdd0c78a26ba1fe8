//! What the chat does with news from the gateway.

use std::time::Instant;

use anyhow::Result;
use anyy_protocol::{Event, EventKind, TurnEnd, TurnStatus};
use anyy_text::one_line;
use serde_json::Value;

use super::Chat;
use super::link::{News, Purpose};
use crate::line::{DIM, MAGENTA, PLAIN, RED, YELLOW, line, paragraphs};

impl Chat {
    pub(super) async fn hear(&mut self, news: News) -> Result<()> {
        match news {
            News::Event(event) => return self.event(*event).await,
            News::Notice(text) => {
                self.view.block(paragraphs(PLAIN, &text, &line(MAGENTA, "▌ "), self.view.width()));
            }
            News::Reply(Purpose::Work, Err(error)) if !self.in_turn => {
                (self.working, self.done) = (None, self.single_turn);
                return Err(error);
            }
            News::Reply(Purpose::Work, outcome) => self.end_elsewhere(outcome?)?,
            News::Reply(Purpose::Model, Ok(model)) => self.model = text(&model["model"]).to_owned(),
            News::Reply(Purpose::Model, Err(error)) => self.view.say(YELLOW, &format!("{error:#}")),
            // Completion can do without.
            News::Reply(Purpose::Tools, listing) => self.vocabulary.learn_tools(&listing.unwrap_or_default()),
            News::Reply(Purpose::Skills, listing) => self.vocabulary.learn_skills(&listing.unwrap_or_default()),
            News::Ended(outcome) => {
                self.view.abandon();
                (self.working, self.in_turn, self.done) = (None, false, self.single_turn);
                self.queued.clear();
                outcome?;
            }
        }
        Ok(())
    }

    /// Work in another session, whose request was answered here, has no events in this one.
    fn end_elsewhere(&mut self, outcome: Value) -> Result<()> {
        let session_id = text(&outcome["session_id"]).to_owned();
        if self.session.session_id.as_ref() != Some(&session_id) {
            let end: TurnEnd = serde_json::from_value(outcome)?;
            self.working = self.working.filter(|_| self.in_turn || !self.queued.is_empty());
            self.view.say(DIM, &format!("In session {session_id}: {}", one_line(&end.text, 500)));
        }
        Ok(())
    }

    async fn event(&mut self, Event { kind, session_id }: Event) -> Result<()> {
        // The first event can be a child agent's, but the end is always that of the turn which is followed.
        let tells_session = self.session.session_id.is_none() || matches!(kind, EventKind::TurnEnd(_));
        if self.single_turn && tells_session && !session_id.is_empty() {
            self.session.session_id = Some(session_id);
        }
        self.view.show(&kind, !self.in_turn);
        match kind {
            EventKind::TurnStart { model, .. } => {
                (self.model, self.in_turn) = (model, true);
                self.working.get_or_insert_with(Instant::now);
            }
            EventKind::Message { role, text } if role == "user" => {
                let ours = self.queued.iter().position(|queued| *queued == text).map(|at| self.queued.remove(at));
                // The prompt of a single turn is on the command line above.
                if ours.is_some() || !self.single_turn {
                    self.view.end_reply();
                    self.view.user_message(&text);
                }
            }
            EventKind::Notice { text } => self.view.say(YELLOW, &text),
            EventKind::Usage { model, context_used, context_tokens, .. } => {
                (self.model, self.context) = (model, Some((context_used, context_tokens)));
            }
            EventKind::ApprovalRequested { approval } => self.ask(*approval),
            EventKind::ApprovalDecided { approval_id, status } => self.settle(&approval_id, Some(status)),
            EventKind::TurnEnd(end) => return self.end_turn(end).await,
            _ => {}
        }
        Ok(())
    }

    async fn end_turn(&mut self, end: TurnEnd) -> Result<()> {
        let by_hand = end.tool_call_id.is_some();
        if by_hand && self.in_turn {
            return Ok(());
        }
        self.view.abandon();
        (self.working, self.in_turn, self.last_status) = (None, false, end.status);
        match end.status {
            TurnStatus::Failed if !by_hand => self.view.say(RED, &end.text),
            TurnStatus::Cancelled if !by_hand => self.view.say(DIM, "Stopped."),
            _ => {}
        }
        end.approvals.into_iter().for_each(|approval| self.ask(approval));
        if !self.single_turn {
            return Ok(());
        }
        self.done = end.status != TurnStatus::Waiting;
        // The request has no more to tell, and the answer may come from another surface.
        if self.done { Ok(()) } else { self.link.watch(self.session.session_id.clone()).await }
    }
}

/// A JSON string's text, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON list's items, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
