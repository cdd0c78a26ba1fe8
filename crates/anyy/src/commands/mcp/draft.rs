//! A server's settings while a command works on them.

use std::collections::BTreeMap;

use anyhow::Result;
use anyy_config::{McpServer, edit};
use anyy_mcp::api::Candidate;
use serde_json::{Value, json};

use crate::context::{Context, misuse};

pub struct Draft {
    pub id: String,
    /// As it would stand under `mcp.servers`, but with new secrets still in place.
    pub entry: Value,
    /// Where in `entry` this command has put a value that may be a secret: a block and a key.
    pub given: Vec<(&'static str, String)>,
    /// Whether to put its toolset in `toolsets.default`, or to take it out.
    pub activate: Option<bool>,
    /// The fingerprints of the tools that the owner has just included.
    pub pins: BTreeMap<String, String>,
}

impl Draft {
    pub fn new(id: String) -> Self {
        Self { id, entry: json!({}), given: Vec::new(), activate: None, pins: BTreeMap::new() }
    }

    /// A server that is in `config.yaml`.
    pub fn load(id: &str, context: &Context) -> Result<Self> {
        let servers = edit::update(&context.profile, |config| config.get(&["mcp", "servers"]).cloned())?;
        let servers = servers.as_ref().and_then(Value::as_object);
        let entry = servers.and_then(|servers| servers.get(id)).cloned().ok_or_else(|| {
            let known = servers.into_iter().flatten().map(|(id, _)| id.as_str());
            misuse(format!("there is no MCP server {id}{}", did_you_mean(id, known)))
        })?;
        Ok(Self { entry, ..Self::new(id.to_owned()) })
    }

    /// Sets a variable, a header or a client's secret.
    pub fn give(&mut self, block: &'static str, key: &str, value: &str) {
        // A header's name has no case, so a new spelling must not leave the old value beside it.
        let mut keys = self.entry[block].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        let key = keys.find(|old| block == "headers" && old.eq_ignore_ascii_case(key)).unwrap_or(key).to_owned();
        self.entry[block][&key] = value.into();
        self.given.push((block, key));
    }

    /// The settings, checked.
    pub fn server(&self) -> Result<McpServer> {
        McpServer::from_entry(&self.id, &self.entry).map_err(|problem| misuse(problem.to_string()))
    }

    pub fn candidate(&self) -> Candidate {
        Candidate { id: self.id.clone(), server: self.entry.clone(), env: Some(anyy_client::environment()) }
    }
}

pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    anyy_policy::nearest(name, known).map(|meant| format!(". Did you mean `{meant}`?")).unwrap_or_default()
}
