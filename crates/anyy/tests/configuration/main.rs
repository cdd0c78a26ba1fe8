//! Configuration, first run, set-up and providers, through the binary.

mod doctor;
mod files;
mod first_run;
mod providers;

use anyy_testkit::{Agent, Step};
use serde_json::{Value, json};

/// A user who has never run Anyy.
fn newcomer() -> Agent {
    let agent = Agent::new("");
    std::fs::remove_dir_all(agent.profile()).unwrap();
    agent
}

fn config(agent: &Agent) -> String {
    agent.read(agent.profile().join("config.yaml"))
}

/// Has the scripted server answer `path` with this JSON.
fn serve(agent: &Agent, path: &str, body: Value) {
    agent.model().route(path, move |_| Step::http(200, body.to_string()));
}

/// The reply that passes the trial of `anyy setup`.
fn weather_call() -> Step {
    Step::call("get_weather", json!({ "city": "Paris" }))
}
