//! `anyy channels`, and channels that are misconfigured or change while the gateway runs.

use std::io::{BufRead, BufReader};

use anyy_testkit::{Ran, assert_has};
use serde_json::json;

use crate::fakes::{FRIEND, OWNER, Platform};
use crate::rig::Rig;

crate::on_every_platform!(add_walks_from_nothing_to_a_conversation, wrong_credentials_save_nothing);

/// Runs `anyy channels add`, typing `answers`. A webhook asks for nothing, so its secret is in the environment.
fn add(rig: &Rig, answers: &[&str]) -> Ran {
    let (platform, url) = (rig.fake.platform.name(), &rig.fake.origin);
    let options = match rig.fake.platform {
        Platform::Webhook => {
            rig.set_env("WEBHOOK_SECRET", answers[0]);
            vec!["--listen", "127.0.0.1:0", "--url", url]
        }
        _ => vec!["--base-url", url],
    };
    rig.cli_with_input(&[&["channels", "add", &platform], &options[..]].concat(), answers.join("\r\n") + "\r\n")
}

fn add_walks_from_nothing_to_a_conversation(platform: Platform) {
    let (rig, name) = (Rig::unconfigured(platform), platform.name());
    rig.configure("# my own comment\n");
    let secrets: Vec<_> = platform.secrets().iter().map(|(_, value)| *value).collect();
    let added = add(&rig, &secrets).expect(0);
    let (config, secret) = (rig.read(rig.profile().join("config.yaml")), secrets[secrets.len() - 1]);
    assert!(config.contains("# my own comment") && rig.read(rig.profile().join(".env")).contains(secret));
    assert!([&config, &added.stdout, &added.stderr].iter().all(|text| !text.contains(secret)));
    assert_has(&rig.ok(&["channels", "list"]), &["no owner yet"]);

    rig.start();
    if platform == Platform::Webhook {
        rig.ok(&["channels", "pair", &name, "101"]);
    } else {
        rig.say(added.stdout.split_whitespace().last().unwrap());
    }
    assert!(rig.next().text.starts_with("Paired"));
    assert_eq!(rig.ask("hi").text, "Done.");
    assert_has(&rig.ok(&["channels", "list"]), &["connected", &format!("owner: {}", platform.user_id(OWNER))]);
    assert_has(&rig.ok(&["channels", "test", &name]), &["works"]);
    assert_has(&add(&rig, &secrets).expect(2).stderr, &["already"]);

    // Whoever has the name next starts with nobody paired.
    rig.fake.change(|world| world.target = None);
    rig.ok(&["channels", "remove", &name]);
    assert_has(&rig.ok(&["channels", "list"]), &["No chat app is connected"]);
    add(&rig, &secrets).expect(0);
    assert_eq!(rig.status()["people"], json!([]));
}

fn wrong_credentials_save_nothing(platform: Platform) {
    let rig = Rig::unconfigured(platform);
    let before = rig.read(rig.profile().join("config.yaml"));
    let refused = add(&rig, &["mistyped-credential"; 2]).expect(1);
    assert!(refused.stderr.contains("nothing was saved") && !refused.stderr.contains("mistyped"), "{}", refused.stderr);
    assert!(rig.read(rig.profile().join("config.yaml")) == before && !rig.exists(rig.profile().join(".env")));
}

#[test]
fn bad_usage_is_refused_with_its_cause() {
    let rig = Rig::unconfigured(Platform::Telegram);
    for (args, cause) in [
        ("add webhook", "--listen"),
        ("add webhook --listen nowhere", "IP address and port"),
        ("add telegram --name Owner", "cannot name a channel"),
        ("add telegram --listen 127.0.0.1:1", "no such setting"),
        ("pair home", "there is no channel home"),
        ("test home", "there is no channel home"),
        ("remove home", "there is no channel home"),
    ] {
        let args: Vec<_> = ["channels"].into_iter().chain(args.split(' ')).collect();
        assert_has(&rig.cli(&args).expect(2).stderr, &[cause]);
    }
}

#[test]
fn pair_waits_and_names_whoever_used_the_code() {
    let rig = Rig::paired(Platform::Telegram);
    let mut command = rig.spawn(&["channels", "pair", "chat", "--guest", "--wait"]);
    let mut lines = BufReader::new(command.stdout.take().unwrap()).lines().map(Result::unwrap);
    let invitation = lines.next().unwrap();
    let code = invitation.split(' ').next_back().unwrap();
    assert_eq!(rig.ask(code).text, "That code is for a guest. Pass it on.");
    rig.say_as(FRIEND, FRIEND, &format!("/start {code}"));
    assert_eq!(lines.next().unwrap(), "Paired 102 (Person 102) as guest.");
    Ran::finish(command).expect(0);
}

#[test]
fn a_webhook_without_a_url_leaves_its_answers_for_the_terminal() {
    let rig = Rig::unconfigured(Platform::Webhook);
    rig.set_env("WEBHOOK_SECRET", Platform::Webhook.secrets()[0].1);
    rig.ok(&["channels", "add", "webhook", "--listen", "127.0.0.1:0"]);
    rig.ok(&["channels", "pair", "webhook", "101"]);
    assert_eq!(rig.rpc("notifications.list", json!({})), json!([]));
    rig.start();
    rig.say("the door opened");
    rig.until_receipt("the answer is passed on", |receipt| receipt["to"] == "terminal");
    assert_has(rig.rpc("notifications.take", json!({}))[0]["text"].as_str().unwrap(), &["no url", "Done."]);
}

#[test]
fn a_code_expires() {
    let rig = Rig::unconfigured(Platform::Telegram);
    rig.set_env("ANYY_CLOCK", "2030-01-01T00:00:00Z");
    let added = add(&rig, &[Platform::Telegram.secrets()[0].1]).expect(0);
    rig.rpc("clock.set", json!({"now": "2030-01-01T00:15:01Z"}));
    rig.say(added.stdout.split_whitespace().last().unwrap());
    rig.wait("they stay a stranger", || rig.status()["strangers"][0]["id"] == "101");
    assert_eq!(rig.status()["people"], json!([]));
}

#[test]
fn a_stranger_can_be_paired_by_id_and_unpaired() {
    let rig = Rig::paired(Platform::Telegram);
    assert_has(&rig.cli(&["channels", "pair", "chat", "102"]).expect(2).stderr, &["has not written"]);
    rig.say_as(FRIEND, FRIEND, "hello?");
    rig.wait("they are listed", || rig.ok(&["channels", "list"]).contains("is not paired: 102 (Person 102)"));
    rig.ok(&["channels", "pair", "chat", "102", "--guest"]);
    assert_has(&rig.next().text, &["as a guest"]);
    rig.ok(&["channels", "unpair", "chat", "102"]);
    assert_has(&rig.cli(&["channels", "unpair", "chat", "102"]).expect(1).stderr, &["102 is not paired"]);
}

#[test]
fn a_broken_channel_shows_why_and_mends_without_a_restart() {
    let rig = Rig::paired(Platform::Telegram);
    let (env, gateway) = (rig.profile().join(".env"), rig.gateway_pid());
    let good = rig.read(&env);
    for (secrets, cause) in [("", "TELEGRAM_BOT_TOKEN"), ("TELEGRAM_BOT_TOKEN=1:revoked-token\n", "does not accept")] {
        rig.write(&env, secrets);
        rig.wait("it is misconfigured", || rig.status()["state"] == "misconfigured");
        assert_has(&rig.ok(&["channels", "list"]), &["misconfigured", cause]);
    }
    rig.notify("kept meanwhile");
    rig.write(&env, good);
    rig.start();
    assert_eq!(rig.next().text, "kept meanwhile");
    assert_eq!(rig.gateway_pid(), gateway);
}

#[test]
fn what_was_queued_for_a_removed_channel_reaches_the_terminal() {
    let rig = Rig::paired(Platform::Telegram);
    rig.fake.change(|world| world.down = true);
    rig.notify("not to be lost");
    rig.ok(&["channels", "remove", "chat"]);
    rig.until_receipt("it is passed on", |receipt| receipt["to"] == "terminal");
    let kept = rig.rpc("notifications.take", json!({}));
    assert_has(kept[0]["text"].as_str().unwrap(), &["its channel was removed", "not to be lost"]);
}
