//! Getting one reply, whatever it takes: repairing the request, waiting, or asking the next model.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyy_net::Backoff;

use crate::assembly::Sink;
use crate::attempt::attempt;
use crate::failure::Failure;
use crate::{Delta, Endpoint, ErrorKind, ModelError, Notice, Reply, ToolSpec, Transcript};

/// A longer `Retry-After` is not waited out.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
/// How long a session stays with a fallback, so that each step does not sit through the same failure.
const REST: Duration = Duration::from_mins(5);

/// What goes with the history.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The model to ask, then its fallbacks.
    pub endpoints: &'a [Endpoint],
    pub system: &'a str,
    /// Passing the same `Arc` at each step spares comparing the tools.
    pub tools: &'a Arc<[ToolSpec]>,
    /// Helps providers to route a session to the machine that has it cached. May be empty.
    pub session: &'a str,
}

/// Asks for the next message, streaming it to `sink`. The caller adds it to the transcript. Dropping the future
/// cancels the request.
pub async fn complete(
    request: Request<'_>,
    transcript: &mut Transcript,
    sink: &mut (dyn FnMut(Delta<'_>) + Send),
) -> Result<Reply, ModelError> {
    let now = Instant::now();
    transcript.resting.retain(|_, until| *until > now);
    let mut endpoints: Vec<_> = request.endpoints.iter().collect();
    if !transcript.resting.is_empty() {
        endpoints.sort_by_key(|endpoint| transcript.resting.contains_key(&format!("{endpoint:?}")));
    }

    let mut errors: Vec<ModelError> = Vec::new();
    for endpoint in endpoints {
        if let Some(error) = errors.last() {
            sink(Delta::Notice(Notice::FallingBack { error, to: &endpoint.label() }));
        }
        match ask(endpoint, &request, transcript, sink).await {
            Ok(reply) => return Ok(reply),
            // Compaction cures this, and keeps the model that the user chose.
            Err(error) if error.kind == ErrorKind::Overflow => return Err(error),
            Err(error) => errors.push(error),
        }
        transcript.resting.insert(format!("{endpoint:?}"), Instant::now() + REST);
    }
    let all = errors
        .into_iter()
        .reduce(|first, next| ModelError { reason: format!("{}. Then {next}", first.reason), ..first });
    Err(all.unwrap_or_else(|| ModelError {
        kind: ErrorKind::Unavailable,
        model: "The model".into(),
        reason: "none is configured".into(),
    }))
}

/// Asks one endpoint, as often as makes sense.
async fn ask(
    endpoint: &Endpoint,
    request: &Request<'_>,
    transcript: &mut Transcript,
    sink: &mut Sink<'_>,
) -> Result<Reply, ModelError> {
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
    let (mut retries, mut warnings) = (0, Vec::new());
    loop {
        let body = transcript.encode(endpoint, request, &mut warnings);
        let mut streamed = false;
        let mut forward = |delta: Delta<'_>| {
            streamed |= matches!(delta, Delta::Text(_) | Delta::Reasoning(_));
            sink(delta);
        };
        let failure = match attempt(endpoint, body, request.tools, &mut forward).await {
            Ok(mut reply) => {
                reply.warnings.append(&mut warnings);
                reply.warnings.extend(transcript.measured(endpoint, reply.usage.input));
                reply.warnings.sort();
                reply.warnings.dedup();
                return Ok(reply);
            }
            Err(failure) => failure,
        };
        if streamed {
            sink(Delta::Reset);
        }

        let mut error = failure.to_error(endpoint);
        if (failure.blames_image && transcript.withhold_images(&error.model))
            || (failure.blames_opaque && transcript.withhold_opaque(&error.model))
        {
            continue;
        }
        if !is_passing(&failure, endpoint, retries) {
            return Err(error);
        }
        let delay = failure.retry_after.unwrap_or_else(|| match failure.kind {
            // Rate limits count by the minute, so quick retries would only use up the attempts.
            ErrorKind::RateLimit => backoff.next_delay() * 8,
            _ => backoff.next_delay(),
        });
        if delay > LONGEST_WAIT {
            error.reason = format!("{}. Try again in {} min", error.reason, delay.as_secs().div_ceil(60));
            return Err(error);
        }
        sink(Delta::Notice(Notice::Retrying { error: &error, delay }));
        tokio::time::sleep(delay).await;
        retries += 1;
    }
}

fn is_passing(failure: &Failure, endpoint: &Endpoint, retries: u32) -> bool {
    retries < endpoint.retries
        && match failure.kind {
            ErrorKind::RateLimit | ErrorKind::Unavailable => true,
            // A local server would start on the whole prompt again, and be just as slow.
            ErrorKind::Timeout => retries == 0 && !endpoint.is_local(),
            _ => false,
        }
}
