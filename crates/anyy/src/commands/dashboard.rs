//! `anyy dashboard`: opens the dashboard, signed in.

use std::process::ExitCode;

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
        && let Err(error) = output::open_in_browser(&link)
    {
        output::note(format_args!("No browser could be started ({error}). Open the link yourself."));
    }
    Ok(ExitCode::SUCCESS)
}
