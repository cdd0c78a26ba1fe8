//! One start of bash, from its environment to its last byte of output.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use super::{Console, Ending, Ran, Request};
use crate::guard::{Findings, Guarded};
use crate::spawn::{Command, Stdio};

/// Nobody is there to page, edit or type a password, and looking around must not write anything.
const VARIABLES: [(&str, &str); 15] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONUNBUFFERED", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_update_notifier", "false"),
];

/// Makes the shell report its last directory on what was its stderr, after a NUL. It shares the command's first line,
/// so that line numbers in messages stay right.
const REPORT_DIRECTORY: &str = r#"exec 99>&2 2>&1; trap '{ printf "\0" >&99; pwd -P >&99; } 2>/dev/null' EXIT; "#;

/// A line without any of these stays where it is. Sparing it the trap lets bash become its last command, not fork it.
const MOVES: [&str; 4] = ["cd", "pushd", "popd", "source"];

/// How long processes such as that of `> >(sort)` may go on after the shell has ended.
const LINGER: Duration = Duration::from_millis(200);

/// How long a stopped command gets to tidy up, such as to remove a lock file.
const GRACE: Duration = Duration::from_secs(2);

/// The most that a pipe can hold, unless an administrator allows more.
const PIPE_BYTES: usize = 1 << 20;

pub(super) struct Shell<'a> {
    request: &'a Request,
    console: &'a Console,
    output: Receiver,
    report: Option<Receiver>,
}

impl<'a> Shell<'a> {
    /// The command to start, and the means to follow it.
    pub fn prepare(request: &'a Request, console: &'a Console) -> Result<(Command, Self)> {
        let Request { command, directory, bounds } = request;
        let scratch = DirBuilder::new().recursive(true).mode(0o700).create(&bounds.scratch);
        scratch.with_context(|| format!("cannot create {}", bounds.scratch.display()))?;
        let mut environment = bounds.environment.clone().without("OLDPWD");
        environment.extend(VARIABLES);
        if environment.get("SHELL").is_none() {
            // Or bash would look it up in the user database, which takes a tenth of a short command's time.
            environment.extend([("SHELL", "/bin/sh")]);
        }
        environment.extend([("TMPDIR", bounds.scratch.to_string_lossy()), ("PWD", directory.to_string_lossy())]);
        // Git's housekeeping would go to the background, and be killed there with its lock held.
        let settings = environment.get("GIT_CONFIG_COUNT").and_then(|count| count.parse::<u16>().ok()).unwrap_or(0);
        let environment = environment
            .with(format!("GIT_CONFIG_KEY_{settings}"), "gc.autoDetach")
            .with(format!("GIT_CONFIG_VALUE_{settings}"), "false")
            .with("GIT_CONFIG_COUNT", settings.saturating_add(1).to_string());

        let (output, stdout) = io::pipe()?;
        let (script, report, stderr) = if MOVES.iter().any(|word| command.contains(word)) {
            let (report, stderr) = io::pipe()?;
            (format!("{REPORT_DIRECTORY}{command}"), Some(Receiver::from_owned_fd(report.into())?), stderr)
        } else {
            (command.clone(), None, stdout.try_clone()?)
        };
        let command = Command::new("bash", environment)
            .args(["--norc", "-c", "--", &script, "bash"])
            .current_dir(directory)
            .stdin(if console.takes_input { Stdio::Piped } else { Stdio::Null })
            .stdout(Stdio::Fd(stdout.into()))
            .stderr(Stdio::Fd(stderr.into()));
        Ok((command, Self { request, console, output: Receiver::from_owned_fd(output.into())?, report }))
    }

    /// Collects the output until the shell ends, is stopped or has had `limit`, and leaves no process behind.
    pub async fn follow(mut self, mut guarded: Guarded, limit: Option<Duration>) -> Result<(Ran, Findings)> {
        if let Some(stdin) = guarded.child.stdin.take() {
            *self.console.input.lock().await = Some(stdin);
        }
        let mut buffer = Vec::with_capacity(64 << 10);
        let mut open = true;
        let mut overdue = std::pin::pin!(async {
            match limit {
                Some(limit) => tokio::time::sleep(limit).await,
                None => std::future::pending().await,
            }
        });
        let mut stopped = std::pin::pin!(self.console.stopped());
        let ending = loop {
            tokio::select! {
                status = guarded.exit() => {
                    let status = status?;
                    break status.code().map_or(Ending::Signal(status.signal().unwrap_or(0)), Ending::Exit);
                }
                more = self.read(&mut buffer), if open => {
                    open = more;
                    *self.console.lacked.lock() = guarded.lacked();
                }
                () = &mut overdue => break Ending::Stopped,
                () = &mut stopped => {
                    guarded.child.terminate(GRACE).await?;
                    break Ending::Stopped;
                }
            }
        };
        let left_running = ending != Ending::Stopped && self.outlasts(&mut guarded).await;
        let mut findings = guarded.finish().await;
        self.console.print(&rest_of(&self.output));

        let ran = Ran {
            ending,
            moved_to: self.read_report(),
            output: self.console.since(0).0,
            // Most programs do without, so it is worth mentioning only if this one failed.
            lacked: findings
                .lacked
                .take()
                .or(findings.did_without.take().filter(|_| matches!(ending, Ending::Exit(1..)))),
            left_running,
            used_network: findings.used_network,
            touched: std::mem::take(&mut findings.touched),
        };
        Ok((ran, findings))
    }

    /// Whether other processes go on for long after the shell has ended.
    async fn outlasts(&self, guarded: &mut Guarded) -> bool {
        let ended = Instant::now();
        while guarded.has_survivors() {
            if ended.elapsed() > LINGER {
                return true;
            }
            tokio::time::sleep(LINGER / 40).await;
            self.console.print(&rest_of(&self.output));
        }
        false
    }

    /// Passes on one piece of output. Returns whether there may be more. Cancel-safe.
    async fn read(&mut self, buffer: &mut Vec<u8>) -> bool {
        buffer.clear();
        let more = matches!(self.output.read_buf(buffer).await, Ok(1..));
        self.console.print(buffer);
        more
    }

    fn read_report(&self) -> Option<PathBuf> {
        let report = rest_of(self.report.as_ref()?);
        let report = String::from_utf8_lossy(&report);
        // A syntax error in the first line is reported before the line redirects anything.
        let (complaint, directory) = report.split_once('\0').unwrap_or((&report, ""));
        self.console.print(complaint.replace(REPORT_DIRECTORY, "").as_bytes());
        let directory = PathBuf::from(directory.strip_suffix('\n')?);
        (directory.is_absolute() && directory != self.request.directory).then_some(directory)
    }
}

/// What a pipe still holds. It does not wait, since a process that escaped the kill could keep the pipe open for ever.
fn rest_of(pipe: &Receiver) -> Vec<u8> {
    let (mut rest, mut piece) = (Vec::new(), [0; 4096]);
    while let (Ok(length @ 1..), ..PIPE_BYTES) = (rustix::io::read(pipe, &mut piece), rest.len()) {
        rest.extend_from_slice(&piece[..length]);
    }
    rest
}
