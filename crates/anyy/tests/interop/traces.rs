//! Export to a collector on loopback.

use std::sync::{Arc, Mutex};

use anyy_testkit::{Agent, Step, assert_has, wait_until};
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

struct Collector {
    url: String,
    accepted: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
    _server: tokio::runtime::Runtime,
}

impl Collector {
    /// It answers its first requests with `refusals`, last first.
    fn start(refusals: Vec<StatusCode>) -> Self {
        let (accepted, refusals) = (Arc::<Mutex<Vec<_>>>::default(), Arc::new(Mutex::new(refusals)));
        let log = accepted.clone();
        let receive = move |headers: HeaderMap, body: Bytes| async move {
            refusals.lock().unwrap().pop().unwrap_or_else(|| {
                log.lock().unwrap().push((headers, body));
                StatusCode::OK
            })
        };
        let server = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().route("/v1/traces", axum::routing::post(receive));
        server.spawn(axum::serve(listener, routes).into_future());
        Self { url, accepted, _server: server }
    }

    fn config(&self, more: &str) -> String {
        format!("tracing: {{endpoint: '{}', {more}}}\n", self.url)
    }

    /// All that it has been sent, once that holds the ends of so many turns. Protobuf leaves strings as they are.
    fn after_turns(&self, turns: usize) -> String {
        let text =
            || self.accepted.lock().unwrap().iter().map(|(_, body)| String::from_utf8_lossy(body)).collect::<String>();
        wait_until("the turns are exported", || text().matches("anyy.turn.status").count() >= turns);
        text()
    }

    fn decode(&self, agent: &Agent) -> Vec<Value> {
        let accepted = self.accepted.lock().unwrap();
        let save = |(index, (_, body)): (usize, &(_, Bytes))| agent.write(format!("{index}.otlp"), body);
        let files: Vec<_> = accepted.iter().enumerate().map(save).collect();
        let files: Vec<_> = files.iter().map(|path| path.to_str().unwrap()).collect();
        serde_json::from_value(crate::python(agent, "decode_otlp.py", &files)).unwrap()
    }
}

/// A turn in which every piece of content holds the word "private".
fn read_something(agent: &Agent) {
    agent.write("private-name.txt", "private result, and hunter2-hunter2");
    let reads = ["private-name.txt", "private-missing.txt"].map(|path| ("read_file", json!({ "path": path })));
    agent.model().play([Step::calls(reads), Step::text("private answer")]);
    agent.run(&["private question with hunter2-hunter2"]).expect(0);
}

#[track_caller]
fn assert_holds(span: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&span[key], value, "{key} of {span:#}");
    }
}

#[test]
#[ignore = "needs the opentelemetry-proto package"]
fn the_official_decoder_reads_a_turn_with_its_requests_calls_and_child() {
    let collector = Collector::start(Vec::new());
    let agent = Agent::new(&collector.config("service_name: laptop"));
    agent.model().play([
        Step::call("read_file", json!({ "path": "missing.txt" })).with_usage(100, 10),
        Step::call("delegate_task", json!({ "goal": "think" })).with_usage(200, 20),
        Step::text("thought"),
        Step::text("done").with_usage(300, 30),
    ]);
    let ran = agent.run(&["go"]).expect(0);
    collector.after_turns(2);
    let spans = collector.decode(&agent);
    let [first, read, _, _, child, delegation, _, turn] = &spans[..] else { panic!("{spans:#?}") };

    assert!(spans.iter().all(|span| span["trace"] == turn["trace"] && span["service.name"] == "laptop"));
    assert!(spans.iter().all(|span| turn["start"].as_u64() <= span["start"].as_u64()));
    assert!(spans.iter().all(|span| span["end"].as_u64() <= turn["end"].as_u64()));
    assert_holds(
        turn,
        json!({
            "name": "invoke_agent anyy", "parent": "", "kind": "SPAN_KIND_INTERNAL", "status": "STATUS_CODE_UNSET",
            "gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": ran.session_id(),
            "gen_ai.usage.input_tokens": 600, "gen_ai.usage.output_tokens": 60, "anyy.turn.status": "completed",
        }),
    );
    assert_holds(
        first,
        json!({
            "name": "chat scripted", "parent": turn["id"], "kind": "SPAN_KIND_CLIENT", "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "scripted", "gen_ai.usage.input_tokens": 100,
        }),
    );
    let failed = &ran.results()[0];
    assert_holds(
        read,
        json!({
            "name": "execute_tool read_file", "parent": turn["id"], "status": "STATUS_CODE_ERROR",
            "error.type": failed.status, "gen_ai.tool.name": "read_file", "gen_ai.tool.call.id": failed.tool_call_id,
        }),
    );
    assert_holds(delegation, json!({ "name": "execute_tool delegate_task", "anyy.tool.status": "success" }));
    assert_holds(child, json!({ "parent": delegation["id"], "anyy.session.origin": "child" }));
}

#[test]
#[ignore = "needs the opentelemetry-proto package"]
fn waiting_is_no_error_and_a_failed_turn_is() {
    let collector = Collector::start(Vec::new());
    let agent = Agent::new(&collector.config(""));
    agent.call_ok("task_list", json!({}));
    agent.model().play([Step::call("write_file", json!({ "path": "a", "content": "a" })), Step::error(400, "broken")]);
    agent.run(&["write"]).expect(3);
    let id = agent.approvals()[0]["id"].take();
    agent.approve(&[id.as_str().unwrap()]).expect(1);
    collector.after_turns(2);
    let spans = collector.decode(&agent);
    let [by_hand, _, asked, waited, replayed, failed] = &spans[..] else { panic!("{spans:#?}") };

    assert_holds(by_hand, json!({ "name": "execute_tool task_list", "parent": "" }));
    assert_holds(
        asked,
        json!({ "anyy.tool.status": "change_plan_created", "anyy.approval_id": id, "error.type": null }),
    );
    assert_holds(waited, json!({ "anyy.turn.status": "waiting", "status": "STATUS_CODE_UNSET" }));
    assert_holds(replayed, json!({ "gen_ai.tool.call.id": asked["gen_ai.tool.call.id"], "parent": failed["id"] }));
    assert_holds(failed, json!({ "error.type": "failed", "status": "STATUS_CODE_ERROR" }));
}

#[test]
fn content_is_left_out_until_asked_for_and_then_masked() {
    let collector = Collector::start(Vec::new());
    let agent = Agent::new(&collector.config("headers: {Authorization: 'Bearer ${COLLECTOR_KEY}'}"));
    agent.write(agent.profile().join(".env"), "COLLECTOR_KEY=hunter2-hunter2\n");
    read_something(&agent);
    let sent = collector.after_turns(1);
    assert_has(&sent, &["invoke_agent anyy", "chat scripted", "execute_tool read_file"]);
    assert!(!sent.contains("private"), "{sent}");
    let headers = collector.accepted.lock().unwrap()[0].0.clone();
    assert_eq!(headers["authorization"], "Bearer hunter2-hunter2");
    assert_eq!(headers["content-type"], "application/x-protobuf");

    agent.configure(&collector.config("content: true"));
    agent.rpc("config.reload", json!({}));
    read_something(&agent);
    let sent = collector.after_turns(2);
    assert_has(&sent, &["private question", "private-name.txt", "private result", "private answer"]);
    assert!(!sent.contains("hunter2"), "{sent}");
}

#[test]
fn a_running_gateway_starts_and_stops_tracing_with_the_setting() {
    let (collector, agent) = (Collector::start(Vec::new()), Agent::new(""));
    let turn_with = |config: &str| {
        agent.configure(config);
        agent.rpc("config.reload", json!({}));
        agent.run(&["hi"]).session_id()
    };
    let (before, during) = (turn_with(""), turn_with(&collector.config("")));
    collector.after_turns(1);
    let after = turn_with("");
    agent.stop_gateway();
    let sent = collector.after_turns(1);
    assert_eq!([before, during, after].map(|id| sent.contains(&id)), [false, true, false]);
}

#[test]
fn a_busy_collector_is_tried_again_and_a_refusing_one_is_logged() {
    let collector = Collector::start(vec![StatusCode::SERVICE_UNAVAILABLE, StatusCode::UNAUTHORIZED]);
    let agent = Agent::new(&collector.config(""));
    agent.call_ok("task_list", json!({}));
    let log = agent.profile().join("logs/gateway.log");
    wait_until("the refusal is logged", || std::fs::read_to_string(&log).is_ok_and(|text| text.contains("401")));
    agent.run(&["hi"]).expect(0);
    assert!(!collector.after_turns(1).contains("task_list"));
}

#[test]
fn the_last_spans_are_sent_as_the_gateway_stops() {
    let collector = Collector::start(Vec::new());
    let agent = Agent::new(&collector.config(""));
    agent.run(&["hi"]).expect(0);
    agent.ok(&["gateway", "stop"]);
    assert_has(&collector.after_turns(1), &["completed"]);
}

#[test]
fn an_address_that_is_not_http_is_refused() {
    let agent = Agent::new("tracing: {endpoint: 'localhost:4318'}");
    assert_has(&agent.cli(&["run", "hi"]).expect(2).stderr, &["tracing.endpoint", "http://127.0.0.1:4318"]);
}
