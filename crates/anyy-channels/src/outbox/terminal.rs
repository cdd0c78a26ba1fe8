//! Notices for whichever terminal or dashboard the owner has open, or opens next.

use anyhow::Result;
use anyy_protocol::{Event, EventKind};
use anyy_runtime::{Caller, NoParams, Runtime};
use anyy_store::{Json, Query};
use rusqlite::{Connection, params};
use serde::Serialize;
use tokio::sync::watch;

use super::Body;

/// Has a receiver for each client that watches.
#[derive(Default)]
struct Watchers(watch::Sender<()>);

pub(super) fn wake(runtime: &Runtime) {
    runtime.state::<Watchers>().0.send_replace(());
}

pub fn is_watched(runtime: &Runtime) -> bool {
    runtime.state::<Watchers>().0.receiver_count() > 0
}

#[derive(Serialize)]
pub struct Shown {
    #[serde(skip)]
    seq: i64,
    id: String,
    text: String,
    session_id: Option<String>,
    created_at: i64,
}

/// The notices after `seen` that nobody has been handed, and all those after `fresh`.
fn notices(runtime: &Runtime, tx: &Connection, seen: i64, fresh: i64) -> Result<Vec<Shown>> {
    tx.run(
        "DELETE FROM outbox WHERE status = 'queued' AND channel = 'terminal' AND approval_id IS NOT NULL
         AND NOT EXISTS (SELECT 1 FROM approvals WHERE id = approval_id AND status = 'pending')",
        [],
    )?;
    let sql = "SELECT seq, id, body, session_id, created_at FROM outbox
               WHERE status = 'queued' AND channel = 'terminal' AND seq > ?1
               UNION SELECT seq, id, body, session_id, created_at FROM outbox
               WHERE seq > max(?1, ?2) AND channel = 'terminal' ORDER BY seq";
    tx.all(sql, [seen, fresh], |row| {
        let (seq, id, Json::<Body>(body), session_id, created_at) = row.try_into()?;
        let files = body.artifacts.iter().filter_map(|id| runtime.load_artifact(tx, id).ok());
        let files: String = files.map(|file| format!("\n{}: {}", file.name, file.path.display())).collect();
        Ok(Shown { seq, id, text: body.text + &files, session_id, created_at })
    })
}

fn mark_sent(runtime: &Runtime, tx: &Connection, notice: &Shown) -> Result<()> {
    let sql =
        "UPDATE outbox SET status = 'sent', finished_at = ?, approval_id = NULL WHERE seq = ? AND status = 'queued'";
    tx.run(sql, params![runtime.now_ms(), notice.seq])?;
    super::progressed(runtime);
    Ok(())
}

/// The `notifications.take` method.
pub fn take(runtime: &Runtime, _: NoParams) -> Result<Vec<Shown>> {
    runtime.store().write(|tx| {
        let waiting = notices(runtime, tx, 0, i64::MAX)?;
        waiting.iter().try_for_each(|notice| mark_sent(runtime, tx, notice))?;
        Ok(waiting)
    })
}

/// The `notifications.watch` method.
pub async fn watch(caller: Caller, _: NoParams) -> Result<()> {
    let (runtime, store) = (&caller.runtime, caller.runtime.store());
    let mut woken = runtime.state::<Watchers>().0.subscribe();
    let fresh = store.read(|db| db.value("SELECT seq FROM outbox ORDER BY seq DESC", []))?.unwrap_or(0);
    let mut seen = 0;
    loop {
        for notice in store.write(|tx| notices(runtime, tx, seen, fresh))? {
            let kind = EventKind::Notification { id: notice.id.clone(), text: notice.text.clone() };
            if !caller.send(&Event { kind, session_id: notice.session_id.clone().unwrap_or_default() }).await {
                return Ok(());
            }
            store.write(|tx| mark_sent(runtime, tx, &notice))?;
            seen = notice.seq;
        }
        tokio::select! {
            changed = woken.changed() => changed?,
            () = caller.gone() => return Ok(()),
        }
    }
}
