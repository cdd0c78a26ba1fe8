//! Radicale: a CalDAV server, with one user and a calendar named Home.

use std::fs;

use tempfile::TempDir;

use super::{PASSWORD, Process, USER, free_ports, http, open_directory, program};

pub struct Radicale {
    _process: Process,
    directory: TempDir,
    pub port: u16,
}

impl Radicale {
    pub fn start() -> Self {
        let (directory, [port]) = (open_directory(), free_ports());
        fs::write(directory.path().join("passwords"), format!("{USER}:{PASSWORD}\n")).unwrap();
        let options = "--auth-type htpasswd --auth-htpasswd-filename passwords --auth-htpasswd-encryption plain \
                       --auth-delay 0 --storage-filesystem-folder data --server-hosts";
        let mut command = program("radicale", directory.path());
        command.args(["--config", ""]).args(options.split(' ')).arg(format!("127.0.0.1:{port}"));
        let process = Process::start(&mut command, directory.path().join("log")).listening_on(port);
        let server = Self { _process: process, directory, port };
        server.add_calendar("Home");
        server
    }

    pub fn add_calendar(&self, name: &str) {
        let body = format!(
            r#"<c:mkcalendar xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav">
               <set><prop><displayname>{name}</displayname></prop></set></c:mkcalendar>"#
        );
        self.send("MKCALENDAR", &format!("{name}/"), &body);
    }

    /// Stores a file in Home as another calendar program would.
    pub fn put(&self, name: &str, calendar: &str) {
        self.send("PUT", &format!("Home/{name}.ics"), calendar);
    }

    /// The files of a calendar, straight from the server's disk, unfolded and with plain line ends.
    pub fn files(&self, calendar: &str) -> Vec<String> {
        let directory = self.directory.path().join("data/collection-root").join(USER).join(calendar);
        let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
        let texts = paths.filter(|path| path.extension() == Some("ics".as_ref())).map(fs::read_to_string);
        let mut texts: Vec<_> = texts.map(|text| text.unwrap().replace("\r\n", "\n").replace("\n ", "")).collect();
        texts.sort();
        texts
    }

    fn send(&self, method: &str, path: &str, body: &str) {
        let (status, answer) = http(method, &format!("http://127.0.0.1:{}/{USER}/{path}", self.port), body);
        assert!(status < 300, "{status}: {}", anyy_text::decode(&answer));
    }
}
