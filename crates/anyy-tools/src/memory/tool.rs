//! The `memory` tool.

use anyhow::Result;
use anyy_runtime::{Call, Governance, Notice, Output, Plan, Runtime, Spec, Tool, invalid};
use async_trait::async_trait;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Deserialize;

use super::entries::{self, Entry, Full, Kind};
use crate::sessions::{Actor, Paging, query, recall};

pub struct Memory;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Add,
    Replace,
    Remove,
    Search,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    /// The whole entry, or words to search for
    content: Option<String>,
    /// Part of the entry to replace or remove
    old_text: Option<String>,
    kind: Option<Kind>,
}

#[async_trait]
impl Tool for Memory {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Keep lasting facts about the user for later sessions, one short statement each. No secrets.";
        Spec::new("memory", "memory", description, Governance::AUDITED)
    }

    async fn run(&self, call: &Call, args: Args, _: Plan) -> Result<Output> {
        query(call, move |runtime, actor| {
            if args.action == Action::Search {
                let found =
                    entries::search(runtime, actor, args.content.as_deref(), args.kind, Paging::new(None, Some(30)))?;
                let more =
                    if found.next_offset.is_some() { "\n(There are more. Search for narrower words.)" } else { "" };
                let lines: Vec<_> = found.items.iter().map(Entry::line).collect();
                let text = if lines.is_empty() { "Nothing found.".into() } else { lines.join("\n") + more };
                return Ok(recall(text, found.items.into_iter().find_map(|entry| entry.outside)));
            }
            let changed = runtime.store().write(|tx| change(runtime, tx, actor, &args));
            // A model may well say "noted" all the same, and a chat app shows nothing else.
            if let Some(full) = changed.as_ref().err().filter(|error| error.is::<Full>()) {
                let content = anyy_text::one_line(args.content.as_deref().unwrap_or_default(), 200);
                runtime
                    .store()
                    .write(|tx| tell(runtime, tx, actor, format!("Not remembered: \"{content}\", because {full}.")))?;
            }
            changed
        })
        .await
    }
}

fn change(runtime: &Runtime, tx: &Connection, actor: &Actor, args: &Args) -> Result<Output> {
    let content = || args.content.as_deref().ok_or_else(|| invalid("`content` is missing"));
    let old = || {
        // Models often name the entry to remove in `content`.
        let text = args.old_text.as_deref().or(args.content.as_deref().filter(|_| args.action == Action::Remove));
        entries::containing(tx, actor, text.ok_or_else(|| invalid("`old_text` is missing"))?)
    };
    let (entry, text) = match args.action {
        Action::Replace => {
            let old = old()?;
            (entries::replace(runtime, tx, actor, &old, content()?, args.kind)?, format!("Replaced: {}", old.content))
        }
        Action::Remove => {
            let old = old()?;
            entries::remove(tx, &old)?;
            return Ok(Output::text(format!("Removed: {}", old.content)).meta("memory_id", old.id));
        }
        Action::Add | Action::Search => {
            (entries::add(runtime, tx, actor, content()?, args.kind, None)?, "Saved.".into())
        }
    };
    let Some(source) = actor.outside() else { return Ok(Output::text(text).meta("memory_id", entry.id)) };
    let Entry { id, content, .. } = entry;
    let notice = format!("Remembered after reading {source}: \"{content}\". To forget it: anyy memory remove {id}");
    tell(runtime, tx, actor, notice)?;
    Ok(Output::text(format!("{text} The user is shown it, with its source."))
        .meta("memory_id", id)
        .meta("source", source))
}

fn tell(runtime: &Runtime, tx: &Connection, actor: &Actor, text: String) -> Result<()> {
    let session_id = actor.session.as_ref().map(|session| session.id.clone());
    runtime.notify(tx, Notice { text, address: actor.address(), session_id, ..Notice::default() }).map(drop)
}
