//! `email_send`. The whole message, attachments included, is fixed before anyone is asked.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use anyy_config::EmailAccount;
use anyy_runtime::{Call, Governance, Output, Plan, Session, Settings, Spec, Tool, blocking, invalid};
use async_trait::async_trait;
use lettre::message::Mailbox;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::compose::{Attachment, Draft, MAX_ATTACHED_BYTES};
use super::{MessageId, imap, message, smtp};
use crate::local::Credential;
use crate::{Local, bad_argument, given};

/// Longer than all the steps of sending together, each of which says how far it got when it gives up.
const TIMEOUT_MS: u64 = 360_000;
const FILING_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ATTACHMENTS: usize = 50;
/// A person has to read it before it goes out.
const MAX_BODY_CHARS: usize = 100_000;

pub struct EmailSend;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    #[serde(default, deserialize_with = "one_or_many")]
    to: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    cc: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    bcc: Vec<String>,
    subject: Option<String>,
    /// Plain text
    body: String,
    /// Artifact ids or file paths
    #[serde(default, deserialize_with = "one_or_many")]
    attachments: Vec<String>,
    /// The id of a mail to answer; fills in to and subject
    reply_to: Option<String>,
    #[serde(default)]
    reply_all: bool,
    account: Option<String>,
}

/// What is stored with an approval.
#[derive(Serialize, Deserialize)]
struct Outgoing {
    account: String,
    draft: Draft,
}

/// A file to attach.
struct Source {
    name: String,
    path: PathBuf,
    is_artifact: bool,
}

#[async_trait]
impl Tool for EmailSend {
    type Args = Args;

    fn spec(&self) -> Spec {
        let governance = Governance::ALWAYS_CONFIRM.timeout_ms(TIMEOUT_MS);
        Spec::new("email_send", "email", "Send a mail or a reply. The user approves it.", governance)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        let sends = settings.config.email.accounts.values().any(|account| account.smtp.is_some());
        crate::private(session, sends, "no account can send: run `anyy email setup`")
    }

    fn outline(&self, call: &Call, args: &Args) -> Result<Plan> {
        let mut plan = Plan::default();
        let files = args.sources(call)?.into_iter().filter(|source| !source.is_artifact);
        plan.facts.paths = files.map(|source| source.path).collect();
        Ok(plan)
    }

    async fn prepare(&self, call: &Call, args: &Args, outline: Plan) -> Result<Plan> {
        let config = &call.settings.config.email;
        let answered = given(&args.reply_to).map(MessageId::parse).transpose()?;
        let (name, account) = super::account(config, given(&args.account).or(answered.as_ref().map(|id| id.account)))?;
        if account.smtp.is_none() {
            return Err(invalid(format!("the account {name} is for reading only")));
        }
        let mut draft = args.draft(account).map_err(bad_argument)?;
        if let Some(id) = answered {
            let (_, headers) = id.locate(config, &Local::of(call)).await?;
            let original = message::parse_headers(&headers.data).context("the mail to answer has no headers")?;
            draft.answer(&original, args.reply_all)?;
        }
        draft.settle().map_err(bad_argument)?;
        let sources = args.sources(call)?;
        draft.attachments = blocking(move || load(&sources).map_err(bad_argument)).await?;

        let summary = format!("Send \"{}\" to {}", draft.subject, draft.recipients().join(", "));
        let undo = Some("A sent mail cannot be taken back.".into());
        let plan = Plan { summary, details: draft.details(), undo, ..outline };
        plan.with_payload(Outgoing { account: name.to_owned(), draft })
    }

    async fn run(&self, call: &Call, _: Args, mut plan: Plan) -> Result<Output> {
        let Outgoing { account: name, draft } = plan.take_payload()?;
        let from = super::mailbox(&draft.from)?.email.to_string();
        let account = call.settings.config.email.accounts.get(&name).filter(|account| account.address == from);
        let account = account.with_context(|| format!("the account {name} has changed, so nothing was sent"))?;
        let credential = super::credential(account, &Local::of(call)).await.context("nothing was sent")?;
        let sender = smtp::Sender::open(account, &credential).await.context("nothing was sent")?;
        sender.send(&draft.mime(false)?).await?;

        let mut text = format!("Sent to {}.", draft.recipients().join(", "));
        if account.save_sent != Some(false) {
            // The mail is gone: an error now would only invite a second one.
            let filed = tokio::time::timeout(FILING_TIMEOUT, file(account, &credential, &draft)).await;
            text += &match filed.context("the server did not answer").flatten() {
                Ok(folder) => format!(" A copy is in {folder}."),
                Err(error) => format!(" No copy was kept: {error:#}"),
            };
        }
        Ok(Output::text(text).meta("message_id", draft.message_id))
    }
}

impl Args {
    fn draft(&self, account: &EmailAccount) -> Result<Draft> {
        ensure!(!anyy_text::exceeds(&self.body, MAX_BODY_CHARS), "`body` takes at most {MAX_BODY_CHARS} characters");
        let from = Mailbox::new(account.name.clone(), account.address.parse()?);
        Ok(Draft {
            message_id: format!("<{}@{}>", crate::unique()?, from.email.domain()),
            from: from.to_string(),
            to: self.to.clone(),
            cc: self.cc.clone(),
            bcc: self.bcc.clone(),
            subject: given(&self.subject).unwrap_or_default().to_owned(),
            body: self.body.clone(),
            ..Draft::default()
        })
    }

    fn sources(&self, call: &Call) -> Result<Vec<Source>> {
        if self.attachments.len() > MAX_ATTACHMENTS {
            return Err(invalid(format!("a mail takes at most {MAX_ATTACHMENTS} attachments")));
        }
        let source = |given: &String| {
            if let Ok(artifact) = call.runtime.artifact(given) {
                return Ok(Source { name: artifact.name, path: artifact.path, is_artifact: true });
            }
            let path = call.path(given).canonicalize();
            let path =
                path.map_err(|error| invalid(format!("`{given}` is neither an artifact nor a file: {error}")))?;
            let name = Path::new(given).file_name().unwrap_or_default().to_string_lossy().into_owned();
            Ok(Source { name, path, is_artifact: false })
        };
        self.attachments.iter().map(source).collect()
    }
}

fn load(sources: &[Source]) -> Result<Vec<Attachment>> {
    let mut room = MAX_ATTACHED_BYTES;
    let read = |Source { name, path, is_artifact }: &Source| {
        ensure!(path.is_file(), "{} is not a file", path.display());
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(room + 1).read_to_end(&mut bytes));
        let size = read.with_context(|| format!("cannot read {}", path.display()))? as u64;
        ensure!(size <= room, "the attachments are larger than {} in all", anyy_text::byte_size(MAX_ATTACHED_BYTES));
        room -= size;
        let media_type = mime_guess::from_path(name).first_or_octet_stream().to_string();
        let origin = (!is_artifact).then(|| path.display().to_string());
        Ok(Attachment { name: name.replace(char::is_control, " "), media_type, bytes, origin })
    };
    sources.iter().map(read).collect()
}

async fn file(account: &EmailAccount, credential: &Credential, draft: &Draft) -> Result<String> {
    let copy = draft.mime(true)?.formatted();
    imap::Mailbox::open(account, credential).await?.keep_sent(&draft.message_id, &copy).await
}

/// Models often give a list of one as a plain string, and an empty list as an empty one.
fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    let mut items = match Given::deserialize(deserializer)? {
        Given::One(item) => vec![item],
        Given::Many(items) => items,
    };
    items.retain(|item| !item.trim().is_empty());
    Ok(items)
}
