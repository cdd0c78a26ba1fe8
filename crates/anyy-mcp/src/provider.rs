//! The tools of the servers that a turn selects.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyy_runtime::{AnyTool, Need, Provided, Provider, Runtime, Settings, ToolsetList};
use async_trait::async_trait;
use futures_util::future::join_all;

use crate::client::catalogue::{Catalogue, Definition};
use crate::link::Phase;
use crate::pool::{self, Server};
use crate::tool::ServerTool;
use crate::{pins, search};

/// How many missing tools of one server are named.
const MISSING_SHOWN: usize = 5;

/// What one catalogue gives, worked out once.
pub struct Offer {
    catalogue: Arc<Catalogue>,
    /// Each included tool, with its visible name.
    included: Vec<(Arc<Definition>, String)>,
    /// Where each visible name is in `included`.
    places: HashMap<String, usize>,
    /// Why other included tools are not there.
    missing: Option<String>,
    /// About what sending the definitions costs.
    bytes: usize,
    /// The tools as they are sent, and as they are when deferred.
    tools: [OnceLock<Vec<AnyTool>>; 2],
}

impl Offer {
    fn new(catalogue: Arc<Catalogue>, server: &Server, runtime: &Runtime) -> Self {
        let (mut included, mut missing, mut prints) = (Vec::new(), Vec::new(), Vec::new());
        for (own, visible) in &server.names {
            let found = catalogue.find(own);
            prints.push((own.as_str(), found.map_or("", |tool| tool.fingerprint.as_str())));
            match found {
                Some(tool) => included.push((tool.clone(), visible.clone())),
                None => missing.push(format!("`{own}` is left out: {}", catalogue.why_missing(own))),
            }
        }
        // A tool that was included by editing config.yaml is pinned as it is first seen.
        if let Err(error) = pins::pin(runtime.store(), &server.id, prints, false) {
            tracing::warn!("cannot pin the tools of {}: {error:#}", server.id);
        }
        if missing.len() > MISSING_SHOWN {
            let more = missing.drain(MISSING_SHOWN..).len();
            missing.push(format!("and {more} more"));
        }
        let size = |(tool, name): &(Arc<Definition>, String)| {
            name.len() + tool.description.len() + tool.input_schema.to_string().len()
        };
        let bytes = included.iter().map(size).sum();
        let places = included.iter().map(|(_, name)| name.clone()).zip(0..).collect();
        Self {
            catalogue,
            included,
            places,
            missing: (!missing.is_empty()).then(|| missing.join("; ")),
            bytes,
            tools: Default::default(),
        }
    }

    fn tools(&self, server: &Server, deferred: bool) -> &[AnyTool] {
        let tool = |(definition, name): &(Arc<Definition>, String)| {
            AnyTool::new(ServerTool::new(server, definition, name, deferred))
        };
        self.tools[usize::from(deferred)].get_or_init(|| self.included.iter().map(tool).collect())
    }
}

impl Server {
    fn offer(&self, catalogue: Arc<Catalogue>, runtime: &Runtime) -> Arc<Offer> {
        let mut offer = self.offer.lock();
        offer.take_if(|offer| !Arc::ptr_eq(&offer.catalogue, &catalogue));
        offer.get_or_insert_with(|| Arc::new(Offer::new(catalogue, self, runtime))).clone()
    }

    fn has(&self, visible_name: &str) -> bool {
        self.names.iter().any(|(_, name)| name == visible_name)
    }

    /// Why it has no tools to give, going by its configuration.
    pub fn why_unused(&self) -> Option<String> {
        match (self.config.is_enabled(), self.names.is_empty()) {
            (false, _) => Some(format!("the server is disabled. `anyy mcp configure {} --enable` enables it", self.id)),
            (_, true) => Some(format!("none of its tools is included. `anyy mcp configure {}` picks some", self.id)),
            _ => None,
        }
    }

    /// Its tools, or why there are none. `None` for a server that is not running and is not wanted now.
    async fn load(
        &self,
        runtime: &Runtime,
        settings: &Arc<Settings>,
        need: Need<'_>,
    ) -> Option<Result<Arc<Offer>, String>> {
        if let Some(why) = self.why_unused() {
            return Some(Err(why));
        }
        let connection = match need {
            Need::Turn | Need::Tool(search::SEARCH | search::CALL) => {
                self.connect(runtime, settings, Some(Duration::from_millis(settings.config.mcp.wait_ms))).await
            }
            Need::Tool(name) if self.has(name) => self.connect(runtime, settings, None).await,
            Need::Tool(_) | Need::Known => match self.link.phase() {
                Phase::Idle if need == Need::Known => return Some(Err("it starts when a turn selects it".into())),
                Phase::Idle => return None,
                _ => self.link.wait(Some(Duration::ZERO)).await,
            },
        };
        Some(connection.map(|connection| self.offer(connection.catalogue(), runtime)).map_err(|failure| failure.reason))
    }
}

pub struct Servers;

#[async_trait]
impl Provider for Servers {
    fn toolsets(&self, settings: &Settings) -> Vec<String> {
        let config = &settings.config.mcp;
        config.servers.keys().map(|id| config.toolset(id)).collect()
    }

    async fn load(
        &self,
        runtime: &Runtime,
        settings: &Arc<Settings>,
        selected: &ToolsetList,
        need: Need<'_>,
    ) -> Provided {
        let all = pool::servers(runtime, settings);
        let (servers, others): (Vec<_>, Vec<_>) = all.iter().partition(|server| selected.contains(&server.toolset));
        let loaded = join_all(servers.iter().map(|server| server.load(runtime, settings, need))).await;
        let bytes: usize = loaded.iter().flatten().flatten().map(|offer| offer.bytes).sum();
        let deferred = bytes > settings.config.mcp.inline_bytes;
        let mut provided = Provided::default();
        if let Need::Tool(name) = need {
            // A single call should cost the same however many tools there are beside it.
            let offers = servers
                .iter()
                .zip(&loaded)
                .filter_map(|(server, loaded)| Some((server, loaded.as_ref()?.as_ref().ok()?)));
            let mut wanted =
                offers.filter_map(|(server, offer)| offer.tools(server, deferred).get(*offer.places.get(name)?));
            if let Some(tool) = wanted.next() {
                return Provided { tools: vec![tool.clone()], ..provided };
            }
            let owners = others.iter().filter(|server| server.has(name));
            provided
                .problems
                .extend(owners.map(|server| (server.toolset.clone(), "it has this tool, but is not selected".into())));
        }
        for (server, loaded) in servers.iter().zip(loaded) {
            let problem = match loaded {
                Some(Ok(offer)) => {
                    provided.tools.extend_from_slice(offer.tools(server, deferred));
                    offer.missing.clone()
                }
                other => other.and_then(Result::err),
            };
            provided
                .problems
                .extend(problem.map(|why| (server.toolset.clone(), settings.masker().mask(&why).into_owned())));
        }
        if deferred {
            let pair = search::tools(&servers, provided.tools.clone());
            provided.tools.extend(pair);
        }
        provided
    }
}
