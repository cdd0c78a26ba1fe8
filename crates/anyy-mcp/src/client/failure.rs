//! Why a request got no result, and whether it may have run all the same.

use std::error::Error;

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

/// A request that got no result.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    pub kind: Kind,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// The server wants a login. Holds its `WWW-Authenticate` header, if it sent one.
    Login(Option<String>),
    /// The request never reached a tool, so it is safe to send again.
    NotSent,
    /// The server is well, and answered with an error.
    Refused,
    /// The connection broke with the request under way.
    Lost,
}

impl Failure {
    pub fn new(kind: Kind, reason: impl AsRef<str>) -> Self {
        Self { kind, reason: anyy_text::one_line(reason.as_ref(), 2_000) }
    }

    pub fn not_sent(reason: impl std::fmt::Display) -> Self {
        Self::new(Kind::NotSent, format!("{reason:#}"))
    }

    fn of_transport(error: &(dyn Error + 'static)) -> Self {
        let login = |challenge: Option<&str>| Self::new(Kind::Login(challenge.map(Into::into)), "it needs a login");
        let Some(error) = error.downcast_ref::<StreamableHttpError<reqwest::Error>>() else {
            return Self::new(Kind::Lost, error.to_string());
        };
        match error {
            error if error.auth_challenge().is_some() => login(error.auth_challenge()),
            StreamableHttpError::Auth(AuthError::AuthorizationRequired) => login(None),
            StreamableHttpError::Auth(error) => Self::not_sent(error),
            StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => login(None),
            StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 4") => {
                Self::new(Kind::Refused, text)
            }
            StreamableHttpError::HttpStatus(status) if status.status == 429 => {
                Self::new(Kind::Refused, "HTTP 429: too many requests")
            }
            StreamableHttpError::Client(error) => {
                // The error's own message holds the URL, which may hold a key.
                let causes = std::iter::successors(error.source(), |&cause| cause.source());
                let cause = causes.last().map_or_else(|| "the request failed".into(), ToString::to_string);
                match error.is_connect() {
                    true => Self::not_sent(format!("cannot connect: {cause}")),
                    false => Self::new(Kind::Lost, cause),
                }
            }
            error => Self::new(Kind::Lost, error.to_string()),
        }
    }

    fn of_refusal(error: &rmcp::ErrorData) -> Self {
        let data = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
        Self::new(Kind::Refused, format!("{} (MCP error {}){data}", error.message, error.code.0))
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match &error {
            ServiceError::McpError(error) => Self::of_refusal(error),
            ServiceError::TransportSend(error) => Self::of_transport(error.error.as_ref()),
            ServiceError::TransportClosed => Self::new(Kind::Lost, "the connection closed"),
            ServiceError::ResponseTooLarge { max_line_length } => {
                let limit = anyy_text::byte_size(*max_line_length as u64);
                Self::new(Kind::Refused, format!("the answer is larger than the limit of {limit}"))
            }
            _ => Self::new(Kind::Lost, error.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match &error {
            ClientInitializeError::JsonRpcError(error) => Self::of_refusal(error),
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(error.error.as_ref()),
            ClientInitializeError::ConnectionClosed(_) => Self::new(Kind::Lost, "the connection closed"),
            _ => Self::not_sent(error),
        }
    }
}
