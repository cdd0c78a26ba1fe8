//! What a command printed.

use std::process::Child;
use std::sync::mpsc;

use rustix::process::{Pid, Signal};
use serde::Deserialize;
use serde_json::Value;

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    /// -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A `tool_execution_end` event.
#[derive(Debug, Clone, Deserialize)]
pub struct ToolEnd {
    pub session_id: String,
    pub tool_call_id: String,
    pub tool_name: String,
    pub status: String,
    pub content: String,
    pub metadata: Value,
}

impl ToolEnd {
    #[track_caller]
    pub fn expect(self, status: &str) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }
}

impl Ran {
    /// Waits for a command, and kills one that hangs.
    pub fn finish(child: Child) -> Self {
        let (pid, (done, finished)) = (Pid::from_child(&child), mpsc::channel::<()>());
        std::thread::spawn(move || {
            if finished.recv_timeout(2 * super::PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                let _ = rustix::process::kill_process(pid, Signal::KILL);
            }
        });
        let output = child.wait_with_output().unwrap();
        drop(done);
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Stdout as one event a line.
    pub fn events(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
            .collect()
    }

    pub fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// Each call's end, in order.
    pub fn results(&self) -> Vec<ToolEnd> {
        self.events_of("tool_execution_end").into_iter().map(|event| serde_json::from_value(event).unwrap()).collect()
    }

    /// The status of each call's end.
    pub fn statuses(&self) -> Vec<String> {
        self.results().into_iter().map(|result| result.status).collect()
    }

    #[track_caller]
    pub fn last_result(&self) -> ToolEnd {
        self.results().pop().unwrap_or_else(|| panic!("no call ended: {self:#?}"))
    }

    /// The `turn_end` event, which must be the last.
    #[track_caller]
    pub fn end(&self) -> Value {
        self.events()
            .pop()
            .filter(|event| event["type"] == "turn_end")
            .unwrap_or_else(|| panic!("no turn_end: {self:#?}"))
    }

    /// The text of the `turn_end` event.
    #[track_caller]
    pub fn text(&self) -> String {
        self.end()["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn session_id(&self) -> String {
        self.end()["session_id"].as_str().unwrap().to_owned()
    }
}
