//! The `terminal` toolset: `bash`, and `process` for the commands that it starts in the background.

mod bash;
mod jobs;
mod plan;
mod process;
mod report;
mod surroundings;

use std::time::Duration;

use anyy_host::shell::Console;
use anyy_runtime::{Builder, Call};

/// The pause between two progress events, and before the first.
const PROGRESS_PAUSE: Duration = Duration::from_millis(200);
const PROGRESS_BYTES: u64 = 2000;

pub fn install(builder: &mut Builder) {
    builder
        .tool(bash::Bash)
        .tool(process::Process)
        .live_state(jobs::restate)
        .on_stop(jobs::stop_all)
        .chore(jobs::expire)
        .chore(surroundings::expire);
}

/// Shows surfaces the last lines of a command's output whenever there are new ones. Never resolves.
async fn show_progress(call: &Call, console: &Console) -> std::convert::Infallible {
    let mut printed = console.printed();
    while printed.changed().await.is_ok() {
        tokio::time::sleep(PROGRESS_PAUSE).await;
        printed.mark_unchanged();
        call.progress(&console.last(PROGRESS_BYTES));
    }
    std::future::pending().await
}
