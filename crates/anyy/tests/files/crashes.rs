//! Killing the gateway at each point of an apply. Only debug builds have the crash points.
#![cfg(debug_assertions)]

use std::fs;

use anyy_testkit::Agent;
use serde_json::json;

use crate::{add_skill, chmod, manifest, tree};

/// Plans an install that deletes, edits in place, replaces, changes a mode, and creates in a new directory.
fn plan(agent: &Agent) {
    let old = add_skill(agent, "tidy", "").with_file_name("");
    for (name, content) in [("gone.md", "gone"), ("linked.md", "a long first version"), ("run.sh", "echo")] {
        agent.write(old.join(name), content);
    }
    fs::hard_link(old.join("linked.md"), agent.profile().join("skills/twin")).unwrap();
    agent.write("tidy/SKILL.md", manifest("tidy", "license: MIT\n"));
    agent.write("tidy/linked.md", "second");
    agent.write("tidy/new/file.md", "new");
    chmod(&agent.write("tidy/run.sh", "echo"), 0o755);
    agent.call("skill_manage", json!({"action": "install", "file": "tidy"})).expect("change_plan_created");
}

/// The skills with their modes and content, by paths that are the same for every agent.
fn state(agent: &Agent) -> String {
    format!("{:?}", tree(&agent.profile().join("skills"))).replace(agent.root().to_str().unwrap(), "")
}

fn plans(agent: &Agent) -> usize {
    agent.rpc("plans.list", json!({}))["plans"].as_array().unwrap().len()
}

/// Runs `command` with a gateway that dies at `point`. Returns whether it did.
fn crash(agent: &Agent, point: usize, command: &[&str]) -> bool {
    agent.stop_gateway();
    agent.set_env("ANYY_CRASH_AT", &point.to_string());
    let died = agent.cli(command).code != 0;
    agent.set_env("ANYY_CRASH_AT", "");
    died
}

/// `command` must leave all of its change, and a record of it, or neither.
fn all_or_none(prepare: fn(&Agent), command: &[&str]) {
    let whole = Agent::new("");
    prepare(&whole);
    let before = (plans(&whole), state(&whole));
    whole.ok(command);
    let after = (plans(&whole), state(&whole));
    assert_ne!(before.1, after.1);

    let mut completed = Vec::new();
    for point in 1.. {
        let agent = Agent::new("");
        prepare(&agent);
        if !crash(&agent, point, command) {
            break;
        }
        let found = (plans(&agent), state(&agent));
        assert!(found == before || found == after, "at point {point}: {found:?}");
        completed.push(found == after);
    }
    assert!(completed.len() > 10 && completed.is_sorted() && completed.contains(&true), "{completed:?}");
}

#[test]
fn an_interrupted_apply_leaves_all_or_none() {
    all_or_none(plan, &["approvals", "approve"]);
}

#[test]
fn an_interrupted_undo_leaves_all_or_none() {
    let apply = |agent: &Agent| {
        plan(agent);
        agent.approve(&[]).expect(0);
    };
    all_or_none(apply, &["undo"]);
}
