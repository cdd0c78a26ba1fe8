//! A channel for the owner's own programs: JSON in both directions, signed as Standard Webhooks describes.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::wire;
use crate::adapter::{
    Action, Adapter, Fault, Incoming, LARGEST_DOWNLOAD, Link, Place, RemoteFile, Sender, Text, Upload, Written,
};
use crate::document::Document;

/// How far a request's time may be from ours, in seconds. A replay inside it is a duplicate.
const TOLERANCE: u64 = 300;
/// Room for the largest file in base64.
const LARGEST_REQUEST: usize = LARGEST_DOWNLOAD * 3 / 2;
const LONGEST_ID: usize = 200;

/// A random secret, in the form that Standard Webhooks libraries take.
pub fn new_webhook_secret() -> anyhow::Result<String> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|error| anyhow::anyhow!("no source of randomness: {error}"))?;
    Ok(format!("whsec_{}", BASE64_STANDARD.encode(key)))
}

/// The shared secret.
#[derive(Clone)]
pub struct Signer(Hmac<Sha256>);

impl Signer {
    /// Takes `whsec_` and the key in base64.
    pub fn new(secret: &str) -> Result<Self, Fault> {
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).unwrap_or_default();
        let mac = Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= 24).map(Self);
        mac.ok_or_else(|| Fault::Unauthorized("a webhook secret is whsec_ and at least 24 bytes in base64".into()))
    }

    fn mac(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body)
    }

    fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        format!("v1,{}", BASE64_STANDARD.encode(self.mac(id, timestamp, body).finalize().into_bytes()))
    }

    /// The request's id, if its signature and time are right.
    fn verify<'a>(&self, headers: &'a HeaderMap, body: &[u8]) -> Result<&'a str, String> {
        let header = |name: &str| {
            headers.get(name).and_then(|value| value.to_str().ok()).ok_or(format!("the {name} header is missing"))
        };
        let (id, timestamp) = (header("webhook-id")?, header("webhook-timestamp")?);
        let expected = self.mac(id, timestamp, body);
        let offered = header("webhook-signature")?.split(' ');
        let mut offered = offered.filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok());
        if !offered.any(|signature| expected.clone().verify_slice(&signature).is_ok()) {
            return Err("the signature does not match".into());
        }
        if !timestamp.parse().is_ok_and(|sent| Timestamp::now().as_second().abs_diff(sent) <= TOLERANCE) {
            return Err(format!("webhook-timestamp is not Unix seconds within {TOLERANCE} s of now"));
        }
        Ok(id)
    }
}

pub struct Webhook {
    pub signer: Signer,
    /// Where messages come in, if they do.
    pub listen: Option<SocketAddr>,
    /// Where messages go, if they do.
    pub url: Option<String>,
    /// Follows no redirect, which would turn the POST into a GET that seems to succeed.
    pub client: reqwest::Client,
}

/// What a program posts. Anyy's own posts lack `from`, so they cannot be played back to it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Posted {
    from: String,
    name: Option<String>,
    /// The group; without it the message is in the sender's direct chat.
    group: Option<String>,
    thread: Option<String>,
    mentioned: Option<bool>,
    #[serde(default)]
    text: String,
    #[serde(default)]
    files: Vec<PostedFile>,
    toolsets: Option<Vec<String>>,
    button: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PostedFile {
    name: String,
    base64: String,
}

impl Posted {
    fn into_incoming(self, key: &str) -> Result<Incoming, String> {
        let ids = [Some(key), Some(&self.from), self.group.as_deref(), self.thread.as_deref()];
        if ids.into_iter().flatten().any(|id| id.is_empty() || id.len() > LONGEST_ID || id.contains([':', '\n'])) {
            return Err(format!("webhook-id, from, group and thread have 1 to {LONGEST_ID} bytes and no colon"));
        }
        let written = Written {
            direct: self.group.is_none(),
            mentioned: self.mentioned.unwrap_or(true),
            files: self.files.into_iter().map(|file| RemoteFile { name: file.name, handle: file.base64 }).collect(),
            toolsets: self.toolsets,
            text: self.text,
            ..Written::default()
        };
        let action = match self.button {
            Some(data) => Action::Tapped(data),
            None if written.text.trim().is_empty() && written.files.is_empty() => {
                return Err("give text, files or button".into());
            }
            None => Action::Wrote(written),
        };
        // The mark keeps a group from sharing a session with a person of the same name.
        let chat = self.group.map_or_else(|| self.from.clone(), |group| format!("#{group}"));
        if self.from.starts_with('#') {
            return Err("from cannot start with #".into());
        }
        let sender = Sender { name: self.name.unwrap_or_else(|| self.from.clone()), id: self.from };
        Ok(Incoming { key: key.to_owned(), place: Place { chat, thread: self.thread }, sender, action })
    }
}

struct Receiver {
    signer: Signer,
    link: Arc<dyn Link>,
    /// Connections that are kept alive outlast the listener, and must not outlast its secret.
    closed: CancellationToken,
}

async fn receive(State(receiver): State<Arc<Receiver>>, headers: HeaderMap, body: Bytes) -> (StatusCode, Json<Value>) {
    let take = || {
        if receiver.closed.is_cancelled() {
            return Err((StatusCode::SERVICE_UNAVAILABLE, "the channel has stopped; connect again".to_owned()));
        }
        let id = receiver.signer.verify(&headers, &body).map_err(|reason| (StatusCode::UNAUTHORIZED, reason))?;
        let posted = serde_json::from_str::<Posted>(&anyy_text::decode(&body)).map_err(|error| error.to_string());
        let incoming = posted.and_then(|posted| posted.into_incoming(id));
        let incoming = incoming.map_err(|reason| (StatusCode::BAD_REQUEST, reason))?;
        receiver.link.heard();
        match receiver.link.accept(incoming) {
            Ok(None) => Ok(()),
            Ok(Some(refusal)) => Err((StatusCode::FORBIDDEN, refusal)),
            Err(fault) => Err((StatusCode::SERVICE_UNAVAILABLE, fault.to_string())),
        }
    };
    match take() {
        Ok(()) => (StatusCode::ACCEPTED, Json(json!({}))),
        Err((status, reason)) => (status, Json(json!({"error": reason}))),
    }
}

impl Webhook {
    async fn post(&self, to: &Place, id: &str, mut data: Value) -> Result<String, Fault> {
        let url = self.url.as_ref().ok_or_else(|| Fault::Rejected("this webhook has no url to send to".into()))?;
        match to.chat.strip_prefix('#') {
            Some(group) => data["group"] = group.into(),
            None => data["to"] = to.chat.as_str().into(),
        }
        data["thread"] = to.thread.as_deref().into();
        let now = Timestamp::now();
        let body = json!({"type": "message", "timestamp": now, "data": data}).to_string();
        let timestamp = now.as_second().to_string();
        let request = (self.client.post(url).header(CONTENT_TYPE, "application/json"))
            .header("webhook-signature", self.signer.sign(id, &timestamp, body.as_bytes()))
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .timeout(if data["file"].is_null() { wire::REQUEST_TIMEOUT } else { wire::TRANSFER_TIMEOUT });
        let reply = wire::call(request.body(body)).await?;
        match reply.status {
            status if status.is_success() => Ok(wire::id(&reply.json["id"]).unwrap_or_else(|| id.to_owned())),
            status if status.is_redirection() => Err(Fault::Rejected(format!("HTTP {status}: give the final url"))),
            // Any failure is worth another try, such as a 404 during a deployment, unless it is about this message.
            status => Err(match (anyy_net::retry_after(&reply.headers), reply.fault(reply.json["error"].as_str())) {
                (Some(wait), _) => Fault::Limited(wait),
                (_, Fault::Rejected(reason)) if ![400, 410, 413, 422].contains(&status.as_u16()) => {
                    Fault::Unavailable(reason)
                }
                (_, fault) => fault,
            }),
        }
    }
}

#[async_trait]
impl Adapter for Webhook {
    async fn identify(&self) -> Result<String, Fault> {
        Ok("webhook".into())
    }

    async fn listen(&self, link: Arc<dyn Link>) -> Result<(), Fault> {
        let Some(address) = self.listen else {
            link.listening(None);
            return std::future::pending().await;
        };
        let failed = |error| Fault::Unavailable(format!("cannot listen on {address}: {error}"));
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        link.listening(Some(format!("http://{}/", listener.local_addr().map_err(failed)?)));
        let closed = CancellationToken::new();
        let _close_on_drop = closed.clone().drop_guard();
        let receiver = Arc::new(Receiver { signer: self.signer.clone(), link, closed: closed.clone() });
        let routes = Router::new().route("/", post(receive)).layer(DefaultBodyLimit::max(LARGEST_REQUEST));
        let server = axum::serve(listener, routes.with_state(receiver));
        server.with_graceful_shutdown(closed.cancelled_owned()).await.map_err(failed)
    }

    fn fits(&self, _document: &Document) -> bool {
        true
    }

    /// A program gets the Markdown itself, whole.
    fn parts(&self, markdown: &str) -> Vec<Document> {
        Document::literal(markdown).split(|_| true)
    }

    async fn send_text(&self, to: &Place, nonce: &str, text: Text<'_>) -> Result<String, Fault> {
        self.post(to, nonce, json!({"text": text.document.plain_text(), "buttons": text.buttons})).await
    }

    async fn send_file(&self, to: &Place, nonce: &str, file: &Upload) -> Result<String, Fault> {
        let base64 = BASE64_STANDARD.encode(&file.bytes);
        self.post(to, nonce, json!({"file": {"name": file.name, "media_type": file.media_type, "base64": base64}}))
            .await
    }

    async fn remove_buttons(&self, _at: &Place, _message_id: &str, _document: &Document) -> Result<(), Fault> {
        Ok(())
    }

    async fn download(&self, file: &RemoteFile) -> Result<Bytes, Fault> {
        let bytes = BASE64_STANDARD.decode(&file.handle);
        Ok(bytes.map_err(|error| Fault::Rejected(format!("it is not base64: {error}")))?.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value comes from Python's `hmac` module.
    #[test]
    fn signs_id_time_and_body() {
        let signer = Signer::new("whsec_YSBzZWNyZXQgb2YgdHdlbnR5LWZvdXIh").unwrap();
        assert_eq!(signer.sign("m1", "1700000000", b"{}"), "v1,MFsDJEJwsvHHXbmlJ46fZNsvdmL3wA8lXKAvCYkna44=");
        assert!(Signer::new("whsec_c2hvcnQ=").is_err());
    }
}
