//! A confined command may signal and tune its own processes, and no others.

use rustix::io::Errno;
use rustix::process::{Pid, getpgid, test_kill_process};

use super::call::{Call, DONE, Outcome, Reply, field};
use super::supervisor::Supervisor;

impl Supervisor {
    /// Lets a call through if `process`, where 0 means the caller, is one of the command's own.
    pub(super) fn affect(&mut self, verb: &str, process: i32) -> Outcome {
        match Pid::from_raw(process.max(0)) {
            Some(other) if !self.tag.is_on(other) => {
                // A process that is gone, or is another user's, is beyond full access too.
                test_kill_process(other)?;
                self.refuse(format!("{verb} process {process}"))
            }
            // A negative number is an error, which the kernel reports.
            _ => Ok(Reply::Continue),
        }
    }

    pub(super) fn kill(&mut self, process: i32, signal: i32) -> Outcome {
        match process {
            // Only asks whether it exists.
            1.. if signal == 0 => test_kill_process(Pid::from_raw(process).ok_or(Errno::SRCH)?).map(|()| DONE),
            0.. => self.affect("signal", process),
            -1 => self.refuse("signal all processes"),
            _ => {
                let group = Pid::from_raw(process.checked_neg().ok_or(Errno::SRCH)?).ok_or(Errno::SRCH)?;
                // A group lies within one session, and the command's sessions hold nobody else.
                if self.tag.is_on(group) || self.tag.members().into_iter().any(|own| getpgid(Some(own)) == Ok(group)) {
                    return Ok(Reply::Continue);
                }
                rustix::process::test_kill_process_group(group)?;
                self.refuse(format!("signal process group {}", group.as_raw_pid()))
            }
        }
    }

    pub(super) fn signal_by_descriptor(&mut self, call: &Call) -> Outcome {
        let about = call.proc_file(&format!("fdinfo/{}", call.int(0)));
        let reply = self.affect("signal", field(&about, "Pid:").and_then(|pid| pid.parse().ok()).unwrap_or(0))?;
        // The descriptor can be swapped before the kernel looks at it, so only Landlock makes this safe.
        if self.scoped { Ok(reply) } else { Err(Errno::NOSYS) }
    }

    /// `setpriority` and `ioprio_set`, whose first argument is `one_process` unless they mean a group or a user.
    pub(super) fn set_priority(&mut self, call: &Call, one_process: i32) -> Outcome {
        if call.int(0) != one_process {
            return self.refuse("change the priority of other processes");
        }
        self.affect("change the priority of", call.int(1))
    }

    pub(super) fn set_limit(&mut self, process: i32, resource: i32) -> Outcome {
        // This limit holds the tag by which the command's processes are known.
        if resource == libc::RLIMIT_LOCKS as i32 {
            return Err(Errno::PERM);
        }
        self.affect("change the limits of", process)
    }

    pub(super) fn trace(&mut self, call: &Call) -> Outcome {
        let attaches = [libc::PTRACE_ATTACH, libc::PTRACE_SEIZE].iter().any(|&request| call.args[0] == request as u64);
        if attaches { self.affect("trace", call.int(1)) } else { Ok(Reply::Continue) }
    }
}
