//! The catalogue of tools, and the little that can be changed about one.

use std::sync::Arc;

use anyhow::Result;
use anyy_policy::toolsets::{Selection, Why};
use anyy_policy::{BudgetOverride, Override, Source, ToolsetList};
use anyy_protocol::{Env, Origin};
use anyy_store::Query;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::catalog::{Entry, Toolbox};
use crate::{Builder, Caller, Need, Runtime, Settings, invalid};

pub(super) fn install(builder: &mut Builder) {
    builder
        .method("tools.list", list)
        .blocking_method("tools.update_limits", update_limits)
        .blocking_method("tools.recent", recent);
}

impl Runtime {
    /// The name of every toolset that is built in or configured.
    pub fn toolset_names(&self, settings: &Settings) -> ToolsetList {
        let features = &self.0.features;
        let provided = features.providers.iter().flat_map(|provider| provider.toolsets(settings));
        features.tools.iter().map(|tool| tool.spec().toolset.to_string()).chain(provided).collect()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    session_id: Option<String>,
    toolsets: Option<ToolsetList>,
    /// Also list the tools that are not selected or lack their service.
    #[serde(default)]
    all: bool,
    env: Option<Env>,
}

async fn list(caller: Caller, params: List) -> Result<Value> {
    let runtime = &caller.runtime;
    let settings = runtime.settings_for(params.env.map(Arc::new));
    let session = match &params.session_id {
        Some(id) => runtime.session(id)?,
        None => runtime.new_session(Origin::Rpc, None, None)?,
    };
    let selection = runtime.select(&settings, &session, params.toolsets.as_ref(), false);
    // Selected servers are started, as for a turn, so that the answer is what a model would get.
    let chosen = Toolbox::load(runtime, &settings, &session, selection, Need::Turn).await;
    let known = runtime.toolset_names(&settings);
    let others = known.iter().filter(|name| chosen.selection.why(name).is_none()).map(|name| (name.clone(), Why::Turn));
    let others = Toolbox::load(runtime, &settings, &session, Selection(others.collect()), Need::Known).await;

    let overrides = &settings.config.tool_governance.overrides;
    let entries: Vec<_> = chosen.entries.iter().chain(&others.entries).collect();
    let hidden = |entry: &Entry| {
        let unselected = chosen.selection.why(&entry.descriptor.toolset).is_none();
        entry.hidden.clone().or_else(|| unselected.then(|| "its toolset is not selected".to_owned()))
    };
    let is_listed = |entry: &Entry| {
        params.all
            || hidden(entry).is_none()
            || (!entry.descriptor.enabled && chosen.entry(&entry.descriptor.name).is_some())
    };
    let describe = |entry: &&Entry| {
        let mut tool = json!(entry.descriptor);
        tool["hidden"] = json!(hidden(entry));
        tool["override"] = json!(overrides.iter().find(|change| change.names(&entry.descriptor)));
        tool
    };
    let defaults = settings.config.default_toolsets();
    let names: ToolsetList = known.iter().chain(chosen.selection.names().iter()).collect();
    let toolset = |name: &String| {
        let members: Vec<_> = entries.iter().filter(|entry| entry.descriptor.toolset == *name).collect();
        let bytes: usize =
            members.iter().filter_map(|entry| entry.offer()).map(|offer| json!(offer).to_string().len()).sum();
        let broken = chosen.problems.iter().chain(&others.problems).filter(|(toolset, _)| toolset == name);
        let lacking = members.iter().filter_map(|entry| entry.hidden.clone().filter(|_| entry.descriptor.enabled));
        let unknown = (!known.contains(name)).then(|| "nothing supplies a toolset of this name".to_owned());
        let mut problems: Vec<_> = broken.map(|(_, why)| why.clone()).chain(lacking).chain(unknown).collect();
        problems.dedup();
        let why = chosen.selection.why(name);
        json!({
            "name": name, "tools": members.iter().map(|entry| &entry.descriptor.name).collect::<Vec<_>>(),
            "default": defaults.contains(name), "selected": why.is_some(), "why": why.map(Why::to_string),
            "bytes": bytes, "problems": problems,
        })
    };
    let unmatched = Override::unmatched_mcp(overrides, entries.iter().map(|entry| &*entry.descriptor));
    let unmatched = unmatched.into_iter().map(|problem| settings.config.locate(problem));
    Ok(json!({
        "tools": entries.iter().filter(|entry| is_listed(entry)).map(describe).collect::<Vec<_>>(),
        "toolsets": names.iter().map(toolset).collect::<Vec<_>>(),
        "default_toolsets": defaults,
        "warnings": unmatched.chain(settings.config_error.clone()).map(|error| error.to_string()).collect::<Vec<_>>(),
    }))
}

/// Anything else about a tool is security policy, and is refused as an unknown field.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limits {
    source: Source,
    name: String,
    timeout_ms: Option<i64>,
    #[serde(default)]
    output_budget: BudgetOverride,
}

fn update_limits(runtime: &Runtime, Limits { source, name, timeout_ms, output_budget }: Limits) -> Result<()> {
    let exists = match &source {
        Source::Builtin => runtime.builtin(&name).is_some(),
        Source::Mcp(server) => runtime.reload().config.mcp.servers.contains_key(server),
    };
    if !exists {
        return Err(invalid(format!("there is no tool {name} from {source}")));
    }
    anyy_config::edit::update(runtime.profile(), |config| {
        config.set_limits(&source, &name, timeout_ms, output_budget)
    })?;
    runtime.reload();
    let detail =
        json!({ "summary": format!("limits of {name}"), "timeout_ms": timeout_ms, "output_budget": output_budget });
    runtime.store().write(|tx| runtime.audit(tx, "config", "changed", None, detail))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recent {
    name: String,
    limit: Option<u32>,
}

fn recent(runtime: &Runtime, Recent { name, limit }: Recent) -> Result<Vec<Value>> {
    let sql = "SELECT at, session_id, status, micros FROM calls WHERE tool = ? ORDER BY id DESC LIMIT ?";
    runtime.store().scan(|db| db.objects(sql, (name, limit.unwrap_or(50).min(1000))))
}
