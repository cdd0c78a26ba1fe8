//! One prompt: a turn, with the editor asked wherever it waits.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ContentBlock, EmbeddedResourceResource, PermissionOption, PermissionOptionKind, PromptRequest, PromptResponse,
    RequestPermissionOutcome, RequestPermissionRequest, SessionId, SessionUpdate, StopReason, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields, UsageUpdate,
};
use anyhow::{Context, Result, bail};
use anyy_client::{Client, Item};
use anyy_protocol::{
    Approval, ApprovalStatus, Decision, DecisionRequest, EventKind, GrantSpan, Preview, SessionChoice, ToolEnd,
    TurnEnd, TurnRequest, TurnStatus,
};
use serde_json::{Value, json};
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::content::{self, chunk, fenced};
use super::sessions::Session;
use super::{Bridge, Served};
use crate::context::misuse;
use crate::output::cell;

/// Each permission option: its id, its name, its kind and what it answers.
const OPTIONS: [(&str, &str, PermissionOptionKind, Decision, GrantSpan); 4] = [
    ("once", "Approve", PermissionOptionKind::AllowOnce, Decision::Approve, GrantSpan::Once),
    ("session", "Allow for this session", PermissionOptionKind::AllowAlways, Decision::Approve, GrantSpan::Session),
    (
        "workspace",
        "Always allow in this workspace",
        PermissionOptionKind::AllowAlways,
        Decision::Approve,
        GrantSpan::Workspace,
    ),
    ("deny", "Deny", PermissionOptionKind::RejectOnce, Decision::Deny, GrantSpan::Once),
];

struct Turn {
    bridge: Bridge,
    session_id: SessionId,
    workspace: PathBuf,
    input_id: i64,
    stop: CancellationToken,
    /// The calls that the editor has been told of.
    calls: HashSet<String>,
    /// The requests that it has been shown, each with the task that waits for its answer.
    asked: HashMap<String, (Approval, Option<AbortHandle>)>,
    answers: JoinSet<Result<()>>,
    /// Whether text of an unfinished reply has been sent.
    mid_reply: bool,
}

pub async fn answer(bridge: Bridge, request: PromptRequest, stop: CancellationToken) -> Result<Served<PromptResponse>> {
    let (gateway, session_id) = (bridge.gateway.clone(), request.session_id);
    let Session { workspace, .. } = gateway.call("sessions.get", json!({ "id": session_id })).await?;
    let mut message = read_prompt(&gateway, request.prompt).await?;
    message.session = SessionChoice { session_id: Some(session_id.to_string()), ..SessionChoice::default() };
    let mut events = gateway.stream("events.watch", json!({ "sessions": [session_id] }))?;
    // The first event says that none will be missed from here on.
    events.next().await;
    let input_id = gateway.call::<Value>("turn.send", message).await?["input_id"].as_i64().unwrap_or(0);

    let (calls, asked, answers) = Default::default();
    let mut turn = Turn { bridge, session_id, workspace, input_id, stop, calls, asked, answers, mid_reply: false };
    let mut is_stopping = false;
    loop {
        tokio::select! {
            biased;
            () = turn.stop.cancelled(), if !is_stopping => {
                is_stopping = true;
                gateway.call::<Value>("turn.stop", json!({ "session_id": turn.session_id })).await?;
            }
            item = events.next() => {
                let event = match item {
                    Item::Event(event) => event,
                    Item::Done(outcome) => return Err(outcome.err().context("the gateway sends no more events")?),
                };
                if let Some(reason) = turn.hear(event.kind).await? {
                    let reason = if is_stopping { StopReason::Cancelled } else { reason };
                    return Ok(Served(PromptResponse::new(reason), None));
                }
            }
            // A task that was aborted has nothing to report.
            Some(answered) = turn.answers.join_next() => answered.unwrap_or(Ok(()))?,
        }
    }
}

async fn read_prompt(gateway: &Client, blocks: Vec<ContentBlock>) -> Result<TurnRequest> {
    let mut request = TurnRequest { attended: true, env: Some(anyy_client::environment()), ..TurnRequest::default() };
    let (mut uploads, mut files) = (Vec::new(), String::new());
    for block in blocks {
        match block {
            ContentBlock::Text(text) => request.text += &text.text,
            ContentBlock::ResourceLink(link) => request.text += &format!(" {} ", place(&link.uri)),
            ContentBlock::Image(image) => {
                uploads.push(json!({ "name": "image", "data": image.data, "media_type": image.mime_type }))
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    request.text += &format!(" {} ", place(&file.uri));
                    files += &format!("\n\nThe content of {}:\n{}", place(&file.uri), fenced(&file.text));
                }
                EmbeddedResourceResource::BlobResourceContents(file) => {
                    uploads.push(json!({ "name": place(&file.uri), "data": file.blob, "media_type": file.mime_type }));
                }
                _ => return Err(misuse("this kind of embedded resource is not supported")),
            },
            _ => return Err(misuse("a prompt may hold text, images, links and files")),
        }
    }
    request.text += &files;
    for upload in uploads {
        request.attachments.push(cell(&gateway.call::<Value>("artifacts.add", upload).await?["id"]));
    }
    Ok(request)
}

/// A file's address as the path that tools take, with any lines that it names. Other addresses stay as they are.
fn place(uri: &str) -> String {
    let file = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let lines = file.as_ref().and_then(url::Url::fragment).map(|lines| format!(" ({lines})")).unwrap_or_default();
    file.and_then(|url| url.to_file_path().ok())
        .map_or_else(|| uri.to_owned(), |path| format!("{}{lines}", path.display()))
}

impl Turn {
    /// Passes an event on. Gives the reason if it ends the prompt.
    async fn hear(&mut self, event: EventKind) -> Result<Option<StopReason>> {
        let progress = |id: String, fields| SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields));
        let update = match event {
            EventKind::TextDelta { text } => {
                self.mid_reply = true;
                SessionUpdate::AgentMessageChunk(chunk(text))
            }
            EventKind::TextReset if std::mem::take(&mut self.mid_reply) => {
                SessionUpdate::AgentMessageChunk(chunk("\n\n*The reply broke off, and was discarded.*\n\n"))
            }
            EventKind::ReasoningDelta { text } => SessionUpdate::AgentThoughtChunk(chunk(text)),
            EventKind::Notice { text } => SessionUpdate::AgentThoughtChunk(chunk(format!("\n\n{text}\n\n"))),
            EventKind::Usage { context_used, context_tokens, .. } => {
                self.mid_reply = false;
                SessionUpdate::UsageUpdate(UsageUpdate::new(context_used, context_tokens))
            }
            EventKind::ToolExecutionStart { tool_call_id, tool_name, arguments } => match self
                .calls
                .insert(tool_call_id.clone())
            {
                true => {
                    SessionUpdate::ToolCall(content::tool_call(tool_call_id, &tool_name, arguments, &self.workspace))
                }
                false => progress(tool_call_id, ToolCallUpdateFields::new().status(ToolCallStatus::InProgress)),
            },
            EventKind::ToolExecutionUpdate { tool_call_id, content, .. } => {
                progress(tool_call_id, ToolCallUpdateFields::new().content(vec![fenced(&content).into()]))
            }
            EventKind::ToolExecutionEnd(end) if !end.status.is_pending() => {
                let diffs = self.applied(&end).await.map(|preview| content::diffs(&preview, &self.workspace));
                progress(end.tool_call_id, content::result(end.status, &end.content, diffs.unwrap_or_default()))
            }
            EventKind::ApprovalRequested { approval } => return self.ask(*approval).map(|()| None),
            EventKind::ApprovalDecided { approval_id, status } => {
                let Some((approval, task)) = self.asked.get(&approval_id) else { return Ok(None) };
                // This cancels the editor's request, if the answer came from elsewhere.
                task.iter().for_each(AbortHandle::abort);
                if approval.label.is_none() || task.is_none() {
                    return Ok(None);
                }
                // The end of a child agent's call is not reported here.
                let status =
                    if status == ApprovalStatus::Approved { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
                progress(approval.tool_call_id.clone(), ToolCallUpdateFields::new().status(status))
            }
            EventKind::TurnEnd(end) if end.tool_call_id.is_none() && end.last_input >= self.input_id => {
                return self.end(end);
            }
            _ => return Ok(None),
        };
        self.bridge.update(&self.session_id, update).map(|()| None)
    }

    /// What a call changed, if its plan was applied.
    async fn applied(&self, end: &ToolEnd) -> Option<Preview> {
        let mut plan: Value =
            self.bridge.gateway.call("plans.get", json!({ "id": end.metadata.get("plan_id")? })).await.ok()?;
        serde_json::from_value(plan["preview"].take()).ok()
    }

    fn end(&mut self, end: TurnEnd) -> Result<Option<StopReason>> {
        Ok(match end.status {
            TurnStatus::Completed => Some(StopReason::EndTurn),
            TurnStatus::Cancelled => Some(StopReason::Cancelled),
            TurnStatus::Failed => bail!(end.text),
            TurnStatus::Waiting => {
                let next_prompt_answers =
                    end.approvals.iter().any(|approval| approval.question.is_some() && approval.label.is_none());
                end.approvals.into_iter().try_for_each(|approval| self.ask(approval))?;
                (next_prompt_answers && !self.stop.is_cancelled()).then_some(StopReason::EndTurn)
            }
        })
    }

    fn ask(&mut self, approval: Approval) -> Result<()> {
        if self.asked.contains_key(&approval.id) {
            return Ok(());
        }
        let task = if approval.question.is_some() {
            let is_own = approval.tool_name == "clarify" && approval.label.is_none();
            let how = if is_own {
                String::new()
            } else {
                format!("\n\nAnswer with `anyy approvals answer {} TEXT`.", approval.id)
            };
            self.bridge
                .update(&self.session_id, SessionUpdate::AgentMessageChunk(chunk(format!("\n\n{approval}{how}\n"))))?;
            None
        } else {
            let call = ToolCallUpdate::new(approval.tool_call_id.clone(), content::plan(&approval, &self.workspace));
            let offered = OPTIONS.into_iter().filter(|(.., span)| *span == GrantSpan::Once || approval.grant.is_some());
            let options = offered.map(|(id, name, kind, ..)| PermissionOption::new(id, name, kind)).collect();
            let request = RequestPermissionRequest::new(self.session_id.clone(), call, options);
            Some(self.answers.spawn(decide(self.bridge.clone(), approval.id.clone(), request, self.stop.clone())))
        };
        self.asked.insert(approval.id.clone(), (approval, task));
        Ok(())
    }
}

/// Asks the editor, and gives the gateway its answer.
async fn decide(bridge: Bridge, id: String, request: RequestPermissionRequest, stop: CancellationToken) -> Result<()> {
    let still_waits = || format!("the editor gave no answer. `anyy approvals approve {id}` gives one");
    let response = bridge.editor.send_request(request).block_task().await.with_context(still_waits)?;
    let RequestPermissionOutcome::Selected(selected) = response.outcome else {
        stop.cancel();
        return Ok(());
    };
    let (.., decision, scope) =
        OPTIONS.into_iter().find(|(option, ..)| **option == *selected.option_id.0).with_context(still_waits)?;
    let request = DecisionRequest { id, decision, scope, text: None, env: Some(anyy_client::environment()) };
    bridge.gateway.call::<Value>("approvals.decide", request).await.map(drop)
}
