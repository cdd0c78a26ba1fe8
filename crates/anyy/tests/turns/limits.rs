//! Limits on steps and tokens, repetition, and the usage report.

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

use crate::read;

#[test]
fn the_step_limit_ends_a_turn_that_can_then_go_on() {
    let agent = Agent::new("limits: {steps_per_turn: 3}");
    agent.model().play((0..3).map(|n| read(&format!("{n}.txt"))));
    assert_has(&agent.run(&["go"]).expect(1).text(), &["3 steps", "limits.steps_per_turn"]);
    assert_eq!(agent.model().requests().len(), 3);
    agent.run(&["--continue", "go on"]).expect(0);
}

#[test]
fn a_model_that_repeats_itself_is_warned_and_then_stopped() {
    let agent = Agent::new("");
    agent.model().respond_with(|_| read("missing.txt"));
    assert_has(&agent.run(&["go"]).expect(1).text(), &["repeating"]);
    let warned: Vec<_> = agent.model().requests().iter().map(|request| request.contains("same call")).collect();
    assert_eq!(warned, [false, false, false, false, true, true]);
}

#[test]
fn the_same_call_with_a_new_result_is_no_repetition() {
    let agent = Agent::new("");
    let counter = agent.write("count.txt", "");
    agent.model().respond_with(move |request| {
        let step = request.tool_results().len();
        std::fs::write(&counter, step.to_string()).unwrap();
        if step < 10 { read("count.txt") } else { Step::text("Done.") }
    });
    agent.run(&["watch"]).expect(0);
}

#[test]
fn token_limits_stop_before_the_next_request() {
    for (limit, new_turn_works, new_session_works) in
        [("turn", true, true), ("session", false, true), ("day", false, false)]
    {
        let agent = Agent::new(&format!("limits: {{tokens_per_{limit}: 1000}}"));
        agent.set_env("ANYY_CLOCK", "2027-03-01T12:00:00Z");
        agent.model().play([read("a").with_usage(500, 10), read("b").with_usage(500, 10)]);
        assert_has(&agent.run(&["go"]).expect(1).text(), &[&format!("limits.tokens_per_{limit}")]);
        assert_eq!(agent.model().requests().len(), 2);
        assert_eq!(agent.run(&["--continue", "more"]).code == 0, new_turn_works);
        assert_eq!(agent.run(&["new"]).code == 0, new_session_works);
        agent.rpc("clock.set", json!({"now": "2027-03-02T00:00:00Z"}));
        agent.run(&["tomorrow"]).expect(0);
    }
}

#[test]
fn usage_adds_up_by_day_model_and_session() {
    let agent = Agent::new("timezone: Asia/Tokyo");
    agent.set_env("ANYY_CLOCK", "2027-03-01T20:00:00Z");
    let cached = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 300, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 200}}});
    agent.model().play([Step::text("a").with_usage(100, 5), Step::events([cached])]);
    agent.run(&["small"]).expect(0);
    agent.run(&["--model", "other", "large"]).expect(0);
    let report = |by: &str| agent.cli(&["usage", "--json", "--by", by]).expect(0).json();
    let day = json!({"key": "2027-03-02", "name": null, "requests": 2, "input": 400, "output": 12, "cache_read": 200, "cache_write": 0});
    assert_eq!(report("day"), json!([day]));
    assert_eq!((&report("model")[0]["key"], &report("session")[1]["name"]), (&json!("openai/other"), &json!("small")));
    assert_has(&agent.ok(&["usage"]), &["2027-03-02", "50%"]);
}
