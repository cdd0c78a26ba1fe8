//! Limits, approvals and undo, from the browser.

use anyy_testkit::{Agent, Gate, Step, assert_has, wait_until};
use serde_json::json;

use crate::browser::Browser;

#[test]
#[ignore = "needs Chromium"]
fn the_next_call_obeys_an_edited_limit() {
    let agent = Agent::new("# Keep this comment.\n");
    agent.write("long.txt", "a line of some length\n".repeat(200));
    let read = || {
        agent.model().play([Step::call("read_file", json!({ "path": "long.txt" }))]);
        agent.run(&["read it"]).expect(0);
        agent.model().last_request().last_tool_result().chars().count()
    };
    assert!(read() > 4000);

    let browser = Browser::signed_in(&agent);
    browser.click("nav a", "Tools").fill("input[type=search]", "READ_FILE").see_no(".tool", "web_fetch");
    browser.click(".tool .caption-title", "read_file").see(".panel", "Last 1 call").see(".panel", "path");
    browser.fill("[name=visible_chars]", "600").click("button", "Save limits").see(".toast", "Saved to config.yaml");
    browser.see(".facts", "visible_chars: 600");
    assert_has(&agent.read(agent.profile().join("config.yaml")), &["# Keep this comment.", "visible_chars: 600"]);
    assert!(read() <= 600);

    browser.fill("[name=visible_chars]", "0").click("button", "Save limits").see_no(".facts", "visible_chars");
    assert!(read() > 4000);
    browser.assert_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn a_hand_made_request_cannot_change_policy() {
    let agent = Agent::new("");
    let (browser, path) = (Browser::signed_in(&agent), agent.profile().join("config.yaml"));
    let before = agent.read(&path);
    browser.open("tools/bash").see(".panel", "dangerous");
    let editable = browser.eval("[...document.querySelectorAll('.tool [name]')].map((control) => control.name)");
    assert_eq!(editable, json!(["timeout_ms", "visible_chars", "stored_chars"]));

    for (field, value) in [
        ("risk", json!("read")),
        ("approval_policy", json!("none")),
        ("execution_policy", json!("direct")),
        ("enabled", json!(false)),
        ("timeout_ms", json!(-5)),
    ] {
        let params = json!({ "source": "builtin", "name": "bash", "timeout_ms": 5000, field: value });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools.update_limits", "params": params });
        let reply = browser.eval(&format!(
            "fetch('/dashboard/rpc', {{ method: 'POST', headers: {{ 'X-Anyy-Key': localStorage['anyy.key'] }},
             body: JSON.stringify({body}) }}).then((response) => response.json())"
        ));
        assert_has(reply["error"]["message"].as_str().unwrap(), &[field]);
    }
    assert_eq!(agent.read(&path), before);
}

#[test]
#[ignore = "needs Chromium"]
fn a_plan_from_the_command_line_is_approved_and_undone() {
    let agent = Agent::new("");
    agent.write("list.txt", "milk\neggs\n");
    let browser = Browser::signed_in(&agent);
    browser.click("nav a", "Approvals").see(".empty", "Nothing is waiting");

    agent
        .model()
        .play([Step::call("patch", json!({ "path": "list.txt", "old_string": "eggs", "new_string": "tofu" }))]);
    agent.run(&["no eggs"]).expect(3);
    browser.see(".approval .removed", "eggs").see(".approval .added", "tofu").see("nav .count", "1");
    assert_eq!(agent.read("list.txt"), "milk\neggs\n");
    browser.click("button", "Approve").see(".empty", "Nothing is waiting");
    agent.model().wait_for(2);
    assert_eq!(agent.read("list.txt"), "milk\ntofu\n");

    browser.click("nav a", "Changes").click("summary", "list.txt").see(".added", "tofu");
    agent.write("list.txt", "my own edit\n");
    browser.click("button", "Undo").see(".toast.bad", "was not undone").click(".toast.bad button", "Dismiss");
    assert_eq!(agent.read("list.txt"), "my own edit\n");
    agent.write("list.txt", "milk\ntofu\n");
    browser.click("button", "Undo").see(".badge", "undone");
    assert_eq!(agent.read("list.txt"), "milk\neggs\n");

    browser.click("nav a", "Audit").see(".row", "patch").click("button", "Verify the chain");
    browser.see(".callout", "The chain is intact").assert_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn a_denial_carries_its_reason_and_a_grant_can_be_revoked() {
    let agent = Agent::new("");
    let ask = |name: &str| {
        agent.model().play([Step::call("write_file", json!({ "path": name, "content": "x\n" }))]);
        agent.run(&["write"]).expect(3);
    };
    ask("a.txt");
    let gate = Gate::new();
    agent.model().play([Step::text("As you wish.").after(&gate)]);
    let browser = Browser::signed_in(&agent);
    browser.see(".toast", "Waiting for you").click(".toast a", "Review").see_no(".toast", "");
    browser.click("button", "Deny").fill("textarea", "Use b.txt").click("button", "Deny");
    assert_has(&agent.model().wait_for(2)[1].last_tool_result(), &["Use b.txt"]);
    assert!(!agent.exists("a.txt"));

    // The dialog does not wait for the rest of the turn.
    browser.see(".empty", "Nothing is waiting");
    gate.open();
    ask("b.txt");
    browser.see(".approval", "b.txt").click("button", "Always in this workspace").see("button", "Revoke");
    wait_until("the file is written", || agent.exists("b.txt"));
    browser.click("button", "Revoke").see(".empty", "No lasting approvals");
    assert_eq!(agent.rpc("grants.list", json!({})), json!([]));
    browser.assert_clean();
}
