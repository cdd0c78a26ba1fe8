//! Short forms of what many tests here do.

use anyy_testkit::{Agent, Ran, Step, wait_until};
use serde_json::{Value, json};

/// A Friday, two days before New York's clocks go forward.
pub const FRIDAY: &str = "2030-03-08T12:00:00Z";

/// An agent whose clock stands at `now` until it is moved.
pub fn agent_at(now: &str, config: &str) -> Agent {
    let agent = Agent::new(config);
    agent.set_env("ANYY_CLOCK", now);
    agent
}

pub fn set_clock(agent: &Agent, now: &str) {
    agent.set_env("ANYY_CLOCK", now).rpc("clock.set", json!({ "now": now }));
}

/// What `anyy ARGS --json` prints.
#[track_caller]
pub fn get(agent: &Agent, args: &[&str]) -> Value {
    agent.cli(&[args, &["--json"]].concat()).expect(0).json()
}

#[track_caller]
pub fn list(agent: &Agent, args: &[&str]) -> Vec<Value> {
    serde_json::from_value(get(agent, args)).unwrap()
}

/// One field of each item, as text.
pub fn column(items: &[Value], field: &str) -> Vec<String> {
    items.iter().map(|item| text(&item[field])).collect()
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Adds a job and returns its id.
#[track_caller]
pub fn add_job(agent: &Agent, schedule: &str, rest: &[&str]) -> String {
    text(&get(agent, &[&["cron", "add", "--schedule", schedule], rest].concat())["id"])
}

/// A job's runs, oldest first, once there are `count` and none is on its way.
#[track_caller]
pub fn settled_runs(agent: &Agent, job: &str, count: usize) -> Vec<Value> {
    let mut runs = Vec::new();
    wait_until("the runs have settled", || {
        runs = list(agent, &["cron", "history", job, "--limit", "1000"]);
        runs.len() >= count && runs.iter().all(|run| run["status"] != "queued" && run["status"] != "running")
    });
    assert_eq!(runs.len(), count, "{runs:#?}");
    runs.reverse();
    runs
}

/// The text of the notices that the terminal has not been given yet.
pub fn notices(agent: &Agent) -> Vec<String> {
    column(agent.rpc("notifications.take", json!({})).as_array().unwrap(), "text")
}

/// A turn in which the model makes these calls, one after another. `args` end with the user's message.
pub fn turn<const N: usize>(agent: &Agent, args: &[&str], calls: [(&str, Value); N]) -> Ran {
    agent.model().play(calls.map(|(name, arguments)| Step::call(name, arguments)));
    agent.run(args)
}

/// A session in a chat with other people in it. Only a chat app makes one, so it is made here in the database.
pub fn shared_session(agent: &Agent, chat: &str) -> String {
    let id = text(&agent.rpc("sessions.create", json!({}))["id"]);
    agent.stop_gateway();
    let sql = "UPDATE sessions SET audience = 'shared', address = ? WHERE id = ?";
    database(agent).execute(sql, [chat, &id]).unwrap();
    id
}

pub fn database(agent: &Agent) -> rusqlite::Connection {
    rusqlite::Connection::open(agent.profile().join("state.db")).unwrap()
}
