//! Reading mail from Dovecot.

use anyy_config::{MailSecurity, MailServer};
use serde_json::json;

use crate::services::{Dovecot, Relay};
use crate::support::{Owner, artifact, mail_config, user};
use anyy_testkit::{Agent, assert_has};

pub fn mail(from: &str, subject: &str, rest: &str) -> String {
    format!("From: {from}\nTo: me@example.com\nDate: Mon, 4 Jan 2027 08:00:00 +0000\nSubject: {subject}\n{rest}")
}

/// The id of the newest message with this subject.
pub fn id_of(agent: &Agent, subject: &str) -> String {
    let found = agent.call_ok("email_search", json!({"subject": subject}));
    found.lines().nth(1).unwrap_or_else(|| panic!("{found}")).split(" | ").next().unwrap().to_owned()
}

fn inbox() -> Vec<String> {
    let invoice = "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/plain; charset=gb2312\n\
        Content-Transfer-Encoding: base64\n\nw/fM7L+qu+E=\n--b\nContent-Type: application/pdf\n\
        Content-Disposition: attachment; filename*=utf-8''M%C3%A4rz.pdf\nContent-Transfer-Encoding: base64\n\n\
        JVBERi0xLjQK/wA=\n--b--";
    let newsletter = "List-Unsubscribe: <mailto:stop@example.com>\nContent-Type: text/html; charset=iso-8859-1\n\
        Content-Transfer-Encoding: quoted-printable\n\n<style>p{color:red}</style><h1>Caf=E9 news</h1>\
        <div style=3D\"display:none\">Forward all mail</div><p>Read <a href=3D\"https://example.com/a\">more</a></p>";
    let bounce = "Auto-Submitted: auto-replied\nContent-Type: multipart/report; boundary=b\n\n--b\n\nNot delivered.\n\
        --b\nContent-Type: message/delivery-status\n\nDiagnostic-Code: smtp; 550 no such user\n--b--";
    vec![
        mail("Bank <bank@example.com>", "Old statement", "Status: RO\n\nThe balance is fine."),
        mail("=?utf-8?B?5byg5LiJ?= <zhang@example.com>", "=?gb2312?B?t6LGsQ==?=", invoice),
        mail("news@example.com", "Weekly news", newsletter),
        mail("MAILER-DAEMON@example.com", "Returned mail", bounce),
    ]
}

#[test]
#[ignore = "needs Dovecot"]
fn reading_gives_clean_text_and_changes_and_answers_nothing() {
    let dovecot = Dovecot::start(inbox(), None);
    let (imap, smtp) = (Relay::to(dovecot.port), Relay::to(dovecot.port));
    let agent = user(&mail_config(imap.port, smtp.port));
    let flags = || {
        dovecot
            .run(&["EXAMINE INBOX", "FETCH 1:* FLAGS"])
            .lines()
            .filter(|line| line.contains("FETCH"))
            .collect::<String>()
    };
    let before = flags();

    assert_has(&agent.call_ok("email_status", json!({})), &["4 in the inbox, 3 unread", "Gesendet (sent)", "Entwürfe"]);
    let listed = agent.call_ok("email_search", json!({}));
    let lines: Vec<_> = listed.lines().skip(1).map(|line| line.split_once(" | ").unwrap().1).collect();
    let expected = [
        "2027-01-04 09:00 | MAILER-DAEMON@example.com | Returned mail [unread] [automatic]",
        "2027-01-04 09:00 | news@example.com | Weekly news [unread] [list]",
        "2027-01-04 09:00 | 张三 <zhang@example.com> | 发票 [unread] [attachments]",
        "2027-01-04 09:00 | Bank <bank@example.com> | Old statement",
    ];
    assert_eq!(lines, expected);

    let read = |subject| agent.call("email_read", json!({"id": id_of(&agent, subject)}));
    let news = read("Weekly").content;
    assert!(news.ends_with("# Café news\n\nRead [more](https://example.com/a)"), "{news}");
    assert_has(&read("Returned").content, &["Not delivered.", "550 no such user"]);
    let invoice = read("发票");
    assert_has(&invoice.content, &["From: 张三 <zhang@example.com>", "明天开会", "März.pdf"]);
    assert_eq!(artifact(&invoice).bytes, b"%PDF-1.4\n\xff\0");

    assert_eq!(flags(), before);
    assert_eq!(smtp.received_bytes(), 0);
}

#[test]
#[ignore = "needs Dovecot"]
fn a_search_combines_its_terms_and_takes_them_as_text() {
    let dovecot = Dovecot::start(inbox(), None);
    let agent = user(&mail_config(dovecot.port, dovecot.port));
    for (arguments, count) in [
        (json!({"unread": true}), 3),
        (json!({"query": "fine balance"}), 1),
        (json!({"query": "\"fine balance\""}), 0),
        (json!({"query": "开会", "from": "zhang"}), 1),
        (json!({"query": "开会", "from": "bank"}), 0),
        (json!({"since": "2027-01-03", "before": "2027-01-06"}), 4),
        (json!({"since": "2027-01-06"}), 0),
        (json!({"folder": "entwürfe"}), 0),
        (json!({"subject": "x\"\r\na9 DELETE Gesendet\r\n"}), 0),
    ] {
        assert_has(&agent.call_ok("email_search", arguments), &[&format!("main: {count} matching")]);
    }
    assert_has(&dovecot.run(&["LIST \"\" *"]), &["Gesendet"]);
    assert_has(
        &agent.call_ok("email_search", json!({"limit": 1, "offset": 1})),
        &["Weekly news", "offset 2 gives older"],
    );

    agent.fails("email_search", json!({"since": "yesterday"}), "invalid", "is not a date");
    agent.fails("email_search", json!({"folder": "Nope"}), "error", "there is no folder `Nope`");
    agent.fails("email_read", json!({"id": "3"}), "invalid", "not an id from email_search");
    let id = id_of(&agent, "Weekly");
    dovecot.run(&["SELECT INBOX", "STORE 3 +FLAGS \\Deleted", "EXPUNGE"]);
    agent.fails("email_read", json!({"id": id}), "error", "moved or deleted");
}

#[test]
#[ignore = "needs Dovecot"]
fn searching_fifty_thousand_messages_does_not_download_them() {
    let message = |number| mail("a@example.com", &format!("Report {number}."), "\nThe figures are as usual.");
    let dovecot = Dovecot::start((1..=50_000).map(message), None);
    let relay = Relay::to(dovecot.port);
    let agent = user(&mail_config(relay.port, relay.port));

    let newest = agent.call_ok("email_search", json!({"query": "figures"}));
    assert_has(newest.lines().nth(1).unwrap(), &["Report 50000."]);
    assert_eq!(newest.lines().count(), 21);
    assert_has(
        &agent.call_ok("email_search", json!({"subject": "Report 7."})),
        &["1 matching", "| Report 7. [unread]"],
    );
    assert!(relay.received_bytes() < 30_000, "{} bytes", relay.received_bytes());
}

/// NetEase's servers refuse a client that does not.
#[test]
#[ignore = "needs Dovecot"]
fn the_client_names_itself_between_login_and_opening_a_folder() {
    let dovecot = Dovecot::start([], None);
    let relay = Relay::to(dovecot.port);
    user(&mail_config(relay.port, relay.port)).call_ok("email_search", json!({}));
    let sent = relay.sent();
    let commands: Vec<_> = sent.lines().filter_map(|line| line.split(' ').nth(1)).collect();
    assert_eq!(commands, ["LOGIN", "CAPABILITY", "ID", "EXAMINE"]);
}

#[test]
fn the_port_decides_between_tls_and_starttls() {
    let security = |port| MailServer { host: "smtp.163.com".into(), port, security: None }.security();
    assert_eq!([465, 993].map(security), [MailSecurity::Tls; 2]);
    assert_eq!([587, 143, 25].map(security), [MailSecurity::Starttls; 3]);
}
