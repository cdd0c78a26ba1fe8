//! Noticing a model that goes in circles.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyy_models::ToolCall;

/// How many calls are looked back on.
const WINDOW: usize = 12;
const WARN_AT: usize = 4;
const STOP_AT: usize = 6;

pub(super) enum Verdict {
    Fine,
    Warn,
    Stop,
}

/// Counts calls that had the same arguments and the same result.
#[derive(Default)]
pub(super) struct Repetition {
    recent: VecDeque<u64>,
    /// The highest count since the last verdict.
    worst: usize,
    warned: bool,
}

impl Repetition {
    pub fn note(&mut self, call: &ToolCall, result: &str) {
        let mut hasher = DefaultHasher::new();
        (&call.name, &call.arguments, result).hash(&mut hasher);
        let hash = hasher.finish();
        self.recent.truncate(WINDOW - 1);
        self.recent.push_front(hash);
        self.worst = self.worst.max(self.recent.iter().filter(|seen| **seen == hash).count());
    }

    /// What to do after a reply's calls. A turn is never stopped without a warning first.
    pub fn verdict(&mut self) -> Verdict {
        match std::mem::take(&mut self.worst) {
            STOP_AT.. if self.warned => Verdict::Stop,
            WARN_AT.. if !std::mem::replace(&mut self.warned, true) => Verdict::Warn,
            _ => Verdict::Fine,
        }
    }
}
