//! Conversations as sessions. They are too large to be stored with a plan, which has their hashes instead.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use anyy_runtime::{Runtime, Session};
use anyy_store::Query;
use anyy_text::Masker;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::conversation::{self, Conversation, Entry, Line, Role};
use crate::source::{Agent, Skipped};

/// The condition that the session `t` of a row of `imports` is as the import left it.
pub const UNTOUCHED: &str = "imports.messages = (SELECT count(*) FROM messages WHERE session_id = t.id)
                             AND NOT EXISTS (SELECT 1 FROM turns WHERE session_id = t.id)";

/// For each conversation that has new lines, how many there are and their hash.
#[derive(Default, Serialize, Deserialize)]
pub struct Batches(HashMap<String, (usize, String)>);

pub struct History<'a> {
    pub runtime: &'a Runtime,
    pub agent: Agent,
    pub folder: &'a Path,
    pub masker: &'a Masker,
}

impl Batches {
    pub fn conversations(&self) -> usize {
        self.0.len()
    }

    pub fn messages(&self) -> usize {
        self.0.values().map(|(count, _)| count).sum()
    }
}

impl History<'_> {
    pub fn plan(&self, skipped: &mut Skipped) -> Batches {
        let mut batches = Batches::default();
        let read = self.agent.conversations(self.folder, skipped, &mut |conversation| {
            let lines = self.runtime.store().read(|db| self.new_lines(db, &conversation))?;
            if !lines.is_empty() {
                batches.0.insert(conversation.id.clone(), (lines.len(), hash(lines)?));
            }
            Ok(())
        });
        skipped.unless_failed("conversations", read);
        batches
    }

    /// Adds what was planned, a conversation at a time, and returns the batches that were added.
    pub fn add(&self, mut planned: Batches, skipped: &mut Skipped) -> Batches {
        let mut added = Batches::default();
        if planned.0.is_empty() {
            return added;
        }
        // What cannot be read was reported with the plan.
        let read = self.agent.conversations(self.folder, &mut Skipped::default(), &mut |conversation| {
            let Some((count, expected)) = planned.0.get(&conversation.id).cloned() else { return Ok(()) };
            self.runtime.store().write(|tx| {
                if let Some(lines) = self.new_lines(tx, &conversation)?.get(..count)
                    && hash(lines)? == expected
                {
                    self.store(tx, &conversation, lines)?;
                    added.0.extend(planned.0.remove_entry(&conversation.id));
                }
                Ok(())
            })
        });
        if skipped.unless_failed("conversations", read).is_some() && !planned.0.is_empty() {
            let what = anyy_text::counted(planned.0.len(), "conversation");
            skipped.add(what, "changed after the plan was made. Import again");
        }
        added
    }

    /// The lines after the last that an earlier import saw.
    fn new_lines<'a>(&self, db: &Connection, conversation: &'a Conversation) -> Result<&'a [Line]> {
        let sql = "SELECT max(until) FROM imports WHERE agent = ? AND kind = 'conversation' AND key = ?";
        let until: Option<i64> = db.value(sql, [self.agent.id(), &conversation.id])?.flatten();
        let seen = conversation.lines.iter().rposition(|line| Some(line.at) <= until);
        Ok(&conversation.lines[seen.map_or(0, |last| last + 1)..])
    }

    /// Extends the conversation's session or, if the owner has gone on with that, starts another.
    fn store(&self, tx: &Connection, conversation: &Conversation, lines: &[Line]) -> Result<()> {
        let (agent, key) = (self.agent.id(), &conversation.id);
        let (first, until) = (lines[0].at, lines.iter().map(|line| line.at).max());
        let sql = format!(
            "SELECT target, {UNTOUCHED} FROM imports JOIN sessions t ON t.id = target
             WHERE agent = ? AND kind = 'conversation' AND key = ? ORDER BY until DESC"
        );
        let id = match tx.one(&sql, [agent, key], |row| row.try_into())? {
            Some((id, true)) => id,
            _ => self.start(tx, conversation, first)?,
        };
        for (at, entry) in conversation::entries(lines, self.masker) {
            match entry {
                Entry::Message(message, meta) => Session::append(tx, &id, message, meta, at)?,
                Entry::Note(text) => Session::append_note(tx, &id, &text, at)?,
            }
        }
        // Nothing says which results came from a page or a mail.
        let is_outside = conversation.shared || lines.iter().any(|line| matches!(line.role, Role::Tool { .. }));
        let outside = is_outside.then(|| format!("a conversation from {}", self.agent));
        tx.run(
            "UPDATE sessions SET updated_at = ?, outside = coalesce(outside, ?) WHERE id = ?",
            params![until, outside, id],
        )?;
        let sql = "INSERT OR REPLACE INTO imports
                   VALUES (?1, ?2, ?3, ?4, ?5, (SELECT count(*) FROM messages WHERE session_id = ?4))";
        tx.run(sql, params![agent, "conversation", key, id, until]).map(drop)
    }

    fn start(&self, tx: &Connection, conversation: &Conversation, at: i64) -> Result<String> {
        let directory = conversation.directory.clone().filter(|path| path.is_absolute() && path.is_dir());
        let opening = conversation.lines.iter().find(|line| matches!(line.role, Role::User)).map(|line| &line.text);
        let title = self.masker.mask(conversation.title.as_ref().or(opening).unwrap_or(&conversation.id));
        let draft = self.runtime.new_session(conversation.origin, directory, None)?;
        let session = Session { title: anyy_text::one_line(&title, 80), created_at: at, ..draft };
        session.insert(tx)?;
        let note = format!("This conversation comes from {}, whose tools had other names than yours.", self.agent);
        Session::append_note(tx, &session.id, &note, at)?;
        Ok(session.id)
    }
}

fn hash(lines: &[Line]) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    lines.iter().try_for_each(|line| serde_json::to_vec(line).map(|json| _ = hasher.update(&json)))?;
    Ok(hasher.finalize().to_string())
}
