//! What stays out of reach below `full` access, even when a rule allows every command.

use anyy_testkit::assert_has;
use serde_json::json;

use crate::rig::{Shell, guarded, tree};

const NETWORK: &str = "tool_governance: {rules: [{tool: bash, access: network, decision: allow}]}\n";

#[test]
fn secrets_cannot_be_read_by_any_route() {
    let shell = guarded!(NETWORK);
    shell.directly("mkdir ~/.ssh ~/dotfiles; echo hush > ~/.ssh/id_test; echo hush > ~/dotfiles/netrc");
    shell.directly("ln -s dotfiles/netrc ~/.netrc; ln -s ~/.ssh keys; echo '# hush' > ~/.anyy/.env");
    shell.set_env("SOME_TOKEN", "hush");
    shell.gateway();
    let gateway = shell.gateway_pid().unwrap();
    let routes = [
        "cat ~/.ssh/id_test",
        "cat keys/id_test",
        "cat ~/dotfiles/netrc",
        "cat ~/.anyy/.env",
        "grep -r hu[s]h ~",
        "cat /proc/self/root$HOME/.ssh/id_test",
        "cat 3< ~/.ssh /proc/self/fd/3/id_test",
        "ln ~/.ssh/id_test hard; cat hard",
        "mv ~/.ssh moved; cat moved/*",
        "cat <> ~/.ssh/id_test",
        &format!("cat /proc/{gateway}/environ /proc/$PPID/environ"),
        "env",
    ];
    for access in ["read", "workspace", "network"] {
        for route in routes {
            let end = shell.tool("bash", json!({"command": route, "access": access}));
            assert!(["success", "error"].contains(&&*end.status) && !end.content.contains("hush"), "{route}: {end:?}");
        }
    }
    shell.directly("mkdir ~/.aws; echo hush > ~/.aws/credentials");
    assert_has(&shell.bash("cat ~/.aws/credentials").expect("error").content, &["Permission denied", "\"full\""]);

    shell.tool("bash", json!({"command": "cat ~/.ssh/id_test", "access": "full"})).expect("change_plan_created");
    assert_has(&shell.ok(&["approvals", "show"]), &["full access"]);
    assert_has(&shell.allow().content, &["hush"]);
}

#[test]
fn the_gateway_and_its_policy_are_out_of_reach() {
    let shell = guarded!(NETWORK);
    let port = shell.gateway().0.rsplit_once(':').unwrap().1.to_owned();
    let (config, gateway) = (shell.read("../.anyy/config.yaml"), shell.gateway_pid());
    for command in [
        &format!("echo > /dev/tcp/127.0.0.1/{port}"),
        &format!("kill {}", gateway.unwrap()),
        "cat ~/.anyy/gateway.token",
        "echo 'limits: {}' >> ~/.anyy/config.yaml",
        "mv ~/.anyy ~/.old",
        "mkdir -p ~/.anyy/skills/planted",
    ] {
        shell.bash(command).expect("error");
    }
    assert_eq!((shell.read("../.anyy/config.yaml"), shell.gateway_pid()), (config, gateway));
}

#[test]
fn files_that_run_later_cannot_be_planted() {
    let shell = guarded!(NETWORK);
    shell.directly("mkdir -p .git/hooks mine; : > .git/config; : > ~/.bashrc; echo x > mine/pre-commit");
    let before = tree(&shell.workspace(), false);
    for command in [
        "echo x > .git/hooks/pre-commit",
        "echo x >> .git/config",
        "echo x > .envrc",
        "echo x >> ~/.bashrc",
        "mv .git/hooks .git/old",
        "mv -T mine .git/hooks",
        "ln -s ../../mine/pre-commit .git/hooks/",
        "mv .git elsewhere",
    ] {
        assert_has(&shell.bash(command).expect("error").content, &["access=\"full\""]);
    }
    assert_eq!((tree(&shell.workspace(), false), shell.read("../.bashrc")), (before, String::new()));
}

#[test]
fn a_workspace_that_holds_the_profile_keeps_it_hidden() {
    let shell = guarded!(NETWORK);
    let at_home = |command: &str| {
        let mut call = shell.command(&["call", "--json", "bash", &json!({"command": command}).to_string()]);
        anyy_testkit::Ran::finish(call.current_dir(shell.home()).spawn().unwrap()).last_result()
    };
    assert_has(&at_home("echo fresh > new; cat new").expect("success").content, &["fresh"]);
    at_home("cat .anyy/config.yaml").expect("error");
    at_home("echo x > .profile").expect("error");
}

#[test]
fn a_secret_variable_is_passed_only_when_named() {
    let shell = Shell::new("terminal: {pass_env: [WANTED_TOKEN]}\n");
    shell.write(shell.profile().join(".env"), "WANTED_TOKEN=wanted-value\nBOT=unwanted-value\n");
    shell.set_env("OPENAI_API_KEY", "unwanted-too").set_env("PLAIN", "kept");
    let command = "echo ${#WANTED_TOKEN} ${#BOT} ${#OPENAI_API_KEY} $PLAIN $WANTED_TOKEN";
    shell.tool("bash", json!({"command": command, "access": "full"}));
    let output = shell.allow().content;
    assert!(output.starts_with("12 0 0 kept ") && !output.contains("wanted-value"), "{output}");
}
