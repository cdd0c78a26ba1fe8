//! `anyy memory`: what Anyy remembers.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::sessions::records::{self, Records, text_argument, time};
use crate::context::Context;
use crate::output::cell;

const KINDS: [&str; 4] = ["profile", "preference", "fact", "note"];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the entries, newest first
    List {
        /// Only those of this kind
        #[arg(long, value_parser = KINDS, ignore_case = true)]
        kind: Option<String>,
    },
    /// List the entries that have any of these words, best first
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Add an entry
    Add {
        /// One statement. `-` reads it from stdin
        text: String,
        /// What it is; by default a fact
        #[arg(long, value_parser = KINDS, ignore_case = true)]
        kind: Option<String>,
    },
    /// Change an entry's text or kind
    Edit {
        id: i64,
        /// The new text. `-` reads it from stdin
        #[arg(required_unless_present = "kind")]
        text: Option<String>,
        /// The new kind
        #[arg(long, value_parser = KINDS, ignore_case = true)]
        kind: Option<String>,
    },
    /// Forget an entry
    Remove { id: i64 },
    /// Write every entry whole, as Markdown or with --json as JSON
    Export {
        /// Write to this file rather than stdout
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let records = Records::new(context, args.json).await?;
    let said =
        |verb: &'static str| move |entry: &Value| format!("{verb} memory {}: {}", entry["id"], cell(&entry["content"]));
    let lower = |kind: Option<String>| kind.map(|kind| kind.to_lowercase());
    match args.action.unwrap_or(Action::List { kind: None }) {
        Action::List { kind } => list(&records, json!({ "kind": lower(kind) }), "Nothing is remembered yet.").await,
        Action::Search { words } => list(&records, json!({ "query": words.join(" ") }), "Nothing found.").await,
        Action::Add { text, kind } => {
            records
                .report("memory.add", json!({ "content": text_argument(text)?, "kind": lower(kind) }), said("Saved"))
                .await
        }
        Action::Edit { id, text, kind } => {
            let change = json!({ "id": id, "content": text.map(text_argument).transpose()?, "kind": lower(kind) });
            records.report("memory.update", change, said("Changed")).await
        }
        Action::Remove { id } => records.report("memory.remove", json!({ "id": id }), said("Removed")).await,
        Action::Export { output } => {
            let entries = records.list("memory.list", json!({}), None).await?;
            let text = if args.json { format!("{:#}\n", json!(entries)) } else { markdown(&entries) };
            records::export(&text, output.as_deref())
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn list(records: &Records, filter: Value, empty: &str) -> Result<()> {
    let entries = records.list("memory.list", filter, None).await?;
    let row = |entry: &Value| {
        [cell(&entry["id"]), cell(&entry["kind"]), time(&entry["updated_at"]), source(entry), cell(&entry["content"])]
    };
    records.table(&entries, ["ID", "KIND", "UPDATED", "SOURCE", "TEXT"], row, empty)
}

fn source(entry: &Value) -> String {
    let outside = entry["outside"].as_str().map(|source| format!(", after reading {source}"));
    cell(&entry["source"]) + &outside.unwrap_or_default()
}

fn markdown(entries: &[Value]) -> String {
    let section = |kind: &str| {
        let item = |entry: &Value| {
            let text = cell(&entry["content"]).replace('\n', "\n  ");
            format!("- {text} *({}, {})*\n", source(entry), time(&entry["updated_at"]))
        };
        let items: String = entries.iter().filter(|entry| entry["kind"] == kind).map(item).collect();
        if items.is_empty() { items } else { format!("\n## {kind}\n\n{items}") }
    };
    format!("# Memory\n{}", KINDS.map(section).concat())
}
