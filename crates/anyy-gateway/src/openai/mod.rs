//! The OpenAI-compatible endpoint, through which other front ends talk to the agent.
//!
//! A completion is a whole turn: Anyy runs its own tools, and the client gets only text. Nothing that a client sends
//! can approve a call.

mod conversation;
mod error;
mod reply;
mod request;
mod turn;

use anyy_protocol::MAX_MESSAGE_BYTES;
use anyy_runtime::{Runtime, blocking};
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use error::ApiError;
use request::Chat;
use serde_json::{Value, json};

/// The one model on offer: the agent.
const MODEL: &str = "anyy";
/// In a request, names the session to go on with. In a response, names the session that answered.
const SESSION_HEADER: &str = "x-anyy-session";

/// The routes, with no check of who is asking.
pub(crate) fn router(runtime: &Runtime) -> Router {
    Router::new()
        .route("/v1/models", get(async || Json(json!({ "object": "list", "data": [model()] }))))
        .route("/v1/models/{*id}", get(find_model))
        .route("/v1/chat/completions", post(complete))
        .route_layer(from_fn_with_state(runtime.clone(), require_setting))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .with_state(runtime.clone())
}

async fn require_setting(State(runtime): State<Runtime>, request: Request, next: Next) -> Result<Response, ApiError> {
    if !runtime.settings().config.gateway.openai_api {
        let advice = "The OpenAI-compatible API is off. Set gateway.openai_api to true in config.yaml.";
        return Err(ApiError::new(StatusCode::NOT_FOUND, advice));
    }
    Ok(next.run(request).await)
}

fn model() -> Value {
    json!({ "id": MODEL, "object": "model", "created": 0, "owned_by": "anyy" })
}

async fn find_model(Path(id): Path<String>) -> Result<Json<Value>, ApiError> {
    match id == MODEL {
        true => Ok(Json(model())),
        false => Err(ApiError::new(StatusCode::NOT_FOUND, format!("The only model is {MODEL}."))),
    }
}

async fn complete(State(runtime): State<Runtime>, headers: HeaderMap, body: Bytes) -> Result<Response, ApiError> {
    let named = headers.get(SESSION_HEADER).map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let (streaming, turn) = blocking(move || {
        let chat = Chat::parse(&body)?;
        Ok((chat.streaming, conversation::send(&runtime, chat, named)?))
    })
    .await?;
    let session = [(SESSION_HEADER, turn.session_id.clone())];
    Ok(match streaming {
        Some(options) => (session, reply::streamed(turn, options)).into_response(),
        None => (session, reply::whole(turn).await).into_response(),
    })
}
