//! `anyy gateway`: the process that owns the profile.

use std::io::Write;
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use anyy_client::Client;
use anyy_gateway::{AlreadyRunning, Options};
use serde_json::{Value, json};

use super::gateway_install;
use crate::context::Context;
use crate::output::{self, cell};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run it in the foreground. Other commands start one by themselves when they need it
    Run {
        /// Listen here rather than on a free loopback port
        #[arg(long, value_name = "ADDR")]
        listen: Option<SocketAddr>,
        #[arg(long, hide = true)]
        on_demand: bool,
    },
    /// Say whether it is running, and where. Exits with 1 if it is not
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop it, and whatever it started
    Stop,
    /// Run it as a user service, so that it comes back after a reboot
    Install(gateway_install::Args),
}

impl Args {
    /// Whether this process becomes the gateway.
    pub fn serves(&self) -> bool {
        matches!(self.action, Action::Run { .. })
    }
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match args.action {
        Action::Run { listen, on_demand: true } => serve_on_demand(context, listen).await?,
        Action::Run { listen, on_demand: false } => {
            // The user's own gateway takes over from an idle one that a command started.
            if let Some(client) = Client::connect_running(&context.profile).await?
                && client.presence().on_demand
            {
                client.stop_gateway(&context.profile, true).await?;
            }
            let ready = |address| output::note(format_args!("Anyy's gateway is listening on http://{address}"));
            anyy_gateway::run(context.profile.clone(), Options { listen, on_demand: false }, ready).await?;
        }
        Action::Status { json } => return status(context, json).await,
        Action::Stop => match Client::connect_running(&context.profile).await? {
            Some(client) => {
                client.stop_gateway(&context.profile, false).await?;
                output::line("Stopped.")?;
            }
            None => output::line("The gateway is not running.")?,
        },
        Action::Install(args) => return gateway_install::run(args, context).await,
    }
    Ok(ExitCode::SUCCESS)
}

/// Tells the command that started this gateway, in one line, that it can connect or why it cannot.
async fn serve_on_demand(context: &Context, listen: Option<SocketAddr>) -> Result<()> {
    let report = |line: Value| drop(writeln!(std::io::stdout(), "{line}"));
    let options = Options { listen, on_demand: true };
    match anyy_gateway::run(context.profile.clone(), options, |_| report(Value::Null)).await {
        Err(error) if error.is::<AlreadyRunning>() => report(Value::Null),
        Err(error) => report(json!(anyy_gateway::rpc_error(&error))),
        Ok(()) => {}
    }
    Ok(())
}

async fn status(context: &Context, json: bool) -> Result<ExitCode> {
    let Some(client) = Client::connect_running(&context.profile).await? else {
        if json { output::json(&json!({ "running": false })) } else { output::line("The gateway is not running.") }?;
        return Ok(ExitCode::FAILURE);
    };
    let mut status: Value = client.call("gateway.status", ()).await?;
    let (pid, address) = (client.presence().pid, client.presence().address);
    if json {
        status["running"] = true.into();
        status["address"] = address.to_string().into();
        output::json(&status)?;
        return Ok(ExitCode::SUCCESS);
    }
    output::line(format_args!("Running as process {pid}, version {}, on http://{address}", cell(&status["version"])))?;
    output::line(format_args!("Turns running: {}. Waiting for you: {}.", status["turns"], status["approvals"]))?;
    if let Some(problem) = status["config_error"].as_str() {
        output::line(format_args!("It keeps its last good configuration, because:\n{problem}"))?;
    }
    Ok(ExitCode::SUCCESS)
}
