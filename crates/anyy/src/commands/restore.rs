//! `anyy restore`: putting a backup in the profile's place.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use anyy_client::Client;
use anyy_gateway::{AlreadyRunning, Restore};

use crate::context::Context;
use crate::output;

/// A client that is open may start a new gateway the moment that the old one has stopped.
const ATTEMPTS: u32 = 5;

#[derive(clap::Args)]
pub struct Args {
    /// A file that `anyy backup` wrote
    file: PathBuf,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let restore = Restore::prepare(&context.profile, &args.file)?;
    let (mut attempt, mut was_resident) = (0, false);
    let aside = loop {
        if let Some(client) = Client::connect_running(&context.profile).await? {
            was_resident |= !client.presence().on_demand;
            client.stop_gateway(&context.profile, false).await?;
        }
        attempt += 1;
        match restore.finish() {
            Err(error) if error.is::<AlreadyRunning>() && attempt < ATTEMPTS => {}
            finished => break finished?,
        }
    };
    output::line(format_args!("Restored. What it replaced is in {}", aside.display()))?;
    if was_resident {
        output::note("The gateway was stopped for this. Start it again if its service does not.");
    }
    Ok(ExitCode::SUCCESS)
}
