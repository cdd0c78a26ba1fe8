//! Where a session's commands run, and with which environment.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use anyy_host::guard::Bounds;
use anyy_host::rehearsal::remove_tree;
use anyy_host::shell::{Request, STAGES};
use anyy_runtime::{Call, Runtime};

/// The directory in a profile that holds each session's `$TMPDIR`.
const SCRATCH: &str = "scratch";

/// The parts of a profile that confined commands may read.
const READABLE: [&str; 4] = [SCRATCH, "skills", "artifacts", "results"];

pub(super) fn request(call: &Call, command: &str, directory: &Path) -> Result<Request> {
    let Call { settings, session, runtime, .. } = call;
    let config = &settings.config.terminal;
    let profile = runtime.profile().dir().canonicalize().context("cannot find the profile")?;
    let mut environment = settings.child_environment();
    environment.extend(config.pass_env.iter().filter_map(|name| Some((name, settings.secrets.get(name)?))));
    let bounds = Bounds {
        places: settings.places().clone(),
        readable: READABLE.map(|name| profile.join(name)).into(),
        workspace: session.workspace.clone(),
        scratch: profile.join(SCRATCH).join(&session.id),
        writable: config.writable.iter().map(|path| call.path(path)).collect(),
        environment,
    };
    Ok(Request { command: command.to_owned(), directory: directory.to_owned(), bounds: Arc::new(bounds) })
}

/// Deletes the scratch directories that have not changed for a week, and any rehearsal that a crash left behind.
pub(super) fn expire(runtime: &Runtime) -> Result<()> {
    for (name, kept) in [(SCRATCH, Duration::from_hours(7 * 24)), (STAGES, Duration::from_hours(1))] {
        let oldest = SystemTime::now() - kept;
        for entry in fs::read_dir(runtime.profile().dir().join(name)).into_iter().flatten().flatten() {
            if entry.metadata().and_then(|found| found.modified()).is_ok_and(|modified| modified < oldest) {
                remove_tree(&entry.path());
            }
        }
    }
    Ok(())
}
