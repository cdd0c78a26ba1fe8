//! Keeping what undo needs within its disk budget.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use anyy_host::changes::{ChangeSet, Hash};
use anyy_store::{Json, Query};
use rusqlite::Connection;

use crate::Runtime;

/// Bytes kept since the last collection.
#[derive(Default)]
struct Growth(AtomicU64);

/// On a host: staged content that a gateway may yet approve, with its sizes.
#[derive(Default)]
pub(crate) struct Awaited(pub parking_lot::Mutex<HashMap<Hash, u64>>);

/// Notes a new plan's size. A tenth of the budget does not wait for the hourly chore.
pub(super) fn account(runtime: &Runtime, bytes: u64) {
    let grown = runtime.state::<Growth>().0.fetch_add(bytes, Ordering::Relaxed) + bytes;
    if grown > runtime.config().undo.max_bytes() / 10
        && let Err(error) = expire(runtime)
    {
        tracing::warn!("cannot expire old plans: {error:#}");
    }
}

/// Expires plans that are too old or do not fit, oldest first, and frees their content. The newest stays whatever its
/// size, because its owner has just been told that it can be undone.
pub(super) fn expire(runtime: &Runtime) -> Result<()> {
    runtime.state::<Growth>().0.store(0, Ordering::Relaxed);
    let config = runtime.config();
    let oldest = runtime.now_ms() - i64::from(config.undo.max_days) * 86_400_000;
    let budget = config.undo.max_bytes();
    runtime.store().write(|tx| {
        let expired: Vec<String> = tx.values(
            "UPDATE plans SET status = iif(status = 'applied', 'expired', status), bytes = 0 WHERE seq IN (
                 SELECT seq FROM (
                     SELECT seq, created_at, bytes, sum(bytes) OVER (ORDER BY seq DESC) AS total
                     FROM plans WHERE bytes > 0 AND status != 'applying'
                 ) WHERE created_at < ? OR (total > ? AND total > bytes)
             ) RETURNING id",
            (oldest, budget as i64),
        )?;
        expired.iter().try_for_each(|id| tx.run("DELETE FROM plan_contents WHERE plan_id = ?", [id]).map(drop))
    })?;
    let elsewhere = runtime.state::<Awaited>();
    let wanted = || Ok(runtime.store().scan(wanted)?.into_iter().chain(elsewhere.0.lock().clone()).collect());
    runtime.vault().collect(budget, wanted).map(drop)
}

/// The content that waiting approvals would apply.
pub(crate) fn awaited(db: &Connection) -> Result<HashMap<Hash, u64>> {
    let mut wanted = HashMap::new();
    let staged = "SELECT node.value ->> 'hash', node.value ->> 'size' FROM approvals, json_tree(replay) AS node
                  WHERE stage != 'settled' AND node.key = 'file' AND node.type = 'object'";
    db.all(staged, [], |row| {
        // A call's own arguments may hold anything under that key.
        if let Ok((hash, size)) = <(String, i64)>::try_from(row) {
            wanted.extend(hash.parse().ok().map(|hash: Hash| (hash, size.unsigned_abs())));
        }
        Ok(())
    })?;
    Ok(wanted)
}

/// That, and the content that undoing a plan would restore.
fn wanted(db: &Connection) -> Result<HashMap<Hash, u64>> {
    let mut wanted = awaited(db)?;
    let plans =
        "SELECT changes, status = 'applying' FROM plans JOIN plan_contents ON plan_id = id WHERE status != 'undone'";
    db.all(plans, [], |row| {
        let (Json(set), is_under_way) = <(Json<ChangeSet>, bool)>::try_from(row)?;
        for change in set.changes() {
            wanted.extend(change.before.content().into_iter().chain(change.after.content().filter(|_| is_under_way)));
        }
        Ok(())
    })?;
    Ok(wanted)
}
