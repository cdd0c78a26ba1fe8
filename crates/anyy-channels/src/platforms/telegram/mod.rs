//! Telegram, by long polling the Bot API.

mod entities;
mod updates;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::multipart::Form;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::wire;
use crate::adapter::{Adapter, Fault, Link, Place, RemoteFile, Text, Upload};
use crate::commands::{COMMANDS, Command};
use crate::document::{Document, utf16_len};

const LONGEST_TEXT: usize = 4096;
/// Telegram ignores the entities after these.
const MOST_ENTITIES: usize = 100;

pub struct Telegram {
    pub base_url: String,
    pub token: String,
    /// How long one poll waits for updates.
    pub poll: Duration,
}

impl Telegram {
    fn method(&self, name: &str) -> RequestBuilder {
        wire::request(Method::POST, &format!("{}/bot{}/{name}", self.base_url, self.token))
    }

    async fn call(&self, name: &str, arguments: Value) -> Result<Value, Fault> {
        result(self.method(name).json(&arguments)).await
    }

    /// Fills the menu beside the message box. Everything works without it.
    async fn publish_commands(&self) {
        let entry = |command: &Command| json!({"command": command.name, "description": command.help});
        let commands: Vec<_> = COMMANDS.iter().map(entry).collect();
        if let Err(fault) = self.call("setMyCommands", json!({"commands": commands})).await {
            tracing::debug!("Telegram did not take the command menu: {fault}");
        }
    }
}

async fn result(request: RequestBuilder) -> Result<Value, Fault> {
    let mut reply = wire::call(request).await?;
    if reply.json["ok"] == true {
        return Ok(reply.json["result"].take());
    }
    if let Some(seconds) = reply.json["parameters"]["retry_after"].as_u64() {
        return Err(Fault::Limited(Duration::from_secs(seconds)));
    }
    if let Some(chat) = wire::id(&reply.json["parameters"]["migrate_to_chat_id"]) {
        return Err(Fault::Moved(chat));
    }
    // The token is part of the path, so a malformed one is a page that does not exist.
    if reply.status == StatusCode::NOT_FOUND || reply.status == StatusCode::UNAUTHORIZED {
        return Err(Fault::Unauthorized(format!("Telegram does not accept the bot token (HTTP {})", reply.status)));
    }
    Err(reply.fault(reply.json["description"].as_str()))
}

fn destination(place: &Place) -> Value {
    let mut arguments = json!({"chat_id": place.chat});
    if let Some(topic) = place.thread.as_ref().and_then(|topic| topic.parse::<i64>().ok()) {
        arguments["message_thread_id"] = topic.into();
    }
    arguments
}

#[async_trait]
impl Adapter for Telegram {
    async fn identify(&self) -> Result<String, Fault> {
        let bot = self.call("getMe", json!({})).await?;
        Ok(format!("@{}", wire::required(&bot["username"], "user name")?))
    }

    async fn listen(&self, link: Arc<dyn Link>) -> Result<(), Fault> {
        let bot = self.call("getMe", json!({})).await?;
        self.publish_commands().await;
        // The first poll does not wait, so that the channel's state is known at once.
        let mut wait = Duration::ZERO;
        let mut offset = None;
        loop {
            let mut arguments = json!({"timeout": wait.as_secs(), "allowed_updates": ["message", "callback_query"]});
            // An offset acknowledges all before it. It is sent once and not kept, because after a quiet week
            // Telegram starts numbering at random.
            if let Some(offset) = offset.take() {
                arguments["offset"] = offset;
            }
            let poll = self.method("getUpdates").json(&arguments).timeout(wait + wire::REQUEST_TIMEOUT);
            let batch = result(poll).await?;
            link.heard();
            for update in wire::items(&batch) {
                let notice = updates::incoming(update, &bot).map(|incoming| link.accept(incoming)).transpose()?;
                if let Some(tap) = update["callback_query"]["id"].as_str() {
                    let answer = json!({"callback_query_id": tap, "text": notice.flatten().unwrap_or_default()});
                    // This only stops the button's spinner, and fails for a tap that waited through an outage.
                    let _ = self.call("answerCallbackQuery", answer).await;
                }
                offset = update["update_id"].as_i64().map(|id| json!(id + 1));
            }
            wait = self.poll;
        }
    }

    fn fits(&self, document: &Document) -> bool {
        utf16_len(&document.plain_text()) <= LONGEST_TEXT && entities::render(document).1.len() <= MOST_ENTITIES
    }

    async fn send_text(&self, to: &Place, _nonce: &str, text: Text<'_>) -> Result<String, Fault> {
        let mut arguments = destination(to);
        arguments["link_preview_options"] = json!({"is_disabled": true});
        if text.plain {
            arguments["text"] = text.document.plain_text().into();
        } else {
            let (characters, entities) = entities::render(text.document);
            arguments["text"] = characters.into();
            arguments["entities"] = entities.into();
        }
        if !text.buttons.is_empty() {
            let rows = text.buttons.iter().map(|button| json!([{"text": button.label, "callback_data": button.data}]));
            arguments["reply_markup"] = json!({"inline_keyboard": rows.collect::<Vec<_>>()});
        }
        wire::required(&self.call("sendMessage", arguments).await?["message_id"], "message id")
    }

    async fn send_file(&self, to: &Place, _nonce: &str, file: &Upload) -> Result<String, Fault> {
        let (method, field, mebibytes) = match file.media_type.as_str() {
            "image/png" | "image/jpeg" if !file.plain => ("sendPhoto", "photo", 10),
            "audio/opus" | "audio/mpeg" | "audio/m4a" if !file.plain => ("sendVoice", "voice", 50),
            _ => ("sendDocument", "document", 50),
        };
        let mut form = Form::new().text("chat_id", to.chat.clone());
        if let Some(topic) = &to.thread {
            form = form.text("message_thread_id", topic.clone());
        }
        let form = form.part(field, wire::file_part(file, mebibytes)?);
        let message = result(self.method(method).multipart(form).timeout(wire::TRANSFER_TIMEOUT)).await?;
        wire::required(&message["message_id"], "message id")
    }

    async fn remove_buttons(&self, at: &Place, message_id: &str, _document: &Document) -> Result<(), Fault> {
        let arguments = json!({"chat_id": at.chat, "message_id": message_id.parse::<i64>().ok()});
        self.call("editMessageReplyMarkup", arguments).await.map(drop)
    }

    async fn typing(&self, at: &Place) -> Result<(), Fault> {
        let mut arguments = destination(at);
        arguments["action"] = "typing".into();
        self.call("sendChatAction", arguments).await.map(drop)
    }

    async fn download(&self, file: &RemoteFile) -> Result<Bytes, Fault> {
        let found = self.call("getFile", json!({"file_id": file.handle})).await?;
        let path = wire::required(&found["file_path"], "file path")?;
        wire::download(wire::request(Method::GET, &format!("{}/file/bot{}/{path}", self.base_url, self.token))).await
    }
}
