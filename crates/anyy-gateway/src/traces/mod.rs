//! OpenTelemetry traces of turns, model requests and tool calls, made from the runtime's events.

mod export;
mod otlp;
mod spans;

use anyhow::{Result, bail};
use anyy_runtime::{Builder, Runtime};
use export::Queue;
use spans::Recorder;

pub(crate) fn install(builder: &mut Builder) {
    builder.service("tracing", trace).on_stop(export::flush);
}

/// Follows the `tracing` block. While that names no endpoint, no event is watched.
async fn trace(runtime: Runtime) -> Result<()> {
    let mut snapshots = runtime.watch_config();
    loop {
        let config = snapshots.borrow_and_update().config.tracing.clone();
        let is_on = config.endpoint.is_some();
        tokio::select! {
            recorded = record(&runtime, config.content), if is_on => recorded?,
            () = export::keep_sending(&runtime), if is_on => {}
            changed = async { snapshots.wait_for(|now| now.config.tracing != config).await.map(drop) } => changed?,
        }
    }
}

async fn record(runtime: &Runtime, with_content: bool) -> Result<()> {
    let mut watcher = runtime.watch(Vec::new());
    let (queue, mut recorder) = (runtime.state::<Queue>(), Recorder::new(runtime, with_content));
    while let Some(event) = watcher.next().await {
        queue.add(recorder.take_in(&event));
    }
    bail!("it fell too far behind the events")
}
