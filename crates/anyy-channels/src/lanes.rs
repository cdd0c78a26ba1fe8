//! Background work that must not overlap with itself, such as sending to one chat.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use anyy_runtime::Runtime;
use parking_lot::Mutex;

/// The pause after a failure of Anyy's own, such as a full disk.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(10);

/// The lanes that are running, each with whether it has been woken since it last began.
#[derive(Default)]
struct Lanes(Mutex<HashMap<String, bool>>);

/// Runs `work` in the background, and once more if the lane is woken meanwhile. A lane holds no task while idle.
///
/// This may be called inside a transaction: the work's first query waits for the commit.
pub fn wake<F>(runtime: &Runtime, lane: String, work: impl Fn(Runtime) -> F + Send + 'static)
where
    F: Future<Output = Result<()>> + Send,
{
    let lanes = runtime.state::<Lanes>();
    if lanes.0.lock().insert(lane.clone(), true).is_some() {
        return;
    }
    let runtime = runtime.clone();
    tokio::spawn(async move {
        loop {
            {
                let mut running = lanes.0.lock();
                if running.insert(lane.clone(), false) == Some(false) {
                    running.remove(&lane);
                    return;
                }
            }
            loop {
                let done = work(runtime.clone());
                let Err(error) = done.await else { break };
                tracing::error!("{lane} failed, and is tried again: {error:#}");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    });
}
