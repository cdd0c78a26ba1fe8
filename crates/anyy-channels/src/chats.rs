//! The session that each chat or thread is in.

use anyhow::Result;
use anyy_runtime::{Audience, Input, Origin, Runtime, Session, ToolsetList};
use anyy_store::Query;
use rusqlite::{Connection, params};

use crate::address::Address;
use crate::people::{self, Role};

/// The toolsets of groups and guests, unless the channel names others.
const SHARED_TOOLSETS: &str = "web clarify";
/// How a note begins that tells the model what else was sent to its chat.
const SENT_NOTE: &str = "Anyy sent this to the chat, from outside this conversation:";
/// How many such notes wait for the next turn, and how long each may be. An hourly job must not fill the context.
const MOST_SENT_NOTES: u32 = 20;
const LONGEST_SENT_NOTE: usize = 4000;

/// The session that a chat is in now, if it has one.
pub fn current(db: &Connection, address: &Address) -> Result<Option<Session>> {
    let id = db.value::<String>("SELECT session_id FROM channel_sessions WHERE address = ?", [address.to_string()])?;
    id.map(|id| Session::load(db, &id)).transpose()
}

/// The session that a chat is in, started if need be. Any chat but the owner's direct one is shared.
pub fn session(runtime: &Runtime, tx: &Connection, address: &Address) -> Result<Session> {
    let is_owners = people::role_at(tx, address)? == Some(Role::Owner);
    let audience = if is_owners { Audience::Owner } else { Audience::Shared };
    // When a person's role changes, their chat starts afresh.
    if let Some(session) = current(tx, address)?.filter(|session| session.audience == audience) {
        return Ok(session);
    }
    let config = runtime.config();
    let channel = config.channels.get(&address.channel);
    let wanted = match audience {
        Audience::Owner => channel.and_then(|channel| channel.toolsets.clone()),
        Audience::Shared => channel
            .and_then(|channel| channel.shared_toolsets.clone())
            .or_else(|| Some(ToolsetList::parse(SHARED_TOOLSETS))),
    };
    let draft = runtime.new_session(Origin::Channel, None, wanted.as_ref())?;
    let session = Session { audience, address: Some(address.to_string()), ..draft };
    session.insert(tx)?;
    tx.run("REPLACE INTO channel_sessions (address, session_id) VALUES (?, ?)", [&address.to_string(), &session.id])?;
    if let Some((text, source)) = thread_opener(tx, address, audience)? {
        tell_of(runtime, tx, &session, &text, source)?;
    }
    Ok(session)
}

/// The message of Anyy's under which a thread was opened, and the outside text that its session had read.
fn thread_opener(db: &Connection, address: &Address, audience: Audience) -> Result<Option<(String, Option<String>)>> {
    let Some(thread) = &address.place.thread else { return Ok(None) };
    db.one(
        "SELECT body ->> 'text', outside FROM outbox LEFT JOIN sessions ON sessions.id = session_id
         WHERE channel = ? AND chat = ? AND ? IN (SELECT value FROM json_each(message_ids))
           AND (? OR NOT body ->> 'for_owner') ORDER BY seq DESC",
        params![address.channel, address.place.chat, thread, audience == Audience::Owner],
        |row| row.try_into(),
    )
}

/// Makes what another session sent to a chat part of that chat's context, so that a reply to it makes sense.
pub fn record_sent(runtime: &Runtime, tx: &Connection, to: &Address, text: &str, from: Option<&Session>) -> Result<()> {
    let session = session(runtime, tx, to)?;
    if from.is_some_and(|from| from.id == session.id) {
        return Ok(());
    }
    tell_of(runtime, tx, &session, text, from.and_then(|from| from.outside.clone()))?;
    tx.run(
        "DELETE FROM inputs WHERE id IN (SELECT id FROM inputs
         WHERE session_id = ? AND (body IS NULL) = 0 AND instr(body ->> 'text', ?) = 1 ORDER BY id DESC LIMIT -1 OFFSET ?)",
        params![session.id, SENT_NOTE, MOST_SENT_NOTES],
    )?;
    Ok(())
}

fn tell_of(runtime: &Runtime, tx: &Connection, session: &Session, text: &str, outside: Option<String>) -> Result<()> {
    let text = format!("{SENT_NOTE}\n{}", anyy_text::preview(text, LONGEST_SENT_NOTE, "[…]"));
    runtime.submit(tx, &session.id, Input { outside, ..Input::note(text) }).map(drop)
}

/// Leaves a chat without a session. Its next message starts one.
pub fn leave(tx: &Connection, address: &Address) -> Result<()> {
    tx.run("DELETE FROM channel_sessions WHERE address = ?", [address.to_string()]).map(drop)
}

/// Leaves every session of a channel, or of a chat and its threads.
pub fn leave_all(tx: &Connection, within: &Address) -> Result<()> {
    tx.run("DELETE FROM channel_sessions WHERE instr(address || ':', ? || ':') = 1", [within.to_string()]).map(drop)
}

/// Records whether the latest message in a chat is the owner's, which shows that they are there to be asked.
pub fn record_speaker(tx: &Connection, address: &Address, is_owner: bool) -> Result<()> {
    let sql = "UPDATE channel_sessions SET owner_present = ? WHERE address = ?";
    tx.run(sql, params![is_owner, address.to_string()]).map(drop)
}

pub fn is_owner_present(db: &Connection, address: &Address) -> Result<bool> {
    db.any("SELECT 1 FROM channel_sessions WHERE address = ? AND owner_present", [address.to_string()])
}

/// The system prompt's section for a session in a chat.
pub fn prompt(_: &Runtime, session: &Session, _: &ToolsetList) -> Result<Option<String>> {
    let chat =
        "You are in a chat app, likely on a phone. Only your final answer is sent there, so keep it whole and short.";
    let shared = "Others than the owner read and write here. A guest's message starts with their name in brackets.";
    Ok((session.origin == Origin::Channel).then(|| match session.audience {
        Audience::Owner => chat.to_owned(),
        Audience::Shared => format!("{chat} {shared}"),
    }))
}
