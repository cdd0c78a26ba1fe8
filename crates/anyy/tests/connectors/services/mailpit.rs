//! mailpit: an SMTP server whose mail can be read back.

use serde_json::Value;
use tempfile::TempDir;

use super::{Certificate, PASSWORD, Process, USER, free_ports, http, open_directory, program};

pub struct Mailpit {
    _process: Process,
    _directory: TempDir,
    pub port: u16,
    api_port: u16,
}

impl Mailpit {
    /// Takes a login without encryption.
    pub fn start() -> Self {
        Self::with_options(&["--smtp-auth-allow-insecure"])
    }

    /// Insists on `mode`: `tls` or `starttls`.
    pub fn encrypted(mode: &str, certificate: &Certificate) -> Self {
        let (cert, key) = (certificate.file("cert.pem"), certificate.file("key.pem"));
        Self::with_options(&[&format!("--smtp-require-{mode}"), "--smtp-tls-cert", &cert, "--smtp-tls-key", &key])
    }

    fn with_options(options: &[&str]) -> Self {
        let (directory, [port, api_port]) = (open_directory(), free_ports());
        std::fs::write(directory.path().join("passwords"), format!("{USER}:{PASSWORD}\n")).unwrap();
        let mut command = program("mailpit", directory.path());
        command.args(["--disable-version-check", "--smtp-disable-rdns", "--database", "mail.db"]);
        command.args(["--smtp-auth-file", "passwords", "--smtp-allowed-recipients", "@example.com$"]).args(options);
        command.arg(format!("--smtp=127.0.0.1:{port}")).arg(format!("--listen=127.0.0.1:{api_port}"));
        let process = Process::start(&mut command, directory.path().join("log"));
        Self { _process: process.listening_on(port).listening_on(api_port), _directory: directory, port, api_port }
    }

    pub fn count(&self) -> u64 {
        self.json("messages")["total"].as_u64().unwrap()
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.get(path)).unwrap()
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        http("GET", &format!("http://127.0.0.1:{}/api/v1/{path}", self.api_port), "").1
    }
}
