//! Descriptors, their overrides, and the limits that can be edited.

use anyy_testkit::{Agent, assert_has};
use serde_json::{Value, json};

fn descriptor(agent: &Agent, name: &str) -> Value {
    agent.rpc("tools.list", json!({"all": true}))["tools"]
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == name)
        .unwrap()
        .clone()
}

#[test]
fn every_tool_has_its_stated_policy() {
    let tools = Agent::new("").rpc("tools.list", json!({"all": true}))["tools"].as_array().unwrap().clone();
    let policies = [
        (
            "runtime-low none audit",
            "memory task_create task_update automation_create automation_update notify_user delegate_task background_job process text_to_speech image_generate",
        ),
        ("runtime-high hook change_plan", "write_file patch"),
        ("config-low hook change_plan", "skill_manage"),
        ("dangerous hook change_plan", "bash"),
        ("runtime-high hook confirm", "send_message browser_click browser_type browser_select browser_press"),
        ("runtime-high always confirm", "email_send calendar_create calendar_update calendar_cancel"),
        ("dangerous always confirm", "computer_use"),
        (
            "read none direct",
            "web_search web_fetch web_extract session_search session_read task_list automation_list automation_history clarify read_file search_files messaging_status message_receipt skills_list skill_view skills_reload artifact_list artifact_inspect email_status email_search email_read calendar_list calendar_draft browser_navigate browser_snapshot browser_screenshot",
        ),
    ];
    for (policy, names) in policies {
        for name in names.split(' ') {
            let tool = tools.iter().find(|tool| tool["name"] == name).unwrap_or_else(|| panic!("there is no {name}"));
            assert_eq!(
                ["risk", "approval_policy", "execution_policy"].map(|field| tool[field].as_str().unwrap()).join(" "),
                policy,
                "{name}"
            );
        }
    }
    for tool in &tools {
        assert!(
            ["source", "description", "toolset", "audit_category"]
                .iter()
                .all(|field| tool[field].as_str().is_some_and(|text| !text.is_empty()))
        );
        assert!(
            tool["timeout_ms"].as_u64() > Some(0)
                && tool["enabled"] == true
                && tool["input_schema"]["type"] == "object"
        );
        assert!(tool["output_budget"]["stored_chars"].as_u64() >= tool["output_budget"]["visible_chars"].as_u64());
    }
}

#[test]
fn an_override_tunes_a_tool_and_leaves_its_toolset() {
    let agent =
        crate::overriding("name: bash, timeout_ms: 60000, output_budget: {visible_chars: 8000, stored_chars: 200000}");
    let bash = descriptor(&agent, "bash");
    assert_eq!((&bash["toolset"], &bash["timeout_ms"]), (&json!("terminal"), &json!(60000)));
    assert_eq!(bash["output_budget"], json!({"visible_chars": 8000, "stored_chars": 200_000}));
}

#[test]
fn bad_overrides_are_refused_with_their_place() {
    for (fields, cause) in [
        ("name: bsh", "bash"),
        ("name: bash, toolset: web", "toolset"),
        ("name: bash, risk: mild", "runtime-low"),
        ("name: bash}, {source: builtin, name: bash", "overrides[1]"),
        ("name: bash}, {source: plugin, name: x", "mcp:"),
        ("name: bash, output_budget: {visible_chars: -1}", "visible_chars"),
        ("name: bash, output_budget: {stored_chars: 1000001}", "1000000"),
        ("name: bash, output_budget: {visible_chars: 10, stored_chars: 9}", "stored_chars"),
    ] {
        assert_has(&crate::overriding(fields).cli(&["run", "hi"]).expect(2).stderr, &["config.yaml:2", cause]);
    }
    let agent = Agent::new(
        "tool_governance: {overrides: [{source: 'mcp:docs', name: mcp_docs_search, approval_policy: always}]}",
    );
    assert_has(&agent.rpc("tools.list", json!({}))["warnings"].to_string(), &["mcp_docs_search"]);
}

#[test]
fn only_limits_can_be_updated_and_they_are_saved_with_comments_kept() {
    let agent = Agent::new("# Mine.\ntimezone: UTC # too\n");
    let update = |mut fields: Value| {
        (fields["source"], fields["name"]) = (json!("builtin"), fields.get("name").cloned().unwrap_or(json!("bash")));
        agent.try_rpc("tools.update_limits", fields)
    };
    update(json!({"timeout_ms": 1234, "output_budget": {"visible_chars": 500}})).expect(0);
    let saved = agent.read(agent.profile().join("config.yaml"));
    assert_has(&saved, &["# Mine.\ntimezone: UTC # too\n", "1234"]);
    assert_eq!(descriptor(&agent, "bash")["timeout_ms"], 1234);
    for refused in [
        json!({"risk": "read"}),
        json!({"approval_policy": "none"}),
        json!({"execution_policy": "direct"}),
        json!({"enabled": false}),
        json!({"output_budget": {"visible_chars": 1_000_001}}),
        json!({"timeout_ms": -1}),
        json!({"name": "bsh", "timeout_ms": 5}),
    ] {
        update(refused).expect(2);
    }
    assert_eq!(agent.read(agent.profile().join("config.yaml")), saved);
}
