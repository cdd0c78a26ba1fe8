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

/// What else a person can send. A message with none of it only records an event, such as a pin or a new topic.
const OTHER_CONTENT: &str =
    "text photo sticker location contact poll rich_message story checklist dice game paid_media";

/// What a person did, if the update is about that. `bot` is the result of `getMe`.
pub fn incoming(update: &Value, bot: &Value) -> Option<Incoming> {
    let (from, message, action) = match update.get("callback_query") {
        Some(tap) => (&tap["from"], &tap["message"], Action::Tapped(tap["data"].as_str()?.to_owned())),
        None if !has_content(&update["message"]) => return None,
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

fn has_content(message: &Value) -> bool {
    ATTACHMENTS.iter().map(|(field, _)| *field).chain(OTHER_CONTENT.split(' ')).any(|field| !message[field].is_null())
}

fn entities(message: &Value) -> &[Value] {
    items(message.get("entities").unwrap_or(&message["caption_entities"]))
}

/// What a message holds besides its words and files, a line each.
fn extras(message: &Value) -> Vec<String> {
    let joined = |object: &Value, fields: &[&str]| {
        fields.iter().filter_map(|field| id(&object[field])).collect::<Vec<_>>().join(", ")
    };
    let options = items(&message["poll"]["options"]).iter().map(|option| text(&option["text"]));
    let poll = message["poll"]["question"].as_str().into_iter().chain(options).collect::<Vec<_>>();
    let found = [
        ("Place", joined(&message["venue"], &["title", "address"])),
        ("Location", joined(&message["location"], &["latitude", "longitude"])),
        ("Contact", joined(&message["contact"], &["first_name", "last_name", "phone_number"])),
        ("Poll", poll.join(" / ")),
    ];
    // The text has only the label of such a link.
    let links = entities(message).iter().filter_map(|entity| Some(("Link", id(&entity["url"])?)));
    let given = found.into_iter().chain(links).filter(|(_, value)| !value.is_empty());
    given.map(|(label, value)| format!("{label}: {value}")).collect()
}

fn written(message: &Value, bot: &Value) -> Written {
    let (own, named) = without_mentions(message, bot);
    let own = [vec![own], extras(message)].concat().join("\n").trim().to_owned();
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
    for entity in entities(message).iter().rev() {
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

    #[test]
    fn hidden_links_places_and_contacts_become_text() {
        let read = |message: Value| written(&message, &json!({"id": 1})).text;
        let link = json!([{"type": "text_link", "offset": 4, "length": 4, "url": "https://a.example/"}]);
        assert_eq!(read(json!({"text": "see this", "entities": link})), "see this\nLink: https://a.example/");
        let (venue, at) = (json!({"title": "Zoo", "address": "Park 1"}), json!({"latitude": 52.5, "longitude": 13.3}));
        assert_eq!(read(json!({"venue": venue, "location": at})), "Place: Zoo, Park 1\nLocation: 52.5, 13.3");
        assert_eq!(read(json!({"contact": {"first_name": "Taxi", "phone_number": "+1"}})), "Contact: Taxi, +1");
    }

    #[test]
    fn a_service_message_is_not_answered() {
        let is_taken = |field: &str, value: Value| {
            let message =
                json!({"from": {"id": 2, "is_bot": false}, "chat": {"id": 2, "type": "private"}, field: value});
            incoming(&json!({"update_id": 7, "message": message}), &json!({"id": 1})).is_some()
        };
        assert!(is_taken("text", json!("hi")) && is_taken("voice", json!({"file_id": "f"})));
        assert!(!is_taken("pinned_message", json!({"text": "hi"})) && !is_taken("forum_topic_created", json!({})));
    }
}
