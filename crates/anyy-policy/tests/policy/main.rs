//! The crate through its public functions.

mod commands;
mod decisions;
mod descriptors;
mod places;
mod selection;

use anyy_policy::{Access, Descriptor, Facts, Governance, Grant, Rule, Verdict, decide};
use serde_json::{Value, json};

fn tool(name: &str, governance: Governance) -> Descriptor {
    Descriptor::new(name, "set", "Does a thing.", json!({"type": "object"}), governance)
}

fn bash() -> Descriptor {
    tool("bash", Governance::CHANGE_PLAN)
}

fn rules(list: Value) -> Vec<Rule> {
    serde_json::from_value(list).unwrap()
}

fn facts() -> Facts {
    Facts { workspace: "/home/u/project".into(), home: Some("/home/u".into()), ..Facts::default() }
}

fn run(command: &str) -> Facts {
    Facts { command: Some(command.to_owned()), access: Access::Workspace, confined: true, ..facts() }
}

fn touching(paths: &[&str]) -> Facts {
    Facts { paths: paths.iter().map(|path| facts().workspace.join(path)).collect(), ..facts() }
}

/// `allow`, `deny`, `hook` (the hook or a person is asked) or `person`.
fn outcome(tool: &Descriptor, facts: &Facts, rules: &[Rule], grants: &[Grant]) -> &'static str {
    match decide(tool, facts, rules, grants) {
        Verdict::Allow { .. } => "allow",
        Verdict::Deny { .. } => "deny",
        Verdict::Ask { hook_may_answer: true, .. } => "hook",
        Verdict::Ask { .. } => "person",
    }
}
