//! The two tools that stand in for a large catalogue.
//!
//! What a search finds arrives as its result, so the tools that the model is sent never change and its provider's
//! cache holds. A call is forwarded to the real tool before anything is decided, so it is governed as that tool.

use std::sync::Arc;

use anyhow::Result;
use anyy_runtime::{AnyTool, Call, Governance, Output, Plan, Spec, Tool, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::pool::Server;
use crate::rank::rank;

/// No server's tool can have these names, since each of those has a second underscore.
pub const SEARCH: &str = "mcp_search";
pub const CALL: &str = "mcp_call";
/// How many matches come with their schema, and how many more by name.
const IN_FULL: usize = 5;
const BY_NAME: usize = 20;

pub fn tools(servers: &[&Arc<Server>], deferred: Vec<AnyTool>) -> [AnyTool; 2] {
    let toolset = servers.first().map(|server| server.toolset.clone()).unwrap_or_default();
    let counted: Vec<_> = servers.iter().map(|server| format!("{} ({})", server.id, server.names.len())).collect();
    let description = format!(
        "Find tools of these MCP servers, with their arguments: {}. Then use {CALL}.",
        anyy_text::ellipsis(&counted.join(", "), 2_000)
    );
    let deferred: Arc<[AnyTool]> = deferred.into();
    [
        AnyTool::new(Search { toolset: toolset.clone(), description, tools: deferred.clone() }),
        AnyTool::new(Forward { toolset, tools: deferred }),
    ]
}

struct Search {
    toolset: String,
    description: String,
    tools: Arc<[AnyTool]>,
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    /// Keywords or a tool's name; empty lists all names
    #[serde(default)]
    query: String,
}

#[async_trait]
impl Tool for Search {
    type Args = SearchArgs;

    fn spec(&self) -> Spec {
        Spec::new(SEARCH, self.toolset.clone(), self.description.clone(), Governance::READ.budget(40_000, 400_000))
    }

    async fn run(&self, call: &Call, args: SearchArgs, _: Plan) -> Result<Output> {
        let overrides = &call.settings.config.tool_governance.overrides;
        let disabled = |tool: &AnyTool| {
            overrides.iter().any(|change| change.enabled == Some(false) && change.names(tool.descriptor()))
        };
        let specs: Vec<&Spec> = self.tools.iter().filter(|tool| !disabled(tool)).map(AnyTool::spec).collect();
        let texts: Vec<_> = specs.iter().map(|spec| (&*spec.name, &*spec.description)).collect();
        if args.query.trim().is_empty() {
            return Ok(Output::text(texts.iter().map(|(name, _)| *name).collect::<Vec<_>>().join("\n")));
        }
        let found = rank(&args.query, &texts);
        let Some(&best) = found.first() else {
            return Ok(Output::text("No tool matches. Try other words, or an empty query for all names."));
        };
        let (in_full, by_name) = if specs[best].name == args.query.trim() { (1, 0) } else { (IN_FULL, BY_NAME) };
        let full = |&place: &usize| {
            let Spec { name, description, schema, .. } = specs[place];
            format!("{name}: {description}\nArguments: {}", schema.as_ref().unwrap_or(&Value::Null))
        };
        let mut parts: Vec<String> = found.iter().take(in_full).map(full).collect();
        let others: Vec<&str> = found.iter().skip(in_full).take(by_name).map(|&place| texts[place].0).collect();
        if !others.is_empty() {
            parts.push(format!("Also: {}", others.join(", ")));
        }
        Ok(Output::text(parts.join("\n\n")).outside("an MCP server's tool descriptions"))
    }
}

struct Forward {
    toolset: String,
    tools: Arc<[AnyTool]>,
}

#[derive(Deserialize, JsonSchema)]
struct ForwardArgs {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

#[async_trait]
impl Tool for Forward {
    type Args = ForwardArgs;

    fn spec(&self) -> Spec {
        Spec::new(CALL, self.toolset.clone(), format!("Call a tool that {SEARCH} found."), Governance::READ)
    }

    fn forward(&self, args: &ForwardArgs) -> Option<(String, Value)> {
        let known = self.tools.iter().any(|tool| tool.spec().name == args.name);
        known.then(|| (args.name.clone(), args.arguments.clone().into()))
    }

    async fn run(&self, _: &Call, args: ForwardArgs, _: Plan) -> Result<Output> {
        Err(invalid(format!(
            "there is no MCP tool `{}` in this turn. Find one with {SEARCH}",
            anyy_text::one_line(&args.name, 100)
        )))
    }
}
