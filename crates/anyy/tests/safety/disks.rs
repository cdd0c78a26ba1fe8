//! A full disk and a read-only profile.

use std::process::Command;

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

/// A small file system of the test's own.
struct Disk(tempfile::TempDir);

impl Disk {
    fn new() -> Self {
        let disk = Self(tempfile::tempdir().unwrap());
        disk.mount(&["-t", "tmpfs", "-o", "size=8m", "tmpfs"]);
        disk
    }

    fn mount(&self, args: &[&str]) {
        assert!(Command::new("mount").args(args).arg(self.0.path()).status().unwrap().success());
    }

    fn fill(&self) -> std::path::PathBuf {
        let path = self.0.path().join("filler");
        std::fs::write(&path, vec![1; 9 << 20]).unwrap_err();
        path
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.0.path()).status();
    }
}

fn assert_whole(agent: &Agent) {
    agent.run(&["--continue", "and now?"]).expect(0);
    assert!(agent.model().last_request().contains("before the trouble"));
    agent.ok(&["audit", "verify"]);
    agent.stop_gateway();
    let db = rusqlite::Connection::open(agent.profile().join("state.db")).unwrap();
    assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_full_disk_gives_clear_errors_and_corrupts_nothing() {
    let disk = Disk::new();
    let agent = Agent::within(disk.0.path(), "");
    agent.write("a.txt", "old");
    agent.model().play([Step::call("write_file", json!({"path": "a.txt", "content": "new ".repeat(50_000)}))]);
    agent.run(&["before the trouble"]).expect(3);
    let filler = disk.fill();
    for args in [&["approvals", "approve"][..], &["run", "hello"], &["backup"]] {
        let said = agent.cli(args).expect(1).stderr;
        assert!(said.contains("disk is full") || said.contains("No space left"), "{said}");
    }
    agent.kill_gateway();
    let said = agent.cli(&["run", "hello"]).expect(1).stderr;
    assert!(said.contains("disk is full") || said.contains("No space left"), "{said}");
    assert_eq!(agent.read("a.txt"), "old");

    std::fs::remove_file(filler).unwrap();
    agent.approve(&[]).expect(0);
    assert_eq!(agent.read("a.txt").len(), 200_000);
    assert_whole(&agent);
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_disk_that_fills_during_a_call_does_not_run_it_again() {
    let disk = Disk::new();
    let agent = Agent::within(disk.0.path(), "tool_governance: {rules: [{tool: bash, decision: allow}]}");
    let command = "echo ran >> log; cat /dev/zero > filler";
    agent.model().play([Step::call("bash", json!({ "command": command }))]);
    assert_has(&agent.run(&["before the trouble"]).expect(1).text(), &["disk is full"]);
    std::fs::remove_file(agent.workspace().join("filler")).unwrap();
    assert_whole(&agent);
    assert_has(&agent.model().last_request().last_tool_result(), &["outcome unknown"]);
    assert_eq!(agent.read("log"), "ran\n");
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_read_only_profile_is_named_as_the_cause() {
    let disk = Disk::new();
    let agent = Agent::within(disk.0.path(), "");
    agent.run(&["before the trouble"]).expect(0);
    agent.stop_gateway();
    disk.mount(&["-o", "remount,ro"]);
    assert_has(&agent.cli(&["run", "hello"]).expect(1).stderr, &[".anyy", "Read-only file system"]);
    disk.mount(&["-o", "remount,rw"]);
    assert_whole(&agent);
}
