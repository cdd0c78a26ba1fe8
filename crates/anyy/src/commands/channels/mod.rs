//! `anyy channels`.

mod add;
mod pair;

use std::process::ExitCode;

use anyhow::Result;
use anyy_config::{Config, edit};
use serde_json::{Value, json};

use crate::context::{Context, misuse};
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Connect a chat app, try its credentials, and pair your own chat
    Add(add::Args),
    /// Show each channel's health and who is paired
    List {
        #[arg(long)]
        json: bool,
    },
    /// Let someone talk to Anyy: by a code that they send to the bot, or by their id
    Pair(pair::Args),
    /// Take that back
    Unpair { name: String, user_id: String },
    /// Try a channel's credentials
    Test { name: String },
    /// Disconnect a channel and forget who was paired. Its sessions stay
    Remove { name: String },
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match args.action {
        Action::Add(args) => add::run(args, context).await?,
        Action::List { json } => list(context, json).await?,
        Action::Pair(args) => pair::run(args, context).await?,
        Action::Unpair { name, user_id } => {
            context.call::<()>("channels.unpair", json!({"name": name, "user_id": user_id})).await?;
            output::line(format_args!("Unpaired {user_id}."))?;
        }
        Action::Test { name } => {
            let found: Value = context.call("channels.test", json!({"name": name})).await?;
            output::line(format_args!("{name} works, as {}.", cell(&found["bot"])))?;
        }
        Action::Remove { name } => remove(context, &name).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

async fn list(context: &Context, as_json: bool) -> Result<()> {
    let channels: Vec<Value> = context.call("channels.list", json!({"settle": true})).await?;
    if as_json {
        return output::json(&channels);
    }
    let time = |at: &Value| at.as_i64().map_or_else(|| "never".to_owned(), output::time);
    let rows = channels.iter().map(|channel| {
        let [name, platform, state, queued, failed] =
            ["name", "platform", "state", "queued", "failed"].map(|field| cell(&channel[field]));
        [name, platform, state, time(&channel["last_heard_at"]), queued, failed]
    });
    let header = ["NAME", "PLATFORM", "STATE", "LAST HEARD", "QUEUED", "FAILED"];
    output::table(header, rows, "No chat app is connected. `anyy channels add` connects one.")?;
    for channel in &channels {
        let name = cell(&channel["name"]);
        let who =
            |person: &Value| format!("{} ({})", cell(&person["id"]), anyy_text::one_line(&cell(&person["name"]), 40));
        let mut lines = Vec::new();
        lines.extend(channel["listening_at"].as_str().map(|address| format!("listening at {address}")));
        lines.extend(
            items(&channel["people"]).iter().map(|person| format!("{}: {}", cell(&person["role"]), who(person))),
        );
        if !items(&channel["people"]).iter().any(|person| person["role"] == "owner") {
            lines.push(format!("no owner yet: anyy channels pair {name}"));
        }
        lines.extend(items(&channel["open_groups"]).iter().map(|group| format!("open group: {}", cell(group))));
        lines.extend(
            items(&channel["strangers"]).iter().map(|person| format!("wrote, but is not paired: {}", who(person))),
        );
        let error = channel["last_error"].as_str();
        lines.extend(error.map(|error| format!("last error, {}: {error}", time(&channel["last_error_at"]))));
        output::line(format_args!("\n{name}\n  {}", lines.join("\n  ")))?;
    }
    Ok(())
}

async fn remove(context: &Context, name: &str) -> Result<()> {
    let config = Config::load(&context.profile)?;
    let unknown = || misuse(format!("there is no channel {name}. `anyy channels list` shows them"));
    let variables: Vec<_> = config.channels.get(name).ok_or_else(unknown)?.variables().collect();
    edit::remove(&context.profile, &["channels", name])?;
    context.call::<()>("channels.forget", json!({"name": name})).await?;
    output::line(format_args!("Removed {name}. Its credentials stay where they were: {}.", variables.join(", ")))
}
