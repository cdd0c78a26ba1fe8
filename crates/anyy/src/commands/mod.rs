//! One module for each command, with its `Args` and its `run`.

mod acp;
mod approvals;
mod audit;
mod backup;
mod browser;
mod calendar;
mod call;
mod channels;
pub mod chat;
mod completions;
mod computer_use;
mod config;
mod connector;
mod cron;
mod dashboard;
mod doctor;
mod email;
mod extract_pdf;
mod gateway;
mod gateway_install;
mod grants;
mod host;
mod images;
mod import;
mod mcp;
mod memory;
mod restore;
mod rpc;
mod run;
mod sessions;
mod setup;
mod skills;
mod tasks;
mod tts;
mod undo;
mod usage;

use std::process::ExitCode;

use crate::context::Context;

macro_rules! commands {
    ($($(#[$attribute:meta])* $variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$attribute])* $variant($module::Args),)*
        }

        impl Command {
            pub async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
                match self {
                    $(Self::$variant(args) => Box::pin($module::run(args, context)).await,)*
                }
            }
        }
    };
}

commands! {
    /// Run one turn and print the answer
    Run => run,
    /// Call one tool by hand, governed like any other call
    Call => call,
    /// List, show and answer what is waiting for you
    Approvals => approvals,
    /// Take back an applied plan
    Undo => undo,
    /// List and revoke lasting approvals
    Grants => grants,
    /// Read and verify the audit log
    Audit => audit,
    /// List, search, export and delete conversations
    Sessions => sessions,
    /// See, edit and export what Anyy remembers
    Memory => memory,
    /// Manage your tasks
    Tasks => tasks,
    /// Manage scheduled jobs and reminders
    Cron => cron,
    /// List and install skills
    Skills => skills,
    /// Show the tokens used
    Usage => usage,
    /// Open the dashboard in a browser
    Dashboard => dashboard,
    /// Connect a model
    Setup => setup,
    /// Check the configuration
    Config => config,
    /// Check this machine and profile, and say what to fix
    Doctor => doctor,
    /// Connect MCP servers, or serve Anyy's tools over MCP
    Mcp => mcp,
    /// Set up the browser toolset
    Browser => browser,
    /// Connect chat apps
    Channels => channels,
    /// Connect a mailbox
    Email => email,
    /// Connect calendars
    Calendar => calendar,
    /// Set up speech
    Tts => tts,
    /// Set up image generation
    Images => images,
    /// Turn desktop control on or off
    ComputerUse => computer_use,
    /// Bring a profile over from another agent
    Import => import,
    /// Write the profile to an archive
    Backup => backup,
    /// Replace the profile with a backup
    Restore => restore,
    /// Run, inspect or stop the process that owns the profile
    Gateway => gateway,
    /// Call a method of the gateway's RPC
    Rpc => rpc,
    /// Serve an editor over the Agent Client Protocol
    Acp => acp,
    /// Serve the file and terminal tools to a gateway, over stdio
    Host => host,
    /// Print shell completions or the man page
    Completions => completions,
    #[command(hide = true)]
    ExtractPdf => extract_pdf,
}
