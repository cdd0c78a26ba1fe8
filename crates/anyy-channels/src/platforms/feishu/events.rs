//! Reads Feishu's events.

use serde_json::Value;

use super::path_segment;
use crate::adapter::{Action, Incoming, Place, RemoteFile, Sender, Written};
use crate::platforms::wire::{id, items, text};

/// What a person did, if the event is about that. `bot` is the bot's open id.
pub fn incoming(payload: &Value, bot: &str) -> Option<Incoming> {
    let event = &payload["event"];
    // Events carry no names, and asking for them needs a scope that covers the whole directory.
    let sender = |id: String| Sender { name: id.clone(), id };
    match text(&payload["header"]["event_type"]) {
        "im.message.receive_v1" if event["sender"]["sender_type"] == "user" => {
            let message = &event["message"];
            // A repeat can have a new event id, but keeps its message id.
            let key = id(&message["message_id"])?;
            let root = Some(text(&message["root_id"])).filter(|root| !root.is_empty()).unwrap_or(&key);
            let thread = (!text(&message["thread_id"]).is_empty()).then(|| root.to_owned());
            Some(Incoming {
                place: Place { chat: id(&message["chat_id"])?, thread },
                sender: sender(id(&event["sender"]["sender_id"]["open_id"])?),
                action: Action::Wrote(written(message, &key, bot)),
                key,
            })
        }
        "card.action.trigger" => Some(Incoming {
            key: id(&payload["header"]["event_id"])?,
            place: Place { chat: id(&event["context"]["open_chat_id"])?, thread: None },
            sender: sender(id(&event["operator"]["open_id"])?),
            action: Action::Tapped(id(&event["action"]["value"]["data"])?),
        }),
        _ => None,
    }
}

fn written(message: &Value, message_id: &str, bot: &str) -> Written {
    let content: Value = serde_json::from_str(text(&message["content"])).unwrap_or_default();
    let mut files = Vec::new();
    let mut attach = |item: &Value, kind: &str, name: &str| {
        let key = path_segment(text(&item[format!("{kind}_key")]));
        let handle = format!("im/v1/messages/{}/resources/{key}?type={kind}", path_segment(message_id));
        files.push(RemoteFile { name: item["file_name"].as_str().unwrap_or(name).to_owned(), handle });
        String::new()
    };
    // A whole message and an element of rich text are read alike.
    let mut read = |kind: &str, item: &Value| match kind {
        "image" | "img" => attach(item, "image", "image"),
        "audio" => attach(item, "file", "voice.ogg"),
        "file" | "media" => attach(item, "file", "file"),
        "a" if item["text"] != item["href"] => format!("{} ({})", text(&item["text"]), text(&item["href"])),
        // It names either a mention's placeholder or a person.
        "at" if text(&item["user_id"]).starts_with('@') => text(&item["user_id"]).to_owned(),
        "at" if item["user_id"] == bot => String::new(),
        "at" => format!("@{}", text(&item["user_name"])),
        "location" => format!("Location: {}", ["name", "latitude", "longitude"].map(|key| text(&item[key])).join(", ")),
        "code_block" => format!("```\n{}\n```", text(&item["text"])),
        _ => item["text"].as_str().map_or_else(|| format!("[{kind}]"), str::to_owned),
    };
    let mut words = match text(&message["message_type"]) {
        "post" => {
            // The body may stand under the name of its language.
            let mut bodies = content.as_object().into_iter().flat_map(|versions| versions.values());
            let content = bodies.find(|body| body["content"].is_array()).unwrap_or(&content);
            let mut lines = vec![text(&content["title"]).to_owned()];
            for paragraph in items(&content["content"]) {
                lines.push(items(paragraph).iter().map(|item| read(text(&item["tag"]), item)).collect());
            }
            lines.join("\n")
        }
        kind => read(kind, &content),
    };
    let is_bot = |mention: &Value| mention["id"]["open_id"] == bot;
    // From the last, so that `@_user_1` is not taken for the start of `@_user_10`.
    for mention in items(&message["mentions"]).iter().rev().filter(|mention| !text(&mention["key"]).is_empty()) {
        let name = if is_bot(mention) { String::new() } else { format!("@{}", text(&mention["name"])) };
        words = words.replace(text(&mention["key"]), &name);
    }
    Written {
        text: words.trim().to_owned(),
        direct: message["chat_type"] == "p2p",
        mentioned: items(&message["mentions"]).iter().any(is_bot),
        files,
        ..Written::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rich_text_gives_its_words_and_pictures() {
        let content = json!({"title": "", "content": [
            [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": " 看看 "}, {"tag": "at", "user_id": "@_user_2"}],
            [{"tag": "a", "text": "文档", "href": "https://a.example"}, {"tag": "img", "image_key": "img_1"}],
        ]});
        let mentions = json!([
            {"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Anyy"},
            {"key": "@_user_2", "id": {"open_id": "ou_2"}, "name": "客服"},
        ]);
        let message = json!({"message_type": "post", "content": content.to_string(), "mentions": mentions});
        let written = written(&message, "om_1", "ou_bot");
        assert_eq!(written.text, "看看 @客服\n文档 (https://a.example)");
        assert_eq!(written.files[0].handle, "im/v1/messages/om_1/resources/img_1?type=image");
        assert!(written.mentioned && !written.direct);
    }

    #[test]
    fn other_forms_of_content_are_read_too() {
        let read = |kind: &str, content: Value| {
            written(&json!({"message_type": kind, "content": content.to_string()}), "om_1", "ou_bot").text
        };
        let at = |id: &str| json!({"tag": "at", "user_id": id, "user_name": "Help"});
        let post = json!({"en_us": {"title": "Hi", "content": [[at("ou_bot"), at("ou_2")]]}});
        assert_eq!(read("post", post), "Hi\n@Help");
        let place = json!({"name": "西湖", "latitude": "30.2", "longitude": "120.1"});
        assert_eq!(read("location", place), "Location: 西湖, 30.2, 120.1");
    }
}
