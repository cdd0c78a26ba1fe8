//! Starting the gateway, and talking to it.

use std::os::unix::fs::PermissionsExt;

use anyy_testkit::{Agent, Ran, assert_has, wait_until};
use serde_json::{Value, json};

#[track_caller]
fn post(address: &str, token: &str, body: &str) -> (u16, String) {
    anyy_testkit::post_rpc(address, token, body).unwrap_or_else(|error| panic!("{error}: {body}"))
}

#[test]
fn commands_that_race_share_one_gateway() {
    let agent = Agent::new("");
    let clients: Vec<_> = (0..8).map(|_| agent.spawn(&["rpc", "gateway.status"])).collect();
    let pids: Vec<_> = clients.into_iter().map(|client| Ran::finish(client).expect(0).json()["pid"].clone()).collect();
    assert_eq!(pids, vec![json!(agent.gateway_pid()); 8]);
    agent.ok(&["gateway", "stop"]);
    agent.cli(&["gateway", "status"]).expect(1);
}

#[test]
fn a_gateway_that_nothing_needs_leaves() {
    let agent = Agent::new("gateway: {idle_seconds: 1}");
    agent.run(&["hi"]).expect(0);
    wait_until("it has left", || agent.gateway_pid().is_none());
    agent.run(&["--continue", "again"]).expect(0);
}

#[test]
fn profiles_are_private_and_apart() {
    let agent = Agent::new("");
    agent.run(&["hi"]).expect(0);
    let mode = |name: &str| agent.profile().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([".", "gateway.token", "state.db"].map(mode), [0o700, 0o600, 0o600]);
    let usage = agent.ok(&["--profile", "work", "usage", "--json"]);
    agent.ok(&["--profile", "work", "gateway", "stop"]);
    assert_eq!((usage.trim(), mode("profiles/work/state.db")), ("[]", 0o600));
}

#[test]
fn rpc_needs_the_token_and_follows_json_rpc() {
    let agent = Agent::new("");
    let (address, token) = agent.gateway();
    let status = r#"{"jsonrpc": "2.0", "id": "a", "method": "gateway.status"}"#;
    for wrong in ["", "wrong", &token.to_uppercase()] {
        assert_eq!(post(&address, wrong, status).0, 401);
    }
    let ask = |body: &str| serde_json::from_str::<Value>(&post(&address, &token, body).1).unwrap();
    assert_eq!(ask(status)["id"], "a");
    for (body, code) in [
        ("{", -32700),
        (&"[".repeat(100_000), -32700),
        ("[]", -32600),
        (r#"{"id": 1, "method": "gateway.status"}"#, -32600),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": "tools.lists"}"#, -32601),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": "tools.list", "params": {"session_id": 5}}"#, -32602),
    ] {
        assert_eq!(ask(body)["error"]["code"], code);
    }
    let batch =
        ask(r#"[{"jsonrpc": "2.0", "id": 1, "method": "grants.list"}, {"jsonrpc": "2.0", "method": "grants.list"}]"#);
    assert_eq!(batch, json!([{"jsonrpc": "2.0", "id": 1, "result": []}]));
}

#[test]
fn no_method_panics_on_random_parameters() {
    let agent = Agent::new("web: {search: {provider: searxng, base_url: 'MODEL_URL'}}\ntoolsets: {default: [clarify]}");
    let (address, token) = agent.gateway();
    let session = agent.run(&["hi"]).session_id();
    let names = "id session_id name text limit offset before days by query path title schedule now status decision scope data kind";
    let values = [
        json!(null),
        json!(-1),
        json!(0),
        json!(u64::MAX),
        json!(i64::MAX),
        json!(65535),
        json!(1e308),
        json!(""),
        json!("\0'\"%_"),
        json!("字".repeat(500)),
        json!([[]]),
        json!({}),
        json!(true),
        json!(session),
    ];
    // These would end the test, wait for a client or reach outside it.
    let left_out = [
        "gateway.stop",
        "profile.backup",
        "import.",
        "mcp.",
        "skills.install",
        "notifications.watch",
        "channels.await_code",
    ];
    let methods: Vec<String> = serde_json::from_value(agent.rpc("rpc.methods", json!({}))).unwrap();
    let mut random = fastrand::Rng::with_seed(11);
    for method in methods.iter().filter(|method| !left_out.iter().any(|name| method.starts_with(name))) {
        for round in 0..40 {
            let pair = |_| {
                (random.choice(names.split(' ').collect::<Vec<_>>()).unwrap(), random.choice(&values).unwrap().clone())
            };
            let params: Value = (0..=round % 2).map(pair).collect();
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
            let (status, reply) = post(&address, &token, &request);
            assert!(status == 200 && !reply.contains("a fault in Anyy"), "{request}\n{reply}");
        }
    }
}

#[test]
fn a_clients_environment_reaches_its_turn() {
    let agent = Agent::new("model: {provider: openai, name: m, base_url: 'MODEL_URL', api_key_env: FRESH_KEY}");
    assert_has(&agent.run(&["hi"]).expect(1).text(), &["FRESH_KEY is not set"]);
    agent.set_env("FRESH_KEY", "a-key-set-after-the-start");
    agent.run(&["hi"]).expect(0);
    assert_eq!(agent.model().last_request().headers["authorization"], "Bearer a-key-set-after-the-start");
}

#[test]
fn a_gateway_in_the_foreground_listens_where_it_is_told_and_guards_its_websocket() {
    use std::io::{BufRead, BufReader, Write};
    let agent = Agent::new("gateway: {listen: '127.0.0.1:1'}");
    let gateway = agent.spawn(&["gateway", "run", "--listen", "127.0.0.1:0"]);
    wait_until("it listens", || agent.gateway_pid() == Some(gateway.id()));
    let (address, token) = agent.gateway();
    assert_ne!(address, "127.0.0.1:1");
    for (token, status) in [("wrong", "401"), (&token, "101")] {
        let mut socket = std::net::TcpStream::connect(&address).unwrap();
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
        write!(socket, "GET /rpc HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n{upgrade}\r\n\r\n")
            .unwrap();
        assert_has(&BufReader::new(socket).lines().next().unwrap().unwrap(), &[status]);
    }
    assert_has(&agent.cli(&["gateway", "run"]).expect(1).stderr, &["already running"]);
    agent.ok(&["gateway", "stop"]);
    Ran::finish(gateway).expect(0);
}

#[test]
fn a_damaged_request_gets_an_answer_in_form() {
    let agent = Agent::new("");
    let (address, token) = agent.gateway();
    let sound = r#"[{"jsonrpc":"2.0","id":1,"method":"audit.list","params":{"limit":5}},{"jsonrpc":"2.0","id":"b","method":"events.stop","params":[]}]"#;
    let pieces = ["{", "}", "[", "]", "\"", ",", ":", "null", "-1", "1e999", "\\ud800", "字", "\0", ""];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..500 {
        let mut parts: Vec<_> = sound.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..parts.len());
            parts[at] = random.choice(pieces).unwrap();
        }
        let (status, reply) = post(&address, &token, &parts.concat());
        assert!(
            status == 204 || (status == 200 && reply.contains(r#""jsonrpc":"2.0""#)),
            "{}: {status}",
            parts.concat()
        );
    }
}
