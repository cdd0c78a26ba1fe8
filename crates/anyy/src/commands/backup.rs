//! `anyy backup`: the profile in one file.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it. By default, in the profile's `backups`, which no tool can read unasked
    file: Option<PathBuf>,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let path = args.file.map(std::path::absolute).transpose()?;
    let backup: Value = context.call("profile.backup", json!({ "path": path })).await?;
    output::line(cell(&backup["path"]))?;
    let size = anyy_text::byte_size(backup["bytes"].as_u64().unwrap_or_default());
    output::note(format_args!("Saved {size}. It holds your keys and conversations, unencrypted."));
    Ok(ExitCode::SUCCESS)
}
