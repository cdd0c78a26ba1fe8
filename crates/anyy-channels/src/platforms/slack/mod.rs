//! Slack, by Socket Mode and the Web API.

mod blocks;
mod events;

use std::sync::Arc;
use std::time::Duration;

use anyy_net::websocket::Message;
use async_trait::async_trait;
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::wire::{self, Socket};
use crate::adapter::{Adapter, Fault, Link, Place, RemoteFile, Text, Upload};
use crate::document::{Document, utf16_len};

/// The most that a section block holds.
const LONGEST_TEXT: usize = 3000;
/// Slack refuses blocks somewhat above this size, however they are divided.
const LARGEST_BLOCKS: usize = 11_000;
/// Pages of 200 messages that are read after an absence.
const MOST_HISTORY_PAGES: usize = 25;

pub struct Slack {
    pub base_url: String,
    pub bot_token: String,
    pub app_token: String,
    pub heartbeat: Duration,
}

impl Slack {
    /// Arguments go as a form, because some methods take nothing else.
    async fn call_as(&self, token: &str, method: &str, arguments: Value) -> Result<Value, Fault> {
        let field = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let form: Vec<_> = given.map(|(name, value)| (name.as_str(), field(value))).collect();
        let request = wire::request(Method::POST, &format!("{}/{method}", self.base_url));
        let reply = wire::call(request.bearer_auth(token).form(&form)).await?;
        if reply.json["ok"] == true {
            return Ok(reply.json);
        }
        let Some(error) = reply.json["error"].as_str().filter(|_| reply.status.is_success()) else {
            return Err(reply.fault(reply.json["error"].as_str()));
        };
        let reason = format!("{method}: {error}");
        Err(match error {
            "ratelimited" | "rate_limited" => {
                Fault::Limited(anyy_net::retry_after(&reply.headers).unwrap_or(wire::DEFAULT_PAUSE))
            }
            "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => Fault::Unavailable(reason),
            "not_authed" | "invalid_auth" | "token_revoked" | "token_expired" => Fault::Unauthorized(reason),
            "account_inactive" | "user_removed_from_team" | "team_disabled" => Fault::Unauthorized(reason),
            "missing_scope" => Fault::Rejected(format!("{reason} {}", wire::text(&reply.json["needed"]))),
            _ => Fault::Rejected(reason),
        })
    }

    async fn call(&self, method: &str, arguments: Value) -> Result<Value, Fault> {
        self.call_as(&self.bot_token, method, arguments).await
    }

    async fn socket_url(&self) -> Result<String, Fault> {
        wire::required(&self.call_as(&self.app_token, "apps.connections.open", json!({})).await?["url"], "address")
    }

    /// Reads what was said in a direct chat after `position`. Slack itself retries an event for minutes only.
    async fn catch_up(&self, link: &dyn Link, bot: &str, chat: &str, position: &str) -> Result<(), Fault> {
        let mut missed = Vec::new();
        let mut arguments = json!({"channel": chat, "oldest": position, "limit": 200});
        for _ in 0..MOST_HISTORY_PAGES {
            let page = self.call("conversations.history", arguments.clone()).await?;
            missed.extend_from_slice(wire::items(&page["messages"]));
            match wire::text(&page["response_metadata"]["next_cursor"]) {
                "" => break,
                cursor => arguments["cursor"] = cursor.into(),
            }
        }
        missed.sort_by(|a, b| wire::text(&a["ts"]).cmp(wire::text(&b["ts"])));
        for incoming in missed.iter().filter_map(|message| events::message(message, chat, true, bot)) {
            link.accept(incoming)?;
        }
        Ok(())
    }

    async fn take_envelope(
        &self,
        socket: &mut Socket,
        link: &dyn Link,
        bot: &str,
        envelope: &Value,
    ) -> Result<(), Fault> {
        let mut refusal = None;
        let mut incoming = events::incoming(envelope, bot);
        // A slash command can be typed in a direct chat with anyone, and the bot is only in its own.
        if envelope["type"] == "slash_commands"
            && let Some(command) = incoming.as_mut().filter(|command| command.place.chat.starts_with('D'))
        {
            match self.call("conversations.open", json!({"users": command.sender.id})).await {
                Ok(opened) => command.place.chat = wire::required(&opened["channel"]["id"], "chat id")?,
                Err(Fault::Rejected(reason)) => {
                    tracing::warn!("a Slack command was dropped: {reason}");
                    incoming = None;
                }
                Err(fault) => return Err(fault),
            }
        }
        if let Some(incoming) = incoming {
            let (place, user) = (incoming.place.clone(), incoming.sender.id.clone());
            let private = |text| json!({"channel": place.chat, "thread_ts": place.thread, "user": user, "text": text});
            refusal = link.accept(incoming)?.map(private);
        }
        socket.send_json(&json!({"envelope_id": envelope["envelope_id"]})).await?;
        if let Some(arguments) = refusal {
            // A courtesy only: the tap has been refused either way.
            let _ = self.call("chat.postEphemeral", arguments).await;
        }
        Ok(())
    }

    /// Whether the bot's token may be shown to `url`. A shared file can live anywhere.
    fn is_slacks(&self, url: &str) -> bool {
        let Ok(url) = Url::parse(url) else { return false };
        let official = url.scheme() == "https" && url.host_str().is_some_and(|host| host.ends_with(".slack.com"));
        official || Url::parse(&self.base_url).is_ok_and(|base| base.origin() == url.origin())
    }
}

#[async_trait]
impl Adapter for Slack {
    async fn identify(&self) -> Result<String, Fault> {
        let bot = self.call("auth.test", json!({})).await?;
        self.socket_url().await?;
        Ok(format!("@{} in {}", wire::text(&bot["user"]), wire::text(&bot["team"])))
    }

    async fn listen(&self, link: Arc<dyn Link>) -> Result<(), Fault> {
        let bot = wire::required(&self.call("auth.test", json!({})).await?["user_id"], "user id")?;
        let mut socket = Socket::open(&self.socket_url().await?).await?;
        for (chat, position) in link.positions()? {
            super::unless_rejected(self.catch_up(&*link, &bot, &chat, &position).await)?;
        }
        let mut check_at = Instant::now() + self.heartbeat;
        let mut pinged = false;
        loop {
            let frame = tokio::select! {
                biased;
                frame = socket.receive() => frame?,
                () = sleep_until(check_at) => {
                    if std::mem::replace(&mut pinged, true) {
                        return Err(wire::silence());
                    }
                    socket.send(Message::Ping(Bytes::new())).await?;
                    check_at = Instant::now() + self.heartbeat;
                    continue;
                }
            };
            (check_at, pinged) = (Instant::now() + self.heartbeat, false);
            let envelope: Value = match frame {
                Message::Text(text) => serde_json::from_str(&text).unwrap_or_default(),
                Message::Close(_) => return Err(wire::lost("closed by Slack")),
                _ => Value::Null,
            };
            link.heard();
            match (wire::text(&envelope["type"]), wire::text(&envelope["reason"])) {
                ("disconnect", "link_disabled") => return Err(Fault::Unauthorized("Socket Mode is off".into())),
                ("disconnect", _) => return Ok(()),
                _ if envelope["envelope_id"].is_string() => {
                    self.take_envelope(&mut socket, &*link, &bot, &envelope).await?;
                }
                _ => {}
            }
        }
    }

    fn fits(&self, document: &Document) -> bool {
        utf16_len(&blocks::escape(&document.plain_text())) <= LONGEST_TEXT
            && blocks::rich_text(document).to_string().len() <= LARGEST_BLOCKS
    }

    async fn send_text(&self, to: &Place, _nonce: &str, text: Text<'_>) -> Result<String, Fault> {
        let mut arguments = blocks::message(text);
        arguments["channel"] = to.chat.as_str().into();
        arguments["thread_ts"] = to.thread.as_deref().into();
        for option in ["mrkdwn", "unfurl_links", "unfurl_media"] {
            arguments[option] = false.into();
        }
        wire::required(&self.call("chat.postMessage", arguments).await?["ts"], "message id")
    }

    /// The receipt is the file's id, as Slack posts the message later.
    async fn send_file(&self, to: &Place, _nonce: &str, file: &Upload) -> Result<String, Fault> {
        wire::check_size(file, 1024)?;
        let slot = json!({"filename": file.name, "length": file.bytes.len()});
        let slot = self.call("files.getUploadURLExternal", slot).await?;
        let upload = wire::request(Method::POST, &wire::required(&slot["upload_url"], "upload address")?);
        let reply = wire::call(upload.body(file.bytes.clone()).timeout(wire::TRANSFER_TIMEOUT)).await?;
        if !reply.status.is_success() {
            return Err(reply.fault(None));
        }
        let id = wire::required(&slot["file_id"], "file id")?;
        let share = json!({"files": [{"id": id, "title": file.name}], "channel_id": to.chat, "thread_ts": to.thread});
        self.call("files.completeUploadExternal", share).await?;
        Ok(id)
    }

    async fn remove_buttons(&self, at: &Place, message_id: &str, document: &Document) -> Result<(), Fault> {
        let mut arguments = blocks::message(Text { document, buttons: &[], plain: false });
        arguments["channel"] = at.chat.as_str().into();
        arguments["ts"] = message_id.into();
        self.call("chat.update", arguments).await.map(drop)
    }

    async fn download(&self, file: &RemoteFile) -> Result<Bytes, Fault> {
        if !self.is_slacks(&file.handle) {
            return Err(Fault::Rejected("it is not stored by Slack".into()));
        }
        let request = wire::request(Method::GET, &file.handle).bearer_auth(&self.bot_token);
        let response = wire::send(request.timeout(wire::TRANSFER_TIMEOUT)).await?;
        // Without the scope, Slack redirects to its sign-in page.
        let is_page =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        if is_page && Url::parse(&file.handle).is_ok_and(|asked| asked != *response.url()) {
            return Err(Fault::Rejected("the Slack app lacks the files:read scope".into()));
        }
        wire::file_in(response).await
    }
}
