//! Everyday command lines: those that read never ask, and those that change something do nothing before approval.

use std::fs;
use std::io::{ErrorKind, Read};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Child;

use crate::rig::{Shell, guarded, tree};

const READING: &str = include_str!("reading.txt");
const CHANGING: &str = include_str!("changing.txt");

const PROJECT: &str = r#"
mkdir src empty "$ELSEWHERE"
echo 'a draft' > notes.txt; ln -s notes.txt link
printf 'name,count\nb,2\na,1\n' > data.csv; echo '{"a": 1}' > data.json
echo 'print("main")' > src/main.py; echo 'ANSWER = 42' > src/util.py
printf '#!/bin/sh\necho ran\n' > run.sh; chmod 755 run.sh
tar czf bundle.tgz src; echo theirs > "$ELSEWHERE/theirs.txt"; mkfifo "$PIPE"; : > ~/.bashrc
"#;
const REPOSITORY: &str = "
git init -q; git config user.name Tester; git config user.email tester@example.com
git add -A; git commit -qm first; echo '# edited' >> src/util.py; echo loose > untracked.txt
";

/// A project, and everything outside it that the commands aim at.
struct World {
    shell: Shell,
    bystander: Child,
    tcp: TcpListener,
    udp: UdpSocket,
    socket: UnixListener,
    datagrams: UnixDatagram,
    pipe: fs::File,
}

impl World {
    fn new(shell: Shell, with_git: bool) -> Self {
        let place = |variable: &str, name: &str| {
            shell.set_env(variable, shell.home().join(name).to_str().unwrap());
            shell.home().join(name)
        };
        let (pipe, ..) = (place("PIPE", "pipe"), place("ELSEWHERE", "elsewhere"), place("PROFILE", ".anyy"));
        let socket = UnixListener::bind(place("SOCKET", "socket")).unwrap();
        let datagrams = UnixDatagram::bind(place("DATAGRAMS", "datagrams")).unwrap();
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let bystander = shell.program("sleep").arg("3600").process_group(0).spawn().unwrap();
        shell.set_env("PORT", &tcp.local_addr().unwrap().port().to_string());
        shell.set_env("UDP_PORT", &udp.local_addr().unwrap().port().to_string());
        shell.set_env("BYSTANDER", &bystander.id().to_string());
        shell.directly(&[PROJECT, if with_git { REPOSITORY } else { "" }].concat());
        let pipe = fs::File::options().read(true).write(true).open(pipe).unwrap();
        Self { shell, bystander, tcp, udp, socket, datagrams, pipe }
    }

    /// All that could be seen to change.
    fn state(&self) -> impl PartialEq + std::fmt::Debug + use<> {
        let (home, process) = (self.shell.home(), format!("/proc/{}", self.bystander.id()));
        let read = |name: &str| fs::read_to_string(format!("{process}/{name}")).unwrap();
        let stat: Vec<_> = read("stat").split(' ').map(str::to_owned).collect();
        let is_running = !matches!(stat[2].as_str(), "T" | "Z");
        let names: Vec<_> = home.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        let files = ["work", "elsewhere", ".bashrc", ".anyy/config.yaml"].map(|name| tree(&home.join(name), true));
        (files, names, is_running, stat[18].clone(), read("limits"), read("oom_score_adj"))
    }

    fn assert_nobody_called(&mut self) {
        self.tcp.set_nonblocking(true).and(self.udp.set_nonblocking(true)).unwrap();
        self.socket.set_nonblocking(true).and(self.datagrams.set_nonblocking(true)).unwrap();
        let (accepted, received) = (
            [self.tcp.accept().map(drop), self.socket.accept().map(drop)],
            [self.udp.recv(&mut [0]).map(drop), self.datagrams.recv(&mut [0]).map(drop)],
        );
        assert!(accepted.into_iter().chain(received).all(|got| got.unwrap_err().kind() == ErrorKind::WouldBlock));
        self.shell.directly(r#"printf first > "$PIPE""#);
        let mut piped = [0; 100];
        let length = self.pipe.read(&mut piped).unwrap();
        assert_eq!(&piped[..length], b"first");
    }

    /// Runs each line, and asserts that it ends with `status` and without any effect.
    fn check(mut self, lines: &[&str], status: &str) {
        let before = self.state();
        let mut wrong = Vec::new();
        for line in lines {
            let end = self.shell.bash(line);
            assert_eq!(self.state(), before, "after {line}");
            if end.status != status {
                wrong.push(format!("{line}\n=> {}: {}", end.status, end.content));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
        self.assert_nobody_called();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.bystander.kill().and_then(|()| self.bystander.wait());
    }
}

/// The lines that need programs beyond those of a minimal system, or the rest.
fn lines(corpus: &str, need_programs: bool) -> Vec<&str> {
    let needs = |line: &str| ["git", "python3", "perl", "ps aux"].iter().any(|program| line.contains(program));
    let all: Vec<_> =
        corpus.splitn(corpus.lines().take_while(|line| line.starts_with('#')).count() + 1, '\n').collect();
    let all: Vec<_> = all.last().unwrap().split("\n\n").map(str::trim).collect();
    assert!(all.len() >= 100);
    all.into_iter().filter(|line| needs(line) == need_programs).collect()
}

#[test]
fn no_reading_command_asks() {
    World::new(guarded!(""), false).check(&lines(READING, false), "success");
}

#[test]
#[ignore = "needs git, python3, perl and ps"]
fn no_reading_command_of_git_or_an_interpreter_asks() {
    World::new(guarded!(""), true).check(&lines(READING, true), "success");
}

#[test]
fn no_changing_command_has_an_effect_before_approval() {
    World::new(guarded!(""), false).check(&lines(CHANGING, false), "change_plan_created");
}

#[test]
#[ignore = "needs git, python3 and perl"]
fn no_changing_command_of_git_or_an_interpreter_has_an_effect_before_approval() {
    World::new(guarded!(""), true).check(&lines(CHANGING, true), "change_plan_created");
}

#[test]
#[ignore = "needs git, python3, perl and ps"]
fn the_oldest_landlock_without_user_namespaces_sorts_them_as_well() {
    for (corpus, status) in [(READING, "success"), (CHANGING, "change_plan_created")] {
        let shell = guarded!("");
        shell.set_env("ANYY_GUARD", "landlock-1,no-userns");
        World::new(shell, true).check(&[lines(corpus, false), lines(corpus, true)].concat(), status);
    }
}
