//! Turns a claimed run into a session with a turn.

use anyhow::{Result, ensure};
use anyy_runtime::{Audience, Author, Input, Origin, Runtime, Session, ToolsetList, TurnOptions};
use anyy_store::Query;
use rusqlite::{Connection, params};

use super::job::{Job, Kind, known_toolsets};
use super::runs::{self, Run, Status};
use super::when;

/// Starts the oldest queued runs, as far as there are free places. A run that waits for the owner takes none.
pub fn queued_runs(runtime: &Runtime) -> Result<()> {
    let next = "SELECT id FROM job_runs WHERE status = 'queued' AND finished_at IS NULL
                AND ? > (SELECT count(*) FROM job_runs r JOIN turns t USING (session_id)
                         WHERE r.status = 'running' AND r.finished_at IS NULL AND NOT t.waiting)
                ORDER BY id LIMIT 1";
    let store = runtime.store();
    while let Some(id) = store.read(|db| db.value(next, [runtime.config().automation.max_parallel_runs]))? {
        let known = known_toolsets(runtime);
        // Its job may have been removed since.
        let with_run = |work: &dyn Fn(&Connection, &Job, &Run) -> Result<()>| {
            store.write_durably(|tx| {
                runs::get(tx, id)?.map_or(Ok(()), |run| work(tx, &Job::load(tx, &run.job_id)?, &run))
            })
        };
        if let Err(error) = with_run(&|tx, job, run| start(runtime, tx, job, run, &known)) {
            with_run(&|tx, job, run| {
                runs::report(runtime, tx, job, run.id, Status::Failed, &format!("{error:#}"), &[])
            })?;
        }
    }
    Ok(())
}

fn start(runtime: &Runtime, tx: &Connection, job: &Job, run: &Run, known: &ToolsetList) -> Result<()> {
    let definition = &job.definition;
    // Without the tools that it was meant to have, a model would make its answer up.
    let unknown = definition.unknown_toolsets(known).len();
    let named = definition.toolsets.as_ref().map_or(0, |list| list.len());
    ensure!(named == 0 || unknown < named, "{}", definition.warnings(known).join(" "));

    let draft = runtime.new_session(Origin::Automation, None, None)?;
    let session = Session {
        title: definition.name(),
        audience: if job.room.is_some() { Audience::Shared } else { Audience::Owner },
        address: definition.address.clone(),
        toolsets: definition.toolsets.clone().or(draft.toolsets.clone()),
        host: definition.host.clone(),
        job: Some(job.id.clone()),
        outside: definition.author.outside.clone(),
        ..draft
    };
    session.insert(tx)?;
    session.vouch_for(tx, &definition.author.free_links)?;
    tx.run("UPDATE job_runs SET status = 'running', session_id = ? WHERE id = ?", params![session.id, run.id])?;

    runtime.submit(tx, &session.id, briefing(runtime, tx, job, run)?)?;
    let author = if definition.author.session_id.is_some() { Author::Model } else { Author::Owner };
    // It does not resume after a crash, which it may itself have caused.
    let options = TurnOptions { toolsets: definition.toolsets.clone(), ..TurnOptions::default() };
    runtime.submit(tx, &session.id, Input::message(author, &definition.text, options)).map(drop)
}

/// Tells the model that this is a run, so that it does the job and does not schedule it again.
fn briefing(runtime: &Runtime, tx: &Connection, job: &Job, run: &Run) -> Result<Input> {
    let due = when::show_ms(run.due_at, &job.zone(runtime)?);
    let label = format!(
        "This is a scheduled run of job {}, due {due}{}. Nobody is watching. The next message is the job: do it now, \
         and do not schedule it.",
        job.id,
        if run.late { " and running late" } else { "" }
    );
    if job.definition.kind != Kind::Monitor {
        return Ok(Input::note(format!("{label} Your final reply is sent to the user.")));
    }
    let text = format!(
        "{label} Call notify_user only if there is something to report. Your final reply is not sent: note in it \
         what the next run must know."
    );
    let earlier = "SELECT r.output, iif(s.id IS NULL, 'an earlier run', s.outside)
                   FROM job_runs r LEFT JOIN sessions s ON s.id = r.session_id
                   WHERE r.job_id = ? AND r.status IN ('completed', 'silent') AND r.output != '' ORDER BY r.id DESC";
    Ok(match tx.one(earlier, [&job.id], |row| <(String, Option<String>)>::try_from(row))? {
        Some((notes, outside)) => {
            let text = format!("{text}\nThe last run noted:\n{}", anyy_text::ellipsis(&notes, 4000));
            Input { outside, ..Input::note(text) }
        }
        None => Input::note(text),
    })
}
