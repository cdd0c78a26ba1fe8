//! Searching and reading past conversations, and `anyy sessions`.

use std::os::unix::fs::PermissionsExt;

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

use crate::support::{column, database, get, list, shared_session, text, turn};

fn say(agent: &Agent, message: &str) -> String {
    agent.run(&["--", message]).expect(0).session_id()
}

fn found(agent: &Agent, query: &str) -> Vec<String> {
    column(agent.rpc("sessions.search", json!({ "query": query }))["items"].as_array().unwrap(), "snippet")
}

#[test]
fn search_is_literal_in_english_chinese_and_both() {
    let agent = Agent::new("");
    let messages = ["明天修改redis配置", "note: milk OR \"bread\"", "The check-in meetings move to B2", "下午开会"];
    messages.iter().for_each(|message| drop(say(&agent, message)));
    let queries: [&[&str]; 4] = [
        &["配置", "redis", "REDIS 配置", "修改redis", "改"],
        &["note: milk", "OR", "\"bread", "milk*", "(milk)"],
        &["check-in", "meeting", "b2", "-move"],
        &["开会", "会"],
    ];
    for (message, queries) in messages.iter().zip(queries) {
        for query in queries {
            assert_eq!(found(&agent, query), [*message], "{query}");
            assert_has(&agent.call_ok("session_search", json!({ "query": query })), &[message]);
        }
    }
    assert!(found(&agent, "milk OR redis").is_empty());
    assert_has(&agent.call("session_search", json!({ "query": "***" })).expect("invalid").content, &["no letters"]);
    assert_has(&agent.ok(&["sessions", "search", "redis", "配置"]), &["user: 明天修改redis配置"]);
}

#[test]
fn the_model_finds_another_session_and_reads_around_the_hit() {
    let agent = Agent::new("");
    let session = say(&agent, "turn 0");
    for number in 1..14 {
        let message = if number == 5 { "the locker code is 4711".to_owned() } else { format!("turn {number}") };
        agent.run(&["--session", &session, &message]).expect(0);
    }
    let hit = list(&agent, &["sessions", "search", "locker"]).remove(0);
    let read = ("session_read", json!({ "session_id": session, "around": hit["message_id"] }));
    let results =
        turn(&agent, &["what is my locker code?"], [("session_search", json!({ "query": "locker code" })), read])
            .results();

    assert_has(&results[0].content, &[&format!("{session} #{}", hit["message_id"]), "4711"]);
    assert!(!results[0].content.contains("what is my"), "it found the question that it was answering");
    assert_has(&results[1].content, &["turn 3", "4711", "turn 8", "It goes on"]);
    assert!(!results[1].content.contains("turn 2") && !results[1].content.contains("turn 9"));
    agent.call("session_read", json!({ "session_id": "s_none" })).expect("invalid");
}

#[test]
fn a_shared_chat_reaches_only_its_own_conversations() {
    let agent = Agent::new("");
    let private = say(&agent, "my salary is secret");
    let [earlier, group, other] = ["chat:1", "chat:1", "chat:2"].map(|chat| shared_session(&agent, chat));
    agent.run(&["--session", &earlier, "salary day is Friday"]).expect(0);
    agent.run(&["--session", &other, "salary gossip"]).expect(0);

    let calls = [("session_search", json!({ "query": "salary" })), ("session_read", json!({ "session_id": private }))];
    let ran = turn(&agent, &["--session", &group, "tell us"], calls);
    assert_eq!(ran.statuses(), ["success", "invalid"]);
    let sent = agent.model().last_request();
    assert!(sent.contains("Friday") && !sent.contains("is secret") && !sent.contains("gossip"));
    assert_eq!(found(&agent, "salary").len(), 3);
}

#[test]
fn a_damaged_index_is_an_error_and_can_be_rebuilt() {
    let agent = Agent::new("");
    say(&agent, "water the ferns");
    agent.stop_gateway();
    database(&agent).execute_batch("DROP TABLE message_index").unwrap();
    assert_has(
        &agent.call("session_search", json!({ "query": "ferns" })).expect("error").content,
        &["anyy sessions reindex"],
    );
    assert_eq!(get(&agent, &["sessions", "reindex"])["messages"], 2);
    assert_eq!(found(&agent, "ferns"), ["water the ferns"]);
}

#[test]
fn the_owner_lists_shows_exports_renames_and_deletes() {
    let agent = Agent::new("");
    let older = say(&agent, "an older talk");
    agent.model().play([Step::call("task_list", json!({})), Step::text("Nothing \u{1b}[31mto do\n```\ncode\n```")]);
    let id = say(&agent, "any chores?");
    agent.call_ok("task_list", json!({}));

    assert_eq!(column(&list(&agent, &["sessions"]), "id"), [id.as_str(), &older]);
    assert_eq!(list(&agent, &["sessions", "list", "--all"]).len(), 3);
    assert_eq!(list(&agent, &["sessions", "list", "--here", "--limit", "1"]).len(), 1);
    let shown = agent.ok(&["sessions", "show", &id]);
    assert_has(&shown, &["any chores?", "> task_list {}", "success: No tasks.", "to do"]);
    assert!(!shown.contains('\u{1b}'));
    assert_has(&agent.ok(&["sessions", "show", &id, "--limit", "1"]), &["1 of 4 messages"]);

    agent.ok(&["sessions", "rename", &id, "Chores"]);
    agent.ok(&["sessions", "export", &id, "-o", "talk.md"]);
    assert_has(&agent.read("talk.md"), &["# Chores", "## User", "task_list {}", "Nothing \u{1b}[31mto do"]);
    assert_eq!(agent.workspace().join("talk.md").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let export = get(&agent, &["sessions", "export", &id]);
    assert_eq!(column(export["messages"].as_array().unwrap(), "role"), ["user", "assistant", "tool", "assistant"]);

    assert_eq!(found(&agent, "chores").len(), 1);
    agent.ok(&["sessions", "delete", &id]);
    assert!(found(&agent, "chores").is_empty());
    assert_has(&agent.cli(&["sessions", "show", &id]).expect(2).stderr, &["there is no session"]);
}

#[test]
fn messages_come_in_pages_in_both_directions() {
    let agent = Agent::new("");
    let id = say(&agent, "one");
    for message in ["two", "three"] {
        agent.run(&["--session", &id, message]).expect(0);
    }
    let page = |place: &str, at: &serde_json::Value| {
        let page = agent.rpc("sessions.messages", json!({ "id": id, "limit": 2, place: at }));
        (page["items"][0]["id"].clone(), [&page["items"][0]["text"], &page["has_older"], &page["has_newer"]].map(text))
    };
    let (last, facts) = page("before", &json!(null));
    assert_eq!(facts, ["three", "true", "false"]);
    let (middle, facts) = page("before", &last);
    assert_eq!(facts, ["two", "true", "true"]);
    assert_eq!(page("before", &middle).1, ["one", "false", "true"]);
    assert_eq!(page("after", &middle).1, ["Done.", "true", "true"]);
}
