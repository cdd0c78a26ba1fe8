//! The process that owns a profile: RPC and wiring.

mod backup;
pub mod host;
mod log;
mod openai;
mod ownership;
mod rpc;
mod server;
mod traces;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use anyy_client::Presence;
use anyy_config::Profile;
pub use anyy_runtime::rpc_error;
use anyy_runtime::{AnyTool, Builder, Runtime};
pub use backup::Restore;
pub use ownership::AlreadyRunning;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

/// How a gateway runs.
pub struct Options {
    /// In place of the `gateway.listen` setting.
    pub listen: Option<SocketAddr>,
    /// Started by a command: it logs only to its file, and leaves once nothing has needed it for a while.
    pub on_demand: bool,
}

/// Every feature of the product.
pub fn features() -> Builder {
    let mut builder = Builder::new();
    backup::install(&mut builder);
    anyy_web::install(&mut builder);
    anyy_tools::install(&mut builder);
    anyy_channels::install(&mut builder);
    anyy_connectors::install(&mut builder);
    anyy_mcp::install(&mut builder);
    anyy_import::install(&mut builder);
    anyy_dashboard::install(&mut builder);
    traces::install(&mut builder);
    builder
}

/// Runs the gateway until it is told to stop. `ready` is called once clients can connect.
pub async fn run(profile: Profile, options: Options, ready: impl FnOnce(SocketAddr)) -> Result<()> {
    let features = features();
    if options.on_demand {
        warm_up(features.tools().to_vec());
    }
    // Held until the process ends, because turns and threads can write until then.
    std::mem::forget(ownership::acquire(&profile)?);
    log::start(&profile, !options.on_demand);
    let token = ownership::token(&profile)?;
    let runtime = features.build(profile.clone())?;

    let wanted = options.listen.map(|address| address.to_string()).or_else(|| runtime.config().gateway.listen.clone());
    let wanted = wanted.as_deref().unwrap_or("127.0.0.1:0");
    let listener = TcpListener::bind(wanted).await.with_context(|| format!("cannot listen on {wanted}"))?;
    let address = listener.local_addr()?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    runtime.start()?;
    let presence =
        Presence::new(address, options.on_demand).publish(&profile).context("cannot write to the profile")?;
    ready(address);

    tokio::select! {
        served = server::serve(listener, &runtime, token) => served?,
        () = runtime.stopping() => {}
        () = unneeded(&runtime), if options.on_demand => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    drop(presence);
    runtime.shut_down().await;
    Ok(())
}

/// A command is waiting, so what its turn will need is made on another core while the database opens.
fn warm_up(tools: Vec<AnyTool>) {
    tokio::task::spawn_blocking(move || {
        jiff::tz::TimeZone::system();
        for tool in tools {
            tool.descriptor();
        }
        anyy_net::client();
    });
}

async fn unneeded(runtime: &Runtime) {
    runtime.idle_for(Duration::from_secs(runtime.config().gateway.idle_seconds.unwrap_or(600).into())).await;
}
