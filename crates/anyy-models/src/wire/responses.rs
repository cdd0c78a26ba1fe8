//! OpenAI's Responses API, used without server-side state.

use serde_json::{Value, json};

use super::{Format, Input, Part, Said, arguments, count, items, text};
use crate::assembly::{Assembly, Fragment};
use crate::{Endpoint, Request, Stop, ToolSpec, Usage};

pub(super) struct Responses;

impl Format for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn settings(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let mut body = json!({"model": endpoint.model, "stream": true, "store": false});
        if !request.system.is_empty() {
            body["instructions"] = request.system.into();
        }
        if !request.session.is_empty() {
            body["prompt_cache_key"] = request.session.into();
        }
        if let Some(tokens) = endpoint.output_tokens {
            body["max_output_tokens"] = tokens.into();
        }
        if let Some(effort) = &endpoint.reasoning {
            body["reasoning"] = json!({"effort": effort});
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        body
    }

    fn history_key(&self) -> &'static str {
        "input"
    }

    fn system_message(&self, _: &str) -> Option<Value> {
        None
    }

    fn tool(&self, tool: &ToolSpec, schema: Value) -> Value {
        // Strict mode, the default here, would make every optional argument required.
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": schema, "strict": false})
    }

    fn input(&self, _: &Endpoint, mut input: Input) -> Vec<Value> {
        input.lift_pictures();
        let answers = input.answers.iter();
        let answers =
            answers.map(|answer| json!({"type": "function_call_output", "call_id": answer.id, "output": answer.text}));
        let user = input.has_user_part().then(|| {
            let words = (!input.text.is_empty()).then(|| json!({"type": "input_text", "text": input.text}));
            let pictures = input.pictures.iter();
            let pictures = pictures
                .map(|picture| json!({"type": "input_image", "image_url": picture.data_url(), "detail": "auto"}));
            json!({"type": "message", "role": "user", "content": Value::from_iter(words.into_iter().chain(pictures))})
        });
        answers.chain(user).collect()
    }

    fn reply(&self, _: &Endpoint, said: Said) -> Vec<Value> {
        let (mut output, mut envelope) = (Vec::new(), None);
        for part in said.parts() {
            match part {
                Part::Block(item) if item["type"] == "message" => envelope = Some(item),
                Part::Block(item) => output.push(item.clone()),
                Part::Text(text) => {
                    let mut item = envelope.take().cloned().unwrap_or_else(|| json!({"type": "message"}));
                    item["role"] = "assistant".into();
                    item["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
                    output.push(item);
                }
                Part::Call(call) => {
                    let mut item = json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments});
                    // The item's id ties it to the reasoning before it, and is wanted only then.
                    if let Some(id) = call.extra.filter(|_| output.iter().any(|item| item["type"] == "reasoning")) {
                        item["id"] = id.clone();
                    }
                    output.push(item);
                }
            }
        }
        // Reasoning is refused without the item that it led to.
        while output.pop_if(|item| item["type"] == "reasoning").is_some() {}
        output
    }

    fn read(&self, event: &Value, assembly: &mut Assembly) {
        let index = event["output_index"].as_u64();
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => assembly.text(text(&event["delta"])),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                assembly.reasoning(text(&event["delta"]));
            }
            "response.output_item.added" if event["item"]["type"] == "function_call" => {
                assembly.start_call(fragment(&event["item"], index, &arguments(&event["item"]["arguments"])));
            }
            "response.function_call_arguments.delta" => {
                assembly.continue_call(Fragment { index, arguments: text(&event["delta"]), ..Fragment::default() });
            }
            "response.output_item.done" => read_item(&event["item"], index, assembly),
            "response.completed" | "response.incomplete" | "response.failed" => read_end(&event["response"], assembly),
            "" if event["output"].is_array() => read_end(event, assembly),
            _ => {}
        }
    }
}

fn fragment<'a>(item: &'a Value, index: Option<u64>, arguments: &'a str) -> Fragment<'a> {
    let extra = Some(&item["id"]).filter(|id| id.is_string());
    Fragment { index, id: text(&item["call_id"]), name: text(&item["name"]), arguments, extra }
}

/// A finished item is the authority on its contents, whether or not they were streamed.
fn read_item(item: &Value, index: Option<u64>, assembly: &mut Assembly) {
    match text(&item["type"]) {
        "function_call" => assembly.finish_call(fragment(item, index, &arguments(&item["arguments"]))),
        // Nothing is stored on the server, so an item without its contents would be an unknown reference.
        "reasoning" if item["encrypted_content"].is_string() || !items(&item["content"]).is_empty() => {
            assembly.block(item.clone());
        }
        "message" => {
            let parts = items(&item["content"]).iter();
            let whole: String = parts.flat_map(|part| [text(&part["text"]), text(&part["refusal"])]).collect();
            // The id and `phase` must go back with the text.
            let mut envelope = item.clone();
            envelope["content"] = json!([]);
            assembly.finish_text(&whole, envelope);
        }
        _ => {}
    }
    assembly.items_done += 1;
}

fn read_end(response: &Value, assembly: &mut Assembly) {
    if response["status"] == "failed" || response["error"].is_object() {
        assembly.error = Some(response.clone());
    }
    if assembly.items_done == 0 {
        items(&response["output"]).iter().for_each(|item| read_item(item, None, assembly));
    }
    let (usage, details) = (&response["usage"], &response["usage"]["input_tokens_details"]);
    assembly.usage = Usage {
        input: count(&usage["input_tokens"]),
        output: count(&usage["output_tokens"]),
        cache_read: count(&details["cached_tokens"]),
        cache_write: count(&details["cache_write_tokens"]),
    };
    assembly.stop = Some(match text(&response["incomplete_details"]["reason"]) {
        "" => Stop::Done,
        "content_filter" => Stop::Refused,
        _ => Stop::Length,
    });
    assembly.ended = true;
}
