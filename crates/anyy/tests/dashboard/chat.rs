//! Conversations in the browser.

use anyy_testkit::{Agent, Gate, Step, assert_has};
use serde_json::json;

use crate::browser::Browser;

fn say(browser: &Browser, text: &str) {
    browser.fill(".composer textarea", text).press("Enter");
}

#[test]
#[ignore = "needs Chromium"]
fn a_chat_streams_takes_attachments_and_survives_a_reload() {
    let (agent, gate) = (Agent::new("workspace: ~/work"), Gate::new());
    let file = agent.write("notes.txt", "the code is 4711\n");
    agent.model().play([
        Step::call("read_file", json!({ "path": "notes.txt" })),
        Step::text("It says **4711**, and that is all there is in the whole of this file.").paused_at(&gate),
    ]);
    let browser = Browser::signed_in(&agent);
    let picker = browser.send("Runtime.evaluate", json!({ "expression": "document.querySelector('[type=file]')" }));
    browser.send("DOM.setFileInputFiles", json!({ "objectId": picker["result"]["objectId"], "files": [file] }));
    browser.see(".composer .attachment", "notes.txt");
    say(&browser, "What does it say?");

    browser.see(".call[data-status=success]", "read_file").see(".markdown strong", "4711").see("button", "Stop");
    assert!(!browser.shows(".markdown", "this file"));
    gate.open();
    browser.see(".markdown", "this file").see_no("button", "Stop");
    assert_has(&agent.model().last_request().user_texts()[0], &["What does it say?", "Attached", "notes.txt"]);

    browser.eval("window.isOld = true");
    browser.send("Page.reload", json!({}));
    anyy_testkit::wait_until("it has reloaded", || browser.eval("'isOld' in window") == false);
    browser.see(".from-user .attachment", "notes.txt").see(".markdown strong", "4711");
    browser.click(".call summary", "read_file").see(".call pre", "the code is 4711").assert_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn a_conversation_moves_between_the_terminal_and_the_browser() {
    let agent = Agent::new("");
    agent.model().play([Step::text("The heron is a wading bird.")]);
    let id = agent.run(&["Tell me of birds"]).session_id();
    let browser = Browser::signed_in(&agent);
    browser.click("nav a", "Sessions").fill("input[type=search]", "heron").see(".snippet mark", "heron");
    browser.click(".row a", "Tell me of birds").see(".found", "wading bird");

    agent.model().play([Step::call("write_file", json!({ "path": "heron.txt", "content": "grey\n" }))]);
    say(&browser, "Write that down");
    browser.see(".approval .added", "grey");
    agent.approve(&[agent.approvals()[0]["id"].as_str().unwrap()]).expect(0);
    browser.see_no(".approval", "").see(".call[data-status=success]", "heron.txt");

    agent.model().play([Step::call("clarify", json!({ "question": "Which bird?", "choices": ["Egret", "Stork"] }))]);
    agent.run(&["--session", &id, "Another one"]);
    browser.see(".bubble", "Another one").click(".approval button", "Stork");
    assert_has(&agent.model().wait_for(5)[4].last_tool_result(), &["Stork"]);

    agent.model().play([Step::call("clarify", json!({ "question": "And a fish?" }))]);
    say(&browser, "One more");
    browser.see(".approval", "And a fish?").fill(".approval input", "Pike").press("Enter");
    assert_has(&agent.model().wait_for(7)[6].last_tool_result(), &["Pike"]);
    browser.assert_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn a_turn_can_be_stopped_and_a_failed_one_tried_again() {
    let (agent, gate) = (Agent::new(""), Gate::new());
    agent.model().play([
        Step::text("never").after(&gate),
        Step::error(400, "no such model"),
        Step::text("Now it works"),
    ]);
    let browser = Browser::signed_in(&agent);
    say(&browser, "one");
    agent.model().wait_for(1);
    browser.see("button", "Stop").press("Escape").see(".remark", "Stopped");
    gate.open();
    say(&browser, "two");
    browser.see(".callout.bad", "no such model").click("button", "Try again").see(".markdown", "Now it works");
    browser.assert_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_markup_is_shown_as_text() {
    const MARKUP: &str = "<img src=x onerror=window.ran=1><script>window.ran=1</script>";
    let agent = Agent::new("");
    let image = format!("{}/pixel.png", agent.model().url());
    let reply = format!("{MARKUP}\n\n![pixel]({image}) [click](javascript:window.ran=1) safe\u{202e}txt.exe");
    agent.write("page.html", MARKUP);
    agent.model().play([
        Step::calls([
            ("read_file", json!({ "path": "page.html" })),
            ("task_create", json!({ "title": MARKUP })),
            ("memory", json!({ "action": "add", "content": MARKUP })),
        ]),
        Step::call("write_file", json!({ "path": "<img src=x>", "content": MARKUP })).with_text(reply),
    ]);
    let id = agent.run(&[MARKUP]).expect(3).session_id();

    let browser = Browser::signed_in(&agent);
    let assert_inert = || {
        let live = "document.querySelectorAll('main :is(img, script, [onerror], a[href^=javascript])').length";
        assert_eq!(browser.eval(&format!("[{live}, 'ran' in window]")), json!([0, false]));
    };
    browser.open(&format!("chat/{id}")).see(".bubble", MARKUP).see(".markdown", MARKUP).see(".added", MARKUP);
    browser.see(".markdown", "safe\\u{202e}txt.exe").see("a.image-link", "pixel").click(".markdown span", "click");
    browser.click(".call summary", "read_file").see(".call pre", MARKUP);
    assert_inert();
    for page in ["Approvals", "Sessions", "Tasks", "Memory", "Usage"] {
        browser.click("nav a", page).see("h1", page).see("main", MARKUP);
        assert_inert();
    }
    browser.assert_clean();
    // Even a slip in the page's own code could not parse a string as markup.
    let slip = "try { document.body.innerHTML = '<b></b>' } catch (error) { error.name }";
    assert_eq!(browser.eval(slip), "TypeError");
}
