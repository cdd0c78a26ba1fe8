//! One request to one endpoint.

use std::time::Duration;

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE};
use tokio::time::{Instant, timeout, timeout_at};

use crate::assembly::{Assembly, MAX_CALLS, Sink};
use crate::failure::Failure;
use crate::frames::{Frame, Frames};
use crate::wire::{Format, format};
use crate::{Delta, Endpoint, ErrorKind, Notice, Reply, Stop, ToolSpec};

const NOTICE_EVERY: Duration = Duration::from_secs(5);
/// After the stop reason, only the token counts are still to come.
const USAGE_WAIT: Duration = Duration::from_secs(3);
/// A connection is used again only if its body was read to the end, which follows the last event at once.
const DRAIN_WAIT: Duration = Duration::from_millis(50);
/// Each token costs a few hundred bytes of framing, so this is far above any output limit.
const MAX_STREAM_BYTES: usize = 256 << 20;

/// Sends `body` and reads the reply.
pub(crate) async fn attempt<'a>(
    endpoint: &Endpoint,
    body: Bytes,
    tools: &'a [ToolSpec],
    sink: &'a mut Sink<'a>,
) -> Result<Reply, Failure> {
    let format = format(endpoint.provider);
    let model = endpoint.label();
    let mut assembly = Assembly::new(tools, sink);
    let mut silence = Silence::new(&model, endpoint.first_token_timeout, "model.first_token_timeout_s");

    // A compressing proxy would hold tokens back.
    let request = endpoint.request(Method::POST, format.path()).header(ACCEPT_ENCODING, "identity");
    let sending = request.header(CONTENT_TYPE, "application/json").body(body).send();
    let mut response = silence.wait(sending, assembly.sink).await?.map_err(|error| Failure::unsent(endpoint, error))?;
    if !response.status().is_success() {
        return Err(Failure::from_response(response).await);
    }

    let (mut frames, mut received, mut broken) = (Frames::default(), 0, None);
    while !assembly.ended {
        let chunk = match assembly.stop {
            Some(_) => timeout(USAGE_WAIT, response.chunk()).await.unwrap_or(Ok(None)),
            None => silence.wait(response.chunk(), assembly.sink).await?,
        };
        let Ok(Some(chunk)) = chunk else {
            broken = chunk.err().map(anyy_net::describe);
            read(frames.finish(), format, &mut assembly)?;
            break;
        };
        received += chunk.len();
        if received > MAX_STREAM_BYTES {
            return Err(Failure::new(ErrorKind::BadReply, format!("it is larger than {} MiB", MAX_STREAM_BYTES >> 20)));
        }
        let events = frames.push(&chunk).map_err(|reason| Failure::new(ErrorKind::Unavailable, reason))?;
        read(events, format, &mut assembly)?;
        if assembly.has_begun() {
            silence = Silence::new(&model, endpoint.idle_timeout, "model.idle_timeout_s");
        }
    }
    if !assembly.ended && assembly.stop.is_none() {
        return Err(match broken {
            Some(cause) => Failure::new(ErrorKind::Unavailable, format!("the stream broke: {cause}")),
            None if !assembly.has_begun() && !frames.stray.is_empty() => {
                Failure::new(ErrorKind::BadReply, format!("it starts `{}`; check model.base_url", frames.stray))
            }
            None => Failure::new(ErrorKind::Unavailable, "the stream ended before the reply did"),
        });
    }
    let _ = timeout(DRAIN_WAIT, async { while let Ok(Some(_)) = response.chunk().await {} }).await;

    let (usage, stop) = (assembly.usage, assembly.stop.unwrap_or(Stop::Done));
    let (message, calls_from_text) = assembly.finish(&model);
    let warning = "The model wrote a tool call as text. Check that the server's chat template supports tools.";
    let warnings = Vec::from_iter(calls_from_text.then(|| warning.into()));
    Ok(Reply { message, usage, model, stop, warnings })
}

fn read(frames: impl IntoIterator<Item = Frame>, format: &dyn Format, assembly: &mut Assembly) -> Result<(), Failure> {
    for frame in frames {
        match frame {
            Frame::Done => assembly.ended = true,
            Frame::Event(event) if Failure::is_error_event(&event) => return Err(Failure::classify(None, &event)),
            Frame::Event(event) => format.read(&event, assembly),
        }
        if let Some(error) = &assembly.error {
            return Err(Failure::classify(None, error));
        }
        if assembly.call_count() > MAX_CALLS {
            return Err(Failure::new(ErrorKind::BadReply, format!("it has more than {MAX_CALLS} tool calls")));
        }
    }
    Ok(())
}

/// A stretch without output, which is reported as it grows and has a limit.
struct Silence<'a> {
    model: &'a str,
    start: Instant,
    next_notice: Duration,
    limit: Duration,
    setting: &'static str,
}

impl<'a> Silence<'a> {
    fn new(model: &'a str, limit: Duration, setting: &'static str) -> Self {
        Self { model, start: Instant::now(), next_notice: NOTICE_EVERY, limit, setting }
    }

    async fn wait<T>(&mut self, future: impl Future<Output = T>, sink: &mut Sink<'_>) -> Result<T, Failure> {
        let mut future = std::pin::pin!(future);
        loop {
            if let Ok(output) = timeout_at(self.start + self.next_notice.min(self.limit), &mut future).await {
                return Ok(output);
            }
            if self.next_notice >= self.limit {
                let reason = format!("nothing came for {} s; {} sets this limit", self.limit.as_secs(), self.setting);
                return Err(Failure::new(ErrorKind::Timeout, reason));
            }
            sink(Delta::Notice(Notice::Waiting { model: self.model, elapsed: self.next_notice }));
            // Less and less often, as some surfaces print each notice on a line of its own.
            self.next_notice += self.next_notice.min(Duration::from_mins(1));
        }
    }
}
