//! Signing in: a one-time code or the gateway's token is exchanged for a key, which the page sends with its requests.
//!
//! There is no cookie. A browser sends a cookie to every port of a host, so any local server would get it, and it
//! would ride along on forged requests. The key is kept in storage that only this origin can read.

use std::time::Duration;

use anyhow::Result;
use anyy_runtime::{Caller, NoParams, Runtime};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::keys::Keys;
use crate::permit::{Permit, SIGNED_OUT};

const CODE_LIFE: Duration = Duration::from_secs(5 * 60);
const KEY_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
/// A page cannot set a WebSocket's headers, so it offers two subprotocols: this one, and its key.
const SUBPROTOCOL: &str = "anyy";

fn expiry(runtime: &Runtime, life: Duration) -> i64 {
    runtime.now_ms() + life.as_millis() as i64
}

/// The `dashboard.code` method: a code that signs one browser in.
pub(crate) async fn code(caller: Caller, _: NoParams) -> Result<Value> {
    let runtime = &caller.runtime;
    let expires_at = expiry(runtime, CODE_LIFE);
    let code = runtime.state::<Keys>().codes.issue(expires_at)?;
    // A gateway that was started for this must still be there when the link is opened.
    let waiting = runtime.stay_resident();
    tokio::spawn(async move {
        tokio::time::sleep(CODE_LIFE).await;
        drop(waiting);
    });
    Ok(json!({ "code": code, "expires_at": expires_at }))
}

pub(crate) fn router(runtime: &Runtime, token: &str) -> Router {
    Router::new()
        .route("/dashboard/key", post(sign_in).delete(sign_out))
        .layer(DefaultBodyLimit::max(4096))
        .with_state((runtime.clone(), blake3::hash(token.as_bytes())))
}

#[derive(Deserialize)]
struct SignIn {
    /// A one-time code, or the gateway's token.
    secret: String,
}

async fn sign_in(State((runtime, token)): State<(Runtime, blake3::Hash)>, Json(form): Json<SignIn>) -> Response {
    let (keys, secret) = (runtime.state::<Keys>(), form.secret.trim());
    if blake3::hash(secret.as_bytes()) != token && !keys.codes.take(secret, runtime.now_ms()) {
        let reason = "That is neither this gateway's token nor a fresh code. A link works once, within five minutes.\n";
        return (StatusCode::UNAUTHORIZED, reason).into_response();
    }
    match keys.browsers.issue(expiry(&runtime, KEY_LIFE)) {
        Ok(key) => ([(header::CACHE_CONTROL, "no-store")], Json(json!({ "key": key }))).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn sign_out(State((runtime, _)): State<(Runtime, blake3::Hash)>, headers: HeaderMap) -> StatusCode {
    runtime.state::<Keys>().browsers.take(offered_key(&headers).unwrap_or_default(), runtime.now_ms());
    StatusCode::NO_CONTENT
}

/// Lets a signed-in browser through to the RPC, with a permit for the dashboard's methods.
pub(crate) async fn require_key(State(runtime): State<Runtime>, mut request: Request, next: Next) -> Response {
    let permit = Permit::new(runtime, offered_key(request.headers()).unwrap_or_default());
    if !permit.holds() {
        return (StatusCode::UNAUTHORIZED, SIGNED_OUT).into_response();
    }
    let offers_subprotocols = request.headers().contains_key(header::SEC_WEBSOCKET_PROTOCOL);
    request.extensions_mut().insert(permit);
    let mut response = next.run(request).await;
    if offers_subprotocols {
        response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
    }
    response
}

fn offered_key(headers: &HeaderMap) -> Option<&str> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let subprotocol = || text("sec-websocket-protocol")?.strip_prefix(SUBPROTOCOL)?.strip_prefix(',');
    // Not `Authorization`, which a proxy in front may use for a sign-in of its own.
    text("x-anyy-key").or_else(subprotocol).map(str::trim)
}
