//! Child agents.

use anyy_testkit::model::Request;
use anyy_testkit::{Agent, Gate, Ran, Step, assert_has, wait_until};
use serde_json::json;

use crate::{read, send, wait_until_idle, write};

#[test]
fn a_child_has_a_fresh_context_and_its_answer_is_the_result() {
    let agent = Agent::new("");
    agent.model().play([
        Step::call("delegate_task", json!({"goal": "count"})),
        Step::text("seven"),
        Step::text("It is seven."),
    ]);
    let ran = agent.run(&["a private remark"]).expect(0);
    assert_eq!((ran.last_result().expect("success").content, ran.text()), ("seven".into(), "It is seven.".into()));
    let child = &agent.model().requests()[1];
    assert_has(&child.last_user_text(), &["count"]);
    assert!(!child.contains("private remark"));
}

/// Scripts each session by how its first message starts, and by how many replies it has had.
fn script(agent: &Agent, sessions: Vec<(&'static str, Vec<Step>)>) {
    agent.model().respond_with(move |request| {
        let steps =
            sessions.iter().find(|(start, _)| request.user_texts()[0].starts_with(start)).map(|(_, steps)| steps);
        let replies = request.messages().iter().filter(|message| message["role"] == "assistant").count();
        steps.and_then(|steps| steps.get(replies)).cloned().unwrap_or_else(|| Step::text("Done."))
    });
}

fn requests_of(agent: &Agent, start: &str) -> Vec<Request> {
    agent.model().requests().into_iter().filter(|request| request.user_texts()[0].starts_with(start)).collect()
}

fn delegate(goals: &[&str]) -> Step {
    Step::call("delegate_task", json!({ "goals": goals }))
}

fn start(goal: &str) -> Step {
    Step::call("background_job", json!({"action": "start", "goal": goal}))
}

#[test]
fn children_run_together_and_results_keep_their_order() {
    let (agent, gate) = (Agent::new(""), Gate::new());
    let fails = Step::error(400, "no thanks").after(&gate);
    script(
        &agent,
        vec![
            ("go", vec![delegate(&["one", "two", "three"])]),
            ("one", vec![Step::text("first").after(&gate)]),
            ("two", vec![fails]),
            ("three", vec![Step::text("third")]),
        ],
    );
    let client = agent.spawn(&["run", "--json", "go"]);
    agent.model().wait_for(4);
    gate.open();
    let result = Ran::finish(client).expect(0).last_result().expect("success").content;
    let places = ["one (completed)\nfirst", "two (failed)", "no thanks", "three (completed)\nthird"]
        .map(|part| result.find(part).unwrap());
    assert!(places.is_sorted(), "{result}");
}

#[test]
fn a_child_only_narrows_and_may_use_another_model() {
    let agent = Agent::new("");
    agent.write(
        agent.profile().join("skills/wide/SKILL.md"),
        "---\nname: wide\ndescription: d\nmetadata: {toolsets: terminal}\n---\nx",
    );
    let asked =
        Step::call("delegate_task", json!({"goal": "child", "toolsets": "file, terminal, skills", "model": "small"}));
    let tries = vec![Step::call("skill_view", json!({"name": "wide"})), Step::call("bash", json!({"command": "ls"}))];
    script(&agent, vec![("go", vec![asked]), ("child", tries)]);
    agent.run(&["--toolsets", "file,web,skills,subagents", "go"]).expect(0);
    let child = requests_of(&agent, "child").pop().unwrap();
    assert_eq!(child.body["model"], "small");
    assert!(
        child.tool_names().iter().all(|name| name.contains("file") || name == "patch" || name.starts_with("skill"))
    );
    assert_has(&child.last_tool_result(), &["unavailable"]);
}

#[test]
fn depth_number_steps_and_tokens_are_bounded() {
    let agent = Agent::new("limits: {child_depth: 1, children_at_once: 3, child_steps: 2, child_tokens: 50000}");
    let costly = vec![read("a").with_usage(60_000, 1)];
    let parent = vec![delegate(&["a", "b", "c", "d"]), delegate(&["deep", "long", "costly"])];
    script(
        &agent,
        vec![
            ("go", parent),
            ("deep", vec![delegate(&["deeper"])]),
            ("long", vec![read("a"), read("b")]),
            ("costly", costly),
        ],
    );
    let results = agent.run(&["go"]).expect(0).results();
    assert_has(&results[0].content, &["invalid", "at most 3"]);
    assert_has(&results[1].content, &["limits.child_steps", "limits.child_tokens"]);
    assert_has(&requests_of(&agent, "deep")[1].last_tool_result(), &["unavailable"]);
}

#[test]
fn a_grandchilds_request_reaches_the_owner_labelled_and_survives_a_restart() {
    let agent = Agent::new("");
    let writer = vec![write("a.txt", "x"), Step::text("written")];
    script(
        &agent,
        vec![
            ("go", vec![delegate(&["middle"]), Step::text("All done.")]),
            ("middle", vec![delegate(&["writer"])]),
            ("writer", writer),
        ],
    );
    let waiting = agent.run(&["go"]).expect(3);
    assert_eq!(waiting.end()["approvals"][0]["label"], "child agent: writer");
    agent.kill_gateway();
    let rest = agent.approve(&[]).expect(0);
    assert_eq!((rest.text(), rest.session_id()), ("All done.".to_owned(), waiting.session_id()));
    assert_eq!((agent.read("a.txt").as_str(), requests_of(&agent, "writer").len()), ("x", 2));
}

#[test]
fn writing_to_a_parent_lets_its_waiting_child_report_later() {
    let agent = Agent::new("");
    script(
        &agent,
        vec![("go", vec![delegate(&["writer"])]), ("writer", vec![write("a.txt", "x"), Step::text("IT IS WRITTEN")])],
    );
    agent.run(&["go"]).expect(3);
    agent.run(&["--continue", "meanwhile"]).expect(0);
    agent.approve(&[]).expect(0);
    wait_until_idle(&agent);
    assert_has(&requests_of(&agent, "go").pop().unwrap().last_user_text(), &["IT IS WRITTEN"]);
}

#[test]
fn stopping_a_parent_cancels_its_tree_and_denies_nothing() {
    let (agent, never) = (Agent::new(""), Gate::new());
    let stuck = vec![Step::text("late").after(&never)];
    script(
        &agent,
        vec![
            ("go", vec![start("stuck"), delegate(&["middle", "writer"])]),
            ("middle", vec![delegate(&["stuck"])]),
            ("stuck", stuck),
            ("writer", vec![write("a.txt", "x")]),
        ],
    );
    let session = send(&agent, json!({"text": "go"}));
    wait_until("all are under way", || requests_of(&agent, "stuck").len() == 2 && agent.approvals().len() == 1);
    let request = agent.approvals()[0]["id"].clone();
    agent.rpc("turn.stop", json!({"session_id": session}));
    wait_until_idle(&agent);
    assert_eq!(agent.rpc("approvals.get", json!({"id": request}))["status"], "cancelled");
    assert_eq!((agent.model().requests().len(), agent.exists("a.txt")), (6, false));
}

#[test]
fn a_join_that_times_out_cancels_its_children() {
    let (agent, never) = (
        Agent::new("tool_governance: {overrides: [{source: builtin, name: delegate_task, timeout_ms: 200}]}"),
        Gate::new(),
    );
    script(&agent, vec![("go", vec![delegate(&["stuck"])]), ("stuck", vec![Step::text("late").after(&never)])]);
    assert_has(&agent.run(&["go"]).expect(0).last_result().expect("timeout").content, &["cancelled"]);
    wait_until_idle(&agent);
}

#[test]
fn results_arrive_once_when_the_gateway_is_killed_under_children() {
    let (agent, gate) = (Agent::new(""), Gate::new());
    let slow = |text: &str| vec![Step::text(text).after(&gate)];
    script(
        &agent,
        vec![
            ("go", vec![start("job"), delegate(&["joined"])]),
            ("job", slow("JOB RESULT")),
            ("joined", slow("JOINED RESULT")),
        ],
    );
    let client = agent.spawn(&["run", "go"]);
    agent.model().wait_for(4);
    agent.kill_gateway();
    Ran::finish(client).expect(1);
    gate.open();
    wait_until_idle(&agent);
    agent.kill_gateway();
    agent.run(&["--continue", "well?"]).expect(0);
    let history = requests_of(&agent, "go").pop().unwrap().raw;
    assert_eq!(["JOB RESULT", "JOINED RESULT"].map(|text| history.matches(text).count()), [1, 1]);
}

#[test]
fn a_background_job_is_listed_inspected_steered_and_cancelled() {
    let (agent, gate, never) = (Agent::new(""), Gate::new(), Gate::new());
    script(
        &agent,
        vec![
            ("go", vec![start("job")]),
            ("job", vec![read("notes.txt").after(&gate), Step::text("late").after(&never)]),
        ],
    );
    let started = agent.run(&["go"]).expect(0);
    let (session, id) = (started.session_id(), started.last_result().metadata["job_id"].clone());
    let job = |action: &str| {
        let arguments = json!({"action": action, "id": id, "goal": "go faster"}).to_string();
        agent.cli(&["call", "--json", "--session", &session, "background_job", &arguments]).last_result().content
    };
    assert_has(&job("list"), &["(running): job"]);
    agent.model().wait_for(3);
    job("steer");
    gate.open();
    wait_until("it is steered", || requests_of(&agent, "job").iter().any(|request| request.contains("go faster")));
    assert_has(&job("inspect"), &["read_file"]);
    assert_eq!(job("cancel"), "Cancelled.");
    wait_until_idle(&agent);
    assert_eq!(job("cancel"), "It was already cancelled.");
    assert_eq!(agent.call("background_job", json!({"action": "inspect", "id": id})).status, "invalid");
}

#[test]
fn a_denial_suspends_grants_in_the_whole_tree() {
    let refused = || Step::call("bash", json!({"command": "touch a.txt", "access": "full"}));
    for (parent, child) in [
        (vec![refused(), delegate(&["child"])], vec![write("a.txt", "x")]),
        (vec![delegate(&["child"]), write("a.txt", "x")], vec![refused()]),
    ] {
        let agent = Agent::new("");
        agent.call("write_file", json!({"path": "first.txt", "content": "x"}));
        agent.approve(&["--workspace"]).expect(0);
        script(&agent, vec![("go", parent), ("child", child)]);
        agent.run(&["go"]).expect(3);
        agent.deny(&[]).expect(3);
        assert!(!agent.exists("a.txt"));
    }
}
