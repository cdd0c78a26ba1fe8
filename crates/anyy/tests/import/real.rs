//! Profiles that the real programs make, in a network that has only loopback.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyy_testkit::{Agent, Ran, Step, assert_has, wait_until};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::support::{KEY, TOKEN, config, contents, holders, jobs, listed, newcomer, resume, skill};

const QUESTION: &str = "Remember my 绿茶 habits";

/// Runs the calling test again in a new network namespace. Only there does it return true.
fn is_isolated() -> bool {
    if std::env::var_os("ANYY_TEST_ISOLATED").is_some() {
        return true;
    }
    let mut unshare = Command::new("unshare");
    unshare.arg(if rustix::process::geteuid().is_root() { "-n" } else { "-rn" }).env("ANYY_TEST_ISOLATED", "1");
    unshare.args(["sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]).arg(std::env::current_exe().unwrap());
    let ran = unshare.args(["--ignored", "--exact", std::thread::current().name().unwrap()]).output().unwrap();
    assert_has(&String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()), &["ok. 1 passed"]);
    false
}

/// The other agent, in the same scratch home as Anyy.
struct Peer<'a>(&'a Agent, &'static str);

impl Peer<'_> {
    fn command(&self, args: &[&str]) -> Command {
        let cache = || Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/anyy-test-tools");
        let bin = std::env::var_os("ANYY_TEST_TOOLS").map_or_else(cache, PathBuf::from).join(self.1).join("bin");
        let mut command = self.0.program(bin.join(self.1));
        command.args(args).env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        command
    }

    #[track_caller]
    fn run(&self, args: &[&str]) {
        Ran::finish(self.command(args).spawn().expect("run .ci/install/import.sh")).expect(0);
    }

    /// Has the model make these calls, one after the other. Requests without tools are for titles and the like.
    fn script(&self, calls: Vec<(&'static str, Value)>) {
        self.0.model().set_lenient(true);
        self.0.model().respond_with(move |request| match calls.get(request.tool_results().len()) {
            _ if request.tool_names().is_empty() => Step::error(400, "no titles"),
            Some((name, arguments)) => Step::call(name, arguments.clone()),
            None => Step::text("Noted."),
        });
    }

    /// Imports twice, checks what both agents' profiles have in common, and returns the report.
    fn import(&self, calls: usize) -> String {
        let (agent, root) = (self.0, self.0.home().join(format!(".{}", self.1)));
        let (before, import) = (contents(&root), ["import", self.1, "--yes", "--secrets"]);
        let report = agent.ok(&import);
        assert_has(&agent.ok(&import), &["nothing new"]);
        assert!(contents(&root) == before);
        assert_eq!(listed(agent, "memory.list", "content"), ["Likes green tea", "The NAS is called attic"]);
        assert_eq!(config(agent).mcp.servers["time"].command.as_deref(), Some("time-server"));
        assert_has(&agent.read(agent.profile().join("skills/brew/SKILL.md")), &[".anyy/skills/brew/timer.sh"]);
        assert_eq!([KEY, TOKEN].map(|secret| holders(agent, secret)), [[".env"]; 2]);

        agent.model().set_lenient(false);
        let request = resume(agent, QUESTION);
        assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
        assert_has(&request.system(), &["You are Quill.", "Likes green tea", "About brew"]);
        assert!(request.contains("A second question") && request.raw.matches("\"Noted.\"").count() == 2);
        assert_eq!(request.tool_results().len(), calls);
        assert_has(&request.last_tool_result(), &["2999"]);
        report
    }
}

/// A process group that ends when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

fn is_ready(port: u16) -> std::io::Result<bool> {
    let (mut stream, mut status) = (TcpStream::connect(("127.0.0.1", port))?, [0; 12]);
    stream.write_all(b"GET /readyz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")?;
    stream.read_exact(&mut status)?;
    Ok(status.ends_with(b"200"))
}

#[test]
#[ignore = "needs Hermes"]
fn a_profile_that_hermes_made_imports_completely() {
    if !is_isolated() {
        return;
    }
    let agent = newcomer();
    let hermes = Peer(&agent, "hermes");
    for setting in [
        ["model.provider", "custom"],
        ["model.default", "scripted"],
        ["model.base_url", &agent.model().url()],
        ["model.api_key", KEY],
        ["model_catalog.enabled", "false"],
        ["security.allow_lazy_installs", "false"],
        ["security.tirith_enabled", "false"],
        ["timezone", "Europe/Berlin"],
        ["mcp_servers.time.command", "time-server"],
        ["mcp_servers.time.env.TIME_TOKEN", TOKEN],
    ] {
        hermes.run(&["config", "set", setting[0], setting[1]]);
    }
    agent.write(agent.home().join(".hermes/SOUL.md"), "You are Quill.");
    hermes.script(vec![
        ("memory", json!({"action": "add", "target": "user", "content": "Likes green tea"})),
        ("memory", json!({"action": "add", "target": "memory", "content": "The NAS is called attic"})),
        ("skill_manage", json!({"action": "create", "name": "brew", "category": "home", "content": skill("brew", "${HERMES_SKILL_DIR}/timer.sh")})),
        ("terminal", json!({"command": "seq 3000"})),
    ]);
    hermes.run(&["chat", "-Q", "-q", QUESTION]);
    hermes.run(&["chat", "-Q", "--continue", "-q", "A second question"]);
    for (schedule, name) in [("0 9 * * 1-5", "brief"), ("every 2h", "tea"), ("2099-02-03T14:00", "visa")] {
        hermes.run(&["cron", "create", schedule, "Do it", "--name", name]);
    }

    assert_has(
        &hermes.import(4),
        &["the persona, 1 skill, 3 settings, 2 memories, 3 jobs, 1 conversation and 2 secrets"],
    );
    let expected = ["brief | 0 9 * * 1-5", "tea | every 120m", "visa | 2099-02-03T14:00:00+01:00"];
    assert_eq!(jobs(&agent), expected.map(|job| format!("{job} | Europe/Berlin | paused | Do it")));
}

#[test]
#[ignore = "needs OpenClaw"]
fn a_profile_that_openclaw_made_imports_completely() {
    if !is_isolated() {
        return;
    }
    let agent = newcomer();
    let openclaw = Peer(&agent, "openclaw");
    let onboard = format!(
        "onboard --non-interactive --accept-risk --skip-health --skip-channels --skip-skills --gateway-port 18799 \
         --auth-choice custom-api-key --custom-compatibility openai --custom-model-id scripted \
         --custom-base-url {} --custom-api-key {KEY}",
        agent.model().url()
    );
    openclaw.run(&onboard.split(' ').collect::<Vec<_>>());
    let server = json!({"command": "time-server", "env": {"TIME_TOKEN": TOKEN}, "enabled": false});
    openclaw.run(&["mcp", "set", "time", &server.to_string()]);
    let mut gateway = openclaw.command(&["gateway", "run"]);
    let gateway = Running(gateway.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until("its gateway answers", || is_ready(18799).unwrap_or(false));
    openclaw.script(vec![
        ("write", json!({"path": "SOUL.md", "content": "You are Quill."})),
        ("write", json!({"path": "MEMORY.md", "content": "# Memory\n\n- The NAS is called attic\n"})),
        ("edit", json!({"path": "USER.md", "edits": [{"oldText": "- Prefer ...", "newText": "- Likes green tea"}]})),
        ("write", json!({"path": "skills/brew/SKILL.md", "content": skill("brew", "{baseDir}/timer.sh")})),
        // So long a result is stored compressed.
        ("exec", json!({"command": "seq 3000"})),
    ]);
    for message in [QUESTION, "A second question"] {
        openclaw.run(&["agent", "--agent", "main", "-m", message]);
    }
    openclaw.run(&[
        "cron",
        "add",
        "--name",
        "brief",
        "--cron",
        "0 9 * * 1-5",
        "--tz",
        "Asia/Tokyo",
        "--message",
        "Do it",
    ]);
    openclaw.run(&["cron", "add", "--name", "tea", "--every", "2h", "--system-event", "Do it"]);
    let later = format!("{:.3}", jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1000));
    openclaw.run(&["cron", "add", "--name", "visa", "--at", &later, "--message", "Do it"]);
    drop(gateway);

    assert_has(
        &openclaw.import(5),
        &["the persona, 1 skill, 2 settings, 2 memories, 3 jobs, 1 conversation and 2 secrets"],
    );
    let expected = ["brief | 0 9 * * 1-5 | Asia/Tokyo", "tea | every 120m | UTC", &format!("visa | {later} | UTC")];
    assert_eq!(jobs(&agent), expected.map(|job| format!("{job} | paused | Do it")));
}
