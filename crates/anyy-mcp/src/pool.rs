//! The configured servers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use anyy_config::{Config, McpConfig, McpServer};
use anyy_runtime::{Runtime, Settings, unavailable};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::client::{Caller, Connection, Failure, Kind, Tasks};
use crate::link::Link;
use crate::pins;
use crate::provider::Offer;
use crate::target::Target;

/// For each server, its included tools: the server's own name, and the name that Anyy shows.
pub fn visible_names(config: &McpConfig) -> BTreeMap<&str, Vec<(String, String)>> {
    let mut seen = HashSet::new();
    let included = config
        .servers
        .iter()
        .flat_map(|(id, server)| server.include.iter().map(move |tool| (id.as_str(), tool.as_str())));
    let included: Vec<_> = included.filter(|pair| seen.insert(*pair)).collect();
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for ((id, tool), visible) in included.iter().zip(anyy_policy::mcp::tool_names(&included)) {
        names.entry(*id).or_default().push((tool.to_string(), visible));
    }
    names
}

/// One server under one configuration. Its link outlives a change of configuration.
pub struct Server {
    pub id: String,
    pub toolset: String,
    pub config: McpServer,
    /// See [`visible_names`].
    pub names: Vec<(String, String)>,
    pub link: Arc<Link>,
    /// Its tools, as made from its latest catalogue.
    pub offer: Mutex<Option<Arc<Offer>>>,
}

#[derive(Default)]
struct Pool(Mutex<(Arc<Config>, Servers)>);

type Servers = Arc<[Arc<Server>]>;

/// The servers of `settings`. Those that it no longer has or enables are stopped.
pub fn servers(runtime: &Runtime, settings: &Settings) -> Servers {
    let pool = runtime.state::<Pool>();
    let (known, servers) = &mut *pool.0.lock();
    if !Arc::ptr_eq(known, &settings.config) {
        // A turn that began before an edit must not bring the old servers back.
        let latest = runtime.settings();
        let config = &latest.config.mcp;
        if known.mcp != *config {
            for old in servers.iter().filter(|old| !config.servers.get(&old.id).is_some_and(McpServer::is_enabled)) {
                old.link.stop();
            }
            if let Err(error) = pins::prune(runtime.store(), config) {
                tracing::warn!("cannot forget MCP tools that are no longer included: {error:#}");
            }
            *servers = lay_out(config, servers);
        }
        *known = latest.config.clone();
    }
    servers.clone()
}

fn lay_out(config: &McpConfig, before: &[Arc<Server>]) -> Servers {
    let mut names = visible_names(config);
    let server = |(id, server): (&String, &McpServer)| Server {
        id: id.clone(),
        toolset: config.toolset(id),
        config: server.clone(),
        names: names.remove(id.as_str()).unwrap_or_default(),
        link: before.iter().find(|old| old.id == *id).map(|old| old.link.clone()).unwrap_or_default(),
        offer: Mutex::default(),
    };
    config.servers.iter().map(server).map(Arc::new).collect()
}

/// The enabled server with this id.
pub fn server(runtime: &Runtime, settings: &Settings, id: &str) -> Result<Arc<Server>> {
    let found = servers(runtime, settings).iter().find(|server| server.id == id && server.config.is_enabled()).cloned();
    found.ok_or_else(|| unavailable(format!("the MCP server {id} has been removed or disabled")))
}

/// Ends every server, and waits until their processes are gone.
pub async fn shut_down(runtime: Runtime) -> Result<()> {
    let (_, servers) = std::mem::take(&mut *runtime.state::<Pool>().0.lock());
    servers.iter().for_each(|server| server.link.stop());
    runtime.state::<Tasks>().shut_down().await;
    Ok(())
}

/// One call of a server's tool.
pub struct Request<'a> {
    pub tool: &'a str,
    pub arguments: &'a Map<String, Value>,
    /// The definition that the call was decided on.
    pub fingerprint: Option<&'a str>,
    /// Whether it may be sent again when it is not known to have run.
    pub repeatable: bool,
}

impl Server {
    /// Starts the server if need be, and waits for it: see [`Link::wait`].
    pub async fn connect(
        &self,
        runtime: &Runtime,
        settings: &Arc<Settings>,
        patience: Option<Duration>,
    ) -> Result<Arc<Connection>, Failure> {
        self.link.start(Target::new(&self.id, &self.config, settings), runtime, settings);
        self.link.wait(patience).await
    }

    pub fn down(&self, failure: &Failure) -> anyhow::Error {
        unavailable(format!("the MCP server {} is not available: {failure}", self.id))
    }

    /// Calls a tool, on a new connection if the old one turns out to be dead.
    pub async fn call(
        &self,
        runtime: &Runtime,
        settings: &Arc<Settings>,
        request: Request<'_>,
        caller: &dyn Caller,
    ) -> Result<Value> {
        let mut may_retry = true;
        loop {
            let connection = self.connect(runtime, settings, None).await.map_err(|failure| self.down(&failure))?;
            if let Some(decided_on) = request.fingerprint
                && connection.catalogue().find(request.tool).is_none_or(|tool| tool.fingerprint != decided_on)
            {
                return Err(unavailable(
                    "the server has changed this tool since the call was decided, so it was not run",
                ));
            }
            let mut failure = match connection.call(request.tool, request.arguments, caller).await {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            if let Ok(target) = Target::new(&self.id, &self.config, settings) {
                failure = target.advise(failure, runtime, settings);
            }
            if failure.kind == Kind::Refused {
                // As a result, because its words are the server's.
                return Ok(serde_json::json!({"isError": true, "content": [{"type": "text", "text": failure.reason}]}));
            }
            self.link.retire(&connection);
            match failure.kind {
                Kind::NotSent | Kind::Lost if may_retry && (request.repeatable || failure.kind == Kind::NotSent) => {
                    may_retry = false
                }
                Kind::Lost => anyhow::bail!(
                    "the MCP server {} gave no answer: {failure}. Whether the call ran is unknown; it was not sent again",
                    self.id
                ),
                _ => return Err(self.down(&failure)),
            }
        }
    }
}
