//! Stored data keeps opening.
//!
//! `fixtures/format-N.tar.gz` is a backup that the first version with format N wrote. It is never written again. The
//! one for a new format is made by running these tests with `ANYY_WRITE_FIXTURE=1`.

use std::path::{Path, PathBuf};

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

/// The fixtures' plans name their files by this path.
const WORKSPACE: &str = "/tmp/anyy-fixture";
const CLOCK: &str = "2027-01-01T12:00:00Z";

fn fixture(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/safety/fixtures/format-{format}.tar.gz"))
}

fn database(agent: &Agent) -> rusqlite::Connection {
    agent.stop_gateway();
    rusqlite::Connection::open(agent.profile().join("state.db")).unwrap()
}

fn current_format() -> u32 {
    let agent = Agent::new("");
    agent.gateway();
    database(&agent).pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

fn reset_workspace(text: &str) {
    let _ = std::fs::remove_dir_all(WORKSPACE);
    std::fs::create_dir(WORKSPACE).unwrap();
    std::fs::write(format!("{WORKSPACE}/a.txt"), text).unwrap();
    std::fs::set_permissions(format!("{WORKSPACE}/a.txt"), std::os::unix::fs::PermissionsExt::from_mode(0o644))
        .unwrap();
}

fn write_fixture(path: &Path) {
    let agent = Agent::new("");
    agent.set_env("ANYY_CLOCK", CLOCK);
    reset_workspace("old\n");
    agent
        .write(agent.profile().join("skills/tea/SKILL.md"), "---\nname: tea\ndescription: Brews tea\n---\nSteep it.\n");
    let artifact =
        agent.rpc("artifacts.add", json!({"name": "note.txt", "data": "YW4gYXR0YWNobWVudA=="}))["id"].clone();
    agent.model().play([
        Step::call("memory", json!({"action": "add", "content": "Likes 绿茶"})),
        Step::call("task_create", json!({"title": "Buy milk", "due": "2027-02-01"})),
        Step::call("delegate_task", json!({"goal": "Count"})),
        Step::text("Seven."),
        Step::call("write_file", json!({"path": "a.txt", "content": "new\n"})),
        Step::call("bash", json!({"command": "echo ran > log", "access": "network"})),
    ]);
    let end =
        agent.rpc("turn.run", json!({"text": "明天修改redis配置", "workspace": WORKSPACE, "attachments": [artifact]}));
    agent.approve(&[end["approvals"][0]["id"].as_str().unwrap(), "--workspace"]).expect(3);
    agent.ok(&[
        "cron",
        "add",
        "--schedule",
        "0 9 * * 1-5",
        "--timezone",
        "Europe/Berlin",
        "--kind",
        "reminder",
        "Stand up",
    ]);
    agent.ok(&["backup", path.to_str().unwrap()]);
}

#[test]
fn a_profile_of_each_format_opens_whole() {
    let current = current_format();
    if std::env::var_os("ANYY_WRITE_FIXTURE").is_some() {
        write_fixture(&fixture(current));
    }
    for format in 1..=current {
        let agent = Agent::new("");
        agent.set_env("ANYY_CLOCK", CLOCK);
        reset_workspace("new\n");
        agent.ok(&["restore", fixture(format).to_str().unwrap()]);
        agent.ok(&["config", "check"]);
        agent.configure("");
        for (args, text) in [
            (&["memory", "list"][..], "Likes 绿茶"),
            (&["tasks", "list"], "Buy milk"),
            (&["cron", "list", "--json"], "2027-01-04T09:00:00+01:00"),
            (&["skills", "list"], "Brews tea"),
            (&["grants"], WORKSPACE),
            (&["usage"], "2027-01-01"),
            (&["audit", "verify"], "intact"),
            (&["call", "session_search", r#"{"query": "配置"}"#], "redis"),
            (&["approvals", "show"], "echo ran > log"),
        ] {
            assert_has(&agent.ok(args), &[text]);
        }
        let plan = agent.rpc("plans.list", json!({}))["plans"][0]["id"].clone();
        agent.rpc("plans.undo", json!({ "id": plan }));
        let session = agent.approve(&[]).expect(0).session_id();
        assert_eq!(["a.txt", "log"].map(|name| agent.read(Path::new(WORKSPACE).join(name))), ["old\n", "ran\n"]);
        assert_has(&agent.model().last_request().raw, &["redis", "Seven.", "note.txt"]);
        assert_has(&agent.ok(&["call", "--session", &session, "artifact_list"]), &["note.txt"]);
    }
    std::fs::remove_dir_all(WORKSPACE).unwrap();
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let agent = Agent::new("");
    agent.run(&["hi"]).expect(0);
    database(&agent).pragma_update(None, "user_version", 999).unwrap();
    let content = || std::fs::read(agent.profile().join("state.db")).unwrap();
    let before = content();
    assert_has(&agent.cli(&["run", "hi"]).expect(1).stderr, &["format 999", "Upgrade Anyy"]);
    assert!(content() == before);
}

#[test]
fn a_file_that_is_no_database_is_refused_untouched() {
    let agent = Agent::new("");
    let path = agent.write(agent.profile().join("state.db"), "somebody's notes ".repeat(100));
    assert_has(&agent.cli(&["run", "hi"]).expect(1).stderr, &["state.db", "not a database"]);
    assert_eq!(agent.read(path), "somebody's notes ".repeat(100));
}
