//! JSON-RPC over one WebSocket, with any number of requests in flight.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow};
use anyy_protocol::{Event, MAX_MESSAGE_BYTES, RpcError};
use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::Presence;

/// A connection to the gateway. Clones share it.
#[derive(Clone)]
pub struct Client {
    outgoing: UnboundedSender<Outgoing>,
    next_id: Arc<AtomicU64>,
    presence: Presence,
}

/// What a request yields: any number of events, then its result.
pub enum Item {
    Event(Box<Event>),
    Done(Result<Value>),
}

/// A request in flight. Dropping it stops the events; the work that it started goes on.
pub struct Stream {
    id: u64,
    items: UnboundedReceiver<Item>,
    outgoing: UnboundedSender<Outgoing>,
    done: bool,
}

enum Outgoing {
    Request { id: u64, text: String, items: UnboundedSender<Item> },
    Abandon(u64),
}

#[derive(Deserialize)]
struct Incoming {
    id: Option<u64>,
    #[serde(default)]
    result: Value,
    error: Option<RpcError>,
    params: Option<EventParams>,
}

#[derive(Deserialize)]
struct EventParams {
    request: u64,
    event: Box<Event>,
}

impl Client {
    pub(crate) async fn open(presence: Presence, token: &str) -> Result<Self> {
        let address = presence.local_address();
        let socket = TcpStream::connect(address).await.with_context(|| format!("cannot reach {address}"))?;
        socket.set_nodelay(true)?;
        let mut request = format!("ws://{address}/rpc").into_client_request()?;
        request.headers_mut().insert("authorization", format!("Bearer {token}").parse()?);
        let limit = Some(MAX_MESSAGE_BYTES);
        let config = WebSocketConfig::default().read_buffer_size(8192).max_message_size(limit).max_frame_size(limit);
        let (socket, _) = tokio_tungstenite::client_async_with_config(request, socket, Some(config)).await?;
        let (outgoing, queue) = mpsc::unbounded_channel();
        tokio::spawn(pump(socket, queue));
        Ok(Self { outgoing, next_id: Arc::default(), presence })
    }

    /// The gateway at the other end.
    pub fn presence(&self) -> &Presence {
        &self.presence
    }

    /// Whether the connection has ended, as it does when the gateway stops.
    pub fn is_closed(&self) -> bool {
        self.outgoing.is_closed()
    }

    /// Makes a request and waits for its result. The gateway's refusal is an [`RpcError`].
    pub async fn call<R: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Result<R> {
        self.stream(method, params)?.finish(|_| ()).await
    }

    /// Makes a request whose events matter, such as `turn.run`.
    pub fn stream(&self, method: &str, params: impl Serialize) -> Result<Stream> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let params = serde_json::to_value(params)?;
        let text = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string();
        let (sender, items) = mpsc::unbounded_channel();
        // If the connection is gone, the stream says so.
        let _ = self.outgoing.send(Outgoing::Request { id, text, items: sender });
        Ok(Stream { id, items, outgoing: self.outgoing.clone(), done: false })
    }
}

impl Stream {
    /// The next event, or the result. Cancel-safe.
    pub async fn next(&mut self) -> Item {
        let lost = || Item::Done(Err(anyhow!("the gateway stopped. The session is saved, and can be continued")));
        let item = self.items.recv().await.unwrap_or_else(lost);
        self.done |= matches!(item, Item::Done(_));
        item
    }

    /// Passes each event to `on_event`, and returns the result.
    pub async fn finish<R: DeserializeOwned>(mut self, mut on_event: impl FnMut(Event)) -> Result<R> {
        loop {
            match self.next().await {
                Item::Event(event) => on_event(*event),
                Item::Done(result) => return Ok(serde_json::from_value(result?)?),
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.done {
            let _ = self.outgoing.send(Outgoing::Abandon(self.id));
        }
    }
}

async fn pump(mut socket: WebSocketStream<TcpStream>, mut queue: UnboundedReceiver<Outgoing>) {
    let mut open = HashMap::new();
    loop {
        tokio::select! {
            outgoing = queue.recv() => {
                let text = match outgoing {
                    Some(Outgoing::Request { id, text, items }) => {
                        open.insert(id, items);
                        text
                    }
                    Some(Outgoing::Abandon(id)) => {
                        open.remove(&id);
                        json!({ "jsonrpc": "2.0", "method": "events.stop", "params": { "request": id } }).to_string()
                    }
                    None => return,
                };
                if socket.send(Message::text(text)).await.is_err() {
                    return;
                }
            }
            incoming = socket.next() => match incoming {
                Some(Ok(Message::Text(text))) => deliver(&text, &mut open),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => return,
            },
        }
    }
}

fn deliver(text: &str, open: &mut HashMap<u64, UnboundedSender<Item>>) {
    match serde_json::from_str(text) {
        Ok(Incoming { params: Some(EventParams { request, event }), .. }) => {
            open.get(&request).map(|items| items.send(Item::Event(event)));
        }
        Ok(Incoming { id: Some(id), result, error, .. }) => {
            let outcome = error.map_or(Ok(result), |error| Err(error.into()));
            open.remove(&id).map(|items| items.send(Item::Done(outcome)));
        }
        // The gateway could not read a request, and so cannot say which.
        Ok(Incoming { error: Some(error), .. }) => {
            open.drain().for_each(|(_, items)| drop(items.send(Item::Done(Err(error.clone().into())))));
        }
        // An event of a kind that only a newer gateway knows.
        _ => {}
    }
}
