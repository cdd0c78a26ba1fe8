//! The audit log.

use anyy_testkit::{Agent, assert_has};
use serde_json::json;

fn some_history(agent: &Agent) {
    agent.call("read_file", json!({"path": agent.write("a.txt", "x")})).expect("success");
    agent.call_ok("task_create", json!({"title": "milk"}));
    agent.call("write_file", json!({"path": "b.txt", "content": "x"}));
    agent.approve(&[]).expect(0);
}

#[test]
fn changes_and_decisions_are_recorded_by_category_and_reads_are_not() {
    let agent = crate::overriding("name: task_create, audit_category: errands");
    some_history(&agent);
    let entries = agent.cli(&["audit", "list", "--json"]).json();
    let rows = entries
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| ["category", "event", "tool_name"].map(|field| entry[field].as_str().unwrap()).join(" "));
    let wanted = [
        "errands call task_create",
        "approval requested write_file",
        "approval approved write_file",
        "file call write_file",
    ];
    assert_eq!(rows.collect::<Vec<_>>(), wanted);
    assert_has(&agent.ok(&["audit", "list", "--category", "file"]), &["success", "owner"]);
}

#[test]
fn verify_finds_a_changed_or_removed_entry() {
    for tampering in ["UPDATE audit SET detail = '{}' WHERE seq = 2", "DELETE FROM audit WHERE seq = 2"] {
        let agent = Agent::new("");
        some_history(&agent);
        assert_has(&agent.ok(&["audit", "verify"]), &["intact", "Entries: 4"]);
        agent.stop_gateway();
        rusqlite::Connection::open(agent.profile().join("state.db")).unwrap().execute_batch(tampering).unwrap();
        assert_has(&agent.cli(&["audit", "verify"]).expect(1).stderr, &["broken at entry 2"]);
    }
}

#[test]
fn small_writes_ask_nobody_and_are_recorded() {
    let agent = Agent::new("");
    for (tool, arguments) in
        [("notify_user", json!({"text": "hi"})), ("memory", json!({"action": "add", "content": "x"}))]
    {
        agent.call_ok(tool, arguments);
        assert_eq!(agent.rpc("audit.list", json!({"limit": 1}))[0]["tool_name"], tool);
    }
}
