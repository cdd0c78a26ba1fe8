//! `anyy undo`: taking back applied plans, and listing them.

use std::process::ExitCode;

use anyhow::Result;
use anyy_host::changes::{Preview, Uncovered};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::context::{Context, workspace};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The plan to take back [default: the latest in this workspace]
    #[arg(value_name = "PLAN_ID", conflicts_with = "list")]
    id: Option<String>,
    /// List this workspace's plans, newest first, and change nothing
    #[arg(long)]
    list: bool,
    /// List the plans of every workspace
    #[arg(long, requires = "list")]
    all: bool,
    /// How many plans to list
    #[arg(long, requires = "list", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=500))]
    limit: u32,
    /// Show what the plan changed, and change nothing
    #[arg(long, conflicts_with = "list")]
    show: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
struct Plan {
    id: String,
    workspace: String,
    tool: String,
    summary: String,
    headline: String,
    status: String,
    created_at: i64,
    preview: Option<Preview>,
    uncovered: Option<Vec<Uncovered>>,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let here = if args.all || args.id.is_some() { None } else { Some(workspace()?) };
    let which = json!({"id": args.id, "workspace": here});
    let (method, params) = match (args.list, args.show) {
        (true, _) => ("plans.list", json!({"workspace": here, "limit": args.limit})),
        (_, true) => ("plans.get", which),
        _ => ("plans.undo", which),
    };
    let reply: Value = context.call(method, params).await?;
    match (args.json, args.list, args.show) {
        (true, true, _) => output::json(&reply["plans"])?,
        (true, ..) => output::json(&reply)?,
        (_, true, _) => list(Vec::deserialize(&reply["plans"])?, args.all)?,
        (_, _, true) => show(&Plan::deserialize(&reply)?)?,
        _ => report(&Plan::deserialize(&reply["undone"])?, &Plan::deserialize(&reply["plan"])?)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(plans: Vec<Plan>, all: bool) -> Result<()> {
    let rows = plans.into_iter().map(|Plan { id, workspace, tool, summary, headline, status, created_at, .. }| {
        let by = if matches!(tool.as_str(), "write_file" | "patch") { tool } else { anyy_text::one_line(&summary, 40) };
        let changes = if all { format!("{workspace}: {headline}") } else { headline };
        [id, output::time(created_at), status, by, changes]
    });
    let empty = if all { "No plan has been applied." } else { "No plan has been applied in this workspace." };
    output::table(["ID", "WHEN", "STATUS", "BY", "CHANGES"], rows, empty)
}

fn show(plan: &Plan) -> Result<()> {
    let Plan { id, status, summary, workspace, .. } = plan;
    output::line(format_args!("{id}, {status}: {summary}\nIn {workspace}, {}", output::time(plan.created_at)))?;
    output::line(plan.preview.as_ref().map_or(plan.headline.clone(), Preview::to_string).trim_end())?;
    beyond_undo(plan)
}

fn report(undone: &Plan, undo: &Plan) -> Result<()> {
    output::line(format_args!("Undid {}: {}", undone.id, undone.summary))?;
    output::line(undo.preview.as_ref().map_or(undo.headline.clone(), |rows| format!("{rows:#}")).trim_end())?;
    beyond_undo(undone)?;
    output::line(format_args!("To bring it back: anyy undo {}", undo.id))
}

fn beyond_undo(plan: &Plan) -> Result<()> {
    let mut left = plan.uncovered.iter().flatten();
    left.try_for_each(|left| output::line(format_args!("Beyond undo: {} ({})", left.path, left.reason)))
}
