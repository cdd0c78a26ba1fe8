//! A real OpenSSH server on loopback, which lets in only the key that was made for it.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{Agent, wait_until};

pub struct Sshd {
    pub port: u16,
    server: Child,
    directory: TempDir,
}

impl Sshd {
    pub fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let place = directory.path().display();
        for key in ["server", "client"] {
            let mut make = Command::new("ssh-keygen");
            assert!(
                make.args(["-q", "-t", "ed25519", "-N", "", "-f", &format!("{place}/{key}")])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        fs::write(
            format!("{place}/known"),
            format!("test {}", fs::read_to_string(format!("{place}/server.pub")).unwrap()),
        )
        .unwrap();
        // Where the system's own service has never run, sshd misses this when started by root.
        let _ = fs::create_dir_all("/run/sshd");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {place}/server\nAuthorizedKeysFile {place}/client.pub\n\
             AuthenticationMethods publickey\nPidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\n\
             DisableForwarding yes\nMaxStartups 100\nSetEnv HOME={place}\n"
        );
        fs::write(format!("{place}/config"), config).unwrap();
        let mut server = Command::new("/usr/sbin/sshd");
        server.args(["-D", "-f", &format!("{place}/config"), "-E", &format!("{place}/log")]);
        let server = server.env_clear().stdin(Stdio::null()).spawn().unwrap();
        wait_until("sshd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, server, directory }
    }

    /// What `ssh` needs to log in to 127.0.0.1 at `port`, using nothing of the user's own.
    pub fn options(&self, port: u16) -> Vec<String> {
        let place = self.directory.path().display();
        let options = format!(
            "-F/dev/null -p{port} -i{place}/client -oIdentitiesOnly=yes -oIdentityAgent=none -oHostKeyAlias=test \
             -oUserKnownHostsFile={place}/known -oGlobalKnownHostsFile=/dev/null -oKexAlgorithms=curve25519-sha256"
        );
        options.split(' ').map(str::to_owned).collect()
    }

    /// Runs the calling suite again with every session on a host behind a new server, apart from the tests whose
    /// names hold one of `skipped`. The host gets the test's environment, and sees its files.
    pub fn run_suite_on_a_host(skipped: &[&str]) {
        if std::env::var_os("ANYY_TEST_HOST").is_some() {
            return;
        }
        let sshd = Self::start();
        let (script, options) = (sshd.directory.path().join("connect"), sshd.options(sshd.port).join(" "));
        let text = format!(
            "#!/bin/sh\nexec /usr/bin/ssh {options} 127.0.0.1 \"$(export -p); exec {:?} host\"\n",
            Agent::binary()
        );
        fs::write(&script, text).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        let mut suite = Command::new(std::env::current_exe().unwrap());
        suite.arg("--include-ignored").args(skipped.iter().flat_map(|name| ["--skip", name]));
        let ran = suite.env("ANYY_TEST_HOST", script).output().unwrap();
        let report = String::from_utf8_lossy(&ran.stdout);
        assert!(ran.status.success(), "{report}");
        assert!(fs::read_to_string(sshd.directory.path().join("log")).unwrap().contains("Accepted publickey"));
        eprintln!("{}", report.trim().lines().last().unwrap_or_default());
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
