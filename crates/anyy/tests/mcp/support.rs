//! What the MCP tests add to the shared harness.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use anyy_config::{Config, edit};
pub use anyy_testkit::{Agent, Ran, Step, ToolEnd, assert_has, wait_until};
use serde_json::{Value, json};

pub use crate::fake::{Fake, Listening, doing, reader, writer};

pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/// An agent whose turns wait for their servers however busy the machine is.
pub fn agent() -> Agent {
    let agent = Agent::new("mcp:\n  wait_ms: 120000\n");
    let path = [agent.root().join("bin"), installed("node/bin").into(), "/usr/local/bin:/usr/bin:/bin".into()];
    agent.set_env("PATH", &path.map(|directory| directory.display().to_string()).join(":"));
    agent
}

/// An agent with the server `s`, whose tools are all included and whose toolset is the default.
pub fn with_server(spec: Value) -> (Agent, Fake) {
    let (agent, fake) = (agent(), Fake::new(spec.clone()));
    let names: Vec<_> = spec["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    agent.use_servers(&[("s", fake.entry(&names))]);
    (agent, fake)
}

/// A path under what `.ci/install/mcp.sh` installs.
pub fn installed(path: &str) -> String {
    let usual = || std::env::home_dir().unwrap_or_default().join(".cache/anyy-test-tools");
    let tools = std::env::var_os("ANYY_TEST_TOOLS").map_or_else(usual, PathBuf::from);
    tools.join("mcp").join(path).display().to_string()
}

pub fn npm_program(name: &str) -> String {
    installed(&format!("node_modules/.bin/{name}"))
}

pub fn is_running(pid: u64) -> bool {
    let state = match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => stat.rsplit(") ").next().unwrap().as_bytes().to_vec(),
        Err(_) if cfg!(target_os = "linux") => return false,
        Err(_) => Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout,
    };
    state.first().is_some_and(|state| *state != b'Z')
}

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub trait McpAgent {
    fn config_text(&self) -> String;
    fn append_config(&self, text: &str);
    fn set(&self, path: &[&str], value: impl Into<Value>);
    /// Configures these servers, and makes their toolsets the default.
    fn use_servers(&self, servers: &[(&str, Value)]);
    fn default_toolsets(&self) -> String;
    /// A shell script on the agent's `PATH`.
    fn script(&self, name: &str, body: &str) -> String;
    /// What a command that must fail with `code` printed on stderr.
    fn fails(&self, args: &[&str], code: i32) -> String;
    /// A turn that must complete.
    fn turn(&self, options: &[&str]) -> Ran;
    fn offered_mcp_tools(&self) -> Vec<String>;
    fn health(&self, id: &str) -> Value;
    /// The first request that waits for the owner, once there is one.
    fn pending(&self) -> Value;
    /// `anyy mcp serve` over HTTP, and its address.
    fn serve_http(&self, options: &[&str]) -> (Running, String);
}

impl McpAgent for Agent {
    fn config_text(&self) -> String {
        self.read(self.profile().join("config.yaml"))
    }

    fn append_config(&self, text: &str) {
        self.configure(&(self.config_text() + text));
    }

    fn set(&self, path: &[&str], value: impl Into<Value>) {
        self.configure(&edit::rewrite(&self.config_text(), "config.yaml", |config| config.set(path, value)).unwrap());
    }

    fn use_servers(&self, servers: &[(&str, Value)]) {
        self.set(&["mcp", "servers"], servers.iter().cloned().collect::<Value>());
        self.set(&["toolsets", "default"], servers.iter().map(|(id, _)| format!("mcp-{id}")).collect::<Value>());
    }

    fn default_toolsets(&self) -> String {
        Config::parse(&self.config_text(), "config.yaml").unwrap().default_toolsets().join(" ")
    }

    fn script(&self, name: &str, body: &str) -> String {
        let path = self.write(self.root().join("bin").join(name), format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    #[track_caller]
    fn fails(&self, args: &[&str], code: i32) -> String {
        self.cli(args).expect(code).stderr
    }

    #[track_caller]
    fn turn(&self, options: &[&str]) -> Ran {
        self.run(&[options, &["Go on"]].concat()).expect(0)
    }

    fn offered_mcp_tools(&self) -> Vec<String> {
        self.model().last_request().tool_names().into_iter().filter(|name| name.starts_with("mcp_")).collect()
    }

    fn health(&self, id: &str) -> Value {
        let status = self.rpc("mcp.status", json!({}));
        status["servers"].as_array().unwrap().iter().find(|server| server["id"] == id).expect(id).clone()
    }

    fn pending(&self) -> Value {
        wait_until("a request waits", || !self.approvals().is_empty());
        self.approvals().remove(0)
    }

    fn serve_http(&self, options: &[&str]) -> (Running, String) {
        let mut server = Running(self.spawn(&[&["mcp", "serve", "--port", "0"], options].concat()));
        let url = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (server, url)
    }
}
