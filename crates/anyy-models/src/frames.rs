//! Splits a response into JSON events.
//!
//! One reader takes server-sent events, JSON lines and a single JSON document, because servers do not reliably send
//! the framing that was asked for or that their content type names. It also does without blank lines between events.

use serde_json::Value;

const MAX_EVENT_BYTES: usize = 32 << 20;

#[derive(Debug, PartialEq)]
pub(crate) enum Frame {
    Event(Value),
    /// The `[DONE]` marker.
    Done,
}

#[derive(Default)]
pub(crate) struct Frames {
    line: Vec<u8>,
    /// The lines so far of an event that has several.
    event: String,
    event_is_sse: bool,
    after_cr: bool,
    /// The first line that was not understood, for the error if nothing better comes.
    pub stray: String,
}

impl Frames {
    /// The events that `bytes` completes. A damaged event is an error: skipping it could drop part of an argument.
    pub fn push(&mut self, mut bytes: &[u8]) -> Result<Vec<Frame>, String> {
        let mut frames = Vec::new();
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let ends_crlf = self.after_cr && end == 0 && bytes[0] == b'\n';
            self.after_cr = bytes[end] == b'\r';
            self.line.extend_from_slice(&bytes[..end]);
            bytes = &bytes[end + 1..];
            if !ends_crlf {
                frames.extend(self.end_line()?);
            }
        }
        self.after_cr &= bytes.is_empty();
        self.line.extend_from_slice(bytes);
        if self.line.len() + self.event.len() > MAX_EVENT_BYTES {
            return Err(format!("one event is larger than {} MiB", MAX_EVENT_BYTES >> 20));
        }
        Ok(frames)
    }

    /// The last event, if no line end followed it. An unfinished one means a dropped stream, which the caller sees
    /// by the missing end of the reply.
    pub fn finish(&mut self) -> Option<Frame> {
        self.end_line().ok().flatten().or_else(|| serde_json::from_str(&self.event).ok().map(Frame::Event))
    }

    fn end_line(&mut self) -> Result<Option<Frame>, String> {
        let bytes = std::mem::take(&mut self.line);
        let line = anyy_text::decode(&bytes);
        let data = line.strip_prefix("data:");
        let payload = data.unwrap_or(&line).trim();
        let is_field = [":", "event:", "id:", "retry:"].iter().any(|field| line.starts_with(field));

        if !self.event.is_empty() {
            if self.event_is_sse && line.is_empty() {
                return parse(&std::mem::take(&mut self.event)).map_err(damaged);
            }
            if !is_field {
                self.event.extend(["\n", payload]);
            }
        } else if payload == "[DONE]" {
            return Ok(Some(Frame::Done));
        } else if payload.starts_with(['{', '[']) {
            match parse(payload) {
                Err(error) if error.is_eof() => (self.event, self.event_is_sse) = (payload.into(), data.is_some()),
                parsed => return parsed.map_err(damaged),
            }
        } else if self.stray.is_empty() && !is_field {
            self.stray = anyy_text::one_line(payload, 200);
        }
        Ok(None)
    }
}

fn parse(json: &str) -> serde_json::Result<Option<Frame>> {
    serde_json::from_str(json).map(|event| Some(Frame::Event(event)))
}

fn damaged(error: serde_json::Error) -> String {
    format!("an event is not valid JSON ({error})")
}
