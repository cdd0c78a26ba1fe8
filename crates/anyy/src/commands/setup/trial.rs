//! Fetching a model, and seeing whether it works.

use std::sync::Arc;

use anyy_models::{Delta, Endpoint, Message, ModelError, Request, ToolSpec, Transcript, complete, ollama};
use serde_json::json;

use crate::output;

/// Asks the model to call a tool, which is not run. Gives a warning if it answers in another way.
pub async fn try_out(endpoint: &Endpoint) -> Result<Option<String>, ModelError> {
    let schema = json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] });
    let tool = ToolSpec { name: "get_weather".into(), description: "Get the weather in a city.".into(), schema };
    let endpoints = [Endpoint { retries: 0, ..endpoint.clone() }];
    let request = Request { endpoints: &endpoints, system: "Use your tools.", tools: &Arc::from([tool]), session: "" };
    let mut transcript = Transcript::from(vec![Message::user("What is the weather in Paris?")]);
    let mut report = |delta: Delta<'_>| {
        if let Delta::Notice(notice) = delta {
            output::note(notice);
        }
    };
    let reply = complete(request, &mut transcript, &mut report).await?;
    if reply.message.calls.is_empty() {
        return Ok(Some("it answered without calling the tool. It can chat, but may not be able to act.".to_owned()));
    }
    Ok(reply.warnings.into_iter().next())
}

/// Downloads the model into Ollama, with a line for each stage and each tenth of it.
pub async fn pull(endpoint: &Endpoint) -> Result<(), ModelError> {
    let mut last = String::new();
    let report = |stage: &str, percent: Option<u64>| {
        let line = percent.map_or_else(|| stage.to_owned(), |percent| format!("{stage} {}%", percent / 10 * 10));
        if line != last {
            output::note(&line);
            last = line;
        }
    };
    ollama::pull(endpoint, report).await
}
