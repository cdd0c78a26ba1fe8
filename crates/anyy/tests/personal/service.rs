//! `anyy gateway install`, against stand-ins for `systemctl` and `launchctl`.

use std::os::unix::fs::PermissionsExt;

use anyy_testkit::{Agent, assert_has};

const UNIT: &str = ".config/systemd/user/anyy.service";
const SYSTEMD: [&str; 4] = ["gateway", "install", "--manager", "systemd"];

/// An agent whose `PATH` has only the stand-ins, which log their arguments and end with `last_line`.
fn agent(last_line: &str) -> Agent {
    let agent = Agent::new("");
    for program in ["systemctl", "launchctl"] {
        let script =
            agent.write(format!("my 100% <bin>/{program}"), format!("#!/bin/sh\necho \"$*\" >>calls\n{last_line}\n"));
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
        agent.set_env("PATH", script.parent().unwrap().to_str().unwrap());
    }
    agent.set_env("OPENAI_API_KEY", "a-key-to-leave-out");
    agent
}

#[test]
fn a_systemd_unit_records_the_path_and_no_keys() {
    let agent = agent("");
    agent.gateway();
    agent.ok(&SYSTEMD);
    let unit = agent.read(agent.home().join(UNIT));
    let path = format!("Environment=\"PATH={}/my 100%% <bin>\"", agent.workspace().display());
    let home = format!("Environment=\"ANYY_HOME={}\"", agent.profile().display());
    assert_has(&unit, &[&path, &home, "anyy\" \"gateway\" \"run\"\n", "WantedBy=default.target"]);
    assert!(!unit.contains("a-key"));
    assert!(agent.read("calls").ends_with("--user daemon-reload\n--user enable --now anyy.service\n"));
    assert!(agent.gateway_pid().is_none(), "the service could not take the profile over");

    agent.ok(&[&SYSTEMD[..], &["--remove"]].concat());
    assert!(agent.read("calls").ends_with("--user disable --now anyy.service\n"));
    assert!(!agent.home().join(UNIT).exists());
}

#[test]
fn a_launch_agent_is_named_after_its_profile() {
    let agent = agent("");
    agent.ok(&["gateway", "install", "--manager", "launchd", "--profile", "work"]);
    let path = agent.home().join("Library/LaunchAgents/anyy.gateway.work.plist");
    assert_has(
        &agent.read(&path),
        &["<string>anyy.gateway.work</string>", "<string>--profile</string>", "100% &lt;bin&gt;"],
    );
    assert_has(&agent.read("calls"), &["bootstrap gui/", path.to_str().unwrap()]);
}

#[test]
fn without_a_service_manager_nothing_is_changed() {
    let agent = agent("echo Failed to connect to bus >&2; exit 1");
    agent.gateway();
    assert_has(&agent.cli(&SYSTEMD).expect(1).stderr, &["no service manager", "Failed to connect to bus"]);
    assert_has(&agent.ok(&[&SYSTEMD[..], &["--print"]].concat()), &["ExecStart="]);
    assert!(!agent.home().join(UNIT).exists() && agent.gateway_pid().is_some());
}
