//! The `browser` toolset: a few tools of Anyy's own over Playwright's MCP server.

mod launch;
mod outline;
mod page;
mod proxy;
mod reply;
mod tools;

use anyhow::Result;
use anyy_runtime::Settings;
use tokio::sync::{Mutex, OnceCell};

pub(crate) use launch::equip;
use proxy::Proxy;
pub(crate) use tools::install;

/// The id of the MCP server that is the back end.
pub const SERVER: &str = "browser";
/// The toolset of Anyy's own browser tools.
pub const TOOLSET: &str = "browser";
/// The npm package of the back end, at the version whose answers this module reads.
pub const PACKAGE: &str = "@playwright/mcp@0.0.88";
/// The back end's tools that the `mcp-browser` toolset has at first. None of them runs code or takes a file's name
/// for its input.
pub const DIAGNOSTIC_TOOLS: [&str; 7] = [
    "browser_navigate",
    "browser_snapshot",
    "browser_console_messages",
    "browser_network_requests",
    "browser_take_screenshot",
    "browser_tabs",
    "browser_close",
];

/// The one browser, which all sessions share.
#[derive(Default)]
struct Browser {
    proxy: OnceCell<Proxy>,
    /// Held for the whole of a step, so that a result describes the page that the step left.
    wheel: Mutex<page::Memory>,
}

impl Browser {
    /// The proxy, under the rules of `settings`.
    async fn proxy(&self, settings: &Settings) -> Result<&Proxy> {
        let proxy = self.proxy.get_or_try_init(|| Proxy::start(settings.config.clone())).await?;
        proxy.configure(settings.config.clone());
        Ok(proxy)
    }
}
