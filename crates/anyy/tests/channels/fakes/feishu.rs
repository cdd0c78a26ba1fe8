//! Feishu's open API and long connection.

use axum::Json;
use axum::extract::ws::Message;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message as _;
use serde_json::{Value, json};

use super::request::{Request, bounded, list, only, string};
use super::{Checked, Conversation, Event, Fake, File, Sent, Trouble, World, bad_gateway, number, require};

pub const APP_ID: &str = "cli_fake_feishu_app";
pub const APP_SECRET: &str = "fake-feishu-secret";
const SERVICE: i32 = 77;

fn ok(mut fields: Value) -> Response {
    fields["code"] = 0.into();
    Json(fields).into_response()
}

fn error(status: StatusCode, code: u32, message: &str) -> Response {
    (status, Json(json!({"code": code, "msg": message}))).into_response()
}

pub fn answer(fake: &Fake, request: &Request) -> Checked<Response> {
    let mut world = fake.world();
    let (fields, token) = (&request.fields, format!("t-{}", world.epoch));
    let path: Vec<_> = request.path.trim_start_matches("/open-apis").split('/').skip(1).collect();
    Ok(match (request.method.as_str(), &path[..]) {
        ("POST", ["auth", "v3", "tenant_access_token", "internal"]) => {
            match *fields == json!({"app_id": APP_ID, "app_secret": APP_SECRET}) {
                true => ok(json!({"tenant_access_token": token, "expire": 7200})),
                false => error(StatusCode::OK, 10014, "app secret invalid"),
            }
        }
        ("POST", ["callback", "ws", "endpoint"]) => {
            require(*fields == json!({"AppID": APP_ID, "AppSecret": APP_SECRET}), "wrong credentials")?;
            let url = format!("{}/?device_id=1&service_id={SERVICE}", fake.socket_url());
            ok(json!({"data": {"URL": url, "ClientConfig": {"PingInterval": 1}}}))
        }
        _ if request.header("authorization") != format!("Bearer {token}") => {
            error(StatusCode::BAD_REQUEST, 99991663, "Invalid access token for authorization")
        }
        ("GET", ["bot", "v3", "info"]) => ok(json!({"bot": {"open_id": "ou_bot", "app_name": "Anyy"}})),
        ("POST", ["im", "v1", "messages"]) => {
            only(fields, "receive_id msg_type content uuid")?;
            let prefix = match request.query.get("receive_id_type").map(String::as_str) {
                Some("chat_id") => "oc_",
                Some("open_id") => "ou_",
                _ => return Err("invalid receive_id_type".into()),
            };
            post(&mut world, request, Sent { chat: number(&request.field("receive_id")?, prefix)?, ..Sent::default() })?
        }
        ("POST", ["im", "v1", "messages", root, "reply"]) => {
            only(fields, "msg_type content uuid reply_in_thread")?;
            let root = number(root, "om_")?;
            let chat = world.events.iter().find(|event| event.thread == Some(root)).ok_or("no such topic")?.chat;
            post(&mut world, request, Sent { chat, thread: Some(root), ..Sent::default() })?
        }
        ("PATCH", ["im", "v1", "messages", id]) => {
            let mut message = Sent::default();
            card(&request.json_field("content")?, &mut message)?;
            require(message.buttons.is_empty(), "the buttons are still there")?;
            world.remove_buttons(number(id, "om_")?)?;
            ok(json!({}))
        }
        ("GET", ["im", "v1", "messages", id, "resources", key]) => {
            let kind = request.query.get("type").ok_or("type is missing")?;
            require(number(key, &format!("{kind}_"))? == number(id, "om_")?, "the resource is not the message's")?;
            world.attachment(number(id, "om_")?)?
        }
        ("POST", ["im", "v1", "images"]) => {
            require(fields["image_type"] == "message", "invalid image_type")?;
            world.uploads.push(request.file("image")?);
            ok(json!({"data": {"image_key": format!("image_{}", world.uploads.len() - 1)}}))
        }
        ("POST", ["im", "v1", "files"]) => {
            let kind = if fields["file_type"] == "opus" { "audio" } else { "file" };
            require(kind == "audio" || fields["file_type"] == "stream", "invalid file_type")?;
            world.uploads.push(File { name: request.field("file_name")?, ..request.file("file")? });
            ok(json!({"data": {"file_key": format!("{kind}_{}", world.uploads.len() - 1)}}))
        }
        _ => return Err("no such route".into()),
    })
}

fn post(world: &mut World, request: &Request, mut message: Sent) -> Checked<Response> {
    let (kind, content) = (request.field("msg_type")?, request.json_field("content")?);
    require(request.body.len() <= if kind == "text" { 150_000 } else { 30_000 }, "the content is too long")?;
    require(request.header("content-type") == "application/json; charset=utf-8", "the content type is fixed")?;
    message.nonce = Some(bounded(&request.fields["uuid"], 50)?);
    match kind.as_str() {
        "text" => message.text = bounded(&content["text"], usize::MAX)?,
        "post" => rich_text(&content["zh_cn"]["content"], &mut message)?,
        "interactive" => card(&content, &mut message)?,
        "image" | "audio" | "file" => {
            let key = string(&content[if kind == "image" { "image_key" } else { "file_key" }])?;
            message.is_voice = kind == "audio";
            let upload = world.uploads.get(number(key, &format!("{kind}_"))? as usize);
            message.file = Some(upload.ok_or("no such upload")?.clone());
        }
        _ => return Err("invalid msg_type".into()),
    }
    Ok(match world.post(message) {
        Ok(id) => ok(json!({"data": {"message_id": format!("om_{id}")}})),
        Err(Trouble::Limit(seconds)) => {
            let refusal = error(StatusCode::BAD_REQUEST, 99991400, "request trigger frequency limit");
            ([("x-ogw-ratelimit-reset", seconds.to_string())], refusal).into_response()
        }
        Err(Trouble::BadMarkup) => error(StatusCode::BAD_REQUEST, 230001, "invalid request parameter"),
        Err(Trouble::Blocked) => error(StatusCode::BAD_REQUEST, 230053, "The user has blocked the bot"),
        Err(_) => bad_gateway(),
    })
}

fn rich_text(paragraphs: &Value, message: &mut Sent) -> Checked<()> {
    for paragraph in list(paragraphs) {
        for element in list(paragraph) {
            match string(&element["tag"])? {
                "text" => only(element, "tag text style")?,
                "a" => only(element, "tag text href style").and(string(&element["href"]).map(drop))?,
                "code_block" => message.code.push(string(&element["text"])?.to_owned()),
                other => return Err(format!("unknown tag {other}")),
            }
            let is_style = |style| ["bold", "underline", "lineThrough", "italic"].map(Value::from).contains(style);
            require(list(&element["style"]).iter().all(is_style), "unknown style")?;
            message.text += string(&element["text"])?;
        }
        message.text.push('\n');
    }
    message.text.pop();
    message.has_markup = true;
    require(!message.text.trim().is_empty(), "the message is blank")
}

fn card(card: &Value, message: &mut Sent) -> Checked<()> {
    require(card["schema"] == "2.0" && card["config"]["update_multi"] == true, "not a shared card of version 2.0")?;
    for element in list(&card["body"]["elements"]) {
        require(element["text"]["tag"] == "plain_text", "the text would be read as markup")?;
        if element["tag"] == "div" {
            message.text += string(&element["text"]["content"])?;
            continue;
        }
        let callback = &element["behaviors"][0];
        require(element["tag"] == "button" && callback["type"] == "callback", "invalid button")?;
        message.buttons.push((bounded(&element["text"]["content"], 100)?, string(&callback["value"]["data"])?.into()));
    }
    Ok(())
}

/// A repeat of a message has a new event id.
fn payload(event: &Event, delivery: usize) -> Value {
    let (user, chat) = (json!({"open_id": format!("ou_{}", event.from)}), format!("oc_{}", event.chat));
    let envelope = |kind, id: String, event| json!({"schema": "2.0", "header": {"event_type": kind, "event_id": id}, "event": event});
    if let Some(data) = &event.tap {
        let tap = json!({"operator": user, "action": {"tag": "button", "value": {"data": data}}, "context": {"open_chat_id": chat}});
        return envelope("card.action.trigger", format!("tap{}", event.id), tap);
    }
    let file_key = format!("file_{}", event.id);
    let (kind, content) = match event.file.as_ref().map(|file| file.name.as_str()) {
        Some("photo.png") => ("image", json!({"image_key": format!("image_{}", event.id)})),
        Some("voice.ogg") => ("audio", json!({"file_key": file_key, "duration": 2000})),
        Some(name) => ("file", json!({"file_key": file_key, "file_name": name})),
        None if event.mentions_bot => ("text", json!({"text": format!("@_user_1 {}", event.text)})),
        None => ("text", json!({"text": event.text})),
    };
    let mut message = json!({
        "message_id": format!("om_{}", event.id),
        "chat_id": chat,
        "chat_type": if event.is_direct() { "p2p" } else { "group" },
        "message_type": kind,
        "content": content.to_string(),
    });
    if event.mentions_bot {
        message["mentions"] = json!([{"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Anyy"}]);
    }
    if let Some(root) = event.thread {
        message["root_id"] = format!("om_{root}").into();
        message["thread_id"] = format!("omt_{root}").into();
    }
    let event = json!({"sender": {"sender_id": user, "sender_type": "user"}, "message": message});
    envelope("im.message.receive_v1", format!("event{delivery}"), event)
}

#[derive(Clone, PartialEq, prost::Message)]
struct Frame {
    #[prost(uint64, optional, tag = "1")]
    sequence: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    log: Option<u64>,
    #[prost(int32, optional, tag = "3")]
    service: Option<i32>,
    #[prost(int32, optional, tag = "4")]
    method: Option<i32>,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Pair>,
    #[prost(bytes = "vec", tag = "8")]
    payload: Vec<u8>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Pair {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

fn frame(method: i32, headers: &[(&str, &str)], payload: &[u8]) -> Message {
    let headers = headers.iter().map(|(key, value)| Pair { key: key.to_string(), value: value.to_string() }).collect();
    let (sequence, log, service, method) = (Some(0), Some(0), Some(SERVICE), Some(method));
    Message::binary(Frame { sequence, log, service, method, headers, payload: payload.to_vec() }.encode_to_vec())
}

/// Holds how many of the world's events it has been offered.
struct Connection(usize);

pub fn connect(query: &str) -> Checked<Box<dyn Conversation>> {
    require(query == format!("device_id=1&service_id={SERVICE}"), "the address was changed")?;
    Ok(Box::new(Connection(0)))
}

impl Conversation for Connection {
    /// Every other event comes in two pieces, the second one first.
    fn news(&mut self, world: &mut World) -> Vec<Message> {
        let mut news = Vec::new();
        for (index, event) in world.events.iter().enumerate().skip(self.0).filter(|(_, event)| !event.settled) {
            let (payload, sum) = (payload(event, index).to_string().into_bytes(), 1 + index % 2);
            for (seq, piece) in payload.chunks(payload.len().div_ceil(sum)).enumerate().rev() {
                let (id, sum, seq) = (index.to_string(), sum.to_string(), seq.to_string());
                news.push(frame(1, &[("type", "event"), ("message_id", &id), ("sum", &sum), ("seq", &seq)], piece));
            }
        }
        self.0 = world.events.len();
        news
    }

    fn reply(&mut self, world: &mut World, message: Message) -> Checked<Vec<Message>> {
        let Message::Binary(bytes) = message else { return Ok(Vec::new()) };
        let heard = Frame::decode(bytes).map_err(|error| error.to_string())?;
        let complete = heard.sequence.is_some() && heard.log.is_some() && heard.method.is_some();
        require(complete && heard.service == Some(SERVICE), "a frame lacks a required field")?;
        let header = |key: &str| heard.headers.iter().find(|pair| pair.key == key).map_or("", |pair| &pair.value);
        if heard.method == Some(0) {
            require(header("type") == "ping", "unknown control frame")?;
            return Ok(vec![frame(0, &[("type", "pong")], br#"{"PingInterval": 1}"#)]);
        }
        let answer: Value = serde_json::from_slice(&heard.payload).map_err(|error| error.to_string())?;
        require(answer["code"] == 200 && !header("biz_rt").is_empty(), "invalid acknowledgement")?;
        world.events.get_mut(number(header("message_id"), "")? as usize).ok_or("no such event")?.settled = true;
        if let Some(data) = answer["data"].as_str() {
            let data = BASE64_STANDARD.decode(data).map_err(|error| error.to_string())?;
            let data: Value = serde_json::from_slice(&data).map_err(|error| error.to_string())?;
            world.notices.push(string(&data["toast"]["content"])?.to_owned());
        }
        Ok(Vec::new())
    }
}
