//! Real servers on loopback. Each test starts its own, in a directory of its own, and they stop when dropped.

mod dovecot;
mod mailpit;
mod radicale;
mod relay;
mod xvfb;

use std::fs::{self, File};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub use dovecot::Dovecot;
pub use mailpit::Mailpit;
pub use radicale::Radicale;
pub use relay::Relay;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
pub use xvfb::Xvfb;

use anyy_testkit::wait_until;

pub const USER: &str = "me@example.com";
/// It has what a quoted IMAP string and `.env` must both escape.
pub const PASSWORD: &str = r#"app"pass"$word\9"#;

/// A running program, with its output in a file.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{error}: run .ci/install/connectors.sh")), log }
    }

    pub fn output(&self) -> String {
        anyy_text::decode(&fs::read(&self.log).unwrap()).into_owned()
    }

    fn listening_on(mut self, port: u16) -> Self {
        wait_until("the server listens", || {
            assert!(self.child.try_wait().unwrap().is_none(), "the server stopped: {}", self.output());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        self
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Asked, and not killed, so that it ends its own children and removes its sockets.
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            let _ = self.child.wait();
        }
    }
}

/// An installed program, with an empty environment.
fn program(name: &str, home: &Path) -> Command {
    let cache = || Path::new(&std::env::var_os("HOME").unwrap_or_default()).join(".cache/anyy-test-tools");
    let tools = std::env::var_os("ANYY_TEST_TOOLS").map_or_else(cache, PathBuf::from);
    let mut command = Command::new(name);
    command.env_clear().env("PATH", format!("{}/bin:/usr/sbin:/usr/bin:/bin", tools.display()));
    command.env("HOME", home).env("LANG", "C.UTF-8").current_dir(home);
    command
}

/// A directory that a server can still use after it has given up being root.
fn open_directory() -> TempDir {
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir_in("/tmp").unwrap()
}

/// Each stays bound, so that no other test is given it, but does not listen, so that a server can take it.
fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| {
        let socket = std::mem::ManuallyDrop::new(tokio::net::TcpSocket::new_v4().unwrap());
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket.local_addr().unwrap().port()
    })
}

/// Sends one request as [`USER`], and returns the status and the body.
fn http(method: &str, url: &str, body: &str) -> (u16, Vec<u8>) {
    let client = anyy_net::builder().no_proxy().build().unwrap();
    let request = client.request(method.parse().unwrap(), url).basic_auth(USER, Some(PASSWORD)).body(body.to_owned());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.bytes().await.unwrap().to_vec())
    })
}

/// A certificate for 127.0.0.1, and the authority that signed it.
pub struct Certificate(TempDir);

impl Certificate {
    pub fn new() -> Self {
        let directory = open_directory();
        for rest in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let args = format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 {rest}");
            let made = program("openssl", directory.path()).args(args.split(' ')).output().unwrap();
            assert!(made.status.success(), "{made:?}");
        }
        Self(directory)
    }

    /// The value for `SSL_CERT_FILE`.
    pub fn authority(&self) -> String {
        self.file("ca.pem")
    }

    fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}
