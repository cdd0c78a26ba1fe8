//! A job as it is stored, and as it is shown.

use anyhow::{Context, Result};
use anyy_runtime::{Runtime, ToolsetList, invalid};
use anyy_store::{Json, Query};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use rusqlite::{Connection, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schedule::Schedule;
use super::when;
use crate::sessions::{Actor, Page, Paging};

const SELECT: &str = "SELECT id, definition, room, paused, next_at, created_at FROM jobs";
/// The jobs that the room in parameter 1 may see. A task's reminder is managed through its task.
pub const VISIBLE: &str = "task_id IS NULL AND (?1 IS NULL OR room = ?1)";
const KEEP_FINISHED_MS: i64 = 30 * 24 * 3_600_000;

// Doc comments here would be sent to the model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Reminder,
    #[default]
    Prompt,
    Monitor,
}

/// What a job does, and when.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definition {
    /// Without one, the start of the text stands in.
    pub name: Option<String>,
    pub kind: Kind,
    pub text: String,
    pub schedule: Schedule,
    /// The schedule as it was written.
    pub written: String,
    /// An IANA name. Only a system whose zone has none leaves it out.
    pub timezone: Option<String>,
    /// Without a list, a run gets what any new session gets.
    pub toolsets: Option<ToolsetList>,
    /// Whether an occurrence that could not run on time runs late.
    pub catch_up: bool,
    /// The chat that its results go to.
    pub address: Option<String>,
    /// The machine on which its file and terminal tools work, if not this one.
    pub host: Option<String>,
    pub author: Authorship,
}

/// Who wrote a job's text, and under what influence. The default is the owner.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Authorship {
    /// The session whose model wrote it.
    pub session_id: Option<String>,
    /// The outside text that this session had read.
    pub outside: Option<String>,
    /// The links in the text that this session could open without asking.
    pub free_links: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Job {
    pub id: String,
    pub definition: Definition,
    pub room: Option<String>,
    pub paused: bool,
    /// The first occurrence that has not been claimed.
    pub next_at: Option<Timestamp>,
    pub created_at: i64,
}

impl Definition {
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| anyy_text::one_line(&self.text, 50))
    }

    /// The named toolsets that nothing supplies.
    pub fn unknown_toolsets(&self, known: &ToolsetList) -> Vec<&str> {
        let named = self.toolsets.iter().flat_map(|list| list.iter());
        named.filter(|name| !known.contains(name)).map(String::as_str).collect()
    }

    pub fn warnings(&self, known: &ToolsetList) -> Vec<String> {
        let warn = |name: &str| {
            let nearest = anyy_policy::nearest(name, known.iter().map(String::as_str));
            let hint = nearest.map(|meant| format!(" Did you mean {meant}?")).unwrap_or_default();
            format!("Nothing supplies the toolset {name}, so it adds no tool.{hint}")
        };
        self.unknown_toolsets(known).into_iter().map(warn).collect()
    }
}

pub fn known_toolsets(runtime: &Runtime) -> ToolsetList {
    runtime.toolset_names(&runtime.settings())
}

/// The zone of that name, or else the profile's.
pub fn zone(runtime: &Runtime, name: Option<&str>) -> Result<TimeZone> {
    let Some(name) = name else { return Ok(runtime.config().time_zone()) };
    TimeZone::get(name.trim()).map_err(|_| {
        invalid(format!(
            "\"{}\" is not a time zone. Give an IANA name, such as Europe/Berlin",
            anyy_text::one_line(name, 60)
        ))
    })
}

/// A schedule's next five runs, of which `first` is known.
pub fn coming(schedule: &Schedule, first: Option<Timestamp>, zone: &TimeZone) -> Vec<ZonedDateTime> {
    let runs = first.into_iter().flat_map(|first| std::iter::once(first).chain(schedule.after(first, zone)));
    runs.take(5).map(|at| at.to_zoned_datetime(zone.clone())).collect()
}

pub fn rfc3339(times: &[ZonedDateTime]) -> Vec<String> {
    times.iter().map(|at| at.timestamp().display_with_offset(at.offset()).to_string()).collect()
}

impl Job {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (id, Json(definition), room, paused, next_at, created_at): (_, _, _, _, Option<i64>, _) = row.try_into()?;
        let next_at = next_at.and_then(|at| Timestamp::from_millisecond(at).ok());
        Ok(Self { id, definition, room, paused, next_at, created_at })
    }

    /// A job that the actor may see.
    pub fn find(db: &Connection, actor: &Actor, id: &str) -> Result<Self> {
        db.one(&format!("{SELECT} WHERE {VISIBLE} AND id = ?2"), params![actor.room, id.trim()], Self::from_row)?
            .ok_or_else(|| invalid(format!("there is no job {}", anyy_text::one_line(id, 40))))
    }

    /// Any job, for the scheduler.
    pub fn load(db: &Connection, id: &str) -> Result<Self> {
        db.one(&format!("{SELECT} WHERE id = ?"), [id], Self::from_row)?.context("the job has vanished")
    }

    /// The soonest first, then paused ones, and with `all` the finished ones.
    pub fn list(db: &Connection, actor: &Actor, all: bool, paging: Paging) -> Result<Page<Self>> {
        let sql = format!(
            "{SELECT} WHERE {VISIBLE} AND (?2 OR paused OR next_at IS NOT NULL)
             ORDER BY next_at IS NULL, next_at, paused DESC, rowid LIMIT ?3 OFFSET ?4"
        );
        Ok(paging.page(db.all(&sql, params![actor.room, all, paging.rows(), paging.offset], Self::from_row)?))
    }

    pub fn save(&self, tx: &Connection, task_id: Option<i64>) -> Result<()> {
        let sql = "INSERT INTO jobs (id, definition, room, paused, next_at, created_at, task_id)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                   ON CONFLICT DO UPDATE SET definition = ?2, room = ?3, paused = ?4, next_at = ?5";
        let (definition, next_at) = (Json(&self.definition), self.next_at.map(Timestamp::as_millisecond));
        tx.run(sql, params![self.id, definition, self.room, self.paused, next_at, self.created_at, task_id]).map(drop)
    }

    pub fn zone(&self, runtime: &Runtime) -> Result<TimeZone> {
        zone(runtime, self.definition.timezone.as_deref())
    }

    fn state(&self) -> &'static str {
        match (self.paused, self.next_at) {
            (true, _) => "paused",
            (false, Some(_)) => "scheduled",
            (false, None) => "finished",
        }
    }

    fn next_runs(&self, runtime: &Runtime) -> Vec<ZonedDateTime> {
        // A zone that the system has lost must not make the whole list unreadable.
        coming(&self.definition.schedule, self.next_at, &self.zone(runtime).unwrap_or(TimeZone::UTC))
    }

    /// The job for a client.
    pub fn view(&self, runtime: &Runtime, db: &Connection, known: &ToolsetList) -> Result<Value> {
        let Definition { kind, text, written, timezone, toolsets, catch_up, address, host, author, .. } =
            &self.definition;
        Ok(json!({
            "id": self.id,
            "name": self.definition.name(),
            "kind": kind,
            "text": text,
            "schedule": written,
            "timezone": timezone,
            "toolsets": toolsets,
            "catch_up": catch_up,
            "state": self.state(),
            "next_runs": rfc3339(&self.next_runs(runtime)),
            "last_run": super::runs::last(db, &self.id)?.map(|run| json!({ "status": run.status, "due_at": run.due_at })),
            "address": address,
            "host": host,
            "room": self.room,
            "outside": author.outside,
            "created_by": author.session_id.as_deref().unwrap_or("owner"),
            "created_at": self.created_at,
            "warnings": self.definition.warnings(known),
        }))
    }

    /// The job for a model, with up to `runs` of its next runs.
    pub fn line(&self, runtime: &Runtime, runs: usize) -> String {
        let Definition { name, kind, text, written, timezone, .. } = &self.definition;
        let next: Vec<_> = self.next_runs(runtime).iter().take(runs).map(when::show).collect();
        let zone = timezone.as_deref().unwrap_or("local time");
        let timing =
            if next.is_empty() { self.state().to_owned() } else { format!("next {} ({zone})", next.join(", ")) };
        let name = name.as_ref().map(|name| format!(" \"{name}\"")).unwrap_or_default();
        format!("{}{name} | {written} | {timing} | {kind:?}: {}", self.id, anyy_text::one_line(text, 300))
    }
}

/// Deletes one-off jobs, with their history, a month after their last run.
pub fn forget_finished(runtime: &Runtime) -> Result<()> {
    let sql = "SELECT id FROM jobs WHERE next_at IS NULL AND NOT paused AND created_at < ?1
               AND NOT EXISTS (SELECT 1 FROM job_runs WHERE job_id = jobs.id AND coalesce(finished_at, ?1) >= ?1)";
    runtime.store().write(|tx| {
        let old: Vec<String> = tx.values(sql, [runtime.now_ms() - KEEP_FINISHED_MS])?;
        old.iter().try_for_each(|id| delete(tx, id))
    })
}

pub fn delete(tx: &Connection, id: &str) -> Result<()> {
    revoke_grants(tx, id)?;
    tx.run("DELETE FROM jobs WHERE id = ?", [id]).map(drop)
}

pub fn revoke_grants(tx: &Connection, id: &str) -> Result<()> {
    tx.run("DELETE FROM grants WHERE holder = 'job:' || ?", [id]).map(drop)
}
