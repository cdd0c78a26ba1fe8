//! What only a whole gateway shows of the providers: stored history, restarts, compaction and notices.

use anyy_testkit::model::{Entry, Request};
use anyy_testkit::{Agent, Gate, Model, Ran, Step, assert_has, wait_until};
use serde_json::{Value, json};

const FORMATS: [&str; 4] = ["openai", "openai-responses", "anthropic", "ollama"];

fn block(provider: &str, more: &str) -> String {
    format!("model: {{provider: {provider}, base_url: 'MODEL_URL', {more}}}\ntoolsets: {{default: [file, terminal]}}")
}

fn agent_for(provider: &str) -> Agent {
    let agent = Agent::new(&block(provider, "name: m, retries: 1"));
    agent.write("a.txt", "the content");
    agent
}

fn read() -> Step {
    Step::call("read_file", json!({ "path": "a.txt" }))
}

fn call_ids(request: &Request) -> Vec<String> {
    let id = |entry| if let Entry::Call { id, .. } = entry { Some(id) } else { None };
    request.entries().into_iter().filter_map(id).collect()
}

fn notices(ran: &Ran) -> String {
    json!(ran.events_of("notice")).to_string()
}

#[test]
fn every_format_and_preset_completes_a_turn_with_a_call() {
    let agent = agent_for("openai");
    for provider in FORMATS.into_iter().chain(["openrouter", "gemini", "deepseek", "lmstudio", "llamacpp", "vllm"]) {
        agent.configure(&block(provider, "name: m"));
        agent.model().play([read(), Step::text("Read.")]);
        assert_eq!(agent.run(&["read"]).expect(0).text(), "Read.", "{provider}");
        assert_has(&agent.model().last_request().last_tool_result(), &["the content"]);
    }
}

#[test]
fn calls_with_missing_or_repeated_ids_and_no_finish_reason_run_and_get_ids_of_their_own() {
    let agent = agent_for("openai");
    let call = |(id, index): (Value, usize)| {
        let call = json!({ "index": index, "id": id, "function": { "name": "read_file", "arguments": r#"{"path":"a.txt"}"# } });
        json!({ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "" }] })
    };
    let sloppy = || Step::events([json!("read:0"), json!("read:0"), Value::Null].into_iter().zip(0..).map(call));
    for _ in 0..2 {
        agent.model().play([sloppy()]);
        assert_eq!(agent.run(&["--continue", "read"]).expect(0).statuses(), ["success"; 3]);
    }
    let ids: std::collections::HashSet<_> = call_ids(&agent.model().last_request()).into_iter().collect();
    assert!(ids.len() == 6 && !ids.contains(""), "{ids:?}");
}

#[test]
fn a_call_that_was_cut_off_is_not_run_and_the_model_is_told() {
    let agent = agent_for("openai");
    let cut = format!(r#"{{"path": "b.txt", "content": "{}"#, "x".repeat(20_000));
    agent.model().play([Step::raw_call("skills_reload", ""), Step::raw_call("write_file", cut).cut_off()]);
    assert_eq!(agent.run(&["--toolsets", "file,skills", "write"]).expect(0).statuses(), ["success", "invalid"]);
    assert_has(&agent.model().last_request().last_tool_result(), &["cut off"]);
    assert!(!agent.exists("b.txt") && agent.approvals().is_empty());
}

#[test]
fn a_session_goes_on_after_a_dropped_stream_and_a_kill_during_a_call() {
    let agent = Agent::new(&format!(
        "{}\ntool_governance: {{rules: [{{tool: bash, access: full, decision: allow}}]}}",
        block("anthropic", "name: m, retries: 0")
    ));
    agent.model().play([read().dropped()]);
    assert!(agent.run(&["read"]).expect(1).results().is_empty());

    agent.model().play([Step::call("bash", json!({ "command": "echo once >> ran.txt; sleep 600", "access": "full" }))]);
    let running = agent.spawn(&["run", "--continue", "run it"]);
    wait_until("the command has begun", || agent.exists("ran.txt") && !agent.read("ran.txt").is_empty());
    agent.kill_gateway();
    Ran::finish(running).expect(1);

    agent.run(&["--continue", "hi"]).expect(0);
    let request = agent.model().last_request();
    assert_eq!((call_ids(&request).len(), agent.read("ran.txt")), (1, "once\n".into()));
    assert_has(&request.last_tool_result(), &["unknown"]);
}

#[test]
fn reasoning_goes_back_unchanged_after_a_restart_and_only_to_the_model_that_made_it() {
    for provider in ["deepseek", "openai-responses", "anthropic"] {
        let agent = agent_for(provider);
        agent.model().play([read().with_reasoning("a private thought")]);
        agent.run(&["read"]).expect(0);
        let before = agent.model().last_request();
        assert!(before.contains("a private thought"), "{provider}");
        agent.stop_gateway();
        for (model, is_sent) in [("other", false), ("m", true)] {
            agent.run(&["--continue", "--model", model, "more"]).expect(0);
            assert_eq!(agent.model().last_request().contains("a private thought"), is_sent, "{provider} {model}");
        }
        let thought = |request: &Request| {
            request.messages().iter().find(|message| message.to_string().contains("private thought")).cloned()
        };
        assert_eq!(thought(&agent.model().last_request()), thought(&before));
    }
}

#[test]
fn a_refused_signature_is_left_out_on_one_more_try() {
    let agent = agent_for("anthropic");
    agent.model().play([
        read().with_reasoning("a private thought"),
        Step::error(400, "Invalid `signature` in `thinking` block"),
    ]);
    agent.run(&["read"]).expect(0);
    let sent: Vec<_> = agent.model().requests().iter().map(|request| request.contains("a private thought")).collect();
    assert_eq!(sent, [false, true, false]);
}

#[test]
fn a_spent_quota_falls_back_a_throttle_waits_and_an_overflow_compacts() {
    let spare = Model::start();
    let agent =
        Agent::new(&block("openai", &format!("name: m, fallbacks: [{{base_url: '{}', name: spare}}]", spare.url())));
    agent
        .model()
        .play([Step::error(429, "You exceeded your current quota, please check your plan and billing details")]);
    assert_has(&notices(&agent.run(&["hello"]).expect(0)), &["exceeded your current quota", "openai/spare"]);
    assert_eq!((agent.model().requests().len(), spare.requests().len()), (1, 1));

    let agent = agent_for("openai");
    agent
        .model()
        .play([Step::error(429, "Rate limit reached: too many tokens per minute").with_header("retry-after", "0")]);
    assert_has(&notices(&agent.run(&["hello"]).expect(0)), &["too many tokens per minute"]);
    assert_eq!(agent.model().requests()[0].raw, agent.model().requests()[1].raw);

    let overflow = Step::error(500, "the request exceeds the available context size, try increasing it");
    agent.model().play([overflow, Step::text("A summary."), Step::text("Shorter now.")]);
    assert_eq!(agent.run(&["--continue", "more"]).expect(0).text(), "Shorter now.");
    let request = agent.model().last_request();
    let systems: Vec<_> = request.messages().iter().map(|message| message["role"] == "system").collect();
    assert!(systems[0] && !systems[1..].contains(&true) && request.user_texts().concat().contains("A summary."));
}

#[test]
fn a_server_that_forgets_the_prompt_and_prints_its_calls_is_noticed() {
    let agent = agent_for("ollama");
    let markup = r#"<tool_call>{"name": "read_file", "arguments": {"path": "a.txt"}}</tool_call>"#;
    agent.model().play([Step::text(markup).with_usage(4096, 10), Step::text("Read.")]);
    let ran = agent.run(&[&"many words ".repeat(4400)]).expect(0);
    assert_eq!((ran.statuses(), ran.text()), (vec!["success".into()], "Read.".into()));
    assert_has(&notices(&ran), &["4096", "context_tokens"]);
    assert!(!json!(ran.events_of("text_delta")).to_string().contains("tool_call"));
}

#[test]
fn a_slow_first_token_is_waited_for_in_view_and_not_asked_for_again() {
    use std::io::BufRead;
    let (agent, gate) = (Agent::new(&block("llamacpp", "name: m, idle_timeout_s: 4")), Gate::new());
    agent.model().play([Step::text("At last.").after(&gate)]);
    let mut running = agent.spawn(&["run", "hello"]);
    let (mut progress, mut line) = (std::io::BufReader::new(running.stderr.take().unwrap()), String::new());
    progress.read_line(&mut line).unwrap();
    assert_has(&line, &["aiting for llamacpp/m"]);
    gate.open();
    assert_eq!((Ran::finish(running).expect(0).stdout, agent.model().requests().len()), ("At last.\n".into(), 1));
}
