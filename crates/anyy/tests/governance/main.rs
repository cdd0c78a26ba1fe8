//! The one path that every call takes, through the binary.

mod approvals;
mod audit;
mod descriptors;
mod results;
mod rules;

use anyy_testkit::{Agent, Step};
use serde_json::json;

fn write(path: &str, content: &str) -> Step {
    Step::call("write_file", json!({"path": path, "content": content}))
}

/// An agent with one override of a built-in tool.
fn overriding(fields: &str) -> Agent {
    Agent::new(&format!("tool_governance: {{overrides: [{{source: builtin, {fields}}}]}}"))
}
