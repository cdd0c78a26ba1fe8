//! `anyy approvals`: what is waiting for the owner.

use std::process::ExitCode;

use anyhow::{Result, bail};
use anyy_client::Client;
use anyy_protocol::{Approval, Decision, DecisionRequest, GrantSpan};
use anyy_terminal::Follower;
use serde_json::json;

use crate::context::{Context, misuse};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

/// The id can be left out when just one request is waiting.
#[derive(clap::Subcommand)]
enum Action {
    /// List what is waiting
    List,
    /// Show a request with its plan
    Show { id: Option<String> },
    /// Approve a request, and follow the rest of its turn
    Approve {
        id: Option<String>,
        /// Also allow what the request's grant describes, for the rest of its session
        #[arg(long, conflicts_with = "workspace")]
        session: bool,
        /// Also allow it always in its workspace
        #[arg(long, visible_alias = "always")]
        workspace: bool,
    },
    /// Deny a request, and follow the rest of its turn
    Deny {
        id: Option<String>,
        /// Tell the model why
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Answer a question, and follow the rest of its turn
    Answer { id: String, text: String },
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let client = context.client().await?;
    let (id, decision, scope, text) = match args.action.unwrap_or(Action::List) {
        Action::List => return list(&client, args.json).await,
        Action::Show { id } => {
            let approval: Approval = client.call("approvals.get", json!({ "id": meant(&client, id).await? })).await?;
            if args.json { output::json(&approval) } else { output::line(&approval) }?;
            return Ok(ExitCode::SUCCESS);
        }
        Action::Approve { id, session: true, .. } => (id, Decision::Approve, GrantSpan::Session, None),
        Action::Approve { id, workspace: true, .. } => (id, Decision::Approve, GrantSpan::Workspace, None),
        Action::Approve { id, .. } => (id, Decision::Approve, GrantSpan::Once, None),
        Action::Deny { id, reason } => (id, Decision::Deny, GrantSpan::Once, reason),
        Action::Answer { id, text } => (Some(id), Decision::Answer, GrantSpan::Once, Some(text)),
    };
    let id = meant(&client, id).await?;
    let request = DecisionRequest { id, decision, scope, text, env: Some(anyy_client::environment()) };
    Follower::new(client, args.json).follow("approvals.decide", request).await
}

async fn list(client: &Client, json: bool) -> Result<ExitCode> {
    let pending: Vec<Approval> = client.call("approvals.list", ()).await?;
    if json {
        output::json(&pending)?;
    } else {
        let rows = pending.into_iter().map(|approval| {
            let request = approval.question.map_or(approval.plan.summary, |question| question.text);
            let from = approval.label.unwrap_or(approval.session_id);
            [approval.id, output::time(approval.created_at), from, approval.tool_name, request]
        });
        output::table(["ID", "SINCE", "FROM", "TOOL", "REQUEST"], rows, "Nothing is waiting for you.")?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn meant(client: &Client, id: Option<String>) -> Result<String> {
    if let Some(id) = id {
        return Ok(id);
    }
    match client.call::<Vec<Approval>>("approvals.list", ()).await?.as_slice() {
        [only] => Ok(only.id.clone()),
        [] => bail!("nothing is waiting for you"),
        several => {
            bail!(misuse(format!("{} requests are waiting. Name one from `anyy approvals list`", several.len())))
        }
    }
}
