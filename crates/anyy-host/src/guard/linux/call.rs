//! One system call that waits for the supervisor's answer.

use std::ffi::{CString, c_void};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::checked;

/// The smallest page. A read that stays inside one either succeeds or fails whole.
const PAGE: u64 = 4096;

/// How a call ends, if not with an error.
pub(super) enum Reply {
    /// It returns this, without the kernel running it.
    Value(i64),
    /// The kernel runs it. The caller can change its memory until then, so this is safe only where the decision rests
    /// on registers alone, or where Landlock has the last word.
    Continue,
    /// The answer may take long, and is worked out on a thread of its own.
    Later(Box<dyn FnOnce(&Call) -> Outcome + Send>),
}

pub(super) type Outcome = Result<Reply>;

pub(super) const DONE: Reply = Reply::Value(0);

/// Where a confined command's calls arrive.
pub(super) struct Listener(OwnedFd);

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Listener {
    pub(super) fn new(fd: OwnedFd) -> Self {
        const SYNC_WAKE_UP: u64 = 1;
        // From Linux 6.6, the caller and the supervisor can hand one processor back and forth.
        // SAFETY: this request takes its argument by value.
        unsafe { libc::ioctl(fd.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self(fd)
    }

    pub(super) fn receive(self: &Arc<Self>) -> Result<Call> {
        // SAFETY: the structure is all integers, and the kernel wants it zeroed.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice)?;
        let thread = Pid::from_raw(notice.pid as i32).ok_or(Errno::SRCH)?;
        let libc::seccomp_data { nr, arch, args, .. } = notice.data;
        Ok(Call { listener: self.clone(), id: notice.id, thread, abi: arch, number: nr.into(), args })
    }

    fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<i64> {
        // SAFETY: each use in this file pairs a request with the structure that it takes.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) })
    }
}

pub(super) struct Call {
    listener: Arc<Listener>,
    id: u64,
    pub thread: Pid,
    pub abi: u32,
    pub number: i64,
    pub args: [u64; 6],
}

impl Call {
    /// An argument that the kernel takes as an `int`.
    pub(super) fn int(&self, index: usize) -> i32 {
        self.args[index] as i32
    }

    /// A copy of the caller's memory. Fails with `EPERM` if the caller has made itself unreadable.
    pub(super) fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let remote = libc::iovec { iov_base: address as *mut c_void, iov_len: length };
        // SAFETY: the kernel writes at most `length` bytes, into `bytes`.
        let read = unsafe { libc::process_vm_readv(self.thread.as_raw_pid(), &local, 1, &remote, 1, 0) };
        if checked(read as i64)? == length as i64 { Ok(bytes) } else { Err(Errno::FAULT) }
    }

    /// A copy of a string of at most `PATH_MAX` bytes.
    pub(super) fn string(&self, address: u64) -> Result<CString> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let at = address.wrapping_add(text.len() as u64);
            text.extend(self.bytes(at, (PAGE - at % PAGE).min(512) as usize)?);
            if let Ok(string) = std::ffi::CStr::from_bytes_until_nul(&text) {
                return Ok(string.into());
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// Writes a result into the caller's memory.
    pub(super) fn store(&self, address: u64, bytes: &[u8]) -> Result<()> {
        if !self.is_waiting() {
            return Err(Errno::SRCH);
        }
        let local = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: address as *mut c_void, iov_len: bytes.len() };
        // SAFETY: the kernel only reads `bytes`.
        checked(unsafe { libc::process_vm_writev(self.thread.as_raw_pid(), &local, 1, &remote, 1, 0) } as i64).map(drop)
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.listener.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.id }).is_ok()
    }

    /// One of the caller's files under `/proc`.
    pub(super) fn proc_file(&self, name: &str) -> String {
        let bytes = std::fs::read(format!("/proc/{}/{name}", self.thread.as_raw_pid())).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The permissions that the caller's new files do not get.
    pub(super) fn umask(&self) -> u32 {
        umask_in(&self.proc_file("status"))
    }

    /// Our own descriptor for one of the caller's open files.
    pub(super) fn borrow(&self, fd: i32) -> Result<OwnedFd> {
        let process = field(&self.proc_file("status"), "Tgid:").and_then(|pid| Pid::from_raw(pid.parse().ok()?));
        let process = pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        pidfd_getfd(process, fd, PidfdGetfdFlags::empty())
    }

    /// Gives the caller an open file, and returns its number there.
    ///
    /// Ours is closed before the caller goes on: a program that we still had open for writing could not be run.
    pub(super) fn give(&self, fd: OwnedFd, close_on_exec: bool) -> Result<i64> {
        let newfd_flags = if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
        let srcfd = fd.as_raw_fd() as u32;
        let mut request = libc::seccomp_notif_addfd { id: self.id, flags: 0, srcfd, newfd: 0, newfd_flags };
        rustix::io::retry_on_intr(|| self.listener.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request))
    }

    pub(super) fn reply(self, outcome: Outcome) {
        let (val, error, flags) = match outcome {
            Ok(Reply::Value(value)) => (value, 0, 0),
            Ok(Reply::Continue) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(errno) => (0, -errno.raw_os_error(), 0),
            Ok(Reply::Later(work)) => {
                let copy = Self { listener: self.listener.clone(), ..self };
                let answer = move || {
                    let outcome = work(&copy);
                    copy.reply(outcome);
                };
                if std::thread::Builder::new().name("anyy-guard".into()).spawn(answer).is_ok() {
                    return;
                }
                (0, -libc::EAGAIN, 0)
            }
        };
        let mut response = libc::seccomp_notif_resp { id: self.id, val, error, flags };
        // This fails only if the caller is gone.
        let _ = rustix::io::retry_on_intr(|| self.listener.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response));
    }
}

/// The value of a `Name: value` line in a file under `/proc`.
pub(super) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
}

/// The umask in the text of `/proc/PID/status`.
pub(super) fn umask_in(status: &str) -> u32 {
    field(status, "Umask:").and_then(|mask| u32::from_str_radix(mask, 8).ok()).unwrap_or(0o077)
}
