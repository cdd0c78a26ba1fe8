//! What only some platforms do.

use anyy_testkit::Step;
use serde_json::{Value, json};

use crate::fakes::webhook::{now, post_raw, signature};
use crate::fakes::{GROUP, OWNER, Platform, Trouble};
use crate::rig::Rig;

#[test]
fn a_rival_poller_on_telegram_shows_in_the_status() {
    let rig = Rig::paired(Platform::Telegram);
    rig.fake.change(|world| world.rival = true);
    rig.wait("the channel is down", || rig.status()["state"] == "down");
    let status = rig.call("messaging_status", json!({}));
    assert!(status.contains("chat (telegram): down") && status.contains("Conflict"), "{status}");
    rig.fake.change(|world| world.rival = false);
    assert_eq!(rig.ask("back?").text, "Done.");
    assert_eq!(rig.status()["state"], "connected");
}

#[test]
fn a_telegram_group_that_became_a_supergroup_is_followed() {
    let rig = Rig::paired(Platform::Telegram);
    rig.call("send_message", json!({"to": "chat:-9", "text": "hello all"}));
    rig.tap(OWNER, &rig.next(), "Approve");
    assert!([rig.next(), rig.next(), rig.next()].iter().any(|sent| sent.chat == GROUP && sent.text == "hello all"));
}

fn a_quiet_socket_is_replaced(platform: Platform) {
    let rig = Rig::paired(platform);
    rig.fake.change(|world| world.mute_connections());
    assert_eq!(rig.ask("anyone there?").text, "Done.");
    assert!(rig.call("messaging_status", json!({})).contains("went quiet"));
    assert_eq!(rig.fake.world().resumed > 0, platform == Platform::Discord);
}

#[test]
fn a_quiet_slack_socket_is_replaced() {
    a_quiet_socket_is_replaced(Platform::Slack);
}

#[test]
fn a_quiet_discord_socket_is_resumed() {
    a_quiet_socket_is_replaced(Platform::Discord);
}

#[test]
fn a_quiet_feishu_socket_is_replaced() {
    a_quiet_socket_is_replaced(Platform::Feishu);
}

#[test]
fn discord_gets_no_new_session_past_its_allowance() {
    let rig = Rig::paired(Platform::Discord);
    rig.fake.change(|world| {
        world.no_sessions_left = true;
        world.expire_sessions();
        world.cut_connections();
    });
    rig.wait("it waits", || rig.status()["last_error"].to_string().contains("rate limited"));
    rig.fake.change(|world| world.no_sessions_left = false);
    assert_eq!(rig.ask("back?").text, "Done.");
}

#[test]
fn six_tables_reach_feishu() {
    let rig = Rig::paired(Platform::Feishu);
    rig.model().play([Step::text(
        (1..=6).map(|n| format!("| 城市 | n |\n|---|---|\n| 北京 | t{n} |\n\n")).collect::<String>(),
    )]);
    let reply = rig.ask("tables, please");
    assert!((1..=6).all(|n| reply.code.concat().contains(&format!("北京 | t{n}"))), "{reply:?}");
}

fn post(rig: &Rig, id: &str, body: &Value) -> (u16, Value) {
    let (target, body, time) = (rig.fake.world().target.clone().unwrap(), body.to_string(), now());
    post_raw(&target, id, time, &signature(id, time, body.as_bytes()), &body)
}

#[test]
fn the_webhook_takes_only_what_is_signed_fresh_and_well_formed() {
    let rig = Rig::paired(Platform::Webhook);
    let (target, body) = (rig.fake.world().target.clone().unwrap(), r#"{"from": "101", "text": "unwanted"}"#);
    let (now, old) = (now(), now() - 3600);
    assert_eq!(post_raw(&target, "a", now, &signature("a", now, b"another body"), body).0, 401);
    assert_eq!(post_raw(&target, "b", now, &signature("a", now, body.as_bytes()), body).0, 401);
    assert_eq!(post_raw(&target, "a", old, &signature("a", old, body.as_bytes()), body).0, 401);
    for (body, reason) in
        [(json!({"from": "101", "txt": "x"}), "txt"), (json!({"from": "101"}), "give text"), (json!([]), "")]
    {
        let (status, answer) = post(&rig, "a", &body);
        assert!(status == 400 && answer["error"].as_str().unwrap().contains(reason), "{answer}");
    }
    rig.ask("wanted");
    assert!(!rig.model().last_request().contains("unwanted"));
}

#[test]
fn a_webhooks_metadata_only_narrows_its_turn() {
    let rig = Rig::paired_with(Platform::Webhook, "toolsets: [clarify, tasks]");
    assert_eq!(post(&rig, "a", &json!({"from": "101", "text": "hi", "toolsets": ["clarify", "terminal"]})).0, 202);
    rig.next();
    assert_eq!(rig.model().last_request().tool_names(), ["clarify"]);
    rig.ask("again");
    assert!(rig.model().last_request().tool_names().contains(&"task_list".into()));
}

#[test]
fn a_webhook_that_is_missing_for_a_while_is_tried_again() {
    let rig = Rig::paired(Platform::Webhook);
    rig.fake.change(|world| world.troubles.extend([Trouble::NotFound; 3]));
    assert_eq!(rig.ask("hi").text, "Done.");
}

#[test]
fn a_file_that_cannot_be_received_is_reported_and_the_text_is_kept() {
    let rig = Rig::paired(Platform::Webhook);
    post(&rig, "a", &json!({"from": "101", "text": "see this", "files": [{"name": "a.png", "base64": "!"}]}));
    assert!(rig.next().text.starts_with("a.png could not be received"));
    rig.next();
    assert!(rig.model().last_request().last_user_text().contains("see this"));
}
