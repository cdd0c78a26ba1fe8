//! `anyy gateway install`: the gateway as a user service.

mod service;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use anyy_client::Client;
use anyy_host::spawn::{Command, Environment};
use service::{Manager, Service};

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Print the service's file, and change nothing
    #[arg(long, conflicts_with = "remove")]
    print: bool,
    /// Stop the service and delete its file
    #[arg(long)]
    remove: bool,
    /// The service manager, if not this system's usual one
    #[arg(long, value_enum, default_value_t = Manager::of_this_system())]
    manager: Manager,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let service = Service::new(args.manager, &context.profile)?;
    if args.print {
        output::line(service.definition()?.trim_end())?;
    } else if args.remove {
        remove(&service).await?;
    } else {
        install(&service, context).await?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn install(service: &Service, context: &Context) -> Result<()> {
    let (path, definition) = (service.path(), service.definition()?);
    // Asked first, so that a machine without a service manager is left as it was.
    control(&service.probe())
        .await
        .context("this session has no service manager. Start `anyy gateway run` at boot in another way")?;
    if let Some(client) = Client::connect_running(&context.profile).await? {
        let stopped = client.stop_gateway(&context.profile, true).await?;
        ensure!(stopped, "the gateway is in use. Close its chats and try again, or run `anyy gateway stop` first");
    }
    // A proxy's address can hold a password.
    anyy_host::atomic::write_private(&path, definition).with_context(|| format!("cannot write {}", path.display()))?;
    // It fails if the service is not loaded, which is the usual case.
    control(&service.stop()).await.ok();
    for command in service.start() {
        control(&command).await?;
    }
    output::line(format_args!("Installed and started {}.\n{}", path.display(), service.advice()))
}

async fn remove(service: &Service) -> Result<()> {
    let path = service.path();
    if !path.exists() {
        return output::line("The service is not installed.");
    }
    if let Err(error) = control(&service.stop()).await {
        output::note(format_args!("Warning: {error:#}"));
    }
    std::fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
    output::line(format_args!("Removed {}.", path.display()))
}

async fn control(words: &[String]) -> Result<()> {
    let command = Command::new(&words[0], Environment::of_this_process()).args(&words[1..]);
    let ran = command.run(b"", Duration::from_secs(60), 1 << 16).await?;
    if !ran.status.success() {
        bail!("`{}` failed: {}", words.join(" "), anyy_text::one_line(&anyy_text::decode(&ran.stderr), 500));
    }
    Ok(())
}
