//! Discord's REST API and gateway, version 10.

use axum::Json;
use axum::extract::ws::Message;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::request::{Request, bounded, list, only, string};
use super::{Checked, Conversation, Event, Fake, Sent, Trouble, World, bad_gateway, number, require};

pub const TOKEN: &str = "fake.discord.token";
const BOT: &str = "4242";
/// Unlike on Telegram, a direct chat's id is not its person's.
const CHANNELS: u64 = 7_000_000;
const PRIVILEGED_INTENTS: u64 = 1 << 1 | 1 << 8 | 1 << 15;

fn error(status: StatusCode, code: u32, message: &str) -> Response {
    (status, Json(json!({"code": code, "message": message}))).into_response()
}

pub fn answer(fake: &Fake, request: &Request) -> Checked<Response> {
    let mut world = fake.world();
    let path: Vec<_> = request.path.split('/').skip(1).collect();
    if let ["attachments", event] = path[..] {
        require(request.header("authorization").is_empty(), "the token was sent to the file server")?;
        return world.attachment(number(event, "")?);
    }
    require(request.header("user-agent").starts_with("DiscordBot ("), "invalid user agent")?;
    if request.header("authorization") != format!("Bot {TOKEN}") {
        return Ok(error(StatusCode::UNAUTHORIZED, 0, "401: Unauthorized"));
    }
    let chat = |id| number(id, "")?.checked_sub(CHANNELS).ok_or("Unknown Channel".to_owned());
    let body = match (request.method.as_str(), &path[..]) {
        ("GET", ["users", "@me"]) => json!({"id": BOT, "username": "anyy", "bot": true}),
        ("GET", ["gateway", "bot"]) => {
            let remaining = if world.no_sessions_left { 0 } else { 999 };
            let limit = json!({"total": 1000, "remaining": remaining, "reset_after": 500, "max_concurrency": 1});
            json!({"url": fake.socket_url(), "shards": 1, "session_start_limit": limit})
        }
        ("GET", ["channels", id, "messages"]) => {
            let parameter = |name| number(request.query.get(name).map_or("", String::as_str), "");
            require((1..=100).contains(&parameter("limit")?), "limit is 1 to 100")?;
            let mut events = world.history(chat(id)?, parameter("after")?);
            events.truncate(parameter("limit")? as usize);
            events.iter().rev().map(|event| message(&fake.origin, event)).collect()
        }
        ("POST", ["channels", id, "messages"]) => return Ok(post(&mut world, new_message(request, chat(id)?)?)),
        ("PATCH", ["channels", _, "messages", id]) => {
            require(request.fields["components"] == json!([]), "the buttons are still there")?;
            world.remove_buttons(number(id, "")?)?;
            json!({"id": id})
        }
        ("POST", ["channels", id, "typing"]) => return chat(id).map(|_| StatusCode::NO_CONTENT.into_response()),
        ("POST", ["interactions", id, token, "callback"]) => {
            require(*token == format!("token{id}"), "Unknown interaction")?;
            if request.fields["type"] != 6 {
                require(request.fields["type"] == 4 && request.fields["data"]["flags"] == 64, "not a private answer")?;
                world.notices.push(bounded(&request.fields["data"]["content"], 2000)?);
            }
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        _ => return Err("no such route".into()),
    };
    Ok(Json(body).into_response())
}

fn new_message(request: &Request, chat: u64) -> Checked<Sent> {
    let fields = if request.files.is_empty() { request.fields.clone() } else { request.json_field("payload_json")? };
    only(&fields, "content nonce enforce_nonce allowed_mentions components attachments flags")?;
    require(fields["allowed_mentions"] == json!({"parse": []}), "the message could ping people")?;
    require(fields["flags"] == 4, "an embed would fetch the address")?;
    let nonce = Some(bounded(&fields["nonce"], 25)?).filter(|_| fields["enforce_nonce"] == true);
    let mut message = Sent { chat, nonce, ..Sent::default() };
    if !request.files.is_empty() {
        require(fields["attachments"][0]["id"] == 0, "the attachment does not name its file")?;
        return Ok(Sent { file: Some(request.file("files[0]")?), ..message });
    }
    let content = bounded(&fields["content"], 2000)?;
    let pieces: Vec<_> = content.split("```").collect();
    require(pieces.len() % 2 == 1, "a code block is left open")?;
    for (index, piece) in pieces.iter().enumerate() {
        if index % 2 == 1 {
            let code = piece.split_once('\n').map_or(*piece, |(_language, code)| code).trim_end_matches('\n');
            message.code.push(code.to_owned());
            message.text += code;
        } else {
            message.text += &shown(piece);
        }
    }
    message.has_markup = pieces.len() > 1 || content.contains("**");
    require(list(&fields["components"]).len() <= 5, "more than 5 rows")?;
    for row in list(&fields["components"]) {
        require(row["type"] == 1 && (1..=5).contains(&list(&row["components"]).len()), "a row has 1 to 5 buttons")?;
        for button in list(&row["components"]) {
            require(button["type"] == 2 && matches!(button["style"].as_u64(), Some(1..=4)), "invalid button")?;
            message.buttons.push((bounded(&button["label"], 80)?, bounded(&button["custom_id"], 100)?));
        }
    }
    Ok(message)
}

/// Roughly what a reader sees: markers go, and what is escaped stays.
fn shown(markup: &str) -> String {
    let (mut chars, mut shown) = (markup.chars(), String::new());
    while let Some(c) = chars.next() {
        match c {
            '\\' => shown.extend(chars.next()),
            '*' | '~' | '`' => {}
            c => shown.push(c),
        }
    }
    shown
}

fn post(world: &mut World, message: Sent) -> Response {
    match world.post(message) {
        Ok(id) => Json(json!({"id": id.to_string()})).into_response(),
        Err(Trouble::Limit(seconds)) => {
            let body =
                json!({"message": "You are being rate limited.", "retry_after": seconds as f64, "global": false});
            (StatusCode::TOO_MANY_REQUESTS, Json(body)).into_response()
        }
        Err(Trouble::BadMarkup) => error(StatusCode::BAD_REQUEST, 50035, "Invalid Form Body"),
        Err(Trouble::Blocked) => error(StatusCode::FORBIDDEN, 50007, "Cannot send messages: the user blocked the bot"),
        Err(_) => bad_gateway(),
    }
}

fn user(event: &Event) -> Value {
    json!({"id": event.from.to_string(), "username": format!("person{}", event.from), "global_name": null})
}

/// What messages and interactions share.
fn located(event: &Event) -> Value {
    let mut data = json!({"id": event.id.to_string(), "channel_id": (CHANNELS + event.chat).to_string()});
    if !event.is_direct() {
        data["guild_id"] = "1".into();
    }
    data
}

fn message(origin: &str, event: &Event) -> Value {
    let mut data = located(event);
    data["type"] = 0.into();
    data["author"] = user(event);
    data["mentions"] = if event.mentions_bot { json!([{"id": BOT, "bot": true}]) } else { json!([]) };
    data["content"] = match (event.mentions_bot, event.is_direct()) {
        (true, _) => format!("<@{BOT}> {}", event.text).into(),
        (false, true) => event.text.as_str().into(),
        (false, false) => "".into(),
    };
    let url = format!("{origin}/attachments/{}", event.id);
    data["attachments"] = event.file.iter().map(|file| json!({"filename": file.name, "url": url})).collect();
    data
}

fn dispatch(origin: &str, event: &Event) -> (&'static str, Value) {
    let Some(custom_id) = &event.tap else { return ("MESSAGE_CREATE", message(origin, event)) };
    let mut data = located(event);
    data["type"] = 3.into();
    data["token"] = format!("token{}", event.id).into();
    data["data"] = json!({"component_type": 2, "custom_id": custom_id});
    if event.is_direct() {
        data["user"] = user(event);
    } else {
        data["member"] = json!({"user": user(event)});
    }
    ("INTERACTION_CREATE", data)
}

struct Connection {
    origin: String,
    resume_url: String,
    greeted: bool,
    /// How many of the world's events came before the session, and how many have been dispatched or skipped.
    session: Option<(usize, usize)>,
}

pub fn connect(fake: &Fake, query: &str) -> Checked<Box<dyn Conversation>> {
    require(query == "v=10&encoding=json", "the version and encoding are missing")?;
    let (origin, resume_url) = (fake.origin.clone(), fake.socket_url());
    Ok(Box::new(Connection { origin, resume_url, greeted: false, session: None }))
}

fn frames(payloads: impl IntoIterator<Item = Value>) -> Vec<Message> {
    payloads.into_iter().map(|payload| Message::text(payload.to_string())).collect()
}

impl Conversation for Connection {
    fn news(&mut self, world: &mut World) -> Vec<Message> {
        if !std::mem::replace(&mut self.greeted, true) {
            return frames([json!({"op": 10, "d": {"heartbeat_interval": 1000}})]);
        }
        let Some((start, dispatched)) = &mut self.session else { return Vec::new() };
        let from = std::mem::replace(dispatched, world.events.len());
        frames(world.events.iter().enumerate().skip(from).map(|(index, event)| {
            let (name, data) = dispatch(&self.origin, event);
            // READY was number 1.
            json!({"op": 0, "s": index - *start + 2, "t": name, "d": data})
        }))
    }

    fn reply(&mut self, world: &mut World, message: Message) -> Checked<Vec<Message>> {
        let Message::Text(text) = message else { return Ok(Vec::new()) };
        let payload: Value = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        let data = &payload["d"];
        if payload["op"] == 1 {
            require(payload.get("d").is_some_and(|seq| seq.is_null() || seq.is_u64()), "a heartbeat lacks its number")?;
            return Ok(frames([json!({"op": 11})]));
        }
        require(self.session.is_none() && data["token"] == TOKEN, "already authenticated, or the wrong token")?;
        if payload["op"] == 2 {
            let intents = data["intents"].as_u64().ok_or("intents are missing")?;
            require(intents & PRIVILEGED_INTENTS == 0, "disallowed intents")?;
            require(intents >> 9 & intents >> 12 & 1 == 1, "messages would not be delivered")?;
            ["os", "browser", "device"].iter().try_for_each(|name| string(&data["properties"][name]).map(drop))?;
            require(!world.no_sessions_left, "the token would be reset")?;
            let start = world.events.len();
            self.session = Some((start, start));
            let ready =
                json!({"session_id": format!("{}-{start}", world.epoch), "resume_gateway_url": self.resume_url});
            return Ok(frames([json!({"op": 0, "s": 1, "t": "READY", "d": ready})]));
        }
        require(payload["op"] == 6, "unknown opcode")?;
        let Ok(start) = number(string(&data["session_id"])?, &format!("{}-", world.epoch)) else {
            return Ok(frames([json!({"op": 9, "d": false})]));
        };
        let dispatched = (start + data["seq"].as_u64().filter(|seq| *seq > 0).ok_or("invalid seq")? - 1) as usize;
        require(dispatched <= world.events.len(), "invalid seq")?;
        self.session = Some((start as usize, dispatched));
        world.resumed += 1;
        Ok([self.news(world), frames([json!({"op": 0, "s": null, "t": "RESUMED", "d": {}})])].concat())
    }
}
