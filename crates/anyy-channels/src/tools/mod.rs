//! The `messaging` toolset.

mod notify_user;
mod reports;
mod send_message;

use anyhow::Result;
use anyy_runtime::{Builder, Call, Output, invalid};
use anyy_store::Query;
use serde_json::json;

use crate::outbox::{Delivered, Receipt};

const TOOLSET: &str = "messaging";
const LONGEST_TEXT: usize = 50_000;
/// How many of one session's messages may wait at a time, so that a model in a loop cannot bury the owner.
const MOST_QUEUED: u32 = 100;

pub fn install(builder: &mut Builder) {
    builder
        .tool(notify_user::NotifyUser)
        .tool(send_message::SendMessage)
        .tool(reports::MessagingStatus)
        .tool(reports::MessageReceipt);
}

/// Refuses a message that is too long, or one too many.
fn check_limits(call: &Call, text: &str) -> Result<()> {
    if anyy_text::exceeds(text, LONGEST_TEXT) {
        return Err(invalid(format!("`text` has at most {LONGEST_TEXT} characters. Send more as a file")));
    }
    let sql = "SELECT 1 FROM outbox WHERE status = 'queued' AND session_id = ? LIMIT 1 OFFSET ?";
    match call.runtime.store().read(|db| db.any(sql, (&call.session.id, MOST_QUEUED - 1)))? {
        true => Err(invalid(format!("{MOST_QUEUED} messages of this session are still waiting to be delivered"))),
        false => Ok(()),
    }
}

/// A receipt as the result of the call that sent its message.
fn sent(receipt: &Receipt) -> Output {
    let text = receipt.to_string();
    with_receipt(if receipt.status == Delivered::Failed { Output::error(text) } else { Output::text(text) }, receipt)
}

fn with_receipt(output: Output, receipt: &Receipt) -> Output {
    (output.meta("receipt_id", receipt.id.as_str()))
        .meta("delivery", json!(receipt.status))
        .meta("message_ids", json!(receipt.message_ids))
}
