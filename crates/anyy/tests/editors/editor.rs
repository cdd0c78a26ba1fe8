//! An editor made of the protocol's official client.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    ContentBlock, InitializeRequest, NewSessionRequest, PromptRequest, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome, SessionId, SessionNotification,
    StopReason,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{ByteStreams, Client, Error, on_receive_notification, on_receive_request};
use anyy_testkit::Agent;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

/// Only there to end a test that would hang.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Editor {
    pub connection: ConnectionTo<agent_client_protocol::Agent>,
    pub session: SessionId,
    updates: Arc<Mutex<Vec<Value>>>,
    permissions: tokio::sync::Mutex<UnboundedReceiver<Permission>>,
}

pub struct Permission {
    pub request: Value,
    pub responder: Responder<RequestPermissionResponse>,
}

impl Permission {
    pub fn choose(self, option: &'static str) {
        let outcome = RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option));
        self.responder.respond(RequestPermissionResponse::new(outcome)).unwrap();
    }
}

/// Runs `test` against `anyy acp`, with a session in the workspace. The agent must leave when its input closes.
pub async fn with_editor(agent: &Agent, test: impl AsyncFnOnce(&Editor)) {
    let mut command = tokio::process::Command::from(agent.command(&["acp"]));
    let mut child =
        command.current_dir("/").stdin(Stdio::piped()).stderr(Stdio::inherit()).kill_on_drop(true).spawn().unwrap();
    let pipes = ByteStreams::new(child.stdin.take().unwrap().compat_write(), child.stdout.take().unwrap().compat());
    let (updates, (asked, permissions)) = (Arc::new(Mutex::new(Vec::new())), unbounded_channel());
    let session = Client
        .v1()
        .on_receive_notification(
            async |notification: SessionNotification, _| {
                updates.lock().unwrap().push(json!(notification.update));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async |request: RequestPermissionRequest, responder, _| {
                asked.send(Permission { request: json!(request), responder }).map_err(|_| Error::internal_error())
            },
            on_receive_request!(),
        )
        .connect_with(pipes, async |connection: ConnectionTo<agent_client_protocol::Agent>| {
            let introduction =
                connection.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
            assert_eq!(introduction.protocol_version, ProtocolVersion::V1);
            let session =
                connection.send_request(NewSessionRequest::new(agent.workspace())).block_task().await?.session_id;
            test(&Editor { connection, session, updates: updates.clone(), permissions: permissions.into() }).await;
            Ok(())
        });
    tokio::time::timeout(PATIENCE, session)
        .await
        .unwrap_or_else(|_| panic!("stuck after {:#?}", updates.lock()))
        .unwrap();
    assert!(tokio::time::timeout(PATIENCE, child.wait()).await.unwrap().unwrap().success());
}

impl Editor {
    pub async fn prompt(&self, text: &str) -> StopReason {
        self.send(vec![text.into()]).await.unwrap()
    }

    pub async fn send(&self, blocks: Vec<ContentBlock>) -> Result<StopReason, Error> {
        let response =
            self.connection.send_request(PromptRequest::new(self.session.clone(), blocks)).block_task().await;
        response.map(|response| response.stop_reason)
    }

    pub async fn permission(&self) -> Permission {
        self.permissions.lock().await.recv().await.unwrap()
    }

    pub fn updates(&self, kind: &str) -> Vec<Value> {
        self.updates.lock().unwrap().iter().filter(|update| update["sessionUpdate"] == kind).cloned().collect()
    }

    /// The joined text of one kind of chunk.
    pub fn text(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }
}
