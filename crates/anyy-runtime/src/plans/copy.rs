//! The gateway's copies of the plans that hosts have applied. They are listed like its own, and undone by their host.

use anyhow::Result;
use anyy_host::changes::{ChangeSet, Preview, Uncovered};
use anyy_store::Query;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::record::{self, Record};
use crate::{Runtime, Session, Settings};

/// A plan without the content that undoing it takes.
#[derive(Serialize, Deserialize)]
pub(crate) struct PlanCopy {
    #[serde(flatten)]
    record: Record,
    preview: Preview,
    uncovered: Vec<Uncovered>,
}

/// The plans after `last`, oldest first, up to any that is still being applied.
pub(crate) fn copies_since(db: &Connection, last: Option<&str>) -> Result<Vec<PlanCopy>> {
    let query = r#"SELECT id, workspace, session_id, call_id, tool, summary, undoes,
                   preview AS "preview:json", uncovered AS "uncovered:json" FROM plans JOIN plan_contents ON plan_id = id
                   WHERE seq > ifnull((SELECT seq FROM plans WHERE id = ?), 0)
                     AND seq < ifnull((SELECT min(seq) FROM plans WHERE status = 'applying'), 1 << 62) ORDER BY seq"#;
    db.objects(query, [last])?.into_iter().map(|row| Ok(serde_json::from_value(row)?)).collect()
}

impl PlanCopy {
    pub fn id(&self) -> &str {
        &self.record.id
    }

    pub fn session_id(&self) -> Option<&str> {
        self.record.session_id.as_deref()
    }

    /// Files it under the directory where its session was started, which is where `anyy undo` will be typed.
    pub fn keep(
        mut self,
        runtime: &Runtime,
        settings: &Settings,
        tx: &Connection,
        host: &str,
        session: Option<&Session>,
    ) -> Result<()> {
        if tx.any("SELECT 1 FROM plans WHERE id = ?", [self.id()])? {
            return Ok(());
        }
        let is_hosts = tx.any("SELECT 1 FROM plans WHERE id = ? AND host = ?", (&self.record.undoes, host))?;
        let record = Record {
            workspace: session.map_or(self.record.workspace, |session| session.workspace.clone()),
            session_id: session.map(|session| session.id.clone()),
            summary: anyy_text::one_line(&settings.masker().mask(&self.record.summary), 300),
            undoes: self.record.undoes.filter(|_| is_hosts),
            ..self.record
        };
        self.preview.files.iter_mut().for_each(|file| file.diff = settings.masker().mask(&file.diff).into_owned());
        record.insert_in(runtime, tx, "applied", &ChangeSet::default(), &self.preview, &self.uncovered)?;
        tx.run("UPDATE plans SET host = ?1, headline = headline || ' on ' || ?1 WHERE id = ?2", [host, &record.id])?;
        record::complete(runtime, tx, &record.id)
    }
}
