//! One model on one server.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value};
use url::{Host, Url};

use crate::Provider;
use crate::preset::default_context_tokens;

/// Where a model is, and how to talk to it.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub provider: Provider,
    pub model: String,
    pub base_url: Url,
    pub api_key: Option<String>,
    pub context_tokens: u64,
    /// The most that one reply may hold. `None` leaves it to the provider.
    pub output_tokens: Option<u64>,
    /// Whether to send images.
    pub vision: bool,
    /// The provider's word for how hard to think, such as `none`, `low` or `high`.
    pub reasoning: Option<String>,
    pub first_token_timeout: Duration,
    /// The longest silence once the reply has begun.
    pub idle_timeout: Duration,
    /// How often to repeat a request that failed for a passing reason.
    pub retries: u32,
    pub headers: HeaderMap,
    /// Merged into each request, where `null` removes a member.
    pub extra_body: Map<String, Value>,
}

impl Endpoint {
    /// An endpoint with the provider's defaults, at its usual address unless one is given.
    pub fn new(provider: Provider, model: impl Into<String>, base_url: Option<Url>) -> Self {
        let model = model.into();
        let mut endpoint = Self {
            provider,
            context_tokens: default_context_tokens(provider, &model),
            model,
            base_url: base_url.unwrap_or_else(|| provider.preset().base_url.parse().expect("presets hold valid URLs")),
            api_key: None,
            output_tokens: None,
            vision: true,
            reasoning: None,
            first_token_timeout: Duration::from_mins(10),
            idle_timeout: Duration::from_mins(5),
            retries: 4,
            headers: HeaderMap::new(),
            extra_body: Map::new(),
        };
        if endpoint.is_local() {
            // A CPU can take many minutes over a prompt, and some servers hold back a whole call until it ends.
            endpoint.first_token_timeout = Duration::from_mins(60);
            endpoint.idle_timeout = Duration::from_mins(20);
            endpoint.retries = 2;
        }
        endpoint
    }

    /// Provider and model, as in `anthropic/claude-sonnet-5-6`.
    pub fn label(&self) -> String {
        format!("{}/{}", self.provider.preset().id, self.model)
    }

    /// Adds a header to every request. `None` if HTTP does not allow its name or value.
    #[must_use]
    pub fn set_header(&mut self, name: &str, value: &str) -> Option<()> {
        self.headers.insert(name.parse::<HeaderName>().ok()?, value.parse().ok()?);
        Some(())
    }

    /// How large a prompt may be and still leave room for a reply.
    pub fn input_budget(&self) -> u64 {
        self.context_tokens - self.reply_tokens().min(self.context_tokens / 4)
    }

    /// The output limit, for formats that require one.
    pub(crate) fn reply_tokens(&self) -> u64 {
        self.output_tokens.unwrap_or(if self.model.contains("claude") { 32_000 } else { 8_192 })
    }

    /// Whether the server is the user's own.
    pub fn is_local(&self) -> bool {
        self.provider.is_self_hosted()
            || anyy_net::is_loopback(&self.base_url)
            || matches!(self.base_url.host(), Some(Host::Ipv4(address)) if address.is_private())
    }

    /// Whether this is the vendor's own service, not a server that speaks its format.
    pub fn is_official(&self) -> bool {
        let usual = Url::parse(self.provider.preset().base_url);
        !self.provider.is_self_hosted() && usual.is_ok_and(|usual| usual.origin() == self.base_url.origin())
    }

    /// A request to `path` of the API, with the key.
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        // A redirect would carry `x-api-key` to another host.
        static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
            anyy_net::builder().redirect(reqwest::redirect::Policy::none()).build().expect("the settings are valid")
        });
        let mut request = CLIENT.request(method, self.url(path));
        if self.provider == Provider::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request = match &self.api_key {
            Some(key) if self.provider == Provider::Anthropic => request.header("x-api-key", key),
            Some(key) => request.bearer_auth(key),
            None => request,
        };
        request.headers(self.headers.clone())
    }

    /// People copy an address with or without `/v1`, and sometimes with the whole path. All of these work.
    fn url(&self, path: &str) -> Url {
        let base = self.base_url.path().trim_end_matches('/');
        let routes = ["/chat/completions", "/responses", "/messages", "/api/chat"];
        let base = routes.iter().find_map(|route| base.strip_suffix(route)).unwrap_or(base);
        let unversioned = base.trim_end_matches("/v1");
        let full = match self.provider {
            Provider::Ollama => format!("{}/api/{path}", unversioned.trim_end_matches("/api")),
            Provider::Anthropic => format!("{unversioned}/v1/{path}"),
            _ if base.is_empty() => format!("/v1/{path}"),
            _ => format!("{base}/{path}"),
        };
        let mut url = self.base_url.clone();
        url.set_path(&full);
        url
    }
}

/// Leaves out the key.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.label(), self.base_url.origin().ascii_serialization())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_work_as_people_copy_them() {
        for (provider, base, path, expected) in [
            (Provider::OpenAi, "http://h", "models", "http://h/v1/models"),
            (Provider::OpenAi, "http://h/v1/", "models", "http://h/v1/models"),
            (Provider::OpenAi, "http://h/v4/chat/completions?v=1", "models", "http://h/v4/models?v=1"),
            (Provider::Anthropic, "http://h/anthropic", "messages", "http://h/anthropic/v1/messages"),
            (Provider::Anthropic, "http://h/v1/messages", "messages", "http://h/v1/messages"),
            (Provider::Ollama, "http://h/v1", "chat", "http://h/api/chat"),
        ] {
            assert_eq!(Endpoint::new(provider, "m", base.parse().ok()).url(path).as_str(), expected);
        }
    }
}
