//! Holding a command to a level of [`Access`], and seeing when it tries for more.
//!
//! On Linux, Landlock lets the command read all but secrets and write nothing. A seccomp filter hands each system call
//! that could change something to a supervisor, which carries it out for the command if its access allows, and
//! otherwise records what it lacked. On macOS, Seatbelt enforces the same levels, but attempts are not seen.

mod bounds;
#[cfg_attr(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")), path = "linux/mod.rs")]
#[cfg_attr(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))), path = "absent.rs")]
mod kernel;
mod ports;
mod scratch;
mod seatbelt;
mod support;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use anyy_policy::Access;
use serde::{Deserialize, Serialize};

pub use bounds::Bounds;
pub use scratch::ScratchLog;
pub use support::{Mechanism, Support};

use crate::spawn::{Child, Command};

/// How a command is run.
#[derive(Debug, Clone, Copy)]
pub enum Mode<'a> {
    /// With `read` access, and stopped at its first attempt at more.
    Probe,
    /// Like a probe, but the workspace is a copy-on-write view, staged in this directory, which it may change.
    Rehearse(&'a Path),
    /// For real. An attempt at more fails, and the command carries on.
    Run(Access),
}

/// Work that must be done before a command first changes the workspace. It may block.
pub type BeforeChange = Box<dyn FnOnce() + Send>;

/// Something that a command tried and was not allowed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    /// The least access that allows it.
    pub access: Access,
    /// Completes "it tried to ...".
    pub attempt: String,
    /// Whether it was a change inside the workspace, which a rehearsal can show.
    pub rehearsable: bool,
}

/// The workspace paths at or under which a command made all its changes. By default they are not known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Touched(Option<HashSet<PathBuf>>);

impl Touched {
    /// Whether a change at `path` may be the command's, rather than that of someone who worked at the same time.
    pub fn may_include(&self, path: &Path) -> bool {
        self.0.as_ref().is_none_or(|touched| path.ancestors().any(|above| touched.contains(above)))
    }

    /// Whether the command may have changed something at, above or below `path`.
    pub fn may_overlap(&self, path: &Path) -> bool {
        self.may_include(path) || self.0.iter().flatten().any(|touched| touched.starts_with(path))
    }
}

/// What the guard saw a command do.
#[derive(Debug, Default)]
pub struct Findings {
    /// The first of the attempts that needed the most access.
    pub lacked: Option<Need>,
    /// An attempt that was refused without stopping the command, because programs can usually do without it.
    pub did_without: Option<Need>,
    /// A change in a rehearsal that a real run could make only with `full` access.
    pub protected: Option<Need>,
    /// Why a rehearsal's files do not tell the whole truth. Completes "it ...".
    pub unfaithful: Option<String>,
    /// The files whose times a rehearsed command set.
    pub retimed: Vec<PathBuf>,
    /// Where a real run changed the workspace.
    pub touched: Touched,
    /// Whether it connected to an Internet address.
    pub used_network: bool,
    /// What a probe or rehearsal did to the scratch directory.
    pub scratch: ScratchLog,
}

/// A command under the guard. Dropping it kills the command.
pub struct Guarded {
    pub child: Child,
    watch: Option<kernel::Watch>,
}

impl Guarded {
    /// Starts `command`. Fails rather than run it with less confinement than `mode` asks for.
    pub fn start(command: Command, bounds: &Arc<Bounds>, mode: Mode<'_>) -> anyhow::Result<Self> {
        Self::start_with(command, bounds, mode, None)
    }

    /// Starts a real run. `before_change` is called while the command waits at its first change to the workspace, and
    /// so not at all if it only reads. Where changes are not seen, it is called before the command starts.
    pub async fn run(
        command: Command,
        bounds: &Arc<Bounds>,
        access: Access,
        before_change: BeforeChange,
    ) -> anyhow::Result<Self> {
        if access == Access::Read || Support::get().observes_at(access) {
            return Self::start_with(command, bounds, Mode::Run(access), Some(before_change));
        }
        tokio::task::spawn_blocking(before_change).await?;
        Self::start(command, bounds, Mode::Run(access))
    }

    fn start_with(
        command: Command,
        bounds: &Arc<Bounds>,
        mode: Mode<'_>,
        before_change: Option<BeforeChange>,
    ) -> anyhow::Result<Self> {
        let (child, watch) = match (&Support::get().mechanism, mode) {
            (_, Mode::Run(Access::Full)) => (command.spawn()?, None),
            (Mechanism::Landlock { version, .. }, _) => {
                let (child, watch) = kernel::start(command, bounds, mode, *version, before_change)?;
                (child, Some(watch))
            }
            (Mechanism::Seatbelt { program }, Mode::Run(access)) => {
                (command.through(program, seatbelt::arguments(bounds, access, &ports::own()?)).spawn()?, None)
            }
            _ => anyhow::bail!("this machine cannot confine the command; it can run only with full access"),
        };
        Ok(Self { child, watch })
    }

    /// Waits for the command's first process, leaving its descendants alone. Cancel-safe.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.child.exit().await
    }

    /// What the command has lacked so far.
    pub fn lacked(&self) -> Option<Need> {
        self.watch.as_ref().and_then(kernel::Watch::lacked)
    }

    /// Whether any of the command's processes is still running. Call it once the first has exited.
    pub fn has_survivors(&mut self) -> bool {
        if self.watch.as_ref().is_some_and(kernel::Watch::is_deserted) {
            self.child.mark_gone();
        }
        self.child.has_survivors()
    }

    /// Kills whatever is left of the command. Nothing is done on its behalf after this returns.
    pub async fn finish(mut self) -> Findings {
        self.child.kill();
        match self.watch {
            Some(watch) => watch.close().await,
            None => Findings::default(),
        }
    }
}
