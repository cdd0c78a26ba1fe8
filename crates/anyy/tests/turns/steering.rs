//! Writing to a turn, and stopping it.

use anyy_testkit::{Agent, Gate, Ran, Step, assert_has, wait_until};
use serde_json::json;

use crate::{read, send, wait_until_idle};

#[test]
fn a_message_enters_at_the_next_tool_boundary() {
    let (agent, gate) = (Agent::new(""), Gate::new());
    agent.model().play([read("a.txt").after(&gate), Step::text("Changed course.")]);
    let session = send(&agent, json!({"text": "start"}));
    agent.model().wait_for(1);
    send(&agent, json!({"session_id": session, "text": "use b instead"}));
    gate.open();
    wait_until_idle(&agent);
    let requests = agent.model().requests();
    assert_eq!((requests.len(), requests[1].tool_results().len()), (2, 1));
    assert_has(&requests[1].last_user_text(), &["use b instead"]);
}

#[test]
fn a_message_during_the_answer_or_with_other_tools_gets_its_own_turn() {
    let (agent, gate) = (Agent::new(""), Gate::new());
    agent.model().play([read("a.txt").after(&gate), Step::text("First.")]);
    let session = send(&agent, json!({"text": "start"}));
    agent.model().wait_for(1);
    send(&agent, json!({"session_id": session, "text": "with no tools", "toolsets": []}));
    gate.open();
    wait_until_idle(&agent);
    let requests = agent.model().requests();
    assert!(!requests[1].contains("with no tools"));
    assert!(
        requests[2].contains("First.") && requests[2].contains("with no tools") && requests[2].tool_names().is_empty()
    );
}

#[test]
fn stop_cancels_the_stream_and_what_was_queued() {
    let (agent, never) = (Agent::new(""), Gate::new());
    agent.model().play([Step::text("A long answer").paused_at(&never)]);
    let session = send(&agent, json!({"text": "start"}));
    agent.model().wait_for(1);
    send(&agent, json!({"session_id": session, "text": "queued"}));
    assert_eq!(agent.rpc("turn.stop", json!({"session_id": session}))["stopped"], true);
    wait_until_idle(&agent);
    assert_eq!(agent.model().requests().len(), 1);
    assert_eq!(agent.rpc("turn.stop", json!({"session_id": session}))["stopped"], false);
    agent.run(&["--session", &session, "hi"]).expect(0);
    assert_has(&agent.model().last_request().raw, &["queued", "stopped this turn"]);
}

#[test]
fn an_interrupt_cancels_the_tool_and_the_calls_after_it() {
    let agent = Agent::new("tool_governance: {rules: [{tool: bash, decision: allow}]}");
    let shell = |command: &str| ("bash", json!({ "command": command }));
    agent.model().play([Step::calls([shell("echo $$ > pid; sleep 600"), shell("touch later")])]);
    let client = agent.spawn(&["run", "--json", "go"]);
    wait_until("the command runs", || agent.exists("pid") && agent.read("pid").ends_with('\n'));
    rustix::process::kill_process(rustix::process::Pid::from_child(&client), rustix::process::Signal::INT).unwrap();
    let ran = Ran::finish(client).expect(1);
    assert_eq!((ran.statuses(), &ran.end()["status"]), (vec!["cancelled".to_owned()], &json!("cancelled")));
    let pid = rustix::process::Pid::from_raw(agent.read("pid").trim().parse().unwrap()).unwrap();
    wait_until("the command is gone", || rustix::process::test_kill_process(pid).is_err());
    agent.run(&["--continue", "hi"]).expect(0);
    assert!(!agent.exists("later"));
}
