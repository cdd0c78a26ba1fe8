//! JSON-RPC 2.0 at `/rpc`, by POST and over a WebSocket.

use std::collections::HashMap;
use std::sync::Arc;

use anyy_dashboard::Permit;
use anyy_protocol::{MAX_MESSAGE_BYTES, RpcError};
use anyy_runtime::{Caller, Runtime};
use axum::body::Bytes;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Router};
use futures_util::SinkExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

const MAX_BATCH: usize = 100;

/// Set by the dashboard on a browser's requests. Without one, every method may be called.
type Limit = Option<Extension<Permit>>;

/// The routes, with no check of who is asking.
pub(crate) fn router(runtime: &Runtime) -> Router {
    Router::new()
        .route("/rpc", post(over_http).get(upgrade))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .with_state(runtime.clone())
}

/// One client's requests.
struct Connection {
    runtime: Runtime,
    permit: Limit,
    /// Where events go. A POST has nowhere to put them.
    outgoing: Option<mpsc::Sender<String>>,
    closed: CancellationToken,
    /// Ends the events of each request in flight, by its id as JSON.
    in_flight: Mutex<HashMap<String, CancellationToken>>,
}

impl Connection {
    fn new(runtime: Runtime, permit: Limit, outgoing: Option<mpsc::Sender<String>>) -> Arc<Self> {
        Arc::new(Self { runtime, permit, outgoing, closed: CancellationToken::new(), in_flight: Mutex::default() })
    }

    /// The reply to a request or a batch. Notifications get none.
    async fn answer(&self, text: &[u8]) -> Option<Value> {
        match serde_json::from_slice(text) {
            Err(error) => Some(reply(Value::Null, Err(RpcError::new(RpcError::PARSE, format!("not JSON: {error}"))))),
            Ok(Value::Array(batch)) if (1..=MAX_BATCH).contains(&batch.len()) => {
                let replies = join_all(batch.into_iter().map(|request| self.answer_one(request))).await;
                Some(replies.into_iter().flatten().collect::<Value>()).filter(|replies| replies != &json!([]))
            }
            Ok(request) => self.answer_one(request).await,
        }
    }

    async fn answer_one(&self, mut request: Value) -> Option<Value> {
        let id = request.get("id").cloned();
        let params = request.get_mut("params").map(Value::take).filter(|params| !params.is_null());
        let Some(method) = request["method"].as_str().filter(|_| request["jsonrpc"] == "2.0") else {
            let advice =
                format!(r#"expected {{"jsonrpc": "2.0", "method": ...}}, or a list of 1 to {MAX_BATCH} of them"#);
            return Some(reply(id.unwrap_or_default(), Err(RpcError::new(RpcError::INVALID_REQUEST, advice))));
        };
        let params = params.unwrap_or_else(|| json!({}));
        if let Some(Err(reason)) = self.permit.as_ref().map(|permit| permit.check(method, &params)) {
            return id.map(|id| reply(id, Err(RpcError::new(RpcError::FAILED, reason))));
        }
        if method == "events.stop" {
            self.in_flight.lock().remove(&params["request"].to_string()).inspect(|gone| gone.cancel());
            return id.map(|id| reply(id, Ok(Value::Null)));
        }
        let key = id.as_ref().unwrap_or_default().to_string();
        let gone = self.closed.child_token();
        self.in_flight.lock().insert(key.clone(), gone.clone());
        let caller = Caller::new(self.runtime.clone(), key.clone(), self.outgoing.clone(), gone);
        let outcome = caller.dispatch(method, params).await;
        self.in_flight.lock().remove(&key);
        id.map(|id| reply(id, outcome))
    }
}

fn reply(id: Value, outcome: Result<Value, RpcError>) -> Value {
    let mut reply = json!({ "jsonrpc": "2.0", "id": id });
    match outcome {
        Ok(result) => reply["result"] = result,
        Err(error) => reply["error"] = json!(error),
    }
    reply
}

async fn over_http(State(runtime): State<Runtime>, permit: Limit, body: Bytes) -> Response {
    let _busy = runtime.hold();
    let connection = Connection::new(runtime, permit, None);
    let _closing = connection.closed.clone().drop_guard();
    // In a task of its own, so that a client that hangs up cannot stop a method halfway.
    match tokio::spawn(async move { connection.answer(&body).await }).await {
        Ok(Some(reply)) => ([(header::CONTENT_TYPE, "application/json")], reply.to_string()).into_response(),
        Ok(None) => StatusCode::NO_CONTENT.into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn upgrade(State(runtime): State<Runtime>, permit: Limit, upgrade: WebSocketUpgrade) -> Response {
    let upgrade = upgrade.read_buffer_size(8192).max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    upgrade.on_upgrade(async |socket| drop(over_websocket(runtime, permit, socket).await))
}

async fn over_websocket(runtime: Runtime, permit: Limit, mut socket: WebSocket) -> Result<(), axum::Error> {
    let _busy = runtime.hold();
    let (sender, mut queue) = mpsc::channel(256);
    let connection = Connection::new(runtime, permit, Some(sender.clone()));
    let _closing = connection.closed.clone().drop_guard();
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            incoming = socket.recv() => {
                let Some(message) = incoming.transpose()? else { return Ok(()) };
                if matches!(message, Message::Text(_) | Message::Binary(_)) {
                    let (connection, sender) = (connection.clone(), sender.clone());
                    tokio::spawn(async move {
                        if let Some(reply) = connection.answer(&message.into_data()).await {
                            let _ = sender.send(reply.to_string()).await;
                        }
                    });
                }
            }
            _ = queue.recv_many(&mut batch, 256) => {
                // A browser that has signed out hears no more events.
                if connection.permit.as_ref().is_some_and(|permit| !permit.holds()) {
                    return Ok(());
                }
                for text in batch.drain(..) {
                    socket.feed(Message::text(text)).await?;
                }
                socket.flush().await?;
            }
        }
    }
}
