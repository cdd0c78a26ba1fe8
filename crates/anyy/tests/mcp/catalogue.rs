//! Names, schemas, pages and large catalogues.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn odd_names_become_legal_distinct_and_stable() {
    let long = "x".repeat(90);
    let own = ["Get Info", "a/b", "a_b", &long];
    let (agent, _fake) = with_server(json!({"tools": own.map(reader)}));
    agent.turn(&[]);
    let names = agent.offered_mcp_tools();
    assert_eq!((&*names[0], &*names[2]), ("mcp_s_get_info", "mcp_s_a_b"));
    for (name, own) in names.iter().zip(own) {
        assert!(name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'), "{name}");
        assert_eq!(agent.call(name, json!({})).content, format!("{own} got {{}}"));
    }
    agent.ok(&["gateway", "stop"]);
    agent.turn(&[]);
    assert_eq!(agent.offered_mcp_tools(), names);
}

#[test]
fn a_flawed_schema_is_repaired_or_withheld_and_the_rest_work() {
    let mut tools: Vec<_> = (0..50).map(|number| reader(&format!("t{number}"))).collect();
    tools[1]["inputSchema"] =
        json!({"type": "object", "properties": {"list": {"type": "array"}}, "additionalProperties": "object"});
    tools[2]["inputSchema"] = json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}});
    tools[3]["inputSchema"] = json!("nonsense");
    let (agent, _fake) = with_server(json!({ "tools": tools }));
    agent.model().play([Step::call("mcp_s_t1", json!({"list": [1]}))]);
    agent.turn(&[]);
    let request = agent.model().last_request();
    assert_eq!(agent.offered_mcp_tools().len(), 48);
    assert!(request.tool_schema("mcp_s_t1")["properties"]["list"]["items"].is_object());
    assert!(request.last_tool_result().contains("t1 got"));
    let listing = agent.rpc("tools.list", json!({})).to_string();
    assert!(
        listing.contains("`t2` is left out: its schema refers to") && listing.contains("`t3` is left out"),
        "{listing}"
    );
}

#[test]
fn list_changed_leads_to_every_page_being_read() {
    let announcer = doing(reader("a"), json!({"announce": true}));
    let (agent, fake) = (agent(), Fake::new(json!({"tools": [announcer]})));
    agent.use_servers(&[("s", fake.entry(&["a", "b", "c"]))]);
    agent.turn(&[]);
    assert_eq!(agent.offered_mcp_tools(), ["mcp_s_a"]);
    fake.set(json!({"page_size": 2, "tools": [announcer, reader("unasked"), reader("b"), reader("c")]}));
    agent.call("mcp_s_a", json!({}));
    agent.turn(&[]);
    assert_eq!(agent.offered_mcp_tools(), ["mcp_s_a", "mcp_s_b", "mcp_s_c"]);
}

#[test]
fn a_cursor_that_never_ends_is_followed_once() {
    let (agent, fake) = with_server(json!({"endless_cursor": true, "tools": [reader("a"), reader("b")]}));
    agent.turn(&[]);
    assert_eq!(agent.offered_mcp_tools(), ["mcp_s_a", "mcp_s_b"]);
    assert_eq!(fake.received("tools/list").len(), 2);
}

fn five_hundred() -> (Agent, Fake) {
    let mut tools: Vec<Value> = (0..498).map(|number| reader(&format!("report_{number}"))).collect();
    tools.extend([reader("find_invoice"), writer("refund_payment")]);
    with_server(json!({ "tools": tools }))
}

#[test]
fn five_hundred_tools_add_under_five_kilobytes_and_keep_the_prefix() {
    let (agent, _fake) = five_hundred();
    agent.turn(&["--toolsets", "clarify"]);
    let without = agent.model().last_request().raw.len();
    agent.model().play([
        Step::call("mcp_search", json!({"query": "find my invoices"})),
        Step::call("mcp_call", json!({"name": "mcp_s_find_invoice", "arguments": {"text": "march"}})),
    ]);
    agent.turn(&["--toolsets", "clarify,mcp-s"]);
    let [_, first, searched, called] = &agent.model().requests()[..] else { panic!("expected four requests") };
    assert!(first.raw.len() - without < 5_000);
    assert_eq!(agent.offered_mcp_tools(), ["mcp_search", "mcp_call"]);
    assert!(
        searched.last_tool_result().contains("mcp_s_find_invoice: ")
            && searched.last_tool_result().contains("properties")
    );
    assert!(called.last_tool_result().contains(r#"find_invoice got {"text":"march"}"#));
    assert_eq!(first.body["tools"], called.body["tools"]);
    assert!(called.messages().starts_with(searched.messages()));
}

#[test]
fn a_tool_that_was_searched_for_is_governed_as_itself() {
    let (agent, fake) = five_hundred();
    agent.append_config(
        "tool_governance:\n  rules: [{tool: mcp_s_report_1, decision: deny}]\n  \
         overrides: [{source: 'mcp:s', name: mcp_s_report_2, enabled: false}]\n",
    );
    let through = |name: &str| agent.call("mcp_call", json!({ "name": name })).status;
    assert_eq!(through("mcp_s_report_1"), "unauthorized");
    assert_eq!(through("mcp_s_report_2"), "unavailable");
    assert_eq!(through("bash"), "invalid");
    assert!(!agent.call("mcp_search", json!({})).content.lines().any(|name| name == "mcp_s_report_2"));

    agent.model().play([Step::call("mcp_call", json!({"name": "mcp_s_refund_payment", "arguments": {"text": "all"}}))]);
    agent.fails(&["run", "refund it"], 3);
    assert_eq!(agent.pending()["tool_name"], "mcp_s_refund_payment");
    assert!(fake.received("tools/call").is_empty());
    agent.ok(&["approvals", "approve"]);
    assert!(agent.model().last_request().last_tool_result().contains("refund_payment got"));
}
