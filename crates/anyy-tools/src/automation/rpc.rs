//! The owner's methods for jobs.

use anyhow::{Context, Result};
use anyy_runtime::{Builder, Caller, Runtime, blocking};
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

use super::edit::{self, Change};
use super::job::{self, Job};
use super::runs::{self, Run, Status};
use super::scheduler;
use crate::sessions::{Actor, Id, Page, Paging};

pub fn install(builder: &mut Builder) {
    builder.blocking_method("automations.list", list).blocking_method("automations.get", get);
    builder.blocking_method("automations.preview", preview).blocking_method("automations.history", history);
    builder.blocking_method("automations.create", |runtime, change| save(runtime, "created", edit::create, change));
    builder.blocking_method("automations.update", |runtime, change| save(runtime, "changed", edit::update, change));
    builder.blocking_method("automations.remove", remove).method("automations.run", run);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListParams {
    #[serde(default)]
    all: bool,
    offset: Option<u32>,
    limit: Option<u32>,
}

fn list(runtime: &Runtime, ListParams { all, offset, limit }: ListParams) -> Result<Page<Value>> {
    let known = job::known_toolsets(runtime);
    runtime.store().scan(|db| {
        let Page { items, next_offset } = Job::list(db, &Actor::default(), all, Paging::new(offset, limit))?;
        Ok(Page { items: items.iter().map(|job| job.view(runtime, db, &known)).collect::<Result<_>>()?, next_offset })
    })
}

fn get(runtime: &Runtime, Id { id }: Id<String>) -> Result<Value> {
    let known = job::known_toolsets(runtime);
    runtime.store().read(|db| Job::find(db, &Actor::default(), &id)?.view(runtime, db, &known))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PreviewParams {
    schedule: String,
    timezone: Option<String>,
}

fn preview(runtime: &Runtime, params: PreviewParams) -> Result<Value> {
    let zone = job::zone(runtime, params.timezone.as_deref())?;
    let now = runtime.now().to_zoned_datetime(zone.clone());
    let schedule = edit::read_schedule(runtime, &params.schedule, &now)?;
    let runs = job::coming(&schedule, schedule.after(now.timestamp(), &zone).next(), &zone);
    Ok(json!({ "timezone": zone.iana_name(), "next_runs": job::rfc3339(&runs) }))
}

type Edit = fn(&Runtime, &Connection, &Actor, Change) -> Result<Job>;

fn save(runtime: &Runtime, event: &str, edit: Edit, change: Change) -> Result<Value> {
    let known = job::known_toolsets(runtime);
    runtime.store().write_durably(|tx| {
        let job = edit(runtime, tx, &Actor::default(), change)?;
        audit(runtime, tx, event, &job)?;
        job.view(runtime, tx, &known)
    })
}

fn remove(runtime: &Runtime, id: Id<String>) -> Result<Value> {
    let view = get(runtime, id.clone())?;
    let job = edit::remove(runtime, &Actor::default(), &id.id)?;
    runtime.store().write(|tx| audit(runtime, tx, "removed", &job))?;
    Ok(view)
}

fn audit(runtime: &Runtime, tx: &Connection, event: &str, job: &Job) -> Result<()> {
    runtime.audit(tx, "automation", event, None, json!({ "id": job.id, "summary": job.definition.name() }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HistoryParams {
    id: Option<String>,
    offset: Option<u32>,
    limit: Option<u32>,
}

fn history(runtime: &Runtime, HistoryParams { id, offset, limit }: HistoryParams) -> Result<Page<Run>> {
    runtime.store().scan(|db| runs::history(db, &Actor::default(), id.as_deref(), Paging::new(offset, limit)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunParams {
    id: String,
    #[serde(default)]
    wait: bool,
}

async fn run(caller: Caller, RunParams { id, wait }: RunParams) -> Result<Run> {
    let (runtime, worker) = (&caller.runtime, caller.runtime.clone());
    let mut changes = scheduler::changes(runtime);
    let add =
        move || worker.store().write_durably(|tx| runs::add_now(&worker, tx, &Job::find(tx, &Actor::default(), &id)?));
    let run_id = blocking(add).await?;
    loop {
        let run = runtime.store().read(|db| runs::get(db, run_id))?.context("the job was removed meanwhile")?;
        if !wait || !matches!(run.status, Status::Queued | Status::Running) {
            return Ok(run);
        }
        changes.changed().await?;
    }
}
