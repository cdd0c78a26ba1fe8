//! Running the file and terminal tools on another machine.
//!
//! The gateway starts `anyy host` through a command such as `ssh`, and exchanges lines of JSON with it. The host is a
//! small runtime of its own. It works out plans, carries them out and keeps what undo needs, and it decides nothing:
//! each plan comes back to the gateway's one call path. No request is ever sent twice.

mod link;
mod news;
mod remote;
mod serve;
mod wire;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use anyy_config::{Host, Profile};
use anyy_host::changes::Preview;
use anyy_policy::{Decision, Descriptor, Source, ToolsetList};
use anyy_protocol::{Origin, TurnEnd, TurnStatus};
use parking_lot::Mutex;
pub(crate) use remote::route;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use wire::Greeting;

use self::link::Link;
use self::wire::{Request, Task};
use crate::{Audience, Builder, Runtime, Session, Settings, invalid};

/// Where a plan was made, when that was on a host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Site {
    /// Tells this machine from another that is later reached under the same name.
    identity: String,
    pub(crate) workspace: PathBuf,
    pub(crate) home: Option<PathBuf>,
    /// Of the plan's changes, whose content stays on the host.
    pub(crate) preview: Option<Preview>,
}

/// A host's name and, if each session has a machine to itself, the session's id.
type Machine = (String, Option<String>);

#[derive(Default)]
struct Links(Mutex<HashMap<Machine, Arc<Link>>>);

pub(crate) fn install(builder: &mut Builder) {
    builder.prompt_section(introduce).on_turn_end(release).on_stop(close_all);
}

fn is_hosted(tool: &Descriptor) -> bool {
    tool.source == Source::Builtin && ["file", "terminal"].contains(&tool.toolset.as_str())
}

/// The host of that name, or an error that lists those there are.
pub(crate) fn find<'a>(config: &'a anyy_config::Config, name: &str) -> Result<&'a Host> {
    config.hosts.0.get(name).ok_or_else(|| {
        let known = config.hosts.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "none".to_owned() } else { known };
        invalid(format!("there is no host `{}`. `hosts` in config.yaml has {known}", anyy_text::one_line(name, 50)))
    })
}

impl Runtime {
    /// Fails unless the configuration has a host of that name.
    pub fn check_host(&self, name: &str) -> Result<()> {
        find(&self.reload().config, name).map(drop)
    }
}

/// The session's workspace as its tools see it.
pub(crate) fn workspace_of(settings: &Settings, session: &Session) -> PathBuf {
    let host = session.host.as_ref().and_then(|name| settings.config.hosts.0.get(name));
    host.and_then(|host| host.workspace.clone()).unwrap_or_else(|| session.workspace.clone())
}

/// The highest ancestor from which a session has inherited its host, or the lack of one.
pub(crate) fn anchor(db: &Connection, session: &Session) -> Result<Session> {
    let mut anchor = session.clone();
    while let Some(parent) = &anchor.parent_id {
        match Session::load(db, parent)? {
            parent if parent.host == session.host => anchor = parent,
            _ => break,
        }
    }
    Ok(anchor)
}

/// A connection to the session's host, made if need be.
async fn connect(runtime: &Runtime, settings: &Settings, name: &str, session: Option<&Session>) -> Result<Arc<Link>> {
    let host = find(&settings.config, name)?;
    let owner = match session.filter(|_| host.is_per_session()) {
        Some(session) => Some(runtime.store().read(|db| anchor(db, session))?.id),
        None => None,
    };
    let link = {
        let (links, key) = (runtime.state::<Links>(), (name.to_owned(), owner));
        let mut links = links.0.lock();
        links.retain(|_, link| !link.has_ended());
        match links.get(&key) {
            Some(link) if link.leads_to(host) => link.clone(),
            earlier => {
                earlier.inspect(|link| link.close());
                let link = Link::open(runtime, settings, name, host, key.1.as_deref())?;
                links.insert(key, link.clone());
                link
            }
        }
    };
    link.ready().await?;
    Ok(link)
}

/// The part of the configuration that the tools themselves read. It holds no secret.
fn request(runtime: &Runtime, settings: &Settings, task: Task) -> Request {
    let tools: Vec<_> =
        runtime.0.features.tools.iter().map(|tool| tool.descriptor()).filter(|t| is_hosted(t)).collect();
    let rules = settings.config.tool_governance.rules.iter().filter(|rule| rule.decision != Decision::Allow);
    let rules: Vec<_> = rules.filter(|rule| tools.iter().any(|tool| rule.is_for(&tool.name))).collect();
    let anyy_config::Config { terminal, undo, .. } = &*settings.config;
    Request { config: json!({"terminal": terminal, "undo": undo, "tool_governance": {"rules": rules}}), task }
}

/// Has a host take back one of its plans, and returns the id of the undo, which is then recorded here too.
pub(crate) async fn undo(runtime: &Runtime, name: &str, session_id: Option<&str>, plan_id: &str) -> Result<String> {
    let (settings, session) = (runtime.settings(), session_id.and_then(|id| runtime.session(id).ok()));
    if find(&settings.config, name)?.is_per_session() {
        let owner = session.as_ref().map(|session| runtime.store().read(|db| anchor(db, session))).transpose()?;
        let link = runtime.state::<Links>().0.lock().get(&(name.to_owned(), owner.map(|owner| owner.id))).cloned();
        let gone = || format!("plan {plan_id} cannot be undone: its machine on the host {name} has been released");
        link.filter(|link| !link.has_ended()).with_context(gone)?;
    }
    let link = connect(runtime, &settings, name, session.as_ref()).await?;
    let reply: Value = link.ask(request(runtime, &settings, Task::Undo(plan_id.to_owned())))?.reply(|_| ()).await?;
    reply["plan"]["id"].as_str().map(str::to_owned).context("the host did not name its undo")
}

fn introduce(runtime: &Runtime, session: &Session, toolsets: &ToolsetList) -> Result<Option<String>> {
    let config = runtime.config();
    let names: Vec<_> = config.hosts.0.keys().map(String::as_str).collect();
    let may_use = session.audience == Audience::Owner && toolsets.iter().any(|name| name == "subagents");
    Ok((may_use && !names.is_empty()).then(|| format!("Hosts for background_job: {}", names.join(", "))))
}

/// Gives up the machine of a job that has finished.
fn release(runtime: &Runtime, _: &Connection, session: &Session, end: &TurnEnd) -> Result<()> {
    if let Some(name) = &session.host
        && matches!(session.origin, Origin::Child | Origin::Automation)
        && end.status != TurnStatus::Waiting
        && let Some(link) = runtime.state::<Links>().0.lock().get(&(name.clone(), Some(session.id.clone())))
    {
        link.close();
    }
    Ok(())
}

async fn close_all(runtime: Runtime) -> Result<()> {
    let links: Vec<_> = runtime.state::<Links>().0.lock().values().cloned().collect();
    links.iter().for_each(|link| link.close());
    for link in links {
        link.ended().await;
    }
    Ok(())
}

/// A random name that the profile keeps.
fn identity(profile: &Profile) -> Result<String> {
    let path = profile.dir().join("identity");
    if let Ok(saved) = std::fs::read_to_string(&path) {
        return Ok(saved);
    }
    let identity = anyy_store::new_id("i");
    anyy_host::atomic::write_private(&path, identity.as_bytes())?;
    Ok(identity)
}
