//! Recognising every process that descends from a child.
//!
//! A descendant can leave its process group and its session, lose its parent and clear its environment, but it keeps
//! its resource limits. Linux has one that it has not enforced since 2.4, `RLIMIT_LOCKS`, so each child gets a unique
//! number there. Other systems have only the process group.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Pid, Signal, kill_process};

/// A tag ends in this many decimal digits that count children. The digits before them identify this process.
pub(super) const COUNTER_DIGITS: u32 = 9;

/// The leading digits of all this process's tags.
pub(super) static FAMILY: LazyLock<u64> = LazyLock::new(|| {
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
    1_000_000_000 + random % 8_000_000_000
});

/// The mark that a child and all its descendants carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tag(u64);

impl Tag {
    pub(super) fn fresh() -> Self {
        static COUNTER: AtomicU64 = AtomicU64::new(0);
        let range = 10u64.pow(COUNTER_DIGITS);
        Self(*FAMILY * range + COUNTER.fetch_add(1, Ordering::Relaxed) % range)
    }

    /// Sends `signal` to each process with this tag, and returns those it reached.
    pub(crate) fn signal(self, signal: Signal) -> Vec<Pid> {
        self.members().into_iter().filter(|&pid| kill_process(pid, signal).is_ok()).collect()
    }

    /// Kills each process with this tag, and returns how many there were.
    pub(crate) fn kill(self) -> usize {
        let mut killed = std::collections::HashSet::new();
        loop {
            // A process may fork between being listed and being killed, so look until nothing new turns up.
            let before = killed.len();
            killed.extend(self.signal(Signal::KILL));
            if killed.len() == before {
                return before;
            }
        }
    }
}

#[cfg(target_os = "linux")]
impl Tag {
    /// Whether tags work here: a hard limit would leave no room for them.
    pub(crate) fn supported() -> bool {
        rustix::process::getrlimit(rustix::process::Resource::Locks).maximum.is_none()
    }

    /// Marks the calling process, or with `None` clears an inherited mark. Makes one system call.
    pub(super) fn put_on_self(tag: Option<Self>) {
        let limit = rustix::process::Rlimit { current: tag.map(|tag| tag.0), maximum: None };
        // This fails only where `supported` is false, and there the process group serves.
        let _ = rustix::process::setrlimit(rustix::process::Resource::Locks, limit);
    }

    /// Whether the process or thread `pid` carries this tag.
    #[allow(unsafe_code)]
    pub(crate) fn is_on(self, pid: Pid) -> bool {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the kernel only writes `limit`. (rustix cannot read another process's limit without setting it.)
        let result = unsafe { libc::prlimit64(pid.as_raw_pid(), libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) };
        result == 0 && limit.rlim_cur == self.0
    }

    pub(crate) fn members(self) -> Vec<Pid> {
        let Ok(entries) = std::fs::read_dir("/proc") else { return Vec::new() };
        entries
            .filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?))
            .filter(|&pid| self.is_on(pid))
            .collect()
    }
}

#[cfg(not(target_os = "linux"))]
impl Tag {
    pub(crate) fn supported() -> bool {
        false
    }

    pub(crate) fn members(self) -> Vec<Pid> {
        Vec::new()
    }
}
