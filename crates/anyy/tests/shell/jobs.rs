//! Background commands and the `process` tool.

use anyy_testkit::{Step, ToolEnd, assert_has, wait_until};
use serde_json::json;

use crate::rig::{ALLOW, Shell, guarded, is_alive};

fn start(shell: &Shell, command: &str) -> String {
    let mut end = shell.tool("bash", json!({"command": command, "background": true}));
    if end.status == "change_plan_created" {
        end = shell.allow();
    }
    end.expect("success").metadata["job_id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn act(shell: &Shell, action: &str, id: &str) -> ToolEnd {
    shell.tool("process", json!({"action": action, "id": id}))
}

fn first_line(shell: &Shell, id: &str) -> String {
    wait_until("it prints", || act(shell, "log", id).content.contains('\n'));
    act(shell, "log", id).content.lines().next().unwrap().to_owned()
}

#[test]
fn a_job_is_polled_written_to_awaited_and_undone() {
    let shell = guarded!(ALLOW);
    let id = start(&shell, "echo ready; while read -r line; do echo $line >> lines; done; echo over; exit 2");
    assert_eq!(first_line(&shell, &id), "ready");
    assert!(!act(&shell, "poll", &id).content.contains("ready"));
    assert_has(&act(&shell, "list", "").content, &[&id, "running"]);
    for input in ["hello", ""] {
        shell.tool("process", json!({"action": "write", "id": id, "input": input}));
    }
    assert_eq!(act(&shell, "wait", &id).expect("error").metadata["exit_code"], 2);
    assert_eq!(shell.read("lines"), "hello\n");

    shell.stop_gateway();
    assert_has(&act(&shell, "log", &id).content, &["ready\nover\n", "create lines"]);
    shell.ok(&["undo"]);
    assert!(!shell.exists("lines"));
}

#[test]
fn typing_into_a_job_asks_like_a_command() {
    let shell = guarded!("");
    let id = start(&shell, "bash");
    let write = shell.tool("process", json!({"action": "write", "id": id, "input": "touch typed"}));
    assert!(write.metadata["approval_id"].is_string() && !shell.exists("typed"), "{write:?}");
    shell.allow().expect("success");
    wait_until("it has obeyed", || shell.exists("typed"));
}

#[test]
fn kill_ends_even_a_job_that_ignores_signals() {
    let shell = guarded!(ALLOW);
    let id = start(&shell, "trap '' TERM; setsid sleep 600 & echo $!; wait");
    let pid = first_line(&shell, &id);
    assert_has(&act(&shell, "kill", &id).expect("success").content, &["was stopped"]);
    wait_until("its child has ended", || !is_alive(&pid));
}

#[test]
fn an_endless_job_is_capped_and_ends_with_a_crashed_gateway() {
    let shell = guarded!(ALLOW);
    let id = start(&shell, "echo $$; yes | head -c 5000000; while sleep 0.05; do echo more; done");
    let pid = first_line(&shell, &id).rsplit(' ').next().unwrap().to_owned();
    wait_until("its log is cut", || {
        let saved = act(&shell, "log", &id).metadata["persisted_output_path"].as_str().map(|path| shell.read(path));
        saved.is_some_and(|log| log.contains("were not kept") && log.len() < 1_100_000)
    });
    assert!(is_alive(&pid));
    shell.kill_gateway();
    wait_until("it has ended", || !is_alive(&pid));
    let list = act(&shell, "list", "").content;
    assert!(list.contains(&id) && !list.contains("(running)"), "{list}");
}

#[test]
fn the_model_is_told_when_a_job_has_ended() {
    let shell = guarded!(ALLOW);
    let id = start(&shell, "until [ -e go ]; do sleep 0.02; done");
    shell.write("go", "");
    wait_until("it has ended", || act(&shell, "list", "").content.contains("exit code 0"));
    shell.model().play([Step::text("fine")]);
    shell.run(&["--session", &act(&shell, "list", "").session_id, "any news?"]).expect(0);
    assert!(shell.model().last_request().contains(&format!("Job {id} has ended")));
}

#[test]
fn the_log_of_an_old_job_expires() {
    let shell = Shell::new(ALLOW);
    shell.set_env("ANYY_CLOCK", "2027-03-01T12:00:00Z");
    let id = start(&shell, "echo done");
    act(&shell, "wait", &id).expect("success");
    shell.rpc("clock.set", json!({"now": "2027-03-09T12:00:00Z"}));
    wait_until("it is forgotten", || !act(&shell, "list", "").content.contains(&id));
}
