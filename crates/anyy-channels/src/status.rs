//! Each channel's health, people and queue, as the owner and the model see them.

use anyhow::Result;
use anyy_config::ChatPlatform;
use anyy_runtime::Runtime;
use anyy_store::Query;
use serde::Serialize;

use crate::health::Health;
use crate::hub;
use crate::people::{self, Person};

#[derive(Serialize)]
pub struct Status {
    pub name: String,
    pub platform: ChatPlatform,
    #[serde(flatten)]
    pub health: Health,
    pub queued: u32,
    pub failed: u32,
    pub people: Vec<Person>,
    /// The groups in which every member may talk to Anyy.
    pub open_groups: Vec<String>,
}

pub fn list(runtime: &Runtime) -> Result<Vec<Status>> {
    let status = |channel: &hub::Channel| {
        let (name, health) = (channel.name.clone(), channel.health.lock().clone());
        runtime.store().read(|db| {
            let counts = "SELECT count(*) FILTER (WHERE status = 'queued'), count(*) FILTER (WHERE status = 'failed')
                          FROM outbox WHERE channel = ?";
            let (queued, failed) = db.one(counts, [&name], |row| row.try_into())?.unwrap_or_default();
            let open_groups = db.values("SELECT chat FROM channel_groups WHERE channel = ?", [&name])?;
            let people = people::list(db, &name)?;
            Ok(Status { name, platform: channel.config.platform, health, queued, failed, people, open_groups })
        })
    };
    hub::channels(runtime).iter().map(|channel| status(channel)).collect()
}
