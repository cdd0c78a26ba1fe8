//! The HTTP, TLS and WebSocket clients.
//!
//! Every outgoing connection starts here, so that all of them agree on proxies and on whom to trust.

mod body;
mod proxy;
mod retry;
pub mod tls;
pub mod websocket;

use std::error::Error;
use std::sync::LazyLock;
use std::time::Duration;

pub use body::{BodyError, read_body, read_prefix};
pub use proxy::{is_loopback, proxy_for};
pub use retry::{Backoff, retry_after};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A client builder with Anyy's TLS settings and proxies. It limits only the time to connect: callers set their own
/// deadline for a request.
pub fn builder() -> reqwest::ClientBuilder {
    builder_with_protocols(&[b"h2", b"http/1.1"])
}

#[allow(clippy::disallowed_methods)]
fn builder_with_protocols(protocols: &[&[u8]]) -> reqwest::ClientBuilder {
    let mut tls = rustls::ClientConfig::clone(&tls::config());
    tls.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .proxy(reqwest::Proxy::custom(proxy_for))
        .user_agent(concat!("anyy/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_nodelay(true)
}

/// The shared client, made on first use.
pub fn client() -> &'static reqwest::Client {
    static CLIENT: LazyLock<reqwest::Client> =
        LazyLock::new(|| builder().build().expect("the client's fixed settings are valid"));
    &CLIENT
}

/// Why a request failed, with every cause and without the URL, which may hold a token.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let mut causes: Vec<String> = causes.map(ToString::to_string).collect();
    causes.dedup();
    causes.join(": ")
}
