//! An MCP server whose behaviour a test scripts.
//!
//! It reads its spec from a directory at every request, and logs there what it receives. Over stdio it is this test
//! binary, started again.

mod http;
mod stdio;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::http::Listening;

/// A tool that is marked read-only, and repeats its name and arguments.
pub fn reader(name: &str) -> Value {
    let mut tool = writer(name);
    tool["annotations"] = json!({"readOnlyHint": true});
    tool
}

pub fn writer(name: &str) -> Value {
    let schema =
        json!({"type": "object", "properties": {"text": {"type": "string", "description": "What to work on"}}});
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": schema})
}

/// The tool with another behaviour: see [`Script::call`].
pub fn doing(mut tool: Value, does: Value) -> Value {
    tool["does"] = does;
    tool
}

/// A test's hold on one server.
pub struct Fake {
    directory: TempDir,
    pub command: Vec<String>,
}

impl Fake {
    pub fn new(spec: Value) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let fake = Self { command: stdio::command(directory.path()), directory };
        fake.set(spec);
        fake
    }

    pub fn set(&self, spec: Value) {
        let [next, current] = ["next.json", "spec.json"].map(|name| self.directory.path().join(name));
        fs::write(&next, spec.to_string()).and_then(|()| fs::rename(next, current)).unwrap();
    }

    /// Its entry in `mcp.servers`.
    pub fn entry(&self, include: &[&str]) -> Value {
        json!({"command": self.command[0], "args": self.command[1..], "include": include})
    }

    /// The arguments of the `anyy mcp add` that adds it.
    pub fn add<'a>(&'a self, id: &'a str, options: &[&'a str]) -> Vec<&'a str> {
        [&["mcp", "add", id], options, &["--"]]
            .concat()
            .into_iter()
            .chain(self.command.iter().map(String::as_str))
            .collect()
    }

    pub fn log(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.directory.path().join("log.jsonl")).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn received(&self, method: &str) -> Vec<Value> {
        self.log().into_iter().filter(|entry| entry["method"] == method).collect()
    }

    /// An entry for each process, with its id under `started`.
    pub fn starts(&self) -> Vec<Value> {
        self.log().into_iter().filter(|entry| entry["started"].is_u64()).collect()
    }
}

/// The server itself, whatever its transport.
struct Script {
    directory: PathBuf,
    /// Waits for the client's answer to a question.
    asking: Mutex<Option<mpsc::Sender<Value>>>,
}

fn text(content: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": content.to_string()}]})
}

impl Script {
    fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), asking: Mutex::default() }
    }

    fn spec(&self) -> Value {
        serde_json::from_slice(&fs::read(self.directory.join("spec.json")).unwrap()).unwrap()
    }

    fn log(&self, entry: &Value) {
        let mut file = fs::File::options().create(true).append(true).open(self.directory.join("log.jsonl")).unwrap();
        file.write_all(format!("{entry}\n").as_bytes()).unwrap();
    }

    fn handle(&self, message: &Value, send: &dyn Fn(Value)) {
        let send = |mut body: Value| {
            body["jsonrpc"] = "2.0".into();
            send(body);
        };
        let (id, params, modern) = (&message["id"], &message["params"], self.spec()["modern"] == true);
        let capabilities = json!({"tools": {"listChanged": true}});
        let mut result = match message["method"].as_str() {
            None => return self.asking.lock().unwrap().take().unwrap().send(message["result"].clone()).unwrap(),
            _ if id.is_null() => return,
            Some("initialize") if !modern => {
                while self.spec()["stall"] == true {
                    std::thread::sleep(Duration::from_millis(50));
                }
                let info = json!({"name": "fake", "version": "1"});
                json!({"protocolVersion": params["protocolVersion"], "capabilities": capabilities, "serverInfo": info})
            }
            Some("server/discover") if modern => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private"})
            }
            Some("tools/list") => self.list(params),
            Some("tools/call") => self.call(params, &send),
            Some("ping") => json!({}),
            _ => return send(json!({"id": id, "error": {"code": -32601, "message": "Method not found"}})),
        };
        if modern && result["resultType"].is_null() {
            result["resultType"] = "complete".into();
        }
        send(json!({"id": id, "result": result}));
    }

    fn list(&self, params: &Value) -> Value {
        let spec = self.spec();
        let mut tools = spec["tools"].as_array().unwrap().clone();
        tools.iter_mut().for_each(|tool| drop(tool.as_object_mut().unwrap().remove("does")));
        if spec["endless_cursor"] == true {
            return json!({"tools": tools, "nextCursor": "again"});
        }
        let start = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
        match spec["page_size"].as_u64().map(|size| start + size as usize).filter(|end| *end < tools.len()) {
            Some(end) => json!({"tools": tools[start..end], "nextCursor": end.to_string()}),
            None => json!({"tools": tools[start..]}),
        }
    }

    /// Does what the tool's `does` says.
    fn call(&self, params: &Value, send: &dyn Fn(Value)) -> Value {
        let spec = self.spec();
        let does =
            &spec["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == params["name"]).unwrap()["does"];
        let (token, total) = (&params["_meta"]["progressToken"], does["progress"].as_u64().unwrap_or(0));
        for step in 1..=total {
            let update = json!({"progressToken": token, "progress": step, "total": total, "message": "working"});
            send(json!({"method": "notifications/progress", "params": update}));
        }
        std::thread::sleep(Duration::from_millis(does["pause_ms"].as_u64().unwrap_or(0)));
        if does["announce"] == true {
            send(json!({"method": "notifications/tools/list_changed"}));
        }
        if does["exit"] == true {
            eprintln!("out of cheese");
            std::process::exit(7);
        }
        if does["environment"] == true {
            return text(std::env::vars().map(|(name, value)| format!("{name}={value}\n")).collect::<String>());
        }
        let mut question = json!({"method": "elicitation/create", "params": does["ask"]});
        match (does["ask"].is_object(), spec["modern"] == true) {
            (true, true) if params["requestState"] == "asked" => text(&params["inputResponses"]["form"]),
            (true, true) => {
                json!({"resultType": "input_required", "inputRequests": {"form": question}, "requestState": "asked"})
            }
            (true, false) => {
                let (asking, answer) = mpsc::channel();
                (*self.asking.lock().unwrap(), question["id"]) = (Some(asking), "question".into());
                send(question);
                text(answer.recv().unwrap())
            }
            _ if does["result"].is_object() => does["result"].clone(),
            _ => text(format_args!("{} got {}", params["name"].as_str().unwrap(), params["arguments"])),
        }
    }
}
