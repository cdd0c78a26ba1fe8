//! OAuth for HTTP servers. rmcp runs the protocol; this module keeps its tokens and limits where it may connect.

mod callback;
mod login;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use anyy_config::{Config, McpOauth, OauthGrant};
use anyy_runtime::Runtime;
use anyy_web::AddressRules;
use rmcp::transport::auth::OAuthClientConfig;
use rmcp::transport::{
    AuthorizationManager, ClientCredentialsConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};
use url::Url;

pub use callback::Callback;
pub use login::Login;
pub use tokens::{forget, is_logged_in};

const REQUEST_LIMIT: Duration = Duration::from_secs(30);
const RESPONSE_BYTES: usize = 1 << 20;

/// An HTTP server, and how Anyy identifies itself to it.
#[derive(Clone)]
pub struct Account {
    pub server: String,
    pub url: Url,
    pub settings: McpOauth,
    /// The secret in `settings`, resolved.
    pub client_secret: Option<String>,
    pub config: Arc<Config>,
    pub runtime: Runtime,
}

impl Account {
    /// What supplies and refreshes the tokens of one connection. Without a login it supplies none, and makes no request.
    pub async fn manager(&self) -> Result<AuthorizationManager> {
        if self.settings.grant == OauthGrant::ClientCredentials {
            return self
                .exchange_client_credentials()
                .await
                .context("cannot get a token with the client's credentials");
        }
        let Some(saved) = tokens::load(self)? else { return self.blank_manager().await };
        // rmcp's `initialize_from_store` would delete the login when discovery fails for a moment, and has no place for
        // a client's secret.
        let mut manager = self.discover(saved.challenge.as_deref()).await?;
        let mut client = OAuthClientConfig::new(saved.credentials.client_id, self.url.as_str());
        client.client_secret = self.client_secret.clone().or(saved.client_secret);
        manager.configure_client(client)?;
        manager.set_credential_store(tokens::Tokens(self.clone()));
        Ok(manager)
    }

    async fn blank_manager(&self) -> Result<AuthorizationManager> {
        Ok(AuthorizationManager::new_with_oauth_http_client(self.url.clone(), Arc::new(self.clone())).await?)
    }

    async fn discover(&self, challenge: Option<&str>) -> Result<AuthorizationManager> {
        let mut manager = self.blank_manager().await?;
        let found = manager.resolve_metadata_from_challenge(challenge).await;
        manager.set_metadata(found.context("cannot find its authorization server")?.metadata);
        Ok(manager)
    }

    async fn exchange_client_credentials(&self) -> Result<AuthorizationManager> {
        let credentials = ClientCredentialsConfig::ClientSecret {
            client_id: self.settings.client_id.clone().unwrap_or_default(),
            client_secret: self.client_secret.clone().unwrap_or_default(),
            scopes: self.settings.scopes.clone(),
            resource: Some(self.url.to_string()),
        };
        let mut manager = self.discover(None).await?;
        manager.configure_client_credentials(&credentials)?;
        manager.exchange_client_credentials(&credentials).await?;
        Ok(manager)
    }

    /// Refuses an endpoint that would carry tokens in the clear for a server that is reached over TLS.
    fn check_scheme(&self, endpoint: &Url) -> Result<()> {
        let fits = endpoint.scheme() == "https" || endpoint.scheme() == self.url.scheme();
        ensure!(
            fits,
            "the server names an OAuth address that is not https: {}",
            anyy_text::ellipsis(endpoint.as_str(), 200)
        );
        Ok(())
    }

    /// The owner chose the server's own host. Any other is the server's choice, so the web tools' rules apply to it.
    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>> {
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(REQUEST_LIMIT);
        self.check_scheme(request.url())?;
        let client = match request.url().host() == self.url.host() {
            true => anyy_net::builder().redirect(reqwest::redirect::Policy::none()).build()?,
            false => AddressRules::new(&self.config.web).client_for(request.url()).await?,
        };
        let response = client.execute(request).await.map_err(|error| anyhow::anyhow!(anyy_net::describe(error)))?;
        let mut answer = http::Response::new(Vec::new());
        (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
        *answer.body_mut() = anyy_net::read_body(response, RESPONSE_BYTES).await?;
        Ok(answer)
    }
}

impl OAuthHttpClient for Account {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { Ok(self.send(request.request).await?) })
    }
}
