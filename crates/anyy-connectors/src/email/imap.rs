//! A logged-in mailbox. Folders are opened read-only and bodies fetched with `PEEK`, so that reading changes no flag.

use std::time::Duration;

use anyhow::{Context, Result};
use anyy_config::{EmailAccount, MailSecurity};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use imap_proto::{AttributeValue, Capability, MailboxDatum, Response, ResponseCode, StatusAttribute};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::folders::{self, Folder};
use super::wire::{Command, Refused, Stream, Wire};
use crate::local::Credential;

const GREETING_TIMEOUT: Duration = Duration::from_secs(20);
/// The newest messages that a search tries first. Each further try covers eight times as many.
const FIRST_SPAN: u32 = 500;

pub struct Mailbox {
    wire: Wire,
}

/// The open folder.
pub struct Opened {
    pub name: String,
    pub messages: u32,
    /// Changes when the server renumbers the folder, which voids every UID.
    pub validity: u32,
}

/// What the server holds of one message.
#[derive(Default)]
pub struct Fetched {
    pub uid: u32,
    pub flags: Vec<String>,
    pub size: u32,
    /// The section that was asked for.
    pub data: Vec<u8>,
}

impl Mailbox {
    pub async fn open(account: &EmailAccount, credential: &Credential) -> Result<Self> {
        let (host, port, security) = (account.imap.host.as_str(), account.imap.port, account.imap.security());
        let connect = async {
            let stream: Box<dyn Stream> = match security {
                MailSecurity::Tls => Box::new(anyy_net::tls::connect(host, port).await?),
                MailSecurity::Starttls | MailSecurity::None => Box::new(TcpStream::connect((host, port)).await?),
            };
            let mut wire = Wire::new(stream);
            wire.greeting().await?;
            if security == MailSecurity::Starttls {
                wire.run(Command::new("STARTTLS")).await.context("it does not offer STARTTLS")?;
                wire = Wire::new(Box::new(anyy_net::tls::upgrade(host, wire.into_stream()).await?));
            }
            anyhow::Ok(wire)
        };
        let wire = timeout(GREETING_TIMEOUT, connect).await.context(super::NO_GREETING).flatten();
        let mut mailbox = Self { wire: wire.with_context(|| format!("cannot reach the IMAP server {host}:{port}"))? };
        let user = account.username();
        mailbox.log_in(user, credential).await.with_context(|| credential.refused_by(host, user))?;
        // NetEase servers (163.com, 126.com) open no folder for a client that has not named itself.
        let id = Command::new(concat!(r#"ID ("name" "Anyy" "version" ""#, env!("CARGO_PKG_VERSION"), r#"")"#));
        if mailbox.offers("ID").await? {
            unless_refused(mailbox.wire.run(id).await)?;
        }
        Ok(mailbox)
    }

    async fn log_in(&mut self, user: &str, credential: &Credential) -> Result<()> {
        let sasl = |name: &str, text: String| {
            Command::new("AUTHENTICATE").words(name).then(BASE64_STANDARD.encode(text).as_bytes())
        };
        let command = match credential {
            Credential::Token(token) => sasl("XOAUTH2", format!("user={user}\x01auth=Bearer {token}\x01\x01")),
            // LOGIN has no character set, whereas PLAIN is UTF-8.
            Credential::Password(password) if !password.is_ascii() && self.offers("AUTH=PLAIN").await? => {
                sasl("PLAIN", format!("\0{user}\0{password}"))
            }
            Credential::Password(password) => Command::new("LOGIN").text(user).text(password),
        };
        self.wire.run(command).await.map(drop)
    }

    async fn offers(&mut self, name: &str) -> Result<bool> {
        let matches = |capability: &Capability| match capability {
            Capability::Atom(atom) => atom.eq_ignore_ascii_case(name),
            Capability::Auth(mechanism) => format!("AUTH={mechanism}").eq_ignore_ascii_case(name),
            Capability::Imap4rev1 => false,
        };
        let responses = self.wire.run(Command::new("CAPABILITY")).await?;
        Ok(responses.iter().any(|response| matches!(response, Response::Capabilities(all) if all.iter().any(matches))))
    }

    pub async fn folders(&mut self) -> Result<Vec<Folder>> {
        let responses = self.wire.run(Command::new(r#"LIST "" "*""#)).await?;
        let folder = |response: &Response| match response {
            Response::MailboxData(MailboxDatum::List(entry)) => Folder::from_list(entry),
            _ => None,
        };
        Ok(responses.iter().filter_map(folder).collect())
    }

    /// How many messages the inbox holds, and how many of them are unread.
    pub async fn inbox_counts(&mut self) -> Result<(u32, u32)> {
        let mut counts = (0, 0);
        for response in self.wire.run(Command::new("STATUS INBOX (MESSAGES UNSEEN)")).await? {
            let Response::MailboxData(MailboxDatum::Status { status, .. }) = response else { continue };
            for attribute in status {
                match attribute {
                    StatusAttribute::Messages(count) => counts.0 = count,
                    StatusAttribute::Unseen(count) => counts.1 = count,
                    _ => {}
                }
            }
        }
        Ok(counts)
    }

    /// Opens a folder by its name or its role.
    pub async fn examine(&mut self, wanted: &str) -> Result<Opened> {
        let name = match wanted.eq_ignore_ascii_case("INBOX") {
            true => "INBOX".to_owned(),
            false => folders::find(&self.folders().await?, wanted)?.name.clone(),
        };
        let responses = self.wire.run(Command::new("EXAMINE").text(&folders::encode(&name))).await;
        let mut opened = Opened { messages: 0, validity: 0, name: name.clone() };
        for response in responses.with_context(|| format!("cannot open the folder {name}"))? {
            match response {
                Response::MailboxData(MailboxDatum::Exists(count)) => opened.messages = count,
                Response::Data { outcome, .. } => {
                    if let Some(ResponseCode::UidValidity(validity)) = outcome.code {
                        opened.validity = validity;
                    }
                }
                _ => {}
            }
        }
        Ok(opened)
    }

    /// The UIDs that match, newest first, and whether those are all. The search goes back through the folder only
    /// until it has more than `wanted`, so its cost follows the age of the matches and not the size of the folder.
    pub async fn search(&mut self, folder: &Opened, criteria: &Criteria, wanted: usize) -> Result<(Vec<u32>, bool)> {
        let (mut uids, mut last, mut span) = (Vec::new(), folder.messages, FIRST_SPAN);
        while last > 0 && uids.len() <= wanted {
            let first = last.saturating_sub(span) + 1;
            let verb = Command::new(if criteria.ascii { "UID SEARCH" } else { "UID SEARCH CHARSET UTF-8" });
            let command = verb.words(&format!("{first}:{last}")).followed_by(&criteria.command);
            for response in self.wire.run(command).await.context("the search failed")? {
                if let Response::MailboxData(MailboxDatum::Search(found)) = response {
                    uids.extend(found);
                }
            }
            (last, span) = (first - 1, span.saturating_mul(8));
        }
        uids.sort_unstable_by(|a, b| b.cmp(a));
        uids.dedup();
        Ok((uids, last == 0))
    }

    /// One section of each of these messages, in the order given. Messages that are gone are left out.
    pub async fn fetch(&mut self, uids: &[u32], section: &str) -> Result<Vec<Fetched>> {
        if uids.is_empty() {
            return Ok(Vec::new());
        }
        let set = uids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let command = Command::new(&format!("UID FETCH {set} (UID FLAGS RFC822.SIZE BODY.PEEK[{section}])"));
        // A server may spread one message's attributes over several responses.
        let mut by_number = std::collections::HashMap::<u32, Fetched>::new();
        for response in self.wire.run(command).await? {
            let Response::Fetch(number, attributes) = response else { continue };
            let message = by_number.entry(number).or_default();
            for attribute in attributes {
                match attribute {
                    AttributeValue::Uid(uid) => message.uid = uid,
                    AttributeValue::Flags(flags) => message.flags = flags.into_iter().map(Into::into).collect(),
                    AttributeValue::Rfc822Size(size) => message.size = size,
                    AttributeValue::BodySection { data: Some(data), .. } => message.data = data.into_owned(),
                    _ => {}
                }
            }
        }
        let mut messages: Vec<Fetched> =
            by_number.into_values().filter(|message| uids.contains(&message.uid)).collect();
        messages.sort_by_key(|message| uids.iter().position(|uid| *uid == message.uid));
        Ok(messages)
    }

    /// Files a sent message, unless the server has done so itself. Returns the folder's name.
    pub async fn keep_sent(&mut self, message_id: &str, message: &[u8]) -> Result<String> {
        let sent = self.examine("sent").await?;
        let newest = format!("{}:*", sent.messages.saturating_sub(20) + 1);
        let same = Criteria::default().words(&newest).text("HEADER Message-ID", message_id);
        if unless_refused(self.search(&sent, &same, 0).await)?.is_none_or(|(found, _)| found.is_empty()) {
            let append = Command::new("APPEND").text(&folders::encode(&sent.name)).words(r"(\Seen)");
            self.wire.run(append.literal(message)).await?;
        }
        Ok(sent.name)
    }
}

/// What a message must match, all at once.
pub struct Criteria {
    command: Command,
    ascii: bool,
}

impl Default for Criteria {
    fn default() -> Self {
        Self { command: Command::new("UNDELETED"), ascii: true }
    }
}

impl Criteria {
    pub fn words(self, words: &str) -> Self {
        Self { command: self.command.words(words), ..self }
    }

    pub fn text(self, key: &str, text: &str) -> Self {
        Self { command: self.command.words(key).text(text), ascii: self.ascii && text.is_ascii() }
    }
}

/// For a command that the work can do without.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Refused>() => Ok(None),
        result => result.map(Some),
    }
}
