//! What a gateway and a host say to each other, one JSON value a line.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use anyy_host::changes::Hash;
use anyy_policy::{Access, Descriptor, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::news::News;
use crate::{Output, Plan, Session};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Room for the largest artifact, in Base64.
const LONGEST_LINE: u64 = 100_000_000;

/// The gateway's first line.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub(super) version: String,
    /// The name of the profile that the host keeps for this gateway.
    pub profile: String,
    /// The last of this host's plans that the gateway knows of.
    pub(super) last_plan: Option<String>,
    /// Content that waiting approvals would apply, with its sizes.
    pub(super) awaited: Vec<(Hash, u64)>,
}

impl Greeting {
    pub async fn read(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Self> {
        let line = read_line(input).await?.unwrap_or_default();
        let greeting: Value = serde_json::from_slice(&line).unwrap_or_default();
        let version = greeting["version"].as_str().context("this command is started by a gateway; see `hosts`")?;
        ensure!(version == VERSION, "the host has Anyy {VERSION} and the gateway {version}. Install the same on both");
        Ok(serde_json::from_value(greeting)?)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToHost {
    Ask(u64, Box<Request>),
    Stop(u64),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// What the host's `config.yaml` is to hold.
    pub config: Value,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    Call(Box<Errand>, Phase),
    Undo(String),
}

/// A method of [`Tool`](crate::Tool). The first two are answered with a plan, and the last with [`Finished`].
#[derive(Serialize, Deserialize)]
pub(super) enum Phase {
    Outline,
    Prepare(Box<Plan>),
    Run(Box<Plan>),
}

/// A call, and what the gateway has settled about it.
#[derive(Serialize, Deserialize)]
pub(super) struct Errand {
    pub call_id: String,
    pub plan_id: String,
    pub tool: Descriptor,
    pub arguments: Value,
    pub session: Session,
    /// As configured: it may start with `~`, and hold links.
    pub workspace: PathBuf,
    pub may_probe: bool,
    pub preauthorised: Option<Access>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Finished {
    pub output: Output,
    /// The content of each of its artifacts, in Base64.
    pub files: Vec<String>,
    /// Where the session's shell now stands. Calls that were tried ahead are tried again once it moves.
    pub cwd: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToGateway {
    Ready,
    Progress(u64, String),
    Reply(u64, Result<Value, (Status, String)>),
    News(News),
}

/// The next whole line. One that the end of the stream cuts short is no message.
pub(super) async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let length = input.take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
    ensure!((length as u64) < LONGEST_LINE, "a message is longer than {}", anyy_text::byte_size(LONGEST_LINE));
    Ok(line.ends_with(b"\n").then_some(line))
}

/// Messages on their way out. Clones share the queue.
#[derive(Clone)]
pub(super) struct Outbox(mpsc::UnboundedSender<Vec<u8>>);

impl Outbox {
    /// An outbox, and the work of writing it to `output`, which ends when that fails or every clone is dropped.
    pub fn new<W: AsyncWrite + Unpin>(mut output: W) -> (Self, impl Future<Output = ()> + use<W>) {
        let (sender, mut lines) = mpsc::unbounded_channel::<Vec<u8>>();
        let write = async move {
            while let Some(line) = lines.recv().await
                && output.write_all(&line).await.is_ok()
                && output.flush().await.is_ok()
            {}
        };
        (Self(sender), write)
    }

    /// Queues a message. That the other side is gone shows when reading from it.
    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let _ = self.0.send(line);
        Ok(())
    }
}
