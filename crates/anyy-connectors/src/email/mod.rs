//! The `email` toolset, over IMAP and SMTP. Mail is only ever fetched when a tool asks, and never answered unasked.

mod compose;
mod folders;
mod imap;
mod message;
mod read;
mod send;
mod smtp;
mod wire;

use std::fmt;

use anyhow::{Context, Result, ensure};
use anyy_config::{EmailAccount, EmailConfig};
use anyy_runtime::{Builder, Session, Settings, invalid};

pub(crate) use self::compose::mailbox;
use self::imap::{Fetched, Mailbox};
use crate::Local;
use crate::local::Credential;

/// Waiting for TLS on a port that waits for a greeting, or the other way round, ends in silence.
const NO_GREETING: &str = "it does not answer: check the port, and whether it wants `security: tls` or `starttls`";

pub(crate) fn install(builder: &mut Builder) {
    builder.tool(read::EmailStatus).tool(read::EmailSearch).tool(read::EmailRead).tool(send::EmailSend);
}

/// Logs in to both of an account's servers, sending nothing, and says what is there.
pub async fn check(account: &EmailAccount, local: &Local) -> Result<String> {
    let credential = credential(account, local).await?;
    let status = status(account, &credential).await?;
    if account.smtp.is_some() {
        smtp::Sender::open(account, &credential).await?.close().await;
    }
    Ok(status)
}

async fn status(account: &EmailAccount, credential: &Credential) -> Result<String> {
    let mut mailbox = Mailbox::open(account, credential).await?;
    let (messages, unread) = mailbox.inbox_counts().await?;
    let (address, folders) = (&account.address, folders::list(&mailbox.folders().await?));
    let sending = if account.smtp.is_some() { "" } else { " (cannot send)" };
    Ok(format!("{address}{sending}: {messages} in the inbox, {unread} unread. Folders: {folders}"))
}

async fn credential(account: &EmailAccount, local: &Local) -> Result<Credential> {
    local.credential(account.password_env.as_deref(), account.token_command.as_deref()).await
}

async fn open(account: &EmailAccount, local: &Local) -> Result<Mailbox> {
    Mailbox::open(account, &credential(account, local).await?).await
}

fn unavailable(settings: &Settings, session: &Session) -> Option<String> {
    crate::private(session, !settings.config.email.accounts.is_empty(), "run `anyy email setup`")
}

/// The account with this name or address, or else the default one.
fn account<'a>(config: &'a EmailConfig, wanted: Option<&str>) -> Result<(&'a str, &'a EmailAccount)> {
    let mut accounts = config.accounts.iter().map(|(name, account)| (name.as_str(), account));
    let found = match wanted.or(config.default.as_deref()) {
        Some(wanted) => {
            accounts.find(|(name, account)| *name == wanted || account.address.eq_ignore_ascii_case(wanted))
        }
        None => accounts.next().filter(|_| config.accounts.len() == 1),
    };
    let names = || config.accounts.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    found.ok_or_else(|| invalid(format!("the account must be one of: {}", names())))
}

/// Names one message for good: `account/folder/uid-validity`.
struct MessageId<'a> {
    account: &'a str,
    folder: &'a str,
    uid: u32,
    validity: u32,
}

impl<'a> MessageId<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let parse = || {
            let (account, rest) = text.trim().split_once('/')?;
            let (folder, numbers) = rest.rsplit_once('/')?;
            let (uid, validity) = numbers.split_once('-')?;
            Some(Self { account, folder, uid: uid.parse().ok()?, validity: u32::from_str_radix(validity, 16).ok()? })
        };
        parse().ok_or_else(|| invalid(format!("`{text}` is not an id from email_search")))
    }

    /// The open mailbox, and the message's headers and size.
    async fn locate(&self, config: &EmailConfig, local: &Local) -> Result<(Mailbox, Fetched)> {
        let mut mailbox = open(account(config, Some(self.account))?.1, local).await?;
        let renumbered = mailbox.examine(self.folder).await?.validity != self.validity;
        ensure!(!renumbered, "the server has renumbered {}: search again", self.folder);
        let headers = self.fetch(&mut mailbox, message::HEADERS).await?;
        Ok((mailbox, headers))
    }

    async fn fetch(&self, mailbox: &mut Mailbox, section: &str) -> Result<Fetched> {
        mailbox.fetch(&[self.uid], section).await?.pop().context("the message was moved or deleted: search again")
    }
}

impl fmt::Display for MessageId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}-{:x}", self.account, self.folder, self.uid, self.validity)
    }
}
