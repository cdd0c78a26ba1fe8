//! Taking the owner through a server's OAuth login.

use std::time::Duration;

use anyhow::{Context as _, Result};
use anyy_mcp::Callback;
use anyy_mcp::api::{FinishLogin, LoginRequest};

use super::draft::Draft;
use crate::context::Context;
use crate::output;

const PATIENCE: Duration = Duration::from_secs(600);

pub async fn run(draft: &Draft, opens_browser: bool, context: &Context) -> Result<()> {
    // One connection throughout, which keeps the gateway from leaving while it holds the login.
    let client = context.client().await?;
    let listener = Callback::listen(draft.server()?.oauth.redirect_port).await?;
    let request = LoginRequest { candidate: draft.candidate(), redirect_uri: listener.uri().to_owned() };
    let url: String = client.call("mcp.login", request).await?;
    output::note(format_args!("Log in to {} at:\n\n{url}\n", draft.id));
    output::note("If your browser is on another machine, paste here the address that it ends on.");
    if opens_browser && let Err(error) = output::open_in_browser(&url) {
        output::note(format_args!("Open it yourself: {error}"));
    }
    let callback = tokio::select! {
        arrived = tokio::time::timeout(PATIENCE, listener.wait()) => arrived.context("nobody logged in within ten minutes")??,
        pasted = pasted() => pasted?,
    };
    client.call::<()>("mcp.finish_login", FinishLogin { id: draft.id.clone(), callback }).await?;
    output::line(format_args!("Logged in to {}.", draft.id))
}

/// Reads only once a line is there. A read that was left waiting would swallow the answer to the next question.
async fn pasted() -> Result<String> {
    let mut line = String::new();
    while line.trim().is_empty() {
        match rustix::io::ioctl_fionread(std::io::stdin()) {
            Ok(1..) => drop(std::io::stdin().read_line(&mut line)?),
            _ => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    Ok(line.trim().to_owned())
}
