//! `config.yaml`, `.env` and profiles.

use std::os::unix::fs::PermissionsExt;

use anyy_testkit::{Agent, assert_has};

use crate::{config, newcomer};

fn model_block(agent: &Agent, name: &str) -> String {
    format!("model:\n  name: {name}\n  base_url: {}\n", agent.model().url())
}

#[test]
fn an_invalid_file_is_refused_with_its_line_key_and_fix() {
    let agent = newcomer();
    assert_has(&agent.ok(&["config", "check"]), &["the defaults apply"]);
    let override_typo = "tool_governance:\n  overrides:\n    - {source: builtin, name: bahs, enabled: false}\n";
    for (text, parts) in [
        ("\nlimits:\n  step_per_turn: 3\n", ["config.yaml:3", "limits.step_per_turn", "`steps_per_turn`"]),
        ("model:\n  provider: antropic\n", ["config.yaml:2", "model.provider", "`anthropic`"]),
        ("model:\n  provider: openai\n  api_key: sk-very-secret\n", ["config.yaml:3", "model.api_key", "api_key_env"]),
        (override_typo, ["config.yaml:3", "bahs", "bash"]),
    ] {
        agent.write(agent.profile().join("config.yaml"), text);
        for command in [&["config", "check"][..], &["run", "hello"]] {
            let said = agent.cli(command).expect(2).stderr;
            assert_has(&said, &parts);
            assert!(!said.contains("very-secret"));
        }
    }
}

#[test]
fn an_edit_applies_from_the_next_turn_and_a_bad_one_leaves_the_last_good() {
    let agent = Agent::new("");
    let asked = || {
        let said = agent.cli(&["run", "--continue", "hello"]).expect(0).stderr;
        (agent.model().last_request().body["model"].clone(), said.contains("config.yaml:4"))
    };
    assert_eq!(asked(), ("scripted".into(), false));
    let gateway = agent.gateway_pid();
    agent.configure(&model_block(&agent, "second"));
    assert_eq!(asked(), ("second".into(), false));
    agent.configure(&(model_block(&agent, "third") + "limts: {}\n"));
    assert_eq!(asked(), ("second".into(), true));
    assert_has(&agent.ok(&["gateway", "status"]), &["last good", "limts"]);
    agent.configure(&model_block(&agent, "third"));
    assert_eq!((asked(), agent.gateway_pid()), (("third".into(), false), gateway));
}

#[test]
fn however_the_files_were_saved_they_mean_the_same() {
    let agent = Agent::new("");
    let savings: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\n{}", text.replace('\n', "  \n\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (number, save) in savings.into_iter().enumerate() {
        let settings = model_block(&agent, &format!("model-{number}")) + "  api_key_env: MY_KEY\n";
        agent.write(agent.profile().join("config.yaml"), save(&settings));
        agent.write(agent.profile().join(".env"), save(&format!("MY_KEY=key-{number}\nOTHER=x\n")));
        agent.run(&["hello"]).expect(0);
        let request = agent.model().last_request();
        assert_eq!(request.body["model"], format!("model-{number}"));
        assert_eq!(request.headers["authorization"], format!("Bearer key-{number}"));
    }
}

#[test]
fn a_key_comes_from_the_env_file_or_else_from_the_shell_that_asks() {
    let agent = Agent::new("model: {base_url: 'MODEL_URL', name: m, api_key_env: MY_KEY}");
    assert_has(&agent.cli(&["config", "check"]).expect(0).stderr, &["MY_KEY is not set"]);
    assert_has(&agent.cli(&["run", "hello"]).stderr, &["MY_KEY is not set"]);
    let sent = || {
        agent.run(&["hello"]).expect(0);
        agent.model().last_request().headers["authorization"].clone()
    };
    agent.set_env("MY_KEY", "exported-later");
    assert_eq!(sent(), "Bearer exported-later");
    agent.write(agent.profile().join(".env"), "MY_KEY=stored\n");
    assert_eq!(sent(), "Bearer stored");
}

#[test]
fn changing_one_key_changes_one_line() {
    let agent =
        Agent::new("# Mine.\nmodel:\n  base_url: MODEL_URL # local\n  api_key: ${KEY}\n\n  name: small # cheap\n");
    agent.set_env("KEY", "a-resolved-secret");
    let before = config(&agent);
    agent.ok(&["config", "set", "model.name", "qwen3:8b"]);
    assert_eq!(config(&agent).replace('"', ""), before.replace("small", "qwen3:8b"));
    agent.ok(&["setup", "--model", "small", "--no-test"]);
    assert_eq!(config(&agent).replace('"', ""), before);

    for (key, value) in [
        ("limits.steps_per_turn", "many"),
        ("limit.steps_per_turn", "3"),
        ("toolsets.default", "[web"),
        ("tool_governance.rules", "[{tool: bahs, decision: deny}]"),
    ] {
        agent.cli(&["config", "set", key, value]).expect(2);
    }
    agent.cli(&["config", "unset", "timezone"]).expect(2);
    assert_eq!(config(&agent).replace('"', ""), before);

    agent.ok(&["config", "set", "toolsets.default", "[subagents, typo]"]);
    agent.ok(&["config", "unset", "toolsets.default[1]"]);
    assert_eq!(agent.rpc("tools.list", serde_json::json!({}))["default_toolsets"], serde_json::json!(["subagents"]));
}

#[test]
fn a_named_profile_is_private_and_apart() {
    let agent = Agent::new("");
    agent.ok(&["--profile", "work", "config", "set", "timezone", "Europe/Berlin"]);
    let directory = agent.profile().join("profiles/work");
    assert_eq!(
        agent.ok(&["config", "path", "--profile", "work"]).trim(),
        directory.join("config.yaml").to_str().unwrap()
    );
    assert_eq!(directory.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(!config(&agent).contains("Berlin"));
    agent.cli(&["--profile", "../out", "config", "check"]).expect(2);
}
