//! Errors that say whose fault a failure is.

use anyy_policy::Status;
use anyy_protocol::RpcError;

/// A call or request that was stopped before it began. Any other error gives the status `error`.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Blocked {
    pub status: Status,
    pub message: String,
}

/// The arguments are wrong. Say how, so that the caller can correct them.
pub fn invalid(message: impl Into<String>) -> anyhow::Error {
    Blocked { status: Status::Invalid, message: message.into() }.into()
}

/// The tool is unknown or hidden, or its service is down.
pub fn unavailable(message: impl Into<String>) -> anyhow::Error {
    Blocked { status: Status::Unavailable, message: message.into() }.into()
}

/// A rule or a person forbids it.
pub fn unauthorized(message: impl Into<String>) -> anyhow::Error {
    Blocked { status: Status::Unauthorized, message: message.into() }.into()
}

pub(crate) fn status_of(error: &anyhow::Error) -> Status {
    error.downcast_ref::<Blocked>().map_or(Status::Error, |blocked| blocked.status)
}

/// The error as a client gets it.
pub fn rpc_error(error: &anyhow::Error) -> RpcError {
    let misuse = status_of(error) == Status::Invalid || error.is::<anyy_config::ConfigError>();
    RpcError::new(if misuse { RpcError::INVALID_PARAMS } else { RpcError::FAILED }, format!("{error:#}"))
}

/// Turns a panic into an error, so that it fails one call or request and nothing else.
pub(crate) async fn contain<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    use futures_util::FutureExt;
    std::panic::AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(anyhow::anyhow!("a fault in Anyy stopped this: {}", message.unwrap_or("no details")))
    })
}

/// Parses arguments or parameters. A failure names the member at fault.
pub(crate) fn parse<'a, T: serde::Deserialize<'a>>(
    value: impl serde::Deserializer<'a, Error = serde_json::Error>,
) -> anyhow::Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let problem = error.inner().to_string();
        let problem = anyy_text::ellipsis(&problem, 500);
        invalid(if error.path().iter().len() == 0 { problem.into() } else { format!("`{}`: {problem}", error.path()) })
    })
}
