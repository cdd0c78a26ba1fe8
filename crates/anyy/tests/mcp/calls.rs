//! What passes between a call and its server.

use serde_json::{Value, json};

use crate::support::*;

fn one_tool(does: Value) -> (Agent, Fake) {
    with_server(json!({"tools": [doing(reader("t"), does)]}))
}

#[test]
fn progress_arrives_in_order_before_the_result() {
    let (agent, _fake) = one_tool(json!({"progress": 3}));
    let events = agent.cli(&["call", "mcp_s_t", "--json"]).events();
    let of_tool = events.iter().filter(|event| event["tool_name"] == "mcp_s_t");
    let seen: Vec<_> = of_tool.map(|event| event["content"].as_str().unwrap_or("start")).collect();
    assert_eq!(seen, ["start", "1/3 working", "2/3 working", "3/3 working", "t got {}"]);
}

#[test]
fn a_timeout_cancels_the_call_at_the_server_and_keeps_the_connection() {
    let (agent, fake) =
        with_server(json!({"tools": [doing(reader("t"), json!({"pause_ms": 600_000})), reader("quick")]}));
    agent.append_config("tool_governance:\n  overrides: [{source: 'mcp:s', name: mcp_s_t, timeout_ms: 3000}]\n");
    assert_eq!(agent.call("mcp_s_t", json!({})).status, "timeout");
    wait_until("the server is told", || !fake.received("notifications/cancelled").is_empty());
    assert_eq!(
        fake.received("notifications/cancelled")[0]["params"]["requestId"],
        fake.received("tools/call")[0]["id"]
    );
    assert_eq!(agent.call("mcp_s_quick", json!({})).status, "success");
    assert_eq!(fake.starts().len(), 1);
}

#[test]
fn every_kind_of_content_reaches_the_model() {
    let (agent, _fake) = one_tool(json!({"result": {
        "content": [
            {"type": "text", "text": "hello"},
            {"type": "image", "mimeType": "image/png", "data": PNG},
            {"type": "resource", "resource": {"uri": "file:///notes.txt", "text": "a note"}},
            {"type": "resource", "resource": {"uri": "file:///data.bin", "blob": "AAEC"}},
            {"type": "resource_link", "uri": "file:///more", "name": "more"},
            {"type": "image", "mimeType": "image/png", "data": "not base64!"},
        ],
        "structuredContent": {"count": 7},
    }}));
    agent.model().play([Step::call("mcp_s_t", json!({}))]);
    agent.turn(&[]);
    let request = agent.model().last_request();
    for part in ["hello", "image/png", "a note", "data.bin", "file:///more", "not base64", r#"{"count":7}"#] {
        assert!(request.last_tool_result().contains(part), "{part}: {}", request.last_tool_result());
    }
    assert_eq!(request.images().len(), 1);
}

#[test]
fn an_errors_structured_detail_is_kept_and_the_server_is_not_restarted() {
    let mut tool = doing(
        reader("t"),
        json!({"result": {"isError": true, "content": [], "structuredContent": {"why": "quota", "extra": 1}}}),
    );
    tool["outputSchema"] = json!({"type": "object", "properties": {"why": {}}, "additionalProperties": false});
    let (agent, fake) = with_server(json!({"tools": [tool]}));
    for _ in 0..4 {
        let end = agent.call("mcp_s_t", json!({}));
        assert_eq!((&*end.status, &*end.content), ("error", r#"{"why":"quota","extra":1}"#));
    }
    assert_eq!(fake.starts().len(), 1);
}

#[test]
fn structured_content_that_repeats_the_text_is_sent_once() {
    let result = json!({"content": [{"type": "text", "text": "{\"a\": 1}"}], "structuredContent": {"a": 1}});
    let (agent, _fake) = one_tool(json!({ "result": result }));
    assert_eq!(agent.call("mcp_s_t", json!({})).content, "{\"a\": 1}");
}

#[test]
fn arguments_outside_the_schema_never_reach_the_server() {
    let mut tool = reader("t");
    tool["inputSchema"] = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let (agent, fake) = with_server(json!({"tools": [tool]}));
    assert_eq!(agent.call("mcp_s_t", json!({"n": "one"})).status, "invalid");
    assert!(fake.received("tools/call").is_empty());
}

fn asking(modern: bool) -> (Agent, Fake) {
    let fields =
        json!({"name": {"type": "string"}, "seats": {"type": "integer", "default": 2}, "vip": {"type": "boolean"}});
    let ask = json!({"message": "Who is coming?", "requestedSchema": {"type": "object", "properties": fields, "required": ["name"]}});
    with_server(json!({"modern": modern, "tools": [doing(reader("t"), json!({ "ask": ask }))]}))
}

#[test]
fn a_servers_questions_go_to_the_owner_in_both_generations_of_the_protocol() {
    for modern in [false, true] {
        let (agent, _fake) = asking(modern);
        let call = agent.spawn(&["call", "mcp_s_t", "--json"]);
        for (shown, answer) in [("Who is coming?", "Ada"), ("skip for 2", "many"), ("integer", "1"), ("vip", "skip")] {
            let question = agent.pending();
            let text = question["question"]["text"].as_str().unwrap();
            assert!(text.contains("The MCP server s asks") && text.contains(shown), "{text}");
            agent.rpc("approvals.decide", json!({"id": question["id"], "decision": "answer", "text": answer}));
        }
        let told: Value = serde_json::from_str(&Ran::finish(call).last_result().content).unwrap();
        assert_eq!(told, json!({"action": "accept", "content": {"name": "Ada", "seats": 1}}));
    }
}

#[test]
fn denying_a_servers_question_declines_it() {
    let (agent, _fake) = asking(false);
    let call = agent.spawn(&["call", "mcp_s_t", "--json"]);
    agent.rpc("approvals.decide", json!({"id": agent.pending()["id"], "decision": "deny"}));
    assert_eq!(Ran::finish(call).last_result().content, r#"{"action":"decline"}"#);
}
