//! Slack's Web API and Socket Mode.

use axum::Json;
use axum::extract::ws::Message;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::request::{Request, bounded, list, only, string};
use super::{Checked, Conversation, Event, Fake, File, GROUP, Sent, Trouble, World, bad_gateway, number, require};

pub const BOT_TOKEN: &str = "xoxb-fake-slack-token";
pub const APP_TOKEN: &str = "xapp-fake-slack-token";
/// Far less than was asked for, as Slack is free to give.
const HISTORY_PAGE: usize = 15;

fn ok(mut fields: Value) -> Response {
    fields["ok"] = true.into();
    Json(fields).into_response()
}

fn error(code: &str) -> Response {
    Json(json!({"ok": false, "error": code})).into_response()
}

fn channel(chat: u64) -> String {
    format!("{}{chat}", if chat == GROUP { 'C' } else { 'D' })
}

fn chat(channel: &str) -> Checked<u64> {
    if channel == self::channel(GROUP) { Ok(GROUP) } else { number(channel, "D") }
}

fn ts(id: u64) -> String {
    format!("1700000000.{id:06}")
}

fn message_id(request: &Request, field: &str) -> Checked<u64> {
    number(&request.field(field)?, "1700000000.")
}

pub fn answer(fake: &Fake, request: &Request) -> Checked<Response> {
    let mut world = fake.world();
    if let Some(upload) = request.path.strip_prefix("/upload/") {
        let file = world.uploads.get_mut(number(upload, "F")? as usize).ok_or("no such upload")?;
        require(file.bytes.len() == request.body.len(), "the length is not the one announced")?;
        file.bytes = request.body.to_vec();
        return Ok("OK".into_response());
    }
    let method = request.path.trim_start_matches('/');
    let token = if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN };
    if request.header("authorization") != format!("Bearer {token}") {
        return Ok(error("invalid_auth"));
    }
    if let Some(event) = method.strip_prefix("files-pri/") {
        return world.attachment(number(event, "")?);
    }
    require(!request.header("content-type").contains("json"), "not every method takes JSON")?;
    let addressed = |field| -> Checked<Sent> {
        let thread = request.fields.get("thread_ts").map(|_| message_id(request, "thread_ts")).transpose()?;
        Ok(Sent { chat: chat(&request.field(field)?)?, thread, ..Sent::default() })
    };
    Ok(match method {
        "auth.test" => ok(json!({"team": "Test", "user": "anyy", "user_id": "UBOT", "bot_id": "B1"})),
        "apps.connections.open" => ok(json!({"url": format!("{}/?ticket=1", fake.socket_url())})),
        "chat.postMessage" => {
            only(&request.fields, "channel thread_ts text blocks mrkdwn unfurl_links unfurl_media")?;
            require(request.field("unfurl_links")? == "false", "unfurling would fetch the address")?;
            post(&mut world, content(request, addressed("channel")?)?)
        }
        "conversations.open" => ok(json!({"channel": {"id": channel(number(&request.field("users")?, "U")?)}})),
        "chat.update" => {
            require(content(request, addressed("channel")?)?.buttons.is_empty(), "the buttons are still there")?;
            world.remove_buttons(message_id(request, "ts")?)?;
            ok(json!({}))
        }
        "chat.postEphemeral" => {
            addressed("channel").and(number(&request.field("user")?, "U"))?;
            world.notices.push(request.field("text")?);
            ok(json!({}))
        }
        "files.getUploadURLExternal" => {
            let id = format!("F{}", world.uploads.len());
            let bytes = vec![0; number(&request.field("length")?, "")? as usize];
            world.uploads.push(File { name: request.field("filename")?, bytes });
            ok(json!({"upload_url": format!("{}/upload/{id}", fake.origin), "file_id": id}))
        }
        "files.completeUploadExternal" => {
            let upload = number(string(&request.json_field("files")?[0]["id"])?, "F")? as usize;
            let file = Some(world.uploads.get(upload).ok_or("file_not_found")?.clone());
            post(&mut world, Sent { file, ..addressed("channel_id")? })
        }
        "conversations.history" => {
            let mut events = world.history(addressed("channel")?.chat, message_id(request, "oldest")?);
            events.retain(|event| event.thread.is_none() && !event.text.starts_with('/'));
            let from = request.field("cursor").map_or(Ok(0), |cursor| number(&cursor, "c"))? as usize;
            let page = events.iter().rev().skip(from).take(HISTORY_PAGE).map(|event| message(&fake.origin, event));
            let next =
                if from + HISTORY_PAGE < events.len() { format!("c{}", from + HISTORY_PAGE) } else { String::new() };
            ok(json!({"messages": page.collect::<Vec<_>>(), "response_metadata": {"next_cursor": next}}))
        }
        _ => return Err("unknown_method".into()),
    })
}

fn content(request: &Request, mut message: Sent) -> Checked<Sent> {
    require(!bounded(&request.fields["text"], 4000)?.contains(['<', '>']), "text has a control character")?;
    require(request.field("blocks")?.len() <= 13_000, "msg_blocks_too_long")?;
    let mut paragraphs = Vec::new();
    for block in list(&request.json_field("blocks")?) {
        match string(&block["type"])? {
            "section" => paragraphs.push(bounded(&block["text"]["text"], 3000)?),
            "rich_text" => {
                message.has_markup = true;
                for section in list(&block["elements"]) {
                    let text = section_text(section)?;
                    match string(&section["type"])? {
                        "rich_text_preformatted" => message.code.push(text.clone()),
                        kind => require(["rich_text_section", "rich_text_quote"].contains(&kind), "unknown section")?,
                    }
                    paragraphs.push(text);
                }
            }
            "actions" => {
                require((1..=25).contains(&list(&block["elements"]).len()), "1 to 25 buttons")?;
                for button in list(&block["elements"]) {
                    require(button["type"] == "button" && button["text"]["type"] == "plain_text", "invalid button")?;
                    message.buttons.push((bounded(&button["text"]["text"], 75)?, bounded(&button["action_id"], 255)?));
                }
            }
            other => return Err(format!("unknown block {other}")),
        }
    }
    require(!paragraphs.is_empty(), "no_text")?;
    Ok(Sent { text: paragraphs.join("\n"), ..message })
}

fn section_text(section: &Value) -> Checked<String> {
    require(!list(&section["elements"]).is_empty(), "an empty section")?;
    let text = |element: &Value| {
        only(element, if element["type"] == "link" { "type text url style" } else { "type text style" })?;
        element.get("style").map_or(Ok(()), |style| only(style, "bold italic strike code"))?;
        let text = string(&element["text"])?;
        require(!text.is_empty(), "an empty text element").map(|()| text.to_owned())
    };
    list(&section["elements"]).iter().map(text).collect()
}

fn post(world: &mut World, message: Sent) -> Response {
    match world.post(message) {
        Ok(id) => ok(json!({"ts": ts(id)})),
        Err(Trouble::Limit(seconds)) => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())], error("ratelimited"))
                .into_response()
        }
        Err(Trouble::BadMarkup) => error("invalid_blocks"),
        Err(Trouble::Blocked) => error("user_blocked"),
        Err(_) => bad_gateway(),
    }
}

/// As it stands in a chat's history.
fn message(origin: &str, event: &Event) -> Value {
    let text = event.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let text = if event.mentions_bot { format!("<@UBOT> {text}") } else { text };
    let mut message = json!({"type": "message", "user": format!("U{}", event.from), "text": text, "ts": ts(event.id)});
    if let Some(thread) = event.thread {
        message["thread_ts"] = ts(thread).into();
    }
    if let Some(file) = &event.file {
        message["subtype"] = "file_share".into();
        message["files"] =
            json!([{"name": file.name, "url_private_download": format!("{origin}/files-pri/{}", event.id)}]);
    }
    message
}

fn envelope(origin: &str, event: &Event) -> (&'static str, Value) {
    let (user, channel) = (format!("U{}", event.from), channel(event.chat));
    if let Some(data) = &event.tap {
        let actions = json!([{"type": "button", "action_id": data, "action_ts": ts(event.id)}]);
        let tap =
            json!({"type": "block_actions", "user": {"id": user}, "channel": {"id": channel}, "actions": actions});
        return ("interactive", tap);
    }
    if let Some(command) = event.text.strip_prefix('/').filter(|_| event.is_direct()) {
        let trigger = format!("trigger.{}", event.id);
        // Typed in a direct chat with a colleague, where the bot cannot post.
        let payload = json!({"command": "/anyy", "text": command, "user_id": user, "channel_id": "DCOLLEAGUE", "trigger_id": trigger});
        return ("slash_commands", payload);
    }
    let mut message = message(origin, event);
    message["channel"] = channel.into();
    match event.is_direct() {
        false if event.mentions_bot => message["type"] = "app_mention".into(),
        direct => message["channel_type"] = if direct { "im" } else { "channel" }.into(),
    }
    ("events_api", json!({"type": "event_callback", "event_id": format!("Ev{}", event.id), "event": message}))
}

struct Connection {
    origin: String,
    greeted: bool,
    /// How many of the world's events this connection has been offered.
    offered: usize,
}

pub fn connect(fake: &Fake, query: &str) -> Checked<Box<dyn Conversation>> {
    require(query == "ticket=1", "the address was changed")?;
    Ok(Box::new(Connection { origin: fake.origin.clone(), greeted: false, offered: 0 }))
}

impl Conversation for Connection {
    fn news(&mut self, world: &mut World) -> Vec<Message> {
        let mut news = Vec::new();
        if !std::mem::replace(&mut self.greeted, true) {
            news.push(json!({"type": "hello", "num_connections": 1}));
        }
        for (index, event) in world.events.iter().enumerate().skip(self.offered).filter(|(_, event)| !event.settled) {
            let (kind, payload) = envelope(&self.origin, event);
            news.push(json!({"envelope_id": format!("envelope-{index}"), "type": kind, "payload": payload}));
        }
        self.offered = world.events.len();
        news.iter().map(|envelope| Message::text(envelope.to_string())).collect()
    }

    fn reply(&mut self, world: &mut World, message: Message) -> Checked<Vec<Message>> {
        if let Message::Text(text) = message {
            let acknowledgement: Value = serde_json::from_str(&text).map_err(|error| error.to_string())?;
            let index = number(string(&acknowledgement["envelope_id"])?, "envelope-")? as usize;
            world.events.get_mut(index).ok_or("no such envelope")?.settled = true;
        }
        Ok(Vec::new())
    }
}
