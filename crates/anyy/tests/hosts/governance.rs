//! The tools run there, while rules, approvals, grants and the audit log stay here.

use anyy_testkit::{Step, assert_has, wait_until};
use serde_json::json;

use crate::{call, far, with_host};

#[test]
fn a_change_is_approved_here_after_a_restart_applied_there_and_undone() {
    let agent = with_host("");
    let notes = agent.write(far(&agent, "project/notes.txt"), "draft\n");
    agent.write("notes.txt", "local\n");
    agent.model().play([
        Step::call("read_file", json!({"path": "notes.txt"})),
        Step::call("patch", json!({"path": "notes.txt", "old_string": "draft", "new_string": "final"})),
        Step::text("done"),
    ]);
    let ran = agent.run(&["--host", "far", "finish the notes"]).expect(3);
    assert_eq!(ran.results()[0].content, "draft\n");
    assert_has(&agent.model().last_request().system(), &["~/project (on the host far)"]);
    assert_has(&agent.ok(&["approvals", "show"]), &["Host: far", "-draft", "+final"]);

    // The host tidies its vault when it next starts, and must keep what is staged.
    agent.stop_gateway();
    let profile = far(&agent, ".anyy/profiles").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::remove_file(profile.join("tidied")).unwrap();
    call(&agent, "read_file", json!({"path": "."})).expect("success");
    wait_until("it has tidied", || profile.join("tidied").exists());

    agent.approve(&[]).expect(0);
    assert_eq!((agent.read(&notes), agent.read("notes.txt")), ("final\n".to_owned(), "local\n".to_owned()));
    assert_has(&agent.ok(&["audit", "list"]), &["patch"]);
    assert_has(&agent.ok(&["undo", "--list"]), &["on far"]);

    agent.stop_gateway();
    let undo = agent.cli(&["undo", "--json"]).expect(0).json();
    assert_eq!((agent.read(&notes).as_str(), &undo["undone"]["status"]), ("draft\n", &json!("undone")));
    agent.model().play([Step::text("I see")]);
    agent.run(&["--session", &ran.session_id(), "and now?"]).expect(0);
    assert_eq!(agent.model().last_request().user_texts().concat().matches("undid").count(), 1);
    agent.ok(&["undo", undo["plan"]["id"].as_str().unwrap()]);
    assert_eq!(agent.read(&notes), "final\n");
}

#[test]
fn rules_bind_there_and_the_hosts_own_secrets_are_protected() {
    let agent =
        with_host("tool_governance: {rules: [{path: 'private/**', decision: deny}, {tool: '*', decision: allow}]}\n");
    agent.write(far(&agent, "project/private/diary"), "hush\n");
    agent.write(far(&agent, ".ssh/id_test"), "hush\n");
    call(&agent, "read_file", json!({"path": "private/diary"})).expect("unauthorized");
    assert!(!call(&agent, "search_files", json!({"pattern": "hu.h"})).content.contains("hush"));
    for (tool, arguments) in
        [("read_file", json!({"path": "~/.ssh/id_test"})), ("write_file", json!({"path": "~/.bashrc", "content": "x"}))]
    {
        assert!(call(&agent, tool, arguments).metadata["approval_id"].is_string());
    }
}

#[test]
fn a_grant_does_not_cross_to_another_host() {
    let agent = with_host("");
    let write = |name: &str| json!({"path": name, "content": "x"});
    // With the same path on both machines, only the host tells the two workspaces apart.
    let config = agent.read(agent.profile().join("config.yaml")).replace(", workspace: ~/project", "");
    agent.configure(&config);
    for span in ["--session", "--workspace"] {
        let session = agent.call("write_file", write(span)).expect("change_plan_created").session_id;
        agent.approve(&[span]).expect(0);
        agent.model().play([Step::call("write_file", write("theirs")), Step::text("refused")]);
        let job = json!({"action": "start", "goal": "write", "host": "far"}).to_string();
        agent.ok(&["call", "--session", &session, "background_job", &job]);
        wait_until("the job asks", || agent.approvals().len() == 1);
        agent.model().respond_with(|_| Step::text("noted"));
        agent.deny(&[]);
        agent.stop_gateway();
    }
    assert!(!agent.exists("theirs"));
}

#[test]
fn a_plan_is_not_carried_out_on_a_machine_that_took_its_hosts_place() {
    let agent = with_host("");
    call(&agent, "bash", json!({"command": "touch made", "access": "full"})).expect("change_plan_created");
    agent.stop_gateway();
    std::fs::remove_dir_all(far(&agent, ".anyy")).unwrap();
    assert_has(&agent.approve(&[]).last_result().expect("error").content, &["another machine"]);
    assert!(!agent.exists(far(&agent, "project/made")));
}

#[test]
fn long_results_and_pictures_reach_the_model() {
    let agent = with_host("");
    image::RgbImage::new(8, 8).save(far(&agent, "project/dot.png")).unwrap();
    agent.model().play([Step::call("read_file", json!({"path": "dot.png"})), Step::text("a dot")]);
    let shown = agent.run(&["--host", "far", "look"]).expect(0).last_result().content;
    assert_eq!(agent.model().last_request().images().len(), 1);
    assert!(!shown.contains("/far/"), "{shown}");

    call(&agent, "bash", json!({"command": "seq 50000", "access": "full"}));
    let saved = agent.approve(&[]).last_result().metadata["persisted_output_path"].take();
    agent.stop_gateway();
    crate::far_program(&agent, "exit 1");
    assert_has(&call(&agent, "read_file", json!({"path": saved, "offset": 25000, "limit": 1})).content, &["25000"]);
}

#[test]
fn an_automation_runs_on_its_host() {
    let agent = with_host("");
    agent.write(far(&agent, "project/status"), "all well\n");
    agent.model().play([Step::call("read_file", json!({"path": "status"})), Step::text("fine")]);
    agent.ok(&["cron", "add", "--schedule", "0 3 * * *", "--host", "far", "check the status"]);
    let jobs = agent.cli(&["cron", "list", "--json"]).json();
    agent.ok(&["cron", "run", jobs[0]["id"].as_str().unwrap()]);
    assert_eq!(agent.model().wait_for(2)[1].last_tool_result(), "all well\n");
}
