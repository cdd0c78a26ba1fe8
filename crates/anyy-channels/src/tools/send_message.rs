//! `send_message`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use anyy_config::ChannelConfig;
use anyy_runtime::{
    Call, Governance, MAX_ARTIFACT_BYTES, Output, Plan, Session, Settings, Spec, Tool, blocking, invalid, unavailable,
};
use async_trait::async_trait;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::address::Address;
use crate::notices;
use crate::outbox::{Draft, Receipt};
use crate::people::{self, Role};

const MOST_FILES: usize = 10;
/// How long a call waits to learn whether its message went out.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct SendMessage;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Markdown
    #[serde(default, alias = "message")]
    text: String,
    /// owner, or an address from messaging_status. Default: this chat
    to: Option<String>,
    /// Paths or artifact ids
    #[serde(default)]
    files: Vec<String>,
}

/// Whom the plan names and what it attaches, so that exactly this is sent.
#[derive(Serialize, Deserialize)]
struct Envelope {
    to: String,
    files: Vec<Enclosure>,
}

#[derive(Serialize, Deserialize)]
enum Enclosure {
    Artifact(String),
    /// It is copied only once the call has been allowed.
    File {
        path: PathBuf,
        digest: String,
    },
}

#[async_trait]
impl Tool for SendMessage {
    type Args = Args;

    fn spec(&self) -> Spec {
        Spec::new("send_message", super::TOOLSET, "Send text or files to a chat.", Governance::CONFIRM)
    }

    fn unavailable(&self, settings: &Settings, _: &Session) -> Option<String> {
        settings.config.channels.is_empty().then(|| "no chat app is connected. `anyy channels add` connects one".into())
    }

    fn outline(&self, call: &Call, args: &Args) -> Result<Plan> {
        if (args.text.trim().is_empty() && args.files.is_empty()) || args.files.len() > MOST_FILES {
            return Err(invalid(format!("give `text`, or 1 to {MOST_FILES} `files`")));
        }
        super::check_limits(call, &args.text)?;
        let (to, reader) = call.runtime.store().read(|db| {
            let to = recipient(call, db, args.to.as_deref())?;
            let reader = people::list(db, &to.channel)?.into_iter().find(|person| person.chat == to.place.chat);
            Ok((to, reader))
        })?;
        let named = reader
            .as_ref()
            .map_or_else(|| to.to_string(), |person| format!("{to} ({})", anyy_text::one_line(&person.name, 40)));
        let mut plan = Plan::new(format!("send a message to {named}")).detail("Text", &args.text);
        plan.undo = Some("a message cannot be taken back".into());
        plan.facts.harmless = reader.is_some_and(|person| person.role == Role::Owner);
        plan.facts.grant_key = Some(format!("messages to {}", to.chat()));
        let mut files = Vec::new();
        for given in &args.files {
            let file = enclosure(call, given)?;
            if let Enclosure::File { path, .. } = &file {
                plan.facts.paths.push(path.clone());
            }
            files.push(file);
        }
        // Leave to write to someone is not leave to send them any file.
        if !plan.facts.harmless && !files.is_empty() {
            plan.facts.needs_person = Some("it sends files to someone other than you".into());
        }
        plan.with_payload(Envelope { to: to.to_string(), files })
    }

    async fn prepare(&self, call: &Call, _: &Args, mut plan: Plan) -> Result<Plan> {
        let (mut envelope, runtime): (Envelope, _) = (plan.take_payload()?, call.runtime.clone());
        blocking(move || {
            for file in &mut envelope.files {
                let shown = match file {
                    Enclosure::Artifact(id) => runtime.artifact(id)?.to_string(),
                    Enclosure::File { path, digest } => {
                        let bytes = read(path)?;
                        *digest = hex::encode(Sha256::digest(&bytes));
                        format!("{} ({})", path.display(), anyy_text::byte_size(bytes.len() as u64))
                    }
                };
                plan = plan.detail("File", shown);
            }
            plan.with_payload(envelope)
        })
        .await
    }

    async fn run(&self, call: &Call, args: Args, mut plan: Plan) -> Result<Output> {
        let envelope: Envelope = plan.take_payload()?;
        let (runtime, session) = (call.runtime.clone(), call.session.clone());
        let id = blocking(move || {
            let to = Address::parse(&envelope.to).context("the stored plan names no chat")?;
            let mut draft = Draft { session_id: Some(session.id.clone()), ..Draft::markdown(args.text) };
            for file in envelope.files {
                draft.body.artifacts.push(match file {
                    Enclosure::Artifact(id) => id,
                    Enclosure::File { path, digest } => {
                        let bytes = read(&path)?;
                        let is_same = hex::encode(Sha256::digest(&bytes)) == digest;
                        ensure!(is_same, "{} changed after the plan was made. Nothing was sent", path.display());
                        let name = path.file_name().unwrap_or_default().to_string_lossy();
                        runtime.add_artifact(Some(&session.id), &name, None, &bytes)?.id
                    }
                });
            }
            runtime.store().write(|tx| notices::send(&runtime, tx, &to, draft, Some(&session)))
        })
        .await?;
        let patience = PATIENCE.min(Duration::from_millis(call.tool.timeout_ms / 2));
        Ok(super::sent(&Receipt::soon(&call.runtime, &id, patience).await?))
    }
}

/// Takes `owner`, a channel's name for the owner's chat on it, or a whole address.
fn recipient(call: &Call, db: &Connection, given: Option<&str>) -> Result<Address> {
    let given = given.map(str::trim).filter(|to| !to.is_empty()).or(call.session.address.as_deref());
    let given = given.unwrap_or(ChannelConfig::OWNER);
    let channels = &call.settings.config.channels;
    let unpaired = || unavailable("the owner has paired no chat for that. `anyy channels pair` does");
    if given == ChannelConfig::OWNER {
        return Some(notices::usual_place(&call.runtime, db)?).filter(|to| !to.is_terminal()).ok_or_else(unpaired);
    }
    if channels.contains_key(given) {
        return people::owner_chat_on(db, given)?.ok_or_else(unpaired);
    }
    let address = Address::parse(given).filter(|to| channels.contains_key(&to.channel) && given.len() < 500);
    address.ok_or_else(|| {
        let names = channels.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        invalid(format!("`to` is owner, CHANNEL or CHANNEL:CHAT, where CHANNEL is one of: {names}"))
    })
}

fn enclosure(call: &Call, given: &str) -> Result<Enclosure> {
    if call.runtime.artifact(given).is_ok() {
        return Ok(Enclosure::Artifact(given.to_owned()));
    }
    // Otherwise this tool would be a way to read files in a turn that has none.
    if !call.toolsets().contains("file") || call.session.host.is_some() {
        return Err(invalid(format!("{given} is no artifact, and this turn cannot read this machine's files")));
    }
    let path = call.path(given).canonicalize().map_err(|error| invalid(format!("{given}: {error}")))?;
    Ok(Enclosure::File { path, digest: String::new() })
}

fn read(path: &Path) -> Result<Vec<u8>> {
    ensure!(path.is_file(), "{} is not a file", path.display());
    let (mut bytes, limit) = (Vec::new(), MAX_ARTIFACT_BYTES as u64);
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.with_context(|| format!("cannot read {}", path.display()))? as u64 > limit {
        bail!("{} is larger than the limit of {}", path.display(), anyy_text::byte_size(limit));
    }
    Ok(bytes)
}
