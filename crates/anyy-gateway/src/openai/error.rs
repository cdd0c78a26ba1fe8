//! Errors in the shape that OpenAI's clients read.

use anyy_protocol::RpcError;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

pub(super) struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn body(&self) -> Value {
        let kind = if self.status.is_client_error() { "invalid_request_error" } else { "server_error" };
        json!({ "error": { "message": self.message, "type": kind, "param": null, "code": null } })
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        let RpcError { code, message } = anyy_runtime::rpc_error(&error);
        let misuse = code == RpcError::INVALID_PARAMS;
        Self::new(if misuse { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR }, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        // The official clients repeat a request after a 5xx, which would run the turn's tools again.
        (self.status, [("x-should-retry", "false")], Json(self.body())).into_response()
    }
}
