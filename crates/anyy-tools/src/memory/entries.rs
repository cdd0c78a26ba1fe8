//! Memory entries in the database. Each change touches one row, so two sessions cannot overwrite each other's.

use std::fmt;

use anyhow::{Result, bail};
use anyy_runtime::{Runtime, invalid};
use anyy_store::search::Terms;
use anyy_store::{Query, Word};
use rusqlite::{Connection, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sessions::{Actor, Page, Paging, bounded_text, misread};

const MAX_CHARS: usize = 2000;
const SELECT: &str = "SELECT id, kind, content, source, room, outside, created_at, updated_at FROM memories";

// In the order in which they get room in the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Profile,
    Preference,
    Fact,
    Note,
}

#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    pub id: i64,
    pub kind: Kind,
    pub content: String,
    /// `owner`, an import's name, or the id of the session that wrote it.
    pub source: String,
    /// The shared chat that it belongs to.
    pub room: Option<String>,
    /// The outside text that its session had read.
    pub outside: Option<String>,
    pub created_at: i64,
    pub updated_at: i64,
}

/// The memory has no room for another entry.
#[derive(Debug)]
pub struct Full(u32);

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the memory is full, with {} entries. Remove some, or raise memory.max_entries in config.yaml",
            self.0
        )
    }
}

impl Entry {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (id, Word(kind), content, source, room, outside, created_at, updated_at) = row.try_into()?;
        Ok(Self { id, kind, content, source, room, outside, created_at, updated_at })
    }

    /// The entry for a model. It is one line, so that its text cannot pass for another part of the prompt.
    pub fn line(&self) -> String {
        let doubt = if self.outside.is_some() { " (unverified: saved after reading outside text)" } else { "" };
        format!("- {}{doubt}", flat(&self.content))
    }
}

fn flat(text: &str) -> String {
    anyy_text::one_line(text, MAX_CHARS)
}

/// The entries that the actor may see, newest first.
pub fn visible(db: &Connection, actor: &Actor) -> Result<Vec<Entry>> {
    let sql = format!("{SELECT} WHERE ?1 IS NULL OR room = ?1 ORDER BY updated_at DESC, id DESC");
    db.all(&sql, [&actor.room], Entry::from_row)
}

pub fn get(db: &Connection, id: i64) -> Result<Entry> {
    db.one(&format!("{SELECT} WHERE id = ?"), [id], Entry::from_row)?
        .ok_or_else(|| invalid(format!("there is no memory {id}. `anyy memory list` shows them")))
}

/// The entries that have any word of the query, best first; without a query, all of them.
pub fn search(
    runtime: &Runtime,
    actor: &Actor,
    query: Option<&str>,
    kind: Option<Kind>,
    paging: Paging,
) -> Result<Page<Entry>> {
    let terms = query.filter(|query| !query.trim().is_empty()).map(Terms::new).transpose().map_err(misread)?;
    let entries = runtime.store().read(|db| visible(db, actor))?;
    let mut scored: Vec<_> = (entries.into_iter().filter(|entry| kind.is_none_or(|kind| entry.kind == kind)))
        .map(|entry| (terms.as_ref().map_or(1.0, |terms| terms.score(&entry.content)), entry))
        .filter(|(score, _)| *score > 0.0)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let wanted = scored.into_iter().skip(paging.offset as usize).take(paging.rows() as usize);
    Ok(paging.page(wanted.map(|(_, entry)| entry).collect()))
}

/// The one entry that contains `text`.
pub fn containing(db: &Connection, actor: &Actor, text: &str) -> Result<Entry> {
    let wanted = flat(&bounded_text("old_text", text, MAX_CHARS)?).to_lowercase();
    let mut found = visible(db, actor)?;
    found.retain(|entry| flat(&entry.content).to_lowercase().contains(&wanted));
    // An entry that is part of another could otherwise never be named.
    let exact = found.iter().find(|entry| flat(&entry.content).to_lowercase() == wanted);
    match (exact, found.as_slice()) {
        (Some(entry), _) | (None, [entry]) => Ok(entry.clone()),
        (None, []) => Err(invalid("no entry contains old_text. It may have changed: search for it")),
        (None, several) => {
            let lines: Vec<_> = several.iter().take(5).map(Entry::line).collect();
            Err(invalid(format!(
                "{} entries contain old_text. Quote more of one:\n{}",
                several.len(),
                lines.join("\n")
            )))
        }
    }
}

/// Adds an entry, or returns the one that already says the same.
pub fn add(
    runtime: &Runtime,
    tx: &Connection,
    actor: &Actor,
    content: &str,
    kind: Option<Kind>,
    source: Option<String>,
) -> Result<Entry> {
    let content = bounded_text("entry", content, MAX_CHARS)?;
    let same = format!("{SELECT} WHERE room IS ? AND content = ?");
    if let Some(entry) = tx.one(&same, params![actor.room, content], Entry::from_row)? {
        return Ok(entry);
    }
    let count: u32 = tx.value("SELECT count(*) FROM memories WHERE room IS ?", [&actor.room])?.unwrap_or(0);
    if count >= runtime.config().memory.max_entries {
        bail!(Full(count));
    }
    let (kind, source) = (kind.unwrap_or(Kind::Fact), source.unwrap_or_else(|| source_of(actor)));
    tx.run(
        "INSERT INTO memories (kind, content, source, room, outside, created_at, updated_at)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)",
        params![Word(kind), content, source, actor.room, actor.outside(), runtime.now_ms()],
    )?;
    get(tx, tx.last_insert_rowid())
}

pub fn replace(
    runtime: &Runtime,
    tx: &Connection,
    actor: &Actor,
    old: &Entry,
    content: &str,
    kind: Option<Kind>,
) -> Result<Entry> {
    let content = bounded_text("entry", content, MAX_CHARS)?;
    // A model in a private session must not put what it knows where a shared chat reads it.
    let room = if actor.session.is_some() { &actor.room } else { &old.room };
    tx.run(
        "UPDATE memories SET kind = ?, content = ?, source = ?, room = ?, outside = ?, updated_at = ? WHERE id = ?",
        params![
            Word(kind.unwrap_or(old.kind)),
            content,
            source_of(actor),
            room,
            actor.outside(),
            runtime.now_ms(),
            old.id
        ],
    )?;
    get(tx, old.id)
}

pub fn remove(tx: &Connection, entry: &Entry) -> Result<()> {
    tx.run("DELETE FROM memories WHERE id = ?", [entry.id]).map(drop)
}

fn source_of(actor: &Actor) -> String {
    actor.session.as_ref().map_or("owner", |session| &session.id).to_owned()
}
