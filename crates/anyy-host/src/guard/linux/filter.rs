//! The seccomp filter, compiled from the table of system calls.
//!
//! The program is a binary search on the call's number. The kernel runs it for every number when it is installed, so a
//! plain list would cost each command a tenth of a millisecond more.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::OnceLock;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
use rustix::io::Errno;

use super::checked;
use super::syscalls::{self, NEWEST, When};

/// The `AUDIT_ARCH_*` value of this processor's own system calls. Both are little-endian.
pub(super) const NATIVE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };

const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

/// A `sock_filter`: the operation, how far to jump if true and if false, and the operand.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
struct Instruction(u16, u8, u8, u32);

const ALLOW: Instruction = finish(libc::SECCOMP_RET_ALLOW);
const NOTIFY: Instruction = finish(libc::SECCOMP_RET_USER_NOTIF);

const fn finish(action: u32) -> Instruction {
    Instruction(BPF_RET as u16, 0, 0, action)
}

const fn fail(errno: i32) -> Instruction {
    finish(libc::SECCOMP_RET_ERRNO | errno as u32)
}

/// Loads a word of `seccomp_data`.
const fn load(offset: u32) -> Instruction {
    Instruction((BPF_LD | BPF_W | BPF_ABS) as u16, 0, 0, offset)
}

const fn low_half(argument: u32) -> Instruction {
    load(16 + 8 * argument)
}

const fn jump(test: u32, operand: u32, if_true: u8, if_false: u8) -> Instruction {
    Instruction((BPF_JMP | test) as u16, if_true, if_false, operand)
}

pub(super) struct Filter(Vec<Instruction>);

impl Filter {
    /// `scoped` says that Landlock keeps signals inside; `reads_too`, that the supervisor wants every `open`.
    pub(super) fn get(scoped: bool, reads_too: bool) -> &'static Self {
        static FILTERS: [OnceLock<Filter>; 4] = [const { OnceLock::new() }; 4];
        FILTERS[usize::from(scoped) * 2 + usize::from(reads_too)].get_or_init(|| Self::compile(scoped, reads_too))
    }

    pub(super) fn allowing_all() -> Self {
        Self(vec![ALLOW])
    }

    fn compile(scoped: bool, reads_too: bool) -> Self {
        let if_any = |argument, bits, then| vec![low_half(argument), jump(BPF_JSET, bits, 0, 1), then, ALLOW];
        let block = |when| match when {
            When::Always => vec![NOTIFY],
            When::Missing => vec![fail(libc::ENOSYS)],
            When::Opening { .. } if reads_too => vec![NOTIFY],
            When::Opening { flags } => if_any(flags, WRITING, NOTIFY),
            When::AnyBit { argument, bits } => if_any(argument, bits, NOTIFY),
            When::NotNull { argument } => {
                let high_half = load(20 + 8 * argument);
                vec![low_half(argument), jump(BPF_JEQ, 0, 0, 2), high_half, jump(BPF_JEQ, 0, 1, 0), NOTIFY, ALLOW]
            }
            When::NotForTerminals => {
                let kind = Instruction((BPF_ALU | BPF_AND) as u16, 0, 0, 0xFFFF_FF00);
                vec![low_half(1), kind, jump(BPF_JEQ, 0x5400, 1, 0), NOTIFY, ALLOW]
            }
            When::Unscoped | When::UnscopedSettingOwner if scoped => vec![ALLOW],
            When::Unscoped => vec![NOTIFY],
            When::UnscopedSettingOwner => {
                const F_SETOWN_EX: u32 = 15;
                let set_owner = jump(BPF_JEQ, libc::F_SETOWN as u32, 1, 0);
                vec![low_half(1), set_owner, jump(BPF_JEQ, F_SETOWN_EX, 0, 1), NOTIFY, ALLOW]
            }
        };
        // Runs of numbers that are treated alike, each with its first number.
        let mut runs: Vec<(u32, Vec<Instruction>)> = Vec::new();
        for number in 0..=NEWEST + 1 {
            let unlisted = if number > NEWEST { fail(libc::ENOSYS) } else { ALLOW };
            let code = syscalls::find(number).map_or_else(|| vec![unlisted], |(when, _)| block(when));
            if runs.last().is_none_or(|(_, last)| *last != code) {
                runs.push((number as u32, code));
            }
        }
        // Numbers mean something else in another ABI, so none of its calls is allowed.
        Self([&[load(4), jump(BPF_JEQ, NATIVE, 1, 0), NOTIFY, load(0)], &search(&runs)[..]].concat())
    }

    /// Binds the calling thread, and returns the descriptor on which its calls arrive. Allocates nothing.
    pub(super) fn install(&self) -> io::Result<OwnedFd> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut().cast() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: `program` points to `len` instructions, which the kernel copies.
        let install = |flags: libc::c_ulong| {
            checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
        };
        // With this flag, from Linux 5.19, a signal cannot restart a call that the supervisor is carrying out.
        let fd = match install(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            Err(Errno::INVAL) => install(flags),
            other => other,
        }?;
        // SAFETY: the kernel has just opened it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
    }
}

fn search(runs: &[(u32, Vec<Instruction>)]) -> Vec<Instruction> {
    if let [(_, only)] = runs {
        return only.clone();
    }
    let (below, above) = runs.split_at(runs.len() / 2);
    let first = search(below);
    let skip = u8::try_from(first.len()).expect("half of the table fits in one jump");
    [vec![jump(BPF_JGE, above[0].0, skip, 0)], first, search(above)].concat()
}
