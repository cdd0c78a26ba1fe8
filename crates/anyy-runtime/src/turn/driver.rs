//! The task that works through one session's turns, and the ways to start, wake and stop it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use anyhow::Result;
use anyy_protocol::{Env, EventKind, TurnEnd, TurnStatus};
use anyy_store::Query;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Turn, row};
use crate::{Runtime, approvals, children, error};

/// A turn that keeps killing the gateway is not resumed for ever.
const MAX_CRASHES: u32 = 5;

#[derive(Default)]
struct Drivers {
    slots: Mutex<HashMap<String, Slot>>,
    errands: Mutex<Vec<Weak<Errand>>>,
    progress: watch::Sender<()>,
}

#[derive(Default)]
struct Slot {
    running: bool,
    /// It was kicked since it last looked at the database.
    again: bool,
    stop: CancellationToken,
    /// The client's environment, which is kept only here, and only while the turn lasts.
    env: Option<Arc<Env>>,
}

/// A call outside any turn, which a stop of its session reaches too.
pub(crate) struct Errand {
    session_id: String,
    call_id: String,
    stop: CancellationToken,
}

impl Errand {
    pub fn stop(&self) -> CancellationToken {
        self.stop.clone()
    }
}

impl Runtime {
    /// Has the session's driver look at its turn. Inside a transaction, it looks once that is over.
    pub(crate) fn kick(&self, session_id: &str) {
        let drivers = self.state::<Drivers>();
        let mut slots = drivers.slots.lock();
        let slot = slots.entry(session_id.to_owned()).or_default();
        slot.again = true;
        if !std::mem::replace(&mut slot.running, true) {
            let (runtime, session_id, busy) = (self.clone(), session_id.to_owned(), self.hold());
            tokio::spawn(async move {
                runtime.drive(&session_id).await;
                drop(busy);
            });
        }
    }

    /// Gives a client's environment to a turn that was kicked in this transaction.
    pub(crate) fn lend_env(&self, session_id: &str, env: Option<Arc<Env>>) {
        if let Some(slot) = self.state::<Drivers>().slots.lock().get_mut(session_id) {
            slot.env = env.or(slot.env.take());
        }
    }

    pub(crate) fn env_of(&self, session_id: &str) -> Option<Arc<Env>> {
        self.state::<Drivers>().slots.lock().get(session_id)?.env.clone()
    }

    /// Sets a waiting turn going again, with the turns that wait for it in their turn.
    pub(crate) fn wake(&self, tx: &Connection, session_id: &str, env: Option<Arc<Env>>) -> Result<()> {
        for id in children::waiting_line(tx, session_id)? {
            if tx.run("UPDATE turns SET waiting = 0 WHERE session_id = ? AND waiting", [&id])? > 0 {
                self.kick(&id);
                self.lend_env(&id, env.clone());
            }
        }
        Ok(())
    }

    /// Stops what the session is doing, and all its children. False if nothing was going on.
    pub fn stop_turn(&self, tx: &Connection, session_id: &str) -> Result<bool> {
        let mut stopped = children::cancel_descendants(self, tx, session_id)?;
        if self.halt(tx, session_id)? {
            stopped = true;
        } else {
            // A child between two turns has no turn whose end could report it.
            let end = TurnEnd::new(TurnStatus::Cancelled, "It was stopped.");
            stopped |= children::finish(self, tx, session_id, &end)?;
        }
        Ok(self.stop_errands(session_id, None) || stopped)
    }

    /// Stops one session's turn. False if it has none.
    pub(crate) fn halt(&self, tx: &Connection, session_id: &str) -> Result<bool> {
        let has_turn = row::mark_stopped(tx, session_id)?;
        if has_turn {
            self.kick(session_id);
            self.state::<Drivers>().slots.lock().get(session_id).inspect(|slot| slot.stop.cancel());
        }
        Ok(has_turn)
    }

    pub(crate) fn begin_errand(&self, session_id: &str, call_id: &str) -> Arc<Errand> {
        let (session_id, call_id, drivers) = (session_id.to_owned(), call_id.to_owned(), self.state::<Drivers>());
        let errand = Arc::new(Errand { session_id, call_id, stop: CancellationToken::new() });
        let mut errands = drivers.errands.lock();
        errands.retain(|other| other.strong_count() > 0);
        errands.push(Arc::downgrade(&errand));
        errand
    }

    /// Stops a session's calls outside a turn, or just one of them. False if there is none.
    pub(crate) fn stop_errands(&self, session_id: &str, call_id: Option<&str>) -> bool {
        let mut errands: Vec<_> = self.state::<Drivers>().errands.lock().iter().filter_map(Weak::upgrade).collect();
        errands.retain(|errand| errand.session_id == session_id && call_id.is_none_or(|id| id == errand.call_id));
        errands.iter().for_each(|errand| errand.stop.cancel());
        !errands.is_empty()
    }

    /// Changes when a child ends or waits, or a running tool's question is answered.
    pub(crate) fn progress(&self) -> watch::Receiver<()> {
        self.state::<Drivers>().progress.subscribe()
    }

    pub(crate) fn signal_progress(&self) {
        self.state::<Drivers>().progress.send_replace(());
    }

    async fn drive(&self, session_id: &str) {
        let drivers = self.state::<Drivers>();
        loop {
            // The token comes before the row, so that a stop is seen in one or the other.
            let stop = CancellationToken::new();
            if let Some(slot) = drivers.slots.lock().get_mut(session_id) {
                (slot.again, slot.stop) = (false, stop.clone());
            }
            let worked = match self.store().read(|db| row::load(db, session_id)) {
                Ok(Some(row)) if !row.waiting => match error::contain(Turn::run(self, session_id, row, stop)).await {
                    Ok(()) => continue,
                    Err(error) => Err(error),
                },
                other => other.map(|row| row.is_some()),
            };
            // Not even the turn's end could be stored. Its row stays, for the next message or start to take up.
            let has_turn = worked.unwrap_or_else(|error| {
                tracing::error!("session {session_id}: {error:#}");
                let end = TurnEnd { last_input: i64::MAX, ..TurnEnd::new(TurnStatus::Failed, format!("{error:#}")) };
                self.emit(session_id, EventKind::TurnEnd(end));
                true
            });
            let mut slots = drivers.slots.lock();
            match slots.get_mut(session_id) {
                Some(slot) if slot.again => continue,
                Some(slot) if has_turn && slot.env.is_some() => slot.running = false,
                _ => drop(slots.remove(session_id)),
            }
            break;
        }
        crate::chores::run_if_due(self);
    }
}

/// Takes up the turns that were running when the last gateway died. Those whose client died with it are ended.
pub(crate) fn recover(runtime: &Runtime) -> Result<()> {
    let store = runtime.store();
    if !store.read(|db| db.any("SELECT 1 FROM turns WHERE NOT waiting", []))? {
        return Ok(());
    }
    store.write(|tx| {
        children::release_orphans(runtime, tx)?;
        for id in tx.values::<String>("SELECT session_id FROM turns WHERE NOT waiting", [])? {
            let Some(row::Row { mut state, stopped_at_input, .. }) = row::load(tx, &id)? else { continue };
            state.crashes += 1;
            // An answer that the owner has given, or children's work, is not thrown away.
            if !state.options.resumes && (approvals::has_answer(tx, &id)? || children::are_awaited(tx, &id)?) {
                (state.options.resumes, state.options.announces) = (true, true);
            }
            state.abandoned = stopped_at_input.is_some() || !state.options.resumes || state.crashes > MAX_CRASHES;
            if state.abandoned {
                row::mark_stopped(tx, &id)?;
            }
            state.save(tx, &id)?;
            runtime.kick(&id);
        }
        Ok(())
    })
}
