//! The file tools, undo, skills and artifacts, through the real binary.

mod artifacts;
mod crashes;
mod documents;
mod editing;
mod installing;
mod reading;
mod searching;
mod skills;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyy_testkit::{Agent, ToolEnd};
use serde_json::{Value, json};

const ALLOW_EDITS: &str = "tool_governance:
  rules:
    - {tool: write_file, decision: allow}
    - {tool: patch, decision: allow}
";

/// An agent whose edits ask nobody, unless the file is protected.
fn trusted() -> Agent {
    Agent::new(ALLOW_EDITS)
}

fn patch(agent: &Agent, path: &str, old: &str, new: &str) -> ToolEnd {
    agent.call("patch", json!({"path": path, "old_string": old, "new_string": new}))
}

/// Writes a file through the tool, and returns the id of the plan.
#[track_caller]
fn write_file(agent: &Agent, path: &str, content: &str) -> String {
    let end = agent.call("write_file", json!({"path": path, "content": content})).expect("success");
    end.metadata["plan_id"].as_str().unwrap().to_owned()
}

/// Makes a call that must ask, and approves it.
#[track_caller]
fn approved(agent: &Agent, tool: &str, arguments: Value) -> ToolEnd {
    agent.call(tool, arguments).expect("change_plan_created");
    agent.approve(&[]).last_result()
}

fn bytes(agent: &Agent, path: &str) -> Vec<u8> {
    fs::read(agent.workspace().join(path)).unwrap()
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    fs::symlink_metadata(path).unwrap().permissions().mode() & 0o7777
}

/// Every path under `root`, with its mode and a file's content.
fn tree(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(root).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        found.extend(tree(&path));
        found.insert(path.clone(), (mode(&path), fs::read(&path).unwrap_or_default()));
    }
    found
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// A `SKILL.md`. `more` is further front matter.
fn manifest(name: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: What {name} is for\n{more}---\nThe steps of {name}.\n")
}

fn add_skill(agent: &Agent, name: &str, more: &str) -> PathBuf {
    agent.write(agent.profile().join("skills").join(name).join("SKILL.md"), manifest(name, more))
}

#[test]
#[ignore = "needs sshd"]
fn the_file_tools_pass_again_on_a_host() {
    // Skills stay on the gateway's machine, and the bind mount is made where only the gateway sees it.
    anyy_testkit::Sshd::run_suite_on_a_host(&["skills::", "installing::", "a_bind_mounted_file"]);
}
