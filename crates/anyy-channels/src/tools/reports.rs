//! `messaging_status` and `message_receipt`.

use anyhow::Result;
use anyy_runtime::{Audience, Call, Governance, Output, Plan, Session, Settings, Spec, Tool, blocking, invalid};
use anyy_store::Query;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notices;
use crate::outbox::Receipt;
use crate::status::{self, Status};

pub struct MessagingStatus;

#[derive(Deserialize, JsonSchema)]
pub struct NoArgs {}

#[async_trait]
impl Tool for MessagingStatus {
    type Args = NoArgs;

    fn spec(&self) -> Spec {
        Spec::new("messaging_status", super::TOOLSET, "List chat channels: health and addresses.", Governance::READ)
    }

    fn unavailable(&self, _: &Settings, session: &Session) -> Option<String> {
        (session.audience == Audience::Shared).then(|| "the owner's chats are private".into())
    }

    async fn run(&self, call: &Call, _: NoArgs, _: Plan) -> Result<Output> {
        let runtime = call.runtime.clone();
        blocking(move || {
            let mut lines = Vec::new();
            for channel in status::list(&runtime)? {
                lines.extend(describe(&channel, runtime.now_ms()));
            }
            if lines.is_empty() {
                lines.push("No chat app is connected. `anyy channels add` connects one.".to_owned());
            }
            runtime.store().read(|db| {
                let shared = "SELECT channel_sessions.address FROM channel_sessions JOIN sessions ON id = session_id
                              WHERE audience = 'shared' ORDER BY updated_at DESC LIMIT 20";
                lines.extend(db.values::<String>(shared, [])?.iter().map(|chat| format!("Shared chat: {chat}")));
                lines.push(format!("Notices go to {}.", notices::usual_place(&runtime, db)?));
                Ok(Output::text(lines.join("\n")))
            })
        })
        .await
    }
}

fn describe(channel: &Status, now: i64) -> Vec<String> {
    let Status { name, health, queued, failed, .. } = channel;
    let word = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let ago = |at: Option<i64>| at.map_or("never".to_owned(), |at| format!("{} s ago", (now - at) / 1000));
    let mut lines = vec![format!(
        "{name} ({}): {}; last heard from {}; last sent {}; {queued} queued, {failed} failed",
        word(json!(channel.platform)),
        word(json!(health.state)),
        ago(health.last_heard_at),
        ago(health.last_sent_at),
    )];
    lines.extend(health.last_error.iter().map(|error| format!("  last error, {}: {error}", ago(health.last_error_at))));
    for person in &channel.people {
        lines.push(format!(
            "  {name}:{} {} {:?}",
            person.chat,
            word(json!(person.role)),
            anyy_text::one_line(&person.name, 40)
        ));
    }
    lines
}

pub struct MessageReceipt;

#[derive(Deserialize, JsonSchema)]
pub struct Id {
    id: String,
}

#[async_trait]
impl Tool for MessageReceipt {
    type Args = Id;

    fn spec(&self) -> Spec {
        Spec::new("message_receipt", super::TOOLSET, "Whether a message is queued, sent or failed.", Governance::READ)
    }

    async fn run(&self, call: &Call, Id { id }: Id, _: Plan) -> Result<Output> {
        let receipt = call.runtime.store().read(|db| Receipt::load(db, id.trim()))?;
        if call.session.audience == Audience::Shared && receipt.session_id.as_ref() != Some(&call.session.id) {
            return Err(invalid(format!("this chat sent no message {id}")));
        }
        Ok(super::with_receipt(Output::text(receipt.to_string()), &receipt))
    }
}
