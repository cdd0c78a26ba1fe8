//! The turn loop, through the binary.

mod children;
mod compaction;
mod gateway;
mod limits;
mod prompt;
mod replies;
mod steering;
mod toolsets;

use anyy_testkit::{Agent, Step};
use serde_json::{Value, json};

fn read(path: &str) -> Step {
    Step::call("read_file", json!({"path": path}))
}

fn write(path: &str, content: &str) -> Step {
    Step::call("write_file", json!({"path": path, "content": content}))
}

/// Starts a turn that no client follows, and gives its session.
fn send(agent: &Agent, mut params: Value) -> String {
    params["workspace"] = json!(agent.workspace());
    agent.rpc("turn.send", params)["session_id"].as_str().unwrap().to_owned()
}

fn wait_until_idle(agent: &Agent) {
    anyy_testkit::wait_until("no turn runs", || agent.rpc("gateway.status", json!({}))["turns"] == 0);
}
