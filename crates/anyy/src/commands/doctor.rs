//! `anyy doctor`: what works on this machine and in this profile, and how to mend the rest.

use std::os::unix::fs::PermissionsExt;
use std::process::ExitCode;

use anyhow::Result;
use anyy_client::Client;
use anyy_config::{ModelConfig, Profile, Secrets};
use anyy_models::{ErrorKind, discovery};
use anyy_runtime::endpoints;
use anyy_text::{counted, one_line};
use serde::Serialize;
use serde_json::{Value, json};

use crate::context::{Context, workspace};
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    /// Also ask each model for a tool call, which costs a few tokens
    #[arg(long)]
    test: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    /// Anyy works, with something missing.
    Warn,
    Fail,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    level: Level,
    detail: String,
}

#[derive(Default)]
struct Report(Vec<Finding>);

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (profile, mut report) = (&context.profile, Report::default());
    report.profile(profile);
    let loaded = super::config::load(profile);
    match &loaded {
        Ok((config, secrets)) => {
            report.add("config", Level::Ok, "valid");
            config.missing_variables(secrets).iter().for_each(|missing| report.add("config", Level::Warn, missing));
            report.model("model", Level::Fail, &config.model, secrets, args.test).await;
            for fallback in &config.model.fallbacks {
                report.model("fallback", Level::Warn, fallback, secrets, args.test).await;
            }
        }
        Err(error) => report.add("config", Level::Fail, error),
    }
    for stage in anyy_host::shell::stages(profile.dir()).await {
        report.add(&stage.name, if stage.complete { Level::Ok } else { Level::Warn }, stage.detail);
    }
    // No gateway starts with a refused configuration, but one may still run on its last good one.
    let client = if loaded.is_ok() { context.client().await.map(Some) } else { Client::connect_running(profile).await };
    let asked = async { if let Some(client) = client? { report.gateway(&client).await } else { Ok(()) } };
    if let Err(error) = asked.await {
        report.add("gateway", Level::Fail, format_args!("{error:#}. Its log is in {}", profile.logs_dir().display()));
    }
    if args.json { output::json(&report.0) } else { report.0.iter().try_for_each(Finding::print) }?;
    Ok(ExitCode::from(u8::from(report.0.iter().any(|finding| finding.level == Level::Fail))))
}

impl Finding {
    fn print(&self) -> Result<()> {
        output::line(format_args!("{:<5} {:<11} {}", cell(&json!(self.level)), self.check, self.detail))
    }
}

impl Report {
    fn add(&mut self, check: &str, level: Level, detail: impl ToString) {
        self.0.push(Finding { check: check.to_owned(), level, detail: one_line(&detail.to_string(), 1000) });
    }

    fn profile(&mut self, profile: &Profile) {
        match profile.create() {
            Ok(()) => self.add("profile", Level::Ok, profile.dir().display()),
            Err(error) => self.add("profile", Level::Fail, error),
        }
        let path = profile.env_path();
        if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
            self.add("profile", Level::Warn, format_args!(".env is not private. Run: chmod 600 {}", path.display()));
        }
    }

    /// Listing models costs nothing, and shows whether the server is there and takes the key.
    async fn model(&mut self, check: &str, failure: Level, config: &ModelConfig, secrets: &Secrets, tests: bool) {
        let endpoint = match endpoints::resolve(&ModelConfig { fallbacks: Vec::new(), ..config.clone() }, secrets).await
        {
            Ok(mut endpoints) => endpoints.swap_remove(0),
            Err(error) => return self.add(check, failure, format_args!("{error:#}")),
        };
        let source = if config.names_server() { "at" } else { "discovered at" };
        let (server, window) = (endpoint.base_url.origin().ascii_serialization(), endpoint.context_tokens);
        let about = format!("{} {source} {server}, with {window} tokens of context", endpoint.label());
        if tests {
            return match super::setup::try_out(&endpoint).await {
                Ok(None) => self.add(check, Level::Ok, format_args!("{about}; it calls tools")),
                Ok(Some(caveat)) => self.add(check, Level::Warn, format_args!("{about}; {caveat}")),
                Err(error) => self.add(check, failure, error),
            };
        }
        match discovery::offers(&endpoint).await {
            // A listed name may add a prefix, a date or a tag.
            Ok(offers) if offers.iter().any(|offer| offer.name.contains(&endpoint.model)) => {
                self.add(check, Level::Ok, about)
            }
            Err(error) if !matches!(error.kind, ErrorKind::Rejected | ErrorKind::BadReply) => {
                self.add(check, failure, error)
            }
            _ => self.add(
                check,
                Level::Warn,
                format_args!("{about}; the server does not list it. `anyy doctor --test` tries it"),
            ),
        }
    }

    async fn gateway(&mut self, client: &Client) -> Result<()> {
        let status: Value = client.call("gateway.status", ()).await?;
        let presence = client.presence();
        self.add(
            "gateway",
            Level::Ok,
            format_args!("version {}, process {}, on {}", cell(&status["version"]), presence.pid, presence.address),
        );
        if !status["config_error"].is_null() {
            self.add("gateway", Level::Warn, "it runs on its last good configuration");
        }
        if !presence.address.ip().is_loopback() {
            self.add(
                "gateway",
                Level::Warn,
                "other machines can reach it, without TLS. Put a proxy or a tunnel in front",
            );
        }
        if status["approvals"] != 0 {
            self.add(
                "approvals",
                Level::Warn,
                format_args!("{} waiting for you. See `anyy approvals`", status["approvals"]),
            );
        }
        self.toolsets(&client.call("tools.list", json!({ "env": anyy_client::environment() })).await?, &status);

        let skills: Value = client.call("skills.list", json!({ "workspace": workspace()? })).await?;
        self.add("skills", Level::Ok, counted(items(&skills["skills"]).count(), "skill"));
        for fault in items(&skills["problems"]) {
            self.add(
                "skills",
                Level::Warn,
                format_args!("{}:{}: {}", cell(&fault["file"]), fault["line"], cell(&fault["reason"])),
            );
        }
        for channel in items(&client.call("channels.list", json!({ "settle": true })).await?) {
            let (name, state) = (cell(&channel["name"]), cell(&channel["state"]));
            match state.as_str() {
                "connected" | "disabled" => self.add("channel", Level::Ok, format_args!("{name}: {state}")),
                _ => {
                    self.add("channel", Level::Warn, format_args!("{name}: {state}. {}", cell(&channel["last_error"])))
                }
            }
        }
        Ok(())
    }

    /// The listing starts the selected MCP servers, so their faults are among the toolsets' problems.
    fn toolsets(&mut self, listing: &Value, status: &Value) {
        let selected = || items(&listing["toolsets"]).filter(|toolset| toolset["selected"] == true);
        let tools = items(&listing["tools"]).filter(|tool| tool["hidden"].is_null()).count();
        self.add(
            "toolsets",
            Level::Ok,
            format_args!("{} from {}", counted(tools, "tool"), counted(selected().count(), "toolset")),
        );
        for toolset in selected() {
            for problem in items(&toolset["problems"]) {
                self.add("toolsets", Level::Warn, format_args!("{}: {}", cell(&toolset["name"]), cell(problem)));
            }
        }
        for warning in items(&listing["warnings"]).filter(|warning| **warning != status["config_error"]) {
            self.add("toolsets", Level::Warn, cell(warning));
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
