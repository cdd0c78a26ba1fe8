//! `anyy browser`: setting up the `browser` toolset.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail, ensure};
use anyy_config::{Config, edit};
use anyy_mcp::api::{Candidate, Inspection, Status, StatusRequest};
use anyy_mcp::browser::{DIAGNOSTIC_TOOLS, PACKAGE, SERVER, TOOLSET};
use anyy_protocol::{CallRequest, Origin, Toolsets, TurnEnd, TurnStatus};
use serde_json::{Value, json};

use crate::context::{Context, misuse, new_session};
use crate::output;

/// Names on the `PATH`, and then places on a Mac.
const BROWSERS: [&str; 10] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "microsoft-edge",
    "brave-browser",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "/Applications/Brave Browser.app/Contents/MacOS/Brave Browser",
];
const BACKEND: &[&str] = &["mcp", "servers", SERVER];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Find a Chromium, check that it starts, and activate the browser toolset
    Setup(Setup),
    /// Stop the browser and deactivate its toolset. Its cookies are kept
    Disable,
}

#[derive(clap::Args)]
struct Setup {
    /// Chromium, Chrome, Edge or Brave, in place of the first one found
    #[arg(long, value_name = "PATH")]
    executable: Option<PathBuf>,
    /// An installed playwright-mcp, in place of the one that npx fetches
    #[arg(long, value_name = "PATH")]
    backend: Option<PathBuf>,
    /// Show the browser's window
    #[arg(long)]
    window: bool,
    /// Turn off Chromium's own sandbox, where the system does not let it start
    #[arg(long)]
    no_sandbox: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let config = Config::load(&context.profile)?;
    let is_set_up = config.browser.executable.is_some();
    match args.action {
        Action::Setup(_) if !is_set_up && config.mcp.servers.contains_key(SERVER) => {
            bail!(misuse(format!("another MCP server has the id {SERVER}. Remove it, or give it another id")));
        }
        Action::Setup(setup) => set_up(setup, &config, context).await?,
        Action::Disable => {
            edit::update(&context.profile, |document| {
                document.deactivate_toolset(TOOLSET);
                if is_set_up && document.get(BACKEND).is_some() {
                    document.set(&[BACKEND, &["enabled"]].concat(), false);
                }
            })?;
            context.call::<Status>("mcp.status", StatusRequest::default()).await?;
            output::line("The browser is off. `anyy browser setup` turns it on.")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn set_up(setup: Setup, config: &Config, context: &Context) -> Result<()> {
    let program =
        |path: &PathBuf| which::which(path).map_err(|_| misuse(format!("there is no program {}", path.display())));
    let configured = config.browser.executable.iter().map(|path| context.profile.resolve(path));
    let executable = match &setup.executable {
        Some(path) => program(path)?,
        None => configured
            .chain(BROWSERS.map(PathBuf::from))
            .find_map(|path| which::which(path).ok())
            .context("found no Chromium, Chrome, Edge or Brave. Install one, or name it with --executable")?,
    };
    let (command, args) = match &setup.backend {
        Some(path) => (json!(program(path)?), json!([])),
        None => {
            which::which("npx").context("the browser's back end needs Node.js, and npx is not on the PATH")?;
            (json!("npx"), json!(["--yes", PACKAGE]))
        }
    };

    let blocks = [&["browser"], BACKEND];
    let (before, server) = edit::update(&context.profile, |document| {
        let before = blocks.map(|path| document.get(path).cloned());
        document.set(&["browser", "executable"], json!(executable));
        if setup.window || config.browser.window {
            document.set(&["browser", "window"], setup.window);
        }
        if setup.no_sandbox {
            document.set(&["browser", "sandbox"], false);
        }
        let mut server = document.get(BACKEND).cloned().unwrap_or_else(|| json!({ "include": DIAGNOSTIC_TOOLS }));
        (server["command"], server["args"], server["enabled"]) = (command, args, true.into());
        document.set(BACKEND, server.clone());
        (before, server)
    })?;

    output::note(format_args!("Starting {}…", executable.display()));
    let started = try_out(setup.backend.is_none().then_some(server), context).await;
    edit::update(&context.profile, |document| match started {
        Ok(()) => document.activate_toolset(TOOLSET),
        Err(_) => blocks.into_iter().zip(before).for_each(|(path, value)| match value {
            Some(value) => document.set(path, value),
            None => _ = document.remove(path),
        }),
    })?;
    started.context("the settings are left as they were")?;
    output::line("The browser is ready, and its toolset is active in new sessions.")
}

/// Starts the browser. A back end that `npx` must first fetch is inspected, which allows more time than a call does.
async fn try_out(to_fetch: Option<Value>, context: &Context) -> Result<()> {
    let (client, env) = (context.client().await?, Some(anyy_client::environment()));
    if let Some(server) = to_fetch {
        client.call::<Inspection>("mcp.inspect", Candidate { id: SERVER.into(), server, env: env.clone() }).await?;
    }
    let (session, toolsets) = (new_session(Origin::Call)?, Some(Toolsets::parse(TOOLSET)));
    let request = CallRequest { session, name: "browser_snapshot".into(), toolsets, env, ..CallRequest::default() };
    let end: TurnEnd = client.call("tools.call", request).await?;
    ensure!(end.status != TurnStatus::Failed, "{}", end.text);
    Ok(())
}
