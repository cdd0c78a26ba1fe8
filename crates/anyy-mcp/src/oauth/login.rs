//! The authorization-code flow, which only `anyy mcp login` and `anyy mcp add` start.

use anyhow::{Context, Result, ensure};
use rmcp::transport::{AuthorizationRequest, AuthorizationSession, CredentialStore, InMemoryCredentialStore};
use url::Url;

use super::Account;
use super::tokens::{self, Saved};

/// A login that waits for the owner's browser to come back. An earlier login stays in force meanwhile.
pub struct Login {
    account: Account,
    session: AuthorizationSession,
    received: InMemoryCredentialStore,
    client_secret: Option<String>,
    challenge: Option<String>,
}

impl Login {
    /// Finds the authorization server and registers with it if need be. `challenge` is how the server refused a
    /// request that had no token.
    pub async fn start(account: Account, challenge: Option<String>, redirect_uri: &str) -> Result<Self> {
        let mut manager = account.discover(challenge.as_deref()).await?;
        let received = InMemoryCredentialStore::new();
        manager.set_credential_store(received.clone());

        let settings = &account.settings;
        let mut scopes = match settings.scopes.is_empty() {
            true => manager.select_initial_scopes(&[]).await,
            false => settings.scopes.clone(),
        };
        if let Some(Saved { wanted_scope: Some(wanted), credentials, .. }) = tokens::load(&account)? {
            scopes.extend(credentials.granted_scopes);
            scopes.extend(wanted.split_whitespace().map(Into::into));
            scopes.sort();
            scopes.dedup();
        }

        // Registering here, and not inside the session, is the only way to learn the secret that a refresh will need.
        let mut request = AuthorizationRequest::new(redirect_uri).with_initial_scope_selection();
        let mut client_secret = None;
        if let Some(client_id) = &settings.client_id {
            (request.client_id, request.client_secret) = (Some(client_id.clone()), account.client_secret.clone());
        } else {
            let names: Vec<&str> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("Anyy", redirect_uri, &names).await.with_context(|| {
                let key = format!("mcp.servers.{}.oauth.client_id", account.server);
                format!("cannot register as a client. Register one with the service yourself, and set {key}")
            })?;
            client_secret = client.client_secret;
            (request.client_id, request.client_secret) = (Some(client.client_id), client_secret.clone());
        }
        let session =
            AuthorizationSession::new(manager, request.with_scopes(scopes)).await.map_err(|(_, error)| error)?;
        account.check_scheme(&session.get_authorization_url().parse()?)?;
        Ok(Self { account, session, received, client_secret, challenge })
    }

    /// The page on which the owner agrees.
    pub fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Trades the address that the browser came back to for tokens, and saves them.
    pub async fn finish(self, callback: &str) -> Result<()> {
        let address = Url::parse(callback).context("that is not the address that the browser ended on")?;
        let refusal = address.query_pairs().filter(|(name, _)| matches!(&**name, "error" | "error_description"));
        let refusal: Vec<_> = refusal.map(|(_, text)| anyy_text::one_line(&text, 300)).collect();
        ensure!(refusal.is_empty(), "the authorization server refused: {}", refusal.join(": "));
        self.session.handle_callback_url(callback).await?;
        let credentials = self.received.load().await?.context("the authorization server gave no token")?;
        let Self { account, client_secret, challenge, .. } = self;
        tokens::save(&account, &Saved { client_secret, challenge, wanted_scope: None, credentials })
    }
}
