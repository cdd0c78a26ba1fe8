//! `anyy tasks`: the owner's to-do list.

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::sessions::records::Records;
use crate::context::Context;
use crate::output::cell;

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
    /// List unfinished tasks, the most urgent first
    List {
        /// Also those that are done or cancelled
        #[arg(long)]
        all: bool,
    },
    /// Show a task with its notes
    Show { id: i64 },
    /// Add a task
    Add {
        title: String,
        #[command(flatten)]
        details: Details,
    },
    /// Change a task
    Edit {
        id: i64,
        /// The new title
        #[arg(long, value_name = "TEXT")]
        title: Option<String>,
        /// How far it has come
        #[arg(long, value_parser = ["open", "in_progress", "done", "cancelled"])]
        status: Option<String>,
        #[command(flatten)]
        details: Details,
    },
    /// Mark a task as done
    Done { id: i64 },
    /// Delete a task
    Remove { id: i64 },
}

#[derive(clap::Args, Serialize)]
struct Details {
    /// When it is due, such as friday or "2030-03-05 14:30", or none
    #[arg(long, value_name = "TIME")]
    due: Option<String>,
    /// When to remind you: a time, a lead such as "1h before", or none. By default when it is due
    #[arg(long, value_name = "TIME")]
    remind: Option<String>,
    /// How much it matters
    #[arg(long, value_parser = ["low", "normal", "high"])]
    priority: Option<String>,
    /// Anything else to keep with it
    #[arg(long, value_name = "TEXT")]
    notes: Option<String>,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let records = Records::new(context, args.json).await?;
    let (method, params, lead) = match args.action.unwrap_or(Action::List { all: false }) {
        Action::List { all } => {
            let tasks = records.list("tasks.list", json!({ "all": all }), None).await?;
            let row = |task: &Value| ["id", "status", "priority", "title", "timing"].map(|field| cell(&task[field]));
            records.table(&tasks, ["ID", "STATUS", "PRIORITY", "TITLE", "WHEN"], row, "No tasks.")?;
            return Ok(ExitCode::SUCCESS);
        }
        Action::Show { id } => ("tasks.get", json!({ "id": id }), "Task"),
        Action::Add { title, details } => {
            let mut task = json!(details);
            task["title"] = title.into();
            ("tasks.create", task, "Added task")
        }
        Action::Edit { id, title, status, details } => {
            let mut change = json!(details);
            (change["id"], change["title"], change["status"]) = (id.into(), title.into(), status.into());
            ("tasks.update", change, "Changed task")
        }
        Action::Done { id } => ("tasks.update", json!({ "id": id, "status": "done" }), "Finished task"),
        Action::Remove { id } => ("tasks.remove", json!({ "id": id }), "Removed task"),
    };
    let describe = |task: &Value| {
        let [id, title, status, priority, timing, notes] =
            ["id", "title", "status", "priority", "timing", "notes"].map(|field| cell(&task[field]));
        let facts = format!("{status}, {priority} priority, {timing}");
        format!("{lead} {id}: {title}\n{}\n\n{notes}", facts.trim_end_matches(", ")).trim_end().to_owned()
    };
    records.report(method, params, describe).await?;
    Ok(ExitCode::SUCCESS)
}
