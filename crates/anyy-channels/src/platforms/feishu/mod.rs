//! Feishu and Lark, by the long connection and the open API.

mod content;
mod events;
mod socket;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use reqwest::multipart::Form;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::wire::{self, Reply};
use crate::adapter::{Adapter, Fault, Link, Place, RemoteFile, Text, Upload};
use crate::document::Document;

/// A request with rich text or a card may have 30 kB, and Feishu counts styles for more than they take here.
const LARGEST_CONTENT: usize = 18_000;
/// A token is renewed this long before it ends.
const TOKEN_MARGIN: Duration = Duration::from_secs(300);

pub struct Feishu {
    base_url: String,
    app_id: String,
    app_secret: String,
    /// With its end by the wall clock, which also runs while the machine sleeps.
    token: Mutex<Option<(String, SystemTime)>>,
}

impl Feishu {
    pub fn new(base_url: String, app_id: String, app_secret: String) -> Self {
        Self { base_url, app_id, app_secret, token: Mutex::default() }
    }

    async fn token(&self) -> Result<String, Fault> {
        if let Some((token, _)) = self.token.lock().clone().filter(|(_, end)| SystemTime::now() + TOKEN_MARGIN < *end) {
            return Ok(token);
        }
        let url = format!("{}/open-apis/auth/v3/tenant_access_token/internal", self.base_url);
        let credentials = json!({"app_id": self.app_id, "app_secret": self.app_secret});
        let issued = match self.result(with_json(wire::request(Method::POST, &url), &credentials)).await {
            Err(Fault::Rejected(reason)) => return Err(Fault::Unauthorized(reason)),
            other => other?,
        };
        let token = wire::required(&issued["tenant_access_token"], "token")?;
        let life = Duration::from_secs(issued["expire"].as_u64().unwrap_or(0).min(86_400));
        *self.token.lock() = Some((token.clone(), SystemTime::now() + life));
        Ok(token)
    }

    async fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Fault> {
        Ok(wire::request(method, &format!("{}/open-apis/{path}", self.base_url)).bearer_auth(self.token().await?))
    }

    async fn result(&self, request: RequestBuilder) -> Result<Value, Fault> {
        let reply = wire::call(request).await?;
        if reply.json["code"] == 0 { Ok(reply.json) } else { Err(self.fault(&reply)) }
    }

    /// Feishu's own code says more than the status, which is 400 for most things and 200 for some failures.
    fn fault(&self, reply: &Reply) -> Fault {
        let Some(code) = reply.json["code"].as_i64() else { return reply.fault(None) };
        let reason = format!("{} (code {code})", anyy_text::one_line(wire::text(&reply.json["msg"]), 300));
        match code {
            99991400 | 230020 => {
                let reset = reply.headers.get("x-ogw-ratelimit-reset").and_then(|value| value.to_str().ok());
                Fault::Limited(
                    reset.and_then(|reset| reset.parse().ok()).map_or(wire::DEFAULT_PAUSE, Duration::from_secs),
                )
            }
            // The token is no longer valid; the next attempt gets a new one.
            99991663 | 99991671 => {
                *self.token.lock() = None;
                Fault::Unavailable(reason)
            }
            // The system is busy, has failed, or is still sending this very message.
            1 | 1000040343 | 230049 => Fault::Unavailable(reason),
            _ if reply.status.is_success() => Fault::Rejected(reason),
            _ => reply.fault(Some(&reason)),
        }
    }

    async fn bot(&self) -> Result<Value, Fault> {
        Ok(self.result(self.request(Method::GET, "bot/v3/info").await?).await?["bot"].take())
    }

    /// A topic is written to by replying to a message in it.
    async fn send(&self, to: &Place, nonce: &str, kind: &str, content: Value) -> Result<String, Fault> {
        let mut message = json!({"msg_type": kind, "content": content.to_string(), "uuid": nonce});
        let path = match &to.thread {
            Some(root) => {
                message["reply_in_thread"] = true.into();
                format!("im/v1/messages/{}/reply", path_segment(root))
            }
            None => {
                message["receive_id"] = to.chat.as_str().into();
                let kind = if to.chat.starts_with("ou_") { "open_id" } else { "chat_id" };
                format!("im/v1/messages?receive_id_type={kind}")
            }
        };
        let sent = self.result(with_json(self.request(Method::POST, &path).await?, &message)).await?;
        wire::required(&sent["data"]["message_id"], "message id")
    }
}

/// The open API's reference fixes the content type, with its charset.
fn with_json(request: RequestBuilder, body: &Value) -> RequestBuilder {
    request.header(CONTENT_TYPE, "application/json; charset=utf-8").body(body.to_string())
}

fn path_segment(id: &str) -> String {
    url::form_urlencoded::byte_serialize(id.as_bytes()).collect()
}

#[async_trait]
impl Adapter for Feishu {
    async fn identify(&self) -> Result<String, Fault> {
        wire::required(&self.bot().await?["app_name"], "bot name")
    }

    async fn listen(&self, link: Arc<dyn Link>) -> Result<(), Fault> {
        let bot = wire::required(&self.bot().await?["open_id"], "bot id")?;
        let request = wire::request(Method::POST, &format!("{}/callback/ws/endpoint", self.base_url));
        let endpoint = self.result(request.json(&json!({"AppID": self.app_id, "AppSecret": self.app_secret}))).await?;
        socket::listen(&endpoint["data"], &bot, &*link).await
    }

    fn fits(&self, document: &Document) -> bool {
        // The content is JSON inside a JSON string, so its quotes and backslashes count twice.
        let forms = [content::post(document), content::text(document)];
        forms.iter().all(|content| json!(content.to_string()).to_string().len() <= LARGEST_CONTENT)
    }

    async fn send_text(&self, to: &Place, nonce: &str, text: Text<'_>) -> Result<String, Fault> {
        match text {
            Text { buttons: [_, ..], .. } => self.send(to, nonce, "interactive", content::card(text)).await,
            // Feishu may count a refused request as the one use of its id.
            Text { plain: true, .. } => self.send(to, &format!("{nonce}p"), "text", content::text(text.document)).await,
            _ => self.send(to, nonce, "post", content::post(text.document)).await,
        }
    }

    async fn send_file(&self, to: &Place, nonce: &str, file: &Upload) -> Result<String, Fault> {
        let as_file = |file_type: &'static str| {
            let form = Form::new().text("file_type", file_type).text("file_name", file.name.clone());
            wire::file_part(file, 30).map(|part| form.part("file", part))
        };
        let (kind, path, key, form) = match file.media_type.as_str() {
            "image/png" | "image/jpeg" | "image/gif" | "image/webp" if !file.plain => {
                let form = Form::new().text("image_type", "message").part("image", wire::file_part(file, 10)?);
                ("image", "im/v1/images", "image_key", form)
            }
            "audio/opus" if !file.plain => ("audio", "im/v1/files", "file_key", as_file("opus")?),
            _ => ("file", "im/v1/files", "file_key", as_file("stream")?),
        };
        let upload = self.request(Method::POST, path).await?.multipart(form).timeout(wire::TRANSFER_TIMEOUT);
        let stored = wire::required(&self.result(upload).await?["data"][key], key)?;
        self.send(to, &format!("{nonce}{kind}"), kind, json!({key: stored})).await
    }

    async fn remove_buttons(&self, _at: &Place, message_id: &str, document: &Document) -> Result<(), Fault> {
        let card = content::card(Text { document, buttons: &[], plain: true });
        let request = self.request(Method::PATCH, &format!("im/v1/messages/{message_id}")).await?;
        self.result(with_json(request, &json!({"content": card.to_string()}))).await.map(drop)
    }

    async fn download(&self, file: &RemoteFile) -> Result<Bytes, Fault> {
        let request = self.request(Method::GET, &file.handle).await?;
        let response = wire::send(request.timeout(wire::TRANSFER_TIMEOUT)).await?;
        if !response.status().is_success() {
            return Err(self.fault(&Reply::read(response).await?));
        }
        wire::file_in(response).await
    }
}
