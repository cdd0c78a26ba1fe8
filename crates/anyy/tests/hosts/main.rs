//! Other machines. A host here is a second process with a home and a workspace of its own.
#![cfg(target_os = "linux")]

mod governance;
mod kubernetes;
mod ssh;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyy_testkit::{Agent, Ran, ToolEnd, assert_has};
use serde_json::{Value, json};

/// A path under the host's home directory.
fn far(agent: &Agent, path: &str) -> PathBuf {
    agent.root().join("far").join(path)
}

/// Writes a program that runs `prelude` and then `anyy` as the host's user, and returns its path.
fn far_program(agent: &Agent, prelude: &str) -> PathBuf {
    fs::create_dir_all(far(agent, "project")).unwrap();
    let (home, anyy) = (far(agent, ""), Agent::binary());
    script(agent, "far-anyy", &format!("{prelude}\nexec env -i PATH=/usr/bin:/bin HOME={home:?} {anyy:?} \"$@\""))
}

fn script(agent: &Agent, name: &str, text: &str) -> PathBuf {
    let path = agent.write(agent.root().join("tools").join(name), format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// An agent with the host `far`, and `more` in its configuration.
fn with_host(more: &str) -> Agent {
    let agent = Agent::new("");
    let program = far_program(&agent, "printf 'Welcome!\\nNo newline after this.'");
    agent.configure(&format!("hosts: {{far: {{command: [{program:?}, host], workspace: ~/project}}}}\n{more}"));
    agent
}

fn call(agent: &Agent, tool: &str, arguments: Value) -> ToolEnd {
    agent.cli(&["call", "--json", "--host", "far", tool, &arguments.to_string()]).last_result()
}

#[test]
fn a_host_that_cannot_be_reached_says_why_and_nothing_runs_here_instead() {
    let agent = Agent::new("");
    for (host, reason) in [
        ("{command: [no-such-program]}", "was not found"),
        ("{command: [sh, -c, 'echo access denied >&2']}", "access denied"),
        ("{command: [sleep, '600'], connect_seconds: 1}", "no answer within 1 s"),
    ] {
        agent.configure(&format!(
            "hosts: {{far: {host}}}\ntool_governance: {{rules: [{{tool: write_file, decision: allow}}]}}\n"
        ));
        let end = call(&agent, "write_file", json!({"path": "made", "content": "x"})).expect("unavailable");
        assert_has(&end.content, &["cannot reach the host far", reason]);
    }
    assert!(!agent.exists("made"));
    assert_has(&agent.cli(&["run", "--host", "near", "hi"]).expect(2).stderr, &["no host `near`", "has far"]);
}

#[test]
fn a_missing_workspace_and_another_version_are_named() {
    let agent = with_host("");
    fs::remove_dir(far(&agent, "project")).unwrap();
    assert_has(&call(&agent, "read_file", json!({"path": "."})).expect("error").content, &["no directory", "project"]);
    let refused: Ran = agent.cli_with_input(&["host"], "{\"version\": \"0.0.0\"}\n").expect(1);
    assert_has(&refused.stderr, &["the gateway 0.0.0"]);
}

#[test]
fn a_bad_block_is_refused_with_its_key() {
    let agent = Agent::new("");
    for (host, fault) in [
        ("{}", "exactly one of"),
        ("{ssh: a, command: [b]}", "exactly one of"),
        ("{kubernetes: {}}", "no image"),
        ("{ssh: a, workspace: here}", "hosts.far.workspace"),
        ("{shh: a}", "`ssh`"),
    ] {
        agent.configure(&format!("hosts:\n  far: {host}\n"));
        let ran = agent.cli(&["config", "check"]).expect(2);
        assert_has(&(ran.stdout + &ran.stderr), &[fault]);
    }
}
