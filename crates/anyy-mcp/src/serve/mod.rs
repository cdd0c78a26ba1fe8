//! Anyy as an MCP server: a client of the gateway that offers its tools to another agent.

mod http;
mod reply;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use anyy_client::{Client, Item, Presence};
use anyy_config::{Config, Profile};
use anyy_protocol::{CallRequest, Env, EventKind, Origin, RpcError, SessionChoice, Toolsets};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

pub use self::http::Listener;
use crate::{pool, search};

/// How often a client hears that its call still waits. Many restart their timeout at each notification.
const REMINDER: Duration = Duration::from_secs(15);
const WAITING: &str = "Waiting for the owner to answer in Anyy";
const INSTRUCTIONS: &str =
    "A call that changes something may wait until the owner approves it in Anyy. Do not repeat it.";

/// Which tools are served.
pub enum Offering {
    /// Exactly these toolsets, or those of `toolsets.default`.
    Toolsets(Option<Toolsets>),
    /// One configured server's tools, under their own names.
    Proxy(String),
}

/// One run of `anyy mcp serve`. Clones share it.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    profile: Profile,
    workspace: PathBuf,
    env: Env,
    toolsets: Toolsets,
    /// For a proxy, the name that Anyy shows for each of the server's own.
    renamed: Option<HashMap<String, String>>,
    client: Mutex<Client>,
    /// Made at the first call, since many clients start a server that they never use.
    session: OnceCell<String>,
}

fn misuse(message: String) -> anyhow::Error {
    RpcError::new(RpcError::INVALID_PARAMS, message).into()
}

impl Service {
    /// Connects to the gateway, and refuses a toolset or server that does not exist.
    pub async fn new(profile: Profile, workspace: PathBuf, offering: Offering) -> Result<Self> {
        let config = Config::load(&profile)?;
        let client = Client::connect(&profile).await?;
        let (toolsets, renamed) = match offering {
            Offering::Toolsets(None) => (config.default_toolsets(), None),
            Offering::Toolsets(Some(toolsets)) => (check(&client, toolsets).await?, None),
            Offering::Proxy(id) => {
                let names = pool::visible_names(&config.mcp).remove(id.as_str());
                let names =
                    names.ok_or_else(|| misuse(format!("there is no MCP server {id} with an included tool")))?;
                (Toolsets::parse(&config.mcp.toolset(&id)), Some(names.into_iter().collect()))
            }
        };
        let (env, client, session) = (anyy_client::environment(), Mutex::new(client), OnceCell::new());
        Ok(Self(Arc::new(Shared { profile, workspace, env, toolsets, renamed, client, session })))
    }

    /// Serves one client on stdin and stdout, until it leaves.
    pub async fn serve_stdio(self) -> Result<()> {
        match self.serve(rmcp::transport::stdio()).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// The connection, made anew if the gateway has stopped since.
    async fn client(&self) -> Result<Client> {
        let mut client = self.0.client.lock().await;
        // A gateway that is leaving gives up the profile a moment before its connections close.
        if client.is_closed() || Presence::find(&self.0.profile).is_none_or(|now| now.pid != client.presence().pid) {
            *client = Client::connect(&self.0.profile).await?;
        }
        Ok(client.clone())
    }

    async fn tools(&self) -> Result<Vec<Tool>> {
        let Shared { toolsets, env, renamed, .. } = &*self.0;
        let listing: Value = self.client().await?.call("tools.list", json!({"toolsets": toolsets, "env": env})).await?;
        let own_names: Option<HashMap<_, _>> =
            renamed.as_ref().map(|names| names.iter().map(|(own, visible)| (visible.as_str(), own)).collect());
        let offer = |tool: &Value| {
            // The client gets every tool as it is, and has its own way with a large catalogue.
            let visible = tool["name"].as_str().filter(|name| ![search::SEARCH, search::CALL].contains(name))?;
            let name = own_names.as_ref().map_or(Some(visible), |names| Some(names.get(visible)?.as_str()))?;
            let (description, schema) = (tool["description"].as_str()?, tool["input_schema"].as_object()?);
            let offered = Tool::new(name.to_owned(), description.to_owned(), schema.clone());
            Some(offered.with_annotations(ToolAnnotations::new().read_only(tool["risk"] == "read")))
        };
        let visible = listing["tools"].as_array().into_iter().flatten().filter(|tool| tool["hidden"].is_null());
        Ok(visible.filter_map(offer).collect())
    }

    async fn session(&self, client: &Client) -> Result<SessionChoice> {
        let create = async || {
            let workspace = Some(self.0.workspace.clone());
            let choice = SessionChoice { workspace, origin: Some(Origin::Mcp), ..SessionChoice::default() };
            let mut session: Value = client.call("sessions.create", choice).await?;
            anyhow::Ok(serde_json::from_value(session["id"].take())?)
        };
        let id: &String = self.0.session.get_or_try_init(create).await?;
        Ok(SessionChoice { session_id: Some(id.clone()), ..SessionChoice::default() })
    }

    /// Dropping the future cancels the call, or withdraws its request for approval.
    async fn call(
        &self,
        params: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult> {
        let name = match &self.0.renamed {
            Some(names) => names.get(&*params.name).cloned(),
            None => Some(params.name.to_string()),
        };
        let name =
            name.ok_or_else(|| misuse(format!("there is no tool {}", anyy_text::one_line(&params.name, 100))))?;
        let client = self.client().await?;
        let request = CallRequest {
            session: self.session(&client).await?,
            name,
            arguments: params.arguments.map(Value::Object),
            toolsets: Some(self.0.toolsets.clone()),
            attended: false,
            wait: true,
            env: Some(self.0.env.clone()),
        };
        let mut stream = client.stream("tools.call", request)?;
        let (mut updates, mut awaited) = (0, None);
        loop {
            let item = match awaited {
                Some(_) => tokio::time::timeout(REMINDER, stream.next()).await.ok(),
                None => Some(stream.next().await),
            };
            let message = match item {
                None => WAITING.to_owned(),
                Some(Item::Done(end)) => return reply::result_of(end?, &client).await,
                Some(Item::Event(event)) => match event.kind {
                    EventKind::ToolExecutionUpdate { content, .. } => content,
                    EventKind::ApprovalRequested { approval } => {
                        awaited = Some(approval.id);
                        WAITING.to_owned()
                    }
                    EventKind::ApprovalDecided { approval_id, .. } => {
                        awaited.take_if(|id| *id == approval_id);
                        continue;
                    }
                    _ => continue,
                },
            };
            if let Some(token) = context.meta.get_progress_token() {
                updates += 1;
                let update = ProgressNotificationParam::new(token, updates.into()).with_message(message);
                // The call goes on for a client whose stream has broken: it may resume it.
                let _ = context.peer.notify_progress(update).await;
            }
        }
    }
}

async fn check(client: &Client, wanted: Toolsets) -> Result<Toolsets> {
    let listing: Value = client.call("tools.list", json!({"toolsets": []})).await?;
    let known = listing["toolsets"].as_array().into_iter().flatten().filter_map(|toolset| toolset["name"].as_str());
    let known: Toolsets = known.collect();
    match wanted.iter().find(|name| !known.contains(name)) {
        Some(name) => Err(misuse(format!("there is no toolset {name}. There are: {known}"))),
        None => Ok(wanted),
    }
}

impl ServerHandler for Service {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("anyy", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools().await.map_err(|error| ErrorData::internal_error(format!("{error:#}"), None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = context.ct.run_until_cancelled(self.call(params, &context)).await;
        let result = result.unwrap_or_else(|| Err(anyhow::anyhow!("the call was cancelled")));
        Ok(result.unwrap_or_else(|error| reply::failure(format!("{error:#}"))).into())
    }
}
