//! Commands that run in the background. A running one is held in memory, and its log goes to the database at its end.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use anyy_host::shell::{Console, Ending, Request};
use anyy_runtime::{Access, Audience, Call, Input, Output, Recorder, Runtime, Session, Settings, invalid};
use anyy_store::{Json, Query, new_id};
use parking_lot::Mutex;
use rusqlite::params;
use tokio::sync::watch;

use super::report::{self, Report, run_recorded};

const MOST_RUNNING: usize = 32;
/// How many ended jobs keep their logs, and for how long.
const MOST_KEPT: u32 = 50;
const KEPT_MS: i64 = 7 * 24 * 3_600_000;
/// A job that fails at once says so in the call that starts it.
const FIRST_LOOK: Duration = Duration::from_millis(300);

/// The jobs that a session may see: its own and, for the owner, all in its workspace.
const VISIBLE: &str = "(session_id = ?1 OR (?2 AND workspace = ?3))";

#[derive(Default)]
struct Running(Mutex<HashMap<String, Arc<Job>>>);

pub(super) struct Job {
    id: String,
    session_id: String,
    pub command: String,
    pub access: Access,
    pub console: Console,
    /// How much of the output polls have returned.
    read: AtomicU64,
    ended: watch::Sender<bool>,
}

impl Job {
    /// Resolves once the job's end is in the database. A session that waits here is sent no note about it.
    pub async fn ended(&self) {
        let _ = self.ended.subscribe().wait_for(|ended| *ended).await;
    }

    fn close(&self, runtime: &Runtime, settings: &Settings, report: &Report) -> Result<()> {
        let log = self.console.since(0).0;
        let unread = settings.masker().mask(&self.console.since(self.read.load(Ordering::Relaxed)).0).chars().count();
        let values = params![Json(report), unread as i64, settings.masker().mask(&log), self.id];
        runtime.store().write(|tx| {
            let exists = tx.run("UPDATE shell_jobs SET ending = ?, unread = ?, log = ? WHERE id = ?", values)? > 0;
            if exists && self.ended.receiver_count() == 0 {
                let note = format!("Job {} has ended ({}). Poll it for its output.", self.id, report.ending);
                runtime.submit(tx, &self.session_id, Input::note(note))?;
            }
            Ok(())
        })
    }
}

pub(super) async fn start(
    call: &Call,
    request: Request,
    access: Access,
    recorder: Option<Arc<Recorder>>,
) -> Result<Output> {
    let (runtime, settings, session) = (call.runtime.clone(), call.settings.clone(), &call.session);
    let running = runtime.state::<Running>();
    ensure!(running.0.lock().len() < MOST_RUNNING, "{MOST_RUNNING} jobs are running already. Kill one first");
    let job = Arc::new(Job {
        id: new_id("j"),
        session_id: session.id.clone(),
        command: request.command.clone(),
        access,
        console: Console::with_input(),
        read: AtomicU64::new(0),
        ended: watch::Sender::new(false),
    });
    let shown = anyy_text::one_line(&settings.masker().mask(&job.command), 200);
    let values = (&job.id, &session.id, session.workspace.to_string_lossy(), shown, runtime.now_ms());
    let insert = "INSERT INTO shell_jobs (id, session_id, workspace, command, started_at) VALUES (?, ?, ?, ?, ?)";
    runtime.store().write(|tx| tx.run(insert, values))?;
    running.0.lock().insert(job.id.clone(), job.clone());

    let mut ended = job.ended.subscribe();
    let (id, hold) = (job.id.clone(), runtime.hold());
    tokio::spawn(async move {
        let report = match run_recorded(&request, access, recorder, &job.console).await {
            Ok((_, report)) => report,
            Err(error) => unstarted(&error),
        };
        if let Err(error) = job.close(&runtime, &settings, &report) {
            tracing::error!("cannot record the end of job {}: {error:#}", job.id);
        }
        running.0.lock().remove(&job.id);
        job.ended.send_replace(true);
        drop(hold);
    });
    drop(tokio::time::timeout(FIRST_LOOK, ended.wait_for(|ended| *ended)).await);
    output(call, &id, Part::Unread)
}

fn unstarted(error: &anyhow::Error) -> Report {
    // The code with which a shell says that it could not run something.
    Report {
        ending: Ending::Exit(126),
        notes: vec![format!("{error:#}")],
        lacked: None,
        plan_id: None,
        used_network: false,
    }
}

fn visible(session: &Session) -> (&str, bool, std::borrow::Cow<'_, str>) {
    (&session.id, session.audience == Audience::Owner, session.workspace.to_string_lossy())
}

/// The job if it is running, `None` if it has ended, and an error if the session knows of no such job.
pub(super) fn find(call: &Call, id: &str) -> Result<Option<Arc<Job>>> {
    let (session_id, is_owner, workspace) = visible(&call.session);
    let known = format!("SELECT 1 FROM shell_jobs WHERE {VISIBLE} AND id = ?4");
    if !call.runtime.store().read(|db| db.any(&known, (session_id, is_owner, workspace, id)))? {
        return Err(invalid(format!(
            "there is no job `{}`. The action list shows the jobs",
            anyy_text::one_line(id, 50)
        )));
    }
    Ok(call.runtime.state::<Running>().0.lock().get(id).cloned())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Unread,
    Whole,
}

/// A job's output and state.
pub(super) fn output(call: &Call, id: &str, part: Part) -> Result<Output> {
    if let Some(job) = find(call, id)? {
        let (mut text, end) = job.console.since(if part == Part::Whole { 0 } else { job.read.load(Ordering::Relaxed) });
        job.read.store(end, Ordering::Relaxed);
        job.console.lacked().iter().for_each(|need| report::append(&mut text, &report::refusal(need)));
        report::append(&mut text, &format!("Job {id} is running."));
        let output = Output::text(text).meta("job_id", id).meta("running", true);
        return Ok(report::from_network(output, job.access >= Access::Network));
    }
    let row = call.runtime.store().write(|tx| {
        let row = tx.one("SELECT ending, unread, log FROM shell_jobs WHERE id = ?", [id], |row| {
            <(Option<Json<Report>>, u32, String)>::try_from(row)
        });
        tx.run("UPDATE shell_jobs SET unread = 0 WHERE id = ? AND unread > 0", [id])?;
        row
    })?;
    let output = match row {
        Some((Some(Json(mut report)), unread, log)) => {
            let how = if report.ending == Ending::Stopped { "was stopped" } else { "has ended" };
            report.notes.push(format!("Job {id} {how}."));
            report.after(if part == Part::Whole { log } else { anyy_text::tail(&log, unread as usize).to_owned() })
        }
        _ => Output::error(format!("Job {id} was killed when the gateway died, and its output is lost.")),
    };
    Ok(output.meta("job_id", id).meta("running", false))
}

/// One line for each job that the session may see, oldest first.
pub(super) fn list(call: &Call) -> Result<Vec<String>> {
    let query = format!("SELECT id, command, ending FROM shell_jobs WHERE {VISIBLE} ORDER BY rowid");
    let read = |row: &rusqlite::Row| <(String, String, Option<Json<Report>>)>::try_from(row);
    let rows = call.runtime.store().read(|db| db.all(&query, visible(&call.session), read))?;
    let running = call.runtime.state::<Running>();
    let line = |(id, command, report): (String, String, Option<Json<Report>>)| {
        let state = match report {
            Some(Json(report)) => report.ending.to_string(),
            None if running.0.lock().contains_key(&id) => "running".to_owned(),
            None => "killed with the gateway".to_owned(),
        };
        format!("{id} ({state}): {command}")
    };
    Ok(rows.into_iter().map(line).collect())
}

pub(super) fn restate(runtime: &Runtime, session: &Session) -> Result<Vec<String>> {
    let query = "SELECT id, command FROM shell_jobs WHERE session_id = ? AND ending IS NULL ORDER BY rowid";
    let mut rows = runtime.store().read(|db| db.all(query, [&session.id], |row| <(String, String)>::try_from(row)))?;
    rows.retain(|(id, _)| runtime.state::<Running>().0.lock().contains_key(id));
    Ok(rows.into_iter().map(|(id, command)| format!("Job {id} is running: {command}")).collect())
}

pub(super) async fn stop_all(runtime: Runtime) -> Result<()> {
    let jobs: Vec<_> = runtime.state::<Running>().0.lock().values().cloned().collect();
    jobs.iter().for_each(|job| job.console.stop());
    for job in jobs {
        job.ended().await;
    }
    Ok(())
}

pub(super) fn expire(runtime: &Runtime) -> Result<()> {
    let running: Vec<_> = runtime.state::<Running>().0.lock().keys().cloned().collect();
    let delete = "DELETE FROM shell_jobs WHERE id NOT IN (SELECT value FROM json_each(?))
                  AND (started_at < ? OR rowid NOT IN (SELECT rowid FROM shell_jobs ORDER BY rowid DESC LIMIT ?))";
    runtime.store().write(|tx| tx.run(delete, (Json(running), runtime.now_ms() - KEPT_MS, MOST_KEPT)).map(drop))
}
