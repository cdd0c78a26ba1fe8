//! The owner's methods for listing, reading, searching and deleting conversations.

use anyhow::Result;
use anyy_runtime::{Builder, NoParams, Origin, Runtime, Session, invalid};
use anyy_store::search::{self, Hit, Search, Terms};
use anyy_store::{Query, Word};
use rusqlite::params;
use serde::Deserialize;
use serde_json::{Value, json};

use super::transcript::{self, Message};
use super::{Actor, Id, Page, Paging, bounded_text, misread};

/// Columns on session `s` that its own row does not have.
const ACTIVITY: &str = "(SELECT count(*) FROM messages WHERE session_id = s.id) AS messages,
    coalesce((SELECT iif(waiting, 'waiting', 'running') FROM turns WHERE session_id = s.id), 'idle') AS state";

pub fn install(builder: &mut Builder) {
    builder.blocking_method("sessions.list", list).blocking_method("sessions.get", get);
    builder.blocking_method("sessions.messages", messages).blocking_method("sessions.search", search);
    builder.blocking_method("sessions.export", transcript::export).blocking_method("sessions.rename", rename);
    builder.blocking_method("sessions.delete", delete).blocking_method("sessions.reindex", reindex);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListParams {
    workspace: Option<String>,
    origin: Option<Origin>,
    title: Option<String>,
    #[serde(default)]
    all: bool,
    offset: Option<u32>,
    limit: Option<u32>,
}

fn list(
    runtime: &Runtime,
    ListParams { workspace, origin, title, all, offset, limit }: ListParams,
) -> Result<Page<Value>> {
    let paging = Paging::new(offset, limit);
    let sql = format!(
        "SELECT id, title, origin, audience, workspace, model, job, parent_id, created_at, updated_at, {ACTIVITY}
         FROM sessions s WHERE (?1 IS NULL OR workspace = ?1) AND (?2 IS NULL OR instr(lower(title), lower(?2)))
             AND iif(?3 IS NULL, ?4 OR origin NOT IN ('child', 'automation', 'call'), origin = ?3)
         ORDER BY updated_at DESC, rowid DESC LIMIT ?5 OFFSET ?6"
    );
    let values = params![workspace, title, origin.map(Word), all, paging.rows(), paging.offset];
    Ok(paging.page(runtime.store().read(|db| db.objects(&sql, values))?))
}

fn get(runtime: &Runtime, Id { id }: Id<String>) -> Result<Value> {
    runtime.store().read(|db| {
        let mut session = serde_json::to_value(Session::load(db, &id)?)?;
        let activity =
            db.one(&format!("SELECT {ACTIVITY} FROM sessions s WHERE id = ?"), [&id], |row| row.try_into())?;
        let (messages, state): (i64, String) = activity.unwrap_or_default();
        (session["messages"], session["state"]) = (messages.into(), state.into());
        Ok(session)
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MessagesParams {
    id: String,
    before: Option<i64>,
    after: Option<i64>,
    around: Option<i64>,
    limit: Option<u32>,
    max_chars: Option<usize>,
}

fn messages(runtime: &Runtime, params: MessagesParams) -> Result<Value> {
    let MessagesParams { id, before, after, around, limit, max_chars } = params;
    let limit = limit.unwrap_or(50).clamp(1, 1000);
    runtime.store().read(|db| {
        Session::load(db, &id)?;
        // The id from which `count` messages lead up to `end`.
        let back = |end: i64, count: u32| {
            let sql = "SELECT coalesce(min(id), ?2) FROM
                       (SELECT id FROM messages WHERE session_id = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3)";
            anyhow::Ok(db.value(sql, params![id, end, count])?.unwrap_or(end))
        };
        let from = match (before, after, around) {
            (_, None, None) => back(before.unwrap_or(i64::MAX), limit)?,
            (None, Some(after), None) => after.saturating_add(1),
            (None, None, Some(around)) => back(around, limit / 2)?,
            _ => return Err(invalid("give at most one of `before`, `after` and `around`")),
        };
        let mut items = Message::range(db, &id, from..before.unwrap_or(i64::MAX), limit.into())?;
        items.iter_mut().for_each(|message| message.cut_to(max_chars.unwrap_or(20_000)));
        let end = items.last().map_or(from, |last| last.id + 1);
        let has_older = db.any("SELECT 1 FROM messages WHERE session_id = ? AND id < ?", params![id, from])?;
        let has_newer = db.any("SELECT 1 FROM messages WHERE session_id = ? AND id >= ?", params![id, end])?;
        Ok(json!({ "items": items, "has_older": has_older, "has_newer": has_newer }))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchParams {
    query: String,
    offset: Option<u32>,
    limit: Option<u32>,
}

fn search(runtime: &Runtime, SearchParams { query, offset, limit }: SearchParams) -> Result<Page<Hit>> {
    find(runtime, &Actor::default(), &query, Paging::new(offset, limit))
}

pub fn find(runtime: &Runtime, actor: &Actor, query: &str, paging: Paging) -> Result<Page<Hit>> {
    Terms::new(query).map_err(misread)?;
    let asking_session = actor.session.as_ref().map(|session| session.id.as_str());
    let search = Search { query, room: actor.room.as_deref(), asking_session };
    Ok(paging.page(search::find(runtime.store(), &search, paging.offset as usize, paging.rows() as usize)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RenameParams {
    id: String,
    title: String,
}

fn rename(runtime: &Runtime, RenameParams { id, title }: RenameParams) -> Result<Value> {
    let title = anyy_text::one_line(&bounded_text("title", &title, 200)?, 200);
    runtime.store().write(|tx| tx.run("UPDATE sessions SET title = ? WHERE id = ?", [&title, &id]))?;
    get(runtime, Id { id })
}

fn delete(runtime: &Runtime, Id { id }: Id<String>) -> Result<Value> {
    runtime.delete_session(&id)?;
    Ok(json!({ "id": id }))
}

fn reindex(runtime: &Runtime, _: NoParams) -> Result<Value> {
    Ok(json!({ "messages": search::rebuild(runtime.store())? }))
}
