//! The `channels.*` and `notifications.*` methods.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use anyy_config::ChatPlatform;
use anyy_runtime::{Builder, Caller, Runtime, blocking, invalid};
use anyy_store::Query;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::adapter::Sender;
use crate::address::Address;
use crate::chats;
use crate::codes::{self, Code};
use crate::health::State;
use crate::hub::{self, Channel};
use crate::outbox::{self, Delivered, Draft, Receipt, terminal};
use crate::people::{self, Person, Role};
use crate::status::{self, Status};

/// How long `channels.list` waits, if asked to, for channels that are still connecting.
const SETTLING: Duration = Duration::from_secs(3);

pub fn install(builder: &mut Builder) {
    builder
        .method("notifications.watch", terminal::watch)
        .blocking_method("notifications.take", terminal::take)
        .blocking_method("notifications.list", receipts)
        .blocking_method("notifications.receipt", receipt)
        .method("channels.list", list)
        .method("channels.test", test)
        .blocking_method("channels.code", code)
        .method("channels.await_code", await_code)
        .blocking_method("channels.pair", pair)
        .blocking_method("channels.unpair", unpair)
        .blocking_method("channels.forget", forget);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    status: Option<Delivered>,
    limit: Option<u32>,
}

fn receipts(runtime: &Runtime, page: Page) -> Result<Vec<Receipt>> {
    runtime.store().scan(|db| Receipt::list(db, page.status, page.limit.unwrap_or(50).min(5000)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Id {
    id: String,
}

fn receipt(runtime: &Runtime, Id { id }: Id) -> Result<Receipt> {
    runtime.store().read(|db| Receipt::load(db, &id))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Invitation {
    name: String,
    #[serde(default)]
    role: Role,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Someone {
    name: String,
    user_id: String,
    #[serde(default)]
    role: Role,
}

fn channel(runtime: &Runtime, name: &str) -> Result<Arc<Channel>> {
    hub::sync(runtime)?;
    hub::channel(runtime, name)
        .ok_or_else(|| invalid(format!("there is no channel {name}. `anyy channels list` shows them")))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    /// For a client that may only just have started the gateway.
    #[serde(default)]
    settle: bool,
}

async fn list(Caller { runtime, .. }: Caller, Listing { settle }: Listing) -> Result<Vec<Status>> {
    hub::sync(&runtime)?;
    let began = Instant::now();
    let is_connecting = |channel: &Arc<Channel>| channel.health.lock().state == State::Connecting;
    while settle && began.elapsed() < SETTLING && hub::channels(&runtime).iter().any(is_connecting) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    blocking(move || status::list(&runtime)).await
}

async fn test(caller: Caller, Named { name }: Named) -> Result<Value> {
    let channel = channel(&caller.runtime, &name)?;
    Ok(json!({"bot": crate::identify(&channel.config, &caller.runtime.settings().secrets).await?}))
}

fn code(runtime: &Runtime, Invitation { name, role }: Invitation) -> Result<Code> {
    channel(runtime, &name)?;
    runtime.store().write(|tx| codes::issue(runtime, tx, &name, role))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Issued {
    name: String,
    code: String,
}

async fn await_code(caller: Caller, Issued { name, code }: Issued) -> Result<Option<Person>> {
    tokio::select! {
        user = codes::user_of(&caller.runtime, &name, &code) => user,
        () = caller.gone() => Ok(None),
    }
}

/// Pairs someone who has written to the bot, which is how their chat is known.
fn pair(runtime: &Runtime, Someone { name, user_id, role }: Someone) -> Result<()> {
    let channel = channel(runtime, &name)?;
    let is_webhook = channel.config.platform == ChatPlatform::Webhook;
    let stranger = channel.health.lock().strangers.iter().find(|stranger| stranger.person.id == user_id).cloned();
    runtime.store().write_durably(|tx| {
        let paired = people::list(tx, &name)?.into_iter().find(|person| person.id == user_id);
        let paired = paired.map(|person| (Sender { id: person.id, name: person.name }, person.chat));
        let (person, chat) = match paired.or(stranger.map(|stranger| (stranger.person, stranger.chat))) {
            Some(known) => known,
            // A program's chat has its own name, and one that only receives never writes.
            None if is_webhook && !user_id.is_empty() && !user_id.contains([':', '#']) => {
                (Sender { id: user_id.clone(), name: user_id.clone() }, user_id.clone())
            }
            None => return Err(invalid(format!("{user_id} has not written to the bot lately. Pair them with a code"))),
        };
        let chat = Address::new(&name, &chat, None);
        people::pair(runtime, tx, &chat, &person, role)?;
        if !is_webhook || channel.config.url.is_some() {
            outbox::queue(runtime, tx, &chat, Draft::plain(role.welcome()))?;
        }
        Ok(())
    })?;
    channel.health.lock().strangers.retain(|stranger| stranger.person.id != user_id);
    Ok(())
}

fn unpair(runtime: &Runtime, Someone { name, user_id, .. }: Someone) -> Result<()> {
    runtime.store().write_durably(|tx| {
        let chat = people::unpair(runtime, tx, &name, &user_id)?;
        let chat = chat.with_context(|| format!("{user_id} is not paired on {name}"))?;
        chats::leave_all(tx, &chat)?;
        outbox::abandon(runtime, tx, &chat, "its reader was unpaired")
    })
}

/// Forgets who was paired on a channel that has been removed. Its sessions stay.
fn forget(runtime: &Runtime, Named { name }: Named) -> Result<()> {
    hub::sync(runtime)?;
    if hub::channel(runtime, &name).is_some() {
        return Err(invalid(format!("{name} is still in config.yaml. `anyy channels remove` takes it out")));
    }
    runtime.store().write_durably(|tx| {
        for table in
            ["channel_people", "channel_unpaired", "channel_groups", "channel_codes", "channel_cursors", "inbox"]
        {
            tx.run(&format!("DELETE FROM {table} WHERE channel = ?"), [&name])?;
        }
        chats::leave_all(tx, &Address::new(&name, "", None))?;
        runtime.audit(tx, crate::AUDIT_CATEGORY, "removed", None, json!({"channel": name}))
    })
}
