//! The handle through which everything reaches the runtime, and its start and end.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use anyy_config::Profile;
use anyy_host::changes::Vault;
use anyy_store::{Store, audit};
use futures_util::future::join_all;
use parking_lot::Mutex;
use rusqlite::Connection;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::activity::Activity;
use crate::clock::Clock;
use crate::error::contain;
use crate::settings::Configuration;
use crate::{Builder, Notice};

/// A profile's runtime. Clones share it.
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub features: Builder,
    pub configuration: Configuration,
    pub clock: Clock,
    pub activity: Activity,
    profile: Profile,
    store: Store,
    vault: Arc<Vault>,
    stopping: CancellationToken,
    state: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Shared {
    pub fn open(features: Builder, profile: Profile) -> Result<Self> {
        Ok(Self {
            configuration: Configuration::load(&profile, &features)?,
            clock: Clock::from_environment()?,
            activity: Activity::default(),
            store: Store::open(&profile.database_path())?,
            vault: Arc::new(Vault::new(profile.dir().join("vault"))),
            stopping: CancellationToken::new(),
            state: Mutex::default(),
            features,
            profile,
        })
    }
}

impl Runtime {
    pub fn profile(&self) -> &Profile {
        &self.0.profile
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Where staged content, checkpoints and what undo needs are kept.
    pub fn vault(&self) -> &Arc<Vault> {
        &self.0.vault
    }

    /// This runtime's one `T`, made on first use: where a feature keeps what it holds in memory.
    pub fn state<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let found = self.0.state.lock().entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default())).clone();
        found.downcast().expect("each value is filed under its own type")
    }

    /// Queues a notice for the owner inside the caller's transaction, and returns the id of its receipt.
    pub fn notify(&self, tx: &Connection, notice: Notice) -> Result<String> {
        self.0.features.notifier.as_ref().context("nothing delivers notices")?.notify(self, tx, notice)
    }

    /// Adds to the audit log, inside the caller's transaction. Tool calls are recorded without it.
    pub fn audit(
        &self,
        tx: &Connection,
        category: &str,
        event: &str,
        session_id: Option<&str>,
        detail: Value,
    ) -> Result<()> {
        audit::append(tx, &audit::Entry { at: self.now_ms(), category, event, session_id, tool: None, detail })
    }

    /// Writes a copy of the database in which nothing is running. By the time it is restored, the work that is under
    /// way now will have been done, and must not be done again. Blocks.
    pub fn snapshot(&self, path: &std::path::Path) -> Result<()> {
        self.store().copy_to(path)?.write(|tx| {
            crate::turn::abandon_all(tx)?;
            crate::approvals::spend_all(tx)
        })
    }

    /// Recovers from a crash and starts the services.
    pub fn start(&self) -> Result<()> {
        self.0.features.on_start.iter().try_for_each(|recover| recover(self))?;
        crate::approvals::recover(self)?;
        crate::turn::recover(self)?;
        for index in 0..self.0.features.services.len() {
            tokio::spawn(self.clone().keep_running(index));
        }
        Ok(())
    }

    async fn keep_running(self, service: usize) {
        let (name, run) = &self.0.features.services[service];
        while let Some(Err(error)) = self.0.stopping.run_until_cancelled(contain(run(self.clone()))).await {
            tracing::error!("{name} failed, and starts again in ten seconds: {error:#}");
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
    }

    /// Resolves once the gateway has been asked to stop.
    pub async fn stopping(&self) {
        self.0.stopping.cancelled().await;
    }

    pub(crate) fn request_stop(&self) {
        self.0.stopping.cancel();
    }

    /// Stops the services. Running turns are left as a crash would leave them, for the next start to recover.
    pub async fn shut_down(&self) {
        self.request_stop();
        let stops = join_all(self.0.features.on_stop.iter().map(|stop| contain(stop(self.clone()))));
        for error in
            tokio::time::timeout(Duration::from_secs(5), stops).await.into_iter().flatten().filter_map(Result::err)
        {
            tracing::warn!("while stopping: {error:#}");
        }
        self.store().checkpoint().unwrap_or_else(|error| tracing::warn!("while stopping: {error:#}"));
    }
}

/// Runs blocking work on a thread of its own, so that other sessions go on.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("a fault in Anyy stopped this")?
}
