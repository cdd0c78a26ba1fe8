//! A terminal window with `anyy` running in it.

use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use anyy_testkit::{Agent, wait_until};
use pty_process::Size;
use pty_process::blocking::{Command, Pty};

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
pub const UP: &str = "\x1b[A";
/// So tall that nothing scrolls out of sight.
const ROWS: u16 = 300;

pub struct Window {
    pty: Arc<Pty>,
    emulator: Arc<Mutex<vt100::Parser>>,
    reader: JoinHandle<()>,
    child: Child,
}

impl Window {
    /// The chat, once it takes keys.
    pub fn chat(agent: &Agent) -> Self {
        let window = Self::open(agent, &[], 100);
        window.sees("scripted");
        window
    }

    pub fn open(agent: &Agent, args: &[&str], columns: u16) -> Self {
        let (pty, device) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(ROWS, columns)).unwrap();
        let plain = agent.command(args);
        let environment = plain.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let command = Command::new(Agent::binary()).args(args).env_clear().envs(environment).env("TERM", "xterm");
        let child = command.current_dir(agent.workspace()).spawn(device).unwrap();
        let (pty, emulator) = (Arc::new(pty), Arc::new(Mutex::new(vt100::Parser::new(ROWS, columns, 0))));
        let (source, sink) = (pty.clone(), emulator.clone());
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = (&*source).read(&mut buffer) {
                sink.lock().unwrap().process(&buffer[..count]);
            }
        });
        Self { pty, emulator, reader, child }
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn enter(&self, text: &str) -> &Self {
        self.press(text).press("\r")
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    pub fn screen(&self) -> vt100::Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    pub fn text(&self) -> String {
        self.emulator.lock().unwrap().screen().contents()
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> &Self {
        wait_until(&format!("the window shows {text:?}"), || self.text().contains(text));
        self
    }

    /// Waits until the status line says that nothing is under way.
    #[track_caller]
    pub fn rests(&self) -> &Self {
        let is_idle = |status: &str| status.contains(" · ~") && !status.contains("Ctrl-C stops");
        wait_until("the chat is at rest", || self.text().lines().last().is_some_and(is_idle));
        self
    }

    /// The cell where `text` first stands. What is before it in its row must be one column a character.
    #[track_caller]
    pub fn cell(&self, text: &str) -> vt100::Cell {
        let screen = self.screen();
        let find = |(row, line): (u16, String)| Some((row, line.split_once(text)?.0.chars().count() as u16));
        let (row, column) = (0..).zip(screen.rows(0, screen.size().1)).find_map(find).unwrap();
        screen.cell(row, column).unwrap().clone()
    }

    /// The exit code, once all output has been drawn.
    pub fn exit_code(&mut self) -> i32 {
        wait_until("the program has left", || self.reader.is_finished());
        self.child.wait().unwrap().code().unwrap()
    }

    /// Whether the terminal is as a shell expects to find it.
    pub fn is_restored(&self) -> bool {
        use rustix::termios::{LocalModes, tcgetattr};
        let modes = tcgetattr(&*self.pty).unwrap().local_modes;
        modes.contains(LocalModes::ICANON | LocalModes::ECHO) && !self.screen().bracketed_paste()
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The window:\n{}", self.text());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
