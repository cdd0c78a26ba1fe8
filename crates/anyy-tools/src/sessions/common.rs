//! What sessions, memory, tasks and automations have in common: who is asking, paging, and checks on text.

use anyhow::Result;
use anyy_runtime::{Audience, Call, Output, Session, ToolsetList, invalid};
use serde::{Deserialize, Serialize};

/// On whose behalf something is read or written. The default is the owner, through a command or the dashboard.
#[derive(Debug, Clone, Default)]
pub struct Actor {
    /// The shared chat that is asking. It reaches only what was made in it.
    pub room: Option<String>,
    /// The session whose model is asking.
    pub session: Option<Session>,
    /// The toolsets that this model has.
    pub toolsets: ToolsetList,
}

impl Actor {
    pub fn of(session: &Session) -> Self {
        let room = (session.audience != Audience::Owner).then(|| session.address.clone().unwrap_or(session.id.clone()));
        Self { room, session: Some(session.clone()), toolsets: ToolsetList::default() }
    }

    /// The outside text that may have had a say in what this actor writes.
    pub fn outside(&self) -> Option<String> {
        let read = self.session.as_ref().and_then(|session| session.outside.clone());
        read.or_else(|| self.room.as_ref().map(|_| "a shared chat".to_owned()))
    }

    /// The chat that this actor's reminders go to.
    pub fn address(&self) -> Option<String> {
        self.session.as_ref().and_then(|session| session.address.clone())
    }
}

/// Runs a tool's queries on a blocking thread.
pub async fn query(
    call: &Call,
    work: impl FnOnce(&anyy_runtime::Runtime, &Actor) -> Result<Output> + Send + 'static,
) -> Result<Output> {
    let (runtime, actor) = (call.runtime.clone(), Actor { toolsets: call.toolsets(), ..Actor::of(&call.session) });
    anyy_runtime::blocking(move || work(&runtime, &actor)).await
}

/// A result made of stored text. If outside text had a say in any of it, the reading session inherits that.
pub fn recall(text: String, outside: Option<String>) -> Output {
    match outside {
        Some(source) => Output::text(text).recalled(source),
        None => Output::text(text),
    }
}

/// The parameters of a method that names one thing.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Id<T> {
    pub id: T,
}

/// Which part of a list is wanted.
#[derive(Debug, Clone, Copy)]
pub struct Paging {
    pub offset: u32,
    limit: u32,
}

/// Part of a list.
#[derive(Debug, Serialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `offset` of the next part, if there is one.
    pub next_offset: Option<u32>,
}

impl Paging {
    pub fn new(offset: Option<u32>, limit: Option<u32>) -> Self {
        Self { offset: offset.unwrap_or(0), limit: limit.unwrap_or(50).clamp(1, 1000) }
    }

    /// How many rows to ask for: one more than is wanted, which shows whether the list goes on.
    pub fn rows(self) -> u32 {
        self.limit + 1
    }

    pub fn page<T>(self, mut items: Vec<T>) -> Page<T> {
        let next_offset = (items.len() > self.limit as usize).then(|| self.offset.saturating_add(self.limit));
        items.truncate(self.limit as usize);
        Page { items, next_offset }
    }
}

impl<T> Page<T> {
    /// The page for a model, an item after another.
    pub fn lines(&self, show: impl FnMut(&T) -> String, empty: &str) -> String {
        let more = self.next_offset.map(|offset| format!("(More with offset {offset}.)"));
        let lines: Vec<_> = self.items.iter().map(show).chain(more).collect();
        if lines.is_empty() { empty.to_owned() } else { lines.join("\n") }
    }
}

/// The text without space around it, unless it is empty or too long.
pub fn bounded_text(what: &str, text: &str, max_chars: usize) -> Result<String> {
    match text.trim() {
        "" => Err(invalid(format!("the {what} is empty"))),
        text if anyy_text::exceeds(text, max_chars) => {
            Err(invalid(format!("the {what} is longer than {max_chars} characters")))
        }
        text => Ok(text.replace("\r\n", "\n")),
    }
}

/// Blames the caller for an error in reading what they wrote.
pub fn misread(error: anyhow::Error) -> anyhow::Error {
    invalid(format!("{error:#}"))
}
