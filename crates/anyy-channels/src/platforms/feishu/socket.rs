//! Feishu's long connection: protobuf frames that carry JSON events, whole or in pieces.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyy_net::websocket::Message;
use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message as _;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::events;
use crate::adapter::{Fault, Link};
use crate::platforms::wire::{self, Socket};

const CONTROL: i32 = 0;
const DEFAULT_PING_INTERVAL: Duration = Duration::from_secs(120);
/// Events that may be half received at one time. Feishu sends again one that is not acknowledged.
const MOST_UNFINISHED: usize = 32;

#[derive(Clone, PartialEq, prost::Message)]
struct Frame {
    #[prost(uint64, required, tag = "1")]
    seq_id: u64,
    #[prost(uint64, required, tag = "2")]
    log_id: u64,
    #[prost(int32, required, tag = "3")]
    service: i32,
    #[prost(int32, required, tag = "4")]
    method: i32,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Header>,
    #[prost(string, optional, tag = "6")]
    payload_encoding: Option<String>,
    #[prost(string, optional, tag = "7")]
    payload_type: Option<String>,
    #[prost(bytes = "vec", optional, tag = "8")]
    payload: Option<Vec<u8>>,
    #[prost(string, optional, tag = "9")]
    log_id_new: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Header {
    #[prost(string, required, tag = "1")]
    key: String,
    #[prost(string, required, tag = "2")]
    value: String,
}

impl Frame {
    fn header(&self, key: &str) -> &str {
        self.headers.iter().find(|header| header.key == key).map_or("", |header| &header.value)
    }

    fn with_header(mut self, key: &str, value: impl ToString) -> Self {
        self.headers.push(Header { key: key.to_owned(), value: value.to_string() });
        self
    }
}

/// The pieces of each event that is still arriving, by message id and number.
#[derive(Default)]
struct Unfinished(HashMap<String, BTreeMap<usize, Vec<u8>>>);

impl Unfinished {
    /// The whole event, once `frame` completes one.
    fn add(&mut self, frame: &Frame) -> Option<Vec<u8>> {
        if self.0.len() > MOST_UNFINISHED {
            self.0.clear();
        }
        let id = frame.header("message_id");
        let pieces = self.0.entry(id.to_owned()).or_default();
        pieces.insert(frame.header("seq").parse().unwrap_or(0), frame.payload().to_vec());
        if pieces.len() < frame.header("sum").parse().unwrap_or(1) {
            return None;
        }
        Some(self.0.remove(id)?.into_values().flatten().collect())
    }
}

fn ping_interval(config: &Value) -> Option<Duration> {
    config["PingInterval"].as_u64().filter(|seconds| (1..=3600).contains(seconds)).map(Duration::from_secs)
}

/// Receives from `endpoint`, which holds the address and settings that Feishu gave for this connection.
pub async fn listen(endpoint: &Value, bot: &str, link: &dyn Link) -> Result<(), Fault> {
    let url = wire::required(&endpoint["URL"], "address")?;
    let service = Url::parse(&url).ok().and_then(|url| {
        let (_, id) = url.query_pairs().find(|(name, _)| name == "service_id")?;
        id.parse().ok()
    });
    let ping = Frame { service: service.unwrap_or(0), method: CONTROL, ..Frame::default() }.with_header("type", "ping");
    let mut interval = ping_interval(&endpoint["ClientConfig"]).unwrap_or(DEFAULT_PING_INTERVAL);
    let mut socket = Socket::open(&url).await?;
    let mut unfinished = Unfinished::default();
    let (mut ping_at, mut answered) = (Instant::now(), true);
    loop {
        let message = tokio::select! {
            biased;
            message = socket.receive() => message?,
            () = sleep_until(ping_at) => {
                if !std::mem::take(&mut answered) {
                    return Err(wire::silence());
                }
                socket.send(Message::binary(ping.encode_to_vec())).await?;
                ping_at = Instant::now() + interval;
                continue;
            }
        };
        let frame = match message {
            Message::Binary(bytes) => Frame::decode(bytes).map_err(wire::lost)?,
            Message::Close(_) => return Err(wire::lost("closed by Feishu")),
            _ => continue,
        };
        answered = true;
        link.heard();
        if frame.method == CONTROL {
            interval = ping_interval(&serde_json::from_slice(frame.payload()).unwrap_or_default()).unwrap_or(interval);
        } else if frame.header("type") == "event"
            && let Some(event) = unfinished.add(&frame)
        {
            let started = Instant::now();
            let incoming = events::incoming(&serde_json::from_slice(&event).unwrap_or_default(), bot);
            let mut answer = json!({"code": 200});
            if let Some(notice) = incoming.map(|incoming| link.accept(incoming)).transpose()?.flatten() {
                let toast = json!({"toast": {"type": "error", "content": notice}});
                answer["data"] = BASE64_STANDARD.encode(toast.to_string()).into();
            }
            let frame = Frame { payload: Some(answer.to_string().into_bytes()), ..frame };
            let frame = frame.with_header("biz_rt", started.elapsed().as_millis());
            socket.send(Message::binary(frame.encode_to_vec())).await?;
        }
    }
}
