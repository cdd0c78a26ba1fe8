//! Finding the gateway, and starting or replacing it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use anyy_config::Profile;
use anyy_host::spawn::{Command, Environment, Stdio};
use anyy_protocol::RpcError;
use serde_json::json;

use crate::{Client, Presence};

/// A gateway can be leaving just as a command arrives, so one failed attempt means little.
const ATTEMPTS: u32 = 5;

impl Client {
    /// Connects to the profile's gateway, starting it if none runs. An idle one from an older binary is replaced.
    pub async fn connect(profile: &Profile) -> Result<Self> {
        let mut failure = anyhow!("it kept stopping");
        for attempt in 0..ATTEMPTS {
            if Presence::find(profile).is_none() {
                start(profile)?;
            }
            match Self::connect_running(profile).await {
                Ok(Some(client)) if attempt == 0 && client.presence().is_outdated() => {
                    if !client.stop_gateway(profile, true).await? {
                        return Ok(client);
                    }
                }
                Ok(Some(client)) => return Ok(client),
                Ok(None) => {}
                Err(error) => failure = error,
            }
            tokio::time::sleep(Duration::from_millis(50) * attempt).await;
        }
        Err(failure.context("cannot connect to the gateway"))
    }

    /// Connects to the profile's gateway if one is running.
    pub async fn connect_running(profile: &Profile) -> Result<Option<Self>> {
        let Some(presence) = Presence::find(profile) else { return Ok(None) };
        let path = profile.token_path();
        let token = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::open(presence, token.trim()).await.map(Some)
    }

    /// Asks the gateway to stop and waits until it has. With `if_idle`, a busy one stays and `false` is returned.
    pub async fn stop_gateway(&self, profile: &Profile, if_idle: bool) -> Result<bool> {
        // A gateway that closes the connection before it answers is stopping too.
        if !self.call("gateway.stop", json!({ "if_idle": if_idle })).await.unwrap_or(true) {
            return Ok(false);
        }
        let is_owned = || File::open(profile.lock_path()).is_ok_and(|lock| lock.try_lock_shared().is_err());
        while Presence::find(profile).map_or_else(is_owned, |found| found.pid == self.presence().pid) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(true)
    }
}

/// Starts a gateway and waits for the line in which it says how that went: `null`, or an error. If several commands
/// do this at once, one gateway wins the profile's lock and the others report success once it is up.
fn start(profile: &Profile) -> Result<()> {
    let (reader, writer) = io::pipe()?;
    let environment = Environment::of_this_process().with("ANYY_HOME", profile.root().to_string_lossy());
    let mut command = Command::new(std::env::current_exe()?, environment).args(["gateway", "run", "--on-demand"]);
    if let Some(name) = profile.name() {
        command = command.args(["--profile", name]);
    }
    command.current_dir("/").stdout(Stdio::Fd(OwnedFd::from(writer))).detach().context("cannot start the gateway")?;
    let mut line = String::new();
    BufReader::new(reader).read_line(&mut line)?;
    let outcome: Option<RpcError> = serde_json::from_str(&line)
        .map_err(|_| anyhow!("the gateway stopped while starting. Run `anyy gateway run` to see why"))?;
    outcome.map_or(Ok(()), |error| Err(error.into()))
}
