//! The two ends of a running command: what it prints, and what it is sent.

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::watch;

use super::capture::Capture;
use crate::guard::Need;

/// How much is kept of each end of a command's output.
const KEPT_BYTES: usize = 500_000;

/// Shared between a command and whoever watches it.
pub struct Console {
    pub(super) capture: Mutex<Capture>,
    pub(super) lacked: Mutex<Option<Need>>,
    pub(super) takes_input: bool,
    pub(super) input: tokio::sync::Mutex<Option<ChildStdin>>,
    printed: watch::Sender<()>,
    stop: watch::Sender<bool>,
}

/// For a command whose stdin is empty.
impl Default for Console {
    fn default() -> Self {
        Self {
            capture: Mutex::new(Capture::new(KEPT_BYTES)),
            lacked: Mutex::default(),
            takes_input: false,
            input: Default::default(),
            printed: Default::default(),
            stop: Default::default(),
        }
    }
}

impl Console {
    /// For a command that can be sent input.
    pub fn with_input() -> Self {
        Self { takes_input: true, ..Self::default() }
    }

    /// What is kept of the output from byte `offset` on, and the offset of its end.
    pub fn since(&self, offset: u64) -> (String, u64) {
        let capture = self.capture.lock();
        (capture.since(offset), capture.total())
    }

    /// The last lines of the output, in at most `bytes` bytes.
    pub fn last(&self, bytes: u64) -> String {
        self.capture.lock().last(bytes)
    }

    /// Marked as changed whenever the command prints.
    pub fn printed(&self) -> watch::Receiver<()> {
        self.printed.subscribe()
    }

    /// What the guard had refused the command when it last printed.
    pub fn lacked(&self) -> Option<Need> {
        self.lacked.lock().clone()
    }

    /// Writes to the command's stdin, waiting while its pipe is full.
    pub async fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut input = self.input.lock().await;
        input.as_mut().context("its input is closed")?.write_all(bytes).await.context("it no longer reads its input")
    }

    pub async fn close_input(&self) {
        self.input.lock().await.take();
    }

    /// Ends the command and all that it started.
    pub fn stop(&self) {
        self.stop.send_replace(true);
    }

    pub(super) fn is_stopped(&self) -> bool {
        *self.stop.borrow()
    }

    pub(super) async fn stopped(&self) {
        let _ = self.stop.subscribe().wait_for(|stop| *stop).await;
    }

    pub(super) fn print(&self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.capture.lock().push(bytes);
            self.printed.send_replace(());
        }
    }

    /// Forgets the output of an attempt that was cut short.
    pub(super) fn clear(&self) {
        *self.capture.lock() = Capture::new(KEPT_BYTES);
    }
}
