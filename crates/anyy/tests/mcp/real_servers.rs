//! Servers that other people wrote.

use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::*;

const TOOLS: &str = "echo,get-tiny-image,get-structured-content,get-resource-reference,trigger-long-running-operation";

fn exercise_everything(agent: &Agent) {
    agent.model().play([Step::calls([
        ("mcp_all_echo", json!({"message": "你好"})),
        ("mcp_all_get_tiny_image", json!({})),
        ("mcp_all_get_structured_content", json!({"location": "Chicago"})),
        ("mcp_all_get_resource_reference", json!({})),
        ("mcp_all_trigger_long_running_operation", json!({"duration": 0.3, "steps": 3})),
    ])]);
    agent.ok(&["mcp", "list", "--connect"]);
    let events = agent.turn(&[]).events();
    let request = agent.model().last_request();
    let expected = ["Echo: 你好", "image/png", "temperature", "Resource demo://", "completed"];
    assert_eq!(request.tool_results().len(), expected.len());
    for (result, part) in request.tool_results().iter().zip(expected) {
        assert!(result.contains(part), "{part}: {result}");
    }
    assert_eq!(request.images().len(), 1);
    assert!(events.iter().any(|event| event["type"] == "tool_execution_update" && event["content"] == "2/3"));
}

#[test]
#[ignore = "needs server-everything"]
fn server_everything_over_stdio() {
    let agent = agent();
    let include = format!("{TOOLS},trigger-elicitation-request");
    let server = npm_program("mcp-server-everything");
    agent.ok(&["mcp", "add", "all", "--include", &include, "--activate-toolset", "--", &server, "stdio"]);
    exercise_everything(&agent);

    agent.append_config("tool_governance:\n  rules: [{tool: mcp_all_trigger_elicitation_request, decision: allow}]\n");
    let call = agent.spawn(&["call", "mcp_all_trigger_elicitation_request", "--json"]);
    agent.rpc("approvals.decide", json!({"id": agent.pending()["id"], "decision": "deny"}));
    assert!(Ran::finish(call).last_result().content.contains("decline"));
}

#[test]
#[ignore = "needs server-everything"]
fn server_everything_over_http_and_through_a_restart() {
    let (agent, address) = (agent(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let start = || {
        let mut command = agent.program(npm_program("mcp-server-everything"));
        let server = Running(command.arg("streamableHttp").env("PORT", address.port().to_string()).spawn().unwrap());
        wait_until("it listens", || TcpStream::connect(address).is_ok());
        server
    };
    let server = start();
    agent.ok(&[
        "mcp",
        "add",
        "all",
        "--include",
        TOOLS,
        "--activate-toolset",
        "--url",
        &format!("http://{address}/mcp"),
    ]);
    exercise_everything(&agent);
    drop(server);
    let _server = start();
    assert_eq!(agent.call("mcp_all_echo", json!({"message": "again"})).content, "Echo: again");
}

#[test]
#[ignore = "needs mcp-server-time"]
fn a_python_server() {
    let agent = agent();
    let server = installed("python/bin/mcp-server-time");
    agent.ok(&[
        "mcp",
        "add",
        "time",
        "--include",
        "all",
        "--activate-toolset",
        "--",
        &server,
        "--local-timezone",
        "UTC",
    ]);
    let convert = |zone| {
        agent.call("mcp_time_convert_time", json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": zone}))
    };
    assert!(convert("Asia/Tokyo").content.contains("T21:00"));
    assert_eq!(convert("Nowhere/Land").status, "error");
}
