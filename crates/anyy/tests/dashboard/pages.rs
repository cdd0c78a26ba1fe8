//! Signing in, and the pages that keep lists.

use anyy_testkit::{Agent, Step};
use serde_json::json;

use crate::browser::Browser;

const PAGES: [&str; 10] =
    ["Approvals", "Changes", "Sessions", "Automations", "Tasks", "Memory", "Tools", "Connections", "Audit", "Usage"];

#[test]
#[ignore = "needs Chromium"]
fn the_token_signs_in_and_signing_out_ends_that() {
    let agent = Agent::new("");
    let browser = Browser::start(&agent);
    browser.open("tasks").fill("[name=secret]", "wrong").press("Enter").see(".callout", "neither this gateway's token");
    browser.fill("[name=secret]", &agent.gateway().1).press("Enter").see("h1", "Tasks");

    // A connection that is open when its key ends hears nothing more.
    browser.eval("fetch('/dashboard/key', { method: 'DELETE', headers: { 'X-Anyy-Key': localStorage['anyy.key'] } })");
    agent.run(&["hello"]).expect(0);
    browser.see("h1", "Sign in").fill("[name=secret]", &agent.gateway().1).press("Enter");
    browser.click("button", "Sign out").see("h1", "Sign in");
}

#[test]
#[ignore = "needs Chromium"]
fn every_page_explains_itself_when_empty_and_fits_a_phone_when_full() {
    let agent = Agent::new("");
    let browser = Browser::signed_in(&agent);
    for page in PAGES.into_iter().filter(|page| *page != "Tools") {
        browser.click("nav a", page).see("h1", page).see(".empty", "");
        assert!(!browser.shows(".callout", ""), "{page}");
    }

    let long = "Donaudampfschifffahrt".repeat(8);
    agent.rpc("tasks.create", json!({ "title": long }));
    agent.rpc("memory.add", json!({ "content": long }));
    agent.rpc("automations.create", json!({ "text": long, "schedule": "every 2h" }));
    let write = |path: &str| Step::call("write_file", json!({ "path": path, "content": long }));
    agent.model().play([write(&long), write("second.txt").with_text(&long)]);
    let id = agent.run(&[&long]).session_id();
    agent.approve(&[agent.approvals()[0]["id"].as_str().unwrap()]).expect(3);

    let phone = json!({ "width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true });
    browser.send("Emulation.setDeviceMetricsOverride", phone);
    let assert_fits = |page: &str| {
        let boxes = "[document.documentElement, ...document.querySelectorAll('main, .scroller')]";
        assert_eq!(browser.eval(&format!("{boxes}.every((box) => box.scrollWidth <= 360)")), true, "{page}");
        assert!(!browser.shows(".callout.bad", ""), "{page}");
    };
    for page in PAGES {
        browser.click(".tabs button", "More").click("nav a", page).see("h1", page);
        assert_fits(page);
    }
    browser.open(&format!("chat/{id}")).see(".approval", "second.txt");
    assert_fits("Chat");
    browser.assert_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn tasks_memory_and_sessions_are_edited() {
    let agent = Agent::new("");
    agent.run(&["a first chat"]).expect(0);
    let items = |method: &str| agent.rpc(method, json!({}))["items"].take();
    let browser = Browser::signed_in(&agent);

    browser.click("nav a", "Tasks").click("button", "New task").fill("[name=title]", "Renew passport");
    browser.fill("[name=due]", "some day or other").press("Enter").see("dialog .callout.bad", "");
    browser.fill("[name=due]", "tomorrow 9am").press("Enter").see(".task", "Due");
    browser.click("button", "Edit task").fill("[name=title]", "Renew visa").press("Enter").see(".task", "Renew visa");
    assert!(items("tasks.list")[0]["due_at"].is_number());
    browser.click("button", "Finish: Renew visa").see(".empty", "Nothing to do");

    browser
        .click("nav a", "Memory")
        .click("button", "New memory")
        .fill("textarea", "Likes tea")
        .click("button", "Save");
    browser
        .click("button", "Edit memory")
        .fill("textarea", "Likes coffee")
        .click("button", "Save")
        .see(".row", "coffee");
    assert_eq!(items("memory.list")[0]["content"], "Likes coffee");
    browser.click("button", "Delete memory").click("dialog button", "Delete").see(".empty", "Nothing remembered");

    browser.click("nav a", "Sessions").click("button", "Rename").fill("[name=title]", "Birds").press("Enter");
    browser.see(".row", "Birds").click("button", "Delete session").click("dialog button", "Delete").see(".empty", "");
    assert_eq!(items("sessions.list"), json!([]));
    browser.assert_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn an_automation_is_made_run_and_counted() {
    let agent = Agent::new("");
    agent.model().play([Step::text("All is quiet.").with_usage(1200, 34)]);
    let browser = Browser::signed_in(&agent);
    browser.click("nav a", "Automations").click("button", "New automation").fill("[name=text]", "Sum up the news");
    browser.fill("[name=schedule]", "every 12h").see(".hint", "Next:").click("button", "Save");
    browser.click("summary", "Sum up the news").click("button", "Run now").see(".toast", "All is quiet.");
    browser.see("section summary", "completed").click("button", "Pause").see(".badge", "paused");
    assert_eq!(agent.rpc("automations.list", json!({}))["items"][0]["state"], "paused");

    browser.click("nav a", "Usage").see(".figure", "1.2K").see(".figure", "34").see("section", "By automation");
    browser.click("nav a", "Connections").see(".row", "All is quiet.").assert_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn faults_of_servers_channels_and_the_configuration_are_shown() {
    let agent = Agent::new(
        "mcp: {servers: {docs: {command: no-such-server, include: [search]}}}\n\
         channels: {home: {platform: webhook, secret_env: HOME_SECRET, listen: '127.0.0.1:0'}}",
    );
    let browser = Browser::signed_in(&agent);
    browser.click("nav a", "Connections").see(".row", "docs").click("button", "Check servers now");
    browser.see(".badge", "down").see(".row", "no-such-server");
    browser.see(".badge", "misconfigured").click("summary", "webhook").see(".callout.bad", "HOME_SECRET");
    agent.configure("limitz: {}");
    browser.open("tools").see(".banner", "limitz").assert_clean();
    agent.stop_gateway();
    browser.see(".banner", "not answering");
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_is_enough() {
    let agent = Agent::new("");
    agent.model().play([Step::call("write_file", json!({ "path": "a.txt", "content": "a\n" }))]);
    agent.run(&["write"]).expect(3);
    let browser = Browser::signed_in(&agent);
    let tab_to = |label: &str| {
        let is_there = |_: &_| browser.press("Tab").eval("document.activeElement.innerText") == label;
        (0..60).find(is_there).unwrap_or_else(|| panic!("Tab never reaches {label}"));
    };
    browser.open("approvals").see(".approval", "a.txt").press("Enter");
    tab_to("Approve");
    assert_eq!(agent.approvals().len(), 1, "a bare Enter approves nothing");
    browser.press("Enter").see(".empty", "Nothing is waiting");
    tab_to("Tools");
    browser.press("Enter").see("h1", "Tools").press("/").type_text("web_fetch").see_no(".tool", "read_file");
    browser.assert_clean();
}
