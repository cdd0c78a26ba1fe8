//! A server that runs as a child and speaks over its standard streams.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyy_host::spawn::{self, Child, Environment, Stdio};
use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::ChildStdin;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long a server gets to leave after its input closes, and again after `SIGTERM`.
const GRACE: Duration = Duration::from_secs(1);
/// Output is read in pieces of at most this size, so that an endless line takes no more memory.
const PIECE_BYTES: usize = 64 << 10;
const LOG_LINES: usize = 40;

/// How to start a server.
#[derive(Clone)]
pub struct Program {
    pub command: PathBuf,
    pub args: Vec<String>,
    pub directory: PathBuf,
    pub environment: Environment,
}

/// The last lines that a server printed outside the protocol.
#[derive(Default)]
pub struct Log(Mutex<VecDeque<String>>);

impl Log {
    fn push(&self, line: &str) {
        let line = anyy_text::one_line(line, 300);
        if !line.is_empty() {
            let mut lines = self.0.lock();
            if lines.len() == LOG_LINES {
                lines.pop_front();
            }
            lines.push_back(line);
        }
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().iter().cloned().collect()
    }
}

/// A started server. Its whole process tree ends when `stop` is cancelled.
pub struct Process {
    pub id: u32,
    log: Arc<Log>,
    ended: CancellationToken,
}

pub type Pipes = AsyncRwTransport<RoleClient, DuplexStream, ChildStdin>;

impl Process {
    pub fn start(
        program: &Program,
        log: &Arc<Log>,
        stop: CancellationToken,
        tasks: &TaskTracker,
    ) -> Result<(Self, Pipes), spawn::Error> {
        let mut child = spawn::Command::new(&program.command, program.environment.clone())
            .args(&program.args)
            .current_dir(&program.directory)
            .stdin(Stdio::Piped)
            .stdout(Stdio::Piped)
            .stderr(Stdio::Piped)
            .spawn()?;
        let piped = "all three streams are piped";
        let (stdin, stdout) = (child.stdin.take().expect(piped), child.stdout.take().expect(piped));
        let stderr = child.stderr.take().expect(piped);
        let (messages, received) = tokio::io::duplex(PIECE_BYTES);
        log.0.lock().clear();
        tokio::spawn(sort_output(stdout, Some(messages), log.clone()));
        let errors = tokio::spawn(sort_output(stderr, None, log.clone()));

        let process = Self { id: child.id(), log: log.clone(), ended: CancellationToken::new() };
        let (log, ended) = (log.clone(), process.ended.clone().drop_guard());
        tasks.spawn(async move {
            let status = supervise(child, stop).await;
            let _ = timeout(GRACE, errors).await;
            log.push(&status.map_or_else(|error| error.to_string(), |status| format!("({status})")));
            drop(ended);
        });
        Ok((process, AsyncRwTransport::new(received, stdin)))
    }

    /// What the server printed last and how it ended, once its connection has broken.
    pub async fn last_words(&self) -> String {
        let _ = timeout(GRACE * 2, self.ended.cancelled()).await;
        let lines = self.log.lines();
        lines[lines.len().saturating_sub(6)..].join(" | ")
    }
}

async fn supervise(mut child: Child, stop: CancellationToken) -> std::io::Result<std::process::ExitStatus> {
    let deadline = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        status = child.wait() => status,
        () = deadline => child.terminate(GRACE).await,
    }
}

/// Passes protocol messages on, and logs all else: banners, and log lines even when they are JSON.
async fn sort_output(output: impl AsyncRead + Unpin, mut messages: Option<DuplexStream>, log: Arc<Log>) {
    let mut output = BufReader::new(output);
    let mut piece = Vec::new();
    let (mut at_line_start, mut is_message) = (true, false);
    while matches!((&mut output).take(PIECE_BYTES as u64).read_until(b'\n', &mut piece).await, Ok(1..)) {
        let ends_line = piece.ends_with(b"\n");
        if at_line_start {
            let text = anyy_text::decode(&piece);
            is_message = messages.is_some()
                && text.trim_start().starts_with('{')
                && (!ends_line || text.contains("\"jsonrpc\""));
            if !is_message {
                log.push(&text);
            }
        }
        if let Some(messages) = messages.as_mut().filter(|_| is_message)
            && messages.write_all(&piece).await.is_err()
        {
            return;
        }
        at_line_start = ends_line;
        piece.clear();
    }
}
