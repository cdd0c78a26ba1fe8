//! Logins, against a server that is its own authorization server.

use serde_json::{Value, json};

use crate::support::*;

fn spec(oauth: Value) -> Value {
    json!({"tools": [reader("get")], "oauth": oauth})
}

fn protected(oauth: Value) -> (Agent, Fake, Listening) {
    let (agent, fake) = (agent(), Fake::new(spec(oauth)));
    let server = fake.listen(0);
    agent.ok(&["mcp", "add", "s", "--include", "get", "--activate-toolset", "--url", &server.url]);
    (agent, fake, server)
}

/// Runs `anyy mcp login`, and is the browser that it opens.
fn log_in(agent: &Agent) -> Ran {
    let opened = agent.root().join("opened");
    let browser =
        agent.script("browser", &format!(r#"printf %s "$1" >'{0}.part'; mv '{0}.part' '{0}'"#, opened.display()));
    let login = agent.set_env("BROWSER", &browser).spawn(&["mcp", "login", "s"]);
    wait_until("the browser is opened", || opened.exists());
    let visit = async { anyy_net::client().get(agent.read(&opened)).send().await };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(visit).unwrap();
    std::fs::remove_file(opened).unwrap();
    Ran::finish(login)
}

fn refreshes(fake: &Fake) -> usize {
    fake.log().iter().filter(|entry| entry["grant"] == "refresh_token").count()
}

#[test]
fn a_turn_reports_a_missing_login_and_a_login_outlasts_the_gateway() {
    let (agent, _fake, _server) = protected(json!({}));
    agent.turn(&[]);
    assert!(agent.model().last_request().contains("anyy mcp login s"));
    assert_eq!(agent.health("s")["state"], "needs_login");

    log_in(&agent).expect(0);
    assert_eq!(agent.call("mcp_s_get", json!({})).status, "success");
    agent.ok(&["gateway", "stop"]);
    assert_eq!(agent.call("mcp_s_get", json!({})).status, "success");
    assert!(!agent.config_text().contains("access-1"));

    agent.ok(&["mcp", "logout", "s"]);
    assert!(agent.call("mcp_s_get", json!({})).content.contains("anyy mcp login s"));
}

#[test]
fn a_refresh_reply_without_a_refresh_token_keeps_the_old_one() {
    let (agent, fake, _server) = protected(json!({}));
    log_in(&agent).expect(0);
    for epoch in 1..=3 {
        fake.set(spec(json!({ "epoch": epoch })));
        assert_eq!(agent.call("mcp_s_get", json!({})).status, "success", "epoch {epoch}");
        assert_eq!(refreshes(&fake), epoch);
        if epoch == 2 {
            agent.ok(&["gateway", "stop"]);
        }
    }
}

#[test]
fn calls_at_the_same_moment_never_spend_a_refresh_token_twice() {
    let (agent, fake, _server) = protected(json!({"rotate": true}));
    log_in(&agent).expect(0);
    agent.call("mcp_s_get", json!({}));
    fake.set(spec(json!({"rotate": true, "epoch": 1})));
    let others: Vec<_> = (0..3).map(|_| agent.spawn(&["call", "mcp_s_get", "--json"])).collect();
    agent.model().play([Step::calls((0..4).map(|number| ("mcp_s_get", json!({ "n": number }))))]);
    let runs = [agent.turn(&[])].into_iter().chain(others.into_iter().map(Ran::finish));
    assert_eq!(runs.flat_map(|ran| ran.statuses()).collect::<Vec<_>>(), ["success"; 7]);
}

#[test]
fn a_revoked_login_asks_for_a_new_one() {
    let (agent, fake, _server) = protected(json!({}));
    log_in(&agent).expect(0);
    agent.call("mcp_s_get", json!({}));
    fake.set(spec(json!({"epoch": 1, "revoked": true})));
    let end = agent.call("mcp_s_get", json!({}));
    assert!(end.status == "unavailable" && end.content.contains("anyy mcp login s"), "{end:?}");
    log_in(&agent).expect(0);
    assert_eq!(agent.call("mcp_s_get", json!({})).status, "success");
}

#[test]
fn a_refused_or_forged_answer_saves_nothing() {
    let (agent, _fake, _server) = protected(json!({"deny": true}));
    assert!(log_in(&agent).expect(1).stderr.contains("access_denied"));
    let forged = "http://127.0.0.1/callback?code=the-code&state=another\n";
    let said = agent.cli_with_input(&["mcp", "login", "s", "--no-browser"], forged).expect(1).stderr;
    assert!(said.contains("/authorization?") && said.contains("cannot log in"), "{said}");
    assert_eq!(agent.health("s")["logged_in"], false);
}

#[test]
fn a_token_is_not_sent_to_a_new_address() {
    let (agent, _fake, _server) = protected(json!({}));
    log_in(&agent).expect(0);
    let other = Fake::new(json!({"tools": [reader("get")]}));
    let moved = other.listen(0);
    agent.ok(&["mcp", "configure", "s", "--url", &moved.url]);
    assert_eq!(agent.call("mcp_s_get", json!({})).status, "success");
    assert!(other.log().iter().all(|entry| entry["authorization"].is_null()));
}
