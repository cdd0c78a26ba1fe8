//! The history of runs. How the work went is kept here; how its delivery went is kept by the outbox.

use anyhow::{Context, Result};
use anyy_protocol::{TurnEnd, TurnStatus};
use anyy_runtime::{Notice, Origin, Runtime, Session, invalid};
use anyy_store::{Json, Query, Word};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use super::job::{Definition, Job, Kind, VISIBLE, known_toolsets};
use super::{scheduler, when};
use crate::sessions::{Actor, Page, Paging};

/// Runs kept for each job.
const KEPT: i64 = 200;
const MAX_OUTPUT_CHARS: usize = 20_000;
const SELECT: &str = "
    SELECT r.id, r.job_id, j.definition, r.due_at, r.late, iif(r.status = 'running' AND t.waiting, 'waiting', r.status),
        r.output, r.session_id, r.finished_at, s.outside, o.id, o.status, o.channel, o.error
    FROM job_runs r CROSS JOIN jobs j ON j.id = r.job_id LEFT JOIN sessions s ON s.id = r.session_id
        LEFT JOIN turns t ON t.session_id = r.session_id LEFT JOIN outbox o ON o.id = r.notice_id";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Queued,
    Running,
    /// For the owner's answer.
    Waiting,
    Completed,
    /// Completed with nothing to send.
    Silent,
    Failed,
    Cancelled,
    /// Its time passed while the gateway was stopped or the machine slept.
    Missed,
    /// The run before it had not ended.
    Skipped,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub id: i64,
    pub job_id: String,
    job_name: String,
    pub due_at: i64,
    pub late: bool,
    pub status: Status,
    output: Option<String>,
    session_id: Option<String>,
    finished_at: Option<i64>,
    /// The outside text that had a say in it.
    #[serde(skip)]
    pub outside: Option<String>,
    delivery: Option<Delivery>,
}

#[derive(Debug, Serialize)]
struct Delivery {
    id: String,
    status: String,
    channel: String,
    error: Option<String>,
}

impl Run {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let Json::<Definition>(definition) = row.get(2)?;
        let delivery = |id| -> rusqlite::Result<_> {
            Ok(Delivery { id, status: row.get(11)?, channel: row.get(12)?, error: row.get(13)? })
        };
        Ok(Self {
            id: row.get(0)?,
            job_id: row.get(1)?,
            job_name: definition.name(),
            due_at: row.get(3)?,
            late: row.get(4)?,
            status: row.get::<_, Word<_>>(5)?.0,
            output: row.get(6)?,
            session_id: row.get(7)?,
            finished_at: row.get(8)?,
            outside: row.get::<_, Option<String>>(9)?.or(definition.author.outside),
            delivery: row.get::<_, Option<String>>(10)?.map(delivery).transpose()?,
        })
    }

    /// The run for a model.
    pub fn line(&self, zone: &TimeZone) -> String {
        let late = if self.late { ", late" } else { "" };
        let delivery = self.delivery.as_ref().map(|Delivery { status, channel, error, .. }| {
            format!(
                "delivery to {channel}: {status}{}",
                error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default()
            )
        });
        let facts = [
            Some(format!("{} {} \"{}\"", when::show_ms(self.due_at, zone), self.job_id, self.job_name)),
            Some(format!("{:?}{late}", self.status)),
            delivery,
            self.session_id.clone(),
            self.output.as_ref().map(|output| anyy_text::one_line(output, 400)),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join(" | ")
    }
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Run>> {
    db.one(&format!("{SELECT} WHERE r.id = ?"), [id], Run::from_row)
}

pub fn last(db: &Connection, job_id: &str) -> Result<Option<Run>> {
    db.one(&format!("{SELECT} WHERE r.job_id = ? ORDER BY r.id DESC"), [job_id], Run::from_row)
}

/// The runs of one job, or of all that the actor may see, latest first.
pub fn history(db: &Connection, actor: &Actor, job_id: Option<&str>, paging: Paging) -> Result<Page<Run>> {
    let job_id = job_id.map(|id| Job::find(db, actor, id)).transpose()?.map(|job| job.id);
    let of_job = if job_id.is_some() { "r.job_id = ?2" } else { "?2 IS NULL" };
    let sql = format!("{SELECT} WHERE {VISIBLE} AND {of_job} ORDER BY r.id DESC LIMIT ?3 OFFSET ?4");
    Ok(paging.page(db.all(&sql, params![actor.room, job_id, paging.rows(), paging.offset], Run::from_row)?))
}

pub fn is_open(db: &Connection, job_id: &str) -> Result<bool> {
    db.any("SELECT 1 FROM job_runs WHERE job_id = ? AND finished_at IS NULL", [job_id])
}

/// Adds a queued run.
pub fn add(tx: &Connection, job_id: &str, due: Timestamp, late: bool) -> Result<i64> {
    let sql = "INSERT INTO job_runs (job_id, due_at, late, status) VALUES (?, ?, ?, 'queued')";
    tx.run(sql, params![job_id, due.as_millisecond(), late])?;
    Ok(tx.last_insert_rowid())
}

/// Adds a run outside the schedule, which stays as it is.
pub fn add_now(runtime: &Runtime, tx: &Connection, job: &Job) -> Result<i64> {
    if is_open(tx, &job.id)? {
        return Err(invalid(format!("a run of {} has not ended. See its history", job.id)));
    }
    trim(tx, &job.id)?;
    scheduler::launch(runtime, tx, job, runtime.now(), false)
}

pub fn trim(tx: &Connection, job_id: &str) -> Result<()> {
    let sql = "DELETE FROM job_runs WHERE job_id = ?1 AND finished_at IS NOT NULL
               AND id <= (SELECT id FROM job_runs WHERE job_id = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)";
    tx.run(sql, params![job_id, KEPT]).map(drop)
}

pub fn close(
    runtime: &Runtime,
    tx: &Connection,
    id: i64,
    status: Status,
    output: Option<&str>,
    notice_id: Option<String>,
) -> Result<()> {
    let sql = "UPDATE job_runs SET status = ?, output = ?, notice_id = ?, finished_at = ? WHERE id = ?";
    let output = output.filter(|text| !text.is_empty()).map(|text| anyy_text::ellipsis(text, MAX_OUTPUT_CHARS));
    tx.run(sql, params![Word(status), output, notice_id, runtime.now_ms(), id])?;
    scheduler::wake(runtime);
    Ok(())
}

/// Closes a run that completed or failed, and queues the message about it in the same transaction.
pub fn report(
    runtime: &Runtime,
    tx: &Connection,
    job: &Job,
    id: i64,
    status: Status,
    output: &str,
    artifacts: &[String],
) -> Result<()> {
    let (run, definition) = (get(tx, id)?.context("the run has vanished")?, &job.definition);
    let due = |zone| format!(" (late; it was due {})", when::show_ms(run.due_at, &zone));
    let late = job.zone(runtime).ok().filter(|_| run.late).map(due).unwrap_or_default();
    let text = match (status, definition.kind) {
        (Status::Failed, _) if failed_alike(tx, &run, output)? => {
            return close(runtime, tx, id, status, Some(output), None);
        }
        (Status::Failed, _) => format!("The job \"{}\" ({}) failed: {output}", run.job_name, job.id),
        (_, Kind::Reminder) => format!("Reminder{late}: {output}"),
        _ => {
            let warnings = definition.warnings(&known_toolsets(runtime)).join(" ");
            format!("From \"{}\"{late}:\n\n{output}\n\n{warnings}", run.job_name).trim_end().to_owned()
        }
    };
    let (address, session_id) = (definition.address.clone(), run.session_id);
    let notice = Notice { text, address, session_id, artifacts: artifacts.to_vec(), ..Notice::default() };
    match runtime.notify(tx, notice) {
        Ok(receipt) => close(runtime, tx, id, status, Some(output), Some(receipt)),
        Err(error) => close(runtime, tx, id, Status::Failed, Some(&format!("Not sent: {error:#}\n{output}")), None),
    }
}

/// A job that fails in the same way every minute tells the owner once.
fn failed_alike(db: &Connection, run: &Run, output: &str) -> Result<bool> {
    let before = "SELECT status = 'failed' AND output IS ? FROM job_runs
                  WHERE job_id = ? AND id < ? AND status NOT IN ('missed', 'skipped') ORDER BY id DESC";
    Ok(db.value(before, params![output, run.job_id, run.id])?.unwrap_or(false))
}

/// Closes the run whose turn has ended. The runtime itself tells the owner of one that waits.
pub fn on_turn_end(runtime: &Runtime, tx: &Connection, session: &Session, end: &TurnEnd) -> Result<()> {
    let of_a_run = session.origin == Origin::Automation && end.tool_call_id.is_none();
    let Some(job_id) = session.job.as_ref().filter(|_| of_a_run) else { return Ok(()) };
    scheduler::wake(runtime);
    let open = "SELECT id FROM job_runs WHERE job_id = ? AND session_id = ? AND finished_at IS NULL";
    let Some(id) = tx.value(open, [job_id, &session.id])? else { return Ok(()) };
    let (job, text) = (Job::load(tx, job_id)?, end.text.trim());
    let has_answer = job.definition.kind != Kind::Monitor && !(text.is_empty() && end.artifacts.is_empty());
    match end.status {
        TurnStatus::Waiting => Ok(()),
        TurnStatus::Cancelled => close(runtime, tx, id, Status::Cancelled, None, None),
        TurnStatus::Failed => report(runtime, tx, &job, id, Status::Failed, text, &[]),
        TurnStatus::Completed if has_answer => report(runtime, tx, &job, id, Status::Completed, text, &end.artifacts),
        TurnStatus::Completed => {
            let notified = "SELECT meta ->> '$.metadata.receipt_id' AS receipt FROM messages
                            WHERE session_id = ? AND receipt IS NOT NULL ORDER BY id DESC";
            let receipt = tx.value(notified, [&session.id])?;
            close(
                runtime,
                tx,
                id,
                if receipt.is_some() { Status::Completed } else { Status::Silent },
                Some(text),
                receipt,
            )
        }
    }
}
