//! Memories and jobs, and the record of what each import has put into the database.

use anyhow::Result;
use anyy_runtime::{Runtime, Session};
use anyy_store::Query;
use anyy_text::Masker;
use anyy_tools::automation::edit::{self, Change};
use anyy_tools::automation::job;
use anyy_tools::memory::entries::{self, Full};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::source::{Agent, Job, Memory, Skipped};

/// The most that one entry of Anyy's memory holds.
const ENTRY_CHARS: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
pub struct Rows {
    pub memories: Vec<Memory>,
    pub jobs: Vec<Job>,
}

/// The ids of what imports have added, and the owner has not taken up since.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Untouched {
    pub memories: Vec<String>,
    pub jobs: Vec<String>,
    pub sessions: Vec<String>,
}

impl Rows {
    pub fn new(memories: &[Memory], jobs: &[Job], masker: &Masker) -> Self {
        let split = |memory: &Memory| {
            let pieces = pieces(&masker.mask(&memory.text));
            pieces.into_iter().map(|text| Memory { text, kind: memory.kind }).collect::<Vec<_>>()
        };
        let mask =
            |job: &Job| Job { name: masker.mask(&job.name).into(), text: masker.mask(&job.text).into(), ..job.clone() };
        Self { memories: memories.iter().flat_map(split).collect(), jobs: jobs.iter().map(mask).collect() }
    }

    /// What [`Rows::add`] would add.
    pub fn rehearse(self, runtime: &Runtime, agent: Agent, skipped: &mut Skipped) -> Result<Self> {
        runtime.store().write(|tx| {
            tx.execute_batch("SAVEPOINT rehearsal")?;
            let added = self.add(runtime, tx, agent, skipped)?;
            tx.execute_batch("ROLLBACK TO rehearsal")?;
            Ok(added)
        })
    }

    /// Adds those that are new, and returns them.
    pub fn add(self, runtime: &Runtime, tx: &Connection, agent: Agent, skipped: &mut Skipped) -> Result<Self> {
        let (owner, mut added) = (Default::default(), Self::default());
        let is_new = |kind: &str, key: &str| {
            anyhow::Ok(
                !tx.any("SELECT 1 FROM imports WHERE agent = ? AND kind = ? AND key = ?", [agent.id(), kind, key])?,
            )
        };
        let record = |kind: &str, key: &str, target: String| {
            tx.run(
                "INSERT INTO imports (agent, kind, key, target) VALUES (?, ?, ?, ?)",
                params![agent.id(), kind, key, target],
            )
        };
        // When there is no room for all, daily notes are what stays behind.
        let mut memories = self.memories;
        memories.sort_by_key(|memory| memory.kind);
        let (mut memories, mut newest) =
            (memories.into_iter(), tx.value("SELECT max(id) FROM memories", [])?.flatten());
        while let Some(memory) = memories.next() {
            let key = blake3::hash(memory.text.as_bytes()).to_string();
            if !is_new("memory", &key)? {
                continue;
            }
            match entries::add(runtime, tx, &owner, &memory.text, Some(memory.kind), Some(agent.id().to_owned())) {
                // An older entry says the same.
                Ok(entry) if Some(entry.id) <= newest => {}
                Ok(entry) => {
                    record("memory", &key, entry.id.to_string())?;
                    newest = Some(entry.id);
                    added.memories.push(memory);
                }
                Err(error) if error.is::<Full>() => {
                    skipped.add(format_args!("up to {} entries of the memory", memories.len() + 1), error);
                    break;
                }
                Err(error) => {
                    skipped.add(format_args!("the memory \"{}\"", anyy_text::one_line(&memory.text, 40)), error)
                }
            }
        }
        for job in self.jobs {
            if !is_new("job", &job.id)? {
                continue;
            }
            let Job { name, schedule, timezone, text, toolsets, .. } = job.clone();
            let (name, schedule, text) = (Some(name), Some(schedule), Some(text));
            let change = Change { name, schedule, text, timezone, toolsets, paused: Some(true), ..Change::default() };
            if let Some(made) =
                skipped.unless_failed(format_args!("the job {}", job.name), edit::create(runtime, tx, &owner, change))
            {
                record("job", &job.id, made.id)?;
                added.jobs.push(job);
            }
        }
        Ok(added)
    }
}

impl Untouched {
    pub fn find(db: &Connection, agent: Agent) -> Result<Self> {
        let ids = |kind: &str, table: &str, condition: &str| {
            let sql = format!(
                "SELECT target FROM imports JOIN {table} t ON t.id = target WHERE agent = ? AND imports.kind = ? AND {condition} ORDER BY 1"
            );
            db.values(&sql, [agent.id(), kind])
        };
        Ok(Self {
            memories: ids("memory", "memories", "t.source = agent")?,
            jobs: ids("job", "jobs", "t.paused AND t.id NOT IN (SELECT job_id FROM job_runs)")?,
            sessions: ids("conversation", "sessions", crate::history::UNTOUCHED)?,
        })
    }

    /// Deletes those that are still untouched, and returns them. A later import brings them again.
    pub fn remove(mut self, runtime: &Runtime, agent: Agent) -> Result<Self> {
        let forget = |tx: &Connection, kind: &str, ids: &[String]| {
            let sql = "DELETE FROM imports WHERE agent = ? AND kind = ? AND target IN (SELECT value FROM json_each(?))";
            tx.run(sql, params![agent.id(), kind, anyy_store::Json(ids)]).map(drop)
        };
        runtime.store().write(|tx| {
            let now = Self::find(tx, agent)?;
            for (ids, still) in
                [(&mut self.memories, now.memories), (&mut self.jobs, now.jobs), (&mut self.sessions, now.sessions)]
            {
                ids.retain(|id| still.binary_search(id).is_ok());
            }
            self.memories.iter().try_for_each(|id| entries::remove(tx, &entries::get(tx, id.parse()?)?))?;
            self.jobs.iter().try_for_each(|id| job::delete(tx, id))?;
            self.sessions.iter().try_for_each(|id| Session::delete(tx, id))?;
            forget(tx, "memory", &self.memories)?;
            forget(tx, "job", &self.jobs)?;
            forget(tx, "conversation", &self.sessions)
        })?;
        Ok(self)
    }
}

/// A text in pieces that fit an entry, cut at the end of a line or a word where there is one.
fn pieces(text: &str) -> Vec<String> {
    let (mut rest, mut pieces) = (text.trim(), Vec::new());
    while !rest.is_empty() {
        let most = anyy_text::head(rest, ENTRY_CHARS);
        let cut = most.rsplit_once('\n').or(most.rsplit_once(' ')).filter(|_| most.len() < rest.len());
        let (piece, after) = rest.split_at(cut.map_or(most, |(before, _)| before).len());
        pieces.push(piece.trim_end().to_owned());
        rest = after.trim_start();
    }
    pieces
}
