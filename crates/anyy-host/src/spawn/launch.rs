//! Creating the process.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::process::Pid;

use super::Environment;
use super::tree::Tag;

/// A step that the new process takes before it changes directory and becomes the program. Linux only.
///
/// It runs in the parent's memory and with the parent's table of open files, while the calling thread is suspended and
/// the others run on. So it may make system calls and store into atomics, but must not allocate, lock or panic. A
/// descriptor that it leaves open belongs to the parent afterwards.
pub(crate) type Prelude<'a> = &'a dyn Fn() -> io::Result<()>;

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) struct Process<'a> {
    pub path: &'a Path,
    pub args: &'a [OsString],
    pub environment: &'a Environment,
    pub directory: Option<&'a Path>,
    pub stdio: [OwnedFd; 3],
    pub tag: Option<Tag>,
    pub prelude: Option<Prelude<'a>>,
}

#[cfg(not(target_os = "linux"))]
pub(super) fn launch(process: Process<'_>) -> io::Result<Pid> {
    use std::os::unix::process::CommandExt;

    let [stdin, stdout, stderr] = process.stdio;
    let mut command = std::process::Command::new(process.path);
    command.args(process.args).env_clear().envs(process.environment.iter()).stdin(stdin).stdout(stdout).stderr(stderr);
    if let Some(directory) = process.directory {
        command.current_dir(directory);
    }
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    Ok(Pid::from_child(&command.spawn()?))
}

/// Works as `posix_spawn` does, which has no place for a prelude. The standard library's `pre_exec` has, but forks,
/// and copying the gateway's page tables would cost more than the rest of a short command.
#[cfg(target_os = "linux")]
pub(super) fn launch(process: Process<'_>) -> io::Result<Pid> {
    use std::ffi::{CString, c_char, c_int, c_void};
    use std::mem::MaybeUninit;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::ptr::{null, null_mut};

    const STACK_BYTES: usize = 128 << 10;

    extern "C" fn enter(body: *mut c_void) -> c_int {
        // SAFETY: `body` is the closure below, which lives until the suspended parent resumes.
        unsafe { (*body.cast::<&mut dyn FnMut()>())() };
        127
    }
    fn pointers(strings: &[CString]) -> Vec<*const c_char> {
        strings.iter().map(|string| string.as_ptr()).chain([null()]).collect()
    }
    fn check(result: c_int) -> io::Result<()> {
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    let words = [process.path.as_os_str()].into_iter().chain(process.args.iter().map(OsString::as_os_str));
    let words = words.map(|word| CString::new(word.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    let variables = process.environment.iter().map(|(name, value)| CString::new(format!("{name}={value}")));
    let variables = variables.collect::<Result<Vec<_>, _>>()?;
    let directory = process.directory.map(|path| CString::new(path.as_os_str().as_bytes())).transpose()?;
    let (argv, envp) = (pointers(&words), pointers(&variables));

    // SAFETY: only system calls, on memory that was prepared above.
    let become_program = || unsafe {
        // The parent's handlers must not run here, and what it ignores (SIGPIPE) the program should not.
        for signal in 1..libc::SIGRTMIN() {
            libc::signal(signal, libc::SIG_DFL);
        }
        rustix::process::setsid()?;
        Tag::put_on_self(process.tag);
        if let Some(prelude) = process.prelude {
            prelude()?;
        }
        // Takes a private copy of the table of open files, and lets none but the standard streams through. Kernels
        // before 5.11 cannot; they run no prelude, so their table is private already.
        let flags = libc::CLOSE_RANGE_UNSHARE | libc::CLOSE_RANGE_CLOEXEC;
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, flags) < 0 && process.prelude.is_some() {
            return Err(io::Error::last_os_error());
        }
        for (number, fd) in (0..).zip(&process.stdio) {
            check(libc::dup2(fd.as_raw_fd(), number))?;
        }
        if let Some(directory) = &directory {
            check(libc::chdir(directory.as_ptr()))?;
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), null_mut());
        check(libc::execve(argv[0], argv.as_ptr(), envp.as_ptr()))
    };
    let mut failure = None;
    let mut body: &mut dyn FnMut() = &mut || failure = become_program().err();

    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    let share_files = if process.prelude.is_some() { libc::CLONE_FILES } else { 0 };
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD | share_files;
    // SAFETY: with CLONE_VFORK this thread sleeps until the child has exec'd or exited, so the stack and everything
    // that `body` borrows outlive its use. Signals stay blocked until the child has reset their handlers.
    let pid = unsafe {
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let pid = libc::clone(enter, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut body).cast());
        let pid = check(pid).map(|()| Pid::from_raw_unchecked(pid));
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
        pid
    }?;
    match failure {
        None => Ok(pid),
        Some(failure) => {
            rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::empty()))?;
            Err(failure)
        }
    }
}
