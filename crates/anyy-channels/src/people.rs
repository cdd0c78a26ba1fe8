//! Who may talk to Anyy.

use anyhow::Result;
use anyy_runtime::Runtime;
use anyy_store::{Query, Word};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::adapter::Sender;
use crate::address::Address;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Owner,
    /// May talk, with the toolsets of a shared chat. Sees nothing of the owner's and decides nothing.
    Guest,
}

impl Role {
    /// What a person is told on being paired.
    pub fn welcome(self) -> &'static str {
        match self {
            Self::Owner => "Paired. You are the owner here. /help lists the commands.",
            Self::Guest => "Paired. You can talk to Anyy here as a guest.",
        }
    }
}

#[derive(Serialize)]
pub struct Person {
    pub id: String,
    pub name: String,
    pub role: Role,
    /// Their direct chat with the bot.
    pub chat: String,
}

pub fn list(db: &Connection, channel: &str) -> Result<Vec<Person>> {
    db.all("SELECT user_id, name, role, chat FROM channel_people WHERE channel = ?", [channel], |row| {
        Ok(Person { id: row.get(0)?, name: row.get(1)?, role: row.get::<_, Word<_>>(2)?.0, chat: row.get(3)? })
    })
}

pub fn role(db: &Connection, channel: &str, user_id: &str) -> Result<Option<Role>> {
    let sql = "SELECT role FROM channel_people WHERE channel = ? AND user_id = ?";
    Ok(db.value::<Word<Role>>(sql, [channel, user_id])?.map(|role| role.0))
}

/// The role of the person whose direct chat this is. Any other chat has none, and counts as shared.
pub fn role_at(db: &Connection, address: &Address) -> Result<Option<Role>> {
    let sql = "SELECT role FROM channel_people WHERE channel = ? AND chat = ? ORDER BY role = 'owner'";
    Ok(db.value::<Word<Role>>(sql, [&address.channel, &address.place.chat])?.map(|role| role.0))
}

/// The owner's direct chats, the one last written in first.
pub fn owner_chats(db: &Connection) -> Result<Vec<Address>> {
    let sql = "SELECT channel, chat, NULL FROM channel_people WHERE role = 'owner' ORDER BY seen_at DESC";
    db.all(sql, [], |row| Address::from_row(row, 0))
}

pub fn owner_chat_on(db: &Connection, channel: &str) -> Result<Option<Address>> {
    Ok(owner_chats(db)?.into_iter().find(|chat| chat.channel == channel))
}

/// Pairs the person whose direct chat is `chat`, or changes their role.
pub fn pair(runtime: &Runtime, tx: &Connection, chat: &Address, person: &Sender, role: Role) -> Result<()> {
    if role == Role::Guest && role_at(tx, chat)? == Some(Role::Owner) {
        crate::outbox::abandon(runtime, tx, chat, "its reader is no longer the owner")?;
    }
    tx.run("DELETE FROM channel_unpaired WHERE channel = ? AND chat = ?", [&chat.channel, &chat.place.chat])?;
    tx.run(
        "INSERT INTO channel_people (channel, user_id, name, role, chat, seen_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET role = ?4, seen_at = ?6",
        params![chat.channel, person.id, person.name, Word(role), chat.place.chat, runtime.now_ms()],
    )?;
    let detail = json!({"channel": chat.channel, "user_id": person.id, "role": role});
    runtime.audit(tx, crate::AUDIT_CATEGORY, "paired", None, detail)
}

/// Notes a paired person's message in their direct chat.
pub fn saw(tx: &Connection, chat: &Address, person: &Sender, position: Option<&str>, now: i64) -> Result<()> {
    tx.run(
        "UPDATE channel_people SET name = ?, chat = ?, position = coalesce(?, position), seen_at = ?
         WHERE channel = ? AND user_id = ?",
        params![person.name, chat.place.chat, position, now, chat.channel, person.id],
    )?;
    Ok(())
}

/// Unpairs a person, and returns the chat that was theirs.
pub fn unpair(runtime: &Runtime, tx: &Connection, channel: &str, user_id: &str) -> Result<Option<Address>> {
    let sql = "DELETE FROM channel_people WHERE channel = ? AND user_id = ? RETURNING chat";
    let Some(chat) = tx.value::<String>(sql, [channel, user_id])? else { return Ok(None) };
    tx.run("INSERT OR IGNORE INTO channel_unpaired VALUES (?, ?)", [channel, &chat])?;
    runtime.audit(tx, crate::AUDIT_CATEGORY, "unpaired", None, json!({"channel": channel, "user_id": user_id}))?;
    Ok(Some(Address::new(channel, &chat, None)))
}

/// Whether this is the direct chat of someone who is no longer paired.
pub fn was_unpaired(db: &Connection, address: &Address) -> Result<bool> {
    db.any("SELECT 1 FROM channel_unpaired WHERE channel = ? AND chat = ?", [&address.channel, &address.place.chat])
}

pub fn is_open_group(db: &Connection, address: &Address) -> Result<bool> {
    db.any("SELECT 1 FROM channel_groups WHERE channel = ? AND chat = ?", [&address.channel, &address.place.chat])
}

/// Lets every member of a group talk to Anyy, or only those who are paired. Returns whether that is a change.
pub fn set_group_open(tx: &Connection, address: &Address, open: bool) -> Result<bool> {
    let sql = match open {
        true => "INSERT OR IGNORE INTO channel_groups VALUES (?, ?)",
        false => "DELETE FROM channel_groups WHERE channel = ? AND chat = ?",
    };
    Ok(tx.run(sql, [&address.channel, &address.place.chat])? > 0)
}
