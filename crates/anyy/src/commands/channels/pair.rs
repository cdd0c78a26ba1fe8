//! `anyy channels pair`.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// Pair this person, who has written to the bot, without a code. `anyy channels list` shows the ids
    user_id: Option<String>,
    /// As a guest, who sees nothing of yours and approves nothing
    #[arg(long)]
    guest: bool,
    /// Wait until the code has been used, as at a terminal
    #[arg(long, conflicts_with = "user_id")]
    wait: bool,
}

pub async fn run(Args { name, user_id, guest, wait }: Args, context: &Context) -> Result<()> {
    let role = if guest { "guest" } else { "owner" };
    let Some(user_id) = user_id else { return by_code(context, &name, role, wait).await };
    context.call::<()>("channels.pair", json!({"name": name, "user_id": user_id, "role": role})).await?;
    output::line(format_args!("Paired {user_id} as {role}."))
}

/// Shows a code. At a terminal it then waits, so that the owner sees who used it.
pub async fn by_code(context: &Context, name: &str, role: &str, wait: bool) -> Result<()> {
    let client = context.client().await?;
    let code: Value = client.call("channels.code", json!({"name": name, "role": role})).await?;
    let code = cell(&code["code"]);
    output::line(format_args!("To pair as {role}, send this to the bot in a direct chat within 15 minutes: {code}"))?;
    if !wait && !io::stdout().is_terminal() {
        return Ok(());
    }
    output::note("Waiting. Ctrl-C stops the wait, and the code stays good.");
    let person: Value = client.call("channels.await_code", json!({"name": name, "code": code})).await?;
    if person.is_null() {
        bail!("the code expired or was replaced. `anyy channels pair {name}` makes another");
    }
    let shown = anyy_text::one_line(&cell(&person["name"]), 40);
    output::line(format_args!("Paired {} ({shown}) as {role}.", cell(&person["id"])))
}
