//! Conversations that outgrow the model's window.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyy_testkit::model::Request;
use anyy_testkit::{Agent, Gate, Step, assert_has};
use serde_json::json;

use crate::{read, write};

const WINDOW: usize = 16_000;

fn small_window(more: &str) -> Agent {
    Agent::new(&format!(
        "model: {{provider: openai, name: m, base_url: 'MODEL_URL', context_tokens: {WINDOW}, retries: 0}}\n{more}"
    ))
}

fn asks_for_summary(request: &Request) -> bool {
    request.system().starts_with("Summarise")
}

/// A session of several long exchanges.
fn long_session(agent: &Agent) -> String {
    let turns = (0..4).map(|n| agent.run(&["--continue", &format!("topic{n} {}", "filler ".repeat(300))]).expect(0));
    turns.collect::<Vec<_>>()[0].session_id()
}

#[test]
fn a_long_turn_never_overflows_and_keeps_its_request() {
    let agent = small_window("");
    for n in 0..60 {
        agent.write(format!("{n}.txt"), format!("marker{n} {}", "text ".repeat(800)));
    }
    let step = AtomicUsize::new(0);
    agent.model().respond_with(move |request| match asks_for_summary(request) {
        true => Step::text("SUMMARY"),
        false => match step.fetch_add(1, Ordering::Relaxed) {
            60 => Step::text("Finished."),
            n => read(&format!("{n}.txt")),
        },
    });
    assert_eq!(agent.run(&["read all sixty"]).expect(0).text(), "Finished.");
    let (summaries, steps): (Vec<_>, Vec<_>) = agent.model().requests().into_iter().partition(asks_for_summary);
    assert!((4..30).contains(&summaries.len()), "{} summaries", summaries.len());
    assert!(summaries.iter().chain(&steps).all(|request| request.raw.len() / 4 < WINDOW));
    for (n, request) in steps.iter().skip(1).enumerate() {
        assert_has(&request.last_tool_result(), &[&format!("marker{n} ")]);
        assert!(request.contains("read all sixty"));
    }
    assert!(steps[60].contains("SUMMARY") && !steps[60].contains("marker0 "));
}

#[test]
fn a_providers_overflow_compacts_and_asks_again() {
    let agent = Agent::new("");
    long_session(&agent);
    agent.model().play([Step::overflow(), Step::overflow()]);
    agent.model().respond_with(|request| Step::text(if asks_for_summary(request) { "SUMMARY" } else { "Answered." }));
    assert_eq!(agent.run(&["--continue", "the last question"]).expect(0).text(), "Answered.");
    let requests = agent.model().requests();
    assert!(
        requests[6].raw.len() < requests[5].raw.len(),
        "a summary request that overflows is sent in smaller pieces"
    );
    let last = requests.last().unwrap();
    assert!(last.contains("SUMMARY") && last.contains("the last question") && !last.contains("topic0"));
}

#[test]
fn a_failed_or_empty_summary_loses_nothing() {
    let agent = Agent::new("");
    let session = long_session(&agent);
    for failure in [Step::error(400, "no summaries today"), Step::text(" ")] {
        agent.model().play([failure]);
        assert_eq!(agent.rpc("sessions.compact", json!({"session_id": session}))["status"], "failed");
    }
    agent.run(&["--continue", "hi"]).expect(0);
    assert_has(&agent.model().last_request().raw, &["topic0", "topic3"]);
}

#[test]
fn live_state_is_restated_and_originals_stay_searchable() {
    let (agent, never) =
        (Agent::new("tool_governance: {rules: [{tool: write_file, path: done.txt, decision: allow}]}"), Gate::new());
    let (start, held) =
        (Step::call("background_job", json!({"action": "start", "goal": "watch the kettle"})), never.clone());
    agent.model().respond_with(move |request| match request.user_texts()[0].starts_with("watch the kettle") {
        true => Step::text("It boiled.").after(&held),
        false if asks_for_summary(request) => Step::text("A summary that forgets everything."),
        false => [start.clone(), write("done.txt", "x"), write("waits.txt", "x")]
            .get(request.tool_results().len())
            .filter(|_| !request.contains("forgets"))
            .cloned()
            .unwrap_or(Step::text("Yes.")),
    });
    agent.run(&["begin"]).expect(3);
    let session = long_session(&agent);
    assert_has(agent.rpc("sessions.compact", json!({"session_id": session}))["text"].as_str().unwrap(), &["Compacted"]);
    agent.kill_gateway();
    agent.run(&["--session", &session, "where are we?"]).expect(0);
    let request = agent.model().requests().into_iter().find(|request| request.contains("where are we?")).unwrap();
    assert_has(
        &request.user_texts()[0],
        &["Already applied", "done.txt", "still working on: watch the kettle", "still waits", "waits.txt"],
    );
    assert!(!request.contains("topic0"));
    assert_has(&agent.call_ok("session_search", json!({"query": "topic0"})), &[&session]);
}

#[test]
fn signed_thinking_is_kept_or_dropped_whole() {
    let agent = Agent::new("model: {provider: anthropic, name: m, base_url: 'MODEL_URL', retries: 0}");
    agent.model().play((0..4).map(|n| Step::text("Yes.").with_reasoning(format!("thought {n}"))));
    let session = long_session(&agent);
    assert_eq!(agent.rpc("sessions.compact", json!({"session_id": session}))["status"], "completed");
    assert!(!agent.model().last_request().contains("thought"), "a summary is not made from reasoning");
    agent.run(&["--continue", "hi"]).expect(0);
    let request = agent.model().last_request();
    let blocks = request.messages().iter().flat_map(|message| message["content"].as_array()).flatten();
    let thinking: Vec<_> = blocks.filter(|block| block["type"] == "thinking").collect();
    assert_eq!(thinking, [&json!({"type": "thinking", "thinking": "thought 3", "signature": "signed:thought 3"})]);
}
