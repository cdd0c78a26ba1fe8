//! Dovecot 2.3, with one user.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, chown};
use std::process::Command;

use tempfile::TempDir;

use super::{Certificate, PASSWORD, Process, USER, free_ports, open_directory, program};

const NOBODY: u32 = 65534;

pub struct Dovecot {
    _process: Process,
    _directory: TempDir,
    /// Unencrypted, with STARTTLS on offer if there is a certificate.
    pub port: u16,
    pub tls_port: u16,
}

impl Dovecot {
    /// The token that XOAUTH2 takes.
    pub const TOKEN: &str = "ya29.token";

    /// Starts with these messages in the inbox, oldest first.
    pub fn start(inbox: impl IntoIterator<Item = String>, certificate: Option<&Certificate>) -> Self {
        let (directory, [port, tls_port]) = (open_directory(), free_ports());
        let (root, home) = (directory.path().display(), directory.path().join("home"));
        fs::create_dir(&home).unwrap();
        let entry = |message: String| format!("From sender Mon Jan  4 09:00:00 2027\n{}\n\n", message.trim_end());
        fs::write(home.join("inbox"), inbox.into_iter().map(entry).collect::<String>()).unwrap();
        fs::write(directory.path().join("passwords"), format!("{USER}:{{PLAIN}}{PASSWORD}\n")).unwrap();

        let own = fs::metadata(&home).unwrap();
        // Dovecot reads no mail as root. Anyone else can run it only as themselves.
        let (uid, gid, users) = if own.uid() == 0 {
            [home.join("inbox"), home].iter().for_each(|path| chown(path, Some(NOBODY), Some(NOBODY)).unwrap());
            (NOBODY, NOBODY, String::new())
        } else {
            let name = |option| String::from_utf8(Command::new("id").arg(option).output().unwrap().stdout).unwrap();
            let (user, group) = (name("-un"), name("-gn"));
            let users = format!("default_login_user={user}default_internal_user={user}default_internal_group={group}");
            (own.uid(), own.gid(), users)
        };
        let tls = certificate.map_or("ssl = no".into(), |certificate| {
            format!("ssl_cert = <{}\nssl_key = <{}", certificate.file("cert.pem"), certificate.file("key.pem"))
        });
        let token = Self::TOKEN;
        let config = format!(
            "base_dir = {root}/run\nstate_dir = {root}/state\nlog_path = /dev/stderr\n{users}\n{tls}
            protocols = imap\nlisten = 127.0.0.1\nfirst_valid_uid = 1
            auth_mechanisms = plain login xoauth2\nauth_failure_delay = 0
            mail_location = mbox:~/mail:INBOX=~/inbox\nmbox_write_locks = fcntl
            passdb {{\n driver = passwd-file\n mechanisms = plain login\n args = {root}/passwords\n}}
            passdb {{\n driver = static\n mechanisms = xoauth2\n args = password={token}\n}}
            userdb {{\n driver = static\n args = uid={uid} gid={gid} home={root}/home\n}}
            namespace inbox {{\n inbox = yes
              mailbox Gesendet {{\n auto = create\n special_use = \\Sent\n}}
              mailbox Entwürfe {{\n auto = create\n}}
            }}
            service anvil {{\n chroot =\n unix_listener anvil-auth-penalty {{\n mode = 0\n}}\n}}
            service imap-login {{\n chroot =
              inet_listener imap {{\n port = {port}\n}}
              inet_listener imaps {{\n port = {tls_port}\n}}
            }}\n"
        );
        fs::write(directory.path().join("dovecot.conf"), config).unwrap();
        let mut command = program("dovecot", directory.path());
        command.arg("-F").arg("-c").arg(directory.path().join("dovecot.conf"));
        let process = Process::start(&mut command, directory.path().join("log")).listening_on(port);
        Self { _process: process, _directory: directory, port, tls_port }
    }

    /// Runs IMAP commands as another mail program would, and returns all that the server said.
    pub fn run(&self, commands: &[&str]) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map(Result::unwrap);
        let mut said = String::new();
        for command in [&[format!("LOGIN {USER} {PASSWORD:?}").as_str()], commands].concat() {
            stream.write_all(format!("tag {command}\r\n").as_bytes()).unwrap();
            let end = lines.by_ref().inspect(|line| said.extend([line, "\n"])).find(|line| line.starts_with("tag "));
            assert!(end.is_some_and(|line| line.starts_with("tag OK")), "{said}");
        }
        said
    }
}
