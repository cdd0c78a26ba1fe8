//! Reads Socket Mode envelopes.

use serde_json::Value;

use crate::adapter::{Action, Incoming, Place, Quoted, RemoteFile, Sender, Written};
use crate::platforms::wire::{id, items, text};

/// What a person did, if the envelope is about that. `bot` is the bot's user id.
pub fn incoming(envelope: &Value, bot: &str) -> Option<Incoming> {
    let payload = &envelope["payload"];
    let event = &payload["event"];
    match (text(&envelope["type"]), text(&event["type"])) {
        // A mention in a direct chat arrives as a message as well, and only that says what kind of chat it is.
        ("events_api", "app_mention") if text(&event["channel"]).starts_with('D') => None,
        ("events_api", "message" | "app_mention") => {
            message(event, event["channel"].as_str()?, event["channel_type"] == "im", bot)
        }
        ("interactive", _) if payload["type"] == "block_actions" => tap(payload),
        ("slash_commands", _) => slash_command(payload),
        _ => None,
    }
}

/// A message event, or an entry of a chat's history.
pub fn message(event: &Value, chat: &str, direct: bool, bot: &str) -> Option<Incoming> {
    let by_person = event["bot_id"].is_null() && event["user"] != bot;
    if !by_person || !matches!(text(&event["subtype"]), "" | "file_share" | "thread_broadcast") {
        return None;
    }
    let (ts, user) = (id(&event["ts"])?, id(&event["user"])?);
    let mention = format!("<@{bot}>");
    let file = |file: &Value| RemoteFile {
        name: file["name"].as_str().unwrap_or("file").to_owned(),
        handle: text(file.get("url_private_download").unwrap_or(&file["url_private"])).to_owned(),
    };
    let shared = items(&event["attachments"]).iter().find(|attachment| attachment["is_share"] == true);
    let written = Written {
        text: readable(&text(&event["text"]).replace(&mention, "")).trim().to_owned(),
        direct,
        mentioned: text(&event["text"]).contains(&mention),
        quoted: shared.map(|shared| Quoted { text: readable(text(&shared["text"])), foreign: true }),
        files: items(&event["files"]).iter().map(file).collect(),
        position: Some(ts.clone()),
        toolsets: None,
    };
    // In a channel, the answer opens a thread under the message.
    let thread = id(&event["thread_ts"]).or_else(|| (!direct).then(|| ts.clone()));
    Some(Incoming {
        key: format!("{chat}:{ts}"),
        place: Place { chat: chat.to_owned(), thread },
        sender: Sender { name: event["user_profile"]["real_name"].as_str().unwrap_or(&user).to_owned(), id: user },
        action: Action::Wrote(written),
    })
}

fn tap(payload: &Value) -> Option<Incoming> {
    let action = &payload["actions"][0];
    let user = id(&payload["user"]["id"])?;
    Some(Incoming {
        key: format!("{user}:{}", action["action_ts"].as_str()?),
        place: Place { chat: id(&payload["channel"]["id"])?, thread: id(&payload["message"]["thread_ts"]) },
        sender: Sender { id: user, name: text(&payload["user"]["username"]).to_owned() },
        action: Action::Tapped(id(&action["action_id"])?),
    })
}

/// Slack keeps messages that start with a slash to itself, so `/anyy stop` stands for `/stop`.
fn slash_command(payload: &Value) -> Option<Incoming> {
    let chat = id(&payload["channel_id"])?;
    let command = Some(text(&payload["text"]).trim().trim_start_matches('/')).filter(|command| !command.is_empty());
    let written = Written {
        text: format!("/{}", readable(command.unwrap_or("help"))),
        direct: chat.starts_with('D'),
        mentioned: true,
        ..Written::default()
    };
    Some(Incoming {
        key: id(&payload["trigger_id"])?,
        place: Place { chat, thread: None },
        sender: Sender { id: id(&payload["user_id"])?, name: text(&payload["user_name"]).to_owned() },
        action: Action::Wrote(written),
    })
}

/// Undoes Slack's `<target|label>` links and its escapes.
fn readable(wire: &str) -> String {
    let mut pieces = wire.split('<');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inside, after) = piece.split_once('>').unwrap_or((piece, ""));
        plain += &match inside.split_once('|') {
            Some((target, label)) if target.starts_with('#') => format!("#{label}"),
            Some((target, label)) if target.starts_with("http") && target != label => format!("{label} ({target})"),
            Some((_, label)) => label.to_owned(),
            None => inside.to_owned(),
        };
        plain += after;
    }
    plain.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_escapes_are_undone() {
        let wire = "<https://a.example/?b&amp;c> <https://d.example|d> <#C1|news> <mailto:e@f.example|e@f.example> &amp;lt; &lt;";
        assert_eq!(readable(wire), "https://a.example/?b&c d (https://d.example) #news e@f.example &lt; <");
    }
}
