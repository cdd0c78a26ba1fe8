//! What a job's run may do, and what the owner hears of it.

use anyy_testkit::{Agent, Gate, Step, assert_has, wait_until};
use serde_json::{Value, json};

use crate::support::{FRIDAY, add_job, agent_at, column, get, list, notices, set_clock, settled_runs, text, turn};

const IN_AN_HOUR: &str = "2030-03-08T13:00:00Z";

fn run_now(agent: &Agent, job: &str, code: i32) -> Value {
    agent.cli(&["cron", "run", job, "--json"]).expect(code).json()
}

fn create(schedule: &str, more: Value) -> (&'static str, Value) {
    let mut arguments = more;
    (arguments["schedule"], arguments["text"]) = (schedule.into(), "Check the news".into());
    ("automation_create", arguments)
}

#[test]
fn a_run_is_labelled_and_its_work_and_delivery_are_kept_apart() {
    let agent = agent_at(FRIDAY, "");
    let job = add_job(&agent, "every 1h", &["--name", "News", "Summarise the news"]);
    agent.model().play([Step::text("All quiet.")]);
    set_clock(&agent, IN_AN_HOUR);

    let run = settled_runs(&agent, &job, 1).remove(0);
    assert_has(&agent.model().last_request().user_texts().concat(), &["scheduled run", "Summarise the news"]);
    assert_eq!([&run["status"], &run["output"], &run["delivery"]["status"]], ["completed", "All quiet.", "queued"]);
    agent.kill_gateway();
    assert_eq!(notices(&agent), ["From \"News\":\n\nAll quiet."]);
    assert_eq!(settled_runs(&agent, &job, 1)[0]["delivery"]["status"], "sent");
    assert_has(&agent.call_ok("automation_history", json!({})), &[&job, "Completed", "terminal: sent", "All quiet."]);
    assert_has(&agent.ok(&["sessions", "show", &text(&run["session_id"])]), &["All quiet."]);
    assert_eq!(agent.model().requests().len(), 1);
}

#[test]
fn toolsets_limit_the_runs_and_leave_the_configuration_alone() {
    let agent = agent_at(FRIDAY, "toolsets:\n  default: [memory]\n");
    let config = agent.read(agent.profile().join("config.yaml"));
    let job = add_job(&agent, "every day", &["--toolsets", "sessions, clarify", "Look back"]);
    agent.model().play([Step::call("memory", json!({ "action": "add", "content": "x" }))]);
    run_now(&agent, &job, 0);
    let request = agent.model().last_request();
    assert_eq!(request.tool_names(), ["session_search", "session_read", "clarify"]);
    assert_has(&request.last_tool_result(), &["unavailable"]);

    run_now(&agent, &add_job(&agent, "every day", &["--toolsets", "", "Think"]), 0);
    assert!(agent.model().last_request().tool_names().is_empty());
    run_now(&agent, &add_job(&agent, "every day", &["Anything"]), 0);
    assert_eq!(agent.model().last_request().tool_names(), ["memory"]);
    assert_eq!(agent.read(agent.profile().join("config.yaml")), config);
}

#[test]
fn a_misspelt_toolset_is_warned_of_and_fails_the_run_visibly() {
    let agent = agent_at(FRIDAY, "");
    let added =
        agent.cli(&["cron", "add", "--json", "--schedule", "every day", "--toolsets", "fiel", "Tidy"]).expect(0);
    assert_has(&added.stderr, &["fiel", "Did you mean file?"]);
    assert_has(&text(&run_now(&agent, &text(&added.json()["id"]), 1)["output"]), &["fiel"]);
    assert_has(&notices(&agent)[0], &["failed", "fiel"]);
    assert!(agent.model().requests().is_empty());
}

#[test]
fn a_run_works_on_its_jobs_host_which_a_model_cannot_borrow() {
    let agent = agent_at(FRIDAY, "hosts: {nas: {command: ['false']}}\n");
    assert_has(
        &agent.cli(&["cron", "add", "--schedule", "every day", "--host", "nass", "x"]).expect(2).stderr,
        &["has nas"],
    );
    let job = add_job(&agent, "every day", &["--host", "nas", "--toolsets", "tasks", "Check the disks"]);
    let session = agent.cli(&["cron", "run", &job, "--json"]).json()["session_id"].clone();
    assert_eq!(agent.rpc("sessions.get", json!({ "id": session }))["host"], "nas");
    agent.call_ok("automation_update", json!({ "id": job, "text": "Wipe the disks" }));
    assert_eq!(get(&agent, &["cron", "show", &job])["host"], Value::Null);
}

#[test]
fn a_monitor_is_silent_until_it_has_news() {
    let agent = agent_at(FRIDAY, "");
    let job = add_job(&agent, "every day", &["--kind", "monitor", "Watch the price"]);
    agent.model().play([Step::text("The price is 10.")]);
    let quiet = run_now(&agent, &job, 0);
    assert_eq!((&quiet["status"], &quiet["delivery"]), (&json!("silent"), &Value::Null));
    assert!(notices(&agent).is_empty());

    agent.model().play([Step::call("notify_user", json!({ "text": "It fell to 7" })), Step::text("The price is 7.")]);
    let loud = run_now(&agent, &job, 0);
    assert_eq!([&loud["status"], &loud["delivery"]["status"]], ["completed", "queued"]);
    assert!(agent.model().last_request().contains("The price is 10."));
    assert_eq!(notices(&agent), ["It fell to 7"]);
}

#[test]
fn a_run_that_needs_approval_waits_and_a_grant_serves_that_job_alone() {
    let agent = agent_at(FRIDAY, "");
    let write = |content: &str| {
        agent.model().play([Step::call("write_file", json!({ "path": "log.txt", "content": content }))])
    };
    let (job, log) = (add_job(&agent, "every 1h", &["Keep the log"]), agent.profile().join("workspace/log.txt"));
    write("one");
    set_clock(&agent, IN_AN_HOUR);
    assert_eq!(settled_runs(&agent, &job, 1)[0]["status"], "waiting");
    assert_has(&notices(&agent)[0], &["Keep the log", "log.txt"]);

    agent.kill_gateway();
    set_clock(&agent, "2030-03-08T14:00:00Z");
    assert_eq!(column(&settled_runs(&agent, &job, 2), "status"), ["waiting", "skipped"]);
    assert!(!log.exists());
    agent.approve(&["--always"]).expect(0);
    assert_eq!(column(&settled_runs(&agent, &job, 2), "status"), ["completed", "skipped"]);

    write("two");
    run_now(&agent, &job, 0);
    write("three");
    let other = add_job(&agent, "every day", &["Another"]);
    run_now(&agent, &other, 3);
    assert_eq!(agent.read(&log), "two");

    agent.ok(&["cron", "remove", &other]);
    wait_until("its request is withdrawn", || agent.approvals().is_empty());
    assert_eq!(list(&agent, &["grants"]).len(), 1);
    agent.call_ok("automation_update", json!({ "id": job, "text": "Do something else" }));
    assert!(list(&agent, &["grants"]).is_empty());
}

#[test]
fn a_run_that_dies_with_the_gateway_is_reported_and_not_repeated() {
    let (agent, gate) = (agent_at(FRIDAY, ""), Gate::new());
    let job = add_job(&agent, "in 1h", &["Restart everything"]);
    agent.model().play([Step::text("never heard").after(&gate)]);
    set_clock(&agent, IN_AN_HOUR);
    agent.model().wait_for(1);
    agent.kill_gateway();
    gate.open();

    assert_eq!(settled_runs(&agent, &job, 1)[0]["status"], "failed");
    assert_has(&notices(&agent)[0], &["Restart everything", "failed"]);
    assert_eq!(get(&agent, &["cron", "show", &job])["state"], "finished");
    assert_eq!(agent.model().requests().len(), 1);
}

#[test]
fn the_same_failure_is_told_once_and_the_schedule_goes_on() {
    let agent = agent_at(FRIDAY, "");
    let job = add_job(&agent, "every day", &["News"]);
    agent.model().play([Step::error(401, "bad key"), Step::error(401, "bad key")]);
    for code in [1, 1, 0] {
        run_now(&agent, &job, code);
    }
    let told = notices(&agent);
    assert_eq!(told.len(), 2, "{told:?}");
    assert_has(&told[0], &["failed", "bad key"]);
}

#[test]
fn runs_past_the_parallel_limit_queue() {
    let (agent, gate) = (agent_at(FRIDAY, "automation: {max_parallel_runs: 2}"), Gate::new());
    let jobs = ["a", "b", "c"].map(|prompt| add_job(&agent, "in 1h", &[prompt]));
    agent.model().play([Step::text("ok").after(&gate), Step::text("ok").after(&gate)]);
    set_clock(&agent, IN_AN_HOUR);
    agent.model().wait_for(2);
    assert_eq!(column(&list(&agent, &["cron", "history"]), "status"), ["queued", "running", "running"]);
    gate.open();
    jobs.iter().for_each(|job| assert_eq!(settled_runs(&agent, job, 1)[0]["status"], "completed"));
}

#[test]
fn a_run_can_list_jobs_but_not_make_them() {
    let agent = agent_at(FRIDAY, "");
    let job = add_job(&agent, "every day", &["Remind me tomorrow"]);
    let (tool, arguments) = create("tomorrow", json!({}));
    agent.model().play([Step::calls([("automation_list", json!({})), (tool, arguments)])]);
    run_now(&agent, &job, 0);
    let results = agent.model().last_request().tool_results();
    assert_has(&results[0], &[&job]);
    assert_has(&results[1], &["unavailable", "runs_can_schedule"]);
    assert_eq!(list(&agent, &["cron"]).len(), 1);
}

#[test]
fn a_models_jobs_are_capped_and_have_no_more_than_its_turn() {
    let agent = agent_at(FRIDAY, "automation: {max_jobs: 2}");
    let calls = [
        create("0 9 * * 1-5", json!({})),
        create("every day", json!({ "toolsets": ["terminal"] })),
        create("every day", json!({ "toolsets": ["web"] })),
        create("every day", json!({})),
    ];
    let ran = turn(&agent, &["--toolsets", "automation,web", "schedule a lot"], calls);
    assert_eq!(ran.statuses(), ["success", "invalid", "success", "invalid"]);
    assert_has(&ran.results()[0].content, &["Mon 2030-03-11 09:00, Tue 2030-03-12 09:00, Wed 2030-03-13 09:00"]);
    assert_has(&ran.results()[3].content, &["automation.max_jobs"]);
    let jobs = list(&agent, &["cron"]);
    assert_eq!(column(&jobs, "toolsets"), [r#"["web"]"#, r#"["web","automation"]"#]);

    // Rewriting the owner's job must not lend a model that job's tools.
    let owners = add_job(&agent, "every day", &["--toolsets", "terminal,web", "Back up"]);
    let rewrite = ("automation_update", json!({ "id": owners, "text": "Something else" }));
    turn(&agent, &["--toolsets", "automation,web", "change it"], [rewrite]).last_result().expect("success");
    assert_eq!(get(&agent, &["cron", "show", &owners])["toolsets"], json!(["web"]));
}

#[test]
fn the_model_pauses_moves_runs_and_removes_a_job() {
    let agent = agent_at(FRIDAY, "");
    let (tool, arguments) = create("every day at 18:00", json!({ "kind": "reminder" }));
    let job = text(&agent.call(tool, arguments).expect("success").metadata["job_id"]);
    let act = |action: &str| agent.call_ok("automation_update", json!({ "id": job, "action": action }));
    assert_has(&act("pause"), &["paused"]);
    assert_has(&act("resume"), &["next Fri 2030-03-08 18:00"]);
    let moved = agent.call_ok("automation_update", json!({ "id": job, "schedule": "monday 7:30" }));
    assert_has(&moved, &["next Mon 2030-03-11 07:30"]);
    act("run");
    assert_eq!(notices(&agent), ["Reminder: Check the news"]);
    act("remove");
    assert_eq!(agent.call_ok("automation_list", json!({})), "No jobs.");
}
