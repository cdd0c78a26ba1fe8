//! How a channel is doing, judged by its real traffic.

use serde::Serialize;

use crate::adapter::Sender;

/// How many of the latest strangers are remembered, for the owner to pair by id.
const MOST_STRANGERS: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Disabled,
    #[default]
    Connecting,
    /// The platform has delivered or answered a heartbeat on the present connection.
    Connected,
    /// The last attempt failed, and another follows.
    Down,
    /// It needs the owner: a credential is missing or was refused.
    Misconfigured,
}

/// Times are Unix milliseconds, since the channel last started.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Health {
    pub state: State,
    /// The last delivery, empty poll or heartbeat.
    pub last_heard_at: Option<i64>,
    pub last_received_at: Option<i64>,
    pub last_sent_at: Option<i64>,
    /// Kept after a recovery, so that a fault which comes and goes can be seen.
    pub last_error: Option<String>,
    pub last_error_at: Option<i64>,
    /// Where a webhook takes messages.
    pub listening_at: Option<String>,
    pub strangers: Vec<Stranger>,
}

/// Someone who wrote to the bot directly and got no answer.
#[derive(Clone, Debug, Serialize)]
pub struct Stranger {
    #[serde(flatten)]
    pub person: Sender,
    pub chat: String,
    pub at: i64,
}

impl Health {
    pub fn record_error(&mut self, error: String, now: i64) {
        (self.last_error, self.last_error_at) = (Some(error), Some(now));
    }

    pub fn record_stranger(&mut self, stranger: Stranger) {
        self.strangers.retain(|known| known.person.id != stranger.person.id);
        self.strangers.insert(0, stranger);
        self.strangers.truncate(MOST_STRANGERS);
    }
}
