//! Starting, sharing, losing and ending servers.

use serde_json::json;

use crate::support::*;

#[test]
fn banners_logs_and_a_byte_order_mark_are_skipped() {
    for banner in ["Server ready\n\n{\"level\": \"info\"}\n", "\u{feff}"] {
        let (agent, _fake) = with_server(json!({"banner": banner, "tools": [reader("t")]}));
        assert_eq!(agent.call("mcp_s_t", json!({})).status, "success", "{banner:?}");
        assert_eq!(agent.health("s")["log"].to_string().contains("Server ready"), banner.contains("ready"));
    }
}

#[test]
fn one_instance_serves_every_session_and_its_tree_ends_with_the_gateway() {
    let (agent, fake) = with_server(json!({"grandchild": true, "tools": [reader("t")]}));
    for number in 0..50 {
        if number == 25 {
            agent.append_config("timezone: UTC\n");
        }
        assert_eq!(agent.call("mcp_s_t", json!({})).status, "success");
    }
    let [start] = &fake.starts()[..] else { panic!("it was started more than once") };
    let tree = ["started", "grandchild"].map(|key| start[key].as_u64().unwrap());
    assert!(tree.into_iter().all(is_running));
    agent.ok(&["gateway", "stop"]);
    wait_until("the whole tree ends", || !tree.into_iter().any(is_running));
}

#[test]
fn changing_how_a_server_starts_replaces_its_process() {
    let (agent, fake) = with_server(json!({"tools": [reader("t")]}));
    agent.call("mcp_s_t", json!({}));
    agent.ok(&["mcp", "configure", "s", "--env", "MODE=fast"]);
    assert_eq!(agent.call("mcp_s_t", json!({})).status, "success");
    let [old, _] = &fake.starts()[..] else { panic!("expected two starts") };
    wait_until("the old one ends", || !is_running(old["started"].as_u64().unwrap()));
}

#[test]
fn a_write_that_may_have_run_is_not_sent_again() {
    let dies = |tool| doing(tool, json!({"exit": true}));
    let (agent, fake) = with_server(json!({"tools": [dies(writer("put")), dies(reader("get")), reader("fine")]}));
    agent.append_config("tool_governance:\n  rules: [{tool: mcp_s_put, decision: allow}]\n");
    let said = agent.call("mcp_s_put", json!({})).content;
    assert!(said.contains("unknown") && said.contains("out of cheese"), "{said}");
    assert_eq!(fake.received("tools/call").len(), 1);
    assert_eq!(agent.call("mcp_s_get", json!({})).status, "error");
    assert_eq!(fake.received("tools/call").len(), 3, "a read is tried once more");
    assert_eq!(agent.call("mcp_s_fine", json!({})).status, "success");
}

#[test]
fn a_forgotten_session_is_opened_again() {
    let (agent, fake) = (agent(), Fake::new(json!({"tools": [writer("put")]})));
    let server = fake.listen(0);
    let policy = json!({"approval_policy": "none", "execution_policy": "direct"});
    agent.use_servers(&[(
        "s",
        json!({"url": server.url, "headers": {"X-Key": "k"}, "include": ["put"], "policy": policy}),
    )]);
    for (round, status) in [404, 404, 400].into_iter().enumerate() {
        fake.set(json!({"tools": [writer("put")], "session": format!("s{round}"), "forgotten_status": status}));
        assert_eq!(agent.call("mcp_s_put", json!({})).status, "success", "{status}");
        assert_eq!(fake.received("tools/call").len(), round + 1);
    }
    assert_eq!(fake.received("tools/call")[0]["key"], "k");
}

#[test]
fn a_server_that_was_down_is_never_given_up_on() {
    let (agent, fake) = (agent(), Fake::new(json!({"tools": [reader("get")]})));
    let server = fake.listen(0);
    agent.use_servers(&[("s", json!({"url": server.url, "include": ["get"]}))]);
    assert_eq!(agent.call("mcp_s_get", json!({})).status, "success");
    let port = server.port;
    drop(server);
    for _ in 0..10 {
        let end = agent.call("mcp_s_get", json!({}));
        assert!(end.status == "unavailable" && end.content.contains("cannot connect"), "{end:?}");
    }
    let _server = fake.listen(port);
    wait_until("it is back", || agent.call("mcp_s_get", json!({})).status == "success");
}

#[test]
fn broken_servers_stop_nothing_and_a_slow_one_joins_later() {
    let spec = |stall| json!({"stall": stall, "tools": [reader("t")]});
    let (agent, [good, hung, slow]) = (agent(), [false, true, true].map(|stall| Fake::new(spec(stall))));
    let absent = json!({"command": "no-such-server", "include": ["t"]});
    agent.use_servers(&[
        ("absent", absent),
        ("good", good.entry(&["t"])),
        ("hung", hung.entry(&["t"])),
        ("slow", slow.entry(&["t"])),
    ]);
    agent.set(&["mcp", "wait_ms"], 200);
    agent.call("mcp_good_t", json!({}));

    let told = agent.turn(&[]).stdout;
    assert_eq!(agent.offered_mcp_tools(), ["mcp_good_t"]);
    let listed = agent.rpc("tools.list", json!({})).to_string();
    for reason in ["mcp-absent", "was not found", "mcp-hung", "mcp-slow", "still starting"] {
        assert!(told.contains(reason), "the user is told {reason}: {told}");
        assert!(agent.model().last_request().contains(reason), "the model is told {reason}");
        assert!(listed.contains(reason), "/toolsets says {reason}");
    }

    slow.set(spec(false));
    wait_until("the slow one is ready", || agent.health("slow")["state"] == "ready");
    agent.turn(&["--continue"]);
    assert_eq!(agent.offered_mcp_tools(), ["mcp_good_t", "mcp_slow_t"]);
}
