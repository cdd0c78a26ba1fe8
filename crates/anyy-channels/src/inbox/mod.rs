//! What people send: stored before it is acknowledged, then handled once, in each chat's own order.

mod door;
mod message;
mod typing;

use anyhow::Result;
use anyy_runtime::Runtime;
use anyy_store::{Json, Query};
pub use door::Door;
use rusqlite::Connection;

use crate::adapter::{Action, Incoming, Sender};
use crate::address::Address;
use crate::outbox::{self, Draft};
use crate::people::{self, Role};
use crate::{commands, hub, lanes};

/// How long a message's key is kept. Feishu, the most persistent, gives up on a delivery within a day.
const KEY_LIFE_MS: i64 = 14 * 86_400_000;

/// A stored event that has not been handled.
#[derive(Clone)]
pub struct Received {
    pub runtime: Runtime,
    row: i64,
    /// Where it was written, and so where replies go.
    pub address: Address,
    pub sender: Sender,
    pub is_owner: bool,
}

impl Received {
    /// Marks it as handled, in one transaction with what it brings about.
    pub fn finish<T>(&self, effect: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.runtime.store().write_durably(|tx| {
            tx.run("UPDATE inbox SET body = NULL WHERE id = ?", [self.row])?;
            effect(tx)
        })
    }

    pub fn say(&self, tx: &Connection, draft: Draft) -> Result<()> {
        outbox::queue(&self.runtime, tx, &self.address, draft).map(drop)
    }

    /// Marks it as handled by this reply.
    pub fn reply(&self, text: &str) -> Result<()> {
        self.finish(|tx| self.say(tx, Draft::plain(text)))
    }

    /// The same event, with its replies going elsewhere.
    pub fn at(&self, address: Address) -> Self {
        Self { address, ..self.clone() }
    }

    /// The sender, as the audit log names them.
    pub fn by(&self) -> String {
        format!("{}:{}", self.address.channel, self.sender.id)
    }
}

fn wake(runtime: &Runtime, chat: Address) {
    lanes::wake(runtime, format!("reading {chat}"), move |runtime| drain(runtime, chat.clone()));
}

/// Takes up whatever was left by an earlier process, or by a channel that had stopped.
pub fn resume(runtime: &Runtime) -> Result<()> {
    let sql = "SELECT DISTINCT channel, chat, NULL FROM inbox WHERE body IS NOT NULL";
    let chats = runtime.store().read(|db| db.all(sql, [], |row| Address::from_row(row, 0)))?;
    chats.into_iter().for_each(|chat| wake(runtime, chat));
    Ok(())
}

async fn drain(runtime: Runtime, chat: Address) -> Result<()> {
    let _busy = runtime.hold();
    let next = "SELECT id, body FROM inbox WHERE channel = ? AND chat = ? AND body IS NOT NULL ORDER BY id";
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get::<_, Json<Incoming>>(1)?.0));
    while let Some(adapter) = hub::adapter(&runtime, &chat.channel)
        && let Some((row, incoming)) =
            runtime.store().read(|db| db.one(next, [&chat.channel, &chat.place.chat], read))?
    {
        // The sender may have been unpaired since the event was let in.
        let role = runtime.store().read(|db| people::role(db, &chat.channel, &incoming.sender.id))?;
        let address = Address { channel: chat.channel.clone(), place: incoming.place };
        let is_owner = role == Some(Role::Owner);
        let received = Received { runtime: runtime.clone(), row, address, sender: incoming.sender, is_owner };
        let handled = match incoming.action {
            Action::Tapped(data) if is_owner => commands::tap(&received, &data),
            Action::Wrote(written) if role.is_some() || !written.direct => match commands::find(&written) {
                Some((command, arguments)) => command.run(&received, arguments).await,
                None => message::submit(&received, &*adapter, written).await,
            },
            _ => received.finish(|_| Ok(())),
        };
        // One event that cannot be handled must not hold up its chat. If the database is at fault, this fails too.
        if let Err(error) = handled {
            tracing::warn!("a message in {} was not handled: {error:#}", received.address);
            let is_private = runtime.store().read(|db| people::role_at(db, &received.address))? == Some(Role::Owner);
            received.reply(&match is_private {
                true => format!("That did not work: {error:#}"),
                false => "That did not work. The owner can see why.".to_owned(),
            })?;
        }
    }
    Ok(())
}

pub fn expire(runtime: &Runtime) -> Result<()> {
    let sql = "DELETE FROM inbox WHERE body IS NULL AND created_at < ?";
    runtime.store().write(|tx| tx.run(sql, [runtime.now_ms() - KEY_LIFE_MS]).map(drop))
}
