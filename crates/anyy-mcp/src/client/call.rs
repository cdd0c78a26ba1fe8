//! One tool call, with its progress, questions and cancellation.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest, InputRequest,
    InputRequiredResult, PingRequest, ProgressNotificationParam, RequestId, ServerResult,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::inbound::Aside;
use super::{Connection, Failure, Kind, elicit, explain};

/// How often a server may ask for more input within one call.
const MOST_ROUNDS: usize = 20;

/// Whoever waits for a call.
#[async_trait]
pub trait Caller: Sync {
    fn progress(&self, text: String);

    /// The owner's answer, or `None` if they give none.
    async fn ask(&self, question: String, choices: Vec<String>) -> Option<String>;
}

impl Connection {
    /// Calls a tool and returns its result. Dropping the future cancels the call.
    pub async fn call(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        caller: &dyn Caller,
    ) -> Result<Value, Failure> {
        let mut params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone());
        for _ in 0..MOST_ROUNDS {
            match self.send(params.clone(), caller).await {
                Ok(ServerResult::InputRequiredResult(wanted)) => supply(wanted, &mut params, caller).await?,
                Ok(result) => return serde_json::to_value(result).map_err(|_| refused("the result is not JSON")),
                Err(failure) if failure.kind == Kind::Refused => return Err(self.check_session(failure).await),
                Err(failure) => return Err(explain(failure, self.process.as_ref()).await),
            }
        }
        Err(refused(&format!("the server still wanted input after {MOST_ROUNDS} rounds")))
    }

    async fn send(&self, params: CallToolRequestParams, caller: &dyn Caller) -> Result<ServerResult, Failure> {
        let (listener, mut asides) = mpsc::channel(64);
        let mut request = CallToolRequest::new(params);
        request.extensions.insert(listener);
        let request = ClientRequest::CallToolRequest(request);
        let sent = self.peer.send_request_with_option(request, PeerRequestOptions::no_options()).await;
        let sent = sent.map_err(Failure::not_sent)?;
        let mut unanswered = Unanswered(&self.peer, Some(sent.id.clone()));
        let mut response = std::pin::pin!(sent.await_response());
        let mut questions = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(aside) = asides.recv() => match aside {
                    Aside::Progress(progress) => caller.progress(describe(progress)),
                    Aside::Question(request, reply) => {
                        questions.push(async move { reply.send(elicit::answer(&request, caller).await).is_ok() });
                    }
                },
                result = &mut response => {
                    unanswered.1 = None;
                    return Ok(result?);
                }
                Some(_) = questions.next() => {}
            }
        }
    }

    /// A server that has forgotten the session should answer 404, which rmcp handles, but many answer 400. That looks
    /// like a refusal of the call, except that a ping is refused too.
    async fn check_session(&self, refusal: Failure) -> Failure {
        if self.process.is_some() || !refusal.reason.to_lowercase().contains("session") {
            return refusal;
        }
        match self.request(ClientRequest::PingRequest(PingRequest::default())).await {
            Err(ping) if ping.reason == refusal.reason => Failure::not_sent(refusal),
            _ => refusal,
        }
    }
}

/// Fills in what a server asked for by returning `input_required`, ready for the next round.
async fn supply(
    wanted: InputRequiredResult,
    params: &mut CallToolRequestParams,
    caller: &dyn Caller,
) -> Result<(), Failure> {
    params.request_state = wanted.request_state;
    params.input_responses = None;
    for (key, request) in wanted.input_requests.unwrap_or_default() {
        let InputRequest::Elicitation(request) = request else {
            return Err(refused("the server asked for sampling or roots, which Anyy does not offer"));
        };
        let answer = elicit::answer(&request.params, caller).await;
        params.input_responses.get_or_insert_default().insert(key, json!(answer));
    }
    if params.input_responses.is_none() {
        // The server only asked to be called again.
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

fn refused(reason: &str) -> Failure {
    Failure::new(Kind::Refused, reason)
}

fn describe(progress: ProgressNotificationParam) -> String {
    let total = progress.total.map(|total| format!("/{total}")).unwrap_or_default();
    anyy_text::one_line(&format!("{}{total} {}", progress.progress, progress.message.unwrap_or_default()), 300)
}

/// Tells the server when nobody waits for a request any more.
struct Unanswered<'a>(&'a Peer<RoleClient>, Option<RequestId>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.1.take() {
            let (peer, reason) = (self.0.clone(), "cancelled or timed out".to_owned());
            tokio::spawn(async move {
                peer.notify_cancelled(CancelledNotificationParam::new(Some(id), Some(reason))).await
            });
        }
    }
}
