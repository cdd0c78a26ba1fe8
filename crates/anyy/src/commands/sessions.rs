//! `anyy sessions`: past conversations.

pub(super) mod records;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use records::{Records, time};
use serde_json::{Value, json};

use crate::context::{Context, workspace};
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

const LISTED: usize = 50;

#[derive(clap::Subcommand)]
enum Action {
    /// List the latest conversations
    List {
        /// Only those of this directory
        #[arg(long)]
        here: bool,
        /// Also those of jobs, child agents and calls by hand
        #[arg(long)]
        all: bool,
        /// How many
        #[arg(long, default_value_t = LISTED)]
        limit: usize,
    },
    /// Find the messages that have all of these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// How many
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
    /// Print the latest messages of a conversation
    Show {
        id: String,
        /// Print those around the message of this number instead
        #[arg(long, value_name = "NUMBER")]
        around: Option<i64>,
        /// How many
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
    },
    /// Write a whole conversation as Markdown, or with --json as JSON
    Export {
        id: String,
        /// Write to this file rather than stdout
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Give a conversation a title
    Rename { id: String, title: String },
    /// Delete a conversation for good, with those of its child agents
    Delete { id: String },
    /// Make the search index again from the messages
    Reindex,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let records = Records::new(context, args.json).await?;
    match args.action.unwrap_or(Action::List { here: false, all: false, limit: LISTED }) {
        Action::List { here, all, limit } => {
            let filter = json!({ "workspace": here.then(workspace).transpose()?, "all": all });
            let sessions = records.list("sessions.list", filter, Some(limit)).await?;
            let row = |session: &Value| {
                let [id, origin, count, state, title] =
                    ["id", "origin", "messages", "state", "title"].map(|field| cell(&session[field]));
                [id, time(&session["updated_at"]), origin, count, state, title]
            };
            records.table(
                &sessions,
                ["ID", "UPDATED", "FROM", "MESSAGES", "STATE", "TITLE"],
                row,
                "No conversations yet.",
            )
        }
        Action::Search { words, limit } => search(&records, &words.join(" "), limit).await,
        Action::Show { id, around, limit } => show(&records, &id, around, limit).await,
        Action::Export { id, output } => {
            let format = if args.json { "json" } else { "markdown" };
            let export = records.call("sessions.export", json!({ "id": id, "format": format })).await?;
            records::export(&cell(&export["text"]), output.as_deref())
        }
        Action::Rename { id, title } => {
            records.report("sessions.rename", json!({ "id": id, "title": title }), |_| format!("Renamed {id}.")).await
        }
        Action::Delete { id } => {
            records.report("sessions.delete", json!({ "id": id }), |_| format!("Deleted {id}.")).await
        }
        Action::Reindex => {
            records
                .report("sessions.reindex", json!({}), |done| format!("Messages indexed: {}.", done["messages"]))
                .await
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn search(records: &Records, query: &str, limit: usize) -> Result<()> {
    let hits = records.list("sessions.search", json!({ "query": query }), Some(limit)).await?;
    if records.json {
        return output::json(&hits);
    }
    if hits.is_empty() {
        return output::line("No message has all of these words.");
    }
    hits.iter().try_for_each(|hit| {
        let [session, number, title, role, snippet] =
            ["session_id", "message_id", "title", "role", "snippet"].map(|field| cell(&hit[field]));
        output::line(format_args!("{session}  #{number}  {}  {title}\n  {role}: {snippet}", time(&hit["created_at"])))
    })
}

async fn show(records: &Records, id: &str, around: Option<i64>, limit: u32) -> Result<()> {
    let mut session = records.call("sessions.get", json!({ "id": id })).await?;
    let mut page = records.call("sessions.messages", json!({ "id": id, "around": around, "limit": limit })).await?;
    let messages = page["items"].take();
    if records.json {
        session["message_count"] = std::mem::replace(&mut session["messages"], messages);
        return output::json(&session);
    }
    output::line(format_args!("{}\n{id}, in {}", cell(&session["title"]), cell(&session["workspace"])))?;
    let messages = messages.as_array().map_or(&[][..], Vec::as_slice);
    messages.iter().try_for_each(show_message)?;
    if page["has_older"] == true || page["has_newer"] == true {
        let (shown, all) = (messages.len(), &session["messages"]);
        output::line(format_args!("\n({shown} of {all} messages. `anyy sessions export {id}` gives them all.)"))?;
    }
    Ok(())
}

fn show_message(message: &Value) -> Result<()> {
    let text = cell(&message["text"]);
    if message["role"] == "tool" {
        return output::line(format_args!(
            "  {}: {}",
            cell(&message["meta"]["status"]),
            anyy_text::one_line(&text, 200)
        ));
    }
    output::line(format_args!("\n#{}  {}  {}", message["id"], time(&message["created_at"]), cell(&message["role"])))?;
    if !text.is_empty() {
        output::line(text.trim_end())?;
    }
    message["calls"].as_array().into_iter().flatten().try_for_each(|call| {
        output::line(format_args!("> {} {}", cell(&call["name"]), anyy_text::one_line(&cell(&call["arguments"]), 200)))
    })
}
