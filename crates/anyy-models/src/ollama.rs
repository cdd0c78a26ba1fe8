//! Listing and downloading Ollama's models.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::discovery::{Offer, fetch, get, send};
use crate::failure::Failure;
use crate::frames::{Frame, Frames};
use crate::preset::default_context_tokens;
use crate::wire::{items, text};
use crate::{Endpoint, ErrorKind, ModelError};

/// Open models that can call tools, each with what it asks of the machine. The first suits most laptops.
pub const SUGGESTED: [(&str, &str); 3] = [
    ("qwen3:8b", "5 GB download, for 16 GB of memory"),
    ("qwen3:4b", "2.5 GB download, for smaller machines"),
    ("gpt-oss:20b", "14 GB download, for 24 GB of memory or more"),
];

/// The installed models that can call tools, newest first.
pub(crate) async fn offers(endpoint: &Endpoint) -> Result<Vec<Offer>, ModelError> {
    let tags = get(endpoint, "tags").await?;
    if !tags["models"].is_array() {
        return Err(Failure::new(ErrorKind::BadReply, "this is not Ollama; check model.base_url").to_error(endpoint));
    }
    let offers: Vec<_> = items(&tags["models"]).iter().map(|model| describe(endpoint, text(&model["name"]))).collect();
    Ok(join_all(offers).await.into_iter().flatten().collect())
}

async fn describe(endpoint: &Endpoint, name: &str) -> Option<Offer> {
    let details = fetch(endpoint, endpoint.request(Method::POST, "show").json(&json!({"model": name}))).await.ok()?;
    if details["capabilities"].as_array().is_some_and(|able| !able.contains(&json!("tools"))) {
        return None;
    }
    let info = &details["model_info"];
    let trained = info[format!("{}.context_length", text(&info["general.architecture"]))].as_u64();
    // The whole trained window often needs more memory than the model itself.
    let context_tokens = trained.map(|tokens| tokens.min(default_context_tokens(endpoint.provider, name)));
    Some(Offer { name: name.into(), context_tokens })
}

/// Downloads the endpoint's model, reporting each stage and, where it has one, its percentage.
pub async fn pull(endpoint: &Endpoint, mut progress: impl FnMut(&str, Option<u64>)) -> Result<(), ModelError> {
    let request = endpoint.request(Method::POST, "pull").json(&json!({"model": endpoint.model}));
    let mut response = send(endpoint, request).await?;
    let broken = |reason: String| Failure::new(ErrorKind::Unavailable, reason).to_error(endpoint);
    let mut frames = Frames::default();
    while let Some(chunk) = response.chunk().await.map_err(|error| broken(anyy_net::describe(error)))? {
        for frame in frames.push(&chunk).map_err(broken)? {
            let Frame::Event(event) = frame else { continue };
            if Failure::is_error_event(&event) {
                return Err(Failure::classify(None, &event).to_error(endpoint));
            }
            if event["status"] == "success" {
                return Ok(());
            }
            let [done, total] = ["completed", "total"].map(|key| Value::as_u64(&event[key]).unwrap_or(0));
            progress(text(&event["status"]), done.saturating_mul(100).checked_div(total));
        }
    }
    Err(broken("the download stopped before it finished".into()))
}
