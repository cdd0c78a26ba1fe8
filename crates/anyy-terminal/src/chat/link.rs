//! The chat's connection to the gateway, which is made again if the gateway has gone.

use anyhow::{Context, Result};
use anyy_client::{Client, Item, Stream};
use anyy_config::Profile;
use anyy_protocol::{Event, EventKind};
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub struct Link {
    client: Client,
    profile: Option<Profile>,
    session_id: Option<String>,
    /// The one source of the session's events. `None` once it has ended.
    events: Option<Stream>,
    wants_notices: bool,
    notices: Option<Stream>,
    requests: FuturesUnordered<LocalBoxFuture<'static, (Purpose, Result<Value>)>>,
}

/// Why a request was made without waiting for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Work,
    Model,
    Tools,
    Skills,
}

pub enum News {
    Event(Box<Event>),
    Notice(String),
    Reply(Purpose, Result<Value>),
    /// The events have ended: with the followed request's result, or because the gateway has gone.
    Ended(Result<Value>),
}

impl Link {
    pub fn new(client: Client, profile: Option<Profile>) -> Self {
        let (session_id, events, notices, requests) = Default::default();
        Self { client, profile, session_id, events, wants_notices: false, notices, requests }
    }

    /// A link whose events are those of one request.
    pub fn following(client: Client, request: Stream) -> Self {
        Self { events: Some(request), ..Self::new(client, None) }
    }

    pub fn is_idle(&self) -> bool {
        self.requests.is_empty()
    }

    /// Takes this session's events from now on.
    pub async fn watch(&mut self, session_id: Option<String>) -> Result<()> {
        self.session_id = session_id;
        let sessions: Vec<_> = self.session_id.iter().map(String::as_str).chain([""]).collect();
        let mut events = self.client.stream("events.watch", json!({ "sessions": sessions }))?;
        // The first event only says that none will be missed from here on.
        if let Item::Done(outcome) = events.next().await {
            outcome?;
        }
        self.events = Some(events);
        Ok(())
    }

    /// Takes the owner's notices, which then count as delivered.
    pub fn watch_notices(&mut self) -> Result<()> {
        self.wants_notices = true;
        self.notices = Some(self.client.stream("notifications.watch", ())?);
        Ok(())
    }

    pub async fn client(&mut self) -> Result<&Client> {
        if self.events.is_none() {
            self.client = Client::connect(self.profile.as_ref().context("the gateway stopped")?).await?;
            self.watch(self.session_id.clone()).await?;
            if self.wants_notices {
                self.watch_notices()?;
            }
        }
        Ok(&self.client)
    }

    pub async fn call<R: DeserializeOwned>(&mut self, method: &str, params: impl Serialize) -> Result<R> {
        self.client().await?.call(method, params).await
    }

    /// Makes a request whose reply comes as [`News::Reply`].
    pub async fn start(&mut self, purpose: Purpose, method: &str, params: impl Serialize) -> Result<()> {
        let request = self.client().await?.stream(method, params)?;
        self.requests.push(Box::pin(async move { (purpose, request.finish(drop).await) }));
        Ok(())
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> News {
        loop {
            tokio::select! {
                biased;
                item = next_of(&mut self.events) => return match item {
                    Item::Event(event) => News::Event(event),
                    Item::Done(outcome) => News::Ended(outcome),
                },
                item = next_of(&mut self.notices) => {
                    if let Item::Event(event) = item && let EventKind::Notification { text, .. } = event.kind {
                        return News::Notice(text);
                    }
                }
                Some((purpose, outcome)) = self.requests.next() => return News::Reply(purpose, outcome),
            }
        }
    }
}

async fn next_of(slot: &mut Option<Stream>) -> Item {
    let Some(stream) = slot else { return std::future::pending().await };
    let item = stream.next().await;
    if matches!(item, Item::Done(_)) {
        *slot = None;
    }
    item
}
