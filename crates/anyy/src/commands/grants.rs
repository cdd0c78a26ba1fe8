//! `anyy grants`: approvals that last.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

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
    /// List every grant, with what it allows
    List,
    /// Take a grant back, so that Anyy asks again
    Revoke { id: String },
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if let Some(Action::Revoke { id }) = args.action {
        context.call::<Value>("grants.revoke", json!({ "id": id })).await?;
        output::line(format_args!("Revoked {id}."))?;
        return Ok(ExitCode::SUCCESS);
    }
    let grants: Vec<Value> = context.call("grants.list", ()).await?;
    if args.json {
        output::json(&grants)?;
    } else {
        let rows = grants.iter().map(|grant| ["id", "holder", "allows"].map(|field| cell(&grant[field])));
        output::table(["ID", "FOR", "ALLOWS"], rows, "No grants. Anyy asks about every change.")?;
    }
    Ok(ExitCode::SUCCESS)
}
