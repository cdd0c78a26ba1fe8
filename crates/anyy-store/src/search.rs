//! Full-text search over what users and the assistant said.
//!
//! The index trails the `messages` table, so that storing a message never pays for it. All functions here block.

mod terms;

use std::collections::HashMap;

use anyhow::{Context, Result};
use rusqlite::{Connection, params};
use serde::Serialize;
pub use terms::Terms;

use crate::{Query, Store};

/// Messages indexed in one transaction, during which every other writer waits.
const BATCH: i64 = 400;
/// Only this many of the newest matches are ranked. SQLite's own ranking reads every match of every word, which
/// takes about a second for a common word in a million messages.
const RANKED: i64 = 1000;
/// So that one long conversation does not crowd out the others.
const HITS_PER_SESSION: usize = 3;

/// What to look for, and on whose behalf.
pub struct Search<'a> {
    /// Literal text. A message matches if it has every word.
    pub query: &'a str,
    /// The shared chat that is asking, which sees only its own sessions. `None` is the owner, who sees all.
    pub room: Option<&'a str>,
    /// A session whose messages are left out while they are still in its model's context.
    pub asking_session: Option<&'a str>,
}

/// A matching message.
#[derive(Debug, Serialize)]
pub struct Hit {
    pub message_id: i64,
    pub session_id: String,
    pub title: String,
    pub role: String,
    pub created_at: i64,
    pub snippet: String,
    /// The outside text that its session has read.
    pub outside: Option<String>,
}

/// The condition that session `s` is visible from the room in parameter 1.
pub const VISIBLE_FROM_ROOM: &str = "(?1 IS NULL OR (s.audience != 'owner' AND coalesce(s.address, s.id) = ?1))";

/// The best matches first, from `offset` on. The index is brought up to date before.
pub fn find(store: &Store, search: &Search, offset: usize, limit: usize) -> Result<Vec<Hit>> {
    let terms = Terms::new(search.query)?;
    let run = || {
        catch_up(store)?;
        store.scan(|db| {
            // One snapshot, so that a session deleted meanwhile does not leave a hit without its message.
            let _snapshot = db.unchecked_transaction()?;
            let ranked = rank(db, search, &terms)?;
            ranked.into_iter().skip(offset).take(limit).map(|id| hit(db, id, &terms)).collect::<Result<Vec<_>>>()
        })
    };
    run().context("the search failed (`anyy sessions reindex` rebuilds its index)")
}

/// Indexes the messages added since the last call, and returns how many there were.
pub fn catch_up(store: &Store) -> Result<usize> {
    let behind = |db: &Connection| db.any("SELECT 1 FROM messages WHERE id > (SELECT * FROM message_index_mark)", []);
    let mut indexed = 0;
    while store.read(behind)? {
        indexed += store.write(index_batch)?;
    }
    Ok(indexed)
}

/// Throws the index away and makes it again. Returns how many messages it holds.
pub fn rebuild(store: &Store) -> Result<usize> {
    store.write(|db| {
        db.execute_batch(
            "DROP TRIGGER IF EXISTS message_index_delete; DROP TABLE IF EXISTS message_index;
             DROP TABLE IF EXISTS message_index_mark;",
        )?;
        Ok(db.execute_batch(include_str!("../schema/search.sql"))?)
    })?;
    catch_up(store)
}

/// Tool results stay out: they are large, mostly not the owner's words, and would make each search find the last.
fn index_batch(db: &Connection) -> Result<usize> {
    let batch: Vec<(i64, Option<String>, Option<String>)> = db.all(
        "SELECT m.id, CASE WHEN role IN ('user', 'assistant') THEN nullif(text, '') END,
             CASE WHEN s.audience != 'owner' THEN coalesce(s.address, s.id) END
         FROM messages m LEFT JOIN sessions s ON s.id = m.session_id
         WHERE m.id > (SELECT * FROM message_index_mark) ORDER BY m.id LIMIT ?",
        [BATCH],
        |row| row.try_into(),
    )?;
    let mut indexed = 0;
    for (id, text, room) in &batch {
        if let Some(text) = text {
            let words = terms::spaced(text) + &room.as_deref().map(room_word).unwrap_or_default();
            indexed += db.run("INSERT INTO message_index (rowid, words) VALUES (?, ?)", params![id, words])?;
        }
    }
    if let Some((last, ..)) = batch.last() {
        db.run("UPDATE message_index_mark SET last_indexed = ?", [last])?;
    }
    Ok(indexed)
}

/// A word that the index adds to each message of a shared chat, so that a search from there skips all the others
/// unread. It is only a shortcut: [`VISIBLE_FROM_ROOM`] decides what is found.
fn room_word(room: &str) -> String {
    format!(" \u{E001}{}", anyy_text::head(&blake3::hash(room.as_bytes()).to_hex(), 16))
}

/// The ids of the matching messages, best first.
fn rank(db: &Connection, search: &Search, terms: &Terms) -> Result<Vec<i64>> {
    let mut phrases = Vec::new();
    for (phrase, may_be_prefix) in terms.phrases() {
        // A word that nobody ever wrote is probably the start of one. Prefixes are too slow to try on all words.
        let unknown = may_be_prefix && !db.any("SELECT 1 FROM message_index(?)", [&phrase])?;
        phrases.push(if unknown { phrase + "*" } else { phrase });
    }
    phrases.extend(search.room.map(|room| format!("\"{}\"", room_word(room))));
    let mut matches: Vec<(i64, String, f64)> = db.all(
        &format!(
            "SELECT m.id, m.session_id, m.text
             FROM message_index(?2) i CROSS JOIN messages m ON m.id = i.rowid CROSS JOIN sessions s ON s.id = m.session_id
             WHERE {VISIBLE_FROM_ROOM} AND NOT (s.id IS ?3 AND m.id >= s.context_from)
             ORDER BY i.rowid DESC LIMIT ?4"
        ),
        params![search.room, phrases.join(" "), search.asking_session, RANKED],
        |row| Ok((row.get(0)?, row.get(1)?, terms.score(row.get_ref(2)?.as_str()?))),
    )?;
    // The sort is stable, so the newer of two equals stays ahead.
    matches.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut seen = HashMap::new();
    let (first, surplus): (Vec<_>, Vec<_>) = matches.iter().partition(|(_, session, _)| {
        *seen.entry(session).and_modify(|count| *count += 1).or_insert(1) <= HITS_PER_SESSION
    });
    Ok(first.into_iter().chain(surplus).map(|(id, ..)| *id).collect())
}

fn hit(db: &Connection, message_id: i64, terms: &Terms) -> Result<Hit> {
    let hit = db.one(
        "SELECT s.id, s.title, m.role, m.created_at, m.text, s.outside
         FROM messages m JOIN sessions s ON s.id = m.session_id WHERE m.id = ?",
        [message_id],
        |row| {
            Ok(Hit {
                message_id,
                session_id: row.get(0)?,
                title: row.get(1)?,
                role: row.get(2)?,
                created_at: row.get(3)?,
                snippet: terms.snippet(row.get_ref(4)?.as_str()?),
                outside: row.get(5)?,
            })
        },
    )?;
    hit.context("a message vanished")
}

#[cfg(test)]
mod tests;
