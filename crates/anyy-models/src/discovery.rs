//! Finding a model without configuration: a key in the environment, or a server on this machine.

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use url::Url;

use crate::failure::Failure;
use crate::wire::{items, text};
use crate::{Endpoint, ErrorKind, ModelError, PRESETS, Provider, ollama};

/// Replaces the addresses that are probed: URLs apart by commas or spaces, or nothing to probe none.
pub const URLS_VARIABLE: &str = "ANYY_DISCOVERY_URLS";
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const LIST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_LIST_BYTES: usize = 16 << 20;

/// Looks up an environment variable.
pub type Variables<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// A model that a server offers.
#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub name: String,
    /// The window that the server will use, if it says.
    pub context_tokens: Option<u64>,
}

/// A server that answered a probe.
#[derive(Debug, Clone)]
pub struct Server {
    pub provider: Provider,
    pub base_url: Url,
    /// Empty if it has no chat model yet.
    pub offers: Vec<Offer>,
}

impl Server {
    /// The endpoint for one of its models.
    pub fn endpoint(&self, offer: &Offer) -> Endpoint {
        let mut endpoint = Endpoint::new(self.provider, &offer.name, Some(self.base_url.clone()));
        endpoint.context_tokens = offer.context_tokens.unwrap_or(endpoint.context_tokens);
        endpoint
    }
}

/// The provider's key, with the name of the variable that holds it.
pub fn key(provider: Provider, variables: Variables) -> Option<(&'static str, String)> {
    provider.preset().key_variables.iter().find_map(|name| Some((*name, non_empty(name, variables)?)))
}

/// The first provider whose key is in the environment. The endpoint's model is empty if the server must be asked.
pub fn from_keys(variables: Variables) -> Option<Endpoint> {
    PRESETS.iter().find_map(|preset| {
        let (name, key) = key(preset.provider, variables)?;
        // As in the vendors' own libraries, a key goes to the address that is set beside it, and then nowhere else.
        let address = non_empty(&name.replace("_API_KEY", "_BASE_URL"), variables);
        let mut endpoint =
            Endpoint::new(preset.provider, preset.default_model?, address.map(|url| url.parse()).transpose().ok()?);
        if preset.provider == Provider::OpenAiResponses && !endpoint.is_official() {
            endpoint = Endpoint::new(Provider::OpenAi, "", Some(endpoint.base_url));
        }
        endpoint.api_key = Some(key);
        Some(endpoint)
    })
}

/// The model servers that are running on this machine.
pub async fn local_servers(variables: Variables<'_>) -> Vec<Server> {
    let usual = || {
        let presets = PRESETS.iter().filter(|preset| preset.provider.is_self_hosted());
        presets.map(|preset| preset.base_url).collect::<Vec<_>>().join(",")
    };
    let addresses = variables(URLS_VARIABLE).unwrap_or_else(usual);
    let addresses = addresses.split([',', ' ']).filter_map(|address| Url::parse(address).ok());
    let probes: Vec<_> = addresses.map(|address| tokio::time::timeout(PROBE_TIMEOUT, probe(address))).collect();
    join_all(probes).await.into_iter().flatten().flatten().collect()
}

/// Tells servers apart by what they answer, as any of them may be on any port.
async fn probe(base_url: Url) -> Option<Server> {
    let endpoint = Endpoint::new(Provider::OpenAi, "", Some(base_url.clone()));
    let list =
        get(&endpoint, "models").await.ok().filter(|list| list["object"] == "list" || list["data"].is_array())?;
    let ollama = Endpoint::new(Provider::Ollama, "", Some(base_url.clone()));
    let provider = match text(&list["data"][0]["owned_by"]) {
        "llamacpp" => Provider::LlamaCpp,
        "vllm" => Provider::Vllm,
        "organization_owner" => Provider::LmStudio,
        _ => match ollama::offers(&ollama).await {
            Ok(offers) => return Some(Server { provider: Provider::Ollama, base_url, offers }),
            Err(_) => Provider::OpenAi,
        },
    };
    Some(Server { provider, base_url, offers: listed(&list) })
}

/// The chat models that the endpoint's server offers.
pub async fn offers(endpoint: &Endpoint) -> Result<Vec<Offer>, ModelError> {
    match endpoint.provider {
        Provider::Ollama => ollama::offers(endpoint).await,
        _ => get(endpoint, "models").await.map(|list| listed(&list)),
    }
}

fn listed(list: &Value) -> Vec<Offer> {
    let offers = items(&list["data"]).iter().map(|model| {
        let windows =
            [&model["max_model_len"], &model["meta"]["n_ctx"], &model["context_length"], &model["max_input_tokens"]];
        let context_tokens = windows.into_iter().filter_map(Value::as_u64).find(|&tokens| tokens > 0);
        Offer { name: text(&model["id"]).into(), context_tokens }
    });
    offers.filter(|offer| !offer.name.is_empty() && !offer.name.to_lowercase().contains("embed")).collect()
}

pub(crate) async fn get(endpoint: &Endpoint, path: &str) -> Result<Value, ModelError> {
    fetch(endpoint, endpoint.request(Method::GET, path)).await
}

/// Sends a request whose answer is one JSON document.
pub(crate) async fn fetch(endpoint: &Endpoint, request: RequestBuilder) -> Result<Value, ModelError> {
    let response = send(endpoint, request.timeout(LIST_TIMEOUT)).await?;
    let bad = |reason: String| Failure::new(ErrorKind::BadReply, reason).to_error(endpoint);
    let body = anyy_net::read_body(response, MAX_LIST_BYTES).await.map_err(|error| bad(error.to_string()))?;
    serde_json::from_slice(&body).map_err(|error| bad(format!("it is not JSON ({error}); check model.base_url")))
}

pub(crate) async fn send(endpoint: &Endpoint, request: RequestBuilder) -> Result<reqwest::Response, ModelError> {
    let failure = match request.send().await {
        Ok(response) if response.status().is_success() => return Ok(response),
        Ok(response) => Failure::from_response(response).await,
        Err(error) => Failure::unsent(endpoint, error),
    };
    Err(failure.to_error(endpoint))
}

fn non_empty(name: &str, variables: Variables) -> Option<String> {
    variables(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
