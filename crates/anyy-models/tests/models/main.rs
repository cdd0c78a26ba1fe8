//! `complete` against a scripted server.

mod errors;
mod requests;
mod schemas;
mod streams;

use std::sync::Arc;

use anyy_models::{
    Delta, Endpoint, Message, ModelError, Provider, Reply, Request, ToolResult, ToolSpec, Transcript, complete,
};
use anyy_testkit::{Model, Step};
use serde_json::json;

/// One provider for each wire format.
const WIRES: [Provider; 4] = [Provider::OpenAi, Provider::OpenAiResponses, Provider::Anthropic, Provider::Ollama];

/// A conversation with a scripted model, and what its last reply streamed.
struct Chat {
    model: Model,
    endpoints: Vec<Endpoint>,
    tools: Arc<[ToolSpec]>,
    transcript: Transcript,
    shown: String,
    reasoned: String,
    notices: Vec<String>,
}

impl Chat {
    fn new(provider: Provider) -> Self {
        let model = Model::start();
        let tool = |name: &str| ToolSpec { name: name.into(), description: "A tool.".into(), schema: json!({}) };
        Self {
            endpoints: vec![Endpoint::new(provider, "m", model.url().parse().ok())],
            model,
            tools: ["read", "write", "read_file"].map(tool).into(),
            transcript: vec![Message::user("hi")].into(),
            shown: String::new(),
            reasoned: String::new(),
            notices: Vec::new(),
        }
    }

    async fn ask(&mut self, steps: impl IntoIterator<Item = Step>) -> Result<Reply, ModelError> {
        self.model.play(steps);
        (self.shown, self.reasoned, self.notices) = Default::default();
        let request = Request { endpoints: &self.endpoints, system: "Be brief.", tools: &self.tools, session: "s1" };
        let mut sink = |delta: Delta<'_>| match delta {
            Delta::Text(text) => self.shown.push_str(text),
            Delta::Reasoning(text) => self.reasoned.push_str(text),
            Delta::Reset => (self.shown, self.reasoned) = Default::default(),
            Delta::Notice(notice) => self.notices.push(notice.to_string()),
        };
        sendable(complete(request, &mut self.transcript, &mut sink)).await
    }

    /// Takes a reply, stores it as the runtime does, and answers its calls.
    async fn step(&mut self, step: Step) -> Reply {
        let reply = self.ask([step]).await.unwrap();
        let stored = serde_json::to_string(&Message::Assistant(reply.message.clone())).unwrap();
        self.transcript.push(serde_json::from_str(&stored).unwrap());
        for call in &reply.message.calls {
            self.transcript.push(result(&call.id, &format!("ran {}", call.name)));
        }
        reply
    }
}

fn result(call_id: &str, text: &str) -> Message {
    Message::Tool(ToolResult { call_id: call_id.into(), text: text.into(), ..ToolResult::default() })
}

fn calls(reply: &Reply) -> Vec<(&str, &str)> {
    reply.message.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}

/// The runtime runs a turn in a spawned task.
fn sendable<T: Send>(future: T) -> T {
    future
}
