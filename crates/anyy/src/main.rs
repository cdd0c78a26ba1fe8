//! The `anyy` command.

mod commands;
mod context;
mod output;

use std::process::ExitCode;

use anyy_protocol::RpcError;
use clap::Parser;

use crate::commands::Command;
use crate::context::Context;

/// A personal AI agent that asks only when something will change, shows the change, and can undo it.
///
/// With no command, opens a chat.
#[derive(Parser)]
#[command(name = "anyy", version)]
struct Cli {
    /// Use the profile of this name, with its own settings and history
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    #[command(flatten)]
    chat: commands::chat::Args,
    #[command(subcommand)]
    command: Option<Command>,
}

fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        let reader_left = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        if reader_left != Some(std::io::ErrorKind::BrokenPipe) {
            output::note(format_args!("anyy: {error:#}"));
        }
        let misuse = error.is::<anyy_config::ConfigError>()
            || error.downcast_ref::<RpcError>().is_some_and(|error| error.code == RpcError::INVALID_PARAMS);
        ExitCode::from(if misuse { 2 } else { 1 })
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let context = Context::new(cli.profile.as_deref())?;
    let mut threads = match &cli.command {
        Some(Command::Gateway(gateway)) if gateway.serves() => {
            let mut threads = tokio::runtime::Builder::new_multi_thread();
            // The work is mostly waiting, and each thread costs memory.
            threads.worker_threads(2);
            threads
        }
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let threads = threads.enable_all().build()?;
    let outcome = threads.block_on(async {
        match cli.command {
            Some(command) => command.run(&context).await,
            None => commands::chat::run(cli.chat, &context).await,
        }
    });
    // A read of stdin cannot be interrupted, so do not wait for one.
    threads.shutdown_background();
    outcome
}
