//! Sending mail to mailpit.

use std::fs;

use anyy_testkit::Step;
use serde_json::{Value, json};

use crate::email_read::{id_of, mail};
use crate::services::{Dovecot, Mailpit, Relay};
use crate::support::{Owner, mail_config, user};
use anyy_testkit::assert_has;

/// How an SMTP client ends a message.
const END_OF_DATA: &str = "\r\n.\r\n";

fn note() -> Value {
    json!({"to": "a@example.com", "subject": "Note", "body": "Hello"})
}

fn addresses(people: &Value) -> Vec<&str> {
    people.as_array().unwrap().iter().map(|person| person["Address"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs Dovecot and mailpit"]
fn what_was_shown_is_sent_once_and_only_after_approval() {
    let (dovecot, mailpit) = (Dovecot::start([], None), Mailpit::start());
    let agent = user(&mail_config(dovecot.port, mailpit.port));
    fs::write(agent.workspace().join("plan.csv"), b"a;b\ncaf\xe9\n").unwrap();
    let arguments = json!({
        "to": ["Zoë <a@example.com>"], "cc": ["b@example.com"], "bcc": ["c@example.com"], "subject": "Grüße 会议",
        "body": "First line\n.\nLast line", "attachments": ["plan.csv"], "approved": true,
    });
    agent.model().play([Step::call("email_send", arguments)]);
    let pending = agent.pending(&agent.run(&["--toolsets", "email", "Send the plan"]).last_result());
    let shown = ["Zoë <a@example.com>", "b@example.com", "c@example.com", "Grüße 会议", "Last line", "plan.csv (9 B)"];
    assert_has(&pending.shown, &shown);
    assert_eq!(mailpit.count(), 0);

    fs::write(agent.workspace().join("plan.csv"), "changed since").unwrap();
    agent.kill_gateway();
    assert_has(&agent.approve_twice(&pending).content, &["Sent to", "A copy is in Gesendet"]);
    assert_has(&agent.model().last_request().last_tool_result(), &["Sent to"]);
    assert_eq!(mailpit.count(), 1);
    let sent = mailpit.json("message/latest");
    let recipients = ["To", "Cc", "Bcc"].map(|field| addresses(&sent[field]));
    assert_eq!(recipients, [["a@example.com"], ["b@example.com"], ["c@example.com"]]);
    assert_eq!(sent["Subject"], "Grüße 会议");
    assert_eq!(sent["Text"].as_str().unwrap().trim_end(), "First line\r\n.\r\nLast line");
    assert_eq!(sent["Attachments"][0]["FileName"], "plan.csv");
    assert_eq!(mailpit.get(&format!("message/{}/part/2", sent["ID"].as_str().unwrap())), b"a;b\ncaf\xe9\n");
    assert_has(&dovecot.run(&["EXAMINE Gesendet", "FETCH 1 BODY[HEADER]"]), &["* 1 EXISTS", "Bcc: c@example.com"]);
}

#[test]
#[ignore = "needs Dovecot and mailpit"]
fn a_reply_joins_its_thread_and_hides_blind_recipients() {
    let rest = "Cc: team@example.com\nMessage-ID: <2@example.com>\nReferences: <1@example.com>\n\nFriday?";
    let (dovecot, mailpit) = (Dovecot::start([mail("a@example.com", "Lunch", rest)], None), Mailpit::start());
    let relay = Relay::to(mailpit.port);
    let agent = user(&mail_config(dovecot.port, relay.port));
    let reply = json!({"reply_to": id_of(&agent, "Lunch"), "reply_all": true, "bcc": "c@example.com", "body": "Yes"});
    let pending = agent.plan("email_send", reply);
    assert_has(&pending.shown, &["Re: Lunch", "a@example.com", "team@example.com"]);
    assert_eq!(agent.approve_once(&pending).status, "success");
    let sent = relay.sent();
    let (envelope, message) = sent.split_once("DATA\r\n").unwrap();
    let thread =
        ["In-Reply-To: <2@example.com>", "References: <1@example.com> <2@example.com>", "Cc: team@example.com"];
    assert_has(message, &thread);
    assert!(envelope.contains("<c@example.com>") && !message.contains("c@example.com"), "{sent}");
}

#[test]
#[ignore = "needs Dovecot and mailpit"]
fn a_denied_or_refused_mail_reaches_nobody() {
    let (dovecot, mailpit) = (Dovecot::start([], None), Mailpit::start());
    let rule = "tool_governance: {rules: [{tool: email_send, decision: allow}]}";
    let agent = user(&format!("{}\n{rule}", mail_config(dovecot.port, mailpit.port)));
    assert_eq!(agent.deny(&[&agent.plan("email_send", note()).id]).last_result().status, "unauthorized");
    let one_unknown = json!({"to": ["a@example.com", "b@elsewhere.test"], "subject": "Note", "body": "Hello"});
    let refused = agent.approve_once(&agent.plan("email_send", one_unknown));
    assert_eq!(refused.status, "error");
    assert_has(&refused.content, &["nothing was sent", "550"]);
    assert_eq!(mailpit.count(), 0);
}

#[test]
#[ignore = "needs Dovecot and mailpit"]
fn a_send_that_is_killed_or_loses_its_answer_is_unknown_and_not_repeated() {
    let (dovecot, mailpit) = (Dovecot::start([], None), Mailpit::start());
    let relay = Relay::to(mailpit.port);
    let agent = user(&mail_config(dovecot.port, relay.port));

    relay.withhold_after(END_OF_DATA);
    agent.kill_during_replay("email_send", note(), || relay.is_withholding(), || relay.hang_up());
    assert_eq!(mailpit.count(), 1);

    relay.withhold_after(END_OF_DATA);
    let pending = agent.plan("email_send", note());
    let lost = agent.approve_while(&pending, || relay.is_withholding(), || relay.hang_up()).last_result();
    assert_has(&lost.content, &["the outcome is unknown", "Do not send it again"]);
    assert_eq!(mailpit.count(), 2);
}

/// Nothing is dialled before a mail is approved, so this needs no server.
#[test]
fn a_bad_mail_is_refused_before_anyone_is_asked() {
    let rule = "tool_governance: {rules: [{tool: email_send, path: \"private/**\", decision: deny}]}";
    let agent = user("");
    agent.configure(&format!("{}\n{rule}", mail_config(agent.model().port(), agent.model().port())));
    fs::File::create(agent.workspace().join("large.bin")).unwrap().set_len(25_000_001).unwrap();
    fs::create_dir(agent.workspace().join("private")).unwrap();
    fs::write(agent.workspace().join("private/diary"), "x").unwrap();
    std::os::unix::fs::symlink("private/diary", agent.workspace().join("photo.jpg")).unwrap();
    for (field, value, status, cause) in [
        ("to", json!([]), "invalid", "no recipient"),
        ("to", json!("a@example.com\r\nBcc: x@example.com"), "invalid", "is not one address"),
        ("subject", json!("Hi\r\nBcc: x@example.com"), "invalid", "one line"),
        ("account", json!("other"), "invalid", "one of: main"),
        ("attachments", json!(["missing.pdf"]), "invalid", "neither an artifact nor a file"),
        ("attachments", json!(["."]), "invalid", "is not a file"),
        ("attachments", json!(["large.bin"]), "invalid", "larger than 25.0 MB"),
        ("attachments", json!(["photo.jpg"]), "unauthorized", "denies it"),
    ] {
        let mut arguments = note();
        arguments[field] = value;
        agent.fails("email_send", arguments, status, cause);
    }
}
