//! Claims each occurrence once, and sleeps until the next.
//!
//! There is one timer however many jobs there are, and none while nothing is scheduled.

use anyhow::{Context, Result};
use anyy_runtime::{Runtime, blocking};
use anyy_store::Query;
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, params};
use tokio::sync::watch;

use super::job::{Job, Kind};
use super::runs::{self, Status};
use super::start;

/// Jobs claimed in one transaction, during which every other writer waits.
const BATCH: i64 = 100;
/// A run that starts later than this is marked late.
const ON_TIME: SignedDuration = SignedDuration::from_mins(1);
/// How many of the occurrences that one sleep swallowed are recorded.
const MAX_MISSED: usize = 100;

/// Changes whenever a job or a run does.
#[derive(Default)]
struct Changes(watch::Sender<()>);

/// Makes the scheduler look again. Inside a transaction, it looks once that has ended.
pub fn wake(runtime: &Runtime) {
    runtime.state::<Changes>().0.send_replace(());
}

pub fn changes(runtime: &Runtime) -> watch::Receiver<()> {
    runtime.state::<Changes>().0.subscribe()
}

pub async fn serve(runtime: Runtime) -> Result<()> {
    let mut changes = changes(&runtime);
    loop {
        // Taken first, so that a gateway started on demand cannot leave between two waits.
        let resident = runtime.stay_resident();
        let worker = runtime.clone();
        let has_jobs = runtime.store().read(|db| db.any("SELECT 1 FROM jobs", []))?;
        match if has_jobs { blocking(move || tick(&worker)).await? } else { None } {
            Some(next) => tokio::select! {
                due = runtime.sleep_until(next) => due?,
                changed = changes.changed() => changed?,
            },
            None => {
                drop(resident);
                changes.changed().await?;
            }
        }
    }
}

/// Claims and starts what is due, and returns when the next job is.
fn tick(runtime: &Runtime) -> Result<Option<Timestamp>> {
    let (store, now) = (runtime.store(), runtime.now());
    let due = |db: &Connection| {
        let sql = "SELECT id FROM jobs WHERE next_at <= ? ORDER BY next_at LIMIT ?";
        db.values::<String>(sql, params![now.as_millisecond(), BATCH])
    };
    if !store.read(due)?.is_empty() {
        store.write_durably(|tx| due(tx)?.iter().try_for_each(|id| claim_or_pause(runtime, tx, id, now)))?;
    }
    start::queued_runs(runtime)?;
    let next = store.read(|db| db.value("SELECT next_at FROM jobs WHERE next_at IS NOT NULL ORDER BY next_at", []))?;
    Ok(next.map(Timestamp::from_millisecond).transpose()?)
}

/// One job that cannot be claimed, say because the system lost its zone, must not hold up the others.
fn claim_or_pause(runtime: &Runtime, tx: &Connection, id: &str, now: Timestamp) -> Result<()> {
    let Err(error) = claim(runtime, tx, id, now) else { return Ok(()) };
    tracing::error!("job {id} is paused: {error:#}");
    tx.run("UPDATE jobs SET paused = 1, next_at = NULL WHERE id = ?", [id])?;
    let run = runs::add(tx, id, now, false)?;
    runs::close(runtime, tx, run, Status::Failed, Some(&format!("The job is paused: {error:#}")), None)
}

/// Records the job's occurrences up to `now`, of which only the last can run, and moves the job past them.
fn claim(runtime: &Runtime, tx: &Connection, id: &str, now: Timestamp) -> Result<()> {
    let job = Job::load(tx, id)?;
    let (schedule, zone) = (&job.definition.schedule, job.zone(runtime)?);
    let first = job.next_at.context("it has no next run")?;
    let due = schedule.latest(first, now, &zone).unwrap_or(first);
    let missed = std::iter::once(first).chain(schedule.after(first, &zone)).take_while(|at| *at < due);
    let next = schedule.after(now, &zone).next().map(Timestamp::as_millisecond);
    tx.run("UPDATE jobs SET next_at = ? WHERE id = ?", params![next, id])?;

    let busy = runs::is_open(tx, id)?;
    let pass = |at, status, why| runs::close(runtime, tx, runs::add(tx, id, at, false)?, status, why, None);
    missed.take(MAX_MISSED).try_for_each(|at| pass(at, Status::Missed, None))?;
    let late = due.duration_until(now) > ON_TIME;
    if late && !job.definition.catch_up {
        pass(due, Status::Missed, None)?;
    } else if busy {
        pass(due, Status::Skipped, Some("The run before it had not ended."))?;
    } else {
        launch(runtime, tx, &job, due, late)?;
    }
    runs::trim(tx, id)
}

/// Adds a run and returns its id. A reminder goes out with it; a run for the model waits for a free place.
pub fn launch(runtime: &Runtime, tx: &Connection, job: &Job, due: Timestamp, late: bool) -> Result<i64> {
    let run = runs::add(tx, &job.id, due, late)?;
    if job.definition.kind == Kind::Reminder {
        runs::report(runtime, tx, job, run, Status::Completed, &job.definition.text, &[])?;
    }
    wake(runtime);
    Ok(run)
}
