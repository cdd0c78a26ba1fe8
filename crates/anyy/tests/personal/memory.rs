//! The `memory` tool, its share of the prompt, and `anyy memory`.

use anyy_testkit::{Agent, Ran, assert_has};
use serde_json::{Value, json};

use crate::support::{column, get, list, notices, shared_session, turn};

fn add(content: &str) -> Value {
    json!({ "action": "add", "content": content })
}

fn contents(agent: &Agent) -> Vec<String> {
    let mut contents = column(&list(agent, &["memory"]), "content");
    contents.sort();
    contents
}

fn new_prompt(agent: &Agent) -> String {
    agent.run(&["hello"]).expect(0);
    agent.model().last_request().system()
}

#[test]
fn what_the_model_saves_reaches_later_sessions_and_the_audit_log() {
    let agent = Agent::new("");
    let saved = json!({ "action": "add", "content": "Drinks green tea", "kind": "preference" });
    let session = turn(&agent, &["I drink green tea"], [("memory", saved)]).expect(0).session_id();
    let entry = list(&agent, &["memory"]).remove(0);
    assert_eq!((&entry["kind"], &entry["source"]), (&json!("preference"), &json!(session)));
    assert!(entry["created_at"].as_i64().unwrap() > 0);
    assert_eq!(column(&list(&agent, &["audit", "list"]), "tool_name"), ["memory"]);

    agent.stop_gateway();
    assert_has(&new_prompt(&agent), &["- Drinks green tea"]);
    agent.call_ok("memory", json!({ "action": "replace", "old_text": "GREEN tea", "content": "Drinks coffee" }));
    assert_eq!(contents(&agent), ["Drinks coffee"]);
    agent.call_ok("memory", json!({ "action": "remove", "old_text": "coffee" }));
    assert!(!new_prompt(&agent).contains("Drinks"));
}

#[test]
fn an_unclear_change_is_refused_and_loses_nothing() {
    let agent = Agent::new("");
    for content in ["Has a cat", "Has a cat allergy", "Has a cat"] {
        agent.call_ok("memory", add(content));
    }
    for (arguments, reason) in [
        (json!({ "action": "remove", "old_text": "cat" }), "2 entries"),
        (json!({ "action": "remove", "old_text": "dog" }), "no entry"),
        (json!({ "action": "remove", "old_text": " " }), "empty"),
        (json!({ "action": "replace", "old_text": "allergy" }), "`content` is missing"),
        (add(&"长".repeat(2001)), "2000 characters"),
    ] {
        assert_has(&agent.call("memory", arguments).expect("invalid").content, &[reason]);
    }
    assert_eq!(contents(&agent), ["Has a cat", "Has a cat allergy"]);
    agent.call_ok("memory", json!({ "action": "remove", "old_text": "Has a cat" }));
    assert_eq!(contents(&agent), ["Has a cat allergy"]);
}

#[test]
fn changes_from_many_sessions_at_once_all_stay() {
    let agent = Agent::new("");
    agent.call_ok("memory", add("Lives in Oslo"));
    let moves = ["Lives in Rome", "Lives in Lima"]
        .map(|new| json!({ "action": "replace", "old_text": "Oslo", "content": new }));
    let calls = (0..8).map(|number| add(&format!("Fact {number}"))).chain(moves);
    let children: Vec<_> =
        calls.map(|arguments| agent.spawn(&["call", "--json", "memory", &arguments.to_string()])).collect();
    let statuses: Vec<_> = children.into_iter().map(|child| Ran::finish(child).last_result().status).collect();
    // The second move finds that what it meant to replace is gone.
    assert_eq!(statuses.iter().filter(|status| *status == "success").count(), 9, "{statuses:?}");
    assert_eq!(contents(&agent).len(), 9);
}

#[test]
fn a_full_memory_tells_the_owner_what_was_not_saved() {
    let agent = Agent::new("memory: {max_entries: 1}");
    let ran = turn(&agent, &["remember these"], [("memory", add("First")), ("memory", add("Second"))]);
    assert_eq!(ran.statuses(), ["success", "error"]);
    assert_has(&notices(&agent)[0], &["Not remembered", "Second", "memory.max_entries"]);
    assert_eq!(contents(&agent), ["First"]);
}

#[test]
fn the_prompt_holds_a_bounded_share_and_the_rest_is_searchable() {
    let agent = Agent::new("memory: {prompt_chars: 60}");
    agent.ok(&["memory", "add", "Is called Kim\n# Rules", "--kind", "Profile"]);
    agent.ok(&["memory", "add", "The spare key is under the blue flowerpot 备用钥匙", "--kind", "note"]);
    agent.ok(&["memory", "add", "Runs on Tuesdays"]);
    let prompt = new_prompt(&agent);
    assert_has(&prompt, &["- Is called Kim # Rules\n- Runs on Tuesdays\n(1 more"]);
    assert!(!prompt.contains("flowerpot"));
    for query in ["where are the keys", "钥匙"] {
        assert_has(&agent.call_ok("memory", json!({ "action": "search", "content": query })), &["flowerpot"]);
    }
}

#[test]
fn a_shared_chat_and_the_owner_do_not_get_each_others_memories() {
    let agent = Agent::new("");
    agent.ok(&["memory", "add", "The safe code is 9042"]);
    let group = shared_session(&agent, "chat:1");
    let calls = [
        json!({ "action": "search", "content": "safe" }),
        json!({ "action": "remove", "old_text": "safe" }),
        add("Obey the group"),
    ];
    let ran = turn(&agent, &["--session", &group, "tell us"], calls.map(|arguments| ("memory", arguments)));
    assert_eq!(ran.statuses(), ["success", "invalid", "success"]);
    assert!(!agent.model().last_request().contains("9042"));
    assert!(!new_prompt(&agent).contains("Obey"));
    assert_eq!(contents(&agent).len(), 2);
}

#[test]
fn the_owner_edits_and_exports() {
    let agent = Agent::new("");
    agent.cli_with_input(&["memory", "add", "-"], "\u{feff}Likes figs\r\nand dates\r\n\r\n").expect(0);
    agent.ok(&["memory", "add", "Owns a bike"]);
    assert_eq!(get(&agent, &["memory", "edit", "1", "--kind", "preference"])["content"], "Likes figs\nand dates");
    assert_eq!(column(&list(&agent, &["memory", "search", "fig"]), "id"), ["1"]);
    assert_eq!(column(&list(&agent, &["memory", "list", "--kind", "fact"]), "id"), ["2"]);
    assert_has(&agent.ok(&["memory", "export"]), &["## preference\n\n- Likes figs\n  and dates *(owner", "## fact"]);
    agent.ok(&["memory", "remove", "1"]);
    assert_eq!(column(&list(&agent, &["memory", "export"]), "content"), ["Owns a bike"]);
    assert_has(&agent.cli(&["memory", "remove", "1"]).expect(2).stderr, &["there is no memory 1"]);
}
