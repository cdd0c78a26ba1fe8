//! The child process in which a PDF is parsed.

use std::process::ExitCode;

use anyhow::Result;

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &Context) -> Result<ExitCode> {
    // The parent quotes stderr as the reason.
    let extracted = anyy_web::extract_pdf_from_stdin().inspect_err(|error| output::note(format_args!("{error:#}")));
    Ok(if extracted.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
