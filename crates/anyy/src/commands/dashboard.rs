//! `anyy dashboard`: opens the dashboard, signed in.

use std::process::{ExitCode, Stdio};

use anyhow::Result;
use serde::Deserialize;

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
}

#[derive(Deserialize)]
struct Issued {
    code: String,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let client = context.client().await?;
    let Issued { code } = client.call("dashboard.code", ()).await?;
    // After the `#`, the code stays out of requests, and so out of a proxy's log.
    let link = format!("http://{}/dashboard#code={code}", client.presence().local_address());
    output::line(&link)?;
    output::note("The link signs one browser in, within five minutes.");
    if !args.no_open
        && let Err(error) = open(&link)
    {
        output::note(format_args!("No browser could be started ({error}). Open the link yourself."));
    }
    Ok(ExitCode::SUCCESS)
}

fn open(link: &str) -> std::io::Result<()> {
    let system = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let opener = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or(system.into());
    let mut command = tokio::process::Command::new(opener);
    command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(0).spawn().map(drop)
}
