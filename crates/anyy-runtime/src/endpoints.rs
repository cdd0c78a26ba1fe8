//! From the `model` block, the secrets and what runs on this machine, to the models that a turn will ask.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use anyy_config::{ModelConfig, Secrets};
use anyy_models::{Endpoint, Provider, discovery};

const NO_MODEL: &str =
    "No model is connected. Run `anyy setup`, set a key such as ANTHROPIC_API_KEY, or start a local model server.";

/// Like [`resolve`], with a session's own model in place of the configured one.
pub async fn of_session(settings: &crate::Settings, model: Option<&str>) -> Result<Vec<Endpoint>> {
    let configured = &settings.config.model;
    match model.filter(|name| configured.name.as_deref() != Some(name)) {
        Some(name) => {
            resolve(&ModelConfig { name: Some(name.to_owned()), ..configured.clone() }, &settings.secrets).await
        }
        None => resolve(configured, &settings.secrets).await,
    }
}

/// The model to ask, then its fallbacks. An error is one line that says what to do.
pub async fn resolve(config: &ModelConfig, secrets: &Secrets) -> Result<Vec<Endpoint>> {
    let mut first = prepare(config, secrets).await?;
    match ask_server(&mut first, config).await {
        // Its failure will be reported, and a fallback take over, when it is asked for a reply.
        Err(_) if !config.fallbacks.is_empty() => first.model = "default".into(),
        asked => asked?,
    }
    let mut endpoints = vec![first];
    for (at, fallback) in config.fallbacks.iter().enumerate() {
        let resolved = async {
            let mut endpoint = prepare(fallback, secrets).await?;
            ask_server(&mut endpoint, fallback).await.map(|()| endpoint)
        };
        match resolved.await {
            Ok(endpoint) => endpoints.push(endpoint),
            Err(error) => tracing::warn!("model.fallbacks[{at}] cannot be used: {error:#}"),
        }
    }
    Ok(endpoints)
}

/// Reads variables for discovery, to which an empty value can mean something.
pub fn variables(secrets: &Secrets) -> impl Fn(&str) -> Option<String> + Sync {
    |name| secrets.get(name).or_else(|| secrets.get_even_if_empty(name)).map(String::from)
}

/// The endpoint for one block. Its model is empty if the server must be asked.
pub async fn prepare(config: &ModelConfig, secrets: &Secrets) -> Result<Endpoint> {
    let mut endpoint =
        if config.names_server() { configured(config, secrets)? } else { discover(config, secrets).await? };
    let seconds = |seconds: u32| Duration::from_secs(seconds.into());
    endpoint.context_tokens = config.context_tokens.unwrap_or(endpoint.context_tokens);
    endpoint.output_tokens = config.output_tokens;
    endpoint.vision = config.vision.unwrap_or(endpoint.vision);
    endpoint.reasoning.clone_from(&config.reasoning);
    endpoint.first_token_timeout = config.first_token_timeout_s.map_or(endpoint.first_token_timeout, seconds);
    endpoint.idle_timeout = config.idle_timeout_s.map_or(endpoint.idle_timeout, seconds);
    endpoint.retries = config.retries.unwrap_or(endpoint.retries);
    endpoint.extra_body.clone_from(&config.extra_body);
    for (name, value) in &config.headers {
        endpoint
            .set_header(name, &value.resolve(secrets)?)
            .ok_or_else(|| anyhow!("model.headers.{name} is not a valid header"))?;
    }
    Ok(endpoint)
}

fn configured(config: &ModelConfig, secrets: &Secrets) -> Result<Endpoint> {
    let id = config.provider.as_deref().unwrap_or("openai");
    let provider = Provider::from_id(id).with_context(|| format!("`{id}` is not a provider"))?;
    let base_url = config.base_url.as_deref().map(str::parse).transpose()?;
    let mut endpoint = Endpoint::new(provider, config.name.as_deref().unwrap_or_default(), base_url);
    if endpoint.model.is_empty() && endpoint.is_official() {
        endpoint =
            Endpoint::new(provider, provider.preset().default_model.unwrap_or_default(), Some(endpoint.base_url));
    }
    let key = match (&config.api_key_env, &config.api_key) {
        (Some(name), _) => Some(secrets.require(name)?.to_owned()),
        (_, Some(template)) => Some(template.resolve(secrets)?),
        // A vendor's key goes to another address only if the configuration says so.
        _ if !endpoint.is_official() => None,
        _ => match discovery::key(provider, &variables(secrets)) {
            Some((_, key)) => Some(key),
            None => bail!("{} is not set. Run `anyy setup`, or export it.", provider.preset().key_variables[0]),
        },
    };
    endpoint.api_key = key.map(|key| key.trim().into());
    Ok(endpoint)
}

async fn discover(config: &ModelConfig, secrets: &Secrets) -> Result<Endpoint> {
    let variables = variables(secrets);
    let wanted = config.name.as_deref();
    let keyed = discovery::from_keys(&variables);
    // A name that a local server offers is meant for it, even with a vendor's key at hand.
    if keyed.is_none() || wanted.is_some() {
        let servers = discovery::local_servers(&variables).await;
        let mut offers = servers.iter().flat_map(|server| server.offers.iter().map(move |offer| (server, offer)));
        if let Some((server, offer)) = offers.find(|(_, offer)| wanted.is_none_or(|name| name == offer.name)) {
            return Ok(server.endpoint(offer));
        }
    }
    let found = keyed.context(NO_MODEL)?;
    let Some(name) = wanted else { return Ok(found) };
    let mut endpoint = Endpoint::new(found.provider, name, Some(found.base_url));
    endpoint.api_key = found.api_key;
    Ok(endpoint)
}

/// Fills in what only the server knows: which model it has, and how large a window it was started with.
async fn ask_server(endpoint: &mut Endpoint, config: &ModelConfig) -> Result<()> {
    let knows_window = config.names_server() && matches!(endpoint.provider, Provider::LlamaCpp | Provider::Vllm);
    let offer = if endpoint.model.is_empty() {
        let offers = discovery::offers(endpoint)
            .await
            .map_err(|error| anyhow!("Cannot list models, and model.name is not set: {}", error.reason))?;
        let offer =
            offers.into_iter().next().context("The model server offers no model to chat with. Run `anyy setup`.")?;
        endpoint.model.clone_from(&offer.name);
        Some(offer)
    } else if knows_window && config.context_tokens.is_none() {
        let offers = discovery::offers(endpoint).await.unwrap_or_default();
        // llama.cpp answers to any name with its one model.
        let only = offers.len() == 1;
        offers.into_iter().find(|offer| only || offer.name == endpoint.model)
    } else {
        None
    };
    let reported = offer.and_then(|offer| offer.context_tokens);
    endpoint.context_tokens = config.context_tokens.or(reported).unwrap_or(endpoint.context_tokens);
    Ok(())
}
