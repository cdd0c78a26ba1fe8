//! Long-term memory: the `memory` tool, its share of the prompt, and the owner's methods.

pub mod entries;
mod tool;

use anyhow::Result;
use anyy_runtime::{Builder, Runtime, Session, ToolsetList};
use entries::{Entry, Kind};
use serde::Deserialize;
use serde_json::json;

use crate::sessions::{Actor, Id, Page, Paging};

pub fn install(builder: &mut Builder) {
    builder.tool(tool::Memory).prompt_section(prompt_section);
    builder.blocking_method("memory.list", list).blocking_method("memory.add", add);
    builder.blocking_method("memory.update", update).blocking_method("memory.remove", remove);
}

/// As many entries as the budget allows, the most lasting kinds first and the newest first within a kind.
fn prompt_section(runtime: &Runtime, session: &Session, toolsets: &ToolsetList) -> Result<Option<String>> {
    let actor = Actor::of(session);
    let mut entries = runtime.store().read(|db| entries::visible(db, &actor))?;
    // What a shared chat saved can be searched by the owner, but does not speak in the owner's sessions.
    entries.retain(|entry| entry.room == actor.room);
    entries.sort_by_key(|entry| entry.kind);

    let mut room = runtime.config().memory.prompt_chars;
    let fits = |line: &String| room.checked_sub(line.chars().count() + 1).map(|left| room = left).is_some();
    let lines: Vec<_> = entries.iter().map(Entry::line).filter(fits).collect();
    let more = match entries.len() - lines.len() {
        left_out @ 1.. if toolsets.contains("memory") => format!("\n({left_out} more; search with the memory tool.)"),
        _ if lines.is_empty() => return Ok(None),
        _ => String::new(),
    };
    Ok(Some(format!("# Memory\nSaved from earlier sessions:\n{}{more}", lines.join("\n"))))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListParams {
    query: Option<String>,
    kind: Option<Kind>,
    offset: Option<u32>,
    limit: Option<u32>,
}

fn list(runtime: &Runtime, params: ListParams) -> Result<Page<Entry>> {
    let paging = Paging::new(params.offset, params.limit);
    entries::search(runtime, &Actor::default(), params.query.as_deref(), params.kind, paging)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AddParams {
    content: String,
    kind: Option<Kind>,
    /// Where it comes from, if not from the owner's hand: an import, say.
    source: Option<String>,
}

fn add(runtime: &Runtime, AddParams { content, kind, source }: AddParams) -> Result<Entry> {
    runtime.store().write(|tx| {
        let entry = entries::add(runtime, tx, &Actor::default(), &content, kind, source)?;
        runtime.audit(tx, "memory", "added", None, json!({ "id": entry.id }))?;
        Ok(entry)
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UpdateParams {
    id: i64,
    content: Option<String>,
    kind: Option<Kind>,
}

fn update(runtime: &Runtime, UpdateParams { id, content, kind }: UpdateParams) -> Result<Entry> {
    runtime.store().write(|tx| {
        let old = entries::get(tx, id)?;
        runtime.audit(tx, "memory", "replaced", None, json!({ "id": id }))?;
        entries::replace(runtime, tx, &Actor::default(), &old, content.as_deref().unwrap_or(&old.content), kind)
    })
}

fn remove(runtime: &Runtime, Id { id }: Id<i64>) -> Result<Entry> {
    runtime.store().write(|tx| {
        let entry = entries::get(tx, id)?;
        runtime.audit(tx, "memory", "removed", None, json!({ "id": id }))?;
        entries::remove(tx, &entry)?;
        Ok(entry)
    })
}
