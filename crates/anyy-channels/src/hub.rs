//! The channels that are running, kept in step with the configuration.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use anyy_config::{ChannelConfig, Secrets};
use anyy_net::Backoff;
use anyy_runtime::Runtime;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::adapter::{Adapter, Fault};
use crate::health::{Health, State};
use crate::inbox::{self, Door};
use crate::{outbox, platforms};

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// At this pace, a day has fewer than the 1,000 new sessions that Discord allows.
const LONGEST_RETRY: Duration = Duration::from_secs(120);
/// A connection that lasted this long was sound, whatever ended it.
const SETTLED: Duration = Duration::from_secs(120);
/// The wait after credentials were refused. An edit to them takes effect at once.
const RETRY_WHEN_REFUSED: Duration = Duration::from_secs(300);

/// One configured channel, from its start until its configuration or secrets change.
pub struct Channel {
    pub name: String,
    pub config: ChannelConfig,
    /// `None` while it is disabled or lacks a secret.
    pub adapter: Option<Arc<dyn Adapter>>,
    pub health: Mutex<Health>,
    /// Notified when it connects, so that sends need not sit out their wait.
    pub connected: Notify,
    pub stopped: CancellationToken,
    secrets: Vec<Option<String>>,
}

#[derive(Default)]
struct Hub(Mutex<BTreeMap<String, Arc<Channel>>>);

pub fn channel(runtime: &Runtime, name: &str) -> Option<Arc<Channel>> {
    runtime.state::<Hub>().0.lock().get(name).cloned()
}

/// The adapter of a channel that is running.
pub fn adapter(runtime: &Runtime, name: &str) -> Option<Arc<dyn Adapter>> {
    channel(runtime, name)?.adapter.clone()
}

pub fn channels(runtime: &Runtime) -> Vec<Arc<Channel>> {
    runtime.state::<Hub>().0.lock().values().cloned().collect()
}

/// The service that starts, restarts and stops channels as the configuration changes.
pub async fn follow_config(runtime: Runtime) -> Result<()> {
    let mut changes = runtime.watch_config();
    sync(&runtime)?;
    // Also when no channel is left, so that what was queued for one is not stranded.
    outbox::resume(&runtime)?;
    loop {
        changes.changed().await?;
        sync(&runtime)?;
    }
}

pub fn sync(runtime: &Runtime) -> Result<()> {
    let settings = runtime.settings();
    let (configs, secrets) = (&settings.config.channels, &settings.secrets);
    let hub = runtime.state::<Hub>();
    let mut running = hub.0.lock();
    let before = running.len();
    running.retain(|name, channel| {
        let same =
            configs.get(name) == Some(&channel.config) && channel.secrets == secrets_of(&channel.config, secrets);
        if !same {
            channel.stopped.cancel();
        }
        same
    });
    let changed = running.len() != before || running.len() != configs.len();
    for (name, config) in configs.iter() {
        running.entry(name.clone()).or_insert_with(|| start(runtime, name, config, secrets));
    }
    drop(running);
    if changed {
        inbox::resume(runtime)?;
        outbox::resume(runtime)?;
    }
    Ok(())
}

fn secrets_of(config: &ChannelConfig, secrets: &Secrets) -> Vec<Option<String>> {
    let url = config.url.as_ref().and_then(|url| url.resolve(secrets).ok());
    config.variables().map(|name| secrets.get(name).map(str::to_owned)).chain([url]).collect()
}

fn start(runtime: &Runtime, name: &str, config: &ChannelConfig, secrets: &Secrets) -> Arc<Channel> {
    let mut health = Health::default();
    let adapter = match config.is_enabled().then(|| platforms::adapter(config, secrets)) {
        Some(Ok(adapter)) => Some(adapter),
        Some(Err(error)) => {
            health.state = State::Misconfigured;
            health.record_error(format!("{error:#}"), runtime.now_ms());
            None
        }
        None => {
            health.state = State::Disabled;
            None
        }
    };
    let channel = Arc::new(Channel {
        name: name.to_owned(),
        config: config.clone(),
        adapter: adapter.clone(),
        health: Mutex::new(health),
        connected: Notify::new(),
        stopped: CancellationToken::new(),
        secrets: secrets_of(config, secrets),
    });
    if let Some(adapter) = adapter {
        let (resident, runtime, channel) = (runtime.stay_resident(), runtime.clone(), channel.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = keep_listening(&runtime, &channel, &*adapter) => {}
                () = channel.stopped.cancelled() => {}
                () = runtime.stopping() => {}
            }
            drop(resident);
        });
    }
    channel
}

/// Opens one connection after another. It never gives up.
async fn keep_listening(runtime: &Runtime, channel: &Arc<Channel>, adapter: &dyn Adapter) {
    let door = Arc::new(Door::new(runtime.clone(), channel.clone()));
    let mut backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
    loop {
        let (opened, received) = (Instant::now(), channel.health.lock().last_received_at);
        let ended = adapter.listen(door.clone()).await;
        if opened.elapsed() >= SETTLED || channel.health.lock().last_received_at != received {
            backoff.reset();
        }
        let (state, wait) = match &ended {
            Ok(()) => (State::Connecting, backoff.next_delay()),
            Err(Fault::Limited(wait)) => (State::Down, backoff.next_delay().max(*wait)),
            Err(Fault::Unavailable(_) | Fault::Rejected(_) | Fault::Moved(_)) => (State::Down, backoff.next_delay()),
            Err(Fault::Unauthorized(_)) => (State::Misconfigured, RETRY_WHEN_REFUSED),
        };
        {
            let mut health = channel.health.lock();
            health.state = state;
            if let Err(fault) = ended {
                if health.last_error != Some(fault.to_string()) {
                    tracing::warn!("channel {}: {fault}", channel.name);
                }
                health.record_error(fault.to_string(), runtime.now_ms());
            }
        }
        tokio::time::sleep(wait).await;
    }
}
