//! Shell commands: finding out what one would change, and running it.
//!
//! There are two calls, [`try_out`] and [`run`]. What they take and return is plain data, apart from the [`Console`]
//! that carries a running command's output, input and stop, so that they can be served on another machine.

mod capture;
mod console;
mod process;
mod trial;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use anyy_policy::Access;
use serde::{Deserialize, Serialize};

pub use console::Console;
pub use trial::{Trial, try_out};

use self::process::Shell;
use crate::guard::{BeforeChange, Bounds, Guarded, Need, Support, Touched};

/// The directory in a profile where rehearsals are staged.
pub const STAGES: &str = "rehearsals";

/// A command line, and where it runs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub command: String,
    /// Absolute, with links resolved.
    pub directory: PathBuf,
    pub bounds: Arc<Bounds>,
}

impl Request {
    /// Whether the directory has been deleted, or its path now leads somewhere else.
    pub fn directory_is_gone(&self) -> bool {
        !self.directory.canonicalize().is_ok_and(|real| real == self.directory && real.is_dir())
    }
}

/// How a command's shell ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    /// Through its console.
    Stopped,
}

impl Ending {
    pub fn is_success(self) -> bool {
        self == Self::Exit(0)
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::Stopped => f.write_str("stopped"),
        }
    }
}

/// What came of a command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ran {
    pub ending: Ending,
    /// Both streams, in the order written. Of a long output, both ends.
    pub output: String,
    /// Where the shell ended up, if it moved.
    pub moved_to: Option<PathBuf>,
    /// What the guard refused it.
    pub lacked: Option<Need>,
    /// Whether it left processes behind, which were killed.
    pub left_running: bool,
    /// Whether it connected anywhere, or could have without being seen.
    pub used_network: bool,
    pub touched: Touched,
}

/// What one of the three stages of a command is like on this machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StageReport {
    /// `guard`, `rehearsal` or `checkpoint`.
    pub name: String,
    /// False if a fallback is in use.
    pub complete: bool,
    pub detail: String,
}

/// Names the stages in use, for `anyy doctor`. It rehearses a small write in `profile` to find out.
pub async fn stages(profile: &Path) -> Vec<StageReport> {
    let support = Support::get();
    let rehearsal = crate::rehearsal::check(&profile.join(STAGES)).await;
    let report = |name: &str, complete, detail| StageReport { name: name.to_owned(), complete, detail };
    vec![
        report("guard", support.observes_at(Access::Read), support.describe()),
        match rehearsal {
            Ok(()) => report("rehearsal", true, "on a copy-on-write view (overlayfs)".to_owned()),
            Err(why) => report("rehearsal", false, format!("off ({why:#}); changes are shown after the run")),
        },
        report("checkpoint", true, "taken before a command changes the workspace, for its diff and undo".to_owned()),
    ]
}

/// Runs a command for real. See [`Guarded::run`] for `before_change`.
pub async fn run(request: &Request, access: Access, before_change: BeforeChange, console: &Console) -> Result<Ran> {
    let (command, shell) = Shell::prepare(request, console)?;
    let guarded = Guarded::run(command, &request.bounds, access, before_change).await?;
    let (mut ran, _) = shell.follow(guarded, None).await?;
    ran.used_network |= access >= Access::Network && !Support::get().observes_at(access);
    Ok(ran)
}
