//! A model's day in a real project, counted in prompts. The owner answers "always in this workspace" where offered.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyy_testkit::{Step, assert_has};
use serde_json::{Value, json};

use crate::rig::{Shell, guarded};

const REPOSITORY: &str =
    "git init -q; git config user.name Tester; git config user.email t@example.com; git add -A; git commit -qm first";

/// The directory that holds the `bin` and `lib` of the toolchain that runs the tests.
pub fn toolchain() -> PathBuf {
    Path::new(&std::env::var_os("CARGO").unwrap()).ancestors().nth(2).unwrap().to_owned()
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command}))
}

/// Plays the calls, then a development server and a request to it. All must succeed. Returns the prompts.
fn day(shell: &Shell, mut calls: Vec<(&'static str, Value)>, server: &str) -> Vec<String> {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let fetch = format!("curl -s --retry 60 --retry-connrefused --retry-delay 1 http://127.0.0.1:{port}/");
    calls.extend([
        bash("git diff --stat"),
        bash("git add -A && git commit -m 'Greet louder'"),
        bash("git log --oneline"),
        ("bash", json!({"command": format!("{server} {port}"), "background": true, "access": "network"})),
        ("bash", json!({"command": fetch, "access": "network"})),
        bash("git status --short"),
    ]);
    let count = calls.len();
    shell.model().play(calls.into_iter().map(|(tool, arguments)| Step::call(tool, arguments)));
    shell.model().play([Step::text("done")]);

    let (mut ran, mut prompts) = (shell.run(&["work"]), Vec::new());
    while ran.code == 3 {
        let request = shell.approvals().remove(0);
        prompts.push(request["plan"]["summary"].as_str().unwrap().to_owned());
        ran = shell.approve(if request["grant"].is_string() { &["--workspace"] } else { &[] });
        assert!(ran.statuses().iter().all(|status| status != "error"), "{:#?}", ran.results());
    }
    ran.expect(0);
    let results = shell.model().last_request().tool_results();
    assert_eq!(results.len(), count);
    assert_has(&results[count - 2], &["HELLO"]);
    assert_eq!(shell.directly("git log --oneline | wc -l; git status --short"), "2\n");
    eprintln!("{count} calls, {} prompts: {prompts:?}", prompts.len());
    prompts
}

#[test]
#[ignore = "needs git and curl"]
fn a_day_in_a_rust_project_costs_at_most_three_prompts() {
    let shell = guarded!("");
    shell.set_env("PATH", &format!("{}/bin:/usr/bin:/bin", toolchain().display()));
    shell.write("Cargo.toml", "[package]\nname = \"greeter\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    shell.write("src/lib.rs", "pub fn greeting() -> &'static str { \"hello\" }\n");
    shell.write(
        "src/main.rs",
        r#"use std::io::{Read, Write};
        fn main() {
            let address = format!("127.0.0.1:{}", std::env::args().nth(1).unwrap());
            for mut client in std::net::TcpListener::bind(address).unwrap().incoming().flatten() {
                let _ = client.read(&mut [0; 999]);
                write!(client, "HTTP/1.0 200 OK\r\n\r\n{}", greeter::greeting()).unwrap();
            }
        }"#,
    );
    shell.directly(&format!("echo target > .gitignore; cargo generate-lockfile; {REPOSITORY}"));
    let calls = vec![
        bash("ls -R; cat Cargo.toml"),
        bash("git log --oneline; git status"),
        bash("grep -rn greeting src"),
        bash("cargo --version; cargo tree"),
        bash("cargo build"),
        ("patch", json!({"path": "src/lib.rs", "old_string": "hello", "new_string": "HELLO"})),
        bash("mkdir tests; echo '#[test] fn loud() { assert_eq!(greeter::greeting(), \"HELLO\"); }' > tests/loud.rs"),
        bash("cargo test"),
        bash("sed -i '1i //! Greets.' src/lib.rs && cargo check 2>&1 | tail -n 3"),
    ];
    assert!(day(&shell, calls, "cargo run --").len() <= 3);
}

#[test]
#[ignore = "needs git, curl and python3"]
fn a_day_in_a_python_project_costs_at_most_three_prompts() {
    let shell = guarded!("");
    shell.write("greeter/__init__.py", "def greeting():\n    return 'hello'\n");
    shell.write(
        "serve.py",
        "import sys, greeter\nfrom wsgiref.simple_server import make_server\n\n\
         def app(request, start):\n    start('200 OK', [])\n    return [greeter.greeting().encode()]\n\n\
         make_server('127.0.0.1', int(sys.argv[1]), app).serve_forever()\n",
    );
    shell.directly(&format!("printf '.venv\\n__pycache__\\ndist\\n' > .gitignore; {REPOSITORY}"));
    let test = "import unittest, greeter\n\nclass Loud(unittest.TestCase):\n    \
                def test(self):\n        self.assertEqual(greeter.greeting(), 'HELLO')\n";
    let calls = vec![
        bash("find . -name '*.py' | xargs wc -l"),
        bash("git log --oneline; git status"),
        bash("python3 -c 'import greeter; print(greeter.greeting())'"),
        bash("python3 -m venv --without-pip .venv"),
        bash("sed -i s/hello/HELLO/ greeter/__init__.py"),
        ("write_file", json!({"path": "test_loud.py", "content": test})),
        bash(".venv/bin/python -m unittest"),
        bash("python3 -m compileall -q greeter && mkdir dist && python3 -m zipfile -c dist/greeter.zip greeter"),
    ];
    assert!(day(&shell, calls, ".venv/bin/python serve.py").len() <= 3);
}
