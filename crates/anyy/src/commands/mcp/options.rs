//! The options that `add` and `configure` share.

use std::path::{Path, PathBuf, absolute};

use anyhow::Result;
use anyy_policy::{ApprovalPolicy, ExecutionPolicy, Risk};
use serde_json::{Value, json};

use super::draft::Draft;
use crate::context::{misuse, workspace};

#[derive(clap::Args, Default, PartialEq)]
pub struct Options {
    /// The server's own names of the tools to expose, or all, read-only or none
    #[arg(long, value_name = "LIST")]
    pub include: Option<String>,
    /// Add its toolset to toolsets.default
    #[arg(long)]
    activate_toolset: bool,
    /// The address of a server that speaks streamable HTTP
    #[arg(long, conflicts_with = "command")]
    url: Option<String>,
    /// A header to send. One that looks like a secret is kept in the profile's .env
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// A variable for the command. One that looks like a secret is kept in the profile's .env
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Where the command starts
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Let it start
    #[arg(long, conflicts_with = "disable")]
    enable: bool,
    /// Keep it from starting
    #[arg(long)]
    disable: bool,
    /// Save without connecting to it
    #[arg(long)]
    pub no_connect: bool,
    /// The risk of all its tools, such as read or runtime-high
    #[arg(long, help_heading = "Policy")]
    risk: Option<Risk>,
    /// Whom they ask: none, hook or always
    #[arg(long, value_name = "POLICY", help_heading = "Policy")]
    approval_policy: Option<ApprovalPolicy>,
    /// How they run: direct, audit or confirm
    #[arg(long, value_name = "POLICY", help_heading = "Policy")]
    execution_policy: Option<ExecutionPolicy>,
    /// How long each may run
    #[arg(long, value_name = "MS", help_heading = "Policy")]
    timeout_ms: Option<u32>,
    /// A client that is already registered, or the address of a client metadata document
    #[arg(long, value_name = "ID", help_heading = "OAuth")]
    client_id: Option<String>,
    /// That client's secret, which is kept in the profile's .env
    #[arg(long, value_name = "SECRET", help_heading = "OAuth")]
    client_secret: Option<String>,
    /// Get tokens with the client's secret alone, with no login
    #[arg(long, help_heading = "OAuth")]
    client_credentials: bool,
    /// The command that starts the server
    #[arg(last = true)]
    command: Vec<String>,
}

impl Options {
    pub fn names_a_server(&self) -> bool {
        self.url.is_some() || !self.command.is_empty()
    }

    pub fn holds_credentials(&self) -> bool {
        !self.env.is_empty() || !self.header.is_empty() || self.client_secret.is_some()
    }

    /// Applies all but `--include`, which may need the server's tools.
    pub fn apply(&self, draft: &mut Draft) -> Result<()> {
        if let Some(url) = &self.url {
            forget(&mut draft.entry, &["command", "args", "env", "cwd"]);
            draft.entry["url"] = url.as_str().into();
        }
        set_command(&mut draft.entry, &self.command)?;
        if let Some(cwd) = &self.cwd {
            draft.entry["cwd"] = json!(absolute(cwd)?);
        }
        if self.enable || self.disable {
            draft.entry["enabled"] = self.enable.into();
        }
        for pair in &self.env {
            let (name, value) = pair.split_once('=').ok_or_else(|| misuse("write --env as NAME=VALUE"))?;
            draft.give("env", name, value);
        }
        for pair in &self.header {
            let (name, value) = pair.split_once(':').ok_or_else(|| misuse("write --header as 'Name: value'"))?;
            draft.give("headers", name.trim(), value.trim());
        }
        let settings = [
            ("policy", "risk", json!(self.risk)),
            ("policy", "approval_policy", json!(self.approval_policy)),
            ("policy", "execution_policy", json!(self.execution_policy)),
            ("policy", "timeout_ms", json!(self.timeout_ms)),
            ("oauth", "client_id", json!(self.client_id)),
            ("oauth", "grant", json!(self.client_credentials.then_some("client_credentials"))),
        ];
        for (block, key, value) in settings.into_iter().filter(|(.., value)| !value.is_null()) {
            draft.entry[block][key] = value;
        }
        if let Some(secret) = &self.client_secret {
            draft.give("oauth", "client_secret", secret);
        }
        draft.activate = self.activate_toolset.then_some(true);
        Ok(())
    }
}

/// Sets the command, such that it means later what it means in this directory.
pub fn set_command(entry: &mut Value, words: &[String]) -> Result<()> {
    let Some((program, args)) = words.split_first() else { return Ok(()) };
    forget(entry, &["url", "headers", "oauth", "args"]);
    let is_path = program.contains('/') && !program.starts_with('~');
    entry["command"] = if is_path { json!(absolute(program)?) } else { json!(program) };
    if !args.is_empty() {
        entry["args"] = args.into();
    }
    if args.iter().map(Path::new).any(|path| path.is_relative() && path.exists()) {
        entry["cwd"] = json!(workspace()?);
    }
    Ok(())
}

fn forget(entry: &mut Value, keys: &[&str]) {
    if let Some(entry) = entry.as_object_mut() {
        entry.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
