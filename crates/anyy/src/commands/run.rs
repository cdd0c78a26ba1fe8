//! `anyy run`: one turn.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use anyy_protocol::{Origin, SessionChoice, Toolsets, TurnRequest};
use anyy_terminal::Follower;
use serde_json::{Value, json};

use crate::context::{Context, new_session, stdin_text};
use crate::output::cell;

#[derive(clap::Args)]
pub struct Args {
    /// What to ask. `-` reads it from stdin
    prompt: String,
    #[command(flatten)]
    session: SessionArgs,
    /// Offer exactly these toolsets for this turn
    #[arg(long, value_name = "LIST")]
    toolsets: Option<String>,
    /// Activate a skill in the session
    #[arg(long, value_name = "NAME")]
    skill: Vec<String>,
    /// Attach a file
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Print one JSON event a line
    #[arg(long)]
    json: bool,
}

/// The options that pick a session.
#[derive(clap::Args)]
pub struct SessionArgs {
    /// Go on with this session
    #[arg(long, value_name = "ID", conflicts_with = "resume")]
    session: Option<String>,
    /// Go on with the latest session in this directory
    #[arg(long = "continue", short = 'c')]
    resume: bool,
    /// Use this model in place of the configured one
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Run the file and terminal tools of a new session on this host [default: $ANYY_HOST]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
}

impl SessionArgs {
    pub fn choice(self, origin: Origin) -> Result<SessionChoice> {
        let Self { session: session_id, resume, model, host } = self;
        let usual = std::env::var("ANYY_HOST").ok().filter(|_| session_id.is_none() && !resume);
        let host = host.or(usual).filter(|name| !name.is_empty());
        Ok(SessionChoice { session_id, resume, model, host, ..new_session(origin)? })
    }
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let text = if args.prompt == "-" { stdin_text()? } else { args.prompt };
    let client = context.client().await?;
    let mut attachments = Vec::new();
    for file in &args.attach {
        let artifact: Value = client.call("artifacts.add", json!({ "path": std::path::absolute(file)? })).await?;
        attachments.push(cell(&artifact["id"]));
    }
    let follower = Follower::new(client, args.json);
    let request = TurnRequest {
        session: args.session.choice(Origin::Cli)?,
        text,
        attachments,
        toolsets: args.toolsets.as_deref().map(Toolsets::parse),
        skills: args.skill,
        attended: follower.is_attended(),
        env: Some(anyy_client::environment()),
    };
    follower.follow("turn.run", request).await
}
