use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _context: &Context) -> Result<ExitCode> {
    bail!("this command is not built yet")
}
