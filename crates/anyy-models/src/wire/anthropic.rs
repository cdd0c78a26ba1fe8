//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Format, Input, Part, Picture, Said, append_text, arguments, items, text};
use crate::assembly::{Assembly, Fragment};
use crate::{Endpoint, Request, Stop, ToolSpec};

pub(super) struct Anthropic;

impl Format for Anthropic {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn settings(&self, endpoint: &Endpoint, request: &Request) -> Value {
        // The top-level marker follows the end of the history by itself, so no earlier byte has to change. The one
        // on the system text lets other sessions share the tools and the prompt.
        let cache = json!({"type": "ephemeral"});
        let max_tokens = endpoint.reply_tokens();
        let mut body =
            json!({"model": endpoint.model, "stream": true, "max_tokens": max_tokens, "cache_control": cache});
        if !request.system.trim().is_empty() {
            body["system"] = json!([{"type": "text", "text": request.system, "cache_control": cache}]);
        }
        match endpoint.reasoning.as_deref() {
            None => {}
            Some("none") => body["thinking"] = json!({"type": "disabled"}),
            // Models up to 4.5 take a budget, of at least 1,024 tokens, in place of an effort.
            Some(effort) if endpoint.model.contains("-4-5") => {
                let quarters = match effort {
                    "minimal" | "low" => 0,
                    "medium" => 1,
                    _ => 2,
                };
                body["thinking"] = json!({"type": "enabled", "budget_tokens": (max_tokens / 4 * quarters).max(1_024)});
            }
            Some(effort) => {
                body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
                body["output_config"] = json!({"effort": if effort == "minimal" { "low" } else { effort }});
            }
        }
        body
    }

    fn system_message(&self, _: &str) -> Option<Value> {
        None
    }

    fn tool(&self, tool: &ToolSpec, schema: Value) -> Value {
        json!({"name": tool.name, "description": tool.description, "input_schema": schema})
    }

    fn input(&self, _: &Endpoint, mut input: Input) -> Vec<Value> {
        // An error result may hold only text.
        if input.answers.iter().any(|answer| answer.is_error && !answer.pictures.is_empty()) {
            input.lift_pictures();
        }
        let results = input.answers.iter().map(|answer| {
            let content = blocks(&answer.text, &answer.pictures);
            json!({"type": "tool_result", "tool_use_id": answer.id, "content": content, "is_error": answer.is_error})
        });
        let content: Value = results.chain(blocks(&input.text, &input.pictures)).collect();
        vec![json!({"role": "user", "content": content})]
    }

    fn reply(&self, _: &Endpoint, said: Said) -> Vec<Value> {
        let mut parts = said.parts();
        // A block that the stream left unsigned is not whole, and a message may not end in thinking.
        parts.retain(
            |part| !matches!(part, Part::Block(block) if block["type"] == "thinking" && block["signature"].is_null()),
        );
        while parts.pop_if(|part| matches!(part, Part::Block(_))).is_some() {}
        let content = parts.into_iter().map(|part| match part {
            Part::Text(text) => json!({"type": "text", "text": text}),
            Part::Call(call) => {
                json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments_object()})
            }
            Part::Block(block) => block.clone(),
        });
        vec![json!({"role": "assistant", "content": Value::from_iter(content)})]
    }

    fn read(&self, event: &Value, assembly: &mut Assembly) {
        let index = event["index"].as_u64();
        match text(&event["type"]) {
            "message_start" => read_usage(&event["message"]["usage"], assembly),
            "content_block_start" => read_block(&event["content_block"], index, assembly),
            "content_block_delta" => read_delta(&event["delta"], index, assembly),
            "message_delta" => {
                read_usage(&event["usage"], assembly);
                read_stop(&event["delta"], assembly);
            }
            "message_stop" => assembly.ended = true,
            "message" => {
                items(&event["content"]).iter().for_each(|block| read_block(block, None, assembly));
                read_usage(&event["usage"], assembly);
                read_stop(event, assembly);
                assembly.ended = true;
            }
            _ => {}
        }
    }
}

fn blocks(text: &str, pictures: &[Picture]) -> Vec<Value> {
    let pictures = pictures.iter().map(|picture| {
        json!({"type": "image", "source": {"type": "base64", "media_type": picture.media_type, "data": picture.base64}})
    });
    pictures.chain((!text.is_empty()).then(|| json!({"type": "text", "text": text}))).collect()
}

fn read_block(block: &Value, index: Option<u64>, assembly: &mut Assembly) {
    match text(&block["type"]) {
        "text" => assembly.text(text(&block["text"])),
        "thinking" | "redacted_thinking" => {
            assembly.reasoning(text(&block["thinking"]));
            assembly.block(block.clone());
        }
        "tool_use" => {
            // In a stream, `{}` stands in for arguments that are yet to come.
            let input = arguments(&block["input"]);
            let arguments = if input == "{}" { "" } else { &input };
            assembly.start_call(Fragment {
                index,
                id: text(&block["id"]),
                name: text(&block["name"]),
                arguments,
                extra: None,
            });
        }
        _ => {}
    }
}

fn read_delta(delta: &Value, index: Option<u64>, assembly: &mut Assembly) {
    let key = match text(&delta["type"]) {
        "text_delta" => return assembly.text(text(&delta["text"])),
        "input_json_delta" => {
            return assembly.continue_call(Fragment {
                index,
                arguments: text(&delta["partial_json"]),
                ..Fragment::default()
            });
        }
        "thinking_delta" => "thinking",
        "signature_delta" => "signature",
        _ => return,
    };
    assembly.reasoning(text(&delta["thinking"]));
    if let Some(block) = assembly.last_block() {
        append_text(&mut block[key], text(&delta[key]));
    }
}

/// Counts are totals so far, and a later event may leave some out. `input_tokens` excludes the cached parts.
fn read_usage(reported: &Value, assembly: &mut Assembly) {
    let usage = &mut assembly.usage;
    let latest = |key: &str, before: u64| reported[key].as_u64().filter(|&count| count > 0).unwrap_or(before);
    let fresh = latest("input_tokens", usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write));
    usage.cache_read = latest("cache_read_input_tokens", usage.cache_read);
    usage.cache_write = latest("cache_creation_input_tokens", usage.cache_write);
    usage.output = latest("output_tokens", usage.output);
    usage.input = fresh.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
}

fn read_stop(message: &Value, assembly: &mut Assembly) {
    assembly.stop = match text(&message["stop_reason"]) {
        "" => assembly.stop,
        "max_tokens" | "model_context_window_exceeded" => Some(Stop::Length),
        "refusal" => Some(Stop::Refused),
        _ => Some(Stop::Done),
    };
}
