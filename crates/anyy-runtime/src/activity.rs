//! Whether anything still needs the gateway.

use std::time::Duration;

use tokio::sync::watch;

use crate::Runtime;

#[derive(Default)]
pub(crate) struct Activity {
    /// Every hold, which keeps a gateway that was started on demand from leaving.
    holds: watch::Sender<usize>,
    /// The holds for work in progress, which also keep a newer binary from replacing it.
    busy: watch::Sender<usize>,
}

/// Keeps the gateway running until it is dropped.
pub struct Hold(Vec<watch::Sender<usize>>);

impl Hold {
    fn on(counts: &[&watch::Sender<usize>]) -> Self {
        counts.iter().for_each(|count| count.send_modify(|count| *count += 1));
        Self(counts.iter().copied().cloned().collect())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.iter().for_each(|count| count.send_modify(|count| *count -= 1));
    }
}

impl Runtime {
    /// For work that a restart would interrupt: a client, a turn, a background command.
    pub fn hold(&self) -> Hold {
        Hold::on(&[&self.0.activity.holds, &self.0.activity.busy])
    }

    /// For waiting that a restart would pick up again: a schedule, a connected channel.
    pub fn stay_resident(&self) -> Hold {
        Hold::on(&[&self.0.activity.holds])
    }

    pub(crate) fn busy_holds(&self) -> usize {
        *self.0.activity.busy.borrow()
    }

    pub(crate) fn watch_busy(&self) -> watch::Receiver<usize> {
        self.0.activity.busy.subscribe()
    }

    /// Resolves once there has been no hold for `period`.
    pub async fn idle_for(&self, period: Duration) {
        let mut holds = self.0.activity.holds.subscribe();
        loop {
            drop(holds.wait_for(|count| *count == 0).await);
            if tokio::time::timeout(period, holds.changed()).await.is_err() {
                return;
            }
        }
    }
}
