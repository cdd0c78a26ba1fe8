//! An X server without a monitor, and real windows on it.

use std::path::PathBuf;

use tempfile::TempDir;

use super::{Process, open_directory, program};
use anyy_testkit::wait_until;

pub struct Xvfb {
    _process: Process,
    directory: TempDir,
    /// The value for `DISPLAY`.
    pub display: String,
}

impl Xvfb {
    /// `size` is written as `800x600`.
    pub fn start(size: &str) -> Self {
        let directory = open_directory();
        let mut command = program("Xvfb", directory.path());
        command.args(["-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", &format!("{size}x24")]);
        let process = Process::start(&mut command, directory.path().join("log"));
        let number = || process.output().lines().find_map(|line| line.parse::<u32>().ok());
        wait_until("Xvfb names its display", || number().is_some());
        Self { display: format!(":{}", number().unwrap()), _process: process, directory }
    }

    /// A white window that prints the events that it receives. `geometry` is written as `400x300+10+10`.
    pub fn event_window(&self, title: &str, geometry: &str) -> Process {
        self.window(title, &["stdbuf", "-oL", "xev", "-bw", "0", "-name", title, "-geometry", geometry])
    }

    /// A terminal in the top left corner, and the file that gets the lines typed into it.
    pub fn terminal(&self, title: &str) -> (Process, PathBuf) {
        let file = self.directory.path().join("typed");
        let window =
            self.window(title, &["xterm", "-u8", "-T", title, "-geometry", "+0+0", "-e", "sh", "-c", "cat >typed"]);
        wait_until("the terminal reads", || file.exists());
        (window, file)
    }

    fn window(&self, title: &str, words: &[&str]) -> Process {
        let command = |name| {
            let mut command = program(name, self.directory.path());
            command.env("DISPLAY", &self.display);
            command
        };
        let process = Process::start(command(words[0]).args(&words[1..]), self.directory.path().join(title));
        wait_until("the window shows", || {
            anyy_text::decode(&command("xwininfo").args(["-name", title]).output().unwrap().stdout)
                .contains("IsViewable")
        });
        process
    }
}
