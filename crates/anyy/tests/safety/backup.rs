//! `anyy backup` and `anyy restore`.

use std::os::unix::fs::PermissionsExt;

use anyy_testkit::{Agent, Gate, Step, assert_has, wait_until};
use serde_json::json;

#[test]
fn a_backup_of_a_running_gateway_restores_on_another_machine() {
    let (agent, never) = (Agent::new(""), Gate::new());
    agent.write(agent.profile().join(".env"), "KEY=a-secret-value\n");
    std::os::unix::fs::symlink(agent.write("dotfiles/SOUL.md", "Be brief."), agent.profile().join("SOUL.md")).unwrap();
    agent.write("notes.txt", "attached text");
    let session = agent.run(&["--attach", "notes.txt", "remember the milk"]).expect(0).session_id();
    agent.model().play([Step::text("late").after(&never)]);
    agent.rpc("turn.send", json!({"text": "still running"}));
    agent.model().wait_for(2);
    let backup = agent.ok(&["backup"]).trim().to_owned();
    assert_eq!(std::fs::metadata(&backup).unwrap().permissions().mode() & 0o777, 0o600);
    agent.call("read_file", json!({ "path": backup })).expect("needs_approval");

    let other = Agent::new("");
    other.call_ok("task_create", json!({"title": "made before the restore"}));
    assert_has(&other.ok(&["restore", &backup]), &["replaced-"]);
    other.configure("");
    wait_until("the turn that was running has ended", || other.rpc("gateway.status", json!({}))["turns"] == 0);
    assert!(other.model().requests().is_empty(), "work that was under way is not done again");
    assert_has(&other.ok(&["sessions", "show", &session]), &["remember the milk"]);
    assert!(!other.call_ok("task_list", json!({})).contains("made before"));
    assert_eq!(
        [".env", "SOUL.md"].map(|name| other.read(other.profile().join(name))),
        ["KEY=a-secret-value\n", "Be brief."]
    );
    assert!(!other.profile().join("SOUL.md").is_symlink());
    assert_eq!(std::fs::read_dir(other.profile().join("artifacts")).unwrap().count(), 1);
    other.ok(&["audit", "verify"]);
}

#[test]
fn an_applied_plan_can_be_undone_after_a_restore() {
    let agent = Agent::new("tool_governance: {rules: [{tool: write_file, decision: allow}]}");
    agent.write("a.txt", "old");
    agent.call_ok("write_file", json!({"path": "a.txt", "content": "new"}));
    agent.ok(&["backup", "../saved.tar.gz"]);
    assert_has(&agent.cli(&["backup", "../saved.tar.gz"]).expect(2).stderr, &["does not exist yet"]);
    agent.stop_gateway();
    std::fs::remove_dir_all(agent.profile()).unwrap();
    agent.ok(&["restore", "../saved.tar.gz"]);
    agent.ok(&["undo"]);
    assert_eq!(agent.read("a.txt"), "old");
}

#[test]
fn a_damaged_backup_changes_nothing() {
    let agent = Agent::new("");
    let whole = std::fs::read(agent.ok(&["backup"]).trim()).unwrap();
    agent.call_ok("task_create", json!({"title": "kept"}));
    let (gateway, mut flipped) = (agent.gateway_pid(), whole.clone());
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&whole[..whole.len() - 4], &flipped, b"not an archive", b""] {
        agent.write("damaged.tar.gz", damaged);
        assert_has(&agent.cli(&["restore", "damaged.tar.gz"]).expect(1).stderr, &["Nothing was changed"]);
    }
    assert_eq!(agent.gateway_pid(), gateway);
    assert_has(&agent.call_ok("task_list", json!({})), &["kept"]);
}

#[test]
fn a_file_that_grows_meanwhile_does_not_spoil_the_backup() {
    use std::io::Write;
    let agent = Agent::new("");
    let log = agent.write(agent.profile().join("workspace/log.txt"), "line\n".repeat(1_000_000));
    let mut log = std::fs::File::options().append(true).open(log).unwrap();
    let mut backup = agent.spawn(&["backup", "saved.tar.gz"]);
    while backup.try_wait().unwrap().is_none() {
        log.write_all(b"more\n").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    anyy_testkit::Ran::finish(backup).expect(0);
    agent.ok(&["restore", "saved.tar.gz"]);
    assert!(agent.read(agent.profile().join("workspace/log.txt")).len() >= 5_000_000);
}
