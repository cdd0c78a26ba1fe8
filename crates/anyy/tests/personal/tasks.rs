//! The `tasks` toolset and `anyy tasks`.

use anyy_testkit::{Agent, assert_has, wait_until};
use serde_json::json;

use crate::support::{FRIDAY, agent_at, column, get, list, notices, set_clock, shared_session, turn};

fn next_notices(agent: &Agent) -> Vec<String> {
    let mut found = Vec::new();
    wait_until("a reminder has come", || {
        found = notices(agent);
        !found.is_empty()
    });
    found
}

#[test]
fn tasks_last_and_are_listed_by_urgency() {
    let agent = agent_at(FRIDAY, "timezone: Asia/Shanghai");
    let calls = [
        ("task_create", json!({ "title": "Someday" })),
        ("task_create", json!({ "title": "Important", "priority": "high", "notes": "ask Kim" })),
        ("task_create", json!({ "title": "交房租", "due": "明天下午3点" })),
        ("task_create", json!({ "title": "Overdue", "due": "2030-03-01" })),
        ("task_update", json!({ "id": 1, "status": "done" })),
    ];
    assert_eq!(turn(&agent, &["note these"], calls).expect(0).statuses(), ["success"; 5]);
    agent.kill_gateway();

    assert_eq!(
        agent.call_ok("task_list", json!({})),
        "#4 Overdue | overdue since Fri 2030-03-01\n\
         #3 交房租 | due Sat 2030-03-09 15:00, reminder Sat 2030-03-09 15:00\n\
         #2 Important | High priority | ask Kim"
    );
    assert_eq!(column(&list(&agent, &["tasks", "list", "--all"]), "id"), ["4", "3", "2", "1"]);
    assert_has(&agent.ok(&["tasks", "show", "2"]), &["Important", "high priority", "ask Kim"]);
    assert!(list(&agent, &["cron", "list", "--all"]).is_empty(), "a task's reminder is not a job of the owner's");
}

#[test]
fn a_reminder_follows_its_task_and_needs_no_model() {
    let agent = agent_at(FRIDAY, "");
    for title in ["Moved", "Finished", "Removed", "Silenced"] {
        agent.ok(&["tasks", "add", title, "--due", "tomorrow 10:00", "--remind", "1h before"]);
    }
    assert_has(&agent.ok(&["tasks", "edit", "1", "--due", "monday 18:00"]), &["reminder Mon 2030-03-11 17:00"]);
    agent.ok(&["tasks", "done", "2"]);
    agent.ok(&["tasks", "remove", "3"]);
    agent.ok(&["tasks", "edit", "4", "--remind", "none"]);
    agent.stop_gateway();

    set_clock(&agent, "2030-03-11T17:00:00Z");
    assert_eq!(next_notices(&agent), ["Reminder: Moved (task 1, due Mon 2030-03-11 18:00)"]);
    assert!(agent.model().requests().is_empty());
}

#[test]
fn a_models_empty_arguments_clear_nothing() {
    let agent = agent_at(FRIDAY, "");
    let created =
        agent.call_ok("task_create", json!({ "title": "Pay", "due": "monday", "remind": "", "notes": "rent" }));
    assert_eq!(created, "#1 Pay | due Mon 2030-03-11, reminder Mon 2030-03-11 09:00 | rent");
    assert_eq!(
        agent.call_ok("task_update", json!({ "id": 1, "title": "", "due": "", "remind": "", "notes": "" })),
        created
    );
    assert_eq!(agent.call_ok("task_update", json!({ "id": 1, "due": "none" })), "#1 Pay | rent");
}

#[test]
fn bad_input_changes_nothing() {
    let agent = agent_at(FRIDAY, "");
    agent.ok(&["tasks", "add", "Kept", "--due", "monday"]);
    let before = get(&agent, &["tasks"]);
    for (tool, arguments, reason) in [
        ("task_create", json!({ "title": " " }), "empty"),
        ("task_create", json!({ "title": "x", "due": "whenever" }), "whenever"),
        ("task_create", json!({ "title": "x", "remind": "1h before" }), "no due time"),
        ("task_update", json!({ "id": 1, "title": "Lost", "remind": "2020-01-01" }), "2030-03-08"),
        ("task_update", json!({ "id": 9, "status": "done" }), "no task 9"),
    ] {
        assert_has(&agent.call(tool, arguments).expect("invalid").content, &[reason]);
    }
    assert_eq!(get(&agent, &["tasks"]), before);
}

#[test]
fn a_shared_chat_reaches_none_of_the_owners_tasks_or_jobs() {
    let agent = agent_at(FRIDAY, "");
    agent.ok(&["tasks", "add", "See the doctor"]);
    let job = crate::support::add_job(&agent, "every day", &["Ask about the doctor"]);
    let group = shared_session(&agent, "chat:1");
    let calls = [
        ("task_list", json!({ "all": true })),
        ("automation_list", json!({})),
        ("task_update", json!({ "id": 1, "status": "done" })),
        ("automation_update", json!({ "id": job, "action": "remove" })),
        ("automation_history", json!({ "id": job })),
    ];
    let ran = turn(&agent, &["--session", &group, "tell us"], calls);
    assert_eq!(ran.statuses(), ["success", "success", "invalid", "invalid", "invalid"]);
    assert!(!agent.model().last_request().contains("doctor"));
}
