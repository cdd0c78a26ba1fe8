//! Handles to started processes.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, waitpid};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::signal::unix::{SignalKind, signal};

use super::reaper;
use super::tree::Tag;

/// A process that is left running when its handle is dropped.
#[derive(Debug)]
pub struct Daemon {
    pid: Pid,
    status: Option<ExitStatus>,
}

impl Daemon {
    pub(super) fn new(pid: Pid) -> Self {
        Self { pid, status: None }
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    /// How the process ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.status.is_none() {
            let ended = waitpid(Some(self.pid), WaitOptions::NOHANG)?;
            self.status = ended.map(|(_, status)| ExitStatus::from_raw(status.as_raw()));
        }
        Ok(self.status)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Ok(None) = self.try_wait() {
            // Someone has to collect the exit status, or the process would stay behind as a zombie.
            let pid = self.pid;
            let collect = move || rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
            let _ = std::thread::Builder::new().name("anyy-collect".into()).stack_size(64 << 10).spawn(collect);
        }
    }
}

/// A running program. Dropping it kills the program and everything that the program started.
#[derive(Debug)]
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    process: Daemon,
    tag: Tag,
    /// Set once nothing of the tree is left, after which its group id may belong to a stranger.
    gone: bool,
}

impl Child {
    pub(super) fn new(pid: Pid, tag: Tag) -> Self {
        reaper::watch(pid, true);
        Self { stdin: None, stdout: None, stderr: None, process: Daemon::new(pid), tag, gone: false }
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// How the program ended, if it has. Whatever it left running is then killed.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.process.try_wait()?;
        if status.is_some() {
            self.kill();
        }
        Ok(status)
    }

    /// Waits for the program to end, then kills whatever it left running. Cancel-safe.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.exit().await?;
        self.kill();
        Ok(status)
    }

    /// Asks the program and its descendants to end, and kills them if the program has not after `grace`.
    pub async fn terminate(&mut self, grace: Duration) -> io::Result<ExitStatus> {
        if !self.gone && self.tag.signal(Signal::TERM).is_empty() {
            let _ = kill_process_group(self.process.pid, Signal::TERM);
        }
        let _ = tokio::time::timeout(grace, self.exit()).await;
        self.kill();
        self.exit().await
    }

    /// Kills the program and all its descendants at once. Returns whether there was anything to kill.
    pub fn kill(&mut self) -> bool {
        if self.gone {
            return false;
        }
        let group = kill_process_group(self.process.pid, Signal::KILL).is_ok();
        let tagged = self.tag.kill() > 0;
        self.mark_gone();
        group || tagged
    }

    /// Waits for the program itself, leaving its descendants alone.
    pub(crate) async fn exit(&mut self) -> io::Result<ExitStatus> {
        let mut exits = signal(SignalKind::child())?;
        loop {
            if let Some(status) = self.process.try_wait()? {
                return Ok(status);
            }
            exits.recv().await;
        }
    }

    /// Whether any process of the tree is running.
    pub(crate) fn has_survivors(&self) -> bool {
        // An orphan that has ended is listed until the system collects it.
        let is_running = |pid: Pid| {
            let stat = std::fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).unwrap_or_default();
            stat.rsplit(|&byte| byte == b')').next().is_some_and(|rest| !rest.is_empty() && !rest.starts_with(b" Z"))
        };
        match () {
            () if self.gone => false,
            () if Tag::supported() => self.tag.members().into_iter().any(is_running),
            () => test_kill_process_group(self.process.pid).is_ok(),
        }
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn tag(&self) -> Tag {
        self.tag
    }

    /// Records that no process of the tree is left, which saves looking for them.
    pub(crate) fn mark_gone(&mut self) {
        self.gone = true;
        reaper::watch(self.process.pid, false);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}
