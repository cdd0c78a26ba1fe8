//! The scripted server as a process.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyy_testkit::{Ran, assert_has};
use serde_json::{Value, json};

use super::{Fake, Script};

/// Marks the argument that names the directory. To the test runner it is a filter that matches nothing.
const MARK: &str = "serve=";

pub fn command(directory: &Path) -> Vec<String> {
    let (program, test) = (std::env::current_exe().unwrap(), "fake::stdio::this_binary_can_be_a_server");
    [program.to_str().unwrap(), "--exact", test, "--nocapture", &format!("{MARK}{}", directory.display())]
        .map(Into::into)
        .into()
}

#[test]
fn this_binary_can_be_a_server() {
    if let Some(directory) = std::env::args().find_map(|argument| argument.strip_prefix(MARK).map(str::to_owned)) {
        serve(Script::new(directory.as_ref()));
    }
    let fake = Fake::new(json!({"crash": "as scripted"}));
    let mut server = Command::new(&fake.command[0]);
    let server = server.args(&fake.command[1..]).stdout(Stdio::null()).stderr(Stdio::piped());
    assert_has(&Ran::finish(server.spawn().unwrap()).expect(1).stderr, &["as scripted"]);
    assert_eq!(fake.starts().len(), 1);
}

fn serve(script: Script) -> ! {
    let (spec, script) = (script.spec(), Arc::new(script));
    let stubborn = spec["grandchild"] == true;
    let grandchild = stubborn.then(|| Command::new("sleep").arg("600").process_group(0).spawn().unwrap());
    script.log(&json!({"started": std::process::id(), "grandchild": grandchild.as_ref().map(|child| child.id())}));
    if let Some(last_words) = spec["crash"].as_str() {
        eprintln!("{last_words}");
        std::process::exit(1);
    }
    // The test runner may have left a line open.
    print!("\n{}", spec["banner"].as_str().unwrap_or_default());
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let (script, message) = (script.clone(), serde_json::from_str::<Value>(&line).unwrap());
        script.log(&message);
        std::thread::spawn(move || script.handle(&message, &|reply| println!("{reply}")));
    }
    // With a grandchild, the end of its input does not make it leave.
    grandchild.map(|mut child| child.wait());
    std::process::exit(0)
}
