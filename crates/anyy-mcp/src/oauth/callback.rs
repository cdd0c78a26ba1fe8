//! Where the owner's browser comes back to after a login.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::RawQuery;
use axum::http::header::CONNECTION;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

/// A listener on loopback. It only passes the address on: the gateway checks its `state`.
pub struct Callback {
    listener: TcpListener,
    uri: String,
}

impl Callback {
    pub async fn listen(port: Option<u16>) -> Result<Self> {
        let address = (Ipv4Addr::LOCALHOST, port.unwrap_or(0));
        let listener =
            TcpListener::bind(address).await.with_context(|| format!("cannot listen on port {}", address.1))?;
        Ok(Self { uri: format!("http://{}/callback", listener.local_addr()?), listener })
    }

    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The whole address that the browser came back to.
    pub async fn wait(self) -> Result<String> {
        let (arrived, mut arrivals) = mpsc::channel(1);
        let page = async move |RawQuery(query): RawQuery| {
            let _ = query.map(|query| arrived.try_send(query));
            ([(CONNECTION, "close")], "Anyy has the answer. Go back to the terminal.\n")
        };
        tokio::spawn(axum::serve(self.listener, Router::new().route("/callback", get(page))).into_future());
        Ok(format!("{}?{}", self.uri, arrivals.recv().await.context("the listener stopped")?))
    }
}
