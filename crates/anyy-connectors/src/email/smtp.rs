//! Handing one message to an SMTP server, once. Nothing here retries.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use anyy_config::{EmailAccount, MailSecurity};
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use tokio::time::timeout;

use crate::local::Credential;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
const SEND_TIMEOUT: Duration = Duration::from_secs(200);

/// A logged-in connection.
pub struct Sender(AsyncSmtpConnection);

impl Sender {
    pub async fn open(account: &EmailAccount, credential: &Credential) -> Result<Self> {
        let server = account.smtp.as_ref().context("this account is for reading only: it has no `smtp` server")?;
        let (host, port, security) = (server.host.as_str(), server.port, server.security());
        let connect = async {
            // This installs the crypto provider that lettre's own TLS settings need.
            anyy_net::tls::config();
            let tls = || TlsParameters::new(host.to_owned());
            let implicit = (security == MailSecurity::Tls).then(tls).transpose()?;
            let hello = ClientId::default();
            let mut connection =
                AsyncSmtpConnection::connect_tokio1((host, port), None, &hello, implicit, None).await?;
            if security == MailSecurity::Starttls {
                connection.starttls(tls()?, &hello).await?;
            }
            Ok(connection)
        };
        let connection = timeout(LOGIN_TIMEOUT, connect).await.context(super::NO_GREETING);
        let connection = connection.and_then(|connection| connection.map_err(flatten));
        let mut connection = connection.with_context(|| format!("cannot reach the SMTP server {host}:{port}"))?;

        let (mechanisms, secret): (&[Mechanism], _) = match credential {
            Credential::Password(password) => (&[Mechanism::Plain, Mechanism::Login], password),
            Credential::Token(token) => (&[Mechanism::Xoauth2], token),
        };
        // A relay on the user's own machine or network may take mail without a login.
        let known = [Mechanism::Plain, Mechanism::Login, Mechanism::Xoauth2];
        if connection.server_info().get_auth_mechanism(&known).is_some() {
            let credentials = Credentials::new(account.username().to_owned(), secret.clone());
            let login = timeout(LOGIN_TIMEOUT, connection.auth(mechanisms, &credentials)).await;
            let login = login.context("the SMTP server stopped answering")?;
            login.map_err(flatten).with_context(|| credential.refused_by(host, account.username()))?;
        }
        Ok(Self(connection))
    }

    /// Sends to every recipient or, if the server refuses one, to none.
    pub async fn send(mut self, message: &lettre::Message) -> Result<()> {
        const UNKNOWN: &str = "the connection failed while sending, so the outcome is unknown: \
                               the message may have gone out. Do not send it again without asking the user";
        match timeout(SEND_TIMEOUT, self.0.send(message.envelope(), &message.formatted())).await.context(UNKNOWN)? {
            Ok(_) => self.close().await,
            Err(error) if error.is_permanent() || error.is_transient() || error.is_client() => {
                return Err(flatten(error).context("the SMTP server refused the message, and nothing was sent"));
            }
            Err(error) => return Err(flatten(error).context(UNKNOWN)),
        }
        Ok(())
    }

    pub async fn close(mut self) {
        // Saying goodbye changes no outcome.
        let _ = timeout(Duration::from_secs(2), self.0.quit()).await;
    }
}

/// lettre's errors print their own causes, which `anyhow` would print again.
fn flatten(error: lettre::transport::smtp::Error) -> anyhow::Error {
    anyhow!("{error}")
}
