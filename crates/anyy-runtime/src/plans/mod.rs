//! Changes to files: applying them, remembering them, and taking them back.
//!
//! A plan's row is written as `applying` before the vault touches a file, and becomes `applied` after the vault has
//! finished. After a crash, the vault's journal says which way each `applying` row goes.

mod copy;
mod expiry;
mod record;
mod run;
mod timeline;
mod undo;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, anyhow};
use anyy_host::changes::{ApplyError, ChangeSet, Outcome, Preview};
use anyy_policy::PathClass;
use anyy_store::Query;
pub(crate) use copy::{PlanCopy, copies_since};
pub(crate) use expiry::{Awaited, awaited};
use record::Record;
pub use run::{Recorded, Recorder};
use rusqlite::Connection;
pub(crate) use undo::undo_by_id;

use crate::{Builder, Call, Notice, Runtime, Session, Settings, blocking};

pub(crate) fn install(builder: &mut Builder) {
    builder
        .on_start(recover)
        .chore(expiry::expire)
        .blocking_method("plans.list", timeline::list)
        .blocking_method("plans.get", timeline::get)
        .blocking_method("plans.undo", undo::undo);
}

/// What the owner sees of a set, with no secret in it. It reads files, so it blocks.
pub(crate) fn preview(runtime: &Runtime, settings: &Settings, session: &Session, set: &ChangeSet) -> Preview {
    preview_in(runtime, settings, &session.workspace, set)
}

fn preview_in(runtime: &Runtime, settings: &Settings, workspace: &Path, set: &ChangeSet) -> Preview {
    let is_secret = |path: &Path| settings.classify(path) == Some(PathClass::Secret);
    let mut preview = runtime.vault().preview_hiding(set, workspace, &is_secret);
    for file in &mut preview.files {
        file.diff = settings.masker().mask(&file.diff).into_owned();
    }
    preview
}

/// Makes all of a call's changes or none, and records them under its plan id. Dropping the future stops neither.
pub(crate) async fn apply(call: &Call, summary: &str, set: &ChangeSet) -> Result<()> {
    if set.is_empty() {
        return Ok(());
    }
    let (runtime, settings, record) = (call.runtime.clone(), call.settings.clone(), Record::of(call, summary));
    let set = set.clone();
    blocking(move || {
        let preview = preview_in(&runtime, &settings, &record.workspace, &set);
        carry_out(&runtime, &record, &set, &preview).map_err(|error| match error {
            ApplyError::Stale(_) => anyhow!("The plan is stale: {error}. Nothing was changed. Read again and redo it."),
            ApplyError::Failed(error) => error,
        })
    })
    .await
}

/// The id and headline of the changes that a call made, if it made any. After recovery there is no third answer.
pub(crate) fn applied_by(db: &Connection, call_id: &str) -> Result<Option<(String, String)>> {
    db.one("SELECT id, headline FROM plans WHERE call_id = ? AND status != 'applying'", [call_id], |row| row.try_into())
}

fn carry_out(runtime: &Runtime, record: &Record, set: &ChangeSet, preview: &Preview) -> Result<(), ApplyError> {
    let (_hold, store, vault) = (runtime.hold(), runtime.store(), runtime.vault());
    let bytes = record.insert(runtime, "applying", set, preview, &[])?;
    let applied = vault.apply(&record.id, set);
    vault.release(set);
    if applied.is_err() {
        store.write(|tx| tx.run("DELETE FROM plans WHERE id = ?", [&record.id]))?;
        return applied;
    }
    store.write_durably(|tx| record::complete(runtime, tx, &record.id))?;
    vault.settle(&record.id);
    expiry::account(runtime, bytes);
    Ok(())
}

fn recover(runtime: &Runtime) -> Result<()> {
    let store = runtime.store();
    let mut completed = HashSet::new();
    for operation in runtime.vault().recover()? {
        let id = operation.operation_id;
        match operation.outcome {
            Outcome::Completed => _ = completed.insert(id),
            Outcome::RolledBack => tracing::info!("plan {id} was interrupted, and has been rolled back"),
            Outcome::Stuck(reason) => {
                let text =
                    format!("Plan {id} was interrupted, and some of its changes could not be rolled back: {reason}");
                tracing::error!("{text}");
                let notice = Notice { text, key: Some(format!("stuck:{id}")), ..Notice::default() };
                // With nowhere to send a notice, the log has to do.
                let _ = store.write(|tx| runtime.notify(tx, notice));
            }
        }
    }
    for id in store.read(|db| db.values::<String>("SELECT id FROM plans WHERE status = 'applying'", []))? {
        store.write_durably(|tx| match completed.contains(&id) {
            true => record::complete(runtime, tx, &id),
            false => tx.run("DELETE FROM plans WHERE id = ?", [&id]).map(drop),
        })?;
    }
    completed.iter().for_each(|id| runtime.vault().settle(id));
    Ok(())
}
