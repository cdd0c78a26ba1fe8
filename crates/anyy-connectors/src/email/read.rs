//! The tools that read mail.

use anyhow::{Context, Result, ensure};
use anyy_config::EmailAccount;
use anyy_runtime::{Call, Governance, Output, Plan, Session, Settings, Spec, Tool, blocking, invalid};
use async_trait::async_trait;
use futures_util::future::join_all;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::imap::Criteria;
use super::{MessageId, message};
use crate::{Local, bad_argument, given};

const READ: Governance = Governance::READ.timeout_ms(120_000);
const DEFAULT_RESULTS: usize = 20;
const MAX_RESULTS: usize = 50;
const MAX_QUERY_CHARS: usize = 500;
/// Above what any large provider delivers, and below what the connection allows.
const MAX_MESSAGE_BYTES: u32 = 75_000_000;
const MAX_ATTACHMENTS: usize = 50;

pub struct EmailStatus;

#[derive(Deserialize, JsonSchema)]
pub struct NoArgs {}

#[async_trait]
impl Tool for EmailStatus {
    type Args = NoArgs;

    fn spec(&self) -> Spec {
        Spec::new("email_status", "email", "The mail accounts, their unread counts and their folders.", READ)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        super::unavailable(settings, session)
    }

    async fn run(&self, call: &Call, _: NoArgs, _: Plan) -> Result<Output> {
        let local = Local::of(call);
        let accounts = &call.settings.config.email.accounts;
        let status = async |account| super::status(account, &super::credential(account, &local).await?).await;
        Ok(by_account(accounts.keys().zip(join_all(accounts.values().map(status)).await)))
    }
}

pub struct EmailSearch;

#[derive(Deserialize, JsonSchema)]
pub struct SearchArgs {
    /// Words that must all appear, anywhere
    query: Option<String>,
    from: Option<String>,
    to: Option<String>,
    subject: Option<String>,
    /// YYYY-MM-DD
    since: Option<String>,
    before: Option<String>,
    #[serde(default)]
    unread: bool,
    /// Default INBOX
    folder: Option<String>,
    /// Default all
    account: Option<String>,
    limit: Option<usize>,
    offset: Option<usize>,
}

#[async_trait]
impl Tool for EmailSearch {
    type Args = SearchArgs;

    fn spec(&self) -> Spec {
        Spec::new("email_search", "email", "List matching mail, newest first. Marks nothing as read.", READ)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        super::unavailable(settings, session)
    }

    async fn run(&self, call: &Call, args: SearchArgs, _: Plan) -> Result<Output> {
        let (config, criteria) = (&call.settings.config.email, args.criteria().map_err(bad_argument)?);
        let only = given(&args.account).map(|name| super::account(config, Some(name))).transpose()?;
        let accounts = config.accounts.iter().filter(|(name, _)| only.is_none_or(|(only, _)| only == *name));
        let searches = accounts.clone().map(|(name, account)| args.search(name, account, &criteria, call));
        Ok(by_account(accounts.map(|(name, _)| name).zip(join_all(searches).await)).outside("a mail"))
    }
}

impl SearchArgs {
    fn criteria(&self) -> Result<Criteria> {
        let mut criteria = Criteria::default();
        for (key, text) in [("FROM", &self.from), ("TO", &self.to), ("SUBJECT", &self.subject), ("TEXT", &self.query)] {
            let Some(text) = given(text) else { continue };
            ensure!(!anyy_text::exceeds(text, MAX_QUERY_CHARS), "search for at most {MAX_QUERY_CHARS} characters");
            let terms = if key == "TEXT" { terms(text) } else { vec![text] };
            criteria = terms.into_iter().fold(criteria, |criteria, term| criteria.text(key, term));
        }
        for (key, text) in [("SINCE", &self.since), ("BEFORE", &self.before)] {
            let Some(text) = given(text) else { continue };
            let date: Date = text.parse().ok().with_context(|| format!("`{text}` is not a date such as 2027-01-05"))?;
            criteria = criteria.words(key).words(&date.strftime("%-d-%b-%Y").to_string());
        }
        Ok(if self.unread { criteria.words("UNSEEN") } else { criteria })
    }

    async fn search(&self, name: &str, account: &EmailAccount, criteria: &Criteria, call: &Call) -> Result<String> {
        let mut mailbox = super::open(account, &Local::of(call)).await?;
        let folder = mailbox.examine(given(&self.folder).unwrap_or("INBOX")).await?;
        let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS);
        let offset = self.offset.unwrap_or(0);
        let end = offset.saturating_add(limit);
        let (uids, complete) = mailbox.search(&folder, criteria, end).await?;
        let page: Vec<u32> = uids.iter().copied().skip(offset).take(limit).collect();
        let mut text = format!("{}{} matching in {}", if complete { "" } else { "at least " }, uids.len(), folder.name);
        if uids.len() > end {
            text += &format!("; offset {end} gives older ones");
        }
        let zone = call.settings.config.time_zone();
        for found in mailbox.fetch(&page, message::HEADERS).await? {
            let id = MessageId { account: name, folder: &folder.name, uid: found.uid, validity: folder.validity };
            text += &format!("\n{id} | {}", message::summary(&found.data, &found.flags, &account.address, &zone));
        }
        Ok(text)
    }
}

/// The words of a query. Those in double quotes stay together.
fn terms(query: &str) -> Vec<&str> {
    let pieces = query.split('"').enumerate();
    let terms =
        pieces.flat_map(|(index, piece)| if index % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() });
    terms.filter(|term| !term.is_empty()).collect()
}

/// Each account's part of a result. One that fails does not hide the others.
fn by_account<'a>(results: impl Iterator<Item = (&'a String, Result<String>)>) -> Output {
    let (mut text, mut any_worked) = (Vec::new(), false);
    for (name, result) in results {
        any_worked |= result.is_ok();
        text.push(format!("{name}: {}", result.unwrap_or_else(|error| format!("{error:#}"))));
    }
    if any_worked { Output::text(text.join("\n")) } else { Output::error(text.join("\n")) }
}

pub struct EmailRead;

#[derive(Deserialize, JsonSchema)]
pub struct ReadArgs {
    id: String,
}

#[async_trait]
impl Tool for EmailRead {
    type Args = ReadArgs;

    fn spec(&self) -> Spec {
        Spec::new("email_read", "email", "Read a mail as text. Its attachments become artifacts.", READ)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        super::unavailable(settings, session)
    }

    async fn run(&self, call: &Call, args: ReadArgs, _: Plan) -> Result<Output> {
        let (config, id) = (&call.settings.config, MessageId::parse(&args.id)?);
        let (mut mailbox, headers) = id.locate(&config.email, &Local::of(call)).await?;
        if headers.size > MAX_MESSAGE_BYTES {
            let [size, limit] = [headers.size, MAX_MESSAGE_BYTES].map(|bytes| anyy_text::byte_size(bytes.into()));
            return Err(invalid(format!("the message has {size}, and the limit is {limit}")));
        }
        let (raw, zone) = (id.fetch(&mut mailbox, "").await?.data, config.time_zone());
        let letter = blocking(move || message::read(&raw, &zone)).await?;
        let mut output = Output::text(letter.text).outside("a mail");
        let left_out = letter.attachments.len().saturating_sub(MAX_ATTACHMENTS);
        for file in letter.attachments.into_iter().take(MAX_ATTACHMENTS) {
            match crate::keep(call, file.name.clone(), &file.media_type, file.bytes).await {
                Ok(artifact) => {
                    output.text += &format!("\n[Attached: {artifact}]");
                    output = output.artifact(artifact);
                }
                Err(error) => output.text += &format!("\n[Attached, but not kept: {}: {error:#}]", file.name),
            }
        }
        if left_out > 0 {
            output.text += &format!("\n[{} more, not kept]", anyy_text::counted(left_out, "attachment"));
        }
        Ok(output)
    }
}
