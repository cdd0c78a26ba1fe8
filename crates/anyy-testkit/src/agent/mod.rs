//! The real binary, with a scratch home, a cleared environment and a scripted model.

mod http;
mod ran;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub use http::post_rpc;
pub use ran::{Ran, ToolEnd};
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Model;
use crate::model::MODEL_NAME;

/// One user's Anyy. Its gateway starts on demand, and is stopped when this is dropped.
pub struct Agent {
    model: Model,
    environment: Mutex<BTreeMap<String, String>>,
    root: PathBuf,
    _scratch: TempDir,
}

impl Agent {
    /// With `config` in `config.yaml`, after a `model` block for the scripted model unless it has its own.
    pub fn new(config: &str) -> Self {
        Self::within(&std::env::temp_dir(), config)
    }

    /// Like [`Agent::new`], with its files under `parent`.
    pub fn within(parent: &Path, config: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("anyy-test-").tempdir_in(parent).unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let agent = Self { model: Model::start(), environment: Mutex::default(), root, _scratch: scratch };
        let temporary = agent.root.join("tmp");
        for directory in [agent.profile(), agent.workspace(), temporary.clone()] {
            fs::create_dir_all(directory).unwrap();
        }
        agent.set_env("HOME", agent.home().to_str().unwrap());
        agent.set_env("TMPDIR", temporary.to_str().unwrap());
        agent.set_env("ANYY_TOOL_RESULTS_DIR", agent.root.join("results").to_str().unwrap());
        agent.set_env("PATH", "/usr/local/bin:/usr/bin:/bin");
        agent.set_env("TZ", "UTC");
        agent.set_env("LANG", "C.UTF-8");
        // No test may find a model server that happens to run on the machine.
        agent.set_env("ANYY_DISCOVERY_URLS", "");
        agent.set_env("ANYY_HOST", if hosts().is_empty() { "" } else { "test" });
        agent.configure(config);
        agent
    }

    /// Replaces `config.yaml`. In it, `MODEL_URL` stands for the scripted model's address.
    pub fn configure(&self, config: &str) {
        let has_model = config.lines().any(|line| line.starts_with("model:"));
        let model = format!("model: {{provider: openai, name: {MODEL_NAME}, base_url: 'MODEL_URL', retries: 0}}\n");
        let text = format!("{}{config}", if has_model { "" } else { &model }).replace("MODEL_URL", &self.model.url());
        fs::write(self.profile().join("config.yaml"), hosts() + &text).unwrap();
    }

    /// Sets a variable for later commands. A running gateway keeps the environment that it started with.
    pub fn set_env(&self, name: &str, value: &str) -> &Self {
        self.environment.lock().unwrap().insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The directory that holds the home, the workspace and everything else.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn profile(&self) -> PathBuf {
        self.home().join(".anyy")
    }

    /// Where commands start.
    pub fn workspace(&self) -> PathBuf {
        self.home().join("work")
    }

    /// Writes a file, by its path from the workspace or an absolute one, with the directories above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace().join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.workspace().join(path).symlink_metadata().is_ok()
    }

    /// The binary under test.
    pub fn binary() -> PathBuf {
        std::env::var_os("CARGO_BIN_EXE_anyy").expect("cargo names the binary for the tests of its package").into()
    }

    /// Any program, in the workspace and with this user's environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&*self.environment.lock().unwrap()).current_dir(self.workspace());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `anyy ARGS`, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(Self::binary());
        command.args(args);
        command
    }

    /// Starts `anyy ARGS`. [`Ran::finish`] waits for it.
    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        Ran::finish(self.spawn(args))
    }

    pub fn cli_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        // A command that fails early closes its input.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Ran::finish(child)
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.cli(args).expect(0).stdout
    }

    /// `anyy run --json ARGS`.
    pub fn run(&self, args: &[&str]) -> Ran {
        self.cli(&[&["run", "--json"], args].concat())
    }

    /// A call by hand, in a new session.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> ToolEnd {
        self.cli_with_input(&["call", "--json", tool, "-"], arguments.to_string()).last_result()
    }

    /// The content of a call by hand that must succeed.
    #[track_caller]
    pub fn call_ok(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).expect("success").content
    }

    /// The result of a method that must succeed.
    #[track_caller]
    pub fn rpc(&self, method: &str, params: Value) -> Value {
        self.try_rpc(method, params).expect(0).json()
    }

    pub fn try_rpc(&self, method: &str, params: Value) -> Ran {
        self.cli_with_input(&["rpc", method, "-"], params.to_string())
    }

    /// The requests that wait for the owner.
    #[track_caller]
    pub fn approvals(&self) -> Vec<Value> {
        serde_json::from_value(self.rpc("approvals.list", json!({}))).unwrap()
    }

    /// `anyy approvals approve --json ARGS`.
    pub fn approve(&self, args: &[&str]) -> Ran {
        self.cli(&[&["approvals", "approve", "--json"], args].concat())
    }

    /// `anyy approvals deny --json ARGS`.
    pub fn deny(&self, args: &[&str]) -> Ran {
        self.cli(&[&["approvals", "deny", "--json"], args].concat())
    }

    /// `gateway.json`, if a gateway runs.
    fn presence(&self) -> Option<Value> {
        let file = fs::File::open(self.profile().join("gateway.json")).ok()?;
        file.try_lock_shared().err()?;
        serde_json::from_reader(file).ok()
    }

    pub fn gateway_pid(&self) -> Option<u32> {
        self.presence()?["pid"].as_u64()?.try_into().ok()
    }

    /// The gateway's `host:port` and token. It is started if need be.
    #[track_caller]
    pub fn gateway(&self) -> (String, String) {
        self.rpc("gateway.status", json!({}));
        (
            self.presence().unwrap()["address"].as_str().unwrap().to_owned(),
            self.read(self.profile().join("gateway.token")),
        )
    }

    /// Kills the gateway as a crash would.
    pub fn kill_gateway(&self) {
        self.signal_gateway(Signal::KILL);
    }

    pub fn stop_gateway(&self) {
        self.signal_gateway(Signal::TERM);
    }

    fn signal_gateway(&self, signal: Signal) {
        if let Some(pid) = self.gateway_pid() {
            let _ = rustix::process::kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal);
            let began = Instant::now();
            let is_owned = || {
                fs::File::open(self.profile().join("gateway.lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
            };
            while self.gateway_pid().map_or_else(is_owned, |found| found == pid) && began.elapsed() < PATIENCE {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "gateway.log:\n{}",
                fs::read_to_string(self.profile().join("logs/gateway.log")).unwrap_or_default()
            );
        }
        self.stop_gateway();
    }
}

/// With `ANYY_TEST_HOST`, which names a program that starts `anyy host`, every session runs on that host.
fn hosts() -> String {
    std::env::var("ANYY_TEST_HOST")
        .map(|program| format!("hosts: {{test: {{command: [{program:?}]}}}}\n"))
        .unwrap_or_default()
}

/// Only there to end a test that would hang, so it is far longer than anything takes.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10) + began.elapsed() / 20);
    }
}

/// Asserts that `text` holds each of `parts`.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
