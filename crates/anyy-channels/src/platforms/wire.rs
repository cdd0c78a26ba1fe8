//! HTTP and WebSocket exchanges, with their failures sorted into [`Fault`]s.

use std::time::Duration;

use anyy_net::BodyError;
use anyy_net::websocket::{self, Message, WebSocket};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use reqwest::header::HeaderMap;
use reqwest::multipart::Part;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;

use crate::adapter::{Fault, LARGEST_DOWNLOAD, Upload};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
pub const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);
/// The wait after a rate limit that names none.
pub const DEFAULT_PAUSE: Duration = Duration::from_secs(5);
const LARGEST_REPLY: usize = 16 << 20;

pub fn request(method: Method, url: &str) -> RequestBuilder {
    anyy_net::client().request(method, url).timeout(REQUEST_TIMEOUT)
}

/// A response of any status.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Null when the body is not JSON, as with a proxy's error page.
    pub json: Value,
}

impl Reply {
    pub async fn read(response: Response) -> Result<Self, Fault> {
        let (status, headers) = (response.status(), response.headers().clone());
        let body = anyy_net::read_body(response, LARGEST_REPLY).await?;
        Ok(Self { status, headers, json: serde_json::from_slice(&body).unwrap_or_default() })
    }

    /// What the status means. `reason` is the platform's own account, if it gave one.
    pub fn fault(&self, reason: Option<&str>) -> Fault {
        let reason = match reason {
            Some(reason) => format!("{} (HTTP {})", anyy_text::one_line(reason, 300), self.status.as_u16()),
            None => format!("HTTP {}", self.status),
        };
        match self.status.as_u16() {
            429 => Fault::Limited(anyy_net::retry_after(&self.headers).unwrap_or(DEFAULT_PAUSE)),
            401 => Fault::Unauthorized(reason),
            408 | 409 => Fault::Unavailable(reason),
            400..500 => Fault::Rejected(reason),
            _ => Fault::Unavailable(reason),
        }
    }
}

impl From<BodyError> for Fault {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::TooLarge(limit) => Self::Rejected(format!("it is larger than {} MiB", limit >> 20)),
            BodyError::Transport(reason) => Self::Unavailable(reason),
        }
    }
}

pub async fn send(request: RequestBuilder) -> Result<Response, Fault> {
    request.send().await.map_err(|error| match error.is_builder() {
        true => Fault::Rejected(anyy_net::describe(error)),
        false => Fault::Unavailable(anyy_net::describe(error)),
    })
}

pub async fn call(request: RequestBuilder) -> Result<Reply, Fault> {
    Reply::read(send(request).await?).await
}

/// The body of a response that should be a file.
pub async fn file_in(response: Response) -> Result<Bytes, Fault> {
    if !response.status().is_success() {
        return Err(Reply::read(response).await?.fault(None));
    }
    Ok(anyy_net::read_body(response, LARGEST_DOWNLOAD).await?.into())
}

pub async fn download(request: RequestBuilder) -> Result<Bytes, Fault> {
    file_in(send(request.timeout(TRANSFER_TIMEOUT)).await?).await
}

/// The file as a form field, if it has between one byte and `mebibytes`.
pub fn file_part(file: &Upload, mebibytes: usize) -> Result<Part, Fault> {
    check_size(file, mebibytes)?;
    Ok(Part::stream_with_length(file.bytes.clone(), file.bytes.len() as u64).file_name(file.name.clone()))
}

pub fn check_size(file: &Upload, mebibytes: usize) -> Result<(), Fault> {
    match file.bytes.len() {
        0 => Err(Fault::Rejected(format!("{} is empty", file.name))),
        bytes if bytes > mebibytes << 20 => {
            Err(Fault::Rejected(format!("{} is larger than the platform's limit of {mebibytes} MiB", file.name)))
        }
        _ => Ok(()),
    }
}

/// An id, which platforms write as a string or a number.
pub fn id(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| Some(value.as_number()?.to_string()))
}

/// The id or other string that a successful reply has to hold.
pub fn required(value: &Value, what: &str) -> Result<String, Fault> {
    id(value).ok_or_else(|| Fault::Unavailable(format!("the reply has no {what}")))
}

/// A string field, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of an array field, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A WebSocket on which nothing waits for ever except [`Socket::receive`].
pub struct Socket(WebSocket);

impl Socket {
    pub async fn open(url: &str) -> Result<Self, Fault> {
        websocket::connect(url).await.map(Self).map_err(|error| Fault::Unavailable(format!("{error:#}")))
    }

    pub async fn send(&mut self, message: Message) -> Result<(), Fault> {
        let sent = tokio::time::timeout(REQUEST_TIMEOUT, self.0.send(message)).await.map_err(|_| silence())?;
        sent.map_err(lost)
    }

    pub async fn send_json(&mut self, value: &Value) -> Result<(), Fault> {
        self.send(Message::text(value.to_string())).await
    }

    /// The next frame, which may be the one that closes the connection. Safe to cancel.
    pub async fn receive(&mut self) -> Result<Message, Fault> {
        self.0.next().await.ok_or_else(|| lost("closed by the server"))?.map_err(lost)
    }
}

pub fn lost(reason: impl std::fmt::Display) -> Fault {
    Fault::Unavailable(format!("the connection was lost: {reason}"))
}

pub fn silence() -> Fault {
    Fault::Unavailable("the connection went quiet: no answer to a heartbeat".to_owned())
}
