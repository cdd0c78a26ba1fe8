//! The official conformance suite. What fails by design is listed here, and with reasons in the docs.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const CLIENT_EXCEPTIONS: [&str; 3] =
    ["auth/2025-03-26-oauth-metadata-backcompat", "auth/client-credentials-jwt", "auth/cross-app-access-complete-flow"];
const SERVER_SCENARIOS: [&str; 14] = [
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-error",
    "tools-call-with-progress",
    "json-schema-2020-12",
    "server-sse-polling",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
];

fn suite(agent: &Agent) -> std::process::Command {
    agent.program(npm_program("conformance"))
}

/// The checks that the suite saved for a scenario.
fn checks(results: &Path, scenario: &str) -> Vec<Value> {
    let (folder, name) = scenario.rsplit_once('/').unwrap_or(("", scenario));
    let is_it =
        |path: &std::path::PathBuf| path.file_name().unwrap().to_string_lossy().starts_with(&format!("{name}-2"));
    let found = std::fs::read_dir(results.join(folder)).unwrap().map(|entry| entry.unwrap().path()).find(is_it);
    serde_json::from_slice(&std::fs::read(found.expect(scenario).join("checks.json")).unwrap()).unwrap()
}

fn passed(checks: &[Value]) -> bool {
    checks.iter().any(|check| check["status"] == "SUCCESS") && checks.iter().all(|check| check["status"] != "FAILURE")
}

fn client_passes(scenario: &str) -> Result<(), String> {
    let agent = agent();
    let client =
        format!("{} {}/tests/mcp/conformance_client.py", installed("python/bin/python"), env!("CARGO_MANIFEST_DIR"));
    let visit = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])";
    let browser = format!(r#"exec {} -c '{visit}' "$1""#, installed("python/bin/python"));
    let mut command = suite(&agent);
    command.args(["client", "--timeout", "120000", "-o", "results", "--scenario", scenario, "--command", &client]);
    let output =
        command.env("ANYY", Agent::binary()).env("BROWSER", agent.script("browser", &browser)).output().unwrap();
    let sound = passed(&checks(&agent.workspace().join("results"), scenario)) && output.status.success();
    let said = [output.stdout, output.stderr].concat();
    sound.then_some(()).ok_or_else(|| format!("{scenario}:\n{}", anyy_text::tail(&anyy_text::decode(&said), 6_000)))
}

#[test]
#[ignore = "needs the conformance suite"]
fn client_scenarios() {
    let listed = Ran::finish(suite(&agent()).args(["list", "--client"]).current_dir("/").spawn().unwrap()).stdout;
    let scenarios: Vec<_> = listed.lines().filter_map(|line| line.strip_prefix("  - ")?.split(' ').next()).collect();
    assert_eq!(scenarios.len(), 26, "{listed}");
    // `sse-retry` times a reconnection to within 200 ms, which a busy machine can miss.
    let tries = |scenario| if scenario == "sse-retry" { 5 } else { 1 };
    let failure = |scenario| {
        (1..tries(scenario))
            .fold(client_passes(scenario), |so_far, _| so_far.or_else(|_| client_passes(scenario)))
            .err()
    };
    let failures: Vec<_> =
        scenarios.into_iter().filter(|name| !CLIENT_EXCEPTIONS.contains(name)).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// The tools that the suite expects a server to have.
fn fixtures() -> Value {
    let giving = |name, content: Value| doing(reader(name), json!({"result": {"content": content}}));
    let text = json!({"type": "text", "text": "Some text."});
    let image = json!({"type": "image", "mimeType": "image/png", "data": PNG});
    let audio = json!({"type": "audio", "mimeType": "audio/wav", "data": "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA="});
    let resource =
        json!({"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."}});
    let mut modern = reader("json_schema_2020_12_tool");
    modern["inputSchema"] = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}},
        "additionalProperties": false,
    });
    json!({"tools": [
        giving("test_simple_text", json!([text])),
        giving("test_image_content", json!([image])),
        giving("test_audio_content", json!([audio])),
        giving("test_embedded_resource", json!([resource])),
        giving("test_multiple_content_types", json!([text, image, resource])),
        doing(reader("test_error_handling"), json!({"result": {"isError": true, "content": [text]}})),
        doing(reader("test_tool_with_progress"), json!({"progress": 3, "pause_ms": 300})),
        reader("test_reconnection"),
        modern,
    ]})
}

#[test]
#[ignore = "needs the conformance suite"]
fn server_scenarios_that_concern_tools() {
    let (agent, _fake) = with_server(fixtures());
    let (_server, url) = agent.serve_http(&["--proxy", "s"]);
    suite(&agent).args(["server", "--suite", "all", "-o", "results", "--url", &url]).output().unwrap();
    for scenario in SERVER_SCENARIOS {
        let checks = checks(&agent.workspace().join("results"), &format!("server-{scenario}"));
        assert!(passed(&checks), "{scenario}: {checks:#?}");
    }
}
