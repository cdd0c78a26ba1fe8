//! Waiting by the wall clock, which goes on while the machine sleeps.

use std::io;
use std::time::SystemTime;

/// Returns at `time` at the latest, and may return earlier.
#[cfg(target_os = "linux")]
pub async fn wait_until(time: SystemTime) -> io::Result<()> {
    use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
    use tokio::io::{Interest, unix::AsyncFd};
    let timer = rustix::time::timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).map_err(io::Error::other)?;
    let once =
        Itimerspec { it_interval: Timespec::default(), it_value: since_epoch.try_into().map_err(io::Error::other)? };
    rustix::time::timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME, &once)?;
    // SAFETY: an `OwnedFd` stays open, and the same, until the `AsyncFd` drops it.
    #[allow(unsafe_code)]
    let timer = unsafe { AsyncFd::register_with_interest(timer, Interest::READABLE) }?;
    timer.readable().await.map(drop)
}

/// Returns within a minute, because ordinary timers stand still while the machine sleeps.
#[cfg(not(target_os = "linux"))]
pub async fn wait_until(time: SystemTime) -> io::Result<()> {
    let left = time.duration_since(SystemTime::now()).unwrap_or_default();
    tokio::time::sleep(left.min(std::time::Duration::from_mins(1))).await;
    Ok(())
}
