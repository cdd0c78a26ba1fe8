//! Ollama's own chat API. Its OpenAI-compatible one cannot set the context window, and cuts long prompts silently.

use serde_json::{Value, json};

use super::{Format, Input, Said, append_text, arguments, count, items, text};
use crate::assembly::{Assembly, Fragment};
use crate::{Endpoint, Request, Stop};

pub(super) struct Ollama;

impl Format for Ollama {
    fn path(&self) -> &'static str {
        "chat"
    }

    fn settings(&self, endpoint: &Endpoint, _: &Request) -> Value {
        let options = json!({"num_ctx": endpoint.context_tokens});
        let mut body =
            json!({"model": endpoint.model, "stream": true, "truncate": false, "shift": false, "options": options});
        if let Some(tokens) = endpoint.output_tokens {
            body["options"]["num_predict"] = tokens.into();
        }
        match endpoint.reasoning.as_deref() {
            None => {}
            Some("none") => body["think"] = false.into(),
            Some(effort) => body["think"] = effort.into(),
        }
        body
    }

    fn input(&self, _: &Endpoint, mut input: Input) -> Vec<Value> {
        input.lift_pictures();
        let answers = input.answers.iter().map(|answer| {
            json!({"role": "tool", "tool_call_id": answer.id, "tool_name": answer.name, "content": answer.text})
        });
        let user = input.has_user_part().then(|| {
            let mut message = json!({"role": "user", "content": input.text});
            if !input.pictures.is_empty() {
                message["images"] = input.pictures.iter().map(|picture| picture.base64.as_str()).collect();
            }
            message
        });
        answers.chain(user).collect()
    }

    fn reply(&self, _: &Endpoint, said: Said) -> Vec<Value> {
        let mut message = json!({"role": "assistant", "content": said.text});
        if !said.calls.is_empty() {
            let calls = said.calls.iter();
            message["tool_calls"] = calls
                .map(|call| json!({"id": call.id, "function": {"name": call.name, "arguments": call.arguments_object()}}))
                .collect();
        }
        vec![said.with_fields(message)]
    }

    fn read(&self, event: &Value, assembly: &mut Assembly) {
        let message = &event["message"];
        if let Some(thinking) = message["thinking"].as_str().filter(|thinking| !thinking.is_empty()) {
            assembly.reasoning(thinking);
            append_text(assembly.field("thinking"), thinking);
        }
        assembly.text(text(&message["content"]));
        for call in items(&message["tool_calls"]) {
            let (name, arguments) = (text(&call["function"]["name"]), &arguments(&call["function"]["arguments"]));
            assembly.start_call(Fragment { id: text(&call["id"]), name, arguments, ..Fragment::default() });
        }
        if event["done"] == true {
            assembly.usage.input = count(&event["prompt_eval_count"]);
            assembly.usage.output = count(&event["eval_count"]);
            assembly.stop = Some(if event["done_reason"] == "length" { Stop::Length } else { Stop::Done });
            assembly.ended = true;
        }
    }
}
