//! Who gets in, and what they may then ask for.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyy_testkit::{Agent, assert_has, wait_until};
use serde_json::{Value, json};

use crate::http::{Reply, request};

fn code(agent: &Agent) -> String {
    agent.ok(&["dashboard", "--no-open"]).trim().split_once("#code=").unwrap().1.to_owned()
}

fn sign_in(address: &str, secret: &str) -> Reply {
    request(address, "POST /dashboard/key", &[], json!({ "secret": secret }))
}

/// The gateway's address, and a browser's key.
fn signed_in(agent: &Agent) -> (String, String) {
    let (address, token) = agent.gateway();
    let key = sign_in(&address, &format!(" {token}\r\n")).expect(200).json()["key"].as_str().unwrap().to_owned();
    (address, key)
}

fn rpc(address: &str, headers: &[(&str, &str)], method: &str, params: Value) -> Reply {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    request(address, "POST /dashboard/rpc", headers, body)
}

#[test]
fn the_command_opens_a_link_that_works_once() {
    let agent = Agent::new("");
    let opener = agent.write("opener", "#!/bin/sh\necho \"$1\" > link.new && mv link.new link\n");
    fs::set_permissions(&opener, fs::Permissions::from_mode(0o755)).unwrap();
    let link = agent.set_env("BROWSER", opener.to_str().unwrap()).ok(&["dashboard"]);
    wait_until("the browser is started", || agent.exists("link"));
    assert_eq!(agent.read("link"), link);

    let (address, token) = agent.gateway();
    assert!(address.starts_with("127.0.0.1:") && !link.contains(&token));
    let code = link.trim().strip_prefix(&format!("http://{address}/dashboard#code=")).unwrap();
    sign_in(&address, code).expect(200);
    assert_has(&sign_in(&address, code).expect(401).text, &["works once"]);
    sign_in(&address, "").expect(401);
}

#[test]
fn without_a_browser_the_link_is_still_printed() {
    let agent = Agent::new("");
    let ran = agent.set_env("BROWSER", "/no/such/browser").cli(&["dashboard"]).expect(0);
    assert_has(&ran.stdout, &["/dashboard#code="]);
    assert_has(&ran.stderr, &["Open the link yourself"]);
}

#[test]
fn codes_and_keys_expire() {
    let agent = Agent::new("");
    agent.set_env("ANYY_CLOCK", "2027-01-01T00:00:00Z");
    let (code, (address, key)) = (code(&agent), signed_in(&agent));
    let status = || rpc(&address, &[("x-anyy-key", &key)], "gateway.status", json!({})).status;
    agent.rpc("clock.set", json!({ "now": "2027-01-01T00:05:01Z" }));
    sign_in(&address, &code).expect(401);
    assert_eq!(status(), 200);
    agent.rpc("clock.set", json!({ "now": "2027-02-01T00:00:00Z" }));
    assert_eq!(status(), 401);
}

#[test]
fn a_key_opens_only_the_dashboard_and_only_until_it_signs_out() {
    let agent = Agent::new("");
    let (address, key) = signed_in(&agent);
    let headers = [("x-anyy-key", key.as_str())];
    rpc(&address, &[], "gateway.status", json!({})).expect(401);
    request(&address, "POST /rpc", &[("authorization", &format!("Bearer {key}"))], "{}").expect(401);
    assert_eq!(rpc(&address, &headers, "gateway.status", json!({})).json()["result"]["approvals"], 0);

    let file = agent.write("notes.txt", "private");
    for (method, params) in [
        ("tools.call", json!({ "name": "read_file", "arguments": { "path": "notes.txt" } })),
        ("dashboard.code", json!({})),
        ("gateway.stop", json!({})),
        ("artifacts.add", json!({ "path": file })),
        ("artifacts.add", json!([file, null, null, null])),
        ("turn.send", json!({ "text": "hi", "env": { "PATH": "/tmp" } })),
    ] {
        let reply = rpc(&address, &headers, method, params).json();
        assert_has(reply["error"]["message"].as_str().unwrap(), &["the dashboard may not"]);
    }
    let batch = json!([{ "jsonrpc": "2.0", "id": 1, "method": "dashboard.code" }]);
    assert_has(&request(&address, "POST /dashboard/rpc", &headers, batch).text, &["the dashboard may not"]);

    request(&address, "DELETE /dashboard/key", &headers, "").expect(204);
    rpc(&address, &headers, "gateway.status", json!({})).expect(401);
}

#[test]
fn every_method_that_the_pages_call_exists() {
    let methods = Agent::new("").rpc("rpc.methods", json!({}));
    let declared = include_str!("../../../anyy-dashboard/rpc.d.ts").lines();
    for name in declared.filter_map(|line| Some(line.strip_prefix("  \"")?.split_once('"')?.0)) {
        assert!(methods.as_array().unwrap().contains(&json!(name)), "{name}");
    }
}

#[test]
fn a_refusal_names_the_check_and_the_setting_that_lifts_it() {
    let agent = Agent::new("");
    let (address, key) = signed_in(&agent);
    let status = |header: (&str, &str)| rpc(&address, &[("x-anyy-key", &key), header], "gateway.status", json!({}));
    let (host, origin) = (("host", "anyy.example"), ("origin", "https://anyy.example"));

    assert_has(&status(host).expect(403).text, &["Host check", "add anyy.example to gateway.allowed_hosts"]);
    assert_has(&status(origin).expect(403).text, &["Origin check", "gateway.allowed_hosts"]);
    request(&address, "GET /dashboard", &[host], "").expect(403);
    for foreign in ["null", "http://127.0.0.1:1", "http://localhost.example"] {
        status(("origin", foreign)).expect(403);
    }
    status(("origin", &format!("http://{address}"))).expect(200);
    for own in ["localhost:7420", "192.0.2.7:7420", "[::1]:7420"] {
        status(("host", own)).expect(200);
    }

    agent.configure("gateway: {allowed_hosts: [Anyy.Example]}");
    status(host).expect(200);
    status(origin).expect(200);
    status(("origin", "https://anyy.example:8443")).expect(403);
}

#[test]
fn pages_carry_the_security_policy_and_are_revalidated() {
    let (agent, get) = (Agent::new(""), "GET /dashboard/assets/app.js");
    let (address, _) = agent.gateway();
    let page = request(&address, "GET /dashboard/tools", &[], "").expect(200);
    assert_has(page.header("content-security-policy"), &["default-src 'none'", "frame-ancestors 'none'"]);
    assert!(!page.header("content-security-policy").contains("unsafe"));
    let script = request(&address, get, &[], "").expect(200);
    request(&address, get, &[("if-none-match", script.header("etag"))], "").expect(304);
    request(&address, "GET /dashboard/assets/..%2fCargo.toml", &[], "").expect(404);
}
