//! `anyy call`: one tool call with no model.

use std::process::ExitCode;

use anyhow::Result;
use anyy_protocol::{CallRequest, Origin, Toolsets};
use anyy_terminal::Follower;

use super::run::SessionArgs;
use crate::context::{Context, json_argument};

#[derive(clap::Args)]
pub struct Args {
    /// The tool's name, such as read_file
    tool: String,
    /// Its arguments as a JSON object. `-` reads them from stdin
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
    /// Select exactly these toolsets
    #[arg(long, value_name = "LIST")]
    toolsets: Option<String>,
    /// Print one JSON event a line
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let arguments = Some(json_argument(args.arguments.as_deref())?);
    let follower = Follower::new(context.client().await?, args.json);
    let request = CallRequest {
        session: args.session.choice(Origin::Call)?,
        name: args.tool,
        arguments,
        toolsets: args.toolsets.as_deref().map(Toolsets::parse),
        attended: follower.is_attended(),
        wait: false,
        env: Some(anyy_client::environment()),
    };
    follower.follow("tools.call", request).await
}
