//! The buttons under a request: what each stands for, and taking them off once it has been decided.

use anyhow::Result;
use anyy_protocol::{Decision, EventKind, GrantSpan};
use anyy_runtime::Runtime;
use anyy_store::Query;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::Queued;
use crate::adapter::Button;
use crate::address::Address;
use crate::{hub, lanes};

/// What a button stands for. The platform is given only a reference to it, so a tap can choose nothing else.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    pub approval_id: String,
    pub label: String,
    pub decision: Decision,
    pub scope: GrantSpan,
    /// The choice, for a question.
    pub text: Option<String>,
}

pub(super) fn of(message: &Queued) -> Vec<Button> {
    let button = |(index, answer): (usize, &Answer)| Button {
        label: anyy_text::one_line(&answer.label, Button::LONGEST_LABEL),
        data: format!("{}:{index}", message.id),
    };
    message.body.answers.iter().enumerate().map(button).collect()
}

/// The answer that a button's data stands for, with where its message was sent.
pub fn tapped(db: &Connection, channel: &str, data: &str) -> Result<Option<(Address, Answer)>> {
    let Some((id, index)) = data.split_once(':') else { return Ok(None) };
    let sql = format!("SELECT {} FROM outbox WHERE id = ? AND channel = ?", Queued::COLUMNS);
    let message = db.one(&sql, [id, channel], Queued::from_row)?;
    Ok(message.and_then(|Queued { address, body, .. }| {
        Some((address, body.answers.get(index.parse::<usize>().ok()?)?.clone()))
    }))
}

/// Follows decisions, from whichever surface, for as long as any buttons are showing.
pub(super) fn tidy(runtime: &Runtime) {
    lanes::wake(runtime, "removing buttons".into(), async |runtime| {
        let (mut events, mut progress) = (runtime.watch(Vec::new()), super::progress(&runtime));
        while remove_decided(&runtime).await? {
            loop {
                tokio::select! {
                    _ = progress.changed() => break,
                    event = events.next() => match event {
                        Some(event) if !matches!(event.kind, EventKind::ApprovalDecided { .. }) => {}
                        Some(_) => break,
                        None => break events = runtime.watch(Vec::new()),
                    },
                }
            }
        }
        Ok(())
    });
}

/// Returns whether buttons are still showing.
async fn remove_decided(runtime: &Runtime) -> Result<bool> {
    let sql = format!(
        "SELECT {}, EXISTS (SELECT 1 FROM approvals WHERE id = approval_id AND status = 'pending')
         FROM outbox WHERE approval_id IS NOT NULL AND status = 'sent'",
        Queued::COLUMNS
    );
    let showing =
        runtime.store().read(|db| db.all(&sql, [], |row| Ok((Queued::from_row(row)?, row.get::<_, bool>(10)?))))?;
    for (message, _) in showing.iter().filter(|(_, is_pending)| !is_pending) {
        if let Some(adapter) = hub::adapter(runtime, &message.address.channel)
            && let parts = adapter.parts(&message.body.text)
            && let Some((part, message_id)) = parts.iter().zip(&message.message_ids).next_back()
            // One try is enough: a button that is left over only says that the request has been decided.
            && let Err(fault) = adapter.remove_buttons(&message.address.place, message_id, part).await
        {
            tracing::debug!("the buttons of {} stay: {fault}", message.id);
        }
        runtime.store().write(|tx| tx.run("UPDATE outbox SET approval_id = NULL WHERE id = ?", [&message.id]))?;
    }
    Ok(showing.iter().any(|(_, is_pending)| *is_pending))
}
