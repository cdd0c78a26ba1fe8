//! `anyy rpc`: any method of the gateway.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use crate::context::{Context, json_argument};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Such as tools.list. `rpc.methods` lists them all
    method: String,
    /// Its parameters as a JSON object. `-` reads them from stdin
    #[arg(value_name = "JSON")]
    params: Option<String>,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let params = json_argument(args.params.as_deref())?;
    output::json(&context.call::<Value>(&args.method, params).await?)?;
    Ok(ExitCode::SUCCESS)
}
