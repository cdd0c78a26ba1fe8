//! `anyy import`: another agent's profile.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::skills::plan_and_ask;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    source: Source,
    /// Its profile, if not $HERMES_HOME or ~/.hermes, or $OPENCLAW_STATE_DIR or ~/.openclaw
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Which of OpenClaw's agents, if not its default one
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Leave these parts out
    #[arg(long, value_name = "PARTS", value_delimiter = ',')]
    skip: Vec<Part>,
    /// Also copy its keys and tokens to .env
    #[arg(long)]
    secrets: bool,
    /// Replace a persona, skill or setting that Anyy already has
    #[arg(long)]
    overwrite: bool,
    /// Delete the memories, jobs and conversations that were imported and that you have not used since
    #[arg(long, conflicts_with_all = ["from", "agent", "skip", "secrets", "overwrite"])]
    remove: bool,
    /// Only say what would be done
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Approve the plan without being asked
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Hermes,
    Openclaw,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Part {
    Persona,
    Memory,
    Skills,
    Mcp,
    Model,
    Jobs,
    History,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Args { source, from, agent, skip, secrets, overwrite, remove, dry_run, yes, json } = args;
    let (variable, folders): (_, &[&str]) = match source {
        Source::Hermes => ("HERMES_HOME", &[".hermes"]),
        Source::Openclaw => ("OPENCLAW_STATE_DIR", &[".openclaw", ".clawdbot", ".moltbot"]),
    };
    let at_home = |folder: &&str| context.profile.user_home().unwrap_or("/".as_ref()).join(folder);
    let named = from.or(std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from));
    let from = named.or(folders.iter().map(at_home).find(|path| path.is_dir())).unwrap_or_else(|| at_home(&folders[0]));
    let arguments = json!({
        "source": source, "from": from.to_string_lossy(), "agent": agent, "skip": skip, "secrets": secrets,
        "overwrite": overwrite, "remove": remove, "dry_run": dry_run,
    });
    plan_and_ask(context, ("import", "import_profile"), arguments, yes, json).await
}
