//! What these tests add to the shared harness.

use std::fs;

use anyy_config::{Config, Profile};
use anyy_protocol::Approval;
use anyy_testkit::{Agent, Ran, ToolEnd, assert_has, wait_until};
use serde_json::{Value, json};

use crate::services::{PASSWORD, USER};

/// A user in Berlin who has the servers' password in a variable.
pub fn user(config: &str) -> Agent {
    let agent = Agent::new(config);
    agent.set_env("TZ", "Europe/Berlin").set_env("SERVER_PASSWORD", PASSWORD);
    agent
}

/// An account on these ports, with its toolset selected.
pub fn mail_config(imap: u16, smtp: u16) -> String {
    format!("toolsets: {{default: [email]}}\n{}", mail_block(imap, smtp))
}

/// An account on this port, with its toolset selected.
pub fn calendar_config(port: u16) -> String {
    format!("toolsets: {{default: [calendar]}}\n{}", calendar_block(port))
}

pub fn mail_block(imap: u16, smtp: u16) -> String {
    let [imap, smtp] = [imap, smtp].map(|port| format!("{{host: 127.0.0.1, port: {port}, security: none}}"));
    format!(
        "email: {{accounts: {{main: {{address: {USER}, password_env: SERVER_PASSWORD, imap: {imap}, smtp: {smtp}}}}}}}"
    )
}

pub fn calendar_block(port: u16) -> String {
    let account = format!("{{url: 'http://127.0.0.1:{port}', username: {USER}, password_env: SERVER_PASSWORD}}");
    format!("calendar: {{accounts: {{main: {account}}}}}")
}

/// A request that waits for the owner.
pub struct Pending {
    pub id: String,
    /// What the owner reads.
    pub shown: String,
    pub grant: Option<String>,
}

pub struct Artifact {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

/// The first file that a successful call made.
#[track_caller]
pub fn artifact(end: &ToolEnd) -> Artifact {
    let made = &end.clone().expect("success").metadata["artifacts"][0];
    let bytes = fs::read(made["path"].as_str().unwrap()).unwrap();
    Artifact { media_type: made["media_type"].as_str().unwrap().to_owned(), bytes }
}

pub trait Owner {
    fn config(&self) -> Config;
    /// The text of a file in the profile.
    fn file(&self, name: &str) -> String;
    /// The tools that a turn with these options offers to the model.
    fn offered(&self, options: &[&str]) -> Vec<String>;
    fn fails(&self, tool: &str, arguments: Value, status: &str, cause: &str);
    /// Makes a call that must wait for approval.
    fn plan(&self, tool: &str, arguments: Value) -> Pending;
    fn pending(&self, end: &ToolEnd) -> Pending;
    fn approve_once(&self, pending: &Pending) -> ToolEnd;
    /// Approves from two terminals at once, and then again.
    fn approve_twice(&self, pending: &Pending) -> ToolEnd;
    /// Approves, and calls `interfere` once the replay has `reached` the point of interest.
    fn approve_while(&self, pending: &Pending, reached: impl FnMut() -> bool, interfere: impl FnOnce()) -> Ran;
    /// Kills the gateway in the middle of an approved call, whose outcome must then be reported as unknown.
    fn kill_during_replay(&self, tool: &str, arguments: Value, reached: impl FnMut() -> bool, then: impl FnOnce());
}

impl Owner for Agent {
    fn config(&self) -> Config {
        Config::load(&Profile::new(self.profile(), None, None).unwrap()).unwrap()
    }

    fn file(&self, name: &str) -> String {
        self.read(self.profile().join(name))
    }

    #[track_caller]
    fn offered(&self, options: &[&str]) -> Vec<String> {
        self.run(&[options, &["Hello"]].concat()).expect(0);
        self.model().last_request().tool_names()
    }

    #[track_caller]
    fn fails(&self, tool: &str, arguments: Value, status: &str, cause: &str) {
        assert_has(&self.call(tool, arguments).expect(status).content, &[cause]);
    }

    #[track_caller]
    fn plan(&self, tool: &str, arguments: Value) -> Pending {
        self.pending(&self.call(tool, arguments))
    }

    #[track_caller]
    fn pending(&self, end: &ToolEnd) -> Pending {
        let id = &end.clone().expect("needs_approval").metadata["approval_id"];
        let approval: Approval = serde_json::from_value(self.rpc("approvals.get", json!({"id": id}))).unwrap();
        Pending { shown: approval.to_string(), id: approval.id, grant: approval.grant }
    }

    #[track_caller]
    fn approve_once(&self, pending: &Pending) -> ToolEnd {
        self.approve(&[&pending.id]).last_result()
    }

    #[track_caller]
    fn approve_twice(&self, pending: &Pending) -> ToolEnd {
        let both = [(); 2].map(|()| self.spawn(&["approvals", "approve", "--json", &pending.id])).map(Ran::finish);
        assert!(self.approve(&[&pending.id]).results().is_empty());
        let end = both.iter().flat_map(Ran::results).next();
        end.unwrap_or_else(|| panic!("neither approval ran it: {both:#?}")).expect("success")
    }

    fn approve_while(&self, pending: &Pending, reached: impl FnMut() -> bool, interfere: impl FnOnce()) -> Ran {
        let approving = self.spawn(&["approvals", "approve", "--json", &pending.id]);
        wait_until("the replay is under way", reached);
        interfere();
        Ran::finish(approving)
    }

    #[track_caller]
    fn kill_during_replay(&self, tool: &str, arguments: Value, reached: impl FnMut() -> bool, then: impl FnOnce()) {
        let pending = self.plan(tool, arguments);
        self.approve_while(&pending, reached, || {
            self.kill_gateway();
            then();
        });
        assert!(self.approve(&[&pending.id]).statuses().iter().all(|status| status != "success"));
        wait_until("the outcome is recorded as unknown", || {
            let log = self.cli(&["audit", "list", "--json"]).json();
            let mut calls = log.as_array().unwrap().iter().map(|entry| &entry["detail"]["metadata"]);
            calls.any(|call| call["approval_id"] == pending.id.as_str() && call["outcome"] == "unknown")
        });
    }
}
