//! One command's life: its input, output, directory and end.

use anyy_testkit::{Ran, Step, assert_has, wait_until};
use serde_json::json;

use crate::rig::{ALLOW, Shell, guarded, is_alive};

#[test]
fn a_failure_has_both_streams_and_the_exit_code() {
    let shell = guarded!("");
    let end = shell.bash(r"echo out; echo err >&2; printf '\xff\n'; exit 3").expect("error");
    assert_has(&end.content, &["out\nerr\n\u{fffd}\n", "exit code 3"]);
    assert_eq!(end.metadata["exit_code"], 3);
    assert_eq!(shell.bash("kill -9 $$").metadata["exit_code"], 137);
    let syntax = shell.bash("cd 'unclosed").expect("error").content;
    assert!(syntax.contains("unexpected EOF") && !syntax.contains("trap"), "{syntax}");
}

#[test]
fn bad_arguments_name_their_fault() {
    let shell = Shell::new("");
    for (tool, arguments, fault) in [
        ("bash", json!({"command": " \n"}), "empty"),
        ("bash", json!({"command": "echo \0"}), "NUL"),
        ("bash", json!({"command": "x".repeat(200_000)}), "longer than"),
        ("bash", json!({"command": "ls", "access": "root"}), "workspace"),
        ("process", json!({"action": "poll"}), "`id`"),
        ("process", json!({"action": "kill", "id": "j_none"}), "no job"),
    ] {
        assert_has(&shell.tool(tool, arguments).expect("invalid").content, &[fault]);
    }
}

#[test]
fn a_command_that_wants_a_person_fails_at_once_with_a_hint() {
    let shell = guarded!("");
    assert_has(&shell.bash("read -r password < /dev/tty").expect("error").content, &["There is no terminal"]);
    assert_eq!(shell.output("cat; $EDITOR || echo no editor"), "no editor\n");
}

#[test]
fn the_directory_belongs_to_the_session_and_recovers_when_deleted() {
    let shell = guarded!("");
    shell.directly("mkdir sub");
    shell.output("cd sub");
    assert!(shell.output("pwd").ends_with("work/sub\n"));
    assert!(shell.call_ok("bash", json!({"command": "pwd"})).ends_with("work\n"));

    shell.tool("bash", json!({"command": "touch made", "access": "workspace"})).expect("change_plan_created");
    shell.directly("rmdir sub");
    assert_has(&shell.allow().expect("error").content, &["is gone", "was not run"]);
    assert!(!shell.exists("made"));

    shell.directly("mkdir again");
    shell.output("cd again");
    shell.directly("rmdir again");
    assert_has(&shell.output("pwd"), &["work\n", "is gone"]);
}

#[test]
fn a_call_ends_with_its_shell_and_leaves_no_process() {
    let shell = guarded!("");
    let output = shell.output("setsid sleep 600 & echo $!");
    assert_has(&output, &["background=true"]);
    wait_until("the leftover has ended", || !is_alive(output.lines().next().unwrap()));
}

#[test]
fn a_timeout_keeps_the_output_so_far_and_the_changes_can_be_undone() {
    let shell = guarded!(ALLOW);
    shell.rpc("tools.update_limits", json!({"source": "builtin", "name": "bash", "timeout_ms": 3000}));
    assert_has(&shell.bash("echo x > made; echo begun; sleep 600").expect("timeout").content, &["begun"]);
    shell.ok(&["undo"]);
    assert!(!shell.exists("made"));
}

#[test]
fn progress_arrives_while_the_command_runs() {
    use std::io::{BufRead, BufReader};
    let shell = guarded!("");
    let command = json!({"command": "echo step one; until [ -e go ]; do sleep 0.02; done"}).to_string();
    let mut running = shell.spawn(&["call", "--json", "bash", &command]);
    let mut events = BufReader::new(running.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_has(&events.find(|event| event.contains("tool_execution_update")).unwrap(), &["step one"]);
    shell.write("go", "");
    assert!(events.count() > 0 && running.wait().unwrap().success());
}

#[test]
fn the_model_sees_both_ends_of_a_huge_output_and_the_gateway_stays_small() {
    let shell = guarded!("");
    let peak_kib = || -> u64 {
        let status = shell.read(format!("/proc/{}/status", shell.gateway_pid().unwrap()));
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let turn = |bytes: u32| {
        let command = format!("echo the-start; yes 'some filler' | head -c {bytes}; echo; echo the-end");
        shell.model().play([Step::call("bash", json!({"command": command})), Step::text("seen")]);
        shell.run(&["go"]).expect(0).last_result()
    };
    turn(100_000);
    let before = peak_kib();
    let saved = shell.read(turn(200_000_000).metadata["persisted_output_path"].as_str().unwrap());
    assert_has(&shell.model().last_request().last_tool_result(), &["the-start", "the-end"]);
    assert_has(&saved, &["the-start", "MB of output were not kept", "the-end"]);
    assert!(peak_kib() - before < 12_000, "{before} kB, then {} kB", peak_kib());
}

#[test]
fn a_command_that_dies_with_the_gateway_is_not_run_again() {
    let shell = guarded!("");
    let arguments = json!({"command": "echo $$ >> pids; sleep 600", "access": "workspace"});
    shell.model().play([Step::call("bash", arguments), Step::text("noted")]);
    let session = shell.run(&["go"]).expect(3).session_id();
    let approving = shell.spawn(&["approvals", "approve"]);
    wait_until("it runs", || shell.exists("pids") && shell.read("pids").ends_with('\n'));
    shell.kill_gateway();
    Ran::finish(approving);
    wait_until("it has ended", || !is_alive(&shell.read("pids")));

    shell.model().respond_with(|_| Step::text("noted"));
    shell.run(&["--session", &session, "what happened?"]).expect(0);
    assert!(shell.model().last_request().contains("outcome unknown"));
    assert_eq!(shell.read("pids").lines().count(), 1);
}
