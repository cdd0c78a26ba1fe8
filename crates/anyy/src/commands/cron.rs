//! `anyy cron`: scheduled jobs and reminders.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::{Value, json};

use super::sessions::records::{Records, text_argument, time};
use crate::context::Context;
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a job, and print its next runs
    #[command(mut_arg("schedule", |schedule| schedule.required(true)))]
    Add {
        /// What each run is asked, or a reminder's text. `-` reads it from stdin
        prompt: String,
        #[command(flatten)]
        details: Details,
    },
    /// List jobs, the soonest first
    List {
        /// Also one-off jobs that have run
        #[arg(long)]
        all: bool,
    },
    /// Show a job with its next runs
    Show { id: String },
    /// Change a job
    Edit {
        id: String,
        /// The new prompt or text. `-` reads it from stdin
        prompt: Option<String>,
        #[command(flatten)]
        details: Details,
    },
    /// Stop scheduling a job, and keep it
    Pause { id: String },
    /// Schedule a paused job again, from now on
    Resume { id: String },
    /// Run a job now and print its result. Exits with 1 if it fails, and 3 if it waits for you
    Run {
        id: String,
        /// Return once the run is queued
        #[arg(long)]
        no_wait: bool,
    },
    /// List the latest runs of one job, or of all
    History {
        id: Option<String>,
        /// How many
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Delete a job with its history, and stop its run
    Remove { id: String },
}

#[derive(clap::Args, Serialize)]
struct Details {
    /// "0 9 * * 1-5", "every 30m", "every monday at 9", "in 2h" or "2030-03-05 14:30"
    #[arg(long, value_name = "SPEC")]
    schedule: Option<String>,
    /// An IANA zone, such as Europe/Berlin. By default the profile's
    #[arg(long, value_name = "TZ")]
    timezone: Option<String>,
    /// Give its runs exactly these toolsets
    #[arg(long, value_name = "LIST")]
    toolsets: Option<String>,
    /// A prompt's answer is sent to you. A reminder is sent as it is, with no model. A monitor is silent unless it has news
    #[arg(long, value_parser = ["prompt", "reminder", "monitor"])]
    kind: Option<String>,
    /// What to call it in lists and messages
    #[arg(long)]
    name: Option<String>,
    /// Send its results to this chat, written CHANNEL:CHAT
    #[arg(long = "to", value_name = "CHAT")]
    address: Option<String>,
    /// Run its file and terminal tools on this host
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Whether a run whose time passed during a sleep or a stop runs late. By default it does
    #[arg(long, value_name = "BOOL")]
    catch_up: Option<bool>,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let records = Records::new(context, args.json).await?;
    let change = |id: Option<String>, prompt: Option<String>, details: Details| {
        let mut change = json!(details);
        (change["id"], change["text"]) = (id.into(), prompt.map(text_argument).transpose()?.into());
        anyhow::Ok(change)
    };
    match args.action.unwrap_or(Action::List { all: false }) {
        Action::Add { prompt, details } => {
            show(&records, "automations.create", change(None, Some(prompt), details)?).await
        }
        Action::Edit { id, prompt, details } => {
            show(&records, "automations.update", change(Some(id), prompt, details)?).await
        }
        Action::Show { id } => show(&records, "automations.get", json!({ "id": id })).await,
        Action::Pause { id } => show(&records, "automations.update", json!({ "id": id, "paused": true })).await,
        Action::Resume { id } => show(&records, "automations.update", json!({ "id": id, "paused": false })).await,
        Action::Remove { id } => {
            records.report("automations.remove", json!({ "id": id }), |_| format!("Removed {id}.")).await
        }
        Action::List { all } => list(&records, all).await,
        Action::History { id, limit } => history(&records, id, limit).await,
        Action::Run { id, no_wait } => return run_now(&records, &id, !no_wait).await,
    }?;
    Ok(ExitCode::SUCCESS)
}

fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(cell).collect()
}

/// A run's RFC 3339 time, on the clock of its job's zone.
fn on_the_clock(run: &str) -> String {
    run.parse::<jiff::civil::DateTime>()
        .map_or_else(|_| run.to_owned(), |at| at.strftime("%a %Y-%m-%d %H:%M").to_string())
}

async fn show(records: &Records, method: &str, params: Value) -> Result<()> {
    let job = records.call(method, params).await?;
    strings(&job["warnings"]).iter().for_each(|warning| output::note(format_args!("Warning: {warning}")));
    if records.json {
        return output::json(&job);
    }
    let coming: Vec<_> = strings(&job["next_runs"]).iter().map(|run| on_the_clock(run)).collect();
    let toolsets = match job["toolsets"].as_array() {
        Some(names) if names.is_empty() => "none".to_owned(),
        _ => strings(&job["toolsets"]).join(", "),
    };
    let facts = [
        ("Job", format!("{} ({}, {})", cell(&job["id"]), cell(&job["kind"]), cell(&job["state"]))),
        ("Name", if job["name"] == job["text"] { String::new() } else { cell(&job["name"]) }),
        ("Text", cell(&job["text"])),
        ("Schedule", cell(&job["schedule"])),
        ("Zone", cell(&job["timezone"])),
        ("Toolsets", toolsets),
        ("Host", cell(&job["host"])),
        ("Sends to", cell(&job["address"])),
        (
            "Outside",
            job["outside"].as_str().map(|source| format!("written after reading {source}")).unwrap_or_default(),
        ),
        ("Last run", format!("{} {}", time(&job["last_run"]["due_at"]), cell(&job["last_run"]["status"]))),
        ("Next runs", coming.join("\n")),
    ];
    let mut given = facts.iter().filter(|(_, value)| !value.trim().is_empty());
    given
        .try_for_each(|(label, value)| output::line(format_args!("{label:11}{}", value.replace('\n', "\n           "))))
}

async fn list(records: &Records, all: bool) -> Result<()> {
    let jobs = records.list("automations.list", json!({ "all": all }), None).await?;
    let row = |job: &Value| {
        let next = job["next_runs"][0].as_str().map_or_else(|| cell(&job["state"]), on_the_clock);
        let [id, kind, schedule, zone, name] =
            ["id", "kind", "schedule", "timezone", "name"].map(|field| cell(&job[field]));
        [id, kind, schedule, next, zone, cell(&job["last_run"]["status"]), name]
    };
    records.table(&jobs, ["ID", "KIND", "SCHEDULE", "NEXT", "ZONE", "LAST", "NAME"], row, "No jobs.")
}

async fn history(records: &Records, id: Option<String>, limit: usize) -> Result<()> {
    let runs = records.list("automations.history", json!({ "id": id }), Some(limit)).await?;
    let row = |run: &Value| {
        let work = cell(&run["status"]) + if run["late"] == true { ", late" } else { "" };
        let error = run["delivery"]["error"].as_str().map(|error| format!(": {error}"));
        let delivery = cell(&run["delivery"]["status"]) + &error.unwrap_or_default();
        [time(&run["due_at"]), cell(&run["job_id"]), work, delivery, cell(&run["session_id"]), cell(&run["output"])]
    };
    records.table(&runs, ["DUE", "JOB", "WORK", "DELIVERY", "SESSION", "RESULT"], row, "No runs yet.")
}

async fn run_now(records: &Records, id: &str, wait: bool) -> Result<ExitCode> {
    let run = records.call("automations.run", json!({ "id": id, "wait": wait })).await?;
    let (status, result) = (cell(&run["status"]), cell(&run["output"]));
    match status.as_str() {
        _ if records.json => output::json(&run),
        "failed" => bail!("the run failed: {result}"),
        "completed" => output::line(result),
        "silent" => output::line(format!("The run had nothing to report. {result}").trim_end()),
        "waiting" => output::line("The run waits for you. See `anyy approvals`."),
        _ => output::line(format_args!("The run is {status}. See `anyy cron history {id}`.")),
    }?;
    Ok(ExitCode::from(match status.as_str() {
        "failed" | "cancelled" => 1,
        "waiting" => 3,
        _ => 0,
    }))
}
