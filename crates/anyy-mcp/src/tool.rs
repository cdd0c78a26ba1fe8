//! A server's tool as one of Anyy's.

use anyhow::Result;
use anyy_policy::{Descriptor, Source};
use anyy_runtime::{Call, Governance, Output, Plan, Question, Spec, Tool, unavailable};
use async_trait::async_trait;
use serde_json::{Map, Value};

use crate::client::Caller;
use crate::client::catalogue::Definition;
use crate::pool::{self, Request, Server};
use crate::{content, pins};

const GOVERNANCE: Governance = Governance::CONFIRM.timeout_ms(120_000).audit("mcp");
/// Descriptions are cut here, because each is paid for in every request.
const DESCRIPTION_CHARS: usize = 4_000;

pub struct ServerTool {
    server: String,
    /// The server's own name for it.
    name: String,
    spec: Spec,
}

impl ServerTool {
    pub fn new(server: &Server, definition: &Definition, visible_name: &str, deferred: bool) -> Self {
        let source = Source::Mcp(server.id.clone());
        let declared =
            Descriptor { source: source.clone(), ..Descriptor::new(visible_name, "", "", Value::Null, GOVERNANCE) };
        let Descriptor { risk, approval_policy, execution_policy, output_budget, timeout_ms, .. } =
            declared.with_overrides(&[server.config.policy.for_tool(&server.id, visible_name)]);
        let governance =
            Governance { risk, approval_policy, execution_policy, output_budget, timeout_ms, ..GOVERNANCE };
        let description = anyy_text::ellipsis(&definition.description, DESCRIPTION_CHARS).into_owned();
        let spec = Spec {
            source,
            schema: Some(definition.input_schema.clone()),
            deferred,
            ..Spec::new(visible_name.to_owned(), server.toolset.clone(), description, governance)
        };
        Self { server: server.id.clone(), name: definition.name.clone(), spec }
    }
}

#[async_trait]
impl Tool for ServerTool {
    type Args = Map<String, Value>;

    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn outline(&self, _: &Call, arguments: &Self::Args) -> Result<Plan> {
        let mut plan = Plan::new(format!("Call `{}` on the MCP server {}", self.name, self.server));
        for (name, value) in arguments {
            plan.details
                .push((anyy_text::one_line(name, 100), value.as_str().map_or_else(|| value.to_string(), Into::into)));
            gather_links(value, &mut plan.urls);
        }
        Ok(plan)
    }

    /// Goes by the definition as it is now, which the server may have changed since the turn began.
    async fn prepare(&self, call: &Call, _: &Self::Args, mut plan: Plan) -> Result<Plan> {
        let server = pool::server(&call.runtime, &call.settings, &self.server)?;
        let connection =
            server.connect(&call.runtime, &call.settings, None).await.map_err(|failure| server.down(&failure))?;
        let catalogue = connection.catalogue();
        let tool = catalogue.find(&self.name).ok_or_else(|| unavailable("the server no longer offers this tool"))?;
        let unchanged = pins::holds(call.runtime.store(), &self.server, tool)?;
        if !unchanged {
            plan.summary += ", whose definition has changed since you included it";
        }
        plan.facts.harmless = tool.read_only && unchanged;
        plan.facts.grant_key =
            Some(format!("`{}` of {} as now defined ({})", self.name, self.server, tool.fingerprint));
        plan.with_payload(&tool.fingerprint)
    }

    async fn run(&self, call: &Call, arguments: Self::Args, mut plan: Plan) -> Result<Output> {
        let fingerprint: String = plan.take_payload()?;
        let request = Request {
            tool: &self.name,
            arguments: &arguments,
            fingerprint: Some(&fingerprint),
            repeatable: plan.facts.harmless,
        };
        let result = Owner { call, server: &self.server }.send(request).await?;
        Ok(content::render(call, &result).await.outside(format!("the MCP server {}", self.server)))
    }
}

fn gather_links(value: &Value, urls: &mut Vec<String>) {
    match value {
        // A whole argument is read as a server would read it, spaces and all.
        Value::String(text)
            if url::Url::parse(text)
                .is_ok_and(|url| url.has_host() && matches!(url.scheme(), "http" | "https" | "ws" | "wss" | "ftp")) =>
        {
            urls.push(text.clone());
            urls.extend(anyy_runtime::links(text).skip(1).map(Into::into));
        }
        Value::String(text) => urls.extend(anyy_runtime::links(text).map(Into::into)),
        Value::Array(items) => items.iter().for_each(|item| gather_links(item, urls)),
        Value::Object(members) => members.values().for_each(|member| gather_links(member, urls)),
        _ => {}
    }
}

/// Brings a server's progress and questions to the owner.
pub struct Owner<'a> {
    pub call: &'a Call,
    pub server: &'a str,
}

impl Owner<'_> {
    pub async fn send(&self, request: Request<'_>) -> Result<Value> {
        let Call { runtime, settings, .. } = self.call;
        pool::server(runtime, settings, self.server)?.call(runtime, settings, request, self).await
    }
}

#[async_trait]
impl Caller for Owner<'_> {
    fn progress(&self, text: String) {
        self.call.progress(&text);
    }

    async fn ask(&self, question: String, choices: Vec<String>) -> Option<String> {
        let text = format!("The MCP server {} asks: {}", self.server, anyy_text::ellipsis(&question, 4_000));
        self.call.ask(Question { text, choices }).await.ok()?
    }
}
