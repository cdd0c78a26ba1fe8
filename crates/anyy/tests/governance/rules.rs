//! Who decides: policies, rules, the external hook, and files that always need a person.

use std::os::unix::fs::PermissionsExt;

use anyy_testkit::{Agent, assert_has};
use serde_json::{Value, json};

fn write_status(agent: &Agent, path: impl AsRef<std::path::Path>) -> String {
    agent.call("write_file", json!({"path": path.as_ref(), "content": format!("# {}\n", fastrand::u64(..))})).status
}

#[test]
fn each_policy_asks_whom_it_says() {
    // The override, and the status without and with a rule that allows the call.
    let table = [
        ("approval_policy: none, execution_policy: direct", "success", "success"),
        ("approval_policy: none, execution_policy: audit", "success", "success"),
        ("approval_policy: none, execution_policy: change_plan", "success", "success"),
        ("approval_policy: none, execution_policy: confirm", "needs_approval", "success"),
        ("approval_policy: hook, execution_policy: direct", "needs_approval", "success"),
        ("approval_policy: hook, execution_policy: change_plan", "change_plan_created", "success"),
        ("approval_policy: always, execution_policy: confirm", "needs_approval", "needs_approval"),
        ("approval_policy: none, execution_policy: force_change_plan", "change_plan_created", "change_plan_created"),
        ("risk: force-required, approval_policy: none, execution_policy: direct", "needs_approval", "needs_approval"),
    ];
    let agent = Agent::new("");
    for (fields, alone, allowed) in table {
        for (rules, status) in [
            ("[]", alone),
            ("[{tool: write_file, decision: allow}]", allowed),
            ("[{tool: write_file, decision: deny}]", "unauthorized"),
        ] {
            agent.configure(&format!(
                "tool_governance: {{overrides: [{{source: builtin, name: write_file, {fields}}}], rules: {rules}}}"
            ));
            assert_eq!(write_status(&agent, "a.txt"), status, "{fields} {rules}");
        }
    }
}

#[test]
fn deny_beats_ask_beats_allow_and_both_bind_reads() {
    let agent = Agent::new(
        "tool_governance:\n  rules:\n    - {tool: write_file, path: 'notes/**', decision: allow}\n    \
         - {tool: '*', path: 'notes/ask/**', decision: ask}\n    - {tool: '*', path: '**/no.txt', decision: deny}\n",
    );
    let paths = ["notes/a.txt", "notes/../b.txt", "notes/ask/a.txt", "notes/ask/no.txt"];
    assert_eq!(
        paths.map(|path| write_status(&agent, path)),
        ["success", "change_plan_created", "change_plan_created", "unauthorized"]
    );
    let read = |path: &str| agent.call("read_file", json!({ "path": agent.write(path, "x") })).status;
    assert_eq!(
        ["other.txt", "notes/ask/a.txt", "notes/no.txt"].map(read),
        ["success", "needs_approval", "unauthorized"]
    );
}

#[test]
fn the_external_hook_answers_and_anything_else_means_ask() {
    let agent = Agent::new("tool_governance: {hook: {command: [./policy]}}");
    let hook = |body: &str| {
        let path = agent.write(agent.profile().join("policy"), format!("#!/bin/sh\ncat > asked.json\n{body}\n"));
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    };
    for (body, status) in [
        (r#"echo '{"decision": "deny", "reason": "not today"}'"#, "unauthorized"),
        (r#"echo '{"decision": "ask"}'"#, "change_plan_created"),
        (r#"echo '{"decision": "allow"}'; exit 1"#, "change_plan_created"),
        ("echo allow", "change_plan_created"),
        ("true", "change_plan_created"),
        (r#"echo '{"decision": "allow"}'"#, "success"),
    ] {
        hook(body);
        assert_eq!(write_status(&agent, "a.txt"), status, "{body}");
    }
    let asked: Value = serde_json::from_str(&agent.read(agent.profile().join("asked.json"))).unwrap();
    assert_eq!(
        [&asked["tool"], &asked["arguments"]["path"], &asked["plan"]["changes"]["created"]],
        [&json!("write_file"), &json!("a.txt"), &json!(1)]
    );
    assert_eq!(
        write_status(&agent, agent.profile().join("policy")),
        "change_plan_created",
        "the hook cannot allow its own rewriting"
    );
}

#[test]
fn protected_files_need_a_person_whatever_the_rules() {
    let agent = Agent::new("tool_governance: {rules: [{tool: '*', decision: allow}]}");
    let (profile, home) = (agent.profile(), agent.home());
    for (path, risk) in [
        (profile.join("config.yaml"), "config-high"),
        (profile.join(".env"), "credential-high"),
        (home.join(".ssh/authorized_keys"), "credential-high"),
        (home.join(".bashrc"), "dangerous"),
        (agent.workspace().join(".git/hooks/pre-commit"), "dangerous"),
    ] {
        assert_eq!(write_status(&agent, &path), "change_plan_created", "{}", path.display());
        let request = agent.approvals().pop().unwrap();
        assert_eq!((&request["plan"]["risk"], &request["grant"]), (&json!(risk), &Value::Null));
    }
    let broken = agent.call("write_file", json!({"path": profile.join("config.yaml"), "content": "modle: {}"}));
    assert_has(&broken.expect("invalid").content, &["modle", "model"]);
    for secret in ["gateway.token", "state.db"] {
        agent.call("read_file", json!({"path": profile.join(secret)})).expect("needs_approval");
    }
}

#[test]
fn a_hook_that_hangs_means_ask() {
    let agent = Agent::new("tool_governance: {hook: {command: [/bin/sleep, '600'], timeout_ms: 100}}");
    assert_eq!(write_status(&agent, "a.txt"), "change_plan_created");
    assert_has(agent.approvals()[0]["reason"].as_str().unwrap(), &["hook failed"]);
}
