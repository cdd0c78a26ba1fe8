//! Which model a turn would ask, and which others its server has.

use std::sync::Arc;

use anyhow::Result;
use anyy_models::{Endpoint, discovery};
use anyy_protocol::Env;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Builder, Caller, endpoints, invalid};

pub(super) fn install(builder: &mut Builder) {
    builder.method("models.current", current).method("models.list", list);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    /// In place of the configured model, as a session may choose.
    name: Option<String>,
    env: Option<Env>,
}

/// The model, then its fallbacks.
async fn resolve(caller: &Caller, Query { name, env }: Query) -> Result<Vec<Endpoint>> {
    let settings = caller.runtime.settings_for(env.map(Arc::new));
    endpoints::of_session(&settings, name.as_deref()).await.map_err(|error| invalid(format!("{error:#}")))
}

async fn current(caller: Caller, query: Query) -> Result<Value> {
    let endpoints = resolve(&caller, query).await?;
    let fallbacks: Vec<_> = endpoints[1..].iter().map(Endpoint::label).collect();
    Ok(json!({ "model": endpoints[0].label(), "context_tokens": endpoints[0].context_tokens, "fallbacks": fallbacks }))
}

async fn list(caller: Caller, query: Query) -> Result<Vec<String>> {
    let offers = discovery::offers(&resolve(&caller, query).await?[0]).await?;
    Ok(offers.into_iter().map(|offer| offer.name).collect())
}
