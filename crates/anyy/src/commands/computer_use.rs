//! `anyy computer-use`: desktop control.

use std::process::ExitCode;

use anyhow::Result;
use anyy_config::edit;
use anyy_connectors::desktop;

use super::connector::Setup;
use crate::context::Context;
use crate::output;

/// The name of both the toolset and its block.
const NAME: &str = "computer_use";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check the permissions, and give new sessions the computer_use toolset
    Enable,
    /// Turn desktop control off, in running sessions too
    Disable,
    /// Say whether it is on and, if so, whether it works
    Status,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let setup = Setup::new(context)?;
    let display = desktop::display(&setup.local.environment, &setup.config.computer_use);
    match args.action.unwrap_or(Action::Status) {
        Action::Enable => {
            // A permission can be granted only after it has been asked for, so a missing one does not stop the edit.
            let checked = desktop::check(display.clone(), true).await;
            edit::update(&context.profile, |document| {
                document.set(&[NAME, "enabled"], true);
                if let Some(display) = display.filter(|_| checked.is_ok() && !cfg!(target_os = "macos")) {
                    document.set(&[NAME, "display"], display);
                }
                document.activate_toolset(NAME);
            })?;
            context.reload().await?;
            output::line(
                "Enabled for new sessions. Anyy asks before it sees the screen, and before each click or key.",
            )?;
            match checked {
                Ok(screen) => output::line(screen)?,
                Err(error) => output::note(format_args!("It does not work yet: {error:#}")),
            }
        }
        Action::Disable => {
            edit::update(&context.profile, |document| {
                document.set(&[NAME, "enabled"], false);
                document.deactivate_toolset(NAME);
            })?;
            context.reload().await?;
            output::line("Disabled.")?;
        }
        Action::Status if setup.config.computer_use.enabled => {
            return setup.report(NAME, vec![("enabled", desktop::check(display, false).await)]);
        }
        Action::Status => output::line("disabled: `anyy computer-use enable` turns it on.")?,
    }
    Ok(ExitCode::SUCCESS)
}
