//! The tools with which a model manages jobs.

use anyhow::Result;
use anyy_runtime::{Call, Governance, Output, Plan, Runtime, Session, Settings, Spec, Tool, ToolsetList};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::edit::{self, Change};
use super::job::{Job, Kind};
use super::runs;
use crate::sessions::{Paging, query, recall};

/// A run that reads its own text as a request would otherwise schedule it again, and again.
fn in_a_run(settings: &Settings, session: &Session) -> Option<String> {
    (session.job.is_some() && !settings.config.automation.runs_can_schedule)
        .then(|| "a scheduled run cannot create or change jobs (automation.runs_can_schedule)".to_owned())
}

fn shown(runtime: &Runtime, job: Job, remark: &str) -> Output {
    recall(format!("{}{remark}", job.line(runtime, 3)), job.definition.author.outside).meta("job_id", job.id)
}

pub struct Create;

#[derive(Deserialize, JsonSchema)]
pub struct CreateArgs {
    /// Cron, "every 2h", "in 20m" or "2030-03-05 14:30"
    schedule: String,
    /// reminder: text is sent as is. prompt: you run it, and the answer is sent. monitor: silent unless there is news
    kind: Option<Kind>,
    text: String,
    name: Option<String>,
    timezone: Option<String>,
    #[schemars(with = "Option<Vec<String>>")]
    toolsets: Option<ToolsetList>,
}

#[async_trait]
impl Tool for Create {
    type Args = CreateArgs;

    fn spec(&self) -> Spec {
        let description = "Schedule a job. A run sees only its text.";
        Spec::new("automation_create", "automation", description, Governance::AUDITED)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        in_a_run(settings, session)
    }

    async fn run(&self, call: &Call, args: CreateArgs, _: Plan) -> Result<Output> {
        let CreateArgs { schedule, kind, text, name, timezone, toolsets } = args;
        // Models fill optional arguments with empty values.
        let (timezone, toolsets) = (timezone.filter(|name| !name.is_empty()), toolsets.filter(|list| !list.is_empty()));
        query(call, move |runtime, actor| {
            let wanted = toolsets.iter().flat_map(|list| list.iter());
            let lacking: ToolsetList = wanted.filter(|name| !actor.toolsets.contains(name)).collect();
            if !lacking.is_empty() {
                let problem = format!("a job can only have toolsets of this turn ({}), not {lacking}", actor.toolsets);
                return Err(anyy_runtime::invalid(problem));
            }
            let (schedule, text) = (Some(schedule), Some(text));
            let change = Change { schedule, text, kind, name, timezone, toolsets, ..Change::default() };
            let job = runtime.store().write_durably(|tx| edit::create(runtime, tx, actor, change))?;
            Ok(shown(runtime, job, ""))
        })
        .await
    }
}

pub struct Update;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Pause,
    Resume,
    Remove,
    Run,
}

#[derive(Deserialize, JsonSchema)]
pub struct UpdateArgs {
    id: String,
    action: Option<Action>,
    schedule: Option<String>,
    text: Option<String>,
}

#[async_trait]
impl Tool for Update {
    type Args = UpdateArgs;

    fn spec(&self) -> Spec {
        Spec::new("automation_update", "automation", "Change a job.", Governance::AUDITED)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        in_a_run(settings, session)
    }

    async fn run(&self, call: &Call, UpdateArgs { id, action, schedule, text }: UpdateArgs, _: Plan) -> Result<Output> {
        query(call, move |runtime, actor| {
            let paused = match action {
                Some(Action::Remove) => {
                    let job = edit::remove(runtime, actor, &id)?;
                    return Ok(Output::text(format!("Removed {}.", job.id)).meta("job_id", job.id));
                }
                Some(Action::Pause) => Some(true),
                Some(Action::Resume) => Some(false),
                Some(Action::Run) | None => None,
            };
            let [schedule, text] = [schedule, text].map(|given| given.filter(|text| !text.is_empty()));
            let change = Change { id: Some(id), schedule, text, paused, ..Change::default() };
            runtime.store().write_durably(|tx| {
                let job = edit::update(runtime, tx, actor, change)?;
                let started = (action == Some(Action::Run)).then(|| runs::add_now(runtime, tx, &job)).transpose()?;
                Ok(shown(
                    runtime,
                    job,
                    if started.is_some() { "\nA run has started. The user gets its result." } else { "" },
                ))
            })
        })
        .await
    }
}

pub struct List;

#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {
    offset: Option<u32>,
}

#[async_trait]
impl Tool for List {
    type Args = ListArgs;

    fn spec(&self) -> Spec {
        Spec::new("automation_list", "automation", "List jobs.", Governance::READ)
    }

    async fn run(&self, call: &Call, args: ListArgs, _: Plan) -> Result<Output> {
        query(call, move |runtime, actor| {
            let jobs = runtime.store().read(|db| Job::list(db, actor, false, Paging::new(args.offset, Some(30))))?;
            let text = jobs.lines(|job| job.line(runtime, 1), "No jobs.");
            Ok(recall(text, jobs.items.into_iter().find_map(|job| job.definition.author.outside)))
        })
        .await
    }
}

pub struct History;

#[derive(Deserialize, JsonSchema)]
pub struct HistoryArgs {
    id: Option<String>,
    offset: Option<u32>,
}

#[async_trait]
impl Tool for History {
    type Args = HistoryArgs;

    fn spec(&self) -> Spec {
        Spec::new("automation_history", "automation", "Past runs of one job, or all.", Governance::READ)
    }

    async fn run(&self, call: &Call, args: HistoryArgs, _: Plan) -> Result<Output> {
        let zone = call.settings.config.time_zone();
        query(call, move |runtime, actor| {
            let (id, paging) = (args.id.filter(|id| !id.is_empty()), Paging::new(args.offset, Some(15)));
            let runs = runtime.store().read(|db| runs::history(db, actor, id.as_deref(), paging))?;
            let text = runs.lines(|run| run.line(&zone), "No runs yet.");
            Ok(recall(text, runs.items.into_iter().find_map(|run| run.outside)))
        })
        .await
    }
}
