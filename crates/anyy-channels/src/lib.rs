//! Chat channels, the outbox and the messaging toolset.
//!
//! An adapter in `platforms` only speaks its platform's wire format. What arrives is stored by `inbox` before it is
//! acknowledged, and becomes a session's input in the transaction that marks it handled. What leaves is a row of
//! `outbox`, written in the transaction that gave rise to it.

mod adapter;
mod address;
mod chats;
mod codes;
mod commands;
mod document;
mod health;
mod hub;
mod inbox;
mod lanes;
mod notices;
mod outbox;
mod people;
mod platforms;
mod rpc;
mod status;
mod tools;

use anyy_runtime::Builder;
pub use platforms::{identify, new_webhook_secret};

const AUDIT_CATEGORY: &str = "channels";

/// Registers the channels, the notifier, the `messaging` toolset and their methods.
pub fn install(builder: &mut Builder) {
    builder
        .service("chat channels", hub::follow_config)
        .notifier(notices::Router)
        .prompt_section(chats::prompt)
        .on_turn_end(notices::answer)
        .chore(inbox::expire)
        .chore(outbox::expire);
    tools::install(builder);
    rpc::install(builder);
}
