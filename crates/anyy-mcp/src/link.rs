//! Keeping one server connected.
//!
//! Nothing here runs on a timer: a server that is down is tried again when it is next wanted, once its pause is over.

use std::sync::Arc;
use std::time::Duration;

use anyy_net::Backoff;
use anyy_runtime::{Runtime, Settings};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::client::{Connection, Failure, Log, Tasks};
use crate::target::Target;

/// How long a server may take to start and list its tools.
const START_LIMIT: Duration = Duration::from_secs(60);

/// The pauses between attempts to start something that keeps failing.
pub fn pauses() -> Backoff {
    Backoff::new(Duration::from_millis(250), Duration::from_secs(15))
}

#[derive(Clone, Default)]
pub enum Phase {
    #[default]
    Idle,
    Starting(Instant),
    Ready(Arc<Connection>),
    Down(Failure, Instant),
}

/// One server's connection, or the lack of one. All sessions share it.
pub struct Link {
    state: Mutex<State>,
    settled: Notify,
    pub log: Arc<Log>,
}

struct State {
    target: Option<Target>,
    phase: Phase,
    attempt: Option<AbortOnDropHandle<()>>,
    pauses: Backoff,
    /// The last attempt ran out of time, so turns do not wait for the next.
    hung: bool,
}

impl Default for Link {
    fn default() -> Self {
        let state = State { target: None, phase: Phase::Idle, attempt: None, pauses: pauses(), hung: false };
        Self { state: Mutex::new(state), settled: Notify::new(), log: Arc::default() }
    }
}

impl State {
    fn phase(&mut self) -> &Phase {
        if matches!(&self.phase, Phase::Ready(connection) if connection.is_closed()) {
            self.phase = Phase::Idle;
        }
        &self.phase
    }
}

impl Link {
    pub fn phase(&self) -> Phase {
        self.state.lock().phase().clone()
    }

    /// The live connection, if it is to this very target.
    pub fn connected_to(&self, target: &Target) -> Option<Arc<Connection>> {
        let mut state = self.state.lock();
        let same = state.target.as_ref() == Some(target);
        match state.phase() {
            Phase::Ready(connection) if same => Some(connection.clone()),
            _ => None,
        }
    }

    /// Lets go of the connection. Calls that are under way keep it until they end.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        (state.target, state.phase, state.attempt) = (None, Phase::Idle, None);
        self.settled.notify_waiters();
    }

    /// Gives up a connection that has failed, unless another has already taken its place.
    pub fn retire(&self, failed: &Arc<Connection>) {
        let mut state = self.state.lock();
        if matches!(&state.phase, Phase::Ready(current) if Arc::ptr_eq(current, failed)) {
            state.phase = Phase::Idle;
        }
    }

    /// Starts the server, unless it is running, starting, or in its pause after a failure.
    pub fn start(self: &Arc<Self>, target: anyhow::Result<Target>, runtime: &Runtime, settings: &Arc<Settings>) {
        let mut state = self.state.lock();
        let target = match target {
            Ok(target) => target,
            Err(missing) => {
                // A variable that only another client has is no reason to stop what that client started.
                if matches!(state.phase(), Phase::Idle | Phase::Down(..)) {
                    state.phase = Phase::Down(Failure::not_sent(missing), Instant::now());
                }
                return;
            }
        };
        if state.target.as_ref() != Some(&target) {
            (state.target, state.pauses, state.hung) = (Some(target.clone()), pauses(), false);
        } else if match state.phase() {
            Phase::Idle => false,
            Phase::Down(_, retry_at) => Instant::now() < *retry_at,
            Phase::Starting(_) | Phase::Ready(_) => true,
        } {
            return;
        }
        let (link, runtime, settings) = (self.clone(), runtime.clone(), settings.clone());
        state.phase = Phase::Starting(Instant::now());
        state.attempt = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let opened = timeout(START_LIMIT, open(&target, &link.log, &runtime, &settings)).await;
            link.settle(opened.ok());
        })));
    }

    fn settle(&self, opened: Option<Result<Connection, Failure>>) {
        let mut state = self.state.lock();
        if state.attempt.as_ref().is_none_or(|attempt| attempt.abort_handle().id() != tokio::task::id()) {
            return;
        }
        state.hung = opened.is_none();
        let too_slow = || Err(Failure::not_sent(format!("it did not start within {} s", START_LIMIT.as_secs())));
        state.phase = match opened.unwrap_or_else(too_slow) {
            Ok(connection) => {
                state.pauses.reset();
                Phase::Ready(Arc::new(connection))
            }
            Err(failure) => Phase::Down(failure, Instant::now() + state.pauses.next_delay()),
        };
        self.settled.notify_waiters();
    }

    /// Waits for the connection, with its tools up to date. `patience` counts from the server's start, so that only
    /// the first turn waits for a slow one.
    pub async fn wait(self: &Arc<Self>, patience: Option<Duration>) -> Result<Arc<Connection>, Failure> {
        loop {
            let settled = self.settled.notified();
            let (phase, hung) = {
                let state = self.state.lock();
                (state.phase.clone(), state.hung)
            };
            match (phase, patience) {
                (Phase::Ready(connection), _) => return self.refreshed(connection, patience).await,
                (Phase::Down(failure, _), _) => return Err(failure),
                (Phase::Idle, _) => return Err(Failure::not_sent("it was stopped")),
                (Phase::Starting(_), None) => settled.await,
                (Phase::Starting(_), Some(_)) if hung => {
                    return Err(Failure::not_sent("it hung while starting, and is being tried again"));
                }
                (Phase::Starting(since), Some(patience)) => timeout_at(since + patience, settled)
                    .await
                    .map_err(|_| Failure::not_sent("it is still starting, and joins a later turn"))?,
            }
        }
    }

    async fn refreshed(
        self: &Arc<Self>,
        connection: Arc<Connection>,
        patience: Option<Duration>,
    ) -> Result<Arc<Connection>, Failure> {
        if connection.is_stale() {
            // A task of its own, so that the listing goes on when this caller stops waiting.
            let (link, stale) = (self.clone(), connection.clone());
            let listing = tokio::spawn(async move { stale.refresh().await.inspect_err(|_| link.retire(&stale)) });
            if let Ok(Ok(Err(failure))) = timeout(patience.unwrap_or(START_LIMIT), listing).await {
                return Err(failure);
            }
        }
        Ok(connection)
    }
}

/// Makes one connection.
pub async fn open(
    target: &Target,
    log: &Arc<Log>,
    runtime: &Runtime,
    settings: &Settings,
) -> Result<Connection, Failure> {
    let endpoint = target.endpoint(runtime, settings).await.map_err(Failure::not_sent)?;
    let opened = Connection::open(&endpoint, log, &runtime.state::<Tasks>()).await;
    opened.map_err(|failure| target.advise(failure, runtime, settings))
}
