//! Serving over streamable HTTP, on loopback and behind a token.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use super::Service;

pub struct Listener {
    socket: TcpListener,
    url: String,
    token: String,
}

impl Listener {
    /// Without a `token`, one is made up.
    pub async fn bind(port: u16, token: Option<String>) -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let socket = socket.with_context(|| format!("cannot listen on port {port}"))?;
        let mut random = [0; 24];
        getrandom::fill(&mut random)?;
        let token = token.unwrap_or_else(|| hex::encode(random));
        Ok(Self { url: format!("http://{}/mcp/{token}", socket.local_addr()?), socket, token })
    }

    /// The address with the token in it, for clients that cannot be given a header.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn serve(self, service: Service) -> Result<()> {
        let Self { socket, token, .. } = self;
        let port = socket.local_addr()?.port();
        let own_origins = ["127.0.0.1", "localhost"].map(|host| format!("http://{host}:{port}"));
        let config = StreamableHttpServerConfig::default().with_allowed_origins(own_origins);
        let mcp =
            StreamableHttpService::new(move || Ok(service.clone()), Arc::<LocalSessionManager>::default(), config);
        let routes = Router::new().fallback(async move |request: Request| match carries(&request, &token) {
            true => mcp.handle(request).await.into_response(),
            false => (StatusCode::UNAUTHORIZED, "Use the address that `anyy mcp serve` printed.\n").into_response(),
        });
        let socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        Ok(axum::serve(socket, routes).await?)
    }
}

fn carries(request: &Request, token: &str) -> bool {
    let bearer = || request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ");
    let offered = request.uri().path().strip_prefix("/mcp/").or_else(bearer);
    offered.is_some_and(|offered| offered.as_bytes().ct_eq(token.as_bytes()).into())
}
