//! Posting spans to a collector. No turn ever waits for this.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, anyhow};
use anyy_net::Backoff;
use anyy_runtime::Runtime;
use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use tokio::sync::Notify;

use super::otlp::{self, Span};

/// With this many spans waiting, new ones are dropped.
const CAPACITY: usize = 2048;
const BATCH: usize = 128;
/// How long spans gather before they are sent.
const GATHERING: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS: u32 = 4;

/// Spans stay here until they have been sent, so that those in flight when the gateway stops are flushed too.
#[derive(Default)]
pub(super) struct Queue {
    spans: Mutex<VecDeque<Span>>,
    added: Notify,
}

impl Queue {
    pub fn add(&self, finished: Vec<Span>) {
        if !finished.is_empty() {
            let mut spans = self.spans.lock();
            let room = CAPACITY - spans.len();
            spans.extend(finished.into_iter().take(room));
            self.added.notify_one();
        }
    }

    fn oldest(&self) -> Option<Vec<Span>> {
        Some(self.spans.lock().iter().take(BATCH).cloned().collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
    }
}

pub(super) async fn keep_sending(runtime: &Runtime) {
    let queue = runtime.state::<Queue>();
    loop {
        if let Err(error) = send_all(runtime, ATTEMPTS).await {
            tracing::warn!("{error:#}");
        }
        queue.added.notified().await;
        tokio::time::sleep(GATHERING).await;
    }
}

pub(super) async fn flush(runtime: Runtime) -> Result<()> {
    send_all(&runtime, 1).await
}

async fn send_all(runtime: &Runtime, attempts: u32) -> Result<()> {
    let queue = runtime.state::<Queue>();
    let mut outcome = Ok(());
    while let Some(batch) = queue.oldest() {
        let count = batch.len();
        let sent = send(runtime, batch, attempts).await;
        let mut spans = queue.spans.lock();
        let sent_now = count.min(spans.len());
        spans.drain(..sent_now);
        outcome = outcome.and(sent.map_err(|error| error.context("spans for tracing.endpoint were dropped")));
    }
    outcome
}

async fn send(runtime: &Runtime, spans: Vec<Span>, attempts: u32) -> Result<()> {
    let settings = runtime.settings();
    let config = &settings.config.tracing;
    let Some(url) = config.url() else { return Ok(()) };
    let body = otlp::request(config.service_name.as_deref().unwrap_or("anyy"), spans);
    let mut backoff = Backoff::new(Duration::from_millis(500), TIMEOUT);
    let mut left = attempts;
    loop {
        let mut request = anyy_net::client().post(url.clone()).header(CONTENT_TYPE, "application/x-protobuf");
        for (name, value) in &config.headers {
            request = request.header(name, value.resolve(&settings.secrets)?);
        }
        let (error, may_pass, pause) = match request.timeout(TIMEOUT).body(body.clone()).send().await {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) => (
                anyhow!("the collector answered {}", response.status()),
                // The statuses after which OTLP allows another try.
                matches!(response.status().as_u16(), 429 | 502..=504),
                anyy_net::retry_after(response.headers()),
            ),
            Err(error) => {
                let may_pass = !error.is_builder();
                (anyhow!(anyy_net::describe(error)), may_pass, None)
            }
        };
        left -= 1;
        if left == 0 || !may_pass {
            return Err(error);
        }
        tokio::time::sleep(pause.map_or_else(|| backoff.next_delay(), |asked| asked.min(6 * TIMEOUT))).await;
    }
}
