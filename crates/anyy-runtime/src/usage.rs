//! Counting tokens, and the limits on them.

use anyhow::{Result, bail};
use anyy_config::Config;
use anyy_models::{Reply, Usage};
use anyy_protocol::Origin;
use anyy_store::{Json, Query};
use jiff::civil::Date;
use rusqlite::{Connection, ToSql, params};
use serde::Deserialize;
use serde_json::Value;

use crate::session::{family, lineage};
use crate::{Runtime, Session};

fn today(runtime: &Runtime) -> Date {
    runtime.config().time_zone().to_datetime(runtime.now()).date()
}

pub(crate) fn record(runtime: &Runtime, tx: &Connection, session: &Session, reply: &Reply) -> Result<()> {
    let Usage { input, output, cache_read, cache_write } = reply.usage;
    let [input, output, cache_read, cache_write] =
        [input, output, cache_read, cache_write].map(|count| count.min(u32::MAX.into()) as i64);
    tx.run(
        "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET requests = requests + 1,
         input = input + ?5, output = output + ?6, cache_read = cache_read + ?7, cache_write = cache_write + ?8",
        params![session.id, today(runtime).to_string(), reply.model, session.job, input, output, cache_read, cache_write],
    )?;
    Ok(())
}

/// Fails if a limit on tokens has been reached. Children count towards the session that they come from.
pub(crate) fn check(runtime: &Runtime, config: &Config, session: &Session, in_turn: u64) -> Result<()> {
    let total = |db: &Connection, filter: &str, value: &dyn ToSql| {
        let sql = format!("SELECT coalesce(sum(input + output), 0) FROM usage WHERE {filter}");
        anyhow::Ok(db.value::<i64>(&sql, [value])?.unwrap_or(0) as u64)
    };
    let of_tree =
        |db: &Connection, id: &str| total(db, "session_id IN (SELECT value FROM json_each(?))", &Json(family(db, id)?));
    let limits = &config.limits;
    let within = |setting: &str, limit: Option<u64>, used: &dyn Fn(&Connection) -> Result<u64>| match limit {
        Some(limit) if runtime.store().read(used)? >= limit => {
            bail!("Stopped: the {limit} tokens that limits.{setting} allows are used up.")
        }
        _ => Ok(()),
    };
    within("tokens_per_turn", limits.tokens_per_turn, &|_| Ok(in_turn))?;
    within("child_tokens", limits.child_tokens.filter(|_| session.origin == Origin::Child), &|db| {
        of_tree(db, &session.id)
    })?;
    within("tokens_per_session", limits.tokens_per_session, &|db| {
        of_tree(db, &lineage(db, &session.id)?.pop().unwrap_or_default())
    })?;
    within("tokens_per_day", limits.tokens_per_day, &|db| total(db, "day = ?", &today(runtime).to_string()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Report {
    #[serde(default)]
    by: Grouping,
    /// How many days back, today included.
    days: Option<u16>,
    session_id: Option<String>,
    /// The most rows to return.
    limit: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Grouping {
    #[default]
    Day,
    Model,
    Session,
    Job,
}

/// Days in order, and anything else by size. `name` is the title of a session, or of one of a job's.
pub(crate) fn report(runtime: &Runtime, Report { by, days, session_id, limit }: Report) -> Result<Vec<Value>> {
    let (key, name) = match by {
        Grouping::Day => ("day", "NULL"),
        Grouping::Model => ("usage.model", "NULL"),
        Grouping::Session => ("session_id", "max(title)"),
        Grouping::Job => ("usage.job", "max(iif(parent_id IS NULL, title, NULL))"),
    };
    let order = if matches!(by, Grouping::Day) { "day" } else { "sum(input + output) DESC" };
    let first = today(runtime).saturating_sub(jiff::Span::new().days(days.unwrap_or(30).saturating_sub(1)));
    let sql = format!(
        "SELECT {key} AS key, {name} AS name, sum(requests) AS requests, sum(input) AS input, sum(output) AS output,
         sum(cache_read) AS cache_read, sum(cache_write) AS cache_write FROM usage LEFT JOIN sessions ON id = session_id
         WHERE day >= ?1 AND (?2 IS NULL OR session_id = ?2) AND {key} NOT NULL GROUP BY {key} ORDER BY {order}
         LIMIT ?3"
    );
    runtime.store().scan(|db| db.objects(&sql, params![first.to_string(), session_id, limit.map_or(-1, i64::from)]))
}
