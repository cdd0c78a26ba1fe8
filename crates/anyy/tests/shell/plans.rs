//! What a person is shown, and what approval, grants and undo then do.

use anyy_testkit::{Step, assert_has};
use serde_json::json;

use crate::rig::{ALLOW, Shell, guarded, tree};

#[test]
fn a_rehearsed_command_shows_its_diff_and_is_not_run_again() {
    let shell = guarded!("");
    shell.directly("echo draft > notes.txt; echo old > old.txt");
    let plan = shell.plan("sed -i s/draft/final/ notes.txt; rm old.txt; head -c 9 /dev/urandom | base64 | tee new.txt");
    assert!(plan["access"].is_null());
    let shown = shell.ok(&["approvals", "show"]);
    assert_has(&shown, &["-draft", "+final", "Undo: yes"]);
    let order = ["delete old.txt", "change notes.txt", "create new.txt"].map(|row| shown.find(row).unwrap());
    assert!(order.is_sorted(), "{shown}");

    shell.stop_gateway();
    let end = shell.allow().expect("success");
    assert!(end.content.starts_with(&shell.read("new.txt")) && shown.contains(&format!("+{}", shell.read("new.txt"))));
    shell.ok(&["undo"]);
    assert_eq!(shell.directly("cat *"), "draft\nold\n");
}

#[test]
fn a_large_plan_is_summarised_with_deletions_first() {
    let shell = guarded!("");
    shell.directly("mkdir old; for n in $(seq 300); do echo $n > old/$n; done");
    shell.plan("mkdir made; for n in $(seq 200); do echo $n > made/$n; done; rm -r old");
    let shown = shell.ok(&["approvals", "show"]);
    assert_has(&shown, &["delete 300 files, create 200 files"]);
    assert!(shown.lines().count() < 20, "{shown}");
}

#[test]
fn a_plan_whose_files_changed_is_refused_whole() {
    let shell = guarded!("");
    shell.directly("echo 1 > a; echo 1 > b");
    shell.plan("echo 2 > a; echo 2 > b");
    shell.write("b", "mine\n");
    assert_has(&shell.allow().expect("error").content, &["stale"]);
    assert_eq!(shell.directly("cat a b"), "1\nmine\n");
}

#[test]
fn a_command_that_fails_in_rehearsal_asks_nobody_and_changes_nothing() {
    let shell = guarded!("");
    let end = shell.bash("echo x > half; echo broken; exit 4").expect("error");
    assert_has(&end.content, &["broken", "exit code 4", "none of its changes were applied"]);
    assert!(!shell.exists("half") && shell.approvals().is_empty());
}

#[test]
fn what_a_view_gets_wrong_is_run_for_real_and_can_still_be_undone() {
    let shell = guarded!("");
    shell.directly("mkdir src; echo 1 > src/a; echo 1 > one; ln one two; echo 1 > live.db");
    let _database = std::fs::File::open(shell.workspace().join("live.db")).unwrap();
    let original = tree(&shell.workspace(), false);
    for (command, reason) in
        [("mv src lib", "copy-on-write"), ("echo 2 >> one", "several names"), ("echo 2 >> live.db", "has open")]
    {
        let plan = shell.plan(command);
        assert_eq!(plan["access"], "workspace");
        assert_has(&plan["details"].to_string(), &[reason]);
        shell.allow().expect("success");
    }
    assert_eq!(shell.directly("cat lib/a two live.db"), "1\n1\n2\n1\n2\n");
    (0..3).for_each(|_| _ = shell.ok(&["undo"]));
    assert_eq!(tree(&shell.workspace(), false), original);
}

#[test]
fn a_slow_command_becomes_a_run_that_happens_once() {
    let shell = guarded!("terminal: {rehearsal_ms: 100}\n");
    let plan = shell.plan("echo once >> log; sleep 0.5");
    assert_has(&plan["details"].to_string(), &["takes longer"]);
    assert_has(&shell.allow().expect("success").content, &["create log"]);
    assert_eq!(shell.read("log"), "once\n");
}

#[test]
fn a_plan_asks_for_the_least_access_that_was_needed() {
    let shell = guarded!("");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo x > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    for (command, access) in [("mkdir -p ~/.cache/x", "workspace"), (&connect, "network"), ("echo x > ~/y", "full")] {
        assert_eq!(shell.plan(command)["access"], access);
        shell.allow().expect("success");
    }
    assert!(shell.exists("../.cache/x") && shell.exists("../y") && listener.accept().is_ok());
}

#[test]
fn grants_last_for_a_session_or_a_workspace_until_revoked() {
    let shell = guarded!("");
    let elsewhere = |command: &str| shell.call("bash", json!({"command": command})).status;
    shell.plan("touch a");
    shell.approve(&["--session"]).expect(0);
    shell.output("touch b");
    assert_eq!(elsewhere("touch c"), "change_plan_created");
    shell.approve(&["--workspace"]).expect(0);
    shell.stop_gateway();
    assert_eq!(elsewhere("touch d"), "success");
    assert_has(&shell.bash("touch ~/e").expect("error").content, &["access=\"full\""]);

    for grant in shell.cli(&["grants", "list", "--json"]).json().as_array().unwrap() {
        shell.ok(&["grants", "revoke", grant["id"].as_str().unwrap()]);
    }
    shell.plan("touch f");
    assert_eq!(shell.directly("ls"), "a\nb\nc\nd\n");
}

#[test]
fn rules_match_every_parsed_command_and_bind_before_a_probe() {
    let rules = "[{tool: bash, command: 'touch *', decision: allow}, {tool: bash, command: 'cat *', decision: deny}]";
    let shell = guarded!(&format!("tool_governance: {{rules: {rules}}}\n"));
    shell.output("touch a && touch b 2>&1");
    for command in ["touch c; rm a", "touch $(rm a; echo c)", "touch c\nrm a"] {
        shell.bash(command).expect("change_plan_created");
    }
    shell.bash("ls | env cat a").expect("unauthorized");
    assert_eq!(shell.directly("ls"), "a\nb\n");
}

#[test]
fn undo_leaves_what_someone_else_changed_during_a_run() {
    let shell = guarded!(ALLOW);
    let command = json!({"command": "echo 1 > its; until [ -e mine ]; do sleep 0.02; done"}).to_string();
    let running = shell.spawn(&["call", "bash", &command]);
    anyy_testkit::wait_until("it has begun", || shell.exists("its"));
    shell.write("mine", "");
    anyy_testkit::Ran::finish(running).expect(0);
    shell.ok(&["undo"]);
    assert_eq!(shell.directly("ls"), "mine\n");
}

#[test]
fn the_commands_of_one_reply_see_each_others_changes() {
    let shell = Shell::new("tool_governance: {rules: [{tool: bash, decision: allow, access: full}]}\n");
    let commands = ["mkdir sub; echo hi > sub/a", "cd sub", "cat a"];
    shell.model().play([Step::calls(commands.map(|line| ("bash", json!({"command": line})))), Step::text("done")]);
    assert_eq!(shell.run(&["go"]).expect(0).last_result().content.trim(), "hi");
}

#[test]
#[cfg(debug_assertions)]
fn a_crash_at_any_point_of_an_apply_leaves_all_or_nothing() {
    const BEFORE: &str = "find . -mindepth 1 -delete; mkdir -p gone/deep; echo 1 > gone/deep/a; echo 1 > b; echo 1 > c";
    const CHANGE: &str = "rm -r gone; echo 2 > b; chmod 600 c; mkdir new; ln -s ../b new/link";
    let shell = guarded!("");
    let [before, after] = [BEFORE, CHANGE].map(|script| (shell.directly(script), tree(&shell.workspace(), false)).1);
    let mut completed = Vec::new();
    for point in 1.. {
        shell.directly(BEFORE);
        shell.stop_gateway();
        shell.set_env("ANYY_CRASH_AT", &point.to_string());
        shell.plan(CHANGE);
        if shell.approve(&[]).code == 0 {
            break;
        }
        shell.set_env("ANYY_CRASH_AT", "").stop_gateway();
        shell.output("true");
        let now = tree(&shell.workspace(), false);
        assert!(now == before || now == after, "after a crash at point {point}: {now:#?}");
        completed.push(now == after);
        if now == after {
            shell.ok(&["undo"]);
            assert_eq!(tree(&shell.workspace(), false), before);
        }
    }
    assert!(completed.len() > 8 && completed.is_sorted() && completed.contains(&true), "{completed:?}");
}
