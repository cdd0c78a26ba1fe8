//! Every system call that can change something outside the calling process, and what becomes of it.
//!
//! The filter is compiled from this table, and the supervisor dispatches by it. A call that is not listed either
//! changes nothing, works only through a descriptor that was opened for writing, or is kept inside by Landlock.

use libc::{AT_FDCWD as CWD, AT_SYMLINK_NOFOLLOW as NOFOLLOW};
use rustix::io::Errno;

use super::attributes::Precision;
use super::attributes::Target::{self, Descriptor, Path};
use super::call::{Call, Outcome};
use super::supervisor::Supervisor;

/// `fchmodat2`, the last call that this table knows of. Later ones fail as they do on an older kernel.
pub(super) const NEWEST: i64 = 452;

const NAMESPACES: i32 = libc::CLONE_NEWNS
    | libc::CLONE_NEWUSER
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// When the filter hands a call to the supervisor. Otherwise the call goes ahead.
#[derive(Clone, Copy)]
pub(super) enum When {
    Always,
    /// Never: it fails as if the kernel lacked it, and programs use an older call.
    Missing,
    /// If the argument with this index has a flag for writing.
    Opening {
        flags: u32,
    },
    AnyBit {
        argument: u32,
        bits: u32,
    },
    NotNull {
        argument: u32,
    },
    /// An `ioctl` other than those for terminals and pipes. No terminal is within reach.
    NotForTerminals,
    /// If Landlock does not keep signals inside.
    Unscoped,
    /// Likewise, for an `fcntl` that directs signals to a process.
    UnscopedSettingOwner,
}

type Handler = fn(&mut Supervisor, &Call) -> Outcome;

fn always(handler: Handler) -> Option<(When, Handler)> {
    Some((When::Always, handler))
}

fn when(when: When, handler: Handler) -> Option<(When, Handler)> {
    Some((when, handler))
}

fn any_bit(argument: u32, bits: i32, handler: Handler) -> Option<(When, Handler)> {
    when(When::AnyBit { argument, bits: bits as u32 }, handler)
}

#[rustfmt::skip]
pub(super) fn find(number: i64) -> Option<(When, Handler)> {
    const RENAMEAT: i64 = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
    const KEXEC_FILE_LOAD: i64 = if cfg!(target_arch = "x86_64") { 320 } else { 294 };
    match number {
        libc::SYS_openat => when(When::Opening { flags: 2 }, |s, c| s.open(c, c.int(0), c.args[1], c.int(2), c.int(3))),
        libc::SYS_mkdirat => always(|s, c| s.make_directory(c, (c.int(0), c.args[1]), c.int(2))),
        libc::SYS_mknodat => always(|s, c| s.make_node(c, (c.int(0), c.args[1]), c.int(2))),
        libc::SYS_unlinkat => always(|s, c| s.remove(c, (c.int(0), c.args[1]), c.int(2))),
        RENAMEAT => always(|s, c| s.rename(c, (c.int(0), c.args[1]), (c.int(2), c.args[3]), 0)),
        libc::SYS_renameat2 => always(|s, c| s.rename(c, (c.int(0), c.args[1]), (c.int(2), c.args[3]), c.int(4))),
        libc::SYS_linkat => always(|s, c| s.link(c, (c.int(0), c.args[1]), (c.int(2), c.args[3]), c.int(4))),
        libc::SYS_symlinkat => always(|s, c| s.symlink(c, c.args[0], (c.int(1), c.args[2]))),

        libc::SYS_truncate => always(|s, c| s.truncate(c, Path(CWD, c.args[0], 0), c.args[1])),
        libc::SYS_fchmod => always(|s, c| s.set_mode(c, Descriptor(c.int(0)), c.int(1))),
        libc::SYS_fchmodat => always(|s, c| s.set_mode(c, Path(c.int(0), c.args[1], 0), c.int(2))),
        NEWEST => always(|s, c| s.set_mode(c, Path(c.int(0), c.args[1], c.int(3)), c.int(2))),
        libc::SYS_fchown => always(|s, c| s.set_owner(c, Descriptor(c.int(0)), c.int(1), c.int(2))),
        libc::SYS_fchownat => always(|s, c| s.set_owner(c, Path(c.int(0), c.args[1], c.int(4)), c.int(2), c.int(3))),
        libc::SYS_utimensat => always(|s, c| {
            s.set_times(c, Target::path_or_descriptor(c.int(0), c.args[1], c.int(3)), c.args[2], Precision::Nanoseconds)
        }),
        libc::SYS_setxattr => always(|s, c| s.set_attribute(c, Path(CWD, c.args[0], 0))),
        libc::SYS_lsetxattr => always(|s, c| s.set_attribute(c, Path(CWD, c.args[0], NOFOLLOW))),
        libc::SYS_fsetxattr => always(|s, c| s.set_attribute(c, Descriptor(c.int(0)))),
        libc::SYS_removexattr => always(|s, c| s.remove_attribute(c, Path(CWD, c.args[0], 0))),
        libc::SYS_lremovexattr => always(|s, c| s.remove_attribute(c, Path(CWD, c.args[0], NOFOLLOW))),
        libc::SYS_fremovexattr => always(|s, c| s.remove_attribute(c, Descriptor(c.int(0)))),
        libc::SYS_ioctl => when(When::NotForTerminals, Supervisor::ioctl),

        libc::SYS_socket => always(Supervisor::socket),
        libc::SYS_socketpair => always(Supervisor::socket_pair),
        libc::SYS_connect => always(Supervisor::connect),
        libc::SYS_bind => always(Supervisor::bind),
        libc::SYS_listen => always(Supervisor::listen),
        // TCP Fast Open connects as it sends.
        libc::SYS_sendto | libc::SYS_sendmmsg => any_bit(3, libc::MSG_FASTOPEN, |_, _| Err(Errno::OPNOTSUPP)),
        libc::SYS_sendmsg => any_bit(2, libc::MSG_FASTOPEN, |_, _| Err(Errno::OPNOTSUPP)),

        libc::SYS_kill => always(|s, c| s.kill(c.int(0), c.int(1))),
        libc::SYS_tkill | libc::SYS_rt_sigqueueinfo | libc::SYS_rt_tgsigqueueinfo => always(|s, c| s.affect("signal", c.int(0))),
        // Go sends these to its own threads all the time.
        libc::SYS_tgkill => when(When::Unscoped, |s, c| s.affect("signal", c.int(0))),
        libc::SYS_fcntl => when(When::UnscopedSettingOwner, |_, _| Err(Errno::PERM)),
        libc::SYS_pidfd_send_signal => always(Supervisor::signal_by_descriptor),
        libc::SYS_ptrace => always(Supervisor::trace),
        libc::SYS_setpriority => always(|s, c| s.set_priority(c, 0)),
        libc::SYS_ioprio_set => always(|s, c| s.set_priority(c, 1)),
        libc::SYS_sched_setparam | libc::SYS_sched_setscheduler | libc::SYS_sched_setaffinity | libc::SYS_sched_setattr => {
            always(|s, c| s.affect("change the scheduling of", c.int(0)))
        }
        libc::SYS_setrlimit => always(|s, c| s.set_limit(0, c.int(0))),
        libc::SYS_prlimit64 => when(When::NotNull { argument: 2 }, |s, c| s.set_limit(c.int(0), c.int(1))),
        libc::SYS_clone | libc::SYS_unshare => any_bit(0, NAMESPACES, |s, _| s.refuse("create a namespace")),
        // A supervisor of the command's own could wave calls through once ours is gone.
        libc::SYS_seccomp => any_bit(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32, |_, _| Err(Errno::BUSY)),

        libc::SYS_shmget | libc::SYS_shmat | libc::SYS_shmctl | libc::SYS_semget | libc::SYS_semop | libc::SYS_semtimedop
        | libc::SYS_semctl | libc::SYS_msgget | libc::SYS_msgsnd | libc::SYS_msgrcv | libc::SYS_msgctl | libc::SYS_mq_open
        | libc::SYS_mq_unlink => always(|s, _| s.refuse("use memory, semaphores or queues that other programs share")),

        libc::SYS_mount | libc::SYS_umount2 | libc::SYS_pivot_root | libc::SYS_chroot | libc::SYS_setns
        | libc::SYS_open_tree | libc::SYS_move_mount | libc::SYS_fsopen | libc::SYS_fsconfig | libc::SYS_fsmount
        | libc::SYS_fspick | libc::SYS_mount_setattr | libc::SYS_swapon | libc::SYS_swapoff | libc::SYS_reboot
        | libc::SYS_sethostname | libc::SYS_setdomainname | libc::SYS_settimeofday | libc::SYS_clock_settime
        | libc::SYS_acct | libc::SYS_init_module | libc::SYS_finit_module | libc::SYS_delete_module
        | libc::SYS_kexec_load | KEXEC_FILE_LOAD | libc::SYS_bpf | libc::SYS_perf_event_open => {
            always(|s, _| s.refuse("administer the system"))
        }

        // The first three keep their arguments in memory, and a ring would do its work unseen. Key rings hold secrets.
        libc::SYS_openat2 | libc::SYS_clone3 | libc::SYS_io_uring_setup | libc::SYS_io_uring_enter
        | libc::SYS_io_uring_register | libc::SYS_add_key | libc::SYS_request_key | libc::SYS_keyctl
        | libc::SYS_open_by_handle_at | libc::SYS_fanotify_init | libc::SYS_userfaultfd | libc::SYS_pidfd_getfd => {
            when(When::Missing, |_, _| Err(Errno::NOSYS))
        }
        _ => older(number),
    }
}

/// The forms without a starting directory, which later processors never got.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
fn older(number: i64) -> Option<(When, Handler)> {
    const CREATE: i32 = libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC;
    match number {
        libc::SYS_open => when(When::Opening { flags: 1 }, |s, c| s.open(c, CWD, c.args[0], c.int(1), c.int(2))),
        libc::SYS_creat => always(|s, c| s.open(c, CWD, c.args[0], CREATE, c.int(1))),
        libc::SYS_mkdir => always(|s, c| s.make_directory(c, (CWD, c.args[0]), c.int(1))),
        libc::SYS_mknod => always(|s, c| s.make_node(c, (CWD, c.args[0]), c.int(1))),
        libc::SYS_unlink => always(|s, c| s.remove(c, (CWD, c.args[0]), 0)),
        libc::SYS_rmdir => always(|s, c| s.remove(c, (CWD, c.args[0]), libc::AT_REMOVEDIR)),
        libc::SYS_rename => always(|s, c| s.rename(c, (CWD, c.args[0]), (CWD, c.args[1]), 0)),
        libc::SYS_link => always(|s, c| s.link(c, (CWD, c.args[0]), (CWD, c.args[1]), 0)),
        libc::SYS_symlink => always(|s, c| s.symlink(c, c.args[0], (CWD, c.args[1]))),
        libc::SYS_chmod => always(|s, c| s.set_mode(c, Path(CWD, c.args[0], 0), c.int(1))),
        libc::SYS_chown => always(|s, c| s.set_owner(c, Path(CWD, c.args[0], 0), c.int(1), c.int(2))),
        libc::SYS_lchown => always(|s, c| s.set_owner(c, Path(CWD, c.args[0], NOFOLLOW), c.int(1), c.int(2))),
        libc::SYS_utime => always(|s, c| s.set_times(c, Path(CWD, c.args[0], 0), c.args[1], Precision::Seconds)),
        libc::SYS_utimes => always(|s, c| s.set_times(c, Path(CWD, c.args[0], 0), c.args[1], Precision::Microseconds)),
        libc::SYS_futimesat => always(|s, c| {
            s.set_times(c, Target::path_or_descriptor(c.int(0), c.args[1], 0), c.args[2], Precision::Microseconds)
        }),
        _ => None,
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn older(_: i64) -> Option<(When, Handler)> {
    None
}
