//! The one way to start a program.
//!
//! A child gets exactly the environment it is given, a session of its own and no terminal. It and everything it
//! starts end when its [`Child`] is dropped, and when this process dies, even by `kill -9`.

mod child;
mod environment;
mod launch;
mod reaper;
pub(crate) mod tree;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

pub use child::{Child, Daemon};
pub use environment::{Environment, looks_secret};
pub(crate) use launch::Prelude;
use tree::Tag;

/// Where programs are looked for when the environment has no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Why a program did not start, or did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{program}` was not found, or is not executable; looked in {}", list(.searched))]
    NotFound { program: String, searched: Vec<PathBuf> },
    #[error("cannot run `{program}`: the directory {} does not exist", .directory.display())]
    NoDirectory { program: String, directory: PathBuf },
    #[error("`{program}` did not finish within {limit:?} and was stopped")]
    Timeout { program: String, limit: Duration },
    #[error("cannot run `{program}`: {cause}")]
    Io { program: String, cause: io::Error },
}

fn list(directories: &[PathBuf]) -> String {
    directories.iter().map(|directory| directory.to_string_lossy()).collect::<Vec<_>>().join(", ")
}

/// What one of a child's standard streams is connected to.
#[derive(Debug)]
pub enum Stdio {
    Null,
    /// A pipe, whose other end is a field of the [`Child`].
    Piped,
    /// An open file, pipe or socket.
    Fd(OwnedFd),
}

impl From<File> for Stdio {
    fn from(file: File) -> Self {
        Self::Fd(file.into())
    }
}

impl Stdio {
    /// The child's end and, for a pipe, ours.
    fn open(self, child_reads: bool) -> io::Result<(OwnedFd, Option<OwnedFd>)> {
        Ok(match self {
            Self::Null => (File::options().read(true).write(true).open("/dev/null")?.into(), None),
            Self::Fd(fd) => (fd, None),
            Self::Piped => match (io::pipe()?, child_reads) {
                ((reader, writer), true) => (reader.into(), Some(writer.into())),
                ((reader, writer), false) => (writer.into(), Some(reader.into())),
            },
        })
    }
}

/// What a program that ran to its end left behind.
#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Whether either stream was longer than the cap. Its beginning was kept.
    pub truncated: bool,
}

/// A program to start. All three standard streams are [`Stdio::Null`] unless set.
#[derive(Debug)]
pub struct Command {
    program: OsString,
    args: Vec<OsString>,
    environment: Environment,
    directory: Option<PathBuf>,
    stdio: [Stdio; 3],
}

impl Command {
    /// A name is looked up in the `PATH` of `environment`; a relative path starts at the child's directory.
    pub fn new(program: impl AsRef<OsStr>, environment: Environment) -> Self {
        let stdio = [Stdio::Null, Stdio::Null, Stdio::Null];
        Self { program: program.as_ref().into(), args: Vec::new(), environment, directory: None, stdio }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn current_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = Some(directory.into());
        self
    }

    pub fn stdin(mut self, stdio: impl Into<Stdio>) -> Self {
        self.stdio[0] = stdio.into();
        self
    }

    pub fn stdout(mut self, stdio: impl Into<Stdio>) -> Self {
        self.stdio[1] = stdio.into();
        self
    }

    pub fn stderr(mut self, stdio: impl Into<Stdio>) -> Self {
        self.stdio[2] = stdio.into();
        self
    }

    /// Starts the program. Must be called within a tokio runtime.
    pub fn spawn(self) -> Result<Child, Error> {
        self.spawn_after(None)
    }

    /// Runs the program to its end with `input` on its stdin, keeping the first `output_cap` bytes of each stream.
    pub async fn run(self, input: &[u8], timeout: Duration, output_cap: usize) -> Result<Output, Error> {
        let program = self.name();
        let mut child = self.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped).spawn()?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program is free to exit without reading its input.
                let _ = stdin.write_all(input).await;
            }
            Ok(())
        };
        let all = async { tokio::try_join!(feed, drain(stdout, output_cap), drain(stderr, output_cap), child.wait()) };
        match tokio::time::timeout(timeout, all).await {
            Ok(Ok(((), (stdout, cut_stdout), (stderr, cut_stderr), status))) => {
                Ok(Output { status, stdout, stderr, truncated: cut_stdout || cut_stderr })
            }
            Ok(Err(cause)) => Err(Error::Io { program, cause }),
            Err(_) => Err(Error::Timeout { program, limit: timeout }),
        }
    }

    /// Starts a program that is meant to outlive this process: the gateway, or the user's web browser.
    /// Needs no tokio runtime. [`Stdio::Piped`] makes no sense here.
    pub fn detach(self) -> Result<Daemon, Error> {
        Ok(Daemon::new(self.start(None, None)?.0))
    }

    /// Has `launcher`, given `options`, start the program.
    pub(crate) fn through(mut self, launcher: &Path, options: Vec<OsString>) -> Self {
        let program = std::mem::replace(&mut self.program, launcher.into());
        self.args.splice(..0, options.into_iter().chain([program]));
        self
    }

    /// Like [`Self::spawn`], with a step that the new process takes just before it becomes the program.
    pub(crate) fn spawn_after(self, prelude: Option<Prelude<'_>>) -> Result<Child, Error> {
        let program = self.name();
        let failed = |cause| Error::Io { program: program.clone(), cause };
        reaper::ensure_running().map_err(failed)?;
        let tag = Tag::fresh();
        let (pid, [stdin, stdout, stderr]) = self.start(Some(tag), prelude)?;
        let mut child = Child::new(pid, tag);
        child.stdin = stdin.map(|fd| ChildStdin::from_std(fd.into())).transpose().map_err(failed)?;
        child.stdout = stdout.map(|fd| ChildStdout::from_std(fd.into())).transpose().map_err(failed)?;
        child.stderr = stderr.map(|fd| ChildStderr::from_std(fd.into())).transpose().map_err(failed)?;
        Ok(child)
    }

    /// Creates the process, and returns it with our ends of its pipes.
    fn start(
        self,
        tag: Option<Tag>,
        prelude: Option<Prelude<'_>>,
    ) -> Result<(rustix::process::Pid, [Option<OwnedFd>; 3]), Error> {
        let program = self.name();
        if let Some(directory) = self.directory.as_ref().filter(|directory| !directory.is_dir()) {
            return Err(Error::NoDirectory { program, directory: directory.clone() });
        }
        let path = find(&self.program, &self.environment, self.directory.as_deref().unwrap_or(Path::new(".")))?;
        let failed = |cause| Error::Io { program: program.clone(), cause };
        let [stdin, stdout, stderr] = self.stdio;
        let stdin = stdin.open(true).map_err(failed)?;
        let stdout = stdout.open(false).map_err(failed)?;
        let stderr = stderr.open(false).map_err(failed)?;
        let pid = launch::launch(launch::Process {
            path: &path,
            args: &self.args,
            environment: &self.environment,
            directory: self.directory.as_deref(),
            stdio: [stdin.0, stdout.0, stderr.0],
            tag,
            prelude,
        });
        Ok((pid.map_err(failed)?, [stdin.1, stdout.1, stderr.1]))
    }

    fn name(&self) -> String {
        self.program.to_string_lossy().into_owned()
    }
}

/// The absolute path of the file that a [`Command`] started in `directory` would run.
pub fn find(program: impl AsRef<OsStr>, environment: &Environment, directory: &Path) -> Result<PathBuf, Error> {
    let program = Path::new(program.as_ref());
    let directory = std::path::absolute(directory).unwrap_or_else(|_| directory.into());
    let searched: Vec<PathBuf> = match program.parent().filter(|parent| !parent.as_os_str().is_empty()) {
        Some(parent) => vec![directory.join(parent)],
        // A relative entry would let whichever directory the child starts in supply the program.
        None => std::env::split_paths(environment.get("PATH").unwrap_or(DEFAULT_PATH))
            .filter(|entry| entry.is_absolute())
            .collect(),
    };
    let runnable = |path: &PathBuf| rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok() && path.is_file();
    let found = program.file_name().and_then(|name| searched.iter().map(|entry| entry.join(name)).find(runnable));
    found.ok_or_else(|| Error::NotFound { program: program.to_string_lossy().into_owned(), searched })
}

/// Reads a stream to its end, so that the writer never blocks, and keeps its first `cap` bytes.
async fn drain(stream: Option<impl AsyncRead + Unpin>, cap: usize) -> io::Result<(Vec<u8>, bool)> {
    let mut kept = Vec::new();
    let Some(mut stream) = stream else { return Ok((kept, false)) };
    (&mut stream).take(cap as u64).read_to_end(&mut kept).await?;
    let dropped = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    Ok((kept, dropped > 0))
}
