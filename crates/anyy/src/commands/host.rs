//! `anyy host`, which a gateway starts on another machine.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;

use crate::context::{Context, misuse};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, context: &Context) -> Result<ExitCode> {
    if std::io::stdin().is_terminal() {
        return Err(misuse("a gateway starts this command, without a terminal. Name this machine in its `hosts`"));
    }
    anyy_gateway::host::serve(&context.profile).await.map(|()| ExitCode::SUCCESS)
}
