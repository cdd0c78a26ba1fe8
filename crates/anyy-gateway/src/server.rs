//! The gateway's HTTP routes, and the token that guards them.

use std::sync::Arc;

use anyhow::Result;
use anyy_runtime::Runtime;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::{openai, rpc};

pub(crate) async fn serve(listener: TcpListener, runtime: &Runtime, token: String) -> Result<()> {
    let token: Arc<str> = token.into();
    let guarded = rpc::router(runtime)
        .merge(openai::router(runtime))
        .route_layer(middleware::from_fn_with_state(token.clone(), require_token));
    let dashboard = anyy_dashboard::router(runtime, token, rpc::router(runtime));
    let routes = Router::new().route("/readyz", get(async || "ready\n")).merge(guarded).merge(dashboard);
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    Ok(axum::serve(listener, routes).await?)
}

async fn require_token(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let offered = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match offered {
        Some((scheme, offered))
            if scheme.eq_ignore_ascii_case("bearer")
                && bool::from(offered.trim().as_bytes().ct_eq(token.as_bytes())) =>
        {
            next.run(request).await
        }
        _ => {
            let advice = "Send `Authorization: Bearer TOKEN`, with the contents of gateway.token in the profile.\n";
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response()
        }
    }
}
