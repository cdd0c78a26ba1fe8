//! Reads Telegram's updates.

use serde_json::Value;

use crate::adapter::{Action, Incoming, Place, Quoted, RemoteFile, Sender, Written};
use crate::commands::COMMANDS;
use crate::platforms::wire::{id, items, text};

/// Each kind of attachment, with a name for those that come without one. An animation is also a document.
const ATTACHMENTS: [(&str, &str); 5] = [
    ("document", "document"),
    ("voice", "voice.ogg"),
    ("audio", "audio"),
    ("video", "video.mp4"),
    ("video_note", "video.mp4"),
];

/// What a person did, if the update is about that. `bot` is the result of `getMe`.
pub fn incoming(update: &Value, bot: &Value) -> Option<Incoming> {
    let (from, message, action) = match update.get("callback_query") {
        Some(tap) => (&tap["from"], &tap["message"], Action::Tapped(tap["data"].as_str()?.to_owned())),
        None => (&update["message"]["from"], &update["message"], Action::Wrote(written(&update["message"], bot))),
    };
    // A message on behalf of a chat names a stand-in sender, and proves nobody's identity.
    if from["is_bot"] != false || !update["message"]["sender_chat"].is_null() {
        return None;
    }
    // Outside forums, a thread id only marks a chain of replies and cannot be sent to.
    let thread = id(&message["message_thread_id"]).filter(|_| message["is_topic_message"] == true);
    Some(Incoming {
        // Each bot has numbers of its own, and the channel's token may be replaced.
        key: format!("{}:{}", bot["id"], id(&update["update_id"])?),
        place: Place { chat: id(&message["chat"]["id"])?, thread },
        sender: Sender { id: id(&from["id"])?, name: text(&from["first_name"]).to_owned() },
        action,
    })
}

fn written(message: &Value, bot: &Value) -> Written {
    let (own, named) = without_mentions(message, bot);
    let own = match &message["location"] {
        Value::Null => own,
        at => format!("Location: {}, {}", at["latitude"], at["longitude"]),
    };
    let earlier = &message["reply_to_message"];
    // In a forum, every message replies to the one that opened its topic.
    let author = if earlier["forum_topic_created"].is_null() { &earlier["from"]["id"] } else { &Value::Null };
    let (text, quoted) = if message["forward_origin"].is_null() {
        let foreign =
            !earlier["forward_origin"].is_null() || (*author != bot["id"] && *author != message["from"]["id"]);
        let quoted = message["quote"]["text"].as_str().unwrap_or(words(earlier));
        (own, Some(quoted).filter(|text| !text.is_empty()).map(|text| Quoted { text: text.into(), foreign }))
    } else {
        (String::new(), Some(Quoted { text: own, foreign: true }))
    };
    Written {
        text,
        direct: message["chat"]["type"] == "private",
        mentioned: named || *author == bot["id"],
        quoted,
        files: files(message),
        ..Written::default()
    }
}

fn words(message: &Value) -> &str {
    message["text"].as_str().or(message["caption"].as_str()).unwrap_or(text(&message["sticker"]["emoji"]))
}

/// The text without `@bot`, and whether it is addressed to the bot: by a mention, or as a bare command of Anyy's.
fn without_mentions(message: &Value, bot: &Value) -> (String, bool) {
    let handle = format!("@{}", text(&bot["username"])).to_lowercase();
    let mut units: Vec<u16> = words(message).encode_utf16().collect();
    let mut named = false;
    for entity in items(message.get("entities").unwrap_or(&message["caption_entities"])).iter().rev() {
        let start = entity["offset"].as_u64().unwrap_or(0) as usize;
        let end = start.saturating_add(entity["length"].as_u64().unwrap_or(0) as usize);
        let word = String::from_utf16_lossy(units.get(start..end).unwrap_or_default()).to_lowercase();
        let is_command = entity["type"] == "bot_command";
        if (is_command || entity["type"] == "mention") && word.ends_with(&handle) {
            units.drain(end - handle.len()..end);
            named = true;
        }
        named |=
            is_command && start == 0 && COMMANDS.iter().any(|command| word.strip_prefix('/') == Some(command.name));
    }
    (String::from_utf16_lossy(&units).trim().to_owned(), named)
}

fn files(message: &Value) -> Vec<RemoteFile> {
    let photo = items(&message["photo"]).iter().max_by_key(|size| size["width"].as_u64());
    let others = ATTACHMENTS.iter().map(|(field, name)| (&message[field], *name));
    let remote = |(file, name): (&Value, &str)| {
        Some(RemoteFile { name: file["file_name"].as_str().unwrap_or(name).to_owned(), handle: id(&file["file_id"])? })
    };
    photo.map(|photo| (photo, "photo.jpg")).into_iter().chain(others).filter_map(remote).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str, kind: &str, offset: usize, length: usize) -> (String, bool) {
        let message = json!({"text": text, "entities": [{"type": kind, "offset": offset, "length": length}]});
        let written = written(&message, &json!({"id": 1, "username": "Anyy_bot"}));
        (written.text, written.mentioned)
    }

    #[test]
    fn only_this_bots_name_counts_as_a_mention() {
        assert_eq!(read("😀 @anyy_BOT", "mention", 3, 9), ("😀".into(), true));
        assert_eq!(read("@anyy_bot2 hi", "mention", 0, 10), ("@anyy_bot2 hi".into(), false));
        assert_eq!(read("/new@Anyy_bot", "bot_command", 0, 13), ("/new".into(), true));
        assert_eq!(read("/new@other_bot", "bot_command", 0, 14), ("/new@other_bot".into(), false));
        assert_eq!(read("/stop", "bot_command", 0, 5), ("/stop".into(), true));
        assert_eq!(read("/weather", "bot_command", 0, 8), ("/weather".into(), false));
        assert_eq!(read("short", "mention", 3, 90), ("short".into(), false));
    }

    #[test]
    fn a_forwarded_command_is_only_a_quotation() {
        let written = written(&json!({"text": "/undo", "forward_origin": {"type": "hidden_user"}}), &json!({"id": 1}));
        assert_eq!(written.text, "");
        assert!(written.quoted.is_some_and(|quoted| quoted.foreign && quoted.text == "/undo"));
    }
}
