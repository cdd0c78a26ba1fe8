//! Looking at what an import left.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyy_config::{Config, Profile};
use anyy_testkit::Agent;
use anyy_testkit::model::Request;
use rusqlite::Connection;
use serde_json::{Value, json};

pub const KEY: &str = "sk-model-key-0123456789";
pub const TOKEN: &str = "mcp-token-0123456789";

/// Someone who has not set Anyy up.
pub fn newcomer() -> Agent {
    let agent = Agent::new("");
    fs::remove_file(agent.profile().join("config.yaml")).unwrap();
    agent
}

pub fn config(agent: &Agent) -> Config {
    Config::load(&Profile::new(agent.profile(), None, None).unwrap()).unwrap()
}

/// One field of each item of a listing, sorted.
pub fn listed(agent: &Agent, method: &str, field: &str) -> Vec<String> {
    let mut texts: Vec<_> = items(agent, method).iter().map(|item| item[field].as_str().unwrap().to_owned()).collect();
    texts.sort();
    texts
}

pub fn items(agent: &Agent, method: &str) -> Vec<Value> {
    serde_json::from_value(agent.rpc(method, json!({}))["items"].take()).unwrap()
}

/// Each job as `name | schedule | zone | state | text`.
pub fn jobs(agent: &Agent) -> Vec<String> {
    let line = |job: &Value| {
        ["name", "schedule", "timezone", "state", "text"].map(|key| job[key].as_str().unwrap()).join(" | ")
    };
    items(agent, "automations.list").iter().map(line).collect()
}

/// Goes on with the conversation of this title, and returns what the model got. It refuses a malformed history.
#[track_caller]
pub fn resume(agent: &Agent, title: &str) -> Request {
    let sessions = items(agent, "sessions.list");
    let session = sessions.iter().find(|session| session["title"] == title).unwrap_or_else(|| panic!("{sessions:#?}"));
    agent.run(&["--session", session["id"].as_str().unwrap(), "Go on"]).expect(0);
    agent.model().last_request()
}

/// Every file under a folder.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => files.extend(contents(&entry.path())),
            kind if kind.is_file() => files.extend([(entry.path(), fs::read(entry.path()).unwrap())]),
            _ => {}
        }
    }
    files
}

/// The files of Anyy's profile that hold `secret`, the database and the vault included.
pub fn holders(agent: &Agent, secret: &str) -> Vec<String> {
    let holds = |bytes: &[u8]| bytes.windows(secret.len()).any(|window| window == secret.as_bytes());
    let files = contents(&agent.profile()).into_iter().filter(|(_, bytes)| holds(bytes));
    files.map(|(path, _)| path.strip_prefix(agent.profile()).unwrap().display().to_string()).collect()
}

/// A database whose rows stay in its write-ahead log while it is open, as those of a running agent do.
pub fn database(path: &Path, schema: &str) -> Connection {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let db = Connection::open(path).unwrap();
    db.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {schema}")).unwrap();
    db
}

pub fn skill(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n---\n{body}\n")
}
