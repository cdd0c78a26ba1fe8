//! Finding a model without configuration, and `anyy setup`.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyy_testkit::model::Wire;
use anyy_testkit::{Agent, Model, Step, assert_has};
use serde_json::json;

use crate::{config, newcomer, serve, weather_call};

/// Makes the scripted server pass for an Ollama with these models.
fn ollama(agent: &Agent, models: &[&str]) {
    agent.set_env("ANYY_DISCOVERY_URLS", &agent.model().url());
    serve(agent, "/v1/models", json!({ "object": "list", "data": null }));
    serve(
        agent,
        "/api/tags",
        json!({ "models": models.iter().map(|name| json!({ "name": name })).collect::<Vec<_>>() }),
    );
    agent.model().route("/api/show", |request| {
        let able = if request.contains("chat-only") { json!(["completion"]) } else { json!(["completion", "tools"]) };
        let info = json!({ "general.architecture": "x", "x.context_length": 8192 });
        Step::http(200, json!({ "capabilities": able, "model_info": info }).to_string())
    });
}

#[test]
fn with_no_model_one_line_says_how_to_connect_one_and_tools_work() {
    let agent = newcomer();
    let said = agent.cli(&["run", "hello"]).stderr;
    assert!(said.lines().count() == 1 && said.contains("anyy setup"), "{said}");
    agent.write("a.txt", "still readable");
    assert_has(&agent.call_ok("read_file", json!({ "path": "a.txt" })), &["still readable"]);
}

#[test]
fn a_key_in_the_environment_is_enough_and_goes_only_to_the_address_beside_it() {
    let agent = newcomer();
    agent.set_env("ANTHROPIC_API_KEY", "sk-ant-test").set_env("ANTHROPIC_BASE_URL", &agent.model().url());
    assert_eq!(agent.ok(&["run", "hello"]), "Done.\n");
    let request = agent.model().last_request();
    assert_eq!((request.wire, request.headers["x-api-key"].as_str()), (Some(Wire::Anthropic), "sk-ant-test"));
    assert!(!agent.exists(agent.profile().join("config.yaml")));

    let other = Model::start();
    agent.configure(&format!("model: {{provider: anthropic, name: m, base_url: '{}'}}", other.url()));
    agent.ok(&["run", "hello"]);
    assert!(!other.last_request().headers.contains_key("x-api-key"));
}

#[test]
fn a_running_server_is_found_past_one_that_is_no_model_server() {
    let (agent, stranger) = (newcomer(), Model::start());
    stranger.route("/v1/models", |_| Step::http(200, "<html>"));
    let models =
        [json!({ "id": "nomic-embed", "owned_by": "vllm" }), json!({ "id": "found", "max_model_len": 40_000 })];
    serve(&agent, "/v1/models", json!({ "object": "list", "data": models }));
    agent.set_env("ANYY_DISCOVERY_URLS", &format!("{},{}", stranger.url(), agent.model().url()));
    let usage = agent.run(&["hello"]).expect(0).events_of("usage").remove(0);
    assert_eq!(json!([usage["model"], usage["context_tokens"]]), json!(["vllm/found", 40_000]));
    assert!(stranger.requests().is_empty());
}

#[test]
fn ollama_is_given_a_model_that_calls_tools_and_an_explicit_window() {
    let agent = newcomer();
    ollama(&agent, &["chat-only:1b", "able:8b"]);
    agent.run(&["--toolsets", "file", "hello"]).expect(0);
    let body = agent.model().last_request().body;
    assert_eq!(json!([body["model"], body["options"]["num_ctx"]]), json!(["able:8b", 8192]));
}

#[test]
fn setup_asks_tests_and_stores_the_key_privately() {
    let agent = newcomer();
    serve(&agent, "/v1/models", json!({ "data": [{ "id": "first" }, { "id": "second", "context_length": 64_000 }] }));
    agent.model().play([weather_call()]);
    let answers = format!("99\nOpenAI\nlocalhost\n{}\nsk-typed-in\n2\n", agent.model().url());
    let ran = agent.cli_with_input(&["setup"], answers).expect(0);
    assert_has(&ran.stderr, &["Give a number from 1 to 10", "Write it in full", "It works."]);
    assert_has(&config(&agent), &["name: second", "context_tokens: 64000"]);
    assert!(![&ran.stdout, &ran.stderr, &config(&agent)].iter().any(|text| text.contains("sk-typed-in")));
    assert_eq!(agent.profile().join(".env").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    agent.ok(&["run", "hello"]);
    for request in agent.model().requests() {
        assert!(request.body["model"] == "second" && request.headers["authorization"] == "Bearer sk-typed-in");
    }
}

#[test]
fn setup_offers_a_key_that_it_found_and_can_replace_a_stored_one() {
    let agent = newcomer();
    agent.set_env("ANTHROPIC_BASE_URL", &agent.model().url());
    agent.write(agent.profile().join(".env"), "# Mine.\nANTHROPIC_API_KEY=sk-expired\n");
    agent.model().play([Step::error(401, "invalid x-api-key"), weather_call()]);
    let refused = agent.cli_with_input(&["setup"], "\n\n\n").expect(1).stderr;
    assert_has(&refused, &["1  Anthropic: ANTHROPIC_API_KEY is set", "nothing was saved", "invalid x-api-key"]);
    assert!(!agent.exists(agent.profile().join("config.yaml")));

    agent.cli_with_input(&["setup"], "\nsk-renewed\n\n").expect(0);
    assert_eq!(agent.model().last_request().headers["x-api-key"], "sk-renewed");
    assert_eq!(agent.read(agent.profile().join(".env")), "# Mine.\nANTHROPIC_API_KEY=sk-renewed\n");
}

#[test]
fn setup_downloads_a_model_into_ollama_only_when_told_to() {
    let (agent, pulled) = (newcomer(), Arc::new(AtomicBool::new(false)));
    ollama(&agent, &[]);
    let flag = pulled.clone();
    agent.model().play([weather_call()]).route("/api/pull", move |request| {
        flag.store(request.body["model"] == "qwen3:8b", Ordering::SeqCst);
        Step::http(200, "{\"status\":\"pulling\",\"completed\":55,\"total\":100}\n{\"status\":\"success\"}\n")
    });
    agent.cli_with_input(&["setup"], "\n\n\n").expect(2);
    assert!(!pulled.load(Ordering::SeqCst));
    let said = agent.cli_with_input(&["setup"], "\n\ny\n").expect(0).stderr;
    assert_has(&said, &["Ollama: running at", "GB download", "pulling 50%"]);
    assert!(pulled.load(Ordering::SeqCst));
    assert_has(&config(&agent), &["provider: ollama", "qwen3:8b"]);
}

#[test]
fn a_new_server_gets_nothing_that_was_meant_for_the_old_one() {
    let agent = Agent::new(
        "model:\n  base_url: MODEL_URL\n  name: old\n  api_key_env: OLD_KEY\n  headers: {x-team: '${OLD_KEY}'}\n  \
         retries: 1 # patient\ntimezone: UTC\n",
    );
    agent.set_env("OLD_KEY", "for-the-old-server");
    let new = Model::start();
    let ran = agent.cli(&["setup", "--base-url", &new.url(), "--model", "new"]).expect(0);
    assert_has(&ran.stderr, &["without calling the tool"]);
    agent.ok(&["run", "hello"]);
    let requests = new.requests();
    assert!(requests.len() == 2 && !format!("{requests:?}").contains("for-the-old-server"));
    assert_has(&config(&agent), &["retries: 1 # patient\n", "timezone: UTC"]);
}

#[test]
fn setup_with_nobody_to_answer_ends_and_saves_nothing() {
    let agent = newcomer();
    assert_has(&agent.cli(&["setup"]).expect(2).stderr, &["no answer"]);
    let without_key = agent.cli(&["setup", "--base-url", &agent.model().url(), "--api-key-env", "ABSENT"]);
    assert_has(&without_key.expect(1).stderr, &["ABSENT is not set"]);
    assert!(!agent.exists(agent.profile().join("config.yaml")));
}
