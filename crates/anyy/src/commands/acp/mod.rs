//! `anyy acp`: the Agent Client Protocol on stdin and stdout, as one more client of the gateway.

mod content;
mod prompt;
mod sessions;

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Mutex;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest,
    LoadSessionRequest, NewSessionRequest, PromptCapabilities, PromptRequest, SessionCapabilities, SessionId,
    SessionListCapabilities, SessionNotification, SessionUpdate,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Error, JsonRpcResponse, Stdio, on_receive_notification, on_receive_request};
use anyhow::Result;
use anyy_client::Client;
use anyy_config::Profile;
use tokio_util::sync::CancellationToken;

use crate::context::Context;

type Editor = ConnectionTo<agent_client_protocol::Client>;

#[derive(clap::Args)]
pub struct Args {}

/// Both ends, for the length of one request. The gateway may leave or be replaced between two.
#[derive(Clone)]
struct Bridge {
    editor: Editor,
    gateway: Client,
}

impl Bridge {
    fn update(&self, session_id: &SessionId, update: SessionUpdate) -> Result<()> {
        Ok(self.editor.send_notification(SessionNotification::new(session_id.clone(), update))?)
    }
}

pub async fn run(_: Args, context: &Context) -> Result<ExitCode> {
    let profile = &context.profile;
    let stops = Mutex::new(HashMap::<SessionId, CancellationToken>::new());
    let stops = || stops.lock().expect("nothing panics while it holds the lock");
    Agent
        .v1()
        .name("anyy")
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(introduction()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, editor| {
                serve(profile, editor, responder, |bridge| sessions::create(bridge, request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, editor| {
                serve(profile, editor, responder, |bridge| sessions::load(bridge, request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: ListSessionsRequest, responder, editor| {
                serve(profile, editor, responder, |bridge| sessions::list(bridge, request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, editor| {
                // Taken here, in the order of the messages, so that a cancellation right behind the prompt is not lost.
                let stop = stops().entry(request.session_id.clone()).or_default().child_token();
                serve(profile, editor, responder, |bridge| prompt::answer(bridge, request, stop))
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                stops().remove(&cancel.session_id).inspect(|stop| stop.cancel());
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Stdio::new())
        .await?;
    Ok(ExitCode::SUCCESS)
}

fn introduction() -> InitializeResponse {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
    let anyy = Implementation::new("anyy", env!("CARGO_PKG_VERSION")).title("Anyy");
    InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities).agent_info(anyy)
}

/// A response, and an update that the editor can place only once it has that.
struct Served<T>(T, Option<SessionNotification>);

/// Answers a request in a task of its own, so that the editor's other messages are read meanwhile.
fn serve<T: JsonRpcResponse, F: Future<Output = Result<Served<T>>> + Send>(
    profile: &Profile,
    editor: Editor,
    responder: Responder<T>,
    work: impl FnOnce(Bridge) -> F + Send + 'static,
) -> Result<(), Error> {
    let profile = profile.clone();
    editor.clone().spawn(async move {
        let served = async { work(Bridge { editor: editor.clone(), gateway: Client::connect(&profile).await? }).await };
        match served.await {
            Ok(Served(response, update)) => {
                responder.respond(response)?;
                update.map_or(Ok(()), |update| editor.send_notification(update))
            }
            Err(error) => {
                let is_misuse = error.downcast_ref().is_some_and(|refusal: &anyy_protocol::RpcError| {
                    refusal.code == anyy_protocol::RpcError::INVALID_PARAMS
                });
                let kind = if is_misuse { Error::invalid_params() } else { Error::internal_error() };
                responder.respond_with_result(Err(Error::new(kind.code, format!("{error:#}"))))
            }
        }
    })
}
