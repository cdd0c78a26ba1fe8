//! Approvals and questions.
//!
//! An answer's key is first just a letter of the draft. It counts once it has stood alone for a moment, so neither a
//! sentence that starts with it nor a key that was on its way when the card appeared approves anything.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use anyy_protocol::{Approval, ApprovalStatus, Decision, DecisionRequest, GrantSpan};
use anyy_text::one_line;
use serde_json::json;

use super::Chat;
use crate::card::card;
use crate::line::{BOLD, DIM, Line, PLAIN, YELLOW, indent, line};
use crate::table::glossary;

/// Longer than the pause between two letters of a word.
const KEY_PAUSE: Duration = Duration::from_millis(400);
/// No key counts before a card has been up this long.
const READING_TIME: Duration = Duration::from_secs(1);

type Answer = (Decision, GrantSpan, Option<String>);

/// The answer that a key stands for.
fn answer_for(approval: &Approval, key: &str) -> Option<Answer> {
    if let Some(question) = &approval.question {
        let choice = question.choices.get(key.parse::<usize>().ok()?.checked_sub(1)?)?;
        return Some((Decision::Answer, GrantSpan::Once, Some(choice.clone())));
    }
    match key {
        "y" | "Y" | "1" => Some((Decision::Approve, GrantSpan::Once, None)),
        "2" if approval.grant.is_some() => Some((Decision::Approve, GrantSpan::Session, None)),
        "3" if approval.grant.is_some() => Some((Decision::Approve, GrantSpan::Workspace, None)),
        "n" | "N" => Some((Decision::Deny, GrantSpan::Once, None)),
        _ => None,
    }
}

fn headline(approval: &Approval) -> String {
    one_line(approval.question.as_ref().map_or(&approval.plan.summary, |question| &question.text), 200)
}

impl Chat {
    /// Queues a request. Cards are printed one at a time, so that a key always answers the last one printed.
    pub(super) fn ask(&mut self, approval: Approval) {
        if self.waiting.iter().all(|known| known.id != approval.id) {
            self.waiting.push_back(approval);
            if self.waiting.len() == 1 {
                self.show_card();
            }
        }
    }

    fn show_card(&mut self) {
        self.answer_at = None;
        let Some(approval) = self.waiting.front() else { return };
        self.view.end_reply();
        self.view.block(card(approval, self.view.width()));
        if !self.view.screen.is_live() {
            self.view.say(
                DIM,
                if approval.question.is_some() { "The next line answers." } else { "/approve or /deny answers." },
            );
        }
        self.card_shown = Instant::now();
    }

    /// Drops a request. It has a `status` if it was not answered here.
    pub(super) fn settle(&mut self, id: &str, status: Option<ApprovalStatus>) {
        let Some(at) = self.waiting.iter().position(|known| known.id == id) else { return };
        self.waiting.remove(at);
        if at == 0 {
            match status {
                Some(ApprovalStatus::Approved) => self.view.say(DIM, "Approved elsewhere."),
                Some(ApprovalStatus::Denied) => self.view.say(DIM, "Denied elsewhere."),
                Some(ApprovalStatus::Expired) => self.view.say(DIM, "The request has expired."),
                _ => {}
            }
            self.show_card();
        }
    }

    /// Called after each key. Only the first letter of a draft can be an answer.
    pub(super) fn consider_draft(&mut self, was_empty: bool) {
        let is_answer = was_empty && self.draft_answer().is_some();
        self.answer_at = is_answer.then(|| (Instant::now() + KEY_PAUSE).max(self.card_shown + READING_TIME));
    }

    fn draft_answer(&self) -> Option<(String, Answer)> {
        let approval = self.waiting.front()?;
        Some((approval.id.clone(), answer_for(approval, self.editor.text().trim())?))
    }

    /// Gives the answer that the draft stands for, if it does.
    pub(super) async fn answer_draft(&mut self) -> Result<bool> {
        self.answer_at = None;
        let Some((id, answer)) = self.draft_answer() else { return Ok(false) };
        self.editor.replace("");
        self.decide(id, answer).await.map(|()| true)
    }

    /// `/approve [ID]` and `/deny [ID] [REASON]`.
    pub(super) async fn decide_by_command(&mut self, decision: Decision, words: &str) -> Result<()> {
        let (first, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        let named = self.pending().await?.into_iter().find(|approval| approval.id == first);
        let (id, reason) = match named {
            Some(approval) => (approval.id, rest.trim()),
            None if decision == Decision::Approve && !words.is_empty() => {
                bail!("{first} is not waiting. See /approvals.")
            }
            None => {
                (self.waiting.front().context("Nothing in this session is waiting. See /approvals.")?.id.clone(), words)
            }
        };
        self.decide(id, (decision, GrantSpan::Once, (!reason.is_empty()).then(|| reason.to_owned()))).await
    }

    async fn decide(&mut self, id: String, (decision, scope, text): Answer) -> Result<()> {
        let said = match (decision, scope) {
            (Decision::Answer, _) => format!("Answered: {}", text.as_deref().unwrap_or_default()),
            (Decision::Deny, _) => "Denied.".to_owned(),
            (_, GrantSpan::Once) => "Approved.".to_owned(),
            (_, GrantSpan::Session) => "Approved, and allowed for this session.".to_owned(),
            (_, GrantSpan::Workspace) => {
                "Approved, and allowed in this workspace until `anyy grants revoke`.".to_owned()
            }
        };
        let request = DecisionRequest { id: id.clone(), decision, scope, text, env: Some(anyy_client::environment()) };
        self.start("approvals.decide", request).await?;
        self.view.say(DIM, &said);
        self.settle(&id, None);
        Ok(())
    }

    async fn pending(&mut self) -> Result<Vec<Approval>> {
        self.link.call("approvals.list", json!({})).await
    }

    /// `/approvals` lists what waits in any session, and `/approvals ID` brings one up.
    pub(super) async fn approvals(&mut self, id: &str) -> Result<()> {
        let pending = self.pending().await?;
        if let Some(approval) =
            pending.iter().find(|approval| approval.id == id || (id.is_empty() && pending.len() == 1))
        {
            self.waiting.retain(|known| known.id != approval.id);
            self.waiting.push_front(approval.clone());
            self.show_card();
        } else if !id.is_empty() {
            bail!("{id} is not waiting. See /approvals.");
        } else if pending.is_empty() {
            self.view.say(DIM, "Nothing is waiting for you.");
        } else {
            let entry = |approval: &Approval| {
                let from = approval.label.as_ref().map(|label| format!("  {label}")).unwrap_or_default();
                let request = line(BOLD, &approval.tool_name).with(PLAIN, &format!(" {}", headline(approval)));
                (line(YELLOW, &approval.id), request.with(DIM, &from))
            };
            self.view.block(glossary(&pending.iter().map(entry).collect::<Vec<_>>(), self.view.width()));
            self.view.say(DIM, "/approvals ID shows one.");
        }
        Ok(())
    }

    /// What is waiting and the keys that answer it, for above the draft.
    pub(super) fn answer_rows(&self) -> Vec<Line> {
        let Some(approval) = self.waiting.front() else { return Vec::new() };
        let width = self.view.width();
        let more = if self.waiting.len() > 1 { format!(" (1 of {})", self.waiting.len()) } else { String::new() };
        let (title, keys): (_, &[_]) = match (&approval.question, &approval.grant) {
            (Some(question), _) if question.choices.is_empty() => ("Answer", &[]),
            (Some(_), _) => ("Pick a number, or answer", &[]),
            (None, None) => ("Waiting", &[("y", "approve"), ("n", "deny")]),
            (None, Some(_)) => (
                "Waiting",
                &[("y", "approve"), ("2", "for this session"), ("3", "always in this workspace"), ("n", "deny")],
            ),
        };
        let mut rows =
            vec![line(BOLD.and(YELLOW), &format!("{title}{more}: ")).with(PLAIN, &headline(approval)).cut(width)];
        let mut row = Line::default();
        for (key, meaning) in keys {
            let choice = line(BOLD, &format!("[{key}]")).with(PLAIN, &format!(" {meaning}"));
            if !row.is_empty() && row.width() + choice.width() > width {
                rows.push(std::mem::take(&mut row));
            }
            row = row.then(&choice).then(&indent(2));
        }
        rows.extend((!row.is_empty()).then_some(row));
        rows
    }
}
