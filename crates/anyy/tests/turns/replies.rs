//! What becomes of a model's reply.

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

use crate::{read, write};

#[test]
fn an_answer_goes_to_stdout_and_the_session_continues() {
    let agent = Agent::new("");
    agent.model().play([Step::text("First."), Step::text("Second."), Step::text("Elsewhere.")]);
    assert_eq!(agent.ok(&["run", "one"]), "First.\n");
    assert_eq!(agent.ok(&["run", "--continue", "two"]), "Second.\n");
    assert_has(&agent.model().last_request().raw, &["one", "First.", "two"]);
    agent.ok(&["run", "three"]);
    assert!(!agent.model().last_request().contains("First."));
}

#[test]
fn a_call_has_its_events_in_order_and_the_turn_ends_last() {
    let agent = Agent::new("");
    agent.write("a.txt", "alpha\n");
    agent.model().play([read("a.txt"), Step::text("It says alpha.")]);
    let ran = agent.run(&["read it"]).expect(0);
    let events = ran.events();
    let kinds: Vec<_> = events
        .iter()
        .filter_map(|event| event["type"].as_str())
        .filter(|kind| kind.starts_with('t') && *kind != "text_delta")
        .collect();
    assert_eq!(kinds, ["turn_start", "tool_execution_start", "tool_execution_end", "turn_end"]);
    assert!(events.iter().all(|event| event["session_id"] == ran.session_id()));
    assert_eq!(ran.events_of("tool_execution_start")[0]["tool_call_id"], ran.last_result().tool_call_id);
    assert_eq!((ran.end()["status"].as_str(), ran.text().as_str()), (Some("completed"), "It says alpha."));
    assert_has(&agent.model().last_request().last_tool_result(), &["alpha"]);
}

#[test]
fn each_request_extends_the_last_even_across_a_restart() {
    let agent = Agent::new("");
    agent.write("a.txt", "alpha\n");
    agent.model().play([read("a.txt"), Step::text("One.")]);
    agent.run(&["go"]).expect(0);
    agent.kill_gateway();
    agent.write("AGENTS.md", "A rule that came later.");
    agent.run(&["--continue", "again"]).expect(0);
    for pair in agent.model().requests().windows(2) {
        assert!(pair[1].raw.starts_with(pair[0].raw.trim_end_matches("]}")), "{}\n{}", pair[0].raw, pair[1].raw);
    }
}

#[test]
fn bad_calls_are_told_apart_and_the_model_can_correct_itself() {
    let agent = Agent::new("");
    agent.model().play([
        Step::raw_call("read_file", "{oops: ,]"),
        Step::call("read_file", json!({"path": 7})),
        Step::call("read_file", json!({"pth": "a.txt"})),
        Step::call("reed_file", json!({"path": "a.txt"})),
        Step::raw_call("write_file", r#"{"path": "a.txt", "content": "half"#).cut_off(),
        read("missing.txt"),
    ]);
    let ran = agent.run(&["go"]).expect(0);
    assert_eq!(ran.statuses(), ["invalid", "invalid", "invalid", "unavailable", "invalid", "error"]);
    let told = agent.model().last_request().tool_results();
    for (text, part) in
        told.iter().zip(["JSON", "`path`", "Did you mean `path`", "Did you mean read_file", "cut off", "missing.txt"])
    {
        assert_has(text, &[part]);
    }
    assert!(!agent.exists("a.txt"));
}

#[test]
fn reads_of_one_reply_run_together() {
    let agent = Agent::new("");
    // Neither command can end before both have begun.
    let meet = |own: &str, other: &str| {
        let command = format!(
            "exec -a {own} sh -c 'until grep -qs \"^{other}\" /proc/[0-9]*/cmdline; do sleep 0.05; done; sleep 2; echo met'"
        );
        ("bash", json!({ "command": command }))
    };
    let [a, b] = ["a", "b"].map(|name| format!("anyy-meet-{name}-{}", std::process::id()));
    agent.model().play([Step::calls([meet(&a, &b), meet(&b, &a)])]);
    assert_eq!(agent.run(&["go"]).expect(0).statuses(), ["success", "success"]);
}

#[test]
fn a_change_waits_for_the_calls_before_it_and_later_calls_see_it() {
    let agent = Agent::new(
        "tool_governance: {rules: [{tool: write_file, decision: allow}, {tool: bash, command: 'mv *', decision: allow}]}",
    );
    agent.write("a.txt", "old\n");
    agent.write("sub/inner.txt", "x");
    let [look, shell] = [("read_file", "path"), ("bash", "command")]
        .map(|(tool, key)| move |value: &str| (tool, json!({ key: value })));
    let change = ("write_file", json!({"path": "a.txt", "content": "new\n"}));
    let calls = [
        look("a.txt"),
        change,
        look("a.txt"),
        shell("mv a.txt b.txt"),
        shell("cat b.txt"),
        shell("cd sub"),
        shell("ls"),
    ];
    agent.model().play([Step::calls(calls)]);
    let ran = agent.run(&["go"]).expect(0);
    assert_eq!(ran.statuses(), ["success"; 7]);
    assert_eq!(ran.events_of("tool_execution_start").len(), 7);
    let told = agent.model().last_request().tool_results();
    for (at, part) in [(0, "old"), (2, "new"), (4, "new"), (6, "inner.txt")] {
        assert_has(&told[at], &[part]);
    }
}

#[test]
fn a_failed_turn_exits_with_one_and_can_be_retried() {
    let agent = Agent::new("");
    agent.model().play([Step::error(401, "the key is wrong"), Step::text("Now it works.")]);
    let ran = agent.run(&["hello"]).expect(1);
    assert_eq!(ran.end()["status"], "failed");
    assert_has(&ran.text(), &["the key is wrong"]);
    assert_eq!(agent.rpc("turn.retry", json!({"session_id": ran.session_id()}))["text"], "Now it works.");
    assert_eq!(agent.model().last_request().raw.matches("hello").count(), 1);
}

#[test]
fn bad_usage_exits_with_two() {
    let agent = Agent::new("");
    assert_has(&agent.cli(&["run", "--session", "s_none", "hi"]).expect(2).stderr, &["there is no session s_none"]);
    assert_has(&agent.cli(&["run", " "]).expect(2).stderr, &["empty"]);
    assert_has(&agent.cli(&["run", "--attach", "none.png", "hi"]).expect(2).stderr, &["none.png"]);
    assert_has(&agent.cli_with_input(&["run", "-"], "x".repeat(1_000_001)).expect(2).stderr, &["at most 1000000"]);
    for absent in ["tools", "toolsets"] {
        agent.cli(&[absent]).expect(2);
    }
    assert!(agent.model().requests().is_empty());
}

#[test]
fn a_call_cut_by_a_crash_is_never_run_again() {
    let agent =
        Agent::new("tool_governance: {rules: [{tool: bash, decision: allow}, {tool: write_file, decision: allow}]}");
    let slow = ("bash", json!({"command": "echo ran >> log; sleep 600"}));
    agent.model().play([
        write("first.txt", "x"),
        Step::calls([slow, ("write_file", json!({"path": "later.txt", "content": "x"}))]),
    ]);
    let client = agent.spawn(&["run", "remember this"]);
    anyy_testkit::wait_until("the command runs", || agent.exists("log"));
    agent.kill_gateway();
    assert_has(&anyy_testkit::Ran::finish(client).expect(1).stderr, &["can be continued"]);

    assert_eq!(agent.run(&["--continue", "hi"]).expect(0).events_of("turn_end").len(), 1);
    let (requests, request) = (agent.model().requests(), agent.model().last_request());
    assert_eq!(requests.len(), 3, "a turn whose client is gone does not go on by itself");
    assert_has(&request.tool_results()[1], &["outcome unknown"]);
    assert_has(&request.tool_results()[2], &["not run"]);
    assert!(request.contains("remember this") && !agent.exists("later.txt"));
    assert_eq!(agent.read("log"), "ran\n");
}

#[test]
fn a_turn_that_was_sent_goes_on_after_a_crash() {
    let (agent, never) = (Agent::new(""), anyy_testkit::Gate::new());
    agent.model().play([write("half.txt", "never complete").paused_at(&never), Step::text("Recovered.")]);
    let session = crate::send(&agent, json!({"text": "work"}));
    agent.model().wait_for(1);
    agent.kill_gateway();
    crate::wait_until_idle(&agent);
    agent.run(&["--session", &session, "and?"]).expect(0);
    let request = agent.model().last_request();
    assert!(request.contains("Recovered.") && !request.contains("half.txt"));
}
