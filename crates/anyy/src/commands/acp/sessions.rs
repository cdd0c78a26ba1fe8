//! Starting, listing and replaying conversations.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandsUpdate, ListSessionsRequest, ListSessionsResponse, LoadSessionRequest,
    LoadSessionResponse, NewSessionRequest, NewSessionResponse, SessionId, SessionInfo, SessionNotification,
    SessionUpdate, ToolCallUpdate,
};
use anyhow::Result;
use anyy_models::ToolCall;
use anyy_protocol::{Approval, Origin, SessionChoice, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::content::{self, chunk};
use super::{Bridge, Served};
use crate::context::misuse;
use crate::output;

#[derive(Deserialize)]
pub struct Session {
    id: String,
    title: String,
    pub workspace: PathBuf,
    updated_at: i64,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next_offset: Option<u32>,
    #[serde(default)]
    has_newer: bool,
}

#[derive(Deserialize)]
struct Message {
    id: i64,
    role: String,
    text: String,
    calls: Vec<ToolCall>,
    call_id: Option<String>,
    meta: Value,
}

#[derive(Deserialize)]
struct Skills {
    skills: Vec<Skill>,
}

#[derive(Deserialize)]
struct Skill {
    name: String,
    description: String,
}

pub async fn create(bridge: Bridge, request: NewSessionRequest) -> Result<Served<NewSessionResponse>> {
    if !request.mcp_servers.is_empty() {
        output::note("Anyy does not start the editor's MCP servers. `anyy mcp add` connects one.");
    }
    let choice =
        SessionChoice { workspace: Some(request.cwd), origin: Some(Origin::Editor), ..SessionChoice::default() };
    let id = SessionId::new(bridge.gateway.call::<Session>("sessions.create", choice).await?.id);
    let commands = commands(&bridge, &id).await?;
    Ok(Served(NewSessionResponse::new(id), Some(commands)))
}

pub async fn list(bridge: Bridge, request: ListSessionsRequest) -> Result<Served<ListSessionsResponse>> {
    let offset = request
        .cursor
        .map(|cursor| cursor.parse::<u32>())
        .transpose()
        .map_err(|_| misuse("the cursor is not Anyy's"))?;
    let workspace = request.cwd.map(|cwd| cwd.canonicalize().unwrap_or(cwd));
    let page: Page<Session> =
        bridge.gateway.call("sessions.list", json!({ "workspace": workspace, "offset": offset })).await?;
    let describe = |session: Session| {
        let updated = jiff::Timestamp::from_millisecond(session.updated_at).ok().map(|time| time.to_string());
        let title = Some(session.title).filter(|title| !title.is_empty());
        SessionInfo::new(session.id, session.workspace).title(title).updated_at(updated)
    };
    let response = ListSessionsResponse::new(page.items.into_iter().map(describe).collect());
    Ok(Served(response.next_cursor(page.next_offset.map(|offset| offset.to_string())), None))
}

pub async fn load(bridge: Bridge, request: LoadSessionRequest) -> Result<Served<LoadSessionResponse>> {
    let id = &request.session_id;
    let session: Session = bridge.gateway.call("sessions.get", json!({ "id": id })).await?;
    let (mut after, mut has_newer) = (0, true);
    while has_newer {
        let page: Page<Message> =
            bridge.gateway.call("sessions.messages", json!({ "id": id, "after": after, "limit": 200 })).await?;
        has_newer = page.has_newer;
        for message in page.items {
            after = message.id;
            replay(message, &session).into_iter().try_for_each(|update| bridge.update(id, update))?;
        }
    }
    for approval in bridge.gateway.call::<Vec<Approval>>("approvals.list", json!({ "session_id": id })).await? {
        let text = format!(
            "\n\nStill waiting for you; `anyy approvals` answers it:\n\n{}",
            content::fenced(&approval.to_string())
        );
        bridge.update(id, SessionUpdate::AgentMessageChunk(chunk(text)))?;
    }
    bridge.editor.send_notification(commands(&bridge, id).await?)?;
    Ok(Served(LoadSessionResponse::new(), None))
}

fn replay(message: Message, session: &Session) -> Vec<SessionUpdate> {
    let said = match (message.role.as_str(), message.call_id) {
        (_, Some(call_id)) => {
            let status = serde_json::from_value(message.meta["status"].clone()).unwrap_or(Status::Success);
            Some(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(
                call_id,
                content::result(status, &message.text, Vec::new()),
            )))
        }
        _ if message.text.is_empty() => None,
        ("user", _) => Some(SessionUpdate::UserMessageChunk(chunk(message.text))),
        ("assistant", _) => Some(SessionUpdate::AgentMessageChunk(chunk(message.text))),
        _ => None,
    };
    let calls = message.calls.into_iter().map(|call| {
        let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
        SessionUpdate::ToolCall(content::tool_call(call.id, &call.name, arguments, &session.workspace))
    });
    said.into_iter().chain(calls).collect()
}

/// The session's skills, as slash commands.
async fn commands(bridge: &Bridge, id: &SessionId) -> Result<SessionNotification> {
    let Skills { skills } = bridge.gateway.call("skills.list", json!({ "session_id": id })).await?;
    let commands = skills.into_iter().map(|skill| AvailableCommand::new(skill.name, skill.description)).collect();
    Ok(SessionNotification::new(
        id.clone(),
        SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands)),
    ))
}
