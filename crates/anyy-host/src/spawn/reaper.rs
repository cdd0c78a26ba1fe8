//! The process that ends our children if we die without doing so.
//!
//! A parent-death signal would not do: it reaches no grandchild, and it fires when the spawning *thread* ends. The
//! reaper is a shell that waits for the end of a pipe which only this process holds. It starts with the first child.

use std::fs::File;
use std::io::{self, Write};

use parking_lot::Mutex;
use rustix::process::Pid;

use super::tree::{COUNTER_DIGITS, FAMILY, Tag};
use super::{Command, DEFAULT_PATH, Daemon, Environment, Stdio};

/// Each input line replaces the list of process groups. `$1` matches the tags of our children.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
for round in 1 2 3 4 5 6 7 8; do
    pids=
    for file in $(printf '%s\n' /proc/[0-9]*/limits | xargs grep -lsE "^Max file locks +$1 "); do
        file=${file#/proc/}
        pids="$pids ${file%/limits}"
    done
    [ -n "$pids" ] || break
    kill -s KILL $pids
done
"#;

struct State {
    reaper: Option<(Daemon, File)>,
    groups: Vec<Pid>,
}

static STATE: Mutex<State> = Mutex::new(State { reaper: None, groups: Vec::new() });

/// Starts the reaper, or replaces one that has died.
pub(super) fn ensure_running() -> io::Result<()> {
    let mut state = STATE.lock();
    if state.reaper.as_mut().is_some_and(|(reaper, _)| matches!(reaper.try_wait(), Ok(None))) {
        return Ok(());
    }
    let path = format!("{DEFAULT_PATH}:{}", std::env::var("PATH").unwrap_or_default());
    let (pid, [pipe, ..]) = Command::new("/bin/sh", Environment::empty().with("PATH", path))
        .args(["-c", SCRIPT, "anyy-reaper", &format!("{}[0-9]{{{COUNTER_DIGITS}}}", *FAMILY)])
        .current_dir("/")
        .stdin(Stdio::Piped)
        .start(None, None)
        .map_err(io::Error::other)?;
    state.reaper = pipe.map(|pipe| (Daemon::new(pid), pipe.into()));
    Ok(())
}

/// Adds or removes a process group. Where tags work the reaper needs no list, and is never woken.
pub(super) fn watch(group: Pid, watched: bool) {
    if Tag::supported() {
        return;
    }
    let mut state = STATE.lock();
    state.groups.retain(|&other| other != group);
    state.groups.extend(watched.then_some(group));
    let line: String = state.groups.iter().map(|group| format!("{} ", group.as_raw_pid())).collect();
    if let Some((_, pipe)) = &mut state.reaper {
        // A dead reaper is replaced at the next spawn, and then gets the whole list.
        let _ = pipe.write_all(format!("{line}\n").as_bytes());
    }
}
