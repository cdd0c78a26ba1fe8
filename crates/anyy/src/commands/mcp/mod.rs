//! `anyy mcp`: connecting servers, and being one.

mod draft;
mod list;
mod login;
mod options;
mod pick;
mod readme;
mod save;

use std::process::ExitCode;

use anyhow::{Result, bail};
use anyy_config::Config;
use anyy_mcp::api::Logout;
use anyy_mcp::serve::{Listener, Offering, Service};
use anyy_protocol::Toolsets;

use self::draft::Draft;
use self::options::Options;
use crate::context::{Context, misuse, workspace};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Connect to a server, pick its tools and save it
    Add {
        /// A short name for it. With --from, the JSON's own names serve
        #[arg(required_unless_present = "from")]
        id: Option<String>,
        /// The mcpServers JSON that a README gives: a file, the JSON itself, or `-` for stdin
        #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "command"])]
        from: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Change a server. With no option, show its tools and pick again
    Configure {
        id: String,
        /// Take its toolset out of toolsets.default
        #[arg(long, conflicts_with = "activate_toolset")]
        deactivate_toolset: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Show each server's state, and why it or a tool is missing
    List(list::Args),
    /// Stop a server and remove it, with its login and stored secrets
    Remove { id: String },
    /// Log in to a server with OAuth
    Login {
        id: String,
        /// Only print the address to open
        #[arg(long)]
        no_browser: bool,
    },
    /// Forget a server's login
    Logout { id: String },
    /// Offer Anyy's tools to another agent, with approvals going to you
    Serve {
        /// Offer exactly these toolsets, in place of toolsets.default
        #[arg(long, value_name = "LIST")]
        toolsets: Option<Toolsets>,
        /// Offer one configured server's tools, under their own names
        #[arg(long, value_name = "ID", conflicts_with = "toolsets")]
        proxy: Option<String>,
        /// Serve streamable HTTP on this loopback port, in place of stdio. 0 picks a free one
        #[arg(long)]
        port: Option<u16>,
    },
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match args.action.unwrap_or(Action::List(list::Args::default())) {
        Action::Add { id, from, options } => add(id, from, options, context).await?,
        Action::Configure { id, deactivate_toolset, options } => {
            let mut draft = Draft::load(&id, context)?;
            let asks = options == Options::default() && !deactivate_toolset;
            options.apply(&mut draft)?;
            draft.activate = draft.activate.or(deactivate_toolset.then_some(false));
            let lacks_tools = draft.activate == Some(true) && draft.server()?.include.is_empty();
            pick::settle(&mut draft, &options, asks || lacks_tools, context).await?;
            save::servers(vec![draft], context).await?;
        }
        Action::List(args) => list::run(args, context).await?,
        Action::Remove { id } => save::remove(&Draft::load(&id, context)?.id, context).await?,
        Action::Login { id, no_browser } => {
            let draft = Draft::load(&id, context)?;
            login::run(&draft, !no_browser, context).await?;
            if draft.server()?.include.is_empty() {
                output::line(format_args!("`anyy mcp configure {id}` picks its tools."))?;
            }
        }
        Action::Logout { id } => {
            context.call::<()>("mcp.logout", Logout { id: Draft::load(&id, context)?.id }).await?;
            output::line(format_args!("Logged out of {id}."))?;
        }
        Action::Serve { toolsets, proxy, port } => {
            serve(proxy.map_or(Offering::Toolsets(toolsets), Offering::Proxy), port, context).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(id: Option<String>, from: Option<String>, options: Options, context: &Context) -> Result<()> {
    let mut drafts = match from {
        Some(source) => readme::read(&source, id)?,
        None if options.names_a_server() => vec![Draft::new(id.unwrap_or_default())],
        None => bail!(misuse("say where the server is: --url URL, --from FILE, or -- COMMAND")),
    };
    if drafts.len() > 1 && options.holds_credentials() {
        bail!(misuse("the JSON has several servers. Name the one that these settings are for"));
    }
    let config = Config::load(&context.profile)?;
    for draft in &mut drafts {
        if config.mcp.servers.contains_key(&draft.id) {
            bail!(misuse(format!("{0} is already there. `anyy mcp configure {0}` changes it", draft.id)));
        }
        options.apply(draft)?;
        readme::fill_placeholders(draft)?;
        pick::settle(draft, &options, true, context).await?;
    }
    save::servers(drafts, context).await
}

async fn serve(offering: Offering, port: Option<u16>, context: &Context) -> Result<()> {
    let service = Service::new(context.profile.clone(), workspace()?, offering).await?;
    let Some(port) = port else { return service.serve_stdio().await };
    let token = std::env::var("ANYY_MCP_TOKEN").ok().filter(|token| !token.is_empty());
    let listener = Listener::bind(port, token).await?;
    output::line(listener.url())?;
    listener.serve(service).await
}

fn is_interactive() -> bool {
    std::io::IsTerminal::is_terminal(&std::io::stdin())
}
