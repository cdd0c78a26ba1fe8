//! Reads Discord's messages and interactions. A thread is a channel of its own there.

use serde_json::Value;

use crate::adapter::{Action, Incoming, Place, Quoted, RemoteFile, Sender, Written};
use crate::platforms::wire::{id, items, text};

const DEFAULT: u64 = 0;
const REPLY: u64 = 19;
const MESSAGE_COMPONENT: u64 = 3;

/// A person's message in a direct chat, or one that mentions the bot. Others come without their content.
pub fn message(message: &Value, bot: &str) -> Option<Incoming> {
    let author = &message["author"];
    let direct = message["guild_id"].is_null();
    let mentioned = items(&message["mentions"]).iter().any(|user| user["id"] == bot);
    let by_person = author["bot"] != true && message["webhook_id"].is_null();
    if !by_person || !(direct || mentioned) || !matches!(message["type"].as_u64(), Some(DEFAULT | REPLY)) {
        return None;
    }
    let (earlier, forwarded) = (&message["referenced_message"], &message["message_snapshots"][0]["message"]);
    let quoted = match forwarded["content"].as_str() {
        Some(content) => Some(Quoted { text: content.to_owned(), foreign: true }),
        None => earlier["content"].as_str().filter(|content| !content.is_empty()).map(|content| Quoted {
            text: content.to_owned(),
            foreign: earlier["author"]["id"] != bot && earlier["author"]["id"] != author["id"],
        }),
    };
    let file = |file: &Value| Some(RemoteFile { name: id(&file["filename"])?, handle: id(&file["url"])? });
    let content = text(&message["content"]).replace(&format!("<@{bot}>"), "").replace(&format!("<@!{bot}>"), "");
    let written = Written {
        text: content.trim().to_owned(),
        direct,
        mentioned,
        quoted,
        files: items(&message["attachments"]).iter().chain(items(&forwarded["attachments"])).filter_map(file).collect(),
        position: id(&message["id"]),
        toolsets: None,
    };
    incoming(message, author, Action::Wrote(written))
}

pub fn tap(interaction: &Value) -> Option<Incoming> {
    let data = id(&interaction["data"]["custom_id"]).filter(|_| interaction["type"] == MESSAGE_COMPONENT)?;
    incoming(interaction, interaction.get("user").unwrap_or(&interaction["member"]["user"]), Action::Tapped(data))
}

fn incoming(event: &Value, user: &Value, action: Action) -> Option<Incoming> {
    let name = user["global_name"].as_str().unwrap_or(text(&user["username"]));
    Some(Incoming {
        key: id(&event["id"])?,
        place: Place { chat: id(&event["channel_id"])?, thread: None },
        sender: Sender { id: id(&user["id"])?, name: name.to_owned() },
        action,
    })
}
