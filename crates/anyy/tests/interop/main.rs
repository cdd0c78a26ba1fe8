//! What other programs get from the gateway: the OpenAI-compatible endpoint, and traces.

#[path = "../dashboard/http.rs"]
mod http;
mod openai;
mod traces;

use std::path::{Path, PathBuf};

use anyy_testkit::{Agent, Ran};
use serde_json::Value;

/// Runs a script from this directory with the packages of .ci/install/dashboard.sh, and parses what it prints.
fn python(agent: &Agent, script: &str, args: &[&str]) -> Value {
    let default = || std::env::home_dir().unwrap().join(".cache/anyy-test-tools");
    let tools = std::env::var_os("ANYY_TEST_TOOLS").map_or_else(default, PathBuf::from);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interop").join(script);
    let mut command = agent.program(tools.join("dashboard/python/bin/python"));
    Ran::finish(command.arg(script).args(args).spawn().unwrap()).expect(0).json()
}
