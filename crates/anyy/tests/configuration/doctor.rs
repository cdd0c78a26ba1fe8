//! `anyy doctor`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::{Value, json};

use crate::{newcomer, serve, weather_call};

/// Each finding as `level check: detail`.
#[track_caller]
fn findings(agent: &Agent, code: i32) -> String {
    let line =
        |finding: &Value| ["level", "check", "detail"].map(|field| finding[field].as_str().unwrap()).join(" ") + "\n";
    agent.cli(&["doctor", "--json"]).expect(code).json().as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_sound_profile_passes_without_spending_a_token() {
    let agent = Agent::new("toolsets: {default: [file]}");
    serve(&agent, "/v1/models", json!({ "data": [{ "id": "scripted" }] }));
    let parts = [
        "ok config",
        "ok model openai/scripted",
        " guard ",
        " rehearsal ",
        "ok checkpoint",
        "ok gateway",
        "4 tools from 1 toolset",
    ];
    assert_has(&findings(&agent, 0), &parts);
    assert!(agent.model().requests().is_empty());
    agent.model().play([weather_call()]);
    assert_has(&agent.ok(&["doctor", "--test"]), &["it calls tools"]);
}

#[test]
fn each_fault_is_named_with_its_fix() {
    assert_has(&findings(&newcomer(), 1), &["fail model No model is connected. Run `anyy setup`"]);

    let agent = Agent::new(
        "model: {base_url: 'MODEL_URL', name: m, fallbacks: [{base_url: 'MODEL_URL', name: n, api_key_env: SPARE}]}\n\
         toolsets: {default: [file, flie, mcp-docs]}\n\
         mcp: {servers: {docs: {command: no-such-server, include: [search]}}}",
    );
    agent.set_env("ANYY_GUARD", "none").model().route("/v1/models", |_| Step::error(401, "key revoked"));
    std::fs::set_permissions(agent.write(agent.profile().join(".env"), ""), Permissions::from_mode(0o644)).unwrap();
    agent.write(agent.profile().join("skills/broken/SKILL.md"), "no front matter");
    assert_has(
        &findings(&agent, 1),
        &[
            "chmod 600",
            "key revoked",
            "warn fallback SPARE is not set",
            "warn guard no kernel guard",
            "flie: nothing supplies",
            "SKILL.md:1",
            "no-such-server",
        ],
    );

    agent.configure("limts: {}");
    assert_has(&findings(&agent, 1), &["fail config", "`limits`", "last good configuration"]);
}
