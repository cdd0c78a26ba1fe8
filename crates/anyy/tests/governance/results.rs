//! Timeouts, budgets, persisted output and masking.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyy_testkit::{Agent, Step, ToolEnd, assert_has, wait_until};
use serde_json::json;

use crate::overriding;

const SMALL: &str = "name: bash, output_budget: {visible_chars: 400, stored_chars: 2000}";

fn flood(agent: &Agent) -> (ToolEnd, PathBuf) {
    agent.write("big.txt", format!("FIRST\n{}MIDDLE\n{0}LAST\n", "汉字🙂\n".repeat(2000)));
    let end = agent.call("bash", json!({"command": "cat big.txt"})).expect("success");
    let path = end.metadata["persisted_output_path"].as_str().unwrap().into();
    (end, path)
}

#[test]
fn a_long_result_becomes_a_preview_and_a_private_file() {
    let agent = overriding(SMALL);
    let (end, path) = flood(&agent);
    assert!((300..=400).contains(&end.content.chars().count()), "{}", end.content);
    assert_has(&end.content, &["FIRST", "LAST", path.to_str().unwrap()]);
    assert_eq!(agent.read(&path).trim_end(), agent.read("big.txt").trim_end());
    assert_eq!(end.metadata["persisted_output_bytes"], path.metadata().unwrap().len());
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (path.parent(), mode(&path), mode(path.parent().unwrap())),
        (Some(&*agent.root().join("results")), 0o600, 0o700)
    );
    assert_has(&agent.call_ok("search_files", json!({"pattern": "MIDDLE", "path": path})), &["MIDDLE"]);
    assert_has(&agent.call_ok("read_file", json!({"path": path, "offset": 2000, "limit": 5})), &["MIDDLE"]);

    let stored = agent.rpc("audit.list", json!({"category": "terminal"}))[0]["detail"]["result"]
        .as_str()
        .unwrap()
        .chars()
        .count();
    assert!((1900..=2000).contains(&stored), "{stored}");
}

#[test]
fn the_results_directory_has_a_default_and_is_never_a_link() {
    let agent = overriding(SMALL);
    std::os::unix::fs::symlink(agent.workspace(), agent.root().join("results")).unwrap();
    assert!(flood(&agent).1.starts_with(agent.profile()));

    let path = flood(agent.set_env("ANYY_TOOL_RESULTS_DIR", "")).1;
    std::fs::remove_file(&path).unwrap();
    let is_ours = std::fs::read_dir("/tmp/anyy-results").is_ok();
    assert_eq!(
        path.parent().unwrap(),
        if is_ours { "/tmp/anyy-results".into() } else { agent.profile().join("results") }
    );
}

#[test]
fn old_results_and_artifacts_expire() {
    let agent = overriding(SMALL);
    agent.set_env("ANYY_CLOCK", &jiff::Timestamp::now().to_string());
    let (result, theirs) = (flood(&agent).1, agent.write(agent.root().join("results/notes.txt"), "not Anyy's"));
    let artifact =
        agent.rpc("artifacts.add", json!({"name": "a.txt", "data": "aGk="}))["path"].as_str().unwrap().to_owned();
    agent.rpc("clock.set", json!({"now": "2999-01-01T00:00:00Z"}));
    agent.run(&["hi"]).expect(0);
    wait_until("both have expired", || !result.exists() && !agent.exists(&artifact));
    assert!(theirs.exists());
}

#[test]
fn a_call_that_takes_too_long_times_out_and_the_turn_goes_on() {
    let agent = overriding("name: bash, timeout_ms: 300");
    agent.model().play([Step::call("bash", json!({"command": "sleep 600"}))]);
    assert_has(&agent.run(&["go"]).expect(0).last_result().expect("timeout").content, &["300 ms"]);
}

#[test]
fn a_command_that_fails_is_an_error_with_its_output_and_progress() {
    let agent = Agent::new("");
    agent.model().play([Step::call("bash", json!({"command": "echo working; sleep 2; exit 7"}))]);
    let ran = agent.run(&["go"]).expect(0);
    let (end, update) = (ran.last_result().expect("error"), &ran.events_of("tool_execution_update")[0]);
    assert_eq!(
        (&end.metadata["exit_code"], &update["tool_call_id"], &update["tool_name"]),
        (&json!(7), &json!(end.tool_call_id), &json!("bash"))
    );
    assert_has(&end.content, &["working"]);
}

#[test]
fn known_secrets_are_masked_everywhere() {
    let (agent, secret) = (overriding(SMALL), "sk-test-0123456789");
    agent.write(agent.profile().join(".env"), format!("MY_KEY={secret}\n"));
    agent.write("copy.txt", format!("{secret}\n").repeat(200));
    agent.model().play([Step::calls([
        ("read_file", json!({"path": "copy.txt"})),
        ("bash", json!({"command": "cat copy.txt"})),
    ])]);
    let ran = agent.run(&["go"]).expect(0);
    let persisted = agent.read(ran.last_result().metadata["persisted_output_path"].as_str().unwrap());
    for text in [&ran.stdout, &agent.model().last_request().raw, &agent.ok(&["audit", "list", "--json"]), &persisted] {
        assert!(text.contains("[masked:MY_KEY]") && !text.contains(secret), "{text}");
    }
}

#[test]
fn history_keeps_more_than_the_model_sees() {
    let agent = overriding(SMALL);
    agent.model().play([Step::call("bash", json!({"command": "seq 5000"}))]);
    agent.run(&["go"]).expect(0);
    agent.stop_gateway();
    let db = rusqlite::Connection::open(agent.profile().join("state.db")).unwrap();
    let stored: u32 =
        db.query_row("SELECT length(text) FROM messages WHERE role = 'tool'", [], |row| row.get(0)).unwrap();
    assert!((1900..=2000).contains(&stored), "{stored}");
    assert!(agent.model().last_request().last_tool_result().chars().count() <= 400);
}

#[test]
#[ignore = "needs root, to give a directory away"]
fn another_users_results_directory_is_left_alone() {
    let (agent, theirs) = (overriding(SMALL), tempfile::tempdir().unwrap());
    std::os::unix::fs::chown(theirs.path(), Some(65534), None).unwrap();
    agent.set_env("ANYY_TOOL_RESULTS_DIR", theirs.path().to_str().unwrap());
    assert!(flood(&agent).1.starts_with(agent.profile()));
    assert_eq!(theirs.path().read_dir().unwrap().count(), 0);
}
