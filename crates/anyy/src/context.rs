//! What every command starts from.

use anyhow::{Context as _, Result};
use anyy_client::Client;
use anyy_config::Profile;
use anyy_protocol::{Origin, RpcError, SessionChoice};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Context {
    pub profile: Profile,
}

impl Context {
    pub fn new(profile: Option<&str>) -> Result<Self> {
        Ok(Self { profile: Profile::locate(profile).map_err(|error| misuse(error.to_string()))? })
    }

    /// Connects to the gateway, starting it if need be.
    pub async fn client(&self) -> Result<Client> {
        Client::connect(&self.profile).await
    }

    /// Makes one request of the gateway.
    pub async fn call<R: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Result<R> {
        self.client().await?.call(method, params).await
    }

    /// Tells a running gateway that `config.yaml` or `.env` changed, so that its services follow at once.
    pub async fn reload(&self) -> Result<()> {
        if let Some(client) = Client::connect_running(&self.profile).await? {
            client.call::<serde_json::Value>("config.reload", ()).await?;
        }
        Ok(())
    }
}

/// The directory where `anyy` was started, which is the workspace.
pub fn workspace() -> Result<std::path::PathBuf> {
    std::env::current_dir().context("the current directory no longer exists")
}

/// A new session in this workspace.
pub fn new_session(origin: Origin) -> Result<SessionChoice> {
    Ok(SessionChoice { workspace: Some(workspace()?), origin: Some(origin), ..SessionChoice::default() })
}

/// An error in how the command was used, which exits with 2.
pub fn misuse(message: impl Into<String>) -> anyhow::Error {
    RpcError::new(RpcError::INVALID_PARAMS, message).into()
}

/// Reads JSON that was given on the command line, or on stdin for `-`.
pub fn json_argument(text: Option<&str>) -> Result<serde_json::Value> {
    let parsed = match text {
        Some("-") => serde_json::from_str(&stdin_text()?),
        text => serde_json::from_str(text.unwrap_or("{}")),
    };
    parsed.map_err(|error| misuse(format!("the argument is not JSON: {error}")))
}

/// All of stdin.
pub fn stdin_text() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)?;
    Ok(anyy_text::decode(&bytes).into_owned())
}
