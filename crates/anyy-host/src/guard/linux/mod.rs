//! The guard on Linux: starting a command inside Landlock and the seccomp filter, with a supervisor beside it.
#![allow(unsafe_code)]

mod attributes;
mod call;
mod filter;
mod names;
mod open;
mod processes;
mod resolve;
mod ruleset;
mod sockets;
mod supervisor;
mod syscalls;
mod view;
mod zones;

use std::cell::Cell;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use anyhow::Context;
use anyy_policy::Access;
use parking_lot::Mutex;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, geteuid, getpid, pidfd_getfd, pidfd_open};
use rustix::thread::{CapabilitySet, CapabilitySets};

use self::call::Listener;
use self::filter::Filter;
use self::ruleset::Ruleset;
use self::supervisor::Supervisor;
use self::view::View;
use super::{BeforeChange, Bounds, Findings, Mechanism, Mode, Need};
use crate::spawn::tree::Tag;
use crate::spawn::{Child, Command};

/// From this version on, Landlock keeps signals inside the confinement.
const SCOPES_SIGNALS: u32 = 6;

pub(super) fn detect() -> Mechanism {
    let none = |reason: &str| Mechanism::None { reason: reason.into() };
    let Some(version) = ruleset::kernel_version() else { return none("the kernel has no Landlock") };
    // A filter binds only the thread that installs it. This fails under another supervisor, as in LXD or WSL.
    let listens = std::thread::spawn(|| {
        rustix::thread::set_no_new_privs(true)?;
        Filter::allowing_all().install().map(drop)
    });
    if !matches!(listens.join(), Ok(Ok(()))) {
        return none("seccomp user notification is not available");
    }
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if yama.trim() == "3" || (yama.trim() == "2" && !geteuid().is_root()) {
        return none("kernel.yama.ptrace_scope forbids looking at a command's system calls");
    }
    if !Tag::supported() || !std::path::Path::new("/proc/self/fd").exists() {
        return none("it needs /proc, and no hard limit on file locks");
    }
    let sockets = pidfd_open(getpid(), PidfdFlags::empty())
        .and_then(|own| pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty()))
        .is_ok();
    Mechanism::Landlock { version, sockets }
}

pub(super) fn start(
    command: Command,
    bounds: &Arc<Bounds>,
    mode: Mode<'_>,
    version: u32,
    before_change: Option<BeforeChange>,
) -> anyhow::Result<(Child, Watch)> {
    let (view, ruleset) = match mode {
        // The view's root gets a rule of its own, so this ruleset serves only once.
        Mode::Rehearse(stage) => (Some(View::new(stage, &bounds.workspace)?), Ruleset::build(bounds, version)),
        _ => (None, Ruleset::cached(bounds, version)),
    };
    let ruleset = ruleset.context("cannot set up Landlock")?;
    let writes = matches!(mode, Mode::Run(access) if access > Access::Read);
    let reads_too = matches!(mode, Mode::Run(access) if writes && ruleset.may_miss_new_files(bounds, access));
    let scoped = version >= SCOPES_SIGNALS;
    let filter = Filter::get(scoped, reads_too);
    let stop = eventfd(0, EventfdFlags::CLOEXEC)?;

    let listener = Cell::new(None);
    let confine = || -> io::Result<()> {
        if let Some(view) = &view {
            ruleset.allow_reading(&view.enter()?)?;
        }
        if writes {
            // Yama lets the supervisor look only at its descendants, which an orphan must therefore remain.
            rustix::process::set_child_subreaper(Some(getpid()))?;
        }
        rustix::thread::set_no_new_privs(true)?;
        // Root keeps its right to read other users' files, and nothing else.
        let kept = rustix::thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
        rustix::thread::set_capabilities(None, sets)?;
        ruleset.enforce()?;
        listener.set(Some(filter.install()?));
        Ok(())
    };
    let child = command.spawn_after(Some(&confine))?;
    let listener = Listener::new(listener.take().context("the command ended before it was confined")?);

    let supervisor = Supervisor::new(bounds.clone(), ruleset, mode, child.tag(), scoped, before_change);
    let shared = Arc::new(Shared { listener: Arc::new(listener), stop, supervisor: Mutex::new(Some(supervisor)) });
    let watch = Watch(shared.clone());
    tokio::task::spawn_blocking(move || shared.serve());
    Ok((child, watch))
}

struct Shared {
    listener: Arc<Listener>,
    stop: OwnedFd,
    /// Locked for the whole of each call, and `None` once closed.
    supervisor: Mutex<Option<Supervisor>>,
}

impl Shared {
    /// Answers the command's calls until it has no process left, or is stopped.
    fn serve(&self) {
        loop {
            let mut fds = [PollFd::new(&*self.listener, PollFlags::IN), PollFd::new(&self.stop, PollFlags::IN)];
            if rustix::io::retry_on_intr(|| poll(&mut fds, None)).is_err() || !fds[0].revents().contains(PollFlags::IN)
            {
                return;
            }
            // This fails when the caller was killed or interrupted in the meantime.
            let Ok(call) = self.listener.receive() else { continue };
            match self.supervisor.lock().as_mut() {
                Some(supervisor) => supervisor.answer(call),
                None => return,
            }
        }
    }
}

/// The handle to a command's supervisor, which ends when this is dropped.
pub(super) struct Watch(Arc<Shared>);

impl Watch {
    pub(super) fn lacked(&self) -> Option<Need> {
        self.0.supervisor.try_lock()?.as_ref()?.findings.lacked.clone()
    }

    /// Whether no process is left under the filter.
    pub(super) fn is_deserted(&self) -> bool {
        let mut fds = [PollFd::new(&*self.0.listener, PollFlags::empty())];
        poll(&mut fds, Some(&Timespec::default())).is_ok() && fds[0].revents().contains(PollFlags::HUP)
    }

    pub(super) async fn close(self) -> Findings {
        let idle = self.0.supervisor.try_lock().map(|mut supervisor| supervisor.take());
        let supervisor = match idle {
            Some(supervisor) => supervisor,
            // It is in the middle of a call, which may be waiting for a checkpoint.
            None => tokio::task::spawn_blocking(move || self.0.supervisor.lock().take()).await.ok().flatten(),
        };
        supervisor.map(|supervisor| supervisor.findings).unwrap_or_default()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = rustix::io::write(&self.0.stop, &1u64.to_ne_bytes());
    }
}

/// The result of a raw system call.
fn checked(result: impl Into<i64>) -> rustix::io::Result<i64> {
    match result.into() {
        ..0 => Err(errno(&io::Error::last_os_error())),
        value => Ok(value),
    }
}

fn errno(error: &io::Error) -> rustix::io::Errno {
    rustix::io::Errno::from_io_error(error).unwrap_or(rustix::io::Errno::IO)
}
