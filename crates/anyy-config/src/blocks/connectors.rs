//! The `email`, `calendar`, `tts`, `media_generation` and `computer_use` blocks.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::Problem;

/// Mail accounts.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EmailConfig {
    /// The accounts, by a name of the user's choice.
    pub accounts: BTreeMap<String, EmailAccount>,
    /// The account that sends when none is named. Not needed with only one.
    pub default: Option<String>,
}

/// One mailbox and how to send from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmailAccount {
    /// The address that mail is sent from.
    pub address: String,
    /// The name shown beside it.
    pub name: Option<String>,
    /// The login, if it is not the address.
    pub username: Option<String>,
    /// The variable that holds the password.
    pub password_env: Option<String>,
    /// A program that prints an OAuth access token, with its arguments.
    pub token_command: Option<Vec<String>>,
    /// Where mail is read.
    pub imap: MailServer,
    /// Where mail is sent. Without it the account only reads.
    pub smtp: Option<MailServer>,
    /// `false` for a provider that files sent mail itself.
    pub save_sent: Option<bool>,
}

/// An IMAP or SMTP server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MailServer {
    /// A name or an IP address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// See [`MailServer::security`].
    pub security: Option<MailSecurity>,
}

/// How a connection to a mail server is encrypted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MailSecurity {
    /// From the first byte.
    Tls,
    /// After a `STARTTLS` command, which must succeed.
    Starttls,
    /// Not at all. Only for a server on this machine.
    None,
}

impl EmailConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        if let Some(name) = self.default.as_ref().filter(|name| !self.accounts.contains_key(*name)) {
            return Err(Problem::new("default", format!("there is no account `{name}`"), "Name one of `accounts`."));
        }
        each("accounts", &self.accounts, EmailAccount::validate)
    }
}

impl EmailAccount {
    /// The name to log in with.
    pub fn username(&self) -> &str {
        self.username.as_deref().unwrap_or(&self.address)
    }

    /// Checks what can be checked without a connection.
    pub fn validate(&self) -> Result<(), Problem> {
        if !self.address.contains('@') || self.address.contains([' ', '<']) {
            return Err(Problem::new("address", "this is not a mail address", "Write it as you@example.com."));
        }
        login(self.password_env.as_deref(), self.token_command.as_deref())?;
        self.imap.validate().map_err(|problem| problem.under("imap"))?;
        self.smtp.iter().try_for_each(|server| server.validate().map_err(|problem| problem.under("smtp")))
    }
}

impl MailServer {
    /// As configured, or else what is usual on the port.
    pub fn security(&self) -> MailSecurity {
        let implicit = matches!(self.port, 465 | 993 | 994);
        self.security.unwrap_or(if implicit { MailSecurity::Tls } else { MailSecurity::Starttls })
    }

    fn validate(&self) -> Result<(), Problem> {
        if self.host.parse::<IpAddr>().is_err() && url::Host::parse(&self.host).is_err() {
            return Err(Problem::new("host", "this is not a host name", "Write the name alone, as imap.example.com."));
        }
        if self.security() == MailSecurity::None && !is_this_machine(&self.host) {
            let fix = "Use tls or starttls: none is only for a server on this machine.";
            return Err(Problem::new("security", "the password would cross the network unencrypted", fix));
        }
        Ok(())
    }
}

/// Calendar accounts and subscriptions.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CalendarConfig {
    /// CalDAV accounts, by a name of the user's choice.
    pub accounts: BTreeMap<String, CalendarAccount>,
    /// Read-only calendars, by the name that they are listed under.
    pub feeds: BTreeMap<String, CalendarFeed>,
    /// The calendar that gets new events when none is named.
    pub default: Option<String>,
}

/// An account on a CalDAV server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CalendarAccount {
    /// The server, or one calendar on it.
    pub url: Url,
    /// The login.
    pub username: String,
    /// The variable that holds the password.
    pub password_env: Option<String>,
    /// A program that prints an OAuth access token, with its arguments.
    pub token_command: Option<Vec<String>>,
}

/// An iCalendar file on the web.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CalendarFeed {
    /// The address of a public calendar.
    pub url: Option<Url>,
    /// The variable that holds the address, since that of a private calendar is its password.
    pub url_env: Option<String>,
}

impl CalendarConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        each("accounts", &self.accounts, CalendarAccount::validate)?;
        each("feeds", &self.feeds, |feed| match (&feed.url, &feed.url_env) {
            (Some(_), None) => Ok(()),
            (None, Some(name)) => variable("url_env", name),
            _ => Err(Problem::new("url", "a feed needs one address", "Set either `url` or `url_env`.")),
        })
    }
}

impl CalendarAccount {
    /// Checks what can be checked without a connection.
    pub fn validate(&self) -> Result<(), Problem> {
        endpoint("url", &self.url)?;
        if self.url.scheme() == "http" && !self.url.host_str().is_some_and(is_this_machine) {
            let fix = "Use https: http is only for a server on this machine.";
            return Err(Problem::new("url", "the password would cross the network unencrypted", fix));
        }
        login(self.password_env.as_deref(), self.token_command.as_deref())
    }
}

/// Speech output.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TtsConfig {
    /// What speaks. Without it there is no speech tool.
    pub provider: Option<TtsProvider>,
    /// The endpoint's model, or the path of piper's voice file.
    pub model: Option<String>,
    /// The voice, by the provider's name for it.
    pub voice: Option<String>,
    /// The endpoint, if it is not OpenAI's.
    pub base_url: Option<Url>,
    /// The variable that holds the endpoint's key.
    pub api_key_env: Option<String>,
    /// What to ask the endpoint for, if it cannot make `opus`.
    pub format: Option<String>,
}

/// A way to turn text into speech.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TtsProvider {
    /// An OpenAI-compatible endpoint.
    Openai,
    /// The `piper` program.
    Piper,
    /// The `espeak-ng` program.
    EspeakNg,
    /// macOS's `say`.
    Say,
}

impl TtsConfig {
    /// Checks what can be checked without speaking.
    pub fn validate(&self) -> Result<(), Problem> {
        if self.provider.is_none() && *self != Self::default() {
            return Err(Problem::new("provider", "it is missing", "Set it to openai, piper, espeak-ng or say."));
        }
        if self.provider == Some(TtsProvider::Piper) && self.model.is_none() {
            return Err(Problem::new("model", "piper needs a voice", "Give the path of an .onnx voice file."));
        }
        if self.format.as_deref().is_some_and(|format| !["opus", "mp3", "aac", "flac", "wav"].contains(&format)) {
            return Err(Problem::new("format", "this is not an audio format", "Use opus, mp3, aac, flac or wav."));
        }
        api(self.base_url.as_ref(), self.api_key_env.as_deref())
    }
}

/// Image generation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MediaGenerationConfig {
    /// The image model. Without it there is no image tool.
    pub model: Option<String>,
    /// The endpoint, if it is not OpenAI's.
    pub base_url: Option<Url>,
    /// The variable that holds the endpoint's key.
    pub api_key_env: Option<String>,
    /// The size of an image when the call names none, as `1024x1024`.
    pub size: Option<String>,
    /// The endpoint's quality setting, which decides the price.
    pub quality: Option<String>,
}

impl MediaGenerationConfig {
    /// Checks what can be checked without a connection.
    pub fn validate(&self) -> Result<(), Problem> {
        if self.model.is_none() && *self != Self::default() {
            return Err(Problem::new("model", "it is missing", "Name an image model, such as gpt-image-1."));
        }
        api(self.base_url.as_ref(), self.api_key_env.as_deref())
    }
}

/// Desktop control.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ComputerUseConfig {
    /// Whether the tool is wired at all.
    pub enabled: bool,
    /// The X display for turns whose client has none, such as those from a chat channel.
    pub display: Option<String>,
}

impl ComputerUseConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        match self.display.as_ref().is_none_or(|display| display.contains(':')) {
            true => Ok(()),
            false => Err(Problem::new("display", "this is not an X display", "Write it as \":0\".")),
        }
    }
}

fn each<T>(key: &str, named: &BTreeMap<String, T>, check: impl Fn(&T) -> Result<(), Problem>) -> Result<(), Problem> {
    named.iter().try_for_each(|(name, item)| {
        // A name is the first part of a message's id and of a calendar's name.
        if name.is_empty() || name.contains('/') {
            return Err(Problem::new(key, format!("`{name}` cannot be a name"), "Use a word such as `work`."));
        }
        check(item).map_err(|problem| problem.under(name).under(key))
    })
}

fn login(password_env: Option<&str>, token_command: Option<&[String]>) -> Result<(), Problem> {
    match (password_env, token_command) {
        (Some(name), None) => variable("password_env", name),
        (None, Some([_, ..])) => Ok(()),
        _ => {
            let fix = "Set either `password_env` or `token_command`.";
            Err(Problem::new("password_env", "an account needs one way to log in", fix))
        }
    }
}

fn api(base_url: Option<&Url>, api_key_env: Option<&str>) -> Result<(), Problem> {
    base_url.map_or(Ok(()), |url| endpoint("base_url", url))?;
    api_key_env.map_or(Ok(()), |name| variable("api_key_env", name))
}

fn endpoint(key: &str, url: &Url) -> Result<(), Problem> {
    match matches!(url.scheme(), "http" | "https") && url.password().is_none() {
        true => Ok(()),
        false => {
            Err(Problem::new(key, "this address cannot be used", "Start it with https:// and leave out any password."))
        }
    }
}

/// The value is not quoted back, since the usual mistake is to write the secret itself.
fn variable(key: &str, name: &str) -> Result<(), Problem> {
    match crate::dotenv::is_name(name) {
        true => Ok(()),
        false => Err(Problem::new(key, "this is not a variable's name", "Put the secret in .env and its name here.")),
    }
}

fn is_this_machine(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
