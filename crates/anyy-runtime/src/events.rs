//! Passing events to whoever watches.

use std::sync::Arc;

use anyy_protocol::{Event, EventKind};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::Runtime;

/// A watcher that is half this many events behind loses progress events. One this far behind is dropped.
const BACKLOG: usize = 8192;

#[derive(Default)]
struct Watchers(Mutex<Vec<Subscription>>);

struct Subscription {
    /// Empty for all sessions.
    sessions: Vec<String>,
    sender: mpsc::Sender<Arc<Event>>,
}

/// Events in the order in which they happened.
pub struct Watcher(mpsc::Receiver<Arc<Event>>);

impl Watcher {
    /// The next event, or `None` if this watcher fell too far behind. Cancel-safe.
    pub async fn next(&mut self) -> Option<Arc<Event>> {
        self.0.recv().await
    }
}

impl Runtime {
    /// Watches these sessions, or all if none is named.
    pub fn watch(&self, sessions: Vec<String>) -> Watcher {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        self.state::<Watchers>().0.lock().push(Subscription { sessions, sender });
        Watcher(receiver)
    }

    /// Whether somebody follows this session in particular.
    pub(crate) fn is_watched(&self, session_id: &str) -> bool {
        let follows = |watcher: &Subscription| watcher.sessions.iter().any(|id| id == session_id);
        self.state::<Watchers>().0.lock().iter().any(|watcher| follows(watcher) && !watcher.sender.is_closed())
    }

    pub fn emit(&self, session_id: &str, kind: EventKind) {
        self.emit_to(&[session_id], kind);
    }

    /// Emits an event of the first session, which the watchers of the others get too.
    pub(crate) fn emit_to(&self, sessions: &[impl AsRef<str>], kind: EventKind) {
        let session_id = sessions.first().map(|id| id.as_ref().to_owned()).unwrap_or_default();
        let event = Arc::new(Event { kind, session_id });
        self.state::<Watchers>().0.lock().retain(|Subscription { sessions: wanted, sender }| {
            let concerned =
                wanted.is_empty() || wanted.iter().any(|id| sessions.iter().any(|ours| ours.as_ref() == id));
            if !concerned || (event.kind.is_progress() && sender.capacity() < BACKLOG / 2) {
                return !sender.is_closed();
            }
            sender.try_send(event.clone()).is_ok()
        });
    }
}
