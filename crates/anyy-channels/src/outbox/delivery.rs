//! Sends a chat's queue, in order and part by part.

use std::time::Duration;

use anyhow::Result;
use anyy_net::Backoff;
use anyy_runtime::{Runtime, blocking};
use anyy_store::{Json, Query};
use jiff::Timestamp;
use rusqlite::params;

use super::{Queued, buttons};
use crate::adapter::{Adapter, Fault, Text, Upload};
use crate::address::Address;
use crate::document::Document;
use crate::hub::{self, Channel};
use crate::lanes;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// More than a day of trying. After that, one message must stop holding up the rest of its chat.
const MOST_ATTEMPTS: u32 = 2000;
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(86_400);

pub fn wake(runtime: &Runtime, chat: Address) {
    lanes::wake(runtime, format!("sending to {chat}"), move |runtime| drain(runtime, chat.clone()));
}

async fn drain(runtime: Runtime, chat: Address) -> Result<()> {
    while let Some(message) = runtime.store().read(|db| Queued::first(db, &chat))? {
        if !runtime.config().channels.contains_key(&chat.channel) {
            super::fail(&runtime, &message, "its channel was removed")?;
            continue;
        }
        // Whatever starts the channel wakes this lane again.
        let Some(channel) = hub::channel(&runtime, &chat.channel) else { break };
        let Some(adapter) = channel.adapter.as_deref().filter(|_| !channel.stopped.is_cancelled()) else { break };
        let has_buttons = !message.body.answers.is_empty();
        Delivery { runtime: &runtime, channel: &channel, adapter, message }.run().await?;
        if has_buttons {
            buttons::tidy(&runtime);
        }
    }
    Ok(())
}

struct Delivery<'a> {
    runtime: &'a Runtime,
    channel: &'a Channel,
    adapter: &'a dyn Adapter,
    message: Queued,
}

impl Delivery<'_> {
    /// Goes on until the message is sent, has failed, or its channel has stopped. A request is never dropped
    /// halfway, as it might then have to be repeated.
    async fn run(mut self) -> Result<()> {
        let texts = self.adapter.parts(&self.message.body.text);
        let total = texts.len() + self.message.body.artifacts.len();
        let mut backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
        let (mut plain, mut moved) = (false, false);
        while self.message.message_ids.len() < total && self.rate_limit_ends().await && self.is_still_wanted()? {
            let index = self.message.message_ids.len();
            match self.send_part(&texts, index, plain).await {
                Ok(message_id) => {
                    self.record_part(message_id, index + 1 == total)?;
                    backoff.reset();
                    plain = false;
                }
                Err(Fault::Rejected(_)) if !plain => plain = true,
                Err(Fault::Moved(chat)) if !std::mem::replace(&mut moved, true) => {
                    self.message.address.place.chat = chat
                }
                Err(fault)
                    if matches!(fault, Fault::Rejected(_) | Fault::Moved(_))
                        || self.message.attempts >= MOST_ATTEMPTS =>
                {
                    let part = if total > 1 { format!("part {} of {total}: ", index + 1) } else { String::new() };
                    self.record_failure(&fault)?;
                    return super::fail(self.runtime, &self.message, &format!("{part}{fault}"));
                }
                Err(fault) => {
                    self.record_failure(&fault)?;
                    tokio::select! {
                        () = tokio::time::sleep(backoff.next_delay()) => {}
                        () = self.channel.connected.notified() => {}
                        () = self.channel.stopped.cancelled() => {}
                    }
                }
            }
        }
        // Left queued, it would be taken up for ever. It has more ids than parts if its channel's platform changed.
        match self.message.message_ids.len() >= total && self.is_still_wanted()? {
            true => super::fail(self.runtime, &self.message, "there is nothing in it to send"),
            false => Ok(()),
        }
    }

    /// False once its reader has been unpaired, or the request that it presents has been decided.
    fn is_still_wanted(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM outbox WHERE id = ? AND status = 'queued'";
        Ok(!super::withdraw_if_decided(self.runtime, &self.message)?
            && self.runtime.store().read(|db| db.any(sql, [&self.message.id]))?)
    }

    /// Waits out a rate limit, which may date from before a restart. False if the channel has stopped.
    async fn rate_limit_ends(&self) -> bool {
        let left = u64::try_from(self.message.not_before - Timestamp::now().as_millisecond()).unwrap_or(0);
        if left > 0 {
            let wait = tokio::time::sleep(Duration::from_millis(left).min(LONGEST_RATE_LIMIT));
            self.channel.stopped.run_until_cancelled(wait).await;
        }
        !self.channel.stopped.is_cancelled()
    }

    /// The text comes first, with any buttons under its last part, and then the files.
    async fn send_part(&self, texts: &[Document], index: usize, plain: bool) -> Result<String, Fault> {
        let _busy = self.runtime.hold();
        let (to, nonce) = (&self.message.address.place, format!("{}-{index}", self.message.id));
        if let Some(document) = texts.get(index) {
            let buttons = if index + 1 == texts.len() { buttons::of(&self.message) } else { Vec::new() };
            return self.adapter.send_text(to, &nonce, Text { document, buttons: &buttons, plain }).await;
        }
        let (runtime, id) = (self.runtime.clone(), self.message.body.artifacts[index - texts.len()].clone());
        let file = blocking(move || {
            let artifact = runtime.artifact(&id)?;
            let bytes = std::fs::read(&artifact.path)?.into();
            Ok(Upload { name: artifact.name, media_type: artifact.media_type, bytes, plain })
        });
        let file = file.await.map_err(|error| Fault::Rejected(format!("its file cannot be read: {error:#}")))?;
        self.adapter.send_file(to, &nonce, &file).await
    }

    fn record_part(&mut self, message_id: String, is_last: bool) -> Result<()> {
        let now = self.runtime.now_ms();
        self.channel.health.lock().last_sent_at = Some(now);
        self.message.message_ids.push(message_id);
        self.message.attempts = 0;
        let sql = "UPDATE outbox SET message_ids = ?1, attempts = 0, error = NULL,
                   status = iif(?2, 'sent', status), finished_at = iif(?2, ?3, NULL) WHERE id = ?4";
        let values = params![Json(&self.message.message_ids), is_last, now, self.message.id];
        self.runtime.store().write(|tx| tx.run(sql, values))?;
        super::progressed(self.runtime);
        Ok(())
    }

    fn record_failure(&mut self, fault: &Fault) -> Result<()> {
        self.channel.health.lock().record_error(format!("cannot send: {fault}"), self.runtime.now_ms());
        self.message.attempts += 1;
        if let Fault::Limited(wait) = fault {
            let wait = wait.min(&LONGEST_RATE_LIMIT).as_millis() as i64 + 1;
            self.message.not_before = Timestamp::now().as_millisecond() + wait;
        }
        let sql = "UPDATE outbox SET attempts = ?, error = ?, not_before = ? WHERE id = ?";
        let values = params![self.message.attempts, fault.to_string(), self.message.not_before, self.message.id];
        self.runtime.store().write(|tx| tx.run(sql, values))?;
        super::progressed(self.runtime);
        Ok(())
    }
}
