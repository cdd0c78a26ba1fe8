//! One connection to Discord's gateway: hello, heartbeats, and a session that is resumed or started afresh.

use std::time::Duration;

use anyy_net::websocket::Message;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::{Discord, events, result};
use crate::adapter::{Fault, Link};
use crate::platforms::unless_rejected;
use crate::platforms::wire::{self, Socket};

const DISPATCH: u64 = 0;
const HEARTBEAT: u64 = 1;
const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;
const HELLO: u64 = 10;
const HEARTBEAT_ACK: u64 = 11;

/// Guild messages and direct messages. The privileged intent for content is not needed: direct messages and
/// mentions come with theirs.
const INTENTS: u32 = 1 << 9 | 1 << 12;
const HISTORY_PAGE: usize = 100;

/// What it takes to resume, kept across restarts.
#[derive(Serialize, Deserialize)]
struct Session {
    id: String,
    url: String,
    seq: u64,
}

struct Connection<'a> {
    discord: &'a Discord,
    link: &'a dyn Link,
    bot: String,
    socket: Socket,
    session: Option<Session>,
}

pub async fn listen(discord: &Discord, link: &dyn Link) -> Result<(), Fault> {
    let bot = wire::required(&discord.bot().await?["id"], "user id")?;
    let session: Option<Session> = link.cursor()?.and_then(|saved| serde_json::from_str(&saved).ok());
    let url = match &session {
        Some(session) => session.url.clone(),
        None => address_for_new_session(discord).await?,
    };
    let socket = Socket::open(&format!("{}/?v=10&encoding=json", url.trim_end_matches('/'))).await;
    if socket.is_err() && session.is_some() {
        // The REST API has just answered, so it is this session's server that is gone.
        link.save_cursor(None)?;
    }
    // Dropping the socket without a close frame leaves the session open for resuming.
    Connection { discord, link, bot, socket: socket?, session }.run().await
}

/// Discord resets the token of a bot that starts more sessions than its daily allowance.
async fn address_for_new_session(discord: &Discord) -> Result<String, Fault> {
    let gateway = result(discord.request(Method::GET, "/gateway/bot")).await?;
    let allowance = &gateway["session_start_limit"];
    match (allowance["remaining"].as_u64(), allowance["reset_after"].as_u64()) {
        (Some(0..=1), Some(millis)) => Err(Fault::Limited(Duration::from_millis(millis))),
        _ => wire::required(&gateway["url"], "address"),
    }
}

impl Connection<'_> {
    async fn run(&mut self) -> Result<(), Fault> {
        let mut interval = wire::REQUEST_TIMEOUT;
        let mut beat_at = Instant::now() + interval;
        // Until the hello comes, it is the answer that is awaited.
        let mut answered = false;
        loop {
            let frame = tokio::select! {
                biased;
                frame = self.socket.receive() => frame?,
                () = sleep_until(beat_at) => {
                    if !std::mem::take(&mut answered) {
                        return Err(wire::silence());
                    }
                    self.beat().await?;
                    beat_at = Instant::now() + interval;
                    continue;
                }
            };
            let payload: Value = match frame {
                Message::Text(text) => serde_json::from_str(&text).unwrap_or_default(),
                Message::Close(frame) => return self.closed(frame.map_or(1005, |frame| frame.code.into())),
                _ => continue,
            };
            match payload["op"].as_u64() {
                Some(HELLO) => {
                    interval = payload["d"]["heartbeat_interval"].as_u64().map_or(interval, Duration::from_millis);
                    (beat_at, answered) = (Instant::now() + interval.mul_f64(fastrand::f64()), true);
                    self.introduce().await?;
                }
                Some(DISPATCH) => self.dispatch(&payload).await?,
                Some(HEARTBEAT) => self.beat().await?,
                Some(HEARTBEAT_ACK) => {
                    answered = true;
                    if self.session.is_some() {
                        self.link.heard();
                    }
                }
                Some(INVALID_SESSION) if payload["d"] != true => return self.link.save_cursor(None),
                Some(RECONNECT | INVALID_SESSION) => return Ok(()),
                _ => {}
            }
        }
    }

    async fn beat(&mut self) -> Result<(), Fault> {
        let seq = self.session.as_ref().map(|session| session.seq);
        self.socket.send_json(&json!({"op": HEARTBEAT, "d": seq})).await
    }

    async fn introduce(&mut self) -> Result<(), Fault> {
        let token = &self.discord.token;
        let properties = json!({"os": std::env::consts::OS, "browser": "anyy", "device": "anyy"});
        let payload = match &self.session {
            Some(Session { id, seq, .. }) => json!({"op": RESUME, "d": {"token": token, "session_id": id, "seq": seq}}),
            None => json!({"op": IDENTIFY, "d": {"token": token, "intents": INTENTS, "properties": properties}}),
        };
        self.socket.send_json(&payload).await
    }

    fn closed(&self, code: u16) -> Result<(), Fault> {
        let reason = format!("Discord closed the connection with code {code}");
        match code {
            4004 | 4010..=4014 => return Err(Fault::Unauthorized(reason)),
            // No session, an invalid sequence number, or a session that timed out.
            4003 | 4007 | 4009 => self.link.save_cursor(None)?,
            _ => {}
        }
        Err(Fault::Unavailable(reason))
    }

    async fn dispatch(&mut self, payload: &Value) -> Result<(), Fault> {
        let (name, data) = (wire::text(&payload["t"]), &payload["d"]);
        let mut worth_saving = name == "READY";
        match name {
            "READY" => {
                // The session is saved only afterwards, so that an interrupted catch-up is done again.
                for (chat, position) in self.link.positions()? {
                    unless_rejected(self.catch_up(&chat, position).await)?;
                }
                let url = wire::required(&data["resume_gateway_url"], "address to resume at")?;
                self.session = Some(Session { id: wire::required(&data["session_id"], "session id")?, url, seq: 0 });
            }
            "MESSAGE_CREATE" => {
                if let Some(incoming) = events::message(data, &self.bot) {
                    self.link.accept(incoming)?;
                    worth_saving = true;
                }
            }
            "INTERACTION_CREATE" => {
                if let Some(incoming) = events::tap(data) {
                    self.answer_tap(data, self.link.accept(incoming)?);
                    worth_saving = true;
                }
            }
            _ => {}
        }
        self.link.heard();
        let Some(session) = &mut self.session else { return Ok(()) };
        session.seq = payload["s"].as_u64().unwrap_or(session.seq);
        if worth_saving { self.link.save_cursor(Some(json!(session).to_string())) } else { Ok(()) }
    }

    /// Discord shows an error unless it hears within three seconds. Nothing else depends on the answer.
    fn answer_tap(&self, interaction: &Value, notice: Option<String>) {
        const PRIVATE_MESSAGE: u32 = 1 << 6;
        let answer = match notice {
            Some(notice) => json!({"type": 4, "data": {"content": notice, "flags": PRIVATE_MESSAGE}}),
            None => json!({"type": 6}),
        };
        let (id, token) = (wire::text(&interaction["id"]), wire::text(&interaction["token"]));
        let request = self.discord.request(Method::POST, &format!("/interactions/{id}/{token}/callback"));
        tokio::spawn(result(request.json(&answer)));
    }

    /// Reads what was said in a direct chat after `position`: a new session replays nothing.
    async fn catch_up(&mut self, chat: &str, mut position: String) -> Result<(), Fault> {
        loop {
            let query = [("after", position), ("limit", HISTORY_PAGE.to_string())];
            let page = result(self.discord.in_chat(Method::GET, chat, "messages")?.query(&query)).await?;
            let newest_first = wire::items(&page);
            for incoming in newest_first.iter().rev().filter_map(|message| events::message(message, &self.bot)) {
                self.link.accept(incoming)?;
            }
            if newest_first.len() < HISTORY_PAGE {
                return Ok(());
            }
            position = wire::required(&newest_first[0]["id"], "message id")?;
        }
    }
}
