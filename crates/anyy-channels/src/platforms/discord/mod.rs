//! Discord, by its gateway and REST API.

mod events;
mod gateway;
mod markup;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, USER_AGENT};
use reqwest::multipart::Form;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::wire;
use crate::adapter::{Adapter, Button, Fault, Link, Place, RemoteFile, Text, Upload};
use crate::document::{Document, utf16_len};

const LONGEST_TEXT: usize = 2000;
const SUPPRESS_EMBEDS: u32 = 1 << 2;
const BUTTONS_IN_ROW: usize = 5;

pub struct Discord {
    pub base_url: String,
    pub token: String,
}

impl Discord {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        wire::request(method, &format!("{}{path}", self.base_url))
            .header(AUTHORIZATION, format!("Bot {}", self.token))
            // Discord blocks agents of any other form.
            .header(USER_AGENT, concat!("DiscordBot (anyy, ", env!("CARGO_PKG_VERSION"), ")"))
    }

    fn in_chat(&self, method: Method, chat: &str, path: &str) -> Result<RequestBuilder, Fault> {
        let chat: u64 = chat.parse().map_err(|_| Fault::Rejected(format!("{chat:?} is not a Discord channel id")))?;
        Ok(self.request(method, &format!("/channels/{chat}/{path}")))
    }

    async fn bot(&self) -> Result<Value, Fault> {
        result(self.request(Method::GET, "/users/@me")).await
    }
}

async fn result(request: RequestBuilder) -> Result<Value, Fault> {
    let reply = wire::call(request).await?;
    if reply.status.is_success() {
        return Ok(reply.json);
    }
    let wait = reply.json["retry_after"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    Err(wait.map_or_else(|| reply.fault(reply.json["message"].as_str()), Fault::Limited))
}

/// A message that pings nobody, unfolds no link, and is not posted again if the request is repeated soon.
fn new_message(nonce: &str) -> Value {
    json!({"nonce": nonce, "enforce_nonce": true, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
}

fn button_row(buttons: &[Button]) -> Value {
    let button = |button: &Button| json!({"type": 2, "style": 2, "label": button.label, "custom_id": button.data});
    json!({"type": 1, "components": buttons.iter().map(button).collect::<Vec<_>>()})
}

#[async_trait]
impl Adapter for Discord {
    async fn identify(&self) -> Result<String, Fault> {
        wire::required(&self.bot().await?["username"], "user name")
    }

    async fn listen(&self, link: Arc<dyn Link>) -> Result<(), Fault> {
        gateway::listen(self, &*link).await
    }

    fn fits(&self, document: &Document) -> bool {
        [false, true].iter().all(|plain| utf16_len(&markup::render(document, *plain)) <= LONGEST_TEXT)
    }

    async fn send_text(&self, to: &Place, nonce: &str, text: Text<'_>) -> Result<String, Fault> {
        let mut message = new_message(nonce);
        message["content"] = markup::render(text.document, text.plain).into();
        message["components"] = text.buttons.chunks(BUTTONS_IN_ROW).map(button_row).collect();
        let request = self.in_chat(Method::POST, &to.chat, "messages")?.json(&message);
        wire::required(&result(request).await?["id"], "message id")
    }

    async fn send_file(&self, to: &Place, nonce: &str, file: &Upload) -> Result<String, Fault> {
        let mut message = new_message(nonce);
        message["attachments"] = json!([{"id": 0, "filename": file.name}]);
        let form = Form::new().text("payload_json", message.to_string()).part("files[0]", wire::file_part(file, 25)?);
        let request = self.in_chat(Method::POST, &to.chat, "messages")?.multipart(form);
        wire::required(&result(request.timeout(wire::TRANSFER_TIMEOUT)).await?["id"], "message id")
    }

    async fn remove_buttons(&self, at: &Place, message_id: &str, _document: &Document) -> Result<(), Fault> {
        let request = self.in_chat(Method::PATCH, &at.chat, &format!("messages/{message_id}"))?;
        result(request.json(&json!({"components": []}))).await.map(drop)
    }

    async fn typing(&self, at: &Place) -> Result<(), Fault> {
        result(self.in_chat(Method::POST, &at.chat, "typing")?.json(&json!({}))).await.map(drop)
    }

    /// An attachment's address is signed, and needs no token.
    async fn download(&self, file: &RemoteFile) -> Result<Bytes, Fault> {
        wire::download(wire::request(Method::GET, &file.handle)).await
    }
}
