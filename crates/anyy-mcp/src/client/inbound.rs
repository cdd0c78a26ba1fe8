//! Routing what a server sends of its own accord to the call that it concerns.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientJsonRpcMessage, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationCapability, FormElicitationCapability, GetExtensions, GetMeta, Implementation,
    ProgressNotificationParam, ProgressToken, ProtocolVersion, ServerJsonRpcMessage, ServerNotification,
    UrlElicitationCapability,
};
use rmcp::service::RequestContext;
use rmcp::transport::Transport;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use tokio::sync::{mpsc, oneshot};

/// Something that a server sends while a call runs.
pub enum Aside {
    Progress(ProgressNotificationParam),
    Question(ElicitRequestParams, oneshot::Sender<ElicitResult>),
}

/// Put in a request's extensions, it receives that request's asides.
pub type Listener = mpsc::Sender<Aside>;

/// What one connection has been told.
#[derive(Default)]
pub struct Inbound {
    /// The calls under way, oldest first.
    calls: Mutex<Vec<(ProgressToken, Listener)>>,
    tools_changed: AtomicBool,
}

impl Inbound {
    pub fn tools_changed(&self) -> bool {
        self.tools_changed.load(Ordering::Relaxed)
    }

    pub fn set_tools_changed(&self, changed: bool) {
        self.tools_changed.store(changed, Ordering::Relaxed);
    }
}

/// Watches a transport. rmcp hands each notification to a task of its own, which could reorder progress, or deliver
/// `list_changed` after the result that followed it.
pub struct Tap<T>(pub T, pub Arc<Inbound>);

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let ClientJsonRpcMessage::Request(request) = &mut message
            && let Some(listener) = request.request.extensions_mut().remove::<Listener>()
            && let Some(token) = request.request.get_meta().get_progress_token()
        {
            let mut calls = self.1.calls.lock();
            calls.retain(|(_, listener)| !listener.is_closed());
            calls.push((token, listener));
        }
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.0.receive().await?;
        if let ServerJsonRpcMessage::Notification(sent) = &message {
            match &sent.notification {
                ServerNotification::ToolListChangedNotification(_) => self.1.set_tools_changed(true),
                ServerNotification::ProgressNotification(progress) => {
                    let calls = self.1.calls.lock();
                    if let Some((_, listener)) = calls.iter().find(|call| call.0 == progress.params.progress_token) {
                        // Updates that come faster than they can be shown are dropped.
                        let _ = listener.try_send(Aside::Progress(progress.params.clone()));
                    }
                }
                _ => {}
            }
        }
        Some(message)
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.0.close()
    }
}

/// Answers a server's requests. It offers elicitation, and neither sampling nor roots.
pub struct Handler(pub Arc<Inbound>);

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        let elicitation = ElicitationCapability::new().with_form(FormElicitationCapability::new());
        capabilities.elicitation = Some(elicitation.with_url(UrlElicitationCapability::new()));
        ClientConfig::new(capabilities, Implementation::new("anyy", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        // The request does not say which call it belongs to, and the owner answers whichever it is.
        let newest = self.0.calls.lock().iter().map(|call| &call.1).rfind(|listener| !listener.is_closed()).cloned();
        let (reply, answer) = oneshot::channel();
        match newest {
            Some(listener) => drop(listener.send(Aside::Question(request, reply)).await),
            None => drop(reply),
        }
        Ok(answer.await.unwrap_or_else(|_| ElicitResult::new(ElicitationAction::Cancel)))
    }
}
