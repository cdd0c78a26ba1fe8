//! The Telegram Bot API.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::request::{Request, bounded, list, only, string};
use super::{Checked, Event, Fake, GROUP, Sent, Trouble, bad_gateway, number, require};

pub const TOKEN: &str = "4242:fake-telegram-token";
/// The id that the group had before it became a supergroup.
const FORMER_GROUP: &str = "-9";
const BOT: &str = "anyy_test_bot";

fn ok(result: Value) -> Response {
    Json(json!({"ok": true, "result": result})).into_response()
}

fn error(code: u16, description: &str, parameters: Value) -> Response {
    let body = json!({"ok": false, "error_code": code, "description": description, "parameters": parameters});
    (StatusCode::from_u16(code).unwrap(), Json(body)).into_response()
}

pub async fn answer(fake: &Fake, request: &Request) -> Checked<Response> {
    if let Some(event) = request.path.strip_prefix(&format!("/file/bot{TOKEN}/documents/")) {
        return fake.world().attachment(number(event, "file_")?);
    }
    let Some(method) = request.path.strip_prefix(&format!("/bot{TOKEN}/")) else {
        return Ok(error(401, "Unauthorized", Value::Null));
    };
    let fields = &request.fields;
    match method {
        "getMe" => return Ok(ok(json!({"id": 4242, "is_bot": true, "first_name": "Anyy", "username": BOT}))),
        "getUpdates" => return poll(fake, fields).await,
        "getFile" => return Ok(ok(json!({"file_path": format!("documents/{}", request.field("file_id")?)}))),
        "sendMessage" if fields["chat_id"] == FORMER_GROUP => {
            let moved = json!({"migrate_to_chat_id": -(GROUP as i64)});
            return Ok(error(400, "Bad Request: group chat was upgraded to a supergroup chat", moved));
        }
        "sendMessage" => return Ok(post(fake, text_message(request)?)),
        "sendPhoto" | "sendVoice" | "sendDocument" => {
            let field = method.trim_start_matches("send").to_lowercase();
            only(fields, "chat_id message_thread_id caption")?;
            return Ok(post(
                fake,
                Sent { file: Some(request.file(&field)?), is_voice: field == "voice", ..addressed(request)? },
            ));
        }
        "setMyCommands" => {
            for command in list(&fields["commands"]) {
                let name = bounded(&command["command"], 32)?;
                require(name.chars().all(|c| c.is_ascii_lowercase() || c == '_'), "invalid command name")?;
                bounded(&command["description"], 256)?;
            }
        }
        "sendChatAction" => require(addressed(request).is_ok() && fields["action"] == "typing", "invalid action")?,
        "answerCallbackQuery" => {
            number(&request.field("callback_query_id")?, "tap")?;
            if fields["text"].as_str().is_some_and(|text| !text.is_empty()) {
                fake.world().notices.push(bounded(&fields["text"], 200)?);
            }
        }
        "editMessageReplyMarkup" => {
            addressed(request)?;
            fake.world().remove_buttons(fields["message_id"].as_u64().ok_or("message_id is an integer")?)?;
        }
        _ => return Err("no such method".into()),
    }
    Ok(ok(true.into()))
}

async fn poll(fake: &Fake, fields: &Value) -> Checked<Response> {
    only(fields, "offset limit timeout allowed_updates")?;
    let deadline = tokio::time::Instant::now() + Duration::from_secs(fields["timeout"].as_u64().unwrap_or(0));
    let mut changed = fake.changed.subscribe();
    let connection = {
        let mut world = fake.world();
        // An offset confirms the updates up to the one before it, in the order in which they were queued.
        let last = fields["offset"].as_u64().map(|offset| offset - 1);
        if let Some(last) = world.events.iter().position(|event| !event.settled && Some(event.id) == last) {
            world.events[..=last].iter_mut().for_each(|event| event.settled = true);
        }
        world.connections += 1;
        world.connections
    };
    loop {
        let updates: Vec<_> = {
            let world = fake.world();
            if world.down || connection <= world.cut {
                return Ok(bad_gateway());
            }
            if world.rival {
                return Ok(error(409, "Conflict: terminated by other getUpdates request", Value::Null));
            }
            world.events.iter().filter(|event| !event.settled).take(100).map(update).collect()
        };
        if !updates.is_empty() || tokio::time::timeout_at(deadline, changed.changed()).await.is_err() {
            return Ok(ok(updates.into()));
        }
    }
}

fn update(event: &Event) -> Value {
    let from = json!({"id": event.from, "is_bot": false, "first_name": format!("Person {}", event.from)});
    let chat = match event.chat {
        GROUP => json!({"id": -(GROUP as i64), "type": "supergroup", "title": "Group"}),
        person => json!({"id": person, "type": "private"}),
    };
    let mut message = json!({"message_id": event.id, "date": 1_700_000_000, "chat": chat});
    if let Some(topic) = event.thread {
        message["message_thread_id"] = topic.into();
        message["is_topic_message"] = true.into();
    }
    if let Some(data) = &event.tap {
        let tap = json!({"id": format!("tap{}", event.id), "from": from, "message": message, "chat_instance": "1", "data": data});
        return json!({"update_id": event.id, "callback_query": tap});
    }
    message["from"] = from;
    let (text, entities) = if event.file.is_some() { ("caption", "caption_entities") } else { ("text", "entities") };
    message[text] = event.text.as_str().into();
    if event.mentions_bot {
        message[text] = format!("@{BOT} {}", event.text).into();
        message[entities] = json!([{"type": "mention", "offset": 0, "length": BOT.len() + 1}]);
    }
    let id = format!("file_{}", event.id);
    match event.file.as_ref().map(|file| file.name.as_str()) {
        Some("photo.png") => {
            message["photo"] = json!([{"file_id": "small", "width": 90}, {"file_id": id, "width": 1280}]);
        }
        Some("voice.ogg") => message["voice"] = json!({"file_id": id, "duration": 2, "mime_type": "audio/ogg"}),
        Some(name) => message["document"] = json!({"file_id": id, "file_name": name}),
        None => {}
    }
    json!({"update_id": event.id, "message": message})
}

fn addressed(request: &Request) -> Checked<Sent> {
    let chat = request.field("chat_id")?;
    let chat = if chat == format!("-{GROUP}") { GROUP } else { number(&chat, "")? };
    let thread = request.field("message_thread_id").ok().map(|topic| number(&topic, "")).transpose()?;
    Ok(Sent { chat, thread, ..Sent::default() })
}

fn text_message(request: &Request) -> Checked<Sent> {
    let fields = &request.fields;
    only(fields, "chat_id message_thread_id text entities link_preview_options reply_markup")?;
    require(fields["link_preview_options"]["is_disabled"] == true, "a link preview would fetch the address")?;
    let mut message = Sent { text: bounded(&fields["text"], 4096)?, ..addressed(request)? };
    let units: Vec<u16> = message.text.encode_utf16().collect();
    require(list(&fields["entities"]).len() <= 100, "more than 100 entities")?;
    for entity in list(&fields["entities"]) {
        only(entity, "type offset length url language")?;
        let number = |name| entity[name].as_u64().map(|number| number as usize).ok_or("an entity lacks its extent");
        let extent =
            units.get(number("offset")?..number("offset")? + number("length")?).filter(|units| !units.is_empty());
        let text = String::from_utf16(extent.ok_or("an entity is empty or past the end")?);
        let text = text.map_err(|_| "an entity begins or ends in the middle of a character")?;
        match string(&entity["type"])? {
            "pre" => message.code.push(text),
            "text_link" => require(string(&entity["url"])?.starts_with("http"), "invalid link")?,
            "bold" | "italic" | "strikethrough" | "code" | "blockquote" => {}
            other => return Err(format!("unknown entity {other}")),
        }
        message.has_markup = true;
    }
    for button in list(&fields["reply_markup"]["inline_keyboard"]).iter().flat_map(list) {
        let data = string(&button["callback_data"])?;
        require((1..=64).contains(&data.len()), "BUTTON_DATA_INVALID")?;
        message.buttons.push((string(&button["text"])?.to_owned(), data.to_owned()));
    }
    Ok(message)
}

fn post(fake: &Fake, message: Sent) -> Response {
    match fake.world().post(message) {
        Ok(id) => ok(json!({"message_id": id, "date": 1_700_000_000})),
        Err(Trouble::Limit(seconds)) => {
            error(429, &format!("Too Many Requests: retry after {seconds}"), json!({"retry_after": seconds}))
        }
        Err(Trouble::BadMarkup) => error(400, "Bad Request: can't parse entities", Value::Null),
        Err(Trouble::Blocked) => error(403, "Forbidden: bot was blocked by the user", Value::Null),
        Err(_) => bad_gateway(),
    }
}
