//! Methods on the gateway itself.

use anyhow::Result;
use anyy_store::Query;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Builder, NoParams, Runtime};

pub(super) fn install(builder: &mut Builder) {
    builder
        .blocking_method("gateway.status", status)
        .blocking_method("gateway.stop", stop)
        .blocking_method("config.reload", |runtime, NoParams {}| {
            runtime.reload().error.map_or(Ok(()), |error| Err(error.into()))
        })
        .blocking_method("clock.set", |runtime, Now { now }| runtime.0.clock.set(now))
        .blocking_method("rpc.methods", |runtime, NoParams {}| {
            Ok(runtime.0.features.methods.keys().copied().collect::<Vec<_>>())
        });
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Now {
    now: Timestamp,
}

fn status(runtime: &Runtime, _: NoParams) -> Result<Value> {
    let config_error = runtime.reload().error.map(|error| error.to_string());
    runtime.store().read(|db| {
        let count = |rows: &str| db.value::<i64>(&format!("SELECT count(*) FROM {rows}"), []);
        Ok(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "pid": std::process::id(),
            "turns": count("turns WHERE NOT waiting")?,
            "approvals": count("approvals WHERE stage != 'settled' AND status = 'pending'")?,
            "config_error": config_error,
        }))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stop {
    #[serde(default)]
    if_idle: bool,
}

/// Whether it is stopping.
fn stop(runtime: &Runtime, Stop { if_idle }: Stop) -> Result<bool> {
    // One hold is this client's own.
    let stops = !if_idle || runtime.busy_holds() <= 1;
    if stops {
        runtime.request_stop();
    }
    Ok(stops)
}
