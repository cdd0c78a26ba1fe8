//! Decides what is let in, and stores it before the platform is told that it arrived.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use anyy_runtime::Runtime;
use anyy_store::{Json, Query};
use parking_lot::Mutex;
use rusqlite::{Connection, params};
use serde_json::json;

use crate::adapter::{Action, Fault, Incoming, Link, Written};
use crate::address::Address;
use crate::codes;
use crate::health::{State, Stranger};
use crate::hub::Channel;
use crate::outbox::{self, Draft};
use crate::people::{self, Role};

/// How much one person other than the owner may send in a minute.
const GUEST_MESSAGES_A_MINUTE: u32 = 30;

/// A channel's way in.
pub struct Door {
    runtime: Runtime,
    channel: Arc<Channel>,
    /// The present minute, and how much each guest has sent in it.
    guest_traffic: Mutex<(i64, HashMap<String, u32>)>,
}

impl Door {
    pub fn new(runtime: Runtime, channel: Arc<Channel>) -> Self {
        Self { runtime, channel, guest_traffic: Mutex::default() }
    }

    fn admit(&self, tx: &Connection, incoming: &Incoming) -> Result<Option<String>> {
        let name = &self.channel.name;
        if tx.any("SELECT 1 FROM inbox WHERE channel = ? AND key = ?", [name, &incoming.key])? {
            return Ok(None);
        }
        let role = people::role(tx, name, &incoming.sender.id)?;
        match &incoming.action {
            Action::Tapped(_) if role == Some(Role::Owner) => self.store(tx, incoming, true).map(|()| None),
            Action::Tapped(data) => self.refuse_tap(tx, incoming, data),
            Action::Wrote(written) => self.admit_message(tx, incoming, written, role).map(|()| None),
        }
    }

    fn admit_message(&self, tx: &Connection, incoming: &Incoming, written: &Written, role: Option<Role>) -> Result<()> {
        let address = Address { channel: self.channel.name.clone(), place: incoming.place.clone() };
        let (person, now) = (&incoming.sender, self.runtime.now_ms());
        if !written.direct {
            if !written.mentioned || (role.is_none() && !people::is_open_group(tx, &address)?) {
                return Ok(());
            }
        } else if let Some(role) = codes::role_of(tx, &address.channel, &written.text, now)? {
            self.pair(tx, &address, incoming, role)?;
            return people::saw(tx, &address, person, written.position.as_deref(), now);
        } else if role.is_none() {
            let stranger = Stranger { person: person.clone(), chat: address.place.chat, at: now };
            self.channel.health.lock().record_stranger(stranger);
            return Ok(());
        } else {
            people::saw(tx, &address, person, written.position.as_deref(), now)?;
        }
        let count = if role == Some(Role::Owner) { 0 } else { self.count_guest(&person.id) };
        if count == GUEST_MESSAGES_A_MINUTE + 1 {
            let text =
                format!("That is more than {GUEST_MESSAGES_A_MINUTE} messages in a minute. Send it again later.");
            outbox::queue(&self.runtime, tx, &address, Draft::plain(&text))?;
        }
        if count > GUEST_MESSAGES_A_MINUTE { Ok(()) } else { self.store(tx, incoming, true) }
    }

    fn pair(&self, tx: &Connection, address: &Address, incoming: &Incoming, role: Role) -> Result<()> {
        self.store(tx, incoming, false)?;
        // An owner who tries out a guest's code stays the owner, and the code stays good.
        let is_owner = people::role(tx, &address.channel, &incoming.sender.id)? == Some(Role::Owner);
        let mut text = "That code is for a guest. Pass it on.";
        if role == Role::Owner || !is_owner {
            text = role.welcome();
            codes::use_up(&self.runtime, tx, &address.channel, role, &incoming.sender.id)?;
            people::pair(&self.runtime, tx, address, &incoming.sender, role)?;
            self.channel.health.lock().strangers.retain(|stranger| stranger.person.id != incoming.sender.id);
        }
        outbox::queue(&self.runtime, tx, address, Draft::plain(text)).map(drop)
    }

    fn refuse_tap(&self, tx: &Connection, incoming: &Incoming, data: &str) -> Result<Option<String>> {
        let Some((_, answer)) = outbox::tapped(tx, &self.channel.name, data)? else { return Ok(None) };
        if self.count_guest(&incoming.sender.id) <= GUEST_MESSAGES_A_MINUTE {
            self.store(tx, incoming, false)?;
            let by = format!("{}:{}", self.channel.name, incoming.sender.id);
            let detail = json!({"approval_id": answer.approval_id, "by": by, "button": answer.label});
            self.runtime.audit(tx, crate::AUDIT_CATEGORY, "answer_refused", None, detail)?;
        }
        Ok(Some("Only the owner can answer this.".into()))
    }

    fn count_guest(&self, user_id: &str) -> u32 {
        let minute = self.runtime.now_ms() / 60_000;
        let mut traffic = self.guest_traffic.lock();
        if traffic.0 != minute {
            *traffic = (minute, HashMap::new());
        }
        *traffic.1.entry(user_id.to_owned()).and_modify(|count| *count += 1).or_insert(1)
    }

    /// Records the key, and with `to_handle` the event itself.
    fn store(&self, tx: &Connection, incoming: &Incoming, to_handle: bool) -> Result<()> {
        // Taps have a queue of their own, so that they never wait behind a download.
        let chat = if matches!(incoming.action, Action::Tapped(_)) { "" } else { &incoming.place.chat };
        let (name, now) = (&self.channel.name, self.runtime.now_ms());
        tx.run(
            "INSERT INTO inbox (channel, key, chat, body, created_at) VALUES (?, ?, ?, ?, ?)",
            params![name, incoming.key, chat, to_handle.then_some(Json(incoming)), now],
        )?;
        self.channel.health.lock().last_received_at = Some(now);
        super::wake(&self.runtime, Address::new(name, chat, None));
        Ok(())
    }

    fn mark_connected(&self) {
        if std::mem::replace(&mut self.channel.health.lock().state, State::Connected) != State::Connected {
            self.channel.connected.notify_waiters();
        }
    }
}

/// A failure of the database ends the connection unacknowledged, so that the platform delivers again.
fn stored<T>(result: Result<T>) -> Result<T, Fault> {
    result.map_err(|error| Fault::Unavailable(format!("{error:#}")))
}

impl Link for Door {
    fn accept(&self, incoming: Incoming) -> Result<Option<String>, Fault> {
        stored(self.runtime.store().write_durably(|tx| self.admit(tx, &incoming)))
    }

    fn heard(&self) {
        self.channel.health.lock().last_heard_at = Some(self.runtime.now_ms());
        self.mark_connected();
    }

    fn listening(&self, address: Option<String>) {
        self.channel.health.lock().listening_at = address;
        self.mark_connected();
    }

    fn cursor(&self) -> Result<Option<String>, Fault> {
        let sql = "SELECT cursor FROM channel_cursors WHERE channel = ? AND cursor IS NOT NULL";
        stored(self.runtime.store().read(|db| db.value(sql, [&self.channel.name])))
    }

    fn save_cursor(&self, cursor: Option<String>) -> Result<(), Fault> {
        let sql = "REPLACE INTO channel_cursors VALUES (?, ?)";
        stored(self.runtime.store().write(|tx| tx.run(sql, params![self.channel.name, cursor]).map(drop)))
    }

    fn positions(&self) -> Result<Vec<(String, String)>, Fault> {
        let sql = "SELECT chat, position FROM channel_people WHERE channel = ? AND position IS NOT NULL";
        stored(self.runtime.store().read(|db| db.all(sql, [&self.channel.name], |row| row.try_into())))
    }
}
