//! A turn as a completion, whole or in chunks.

use std::convert::Infallible;

use axum::Json;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::MODEL;
use super::error::ApiError;
use super::request::StreamOptions;
use super::turn::{Piece, Turn};

fn envelope(turn: &Turn, object: &str) -> Value {
    let (id, created) = turn.stamp();
    json!({ "id": id, "object": object, "created": created, "model": MODEL, "choices": [] })
}

/// Only the answer, without what the model said between its calls.
pub(super) async fn whole(mut turn: Turn) -> Result<Json<Value>, ApiError> {
    let answer = loop {
        if let Piece::Answer(answer) = turn.next().await? {
            break answer;
        }
    };
    turn.delivered(&answer)?;
    let mut completion = envelope(&turn, "chat.completion");
    let message = json!({ "role": "assistant", "content": answer, "refusal": null });
    completion["choices"] = json!([{ "index": 0, "message": message, "logprobs": null, "finish_reason": "stop" }]);
    completion["usage"] = turn.usage();
    Ok(Json(completion))
}

pub(super) fn streamed(turn: Turn, options: StreamOptions) -> impl IntoResponse {
    let chunks = Chunks { envelope: envelope(&turn, "chat.completion.chunk"), turn, options, sent: String::new() };
    let first = chunks.delta(json!({ "role": "assistant", "content": "" }), None);
    let rest = stream::unfold(Some(chunks), async |chunks| {
        let mut chunks = chunks?;
        let (data, goes_on) = chunks.next().await.unwrap_or_else(|error| (vec![error.body().to_string()], false));
        Some((stream::iter(data), goes_on.then_some(chunks)))
    });
    let data = stream::iter([first]).chain(rest.flatten()).chain(stream::iter(["[DONE]".to_owned()]));
    // A tool can run for minutes without a word, and proxies close a silent connection.
    Sse::new(data.map(|data| Ok::<_, Infallible>(Event::default().data(data)))).keep_alive(KeepAlive::new())
}

struct Chunks {
    turn: Turn,
    envelope: Value,
    options: StreamOptions,
    sent: String,
}

impl Chunks {
    /// The next chunks, and whether more follow.
    async fn next(&mut self) -> Result<(Vec<String>, bool), ApiError> {
        let delta = match self.turn.next().await? {
            Piece::Text(text) if text.is_empty() => return Ok((Vec::new(), true)),
            Piece::Text(text) => {
                self.sent.push_str(&text);
                json!({ "content": text })
            }
            Piece::Reasoning(text) => json!({ "reasoning_content": text }),
            Piece::Answer(_) => {
                self.turn.delivered(&self.sent)?;
                let mut last = vec![self.delta(json!({}), Some("stop"))];
                last.extend(self.options.include_usage.then(|| self.chunk("usage", self.turn.usage())));
                return Ok((last, false));
            }
        };
        Ok((vec![self.delta(delta, None)], true))
    }

    fn delta(&self, delta: Value, finish_reason: Option<&str>) -> String {
        self.chunk("choices", json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]))
    }

    fn chunk(&self, member: &str, value: Value) -> String {
        let mut chunk = self.envelope.clone();
        chunk[member] = value;
        chunk.to_string()
    }
}
