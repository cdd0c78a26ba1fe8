//! `anyy email` and `anyy calendar`, and the ways to log in.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use anyy_testkit::Step;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::calendar_read::{STANDUP, calendar, spring};
use crate::services::{Certificate, Dovecot, Mailpit, PASSWORD, Radicale, Relay, USER};
use crate::support::{Owner, user};
use anyy_testkit::assert_has;

/// The arguments of `anyy email setup` for servers on these ports.
fn email_setup(imap: u16, smtp: u16, security: &str) -> String {
    format!(
        "email setup {USER} --imap 127.0.0.1:{imap} --smtp 127.0.0.1:{smtp} \
         --imap-security {security} --smtp-security {security}"
    )
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
#[ignore = "needs Dovecot and mailpit"]
fn mail_is_set_up_read_and_sent_over_tls_and_starttls() {
    let certificate = Certificate::new();
    let dovecot = Dovecot::start([], Some(&certificate));
    for (mode, imap) in [("tls", dovecot.tls_port), ("starttls", dovecot.port)] {
        let mailpit = Mailpit::encrypted(mode, &certificate);
        let (imap, smtp) = (Relay::to(imap), Relay::to(mailpit.port));
        let line = email_setup(imap.port, smtp.port, mode);
        let (args, password) = (words(&line), format!("{PASSWORD}\n"));
        assert_has(&user("").cli_with_input(&args, &password).stderr, &["nothing was saved", "certificate"]);

        let agent = user("# mine\n");
        agent.set_env("SSL_CERT_FILE", &certificate.authority());
        assert_has(&agent.cli_with_input(&args, "wrong\n").stderr, &["nothing was saved", "app password"]);
        assert!(agent.config().email.accounts.is_empty());
        assert_has(
            &agent.cli_with_input(&args, &password).expect(0).stdout,
            &["0 in the inbox", "New sessions have the email toolset"],
        );
        assert!(agent.file("config.yaml").contains("# mine\n") && !agent.file("config.yaml").contains("$word"));
        assert!(agent.offered(&[]).contains(&"email_send".into()));
        assert_eq!(mailpit.count(), 0);

        let sent =
            agent.approve_once(&agent.plan("email_send", json!({"to": USER, "subject": "Hi", "body": "private"})));
        assert_has(&sent.content, &["A copy is in Gesendet"]);
        assert_eq!(mailpit.count(), 1);
        let on_the_wire = imap.sent() + &smtp.sent();
        assert!(["LOGIN", "AUTH PLAIN", "private"].iter().all(|text| !on_the_wire.contains(text)));

        assert_has(&agent.ok(&["email", "status"]), &["example: me@example.com"]);
        agent.ok(&["email", "remove", "example"]);
        assert!(!agent.file(".env").contains("$word") && !agent.config().default_toolsets().contains("email"));
    }
}

#[test]
#[ignore = "needs Dovecot"]
fn a_server_without_starttls_is_not_sent_the_password() {
    let dovecot = Dovecot::start([], None);
    let relay = Relay::to(dovecot.port);
    let refused = user("").cli_with_input(&words(&email_setup(relay.port, relay.port, "starttls")), "secret\n");
    assert_has(&refused.stderr, &["does not offer STARTTLS"]);
    assert_eq!(relay.sent(), "a1 STARTTLS\r\n");
}

/// mailpit has no XOAUTH2, so a few lines stand in for that one exchange.
#[test]
#[ignore = "needs Dovecot"]
fn a_token_command_logs_in_with_xoauth2() {
    let (dovecot, smtp) = (Dovecot::start([], None), TcpListener::bind("127.0.0.1:0").unwrap());
    let line = email_setup(dovecot.port, smtp.local_addr().unwrap().port(), "none");
    let logins = std::thread::spawn(move || {
        let (mut stream, _) = smtp.accept().unwrap();
        let mut lines = BufReader::new(stream.try_clone().unwrap()).lines();
        ["220 ready", "250-hello\r\n250 AUTH PLAIN XOAUTH2", "235 accepted", "250 hello"].map(|answer| {
            write!(stream, "{answer}\r\n").unwrap();
            lines.next().and_then(Result::ok).unwrap_or_default()
        })
    });
    let agent = user("");
    let with = |command: &str| agent.cli(&[words(&line), vec!["--token-command", command]].concat());
    assert_has(&with("echo expired").stderr, &["check that the token is current"]);
    assert_has(&with("sh -c 'echo sign in again >&2; exit 1'").stderr, &["token command failed", "sign in again"]);
    assert_eq!(with(&format!("echo {}", Dovecot::TOKEN)).code, 0);
    let expected = BASE64_STANDARD.encode(format!("user={USER}\x01auth=Bearer {}\x01\x01", Dovecot::TOKEN));
    assert_eq!(logins.join().unwrap()[1], format!("AUTH XOAUTH2 {expected}"));
    assert_has(&agent.call_ok("email_status", json!({})), &["0 in the inbox"]);
}

#[test]
#[ignore = "needs Radicale"]
fn a_calendar_account_is_tried_saved_and_removed() {
    let (server, agent) = (Radicale::start(), user(""));
    server.add_calendar("Work");
    let line =
        format!("calendar setup http://127.0.0.1:{} --username {USER} --default Work --no-activate", server.port);
    assert_has(&agent.cli_with_input(&words(&line), "wrong\n").stderr, &["nothing was saved", "refused the login"]);
    assert_has(
        &agent.cli_with_input(&words(&line), format!("{PASSWORD}\r\n")).expect(0).stdout,
        &["Home, Work", "Select the calendar toolset"],
    );
    assert!(!agent.file("config.yaml").contains("$word") && agent.config().toolsets.default.is_none());
    let event = json!({"title": "x", "start": "2027-03-08"}).to_string();
    let planned = agent.cli(&["call", "--json", "--toolsets", "calendar", "calendar_create", &event]).last_result();
    assert_has(&agent.pending(&planned).shown, &["to Work"]);
    assert_has(&agent.ok(&["calendar", "status"]), &["main: Home, Work"]);
    agent.ok(&["calendar", "remove", "main"]);
    assert!(agent.config().calendar.accounts.is_empty() && !agent.file(".env").contains("$word"));
}

#[test]
fn the_address_of_a_feed_stays_out_of_the_configuration_and_of_errors() {
    let agent = user("");
    agent.model().route("/private-token.ics", |_| Step::http(200, calendar(&STANDUP)));
    let url = format!("http://127.0.0.1:{}/private-token.ics\n", agent.model().port());
    assert_has(&agent.cli_with_input(&["calendar", "subscribe", "团队"], &url).expect(0).stdout, &["团队 (read-only)"]);
    assert!(!agent.file("config.yaml").contains("private-token"));
    assert_eq!(spring(&agent).len(), 4);

    agent.model().route("/private-token.ics", |_| Step::http(404, "gone"));
    let status = agent.cli(&["calendar", "status"]);
    assert!(status.code == 1 && status.stdout.contains("404") && !status.stdout.contains("private-token"));
}

#[test]
fn bad_settings_are_refused_before_anything_is_dialled() {
    let agent = user("");
    for (line, cause) in [
        ("email setup nobody", "you@example.com"),
        ("email setup me@example.test", "give --imap"),
        ("email setup me@example.test --imap mail.example.test:imap", "is not HOST or HOST:PORT"),
        ("email setup me@example.test --read-only --imap mail.example.test --imap-security none", "unencrypted"),
        ("email remove nobody", "no mail account"),
        ("calendar setup http://dav.example.test --username me", "unencrypted"),
        ("tts setup piper", "piper needs a voice"),
    ] {
        let refused = agent.cli(&words(line));
        assert_has(&refused.stderr, &[cause]);
        assert_eq!(refused.code, 2, "{line}");
    }
}
