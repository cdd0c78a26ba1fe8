//! `anyy audit`: the log of what was done, and who allowed it.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the latest entries, oldest first
    List {
        /// Only this category, such as file, terminal or approval
        #[arg(long, value_name = "NAME")]
        category: Option<String>,
        /// How many
        #[arg(long, default_value_t = 200)]
        limit: u32,
        /// Only entries before this number
        #[arg(long, value_name = "SEQ")]
        before: Option<i64>,
    },
    /// Check that no entry was changed or removed
    Verify,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Action::List { category, limit, before } = args.action else { return verify(context, args.json).await };
    let query = json!({ "category": category, "limit": limit, "before": before });
    let mut entries: Vec<Value> = context.call("audit.list", query).await?;
    entries.reverse();
    if args.json {
        output::json(&entries)?;
    } else {
        let rows = entries.iter().map(|entry| {
            let (detail, time) = (&entry["detail"], output::time(entry["at"].as_i64().unwrap_or_default()));
            let outcome = if entry["event"] == "call" { &detail["status"] } else { &entry["event"] };
            let [seq, category, tool] = ["seq", "category", "tool_name"].map(|field| cell(&entry[field]));
            [seq, time, category, tool, cell(outcome), cell(&detail["by"]), cell(&detail["summary"])]
        });
        output::table(["SEQ", "TIME", "CATEGORY", "TOOL", "OUTCOME", "BY", "WHAT"], rows, "The audit log is empty.")?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn verify(context: &Context, json: bool) -> Result<ExitCode> {
    let verdict: Value = context.call("audit.verify", ()).await?;
    if json {
        output::json(&verdict)?;
    }
    if let Some(seq) = verdict["broken_at"].as_i64() {
        bail!("the audit log is broken at entry {seq}: it was changed or removed");
    }
    if !json {
        output::line(format_args!(
            "The chain is intact. Entries: {}. Head: {}",
            verdict["entries"],
            cell(&verdict["head"])
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
