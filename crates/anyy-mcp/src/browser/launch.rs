//! How the back end and Chromium are started.

use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, Result};
use anyy_runtime::{Runtime, Settings};
use serde_json::json;

use super::Browser;
use super::proxy::NOWHERE;
use crate::client::Program;

/// Downloads and screenshots past this size are dropped, the oldest first.
const FILES_BYTES: u64 = 500_000_000;

/// Gives the back end its configuration: Anyy's own browser profile, and the proxy.
pub async fn equip(program: Program, runtime: &Runtime, settings: &Settings) -> Result<Program> {
    let proxy = runtime.state::<Browser>().proxy(settings).await?.address;
    let (config, home) = (&settings.config.browser, runtime.profile().dir().join("browser"));
    let (profile, files, path) = (home.join("profile"), home.join("files"), home.join("backend.json"));
    // Even with background networking off, Chromium asks its maker about updates, accounts and every form that it sees.
    let mut switches = vec![
        "--disable-background-networking".to_owned(),
        format!("--component-updater=url-source=http://{NOWHERE}/"),
        format!("--gaia-url=https://{NOWHERE}/"),
        format!("--autofill-server-url=https://{NOWHERE}/"),
        // Neither may go round the proxy.
        "--disable-quic".to_owned(),
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp".to_owned(),
        "--webrtc-ip-handling-policy=disable_non_proxied_udp".to_owned(),
    ];
    switches.extend_from_slice(&config.args);
    let launch = json!({
        "executablePath": config.executable.as_ref().map(|path| runtime.profile().resolve(path)),
        "headless": !config.window,
        "chromiumSandbox": config.sandbox != Some(false) && !rustix::process::geteuid().is_root(),
        "proxy": {"server": format!("socks5://{proxy}"), "bypass": "<-loopback>"},
        "args": switches,
    });
    let backend = json!({
        "browser": {"browserName": "chromium", "userDataDir": profile, "launchOptions": launch},
        "capabilities": ["core", "vision"],
        "outputDir": files,
        "outputMaxSize": FILES_BYTES,
        "filePaths": "absolute",
        "snapshot": {"mode": "none"},
        "timeouts": {"action": 15_000},
        "codegen": "none",
        "webmcp": false,
    });
    let written =
        anyy_host::atomic::write_private(&path, backend.to_string()).and_then(|()| std::fs::create_dir_all(&files));
    written.with_context(|| format!("cannot write to {}", home.display()))?;
    clear_dead_lock(&profile);
    let environment = program.environment.with("PLAYWRIGHT_MCP_CONFIG", path.to_string_lossy());
    // The back end lets a page be given files from its own directory only.
    Ok(Program { environment, directory: files, ..program })
}

/// A Chromium that holds a profile listens on a socket there. The process id in its lock proves nothing after a
/// restart, or in another container.
fn clear_dead_lock(profile: &Path) {
    let socket = std::fs::read_link(profile.join("SingletonSocket"));
    if socket.and_then(UnixStream::connect).is_err() {
        for name in ["SingletonLock", "SingletonSocket", "SingletonCookie"] {
            let _ = std::fs::remove_file(profile.join(name));
        }
    }
}

/// What Chromium said, if `error` is the back end's report that it could not be started.
pub fn launch_failure(error: &str) -> Option<String> {
    let signs = ["initializeServer:", "launchPersistentContext", "Browser is already in use"];
    let first = error.lines().next().filter(|first| signs.iter().any(|sign| first.contains(sign)))?;
    let mut said: Vec<&str> = error.lines().filter_map(|line| Some(line.split_once("[err] ")?.1)).collect();
    said.dedup();
    let said = said.into_iter().take(6).collect::<Vec<_>>().join(" | ");
    Some(anyy_text::one_line(if said.is_empty() { first } else { &said }, 1_000))
}
