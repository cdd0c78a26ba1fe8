//! `anyy mcp list`.

use anyhow::Result;
use anyy_mcp::api::{Health, Status, StatusRequest};
use serde_json::json;

use crate::context::Context;
use crate::output;

#[derive(clap::Args, Default)]
pub struct Args {
    /// Start the enabled servers first
    #[arg(long)]
    connect: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { connect, json }: Args, context: &Context) -> Result<()> {
    let request = StatusRequest { connect, env: Some(anyy_client::environment()) };
    let Status { servers } = context.call("mcp.status", request).await?;
    if json {
        return output::json(&servers);
    }
    let row = |server: &Health| {
        let Health { id, toolset, transport, .. } = server;
        let (state, default) =
            (output::cell(&json!(server.state)).replace('_', " "), if server.default { "yes" } else { "no" });
        [id.clone(), toolset.clone(), default.into(), transport.clone(), server.included.len().to_string(), state]
    };
    let header = ["ID", "TOOLSET", "DEFAULT", "TRANSPORT", "TOOLS", "STATE"];
    output::table(header, servers.iter().map(row), "No MCP server is configured. `anyy mcp add` connects one.")?;
    for Health { id, reason, missing, changed, .. } in &servers {
        if let Some(reason) = reason {
            output::line(format_args!("{id}: {reason}"))?;
        }
        for (names, what) in [(missing, "included, but not offered"), (changed, "changed since you included them")] {
            if !names.is_empty() {
                output::line(format_args!("{id}: {what}: {}. See `anyy mcp configure {id}`", names.join(", ")))?;
            }
        }
    }
    Ok(())
}
