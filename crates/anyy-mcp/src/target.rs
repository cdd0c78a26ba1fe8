//! A server's settings with their variables filled in.

use anyhow::{Context, Result, bail};
use anyy_config::{BrowserConfig, McpOauth, McpServer, OauthGrant, Template};
use anyy_runtime::{Runtime, Settings};
use http::{HeaderName, HeaderValue};
use url::Url;

use crate::browser;
use crate::client::{Endpoint, Failure, Kind, Program};
use crate::oauth::Account;

/// All that decides which process is started or which address is called. A server restarts when it changes.
#[derive(Clone, PartialEq)]
pub struct Target {
    id: String,
    command: Option<String>,
    args: Vec<String>,
    env: Vec<(String, String)>,
    cwd: Option<std::path::PathBuf>,
    url: Option<String>,
    headers: Vec<(String, String)>,
    oauth: McpOauth,
    client_secret: Option<String>,
    browser: Option<BrowserConfig>,
}

impl Target {
    pub fn new(id: &str, server: &McpServer, settings: &Settings) -> Result<Self> {
        let fill = |text: &Template| text.resolve(&settings.secrets);
        let fill_pair = |(name, value): (&String, &Template)| fill(value).map(|value| (name.clone(), value));
        let managed = &settings.config.browser;
        Ok(Self {
            id: id.to_owned(),
            command: server.command.clone(),
            args: server.args.iter().map(fill).collect::<Result<_, _>>()?,
            env: server.env.iter().map(fill_pair).collect::<Result<_, _>>()?,
            cwd: server.cwd.clone(),
            url: server.url.as_ref().map(fill).transpose()?,
            headers: server.headers.iter().map(fill_pair).collect::<Result<_, _>>()?,
            oauth: server.oauth.clone(),
            client_secret: server.oauth.client_secret.as_ref().map(fill).transpose()?,
            browser: (id == browser::SERVER && managed.executable.is_some())
                .then(|| BrowserConfig { allowed_hosts: Vec::new(), ..managed.clone() }),
        })
    }

    /// Says what the owner can do about a server that wants credentials, and notes what it asked for.
    pub fn advise(&self, failure: Failure, runtime: &Runtime, settings: &Settings) -> Failure {
        let Kind::Login(challenge) = &failure.kind else { return failure };
        if self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            return Failure::new(Kind::Refused, "it refused the Authorization header that config.yaml gives it");
        }
        if self.oauth.grant == OauthGrant::ClientCredentials {
            // The next connection gets a new token.
            return Failure::not_sent("it refused the token that the client's credentials gave");
        }
        if let Some(challenge) = challenge
            && let Err(error) = self.account(runtime, settings).and_then(|account| account.note_challenge(challenge))
        {
            tracing::warn!("cannot note the scope that {} wants: {error:#}", self.id);
        }
        Failure::new(failure.kind, format!("it needs a login. The owner can run `anyy mcp login {}`", self.id))
    }

    pub fn account(&self, runtime: &Runtime, settings: &Settings) -> Result<Account> {
        let Some(url) = &self.url else { bail!("it is a local program, and has no login") };
        Ok(Account {
            server: self.id.clone(),
            url: Url::parse(url).context("its url is not an address")?,
            settings: self.oauth.clone(),
            client_secret: self.client_secret.clone(),
            config: settings.config.clone(),
            runtime: runtime.clone(),
        })
    }

    /// Makes ready whatever the server needs in order to start.
    pub async fn endpoint(&self, runtime: &Runtime, settings: &Settings) -> Result<Endpoint> {
        let Some(command) = &self.command else {
            let header = |(name, value): &(String, String)| {
                let mut value = HeaderValue::try_from(value).ok()?;
                value.set_sensitive(true);
                Some((HeaderName::try_from(name).ok()?, value))
            };
            let headers = self
                .headers
                .iter()
                .map(|pair| header(pair).with_context(|| format!("its header `{}` is not valid", pair.0)));
            return Ok(Endpoint::Http {
                headers: headers.collect::<Result<_>>()?,
                account: self.account(runtime, settings)?,
            });
        };
        let profile = runtime.profile();
        // Not the session's directory: the server outlives the session, and `npx` would run what it finds there.
        let directory =
            self.cwd.as_ref().map_or_else(|| settings.config.workspace_dir(profile), |cwd| profile.resolve(cwd));
        if self.cwd.is_none() {
            std::fs::create_dir_all(&directory).with_context(|| format!("cannot make {}", directory.display()))?;
        }
        let mut environment = settings.child_environment();
        environment.extend(self.env.iter().cloned());
        let command = if command.contains('/') { profile.resolve(command) } else { command.into() };
        let program = Program { command, args: self.args.clone(), directory, environment };
        Ok(Endpoint::Stdio(match self.browser {
            Some(_) => browser::equip(program, runtime, settings).await?,
            None => program,
        }))
    }
}
