//! Creating, changing and removing jobs, for the owner and for models alike.

use anyhow::Result;
use anyy_runtime::{Runtime, ToolsetList, invalid};
use anyy_store::{Query, new_id};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use rusqlite::{Connection, params};
use serde::Deserialize;

use super::job::{self, Authorship, Definition, Job, Kind};
use super::schedule::Schedule;
use super::scheduler;
use crate::sessions::{Actor, bounded_text, misread};

const MAX_TEXT_CHARS: usize = 20_000;

/// What a request sets. The rest stays as it is, or takes its default.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub id: Option<String>,
    pub schedule: Option<String>,
    pub text: Option<String>,
    pub kind: Option<Kind>,
    pub name: Option<String>,
    pub timezone: Option<String>,
    pub toolsets: Option<ToolsetList>,
    pub address: Option<String>,
    pub host: Option<String>,
    pub catch_up: Option<bool>,
    pub paused: Option<bool>,
}

/// Reads a schedule in the zone of `now`, and holds it to the shortest interval.
pub fn read_schedule(runtime: &Runtime, text: &str, now: &ZonedDateTime) -> Result<Schedule> {
    let schedule = Schedule::parse(text, now).map_err(misread)?;
    let least = runtime.config().automation.min_interval_seconds;
    if schedule.shortest_gap(now).is_some_and(|gap| gap < SignedDuration::from_secs(least.into())) {
        return Err(invalid(format!("runs must be at least {least} seconds apart (automation.min_interval_seconds)")));
    }
    Ok(schedule)
}

pub fn create(runtime: &Runtime, tx: &Connection, actor: &Actor, change: Change) -> Result<Job> {
    if change.id.is_some() || change.schedule.is_none() || change.text.is_none() {
        return Err(invalid("a new job needs a `schedule` and a `text`, and no `id`"));
    }
    let mut job = reminder(runtime, runtime.now(), String::new(), actor.address());
    job.room.clone_from(&actor.room);
    job.definition.kind = Kind::Prompt;
    job.definition.timezone = runtime.config().time_zone().iana_name().map(str::to_owned);
    apply(runtime, tx, actor, job, change)
}

pub fn update(runtime: &Runtime, tx: &Connection, actor: &Actor, change: Change) -> Result<Job> {
    let job = Job::find(tx, actor, change.id.as_deref().ok_or_else(|| invalid("`id` is missing"))?)?;
    apply(runtime, tx, actor, job, change)
}

/// Removes a job with its history and grants, and stops a run that is under way.
pub fn remove(runtime: &Runtime, actor: &Actor, id: &str) -> Result<Job> {
    runtime.store().write_durably(|tx| {
        let job = Job::find(tx, actor, id)?;
        let open = "SELECT session_id FROM job_runs WHERE job_id = ? AND status = 'running' AND finished_at IS NULL";
        // A run that removes its own job has yet to give its answer.
        let own = actor.session.as_ref().map(|session| &session.id);
        for session in tx.values::<String>(open, [&job.id])?.iter().filter(|session| Some(*session) != own) {
            runtime.stop_turn(tx, session)?;
        }
        job::delete(tx, &job.id)?;
        scheduler::wake(runtime);
        Ok(job)
    })
}

/// Replaces a task's coming reminder with one that has this time, text and chat.
pub fn remind_of_task(
    runtime: &Runtime,
    tx: &Connection,
    task_id: i64,
    coming: Option<(Timestamp, String, Option<String>)>,
) -> Result<()> {
    // One that is due already is left for the scheduler, which may be just about to send it.
    tx.run("DELETE FROM jobs WHERE task_id = ? AND next_at > ?", params![task_id, runtime.now_ms()])?;
    if let Some((at, text, address)) = coming {
        Job { next_at: Some(at), ..reminder(runtime, at, text, address) }.save(tx, Some(task_id))?;
    }
    scheduler::wake(runtime);
    Ok(())
}

/// The simplest job, not scheduled yet.
fn reminder(runtime: &Runtime, at: Timestamp, text: String, address: Option<String>) -> Job {
    let definition = Definition {
        name: None,
        kind: Kind::Reminder,
        text,
        schedule: Schedule::Once { at },
        written: at.to_string(),
        timezone: None,
        toolsets: None,
        catch_up: true,
        address,
        host: None,
        author: Authorship::default(),
    };
    Job { id: new_id("j"), definition, room: None, paused: false, next_at: None, created_at: runtime.now_ms() }
}

fn apply(runtime: &Runtime, tx: &Connection, actor: &Actor, mut job: Job, change: Change) -> Result<Job> {
    let was_active = job.paused || job.next_at.is_some();
    let definition = &mut job.definition;
    if let Some(name) = &change.name {
        definition.name = Some(anyy_text::one_line(name, 100)).filter(|name| !name.is_empty());
    }
    if let Some(address) = change.address {
        definition.address = chat(runtime, address.trim())?;
    }
    if let Some(host) = change.host {
        definition.host = Some(host.trim().to_owned()).filter(|host| !host.is_empty());
        definition.host.iter().try_for_each(|name| runtime.check_host(name))?;
    }
    definition.kind = change.kind.unwrap_or(definition.kind);
    definition.catch_up = change.catch_up.unwrap_or(definition.catch_up);
    definition.toolsets = change.toolsets.or(definition.toolsets.take());
    if let Some(text) = change.text {
        definition.text = bounded_text("text", &text, MAX_TEXT_CHARS)?;
        sign(runtime, tx, actor, &mut job)?;
    }
    if job.definition.kind == Kind::Monitor
        && job.definition.toolsets.as_ref().is_some_and(|list| !list.contains("messaging"))
    {
        return Err(invalid("a monitor reports through notify_user, so its toolsets must include messaging"));
    }
    reschedule(runtime, &mut job, change.schedule, change.timezone, change.paused)?;
    if actor.session.is_some() && !was_active && job.next_at.is_some() {
        ensure_room(runtime, tx, actor)?;
    }
    job.save(tx, None)?;
    scheduler::wake(runtime);
    Ok(job)
}

/// A mistyped chat would only show when the first result went elsewhere. Nothing means the usual place.
fn chat(runtime: &Runtime, address: &str) -> Result<Option<String>> {
    let shown = anyy_text::one_line(address, 100);
    match address.split_once(':') {
        _ if address.is_empty() => Ok(None),
        Some((channel, chat)) if !chat.split(':').any(str::is_empty) => {
            let known = runtime.settings().config.channels.contains_key(channel);
            let unknown = || invalid(format!("\"{shown}\" is on no channel. `anyy channels list` shows them"));
            known.then(|| Some(address.to_owned())).ok_or_else(unknown)
        }
        _ => Err(invalid(format!("\"{shown}\" is not a chat. Write CHANNEL:CHAT"))),
    }
}

/// Records who wrote the job's text. A model's text runs with no more than that model had.
fn sign(runtime: &Runtime, tx: &Connection, actor: &Actor, job: &mut Job) -> Result<()> {
    let definition = &mut job.definition;
    let Some(session) = &actor.session else {
        definition.author = Authorship::default();
        return Ok(());
    };
    let free_links = session.free_links(tx, &definition.text)?;
    definition.author = Authorship { session_id: Some(session.id.clone()), outside: actor.outside(), free_links };
    let inherited = || actor.toolsets.narrow(&job::known_toolsets(runtime));
    definition.toolsets = Some(definition.toolsets.as_ref().map_or_else(inherited, |list| actor.toolsets.narrow(list)));
    definition.host.clone_from(&session.host);
    // What a private session writes must not go on appearing in the shared chat that made the job.
    if job.room != actor.room {
        (job.room, definition.address) = (actor.room.clone(), actor.address());
    }
    // The owner gave these for another text.
    job::revoke_grants(tx, &job.id)
}

fn reschedule(
    runtime: &Runtime,
    job: &mut Job,
    schedule: Option<String>,
    timezone: Option<String>,
    paused: Option<bool>,
) -> Result<()> {
    let paused = paused.unwrap_or(job.paused);
    if schedule.is_none() && timezone.is_none() && paused == job.paused {
        return Ok(());
    }
    let definition = &mut job.definition;
    let zone = job::zone(runtime, timezone.as_deref().or(definition.timezone.as_deref()))?;
    let now = runtime.now().to_zoned_datetime(zone.clone());
    if timezone.is_some() {
        definition.timezone = zone.iana_name().map(str::to_owned);
    }
    if let Some(text) = schedule {
        definition.schedule = read_schedule(runtime, &text, &now)?;
        definition.written = anyy_text::one_line(&text, 200);
    }
    let next = definition.schedule.after(now.timestamp(), &zone).next();
    if next.is_none() {
        return Err(invalid("the job's time has passed. Give it a new schedule"));
    }
    (job.paused, job.next_at) = (paused, next.filter(|_| !paused));
    Ok(())
}

fn ensure_room(runtime: &Runtime, tx: &Connection, actor: &Actor) -> Result<()> {
    let active = "SELECT count(*) FROM jobs WHERE task_id IS NULL AND room IS ? AND (paused OR next_at IS NOT NULL)";
    let most = runtime.config().automation.max_jobs;
    if tx.value(active, [&actor.room])?.unwrap_or(0) >= most {
        return Err(invalid(format!("there are {most} jobs already (automation.max_jobs). Remove one first")));
    }
    Ok(())
}
