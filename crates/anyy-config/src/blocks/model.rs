//! The `model` block.

use std::collections::BTreeMap;

use anyy_policy::nearest;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use crate::{Problem, Template, dotenv};

#[rustfmt::skip]
const PROVIDERS: [&str; 10] = [
    "openai", "openai-responses", "anthropic", "openrouter", "gemini", "deepseek",
    "ollama", "lmstudio", "llamacpp", "vllm",
];
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// Which model answers, and where it is. With neither `provider` nor `base_url`, one is looked for.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// A wire format or a named preset.
    pub provider: Option<String>,
    /// The model's name at that provider.
    pub name: Option<String>,
    /// Where the API is.
    pub base_url: Option<String>,
    /// The variable that holds the key. Local servers need none.
    pub api_key_env: Option<String>,
    /// The same, written as `${NAME}`.
    pub api_key: Option<Template>,
    /// The size of the model's context window.
    pub context_tokens: Option<u64>,
    /// The most that one reply may hold.
    pub output_tokens: Option<u64>,
    /// Whether to send images.
    pub vision: Option<bool>,
    /// How hard the model should think.
    pub reasoning: Option<String>,
    /// How long the model may take to begin.
    pub first_token_timeout_s: Option<u32>,
    /// How long it may then stay silent.
    pub idle_timeout_s: Option<u32>,
    /// How often to repeat a request that failed for a passing reason.
    pub retries: Option<u32>,
    /// Extra HTTP headers.
    pub headers: BTreeMap<String, Template>,
    /// Merged into each request, where `null` removes a member.
    pub extra_body: Map<String, Value>,
    /// Models to try in turn when this one fails. They inherit nothing from it.
    pub fallbacks: Vec<ModelConfig>,
}

impl ModelConfig {
    /// Whether the block says which server to use.
    pub fn names_server(&self) -> bool {
        self.provider.is_some() || self.base_url.is_some()
    }

    pub(crate) fn validate(&self) -> Result<(), Problem> {
        one_of("provider", self.provider.as_deref(), &PROVIDERS)?;
        one_of("reasoning", self.reasoning.as_deref(), &EFFORTS)?;
        if self.name.as_ref().is_some_and(|name| name.trim().is_empty()) {
            return Err(Problem::new("name", "the name is empty", "Name a model or remove the key."));
        }
        let is_web = |url: &str| Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if self.base_url.as_deref().is_some_and(|url| !is_web(url)) {
            let fix = "Write it in full, such as http://127.0.0.1:8080/v1.";
            return Err(Problem::new("base_url", "this is not an http or https address", fix));
        }
        self.validate_key()?;
        for (key, value, least) in [
            ("context_tokens", self.context_tokens, 256),
            ("output_tokens", self.output_tokens, 1),
            ("first_token_timeout_s", self.first_token_timeout_s.map(u64::from), 1),
            ("idle_timeout_s", self.idle_timeout_s.map(u64::from), 1),
        ] {
            if let Some(value) = value.filter(|&value| value < least) {
                let fix = format!("Use at least {least}, or remove the key for the default.");
                return Err(Problem::new(key, format!("{value} is too small"), fix));
            }
        }
        let mut fallbacks = self.fallbacks.iter().enumerate();
        fallbacks.try_for_each(|(at, fallback)| {
            fallback.validate_as_fallback().map_err(|problem| problem.under(format!("fallbacks[{at}]")))
        })
    }

    /// No message quotes the value, which may be a key written in the wrong place.
    fn validate_key(&self) -> Result<(), Problem> {
        let fix = "Put NAME=key in the profile's .env, and write api_key_env: NAME.";
        match (&self.api_key_env, &self.api_key) {
            (Some(_), Some(_)) => Err(Problem::new("api_key", "api_key_env is set too", "Keep one of them.")),
            (Some(name), _) if !dotenv::is_name(name) => {
                Err(Problem::new("api_key_env", "this is not the name of a variable", fix))
            }
            (_, Some(key)) if !key.has_references() => {
                Err(Problem::new("api_key", "a key written here could be read by tools", fix))
            }
            (Some(_), _) | (_, Some(_)) if !self.names_server() => {
                Err(Problem::new("", "there is a key but no server to send it to", "Add provider or base_url."))
            }
            _ => Ok(()),
        }
    }

    fn validate_as_fallback(&self) -> Result<(), Problem> {
        if !self.names_server() {
            return Err(Problem::new("", "this fallback names no server", "Add provider or base_url."));
        }
        if !self.fallbacks.is_empty() {
            return Err(Problem::new("fallbacks", "a fallback has none of its own", "Move these to model.fallbacks."));
        }
        self.validate()
    }
}

fn one_of(key: &str, value: Option<&str>, known: &[&str]) -> Result<(), Problem> {
    let Some(value) = value.filter(|value| !known.contains(value)) else { return Ok(()) };
    let closest = nearest(value, known.iter().copied()).unwrap_or_default();
    let fix = format!("Did you mean `{closest}`? The choices are {}.", known.join(", "));
    Err(Problem::new(key, format!("`{value}` is not known"), fix))
}
