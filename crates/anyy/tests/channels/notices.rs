//! Notices, automations and the `messaging` tools.

use anyy_testkit::{Gate, Step};
use serde_json::{Value, json};

use crate::fakes::{Event, FRIEND, GROUP, OWNER, Platform, Trouble};
use crate::rig::{Rig, Watch};

fn texts(notices: &Value) -> Vec<&str> {
    notices.as_array().unwrap().iter().map(|notice| notice["text"].as_str().unwrap()).collect()
}

#[test]
fn with_no_chat_a_notice_waits_for_a_terminal() {
    let rig = Rig::unpaired(Platform::Telegram, "");
    let id = rig.notify("water the plants");
    rig.restart();
    assert!(rig.call("message_receipt", json!({"id": id})).contains("queued for terminal"));

    let mut first = Watch::open(&rig);
    assert_eq!(first.next(), "water the plants");
    rig.until_receipt("it counts as delivered", |receipt| receipt["status"] == "sent");
    rig.notify("and the cat");
    assert_eq!(first.next(), "and the cat");
    rig.wait("nothing is left", || rig.rpc("notifications.list", json!({"status": "queued"})) == json!([]));
    assert_eq!(rig.rpc("notifications.take", json!({})), json!([]));
}

#[test]
fn an_open_terminal_shows_what_goes_to_the_phone() {
    let rig = Rig::unpaired(Platform::Telegram, "");
    rig.notify("ready");
    let mut watch = Watch::open(&rig);
    watch.next();
    rig.pair(OWNER, "owner");
    rig.notify("both places");
    assert_eq!((rig.next().text, watch.next()), ("both places".into(), "both places".into()));
}

#[test]
fn a_notice_of_a_request_that_was_decided_is_dropped() {
    let rig = Rig::paired_with(Platform::Telegram, "notify: false");
    rig.call("write_file", json!({"path": "a.txt", "content": "x"}));
    rig.notify("after it");
    let id = rig.rpc("approvals.list", json!({}))[0]["id"].clone();
    rig.rpc("approvals.decide", json!({"id": id, "decision": "deny"}));
    assert_eq!(texts(&rig.rpc("notifications.take", json!({}))), ["after it"]);
}

#[test]
fn a_request_from_elsewhere_is_approved_from_the_phone() {
    let rig = Rig::paired(Platform::Telegram);
    rig.model()
        .play([Step::call("write_file", json!({"path": "a.txt", "content": "x"})), Step::text("It is written.")]);
    rig.rpc("turn.run", json!({"text": "write it"}));
    rig.tap(OWNER, &rig.next(), "Approve");
    assert_eq!(rig.texts(2), ["Approved.", "It is written."]);
}

#[test]
fn bad_notices_are_refused_and_secrets_are_masked() {
    let rig = Rig::paired(Platform::Telegram);
    assert!(rig.call("notify_user", json!({"text": " \n"})).contains("empty"));
    assert!(rig.call("notify_user", json!({"text": "字".repeat(50_001)})).contains("at most 50000"));
    assert!(rig.call("send_message", json!({"to": "nowhere:1", "text": "x"})).contains("CHANNEL is one of: chat"));
    assert!(rig.call("send_message", json!({"files": ["missing.txt"]})).contains("missing.txt"));
    assert!(rig.call("message_receipt", json!({"id": "m_0"})).contains("there is no message m_0"));
    rig.notify(Platform::Telegram.secrets()[0].1);
    assert_eq!(rig.next().text, "[masked:TELEGRAM_BOT_TOKEN]");
}

#[test]
fn a_message_to_anyone_but_the_owner_needs_approval() {
    let rig = Rig::paired(Platform::Telegram);
    rig.pair(FRIEND, "guest");
    rig.model()
        .play([Step::call("send_message", json!({"to": "chat:102", "text": "Dinner at 8?"})), Step::text("Asked.")]);
    let request = rig.ask("invite them");
    assert!(request.chat == OWNER && request.text.contains("Person 102") && request.text.contains("Dinner at 8?"));
    rig.tap(OWNER, &request, "Approve");
    assert_eq!(rig.texts(3), ["Approved.", "Asked.", "Dinner at 8?"]);
    assert!(rig.model().last_request().last_tool_result().contains("sent to chat:102; platform message id"));

    rig.say_as(FRIEND, FRIEND, "gladly");
    rig.next();
    let request = rig.model().last_request();
    assert!(request.contains("Dinner at 8?") && !request.contains("invite them"));
}

#[test]
fn a_file_that_changed_since_its_plan_is_not_sent() {
    let rig = Rig::paired(Platform::Telegram);
    rig.ask("hi");
    std::fs::write(rig.workspace().join("offer.txt"), "100").unwrap();
    rig.model().play([Step::call("send_message", json!({"to": format!("chat:-{GROUP}"), "files": ["offer.txt"]}))]);
    let request = rig.ask("send the offer");
    std::fs::write(rig.workspace().join("offer.txt"), "999").unwrap();
    rig.tap(OWNER, &request, "Approve");
    assert_eq!(rig.texts(2), ["Approved.", "Done."]);
    assert!(rig.model().last_request().last_tool_result().contains("changed after the plan was made"));
}

/// Makes a job in the owner's chat, and returns its id.
fn schedule(rig: &Rig) -> Value {
    rig.model().play([Step::call("automation_create", json!({"schedule": "0 9 1 1 *", "text": "check the order"}))]);
    rig.ask("check my order every year");
    rig.rpc("automations.list", json!({}))["items"][0]["id"].clone()
}

#[test]
fn an_automation_delivers_to_its_chat_and_joins_its_context() {
    let rig = Rig::paired_with(Platform::Telegram, "notify: false");
    let job = schedule(&rig);
    rig.model().play([Step::text("The order is late. Shall I cancel it?")]);
    rig.fake.change(|world| world.troubles.extend([Trouble::BadGateway; 2]));
    rig.rpc("automations.run", json!({"id": job}));
    assert!(rig.next().text.ends_with("The order is late. Shall I cancel it?"));
    assert_eq!(rig.model().requests().len(), 3, "only the send was repeated");

    rig.ask("yes");
    let request = rig.model().last_request();
    assert!(request.contains("check my order every year") && request.last_user_text().contains("Shall I cancel it?"));
}

#[test]
fn a_monitor_is_silent_unless_it_has_news_for_the_group_that_made_it() {
    let rig = Rig::paired_with(Platform::Telegram, "shared_toolsets: [automation, messaging]");
    let job = json!({"schedule": "0 9 1 1 *", "text": "watch the price", "kind": "monitor"});
    rig.model().play([Step::call("automation_create", job)]);
    rig.say_as(OWNER, GROUP, "watch the price");
    rig.next();
    let job = rig.rpc("automations.list", json!({}))["items"][0]["id"].clone();
    rig.model().play([Step::text("No change.")]);
    rig.rpc("automations.run", json!({"id": job}));
    rig.wait("the run ends", || rig.ok(&["cron", "history", job.as_str().unwrap()]).contains("silent"));

    rig.model().play([Step::call("notify_user", json!({"text": "It fell."}))]);
    rig.rpc("automations.run", json!({"id": job}));
    let news = rig.next();
    assert_eq!((news.chat, news.text.as_str()), (GROUP, "It fell."));
}

#[test]
fn a_background_job_reports_to_its_chat() {
    let (rig, gate) = (Rig::paired(Platform::Telegram), Gate::new());
    let held = gate.clone();
    rig.model().respond_with(move |request| match request.last_user_text() {
        text if text.contains("There are 7") => Step::text("Seven, in all."),
        _ if !request.tool_results().is_empty() => Step::text("Started."),
        text if text.contains("count the sheep") => Step::text("There are 7.").after(&held),
        text if text.contains("begin") => {
            Step::call("background_job", json!({"action": "start", "goal": "count the sheep"}))
        }
        _ => Step::text("Yes."),
    });
    assert_eq!(rig.ask("begin").text, "Started.");
    gate.open();
    assert_eq!(rig.next().text, "Seven, in all.");
}

#[test]
fn a_thread_opened_under_a_notice_knows_the_notice() {
    let rig = Rig::paired(Platform::Slack);
    rig.notify("Shall I cancel it?");
    let thread = Some(rig.next().id);
    rig.fake.change(|world| world.add(Event { thread, ..Event::new(OWNER, OWNER, "yes") }));
    assert_eq!(rig.next().thread, thread);
    assert!(rig.model().last_request().contains("Shall I cancel it?"));
}

#[test]
fn a_failed_turn_says_why() {
    let rig = Rig::paired(Platform::Telegram);
    rig.model().play([Step::error(401, "the key was revoked")]);
    assert!(rig.ask("hi").text.contains("the key was revoked"));
}
