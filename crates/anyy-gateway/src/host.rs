//! `anyy host`: the file and terminal tools of this machine, served to a gateway elsewhere.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use anyhow::{Context, Result};
use anyy_config::Profile;
use anyy_runtime::{Builder, Greeting};
use tokio::io::BufReader;

use crate::{log, ownership};

/// A pod whose gateway gave up before it started must not wait for ever.
const GREETING_WAIT: Duration = Duration::from_secs(120);

/// A datagram to this socket in the profile makes the process that serves it leave.
const DISMISS: &str = "dismiss";

/// Serves stdin and stdout, with a profile under `root`'s for the gateway that calls.
pub async fn serve(root: &Profile) -> Result<()> {
    let mut input = BufReader::new(tokio::io::stdin());
    let greeting =
        tokio::time::timeout(GREETING_WAIT, Greeting::read(&mut input)).await.context("no gateway spoke")??;
    let profile = Profile::new(root.root(), Some(&greeting.profile), root.user_home().map(Into::into))?;
    profile.create()?;
    // A socket's whole path may be longer than an address can be.
    std::env::set_current_dir(profile.dir())?;

    // The gateway has given up its earlier connection, but that one's process may not have noticed.
    let _ = UnixDatagram::unbound()?.send_to(&[0], DISMISS);
    let _owned = ownership::acquire(&profile)?;
    let _ = std::fs::remove_file(DISMISS);
    let dismissal = tokio::net::UnixDatagram::bind(DISMISS).context("cannot create a socket in the profile")?;
    // The gateway sends its settings with each request.
    let _ = std::fs::remove_file(profile.config_path());

    log::start(&profile, false);
    let mut features = Builder::new();
    anyy_tools::file::install(&mut features);
    anyy_tools::terminal::install(&mut features);
    let runtime = features.build(profile)?;
    runtime.start()?;
    runtime.serve_gateway(greeting, input, tokio::io::stdout(), async { _ = dismissal.recv(&mut [0]).await }).await
}
