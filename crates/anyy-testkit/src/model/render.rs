//! Spells a step in each format. Text and arguments come in two pieces, so that clients must join them.

use serde_json::{Value, json};

use super::{Request, Step, Wire};

/// A body's chunks, divided where a stream is dropped or paused.
pub(super) struct Pieces {
    pub first_half: Vec<Vec<u8>>,
    pub rest: Vec<Vec<u8>>,
}

/// The status, the content type and the body for request `number`.
pub(super) fn render(step: &Step, request: &Request, number: usize) -> (u16, &'static str, Pieces) {
    if let Some((status, chunks)) = &step.raw {
        let is_json = chunks.first().is_some_and(|chunk| chunk.starts_with(b"{"));
        let pieces = Pieces { first_half: chunks.clone(), rest: Vec::new() };
        return (*status, if is_json { "application/json" } else { "text/event-stream" }, pieces);
    }
    let (input, output) = step.usage.unwrap_or((request.raw.len() as u64 / 4, 10));
    let mut stream = Stream { step, number, input, output, events: Vec::new(), middle: 0 };
    let wire = request.wire.unwrap_or(Wire::Chat);
    match wire {
        Wire::Chat => stream.chat(),
        Wire::Responses => stream.responses(),
        Wire::Anthropic => stream.anthropic(),
        Wire::Ollama => stream.ollama(),
    }
    let frame = |event: &Value| match (wire, event["type"].as_str()) {
        (Wire::Ollama, _) => format!("{event}\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (_, None) => format!("data: {event}\n\n"),
    };
    let mut first_half: Vec<_> = stream.events.iter().map(|event| frame(event).into_bytes()).collect();
    first_half.extend((wire == Wire::Chat).then(|| b"data: [DONE]\n\n".to_vec()));
    let rest = first_half.split_off(stream.middle);
    (200, if wire == Wire::Ollama { "application/x-ndjson" } else { "text/event-stream" }, Pieces { first_half, rest })
}

struct Stream<'a> {
    step: &'a Step,
    number: usize,
    input: u64,
    output: u64,
    events: Vec<Value>,
    /// How many events precede the second half of the last text or arguments.
    middle: usize,
}

impl Stream<'_> {
    fn emit(&mut self, event: Value) {
        self.events.push(event);
    }

    fn halves(&mut self, text: &str, event: impl Fn(&str) -> Value) {
        if !text.is_empty() {
            let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
            self.events.extend([event(first), event(second)]);
            self.middle = self.events.len() - 1;
        }
    }

    fn call_id(&self, index: usize) -> String {
        format!("call_{}_{index}", self.number)
    }

    fn stop_reason(&self, [length, calls, done]: [&'static str; 3]) -> &'static str {
        match self.step {
            step if step.hit_length => length,
            step if !step.calls.is_empty() => calls,
            _ => done,
        }
    }

    fn chat(&mut self) {
        let step = self.step;
        let chunk = |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
        self.emit(chunk(json!({"role": "assistant", "content": null})));
        self.halves(&step.reasoning, |piece| chunk(json!({"reasoning_content": piece})));
        self.halves(&step.text, |piece| chunk(json!({"content": piece})));
        for (index, (name, arguments)) in step.calls.iter().enumerate() {
            let call =
                json!({"index": index, "id": self.call_id(index), "type": "function", "function": {"name": name}});
            self.emit(chunk(json!({"tool_calls": [call]})));
            self.halves(arguments, |piece| {
                chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}))
            });
        }
        let reason = self.stop_reason(["length", "tool_calls", "stop"]);
        self.emit(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        self.emit(json!({"choices": [], "usage": {"prompt_tokens": self.input, "completion_tokens": self.output}}));
    }

    fn responses(&mut self) {
        let (step, number) = (self.step, self.number);
        let mut items = Vec::new();
        if !step.reasoning.is_empty() {
            let summary = json!([{"type": "summary_text", "text": step.reasoning}]);
            let signed = format!("signed:{}", step.reasoning);
            let item = json!({"type": "reasoning", "id": format!("rs_{number}"), "summary": summary, "encrypted_content": signed});
            items.push((item, "reasoning_summary_text", &step.reasoning));
        }
        if !step.text.is_empty() {
            let content = json!([{"type": "output_text", "text": step.text, "annotations": []}]);
            let item =
                json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant", "content": content});
            items.push((item, "output_text", &step.text));
        }
        for (index, (name, arguments)) in step.calls.iter().enumerate() {
            let (id, call_id) = (format!("fc_{number}_{index}"), self.call_id(index));
            let item =
                json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments});
            items.push((item, "function_call_arguments", arguments));
        }

        self.emit(json!({"type": "response.created", "response": {"status": "in_progress", "error": null}}));
        for (index, (item, kind, streamed)) in items.iter().enumerate() {
            let mut added = item.clone();
            added
                .as_object_mut()
                .unwrap()
                .retain(|key, _| ["type", "id", "call_id", "name", "role"].contains(&key.as_str()));
            self.emit(json!({"type": "response.output_item.added", "output_index": index, "item": added}));
            self.halves(
                streamed,
                |piece| json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": piece}),
            );
            self.emit(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        }
        let status = self.stop_reason(["incomplete", "completed", "completed"]);
        let response = json!({
            "status": status,
            "incomplete_details": step.hit_length.then(|| json!({"reason": "max_output_tokens"})),
            "output": Value::from_iter(items.into_iter().map(|(item, ..)| item)),
            "usage": {"input_tokens": self.input, "output_tokens": self.output},
        });
        self.emit(json!({"type": format!("response.{status}"), "response": response}));
    }

    fn anthropic(&mut self) {
        let step = self.step;
        let mut blocks = vec![
            (json!({"type": "thinking", "thinking": ""}), "thinking_delta", "thinking", &step.reasoning),
            (json!({"type": "text", "text": ""}), "text_delta", "text", &step.text),
        ];
        blocks.retain(|(.., streamed)| !streamed.is_empty());
        for (index, (name, arguments)) in step.calls.iter().enumerate() {
            let block = json!({"type": "tool_use", "id": self.call_id(index), "name": name, "input": {}});
            blocks.push((block, "input_json_delta", "partial_json", arguments));
        }

        self.emit(
            json!({"type": "message_start", "message": {"usage": {"input_tokens": self.input, "output_tokens": 1}}}),
        );
        for (index, (block, kind, key, streamed)) in blocks.into_iter().enumerate() {
            let delta = |kind: &str, key: &str, piece: &str| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}});
            self.emit(json!({"type": "content_block_start", "index": index, "content_block": block}));
            self.halves(streamed, |piece| delta(kind, key, piece));
            if key == "thinking" {
                self.emit(delta("signature_delta", "signature", &format!("signed:{streamed}")));
            }
            self.emit(json!({"type": "content_block_stop", "index": index}));
        }
        let reason = self.stop_reason(["max_tokens", "tool_use", "end_turn"]);
        self.emit(
            json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": self.output}}),
        );
        self.emit(json!({"type": "message_stop"}));
    }

    fn ollama(&mut self) {
        let step = self.step;
        self.halves(&step.reasoning, |piece| json!({"message": {"content": "", "thinking": piece}, "done": false}));
        self.halves(&step.text, |piece| json!({"message": {"content": piece}, "done": false}));
        for (name, arguments) in &step.calls {
            let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments.as_str()));
            self.middle = self.events.len();
            self.emit(json!({"message": {"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}, "done": false}));
        }
        let reason = self.stop_reason(["length", "stop", "stop"]);
        self.emit(
            json!({"done": true, "done_reason": reason, "prompt_eval_count": self.input, "eval_count": self.output}),
        );
    }
}
