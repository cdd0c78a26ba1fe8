//! The gateway's end of one connection to a host.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use anyy_config::Host;
use anyy_host::spawn::{Child, Command, Stdio};
use anyy_store::{Query, new_id};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::wire::{Greeting, Outbox, Request, ToGateway, ToHost, VERSION, read_line};
use crate::{Blocked, Runtime, Settings, Status, plans, unavailable};

/// How long a host gets to stop its commands and say what they changed, and then its command to tidy up.
const FAREWELL: Duration = Duration::from_secs(4);
/// A machine that one session has to itself is released after this long without a call or a job.
const UNUSED: Duration = Duration::from_secs(3600);
const DELETION_WAIT: Duration = Duration::from_secs(20);
const COMPLAINT_BYTES: usize = 1000;

/// The connection ended before the answer came.
#[derive(Debug, thiserror::Error)]
#[error("the connection to the host {0} was lost ({1})")]
pub(super) struct Lost(String, String);

impl Lost {
    pub fn silent(host: &str) -> Self {
        Self(host.to_owned(), "it stopped answering".to_owned())
    }
}

#[derive(Clone, PartialEq)]
enum State {
    Starting,
    Ready,
    Ended(String),
}

pub(super) struct Link {
    name: String,
    host: Host,
    outbox: Outbox,
    state: watch::Sender<State>,
    closing: CancellationToken,
    next_id: AtomicU64,
    waiting: Mutex<HashMap<u64, mpsc::UnboundedSender<ToGateway>>>,
}

impl Link {
    /// Starts the host's command. `owner` is the session that has the machine to itself.
    pub fn open(
        runtime: &Runtime,
        settings: &Settings,
        name: &str,
        host: &Host,
        owner: Option<&str>,
    ) -> Result<Arc<Self>> {
        let whose = blake3::hash(format!("{} {name} {owner:?}", super::identity(runtime.profile())?).as_bytes());
        let greeting = runtime.store().read(|db| {
            Ok(Greeting {
                version: VERSION.to_owned(),
                profile: format!("host-{:.16}", whose.to_hex().as_str()),
                last_plan: db.value("SELECT id FROM plans WHERE host = ? ORDER BY seq DESC", [name])?,
                awaited: plans::awaited(db)?.into_iter().collect(),
            })
        })?;
        let pod = new_id("anyy").replace('_', "-");
        let mut environment = settings.child_environment();
        environment.extend(host.pass_env.iter().filter_map(|name| Some((name, settings.secrets.get(name)?))));
        let to_command = |words: Vec<String>| {
            Command::new(&words[0], environment.clone()).args(&words[1..]).current_dir(runtime.profile().dir())
        };
        let (command, deletion) = (to_command(host.command_line(&pod)), host.deletion(&pod).map(to_command));
        let mut child = (command.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped).spawn())
            .map_err(|error| unavailable(format!("cannot reach the host {name}: {error}")))?;

        let (outbox, write) = Outbox::new(child.stdin.take().expect("it is piped"));
        outbox.send(&greeting)?;
        let link = Arc::new(Self {
            name: name.to_owned(),
            host: host.clone(),
            outbox,
            state: watch::Sender::new(State::Starting),
            closing: CancellationToken::new(),
            next_id: AtomicU64::new(0),
            waiting: Mutex::default(),
        });
        // Dropping the writer closes the host's input, which tells it to leave.
        tokio::spawn(link.closing.clone().run_until_cancelled_owned(write));
        tokio::spawn(link.clone().attend(runtime.clone(), child, deletion));
        Ok(link)
    }

    /// Whether it can take calls for a host that is configured like this.
    pub fn leads_to(&self, host: &Host) -> bool {
        !self.closing.is_cancelled() && self.host.command_line("") == host.command_line("")
    }

    pub async fn ready(&self) -> Result<()> {
        match &*self.state.subscribe().wait_for(|state| *state != State::Starting).await? {
            State::Ended(why) => Err(unavailable(format!("cannot reach the host {}: {why}", self.name))),
            _ => Ok(()),
        }
    }

    pub fn close(&self) {
        self.closing.cancel();
    }

    pub fn has_ended(&self) -> bool {
        matches!(*self.state.borrow(), State::Ended(_))
    }

    /// Resolves, with the reason, once the connection is over.
    pub async fn ended(&self) -> String {
        match self.state.subscribe().wait_for(|state| matches!(state, State::Ended(_))).await.as_deref() {
            Ok(State::Ended(why)) => why.clone(),
            _ => String::new(),
        }
    }

    pub fn ask(&self, request: Request) -> Result<Pending<'_>> {
        let (id, (sender, messages)) = (self.next_id.fetch_add(1, Ordering::Relaxed), mpsc::unbounded_channel());
        self.waiting.lock().insert(id, sender);
        let pending = Pending { link: self, id, messages: messages.into() };
        self.outbox.send(&ToHost::Ask(id, Box::new(request))).map(|()| pending)
    }

    async fn attend(self: Arc<Self>, runtime: Runtime, mut child: Child, deletion: Option<Command>) {
        let complaint = tokio::spawn(last_words(child.stderr.take().expect("it is piped")));
        let patience = self.host.connect_timeout();
        let overdue = async {
            match tokio::time::timeout(patience, self.ready()).await {
                Ok(_) => std::future::pending().await,
                Err(_) => Err(anyhow!("no answer within {} s", patience.as_secs())),
            }
        };
        let dismissed = async {
            self.closing.cancelled().await;
            ensure!(*self.state.borrow() != State::Starting, "it is no longer wanted");
            tokio::time::sleep(FAREWELL).await;
            Ok(())
        };
        let outcome = tokio::select! {
            outcome = self.listen(&runtime, child.stdout.take().expect("it is piped")) => outcome,
            outcome = overdue => outcome,
            outcome = dismissed => outcome,
        };
        self.close();
        if outcome.is_err() || tokio::time::timeout(FAREWELL, child.wait()).await.is_err() {
            let _ = child.terminate(FAREWELL).await;
        }
        if let Some(deletion) = deletion
            && !deletion.run(&[], DELETION_WAIT, 0).await.is_ok_and(|done| done.status.success())
        {
            tracing::warn!("a pod of the host {} may have been left behind", self.name);
        }
        let said = tokio::time::timeout(FAREWELL, complaint).await.ok().and_then(Result::ok).filter(|s| !s.is_empty());
        let why: Vec<_> = outcome.err().map(|error| format!("{error:#}")).into_iter().chain(said).collect();
        let why = if why.is_empty() { "its command ended".to_owned() } else { why.join("; ") };
        tracing::info!("the connection to the host {} has ended: {why}", self.name);
        self.state.send_replace(State::Ended(why));
    }

    async fn listen(&self, runtime: &Runtime, output: impl AsyncRead + Unpin) -> Result<()> {
        let (mut output, mut busy) = (BufReader::new(output), None);
        loop {
            let line = tokio::select! {
                line = read_line(&mut output) => line?,
                never = self.close_when_unused(), if self.host.is_per_session() && busy.is_none() => match never {},
            };
            let Some(line) = line else { return Ok(()) };
            match serde_json::from_slice(&line) {
                Ok(ToGateway::Ready) => _ = self.state.send_replace(State::Ready),
                Ok(ToGateway::News(news)) => {
                    busy = news.busy.then(|| busy.take().unwrap_or_else(|| runtime.hold()));
                    news.record(runtime, &self.name)?;
                }
                Ok(message @ (ToGateway::Progress(id, _) | ToGateway::Reply(id, _))) => {
                    if let Some(asker) = self.waiting.lock().get(&id) {
                        let _ = asker.send(message);
                    }
                }
                // What a login shell prints before it starts the program.
                Err(_) if *self.state.borrow() == State::Starting => {}
                Err(error) => bail!("it sent something that cannot be read: {error}"),
            }
        }
    }

    async fn close_when_unused(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(UNUSED).await;
            if self.waiting.lock().is_empty() {
                self.close();
            }
        }
    }
}

/// A request that has been sent. Dropping it stops the work on the host.
pub(super) struct Pending<'a> {
    link: &'a Link,
    id: u64,
    messages: tokio::sync::Mutex<mpsc::UnboundedReceiver<ToGateway>>,
}

impl Pending<'_> {
    /// Waits for the answer, or fails with [`Lost`].
    pub async fn reply<T: DeserializeOwned>(&self, progress: impl Fn(&str)) -> Result<T> {
        let mut messages = self.messages.lock().await;
        loop {
            let message = tokio::select! {
                biased;
                Some(message) = messages.recv() => message,
                why = self.link.ended() => bail!(Lost(self.link.name.clone(), why)),
            };
            match message {
                ToGateway::Reply(_, Ok(value)) => return Ok(serde_json::from_value(value)?),
                ToGateway::Reply(_, Err((status, message))) => bail!(Blocked { status: ended(status), message }),
                ToGateway::Progress(_, text) => progress(&text),
                ToGateway::Ready | ToGateway::News(_) => {}
            }
        }
    }

    pub fn stop(&self) {
        let _ = self.link.outbox.send(&ToHost::Stop(self.id));
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.link.waiting.lock().remove(&self.id);
        self.stop();
    }
}

/// Only the gateway makes a call wait for the owner, whatever a host says.
pub(super) fn ended(status: Status) -> Status {
    if status.is_pending() { Status::Error } else { status }
}

/// The end of what a command writes to stderr, as one line.
async fn last_words(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::new();
    while let Ok(1..) = stream.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(COMPLAINT_BYTES));
    }
    anyy_text::one_line(String::from_utf8_lossy(&kept).trim(), COMPLAINT_BYTES)
}
