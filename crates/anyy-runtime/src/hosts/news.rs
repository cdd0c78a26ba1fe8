//! What has happened on a host that the gateway must keep too: its applied plans, and its notes for the model.

use anyhow::Result;
use anyy_store::{Json, Query};
use serde::{Deserialize, Serialize};

use crate::plans::{self, PlanCopy};
use crate::{Input, Runtime, Session};

#[derive(Serialize, Deserialize)]
pub(super) struct News {
    /// A job is running, so the gateway must stay.
    pub busy: bool,
    plans: Vec<PlanCopy>,
    /// The ids of plans whose content has gone.
    expired: Vec<String>,
    /// Each with its session's id and its key.
    notes: Vec<(String, Option<String>, String)>,
}

/// How far a gateway has been told.
pub(super) struct Reported {
    pub plan: Option<String>,
    /// A `seq`. Plans expire in order.
    pub expiry: i64,
}

impl News {
    /// On the host: all since `reported`, which is moved on.
    pub fn gather(runtime: &Runtime, reported: &mut Reported) -> Result<Self> {
        let busy = runtime.busy_holds() > 0;
        runtime.store().write(|tx| {
            let plans = plans::copies_since(tx, reported.plan.as_deref())?;
            reported.plan = plans.last().map(|plan| plan.id().to_owned()).or(reported.plan.take());
            let gone = "SELECT seq, id FROM plans WHERE seq > ? AND bytes = 0 ORDER BY seq DESC LIMIT 1000";
            let (places, expired): (Vec<i64>, _) =
                tx.all(gone, [reported.expiry], |row| <(i64, String)>::try_from(row))?.into_iter().unzip();
            reported.expiry = places.first().copied().unwrap_or(reported.expiry);
            let notes = tx.all("DELETE FROM inputs RETURNING session_id, key, body", [], |row| {
                <(String, Option<String>, Json<Input>)>::try_from(row).map(|(id, key, note)| (id, key, note.0.text))
            })?;
            Ok(Self { busy, plans, expired, notes })
        })
    }

    /// At the gateway. A host speaks only for its own sessions.
    pub fn record(self, runtime: &Runtime, host: &str) -> Result<()> {
        if self.plans.is_empty() && self.expired.is_empty() && self.notes.is_empty() {
            return Ok(());
        }
        let settings = runtime.settings();
        runtime.store().write(|tx| {
            let own = |id: &str| Session::load(tx, id).ok().filter(|session| session.host.as_deref() == Some(host));
            for plan in self.plans {
                let session = plan.session_id().and_then(own);
                plan.keep(runtime, &settings, tx, host, session.as_ref())?;
            }
            for id in &self.expired {
                tx.run(
                    "UPDATE plans SET status = 'expired' WHERE id = ? AND host = ? AND status = 'applied'",
                    [id, host],
                )?;
            }
            for (id, key, text) in self.notes.into_iter().filter(|(id, ..)| own(id).is_some()) {
                runtime.submit(tx, &id, Input { key, ..Input::note(anyy_text::one_line(&text, 1000)) })?;
            }
            Ok(())
        })
    }
}
