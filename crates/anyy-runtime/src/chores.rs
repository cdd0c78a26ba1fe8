//! Tidying, done after work rather than on a timer, so that an idle gateway never wakes.

use std::fs;

use anyhow::Result;
use anyy_store::Query;
use parking_lot::Mutex;

use crate::{Builder, Runtime};

const INTERVAL_MS: i64 = 3_600_000;
/// How many calls are kept for latency figures.
const CALLS_KEPT: u32 = 20_000;

/// When chores last began. The profile remembers it too, since a gateway may live for only a minute.
#[derive(Default)]
struct LastRun(Mutex<Option<i64>>);

pub(crate) fn install(builder: &mut Builder) {
    builder
        .chore(crate::call::expire_results)
        .chore(crate::artifacts::expire)
        .chore(crate::approvals::expire)
        .chore(trim_calls);
}

pub(crate) fn run_if_due(runtime: &Runtime) {
    let (path, now, last_run) = (runtime.profile().dir().join("tidied"), runtime.now_ms(), runtime.state::<LastRun>());
    let mut last_run = last_run.0.lock();
    let last =
        last_run.get_or_insert_with(|| fs::read_to_string(&path).ok().and_then(|text| text.parse().ok()).unwrap_or(0));
    if (now - *last).abs() < INTERVAL_MS {
        return;
    }
    *last = now;
    let (runtime, resident) = (runtime.clone(), runtime.stay_resident());
    tokio::task::spawn_blocking(move || {
        for error in runtime.0.features.chores.iter().filter_map(|chore| chore(&runtime).err()) {
            tracing::warn!("while tidying: {error:#}");
        }
        let _ = fs::write(path, now.to_string());
        drop(resident);
    });
}

fn trim_calls(runtime: &Runtime) -> Result<()> {
    runtime
        .store()
        .write(|tx| tx.run("DELETE FROM calls WHERE id <= (SELECT max(id) FROM calls) - ?", [CALLS_KEPT]).map(drop))
}
