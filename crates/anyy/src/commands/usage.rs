//! `anyy usage`: tokens and cache hits.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    /// What to add up by
    #[arg(long, default_value = "day", value_parser = ["day", "model", "session", "job"])]
    by: String,
    /// How many days back to look, today included
    #[arg(long, default_value_t = 30)]
    days: u16,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let totals: Vec<Value> = context.call("usage.report", json!({ "by": args.by, "days": args.days })).await?;
    if args.json {
        output::json(&totals)?;
    } else {
        let rows = totals.iter().map(|total| {
            let count = |field: &str| total[field].as_u64().unwrap_or_default();
            let cached = format!("{}%", 100 * count("cache_read") / count("input").max(1));
            let [key, requests, input, output] =
                ["key", "requests", "input", "output"].map(|field| cell(&total[field]));
            [key, requests, input, cached, output]
        });
        output::table([&args.by.to_uppercase(), "REQUESTS", "INPUT", "CACHED", "OUTPUT"], rows, "No tokens used.")?;
    }
    Ok(ExitCode::SUCCESS)
}
