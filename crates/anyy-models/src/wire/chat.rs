//! OpenAI's Chat Completions, with the additions of the many servers that speak it.

use serde_json::{Value, json};

use super::{Format, Input, Said, append_text, arguments, count, items, text};
use crate::assembly::{Assembly, Fragment};
use crate::{Endpoint, Provider, Request, Stop, Usage};

pub(super) struct Chat;

impl Format for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn settings(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let mut body = json!({"model": endpoint.model, "stream": true, "stream_options": {"include_usage": true}});
        let is_openai = endpoint.provider == Provider::OpenAi && endpoint.is_official();
        if is_openai && !request.session.is_empty() {
            body["prompt_cache_key"] = request.session.into();
        }
        if endpoint.provider == Provider::OpenRouter && endpoint.model.contains("claude") {
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        if let Some(tokens) = endpoint.output_tokens {
            body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = tokens.into();
        }
        match (endpoint.provider, endpoint.reasoning.as_deref()) {
            (_, None) => {}
            (Provider::OpenRouter, Some(effort)) => body["reasoning"] = json!({"effort": effort}),
            (Provider::DeepSeek, Some("none")) => body["thinking"] = json!({"type": "disabled"}),
            (_, Some(effort)) => body["reasoning_effort"] = effort.into(),
        }
        body
    }

    fn input(&self, endpoint: &Endpoint, mut input: Input) -> Vec<Value> {
        input.lift_pictures();
        let answers = input.answers.iter();
        let mut messages: Vec<_> =
            answers.map(|answer| json!({"role": "tool", "tool_call_id": answer.id, "content": answer.text})).collect();
        if !input.has_user_part() {
            return messages;
        }
        // Mistral, Devstral, Codestral and their kin refuse a user message straight after a result.
        if !messages.is_empty() && endpoint.model.to_lowercase().contains("stral") {
            messages.push(json!({"role": "assistant", "content": "(results received)"}));
        }
        let content = if input.pictures.is_empty() {
            input.text.into()
        } else {
            let words = (!input.text.is_empty()).then(|| json!({"type": "text", "text": input.text}));
            let pictures = input.pictures.iter();
            let pictures =
                pictures.map(|picture| json!({"type": "image_url", "image_url": {"url": picture.data_url()}}));
            Value::from_iter(words.into_iter().chain(pictures))
        };
        messages.push(json!({"role": "user", "content": content}));
        messages
    }

    fn reply(&self, endpoint: &Endpoint, said: Said) -> Vec<Value> {
        let content = Some(said.text).filter(|text| !text.trim().is_empty());
        let mut message = json!({"role": "assistant", "content": content});
        let calls = said.calls.iter().enumerate().map(|(index, call)| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            let mut item = json!({"id": call.id, "type": "function", "function": function});
            if let Some(extra) = call.extra {
                item["extra_content"] = extra.clone();
            } else if index == 0 && endpoint.provider == Provider::Gemini {
                // Gemini requires a signature, and documents this one for calls that it did not make.
                item["extra_content"] = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
            }
            item
        });
        if !said.calls.is_empty() {
            message["tool_calls"] = calls.collect();
            if endpoint.provider == Provider::DeepSeek {
                // Required beside calls in thinking mode, even those of another model.
                message["reasoning_content"] = "".into();
            }
        }
        vec![said.with_fields(message)]
    }

    fn read(&self, event: &Value, assembly: &mut Assembly) {
        let usage = &event["usage"];
        if let Some(input) = usage["prompt_tokens"].as_u64().filter(|&input| input > 0) {
            let details = &usage["prompt_tokens_details"];
            assembly.usage = Usage {
                input,
                output: count(&usage["completion_tokens"]),
                cache_read: count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"])),
                cache_write: count(&details["cache_write_tokens"]),
            };
        }
        let choice = &event["choices"][0];
        if choice["delta"].is_object() {
            read_message(&choice["delta"], false, assembly);
        } else if choice["message"].is_object() {
            // Some servers close a stream by repeating the whole message.
            if !assembly.has_begun() {
                read_message(&choice["message"], true, assembly);
            }
            assembly.ended = true;
        }
        match text(&choice["finish_reason"]) {
            "" | "null" => {}
            "length" | "max_tokens" | "model_length" => assembly.stop = Some(Stop::Length),
            "content_filter" => assembly.stop = Some(Stop::Refused),
            "error" | "insufficient_system_resource" => assembly.error = Some(choice.clone()),
            _ => assembly.stop = assembly.stop.or(Some(Stop::Done)),
        }
    }
}

fn read_message(message: &Value, whole: bool, assembly: &mut Assembly) {
    // A server that sends both names sends the same text under each.
    let reasoning = ["reasoning_content", "reasoning"].into_iter().find(|key| !text(&message[key]).is_empty());
    if let Some(key) = reasoning {
        assembly.reasoning(text(&message[key]));
        append_text(assembly.field(key), text(&message[key]));
    }
    for detail in items(&message["reasoning_details"]) {
        add_detail(assembly.field("reasoning_details"), detail, whole);
    }
    if message["extra_content"].is_object() {
        *assembly.field("extra_content") = message["extra_content"].clone();
    }

    assembly.text(text(&message["content"]));
    for part in items(&message["content"]).iter().filter(|part| part["type"] == "text") {
        assembly.text(text(&part["text"]));
    }
    if let Some(refusal) = message["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
        assembly.text(refusal);
    }

    for call in items(&message["tool_calls"]) {
        let fragment = Fragment {
            index: call["index"].as_u64(),
            id: text(&call["id"]),
            name: text(&call["function"]["name"]),
            arguments: &arguments(&call["function"]["arguments"]),
            extra: Some(&call["extra_content"]).filter(|extra| extra.is_object()),
        };
        if whole { assembly.start_call(fragment) } else { assembly.continue_call(fragment) }
    }
}

/// OpenRouter streams each reasoning block in pieces, and wants it back whole.
fn add_detail(details: &mut Value, piece: &Value, whole: bool) {
    let Value::Array(details) = details else {
        *details = json!([piece]);
        return;
    };
    let key = if piece["type"] == "reasoning.summary" { "summary" } else { "text" };
    let open = details.last_mut().filter(|last| {
        let same = last["type"] == piece["type"] && last["index"] == piece["index"];
        !whole && same && last[key].is_string() && text(&last["signature"]).is_empty()
    });
    let Some(last) = open else { return details.push(piece.clone()) };
    append_text(&mut last[key], text(&piece[key]));
    for (name, value) in piece.as_object().into_iter().flatten() {
        if name != key && !value.is_null() {
            last[name] = value.clone();
        }
    }
}
