//! An approval or a question as a chat shows it.

use anyy_protocol::{Approval, Decision, GrantSpan, Question};
use anyy_runtime::{Audience, Origin, Session};
use anyy_text::{one_line, printable};

use crate::address::Address;
use crate::document::{escaped, fenced};
use crate::outbox::{Answer, Draft};

/// The most that is shown of one command, value or diff: a few messages.
const LONGEST_BLOCK: usize = 8000;
/// Further choices are listed, and answered in writing.
const MOST_CHOICE_BUTTONS: usize = 10;

/// The message for a request from the session `from`, with its buttons.
pub fn present(approval: &Approval, from: &Session, to: &Address) -> Draft {
    let label = approval.label.as_ref().map(|label| format!("*{}*\n\n", escaped(&printable(&one_line(label, 100)))));
    let answer = |label: &str, decision, scope, text: Option<&String>| Answer {
        approval_id: approval.id.clone(),
        label: label.to_owned(),
        decision,
        scope,
        text: text.cloned(),
    };
    let (text, answers) = match &approval.question {
        Some(question) => {
            let choices = question.choices.iter().take(MOST_CHOICE_BUTTONS).filter(|choice| !choice.trim().is_empty());
            let answers = choices.map(|choice| answer(choice, Decision::Answer, GrantSpan::Once, Some(choice)));
            (
                question_text(
                    approval,
                    question,
                    from.origin == Origin::Channel && from.address == Some(to.to_string()),
                ),
                answers.collect(),
            )
        }
        None => {
            let lasts = approval.grant.is_some();
            let is_private = from.audience == Audience::Owner;
            let offers = [
                (true, "Approve", Decision::Approve, GrantSpan::Once),
                (lasts, "Allow for this session", Decision::Approve, GrantSpan::Session),
                (lasts && is_private, "Always allow", Decision::Approve, GrantSpan::Workspace),
                (true, "Deny", Decision::Deny, GrantSpan::Once),
            ];
            let offered = offers.into_iter().filter(|(is_offered, ..)| *is_offered);
            (
                plan_text(approval),
                offered.map(|(_, label, decision, scope)| answer(label, decision, scope, None)).collect(),
            )
        }
    };
    let mut draft = Draft::markdown(label.unwrap_or_default() + &text);
    draft.body.answers = answers;
    draft.session_id = Some(approval.session_id.clone());
    draft.approval_id = Some(approval.id.clone()).filter(|_| !draft.body.answers.is_empty());
    draft
}

fn question_text(approval: &Approval, question: &Question, is_in_own_chat: bool) -> String {
    let choices = question.choices.iter().zip(1..).map(|(choice, number)| format!("\n{number}. {}", escaped(choice)));
    let text = format!("{}\n{}", question.text, choices.collect::<String>());
    // Only in its own chat does the next message answer it.
    match is_in_own_chat {
        true => text,
        false => format!("{text}\n\nTo answer in words: `/answer {} TEXT`", approval.id),
    }
}

/// Every value comes from a model or a tool, so each is shown as it is, and cannot pass for another line of the plan.
fn plan_text(approval: &Approval) -> String {
    let plan = &approval.plan;
    let block = |text: &str, language: &str| {
        let note = format!("[NOT SHOWN WHOLE: see `anyy approvals show {}` or the dashboard]", approval.id);
        format!("\n{}\n", fenced(&anyy_text::preview(&printable(text), LONGEST_BLOCK, &note), language))
    };
    let fact =
        |label: &str, value: &str| match label == "Command" || value.contains('\n') || anyy_text::exceeds(value, 300) {
            true => format!("**{}:**{}", escaped(label), block(value, "")),
            false => format!("**{}:** {}\n", escaped(label), escaped(&printable(value))),
        };
    let summary = escaped(&printable(&one_line(&plan.summary, 300)));
    let mut text = format!("**Approve {}?**\n{summary}\n\n", escaped(&approval.tool_name));
    if let Some(changes) = &plan.changes {
        text += &block(&changes.to_string(), "diff");
    }
    text.extend(plan.facts().iter().map(|(label, value)| fact(label, value)));
    if let Some(forecast) = &plan.forecast {
        text += &format!("**Expected, from a rehearsal:**{}", block(&forecast.to_string(), "diff"));
    }
    text += &fact("Asked because", &approval.reason);
    text.extend(approval.grant.iter().map(|grant| fact("A lasting approval would allow", grant)));
    text + &format!("**Request:** `{}`", approval.id)
}
