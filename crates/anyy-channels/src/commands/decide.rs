//! The owner's answer to a request, by button or by command.

use anyhow::Result;
use anyy_protocol::{Approval, ApprovalStatus, Decision, DecisionRequest, EventKind, GrantSpan, TurnStatus};
use anyy_runtime::{Origin, Watcher};
use anyy_store::Query;
use anyy_text::one_line;

use crate::chats;
use crate::document::fenced;
use crate::inbox::Received;
use crate::outbox::{self, Draft};
use crate::people::{self, Role};

const LONGEST_OUTCOME: usize = 1500;

pub fn tap(received: &Received, data: &str) -> Result<()> {
    let found = received.runtime.store().read(|db| outbox::tapped(db, &received.address.channel, data))?;
    let Some((address, answer)) = found else {
        return received.reply("That request is no longer known. Nothing was done.");
    };
    let request = DecisionRequest {
        id: answer.approval_id,
        decision: answer.decision,
        scope: answer.scope,
        text: answer.text,
        env: None,
    };
    // Not every platform says in which thread a button was.
    decide(&received.at(address), request)
}

/// Without an id, it means the one request that this chat waits on.
pub fn typed(received: &Received, decision: Decision, arguments: &str) -> Result<()> {
    let (first, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    let (id, text) = if first.starts_with("a_") {
        (first.to_owned(), rest)
    } else {
        let runtime = &received.runtime;
        let pending = runtime.store().read(|db| match chats::current(db, &received.address)? {
            Some(session) => runtime.pending_approvals(db, Some(&session.id)),
            None => Ok(Vec::new()),
        })?;
        match pending.as_slice() {
            [] => return received.reply("This session waits for nothing. /approvals shows what others wait for."),
            // "/approve after you check" is no approval.
            [only] if decision != Decision::Approve || arguments.is_empty() => (only.id.clone(), arguments),
            several => {
                let line =
                    |approval: &Approval| format!("\n{}: {}", approval.id, one_line(&approval.plan.summary, 120));
                return received.reply(&format!("Name the request:{}", several.iter().map(line).collect::<String>()));
            }
        }
    };
    let text = Some(text.trim().to_owned());
    decide(received, DecisionRequest { id, decision, scope: GrantSpan::Once, text, env: None })
}

/// The decision is recorded before the event is marked as handled. A crash between the two only repeats the reply.
fn decide(received: &Received, request: DecisionRequest) -> Result<()> {
    let runtime = &received.runtime;
    let asked = runtime.store().read(|db| runtime.approval(db, &request.id));
    let Ok(asked) = asked else { return received.reply("There is no such request. Nothing was done.") };
    let session = runtime.session(&asked.session_id)?;
    let (is_detached, is_private) = runtime.store().read(|db| {
        let is_detached = db.any("SELECT 1 FROM approvals WHERE id = ? AND stage = 'detached'", [&asked.id])?;
        Ok((is_detached, people::role_at(db, &received.address)? == Some(Role::Owner)))
    })?;
    let events = runtime.watch(Vec::new());
    let said = match (request.decision, request.scope) {
        (Decision::Approve, GrantSpan::Once) => "Approved.".to_owned(),
        (Decision::Approve, _) => "Approved, and saved as a grant.".to_owned(),
        (Decision::Deny, _) => "Denied.".to_owned(),
        (Decision::Answer, _) => format!("Answered: {}", one_line(request.text.as_deref().unwrap_or_default(), 200)),
    };
    let decided = match runtime.decide(request, &received.by()) {
        Ok(decided) => decided,
        Err(refusal) => return received.reply(&format!("Not taken: {refusal:#}.")),
    };
    received.reply(&said)?;
    // The turns of chats, automations and children report by themselves.
    let reports = !is_detached && matches!(session.origin, Origin::Channel | Origin::Automation | Origin::Child);
    let may_show = is_private || session.address == Some(received.address.to_string());
    if decided.status != ApprovalStatus::Denied && !reports && may_show {
        tokio::spawn(report(received.clone(), decided, is_detached, events));
    }
    Ok(())
}

/// Tells the chat how the approved call, or the turn that waited for it, ended.
async fn report(received: Received, approval: Approval, is_detached: bool, mut events: Watcher) -> Result<()> {
    let call_id = is_detached.then_some(approval.tool_call_id);
    while let Some(event) = events.next().await {
        if let EventKind::TurnEnd(end) = &event.kind
            && event.session_id == approval.session_id
            && end.tool_call_id == call_id
        {
            let outcome = fenced(&anyy_text::preview(&end.text, LONGEST_OUTCOME, "[…]"), "");
            let text = match end.status {
                TurnStatus::Completed if is_detached => format!("Done.\n{outcome}"),
                TurnStatus::Completed if !end.text.trim().is_empty() => end.text.clone(),
                TurnStatus::Failed => format!("That did not work.\n{outcome}"),
                _ => break,
            };
            return received.runtime.store().write(|tx| received.say(tx, Draft::markdown(text)));
        }
    }
    Ok(())
}
