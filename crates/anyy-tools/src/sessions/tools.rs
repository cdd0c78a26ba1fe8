//! `session_search` and `session_read`.

use anyhow::Result;
use anyy_runtime::{Call, Governance, Output, Plan, Spec, Tool, invalid};
use anyy_store::Query;
use anyy_store::search::{Hit, VISIBLE_FROM_ROOM};
use async_trait::async_trait;
use rusqlite::params;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Paging, query, recall};
use crate::automation::when::show_ms;

const HITS: u32 = 10;
/// How many messages a read shows, and how many of them come before the one that was asked for.
const WINDOW: usize = 12;
const BEFORE: i64 = 4;

pub struct SessionSearch;

#[derive(Deserialize, JsonSchema)]
pub struct SearchArgs {
    /// A few literal words; all must occur
    query: String,
    offset: Option<u32>,
}

#[async_trait]
impl Tool for SessionSearch {
    type Args = SearchArgs;

    fn spec(&self) -> Spec {
        Spec::new("session_search", "sessions", "Search past conversations.", Governance::READ)
    }

    async fn run(&self, call: &Call, args: SearchArgs, _: Plan) -> Result<Output> {
        let zone = call.settings.config.time_zone();
        query(call, move |runtime, actor| {
            let hits = super::rpc::find(runtime, actor, &args.query, Paging::new(args.offset, Some(HITS)))?;
            let show = |hit: &Hit| {
                let Hit { session_id, message_id, role, snippet, .. } = hit;
                let (title, time) = (anyy_text::one_line(&hit.title, 40), show_ms(hit.created_at, &zone));
                format!("{session_id} #{message_id} {time} \"{title}\"\n  {role}: {snippet}")
            };
            let text = hits.lines(show, "No message has all of these words. Try fewer, or others.");
            Ok(recall(text, hits.items.into_iter().find_map(|hit| hit.outside)))
        })
        .await
    }
}

pub struct SessionRead;

#[derive(Deserialize, JsonSchema)]
pub struct ReadArgs {
    session_id: String,
    /// A message's #
    around: Option<i64>,
}

#[async_trait]
impl Tool for SessionRead {
    type Args = ReadArgs;

    fn spec(&self) -> Spec {
        Spec::new("session_read", "sessions", "Read part of a past conversation.", Governance::READ)
    }

    async fn run(&self, call: &Call, args: ReadArgs, _: Plan) -> Result<Output> {
        let (zone, budget) = (call.settings.config.time_zone(), call.visible_chars());
        query(call, move |runtime, actor| {
            let (id, around) = (args.session_id.trim(), args.around.unwrap_or(0));
            let (outside, messages) = runtime.store().read(|db| {
                let visible = format!("SELECT outside FROM sessions s WHERE {VISIBLE_FROM_ROOM} AND id = ?2");
                // A private session and one that does not exist look alike from a shared chat.
                let outside: Option<String> = db.value(&visible, params![actor.room, id])?.ok_or_else(|| {
                    invalid(format!("there is no session {}", anyy_text::one_line(id, 40)))
                })?;
                let messages: Vec<(i64, String, i64, String)> = db.all(
                    "WITH said AS NOT MATERIALIZED (
                         SELECT * FROM messages WHERE session_id = ?1 AND role IN ('user', 'assistant') AND text != '')
                     SELECT id, role, created_at, text FROM said
                     WHERE id >= (SELECT coalesce(min(id), ?2) FROM (SELECT id FROM said WHERE id < ?2 ORDER BY id DESC LIMIT ?3))
                     ORDER BY id LIMIT ?4",
                    params![id, around, BEFORE, WINDOW as i64 + 1],
                    |row| row.try_into(),
                )?;
                Ok((outside, messages))
            })?;

            let show = |(number, role, time, text): &(i64, String, i64, String)| {
                // The message that was asked for gets half of the room, and the others share the rest.
                let room = if *number == around { budget / 2 } else { budget / 2 / (WINDOW + 1) };
                let text = anyy_text::preview(text, room, "[cut; read around this # for more]");
                format!("#{number} {} {role}: {text}", show_ms(*time, &zone))
            };
            let more = messages.get(WINDOW).map(|(next, ..)| format!("(It goes on at #{next}.)"));
            let lines: Vec<_> = messages.iter().take(WINDOW).map(show).chain(more).collect();
            Ok(recall(if lines.is_empty() { "It has no messages.".to_owned() } else { lines.join("\n") }, outside))
        })
        .await
    }
}
