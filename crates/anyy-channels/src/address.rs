//! Where a message goes.

use std::fmt;

use anyy_config::ChannelConfig;
use rusqlite::Row;

use crate::adapter::Place;

/// A chat or thread on a channel, written `CHANNEL:CHAT` or `CHANNEL:CHAT:THREAD`.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub channel: String,
    pub place: Place,
}

impl Address {
    pub fn new(channel: &str, chat: &str, thread: Option<&str>) -> Self {
        Self { channel: channel.to_owned(), place: Place { chat: chat.to_owned(), thread: thread.map(str::to_owned) } }
    }

    /// Reads a channel, a chat and a thread from the columns that start at `first`.
    pub fn from_row(row: &Row, first: usize) -> rusqlite::Result<Self> {
        Ok(Self { channel: row.get(first)?, place: Place { chat: row.get(first + 1)?, thread: row.get(first + 2)? } })
    }

    /// Whichever terminal or dashboard the owner has open, or opens next.
    pub fn terminal() -> Self {
        Self::new(ChannelConfig::TERMINAL, "", None)
    }

    pub fn is_terminal(&self) -> bool {
        self.channel == ChannelConfig::TERMINAL
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut pieces = text.splitn(3, ':');
        let address = Self::new(pieces.next()?, pieces.next()?, pieces.next());
        text.split(':').all(|piece| !piece.is_empty()).then_some(address)
    }

    /// The address of the whole chat, without the thread.
    pub fn chat(&self) -> Self {
        Self::new(&self.channel, &self.place.chat, None)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.channel)?;
        let pieces = Some(&self.place.chat).filter(|chat| !chat.is_empty()).into_iter().chain(&self.place.thread);
        pieces.into_iter().try_for_each(|piece| write!(f, ":{piece}"))
    }
}
