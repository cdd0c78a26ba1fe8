//! WebSocket connections, opened by the HTTP client so that they use its proxies and TLS.

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use reqwest::{StatusCode, redirect};
use tokio_tungstenite::WebSocketStream;
pub use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use url::Url;

use crate::{CONNECT_TIMEOUT, describe};

const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// An open connection: a `Stream` and a `Sink` of [`Message`].
pub type WebSocket = WebSocketStream<reqwest::Upgraded>;

/// Connects to a `ws://` or `wss://` address. Errors leave the address out, as it often holds a ticket.
pub async fn connect(url: &str) -> Result<WebSocket> {
    let mut url = Url::parse(url).context("invalid WebSocket address")?;
    let scheme = match url.scheme() {
        "ws" | "http" => "http",
        "wss" | "https" => "https",
        other => bail!("a WebSocket address starts with ws or wss, not {other}"),
    };
    url.set_scheme(scheme).map_err(|()| anyhow!("invalid WebSocket address"))?;

    // The upgrade exists only in HTTP/1.1.
    let client =
        crate::builder_with_protocols(&[b"http/1.1"]).http1_only().redirect(redirect::Policy::none()).build()?;
    let key = generate_key();
    let request = client
        .get(url)
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key);
    let failed = |error| anyhow!("cannot open the WebSocket: {}", describe(error));
    let response = tokio::time::timeout(2 * CONNECT_TIMEOUT, request.send()).await;
    let response = response.context("the WebSocket server did not answer")?.map_err(failed)?;

    let status = response.status();
    ensure!(status == StatusCode::SWITCHING_PROTOCOLS, "the WebSocket server answered {status}");
    let expected = derive_accept_key(key.as_bytes());
    let accepted = response.headers().get(SEC_WEBSOCKET_ACCEPT).is_some_and(|value| *value == *expected);
    ensure!(accepted, "the WebSocket server's handshake is invalid");

    let stream = response.upgrade().await.map_err(failed)?;
    let config = WebSocketConfig::default().read_buffer_size(8 << 10).max_message_size(Some(MAX_MESSAGE_BYTES));
    Ok(WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await)
}
