//! Writing servers to `config.yaml`, and their secrets to `.env`.

use anyhow::Result;
use anyy_config::edit::{self, Document};
use anyy_config::{Config, McpConfig, Profile, Secrets, Template};
use anyy_host::spawn::looks_secret;
use anyy_mcp::api::{Logout, PinRequest, Status, StatusRequest};
use anyy_policy::mcp::sanitise;

use super::draft::Draft;
use crate::context::Context;
use crate::output;

pub async fn servers(mut drafts: Vec<Draft>, context: &Context) -> Result<()> {
    let (profile, before) = (&context.profile, Config::load(&context.profile)?);
    let (mut after, mut taken) = (before.mcp.clone(), before.variables());
    for draft in &mut drafts {
        stash_secrets(draft, &mut taken, profile)?;
        after.servers.insert(draft.id.clone(), draft.server()?);
    }
    edit::update(profile, |config| {
        follow_renames(config, &before, &after);
        for Draft { id, entry, activate, .. } in &drafts {
            config.set(&["mcp", "servers", id], entry.clone());
            match activate {
                Some(true) => config.activate_toolset(&after.toolset(id)),
                Some(false) => config.deactivate_toolset(&after.toolset(id)),
                None => {}
            }
        }
    })?;
    sweep_secrets(&before, profile)?;

    let client = context.client().await?;
    // Asking makes the gateway follow the file: it stops what is disabled, and forgets tools that are left out.
    let status: Status = client.call("mcp.status", StatusRequest::default()).await?;
    for Draft { id, pins, .. } in drafts {
        client.call::<()>("mcp.pin", PinRequest { id: id.clone(), tools: pins }).await?;
        let Some(health) = status.servers.iter().find(|server| server.id == id) else { continue };
        let (toolset, tools) = (&health.toolset, anyy_text::counted(health.included.len(), "tool"));
        output::line(match (after.servers[&id].is_enabled(), health.included.is_empty(), health.default) {
            (false, ..) => format!("{id} is disabled. `anyy mcp configure {id} --enable` enables it."),
            (_, true, _) => format!("{id} is saved with no tool. `anyy mcp configure {id} --include LIST` picks some."),
            (.., true) => format!("{toolset} has {tools}, and is active in new sessions."),
            _ => format!(
                "{toolset} has {tools}. Select it with `--toolsets {toolset}`, or for all new sessions with \
                 `anyy mcp configure {id} --activate-toolset`."
            ),
        })?;
    }
    Ok(())
}

pub async fn remove(id: &str, context: &Context) -> Result<()> {
    let before = Config::load(&context.profile)?;
    let mut after = before.mcp.clone();
    after.servers.remove(id);
    edit::update(&context.profile, |config| {
        config.remove(&["mcp", "servers", id]);
        config.deactivate_toolset(&before.mcp.toolset(id));
        follow_renames(config, &before, &after);
    })?;
    sweep_secrets(&before, &context.profile)?;
    context.call::<()>("mcp.logout", Logout { id: id.to_owned() }).await?;
    output::line(format_args!("Removed {id}."))
}

/// A toolset's name changes when an id that collides with its server's comes or goes. Its activation goes with it.
fn follow_renames(config: &mut Document, before: &Config, after: &McpConfig) {
    let defaults = before.default_toolsets();
    for id in before.mcp.servers.keys().filter(|id| after.servers.contains_key(*id)) {
        let (old, new) = (before.mcp.toolset(id), after.toolset(id));
        if old != new && defaults.contains(&old) {
            config.deactivate_toolset(&old);
            config.activate_toolset(&new);
        }
    }
}

/// Moves the secrets that this command was given to `.env`, each under a name that is not `taken`.
fn stash_secrets(draft: &mut Draft, taken: &mut Vec<String>, profile: &Profile) -> Result<()> {
    for (block, key) in &draft.given {
        let slot = &mut draft.entry[*block][key];
        let written = Template::from(slot.as_str().unwrap_or_default());
        if written.has_references() || !looks_secret(key, written.as_written()) {
            continue;
        }
        // The token alone is stored, so that it is masked wherever it turns up.
        let value = written.resolve(&Secrets::default())?;
        let (scheme, secret) = value.strip_prefix("Bearer ").map_or(("", &*value), |token| ("Bearer ", token));
        let mut name = format!("MCP_{}__{}", sanitise(&draft.id), sanitise(key)).to_uppercase();
        while taken.contains(&name) {
            name.push('_');
        }
        Secrets::set(profile, &name, secret)?;
        *slot = format!("{scheme}${{{name}}}").into();
        taken.push(name);
    }
    Ok(())
}

/// Removes the secrets that [`stash_secrets`] stored and that nothing refers to any more.
fn sweep_secrets(before: &Config, profile: &Profile) -> Result<()> {
    let in_use = Config::load(profile)?.variables();
    let unused = before.variables().into_iter().filter(|name| !in_use.contains(name));
    let mut ours = unused.filter(|name| name.starts_with("MCP_") && name.contains("__"));
    Ok(ours.try_for_each(|name| Secrets::remove(profile, &name))?)
}
