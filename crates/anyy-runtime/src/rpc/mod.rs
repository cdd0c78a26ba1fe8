//! The runtime's own methods, and what a method knows of whoever calls it.

mod models;
mod records;
mod status;
mod tools;
mod turns;

use anyy_protocol::{Event, RpcError};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{Builder, Runtime, error, grants, usage};

/// For a method without parameters.
#[derive(Deserialize)]
pub struct NoParams {}

/// One request.
#[derive(Clone)]
pub struct Caller {
    pub runtime: Runtime,
    /// The request's id, as JSON.
    request: String,
    outgoing: Option<mpsc::Sender<String>>,
    gone: CancellationToken,
}

impl Caller {
    /// Events go to `outgoing`, as JSON-RPC notifications that name `request`, until `gone` is cancelled.
    pub fn new(
        runtime: Runtime,
        request: String,
        outgoing: Option<mpsc::Sender<String>>,
        gone: CancellationToken,
    ) -> Self {
        Self { runtime, request, outgoing, gone }
    }

    /// For a surface inside the gateway, which takes no events this way.
    pub fn internal(runtime: &Runtime) -> Self {
        Self::new(runtime.clone(), String::new(), None, CancellationToken::new())
    }

    pub async fn dispatch(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        let methods = &self.runtime.0.features.methods;
        let Some(handler) = methods.get(method) else {
            let method = anyy_text::one_line(method, 100);
            let hint =
                anyy_policy::nearest(&method, methods.keys().copied()).map(|name| format!(" Did you mean {name}?"));
            let message = format!("there is no method {method}. rpc.methods lists them.{}", hint.unwrap_or_default());
            return Err(RpcError::new(RpcError::NO_SUCH_METHOD, message));
        };
        error::contain(async { handler(self.clone(), params).await }).await.map_err(|error| error::rpc_error(&error))
    }

    /// Sends an event. False if the client has left, or came by a way that carries no events.
    pub async fn send(&self, event: &Event) -> bool {
        let (Some(outgoing), Ok(event)) = (&self.outgoing, serde_json::to_string(event)) else { return false };
        let text =
            format!(r#"{{"jsonrpc":"2.0","method":"event","params":{{"request":{},"event":{event}}}}}"#, self.request);
        self.gone.run_until_cancelled(outgoing.send(text)).await.is_some_and(|sent| sent.is_ok())
    }

    /// Resolves once the client no longer waits for this request.
    pub async fn gone(&self) {
        self.gone.cancelled().await;
    }
}

pub(crate) fn install(builder: &mut Builder) {
    turns::install(builder);
    tools::install(builder);
    models::install(builder);
    records::install(builder);
    status::install(builder);
    builder
        .blocking_method("grants.list", grants::list)
        .blocking_method("grants.revoke", grants::revoke)
        .blocking_method("usage.report", usage::report);
}
