//! `anyy mcp serve`, as another agent uses it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::*;

struct Other {
    server: Child,
    replies: BufReader<ChildStdout>,
}

fn hello() -> Value {
    let capabilities = json!({"elicitation": {}, "sampling": {}});
    json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": {"name": "other", "version": "1"}})
}

impl Other {
    fn connect(agent: &Agent, options: &[&str]) -> Self {
        let mut command = agent.command(&[&["mcp", "serve"], options].concat());
        let mut server = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut other = Self { replies: BufReader::new(server.stdout.take().unwrap()), server };
        assert_eq!(other.request("initialize", hello())["result"]["serverInfo"]["name"], "anyy");
        other.send(json!({"method": "notifications/initialized"}));
        other
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn next(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The next reply. A request from the server would fail this, since the caller is never asked anything.
    fn reply(&mut self) -> Value {
        let reply = std::iter::repeat_with(|| self.next()).find(|message| message.get("id").is_some()).unwrap();
        assert!(reply.get("method").is_none(), "{reply}");
        reply
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": "now", "method": method, "params": params}));
        self.reply()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))
    }

    fn begin_write(&mut self, id: u64, path: &str) {
        let arguments = json!({"path": path, "content": "new\n", "approved": true});
        let params = json!({"name": "write_file", "arguments": arguments, "_meta": {"progressToken": id}});
        self.send(json!({"id": id, "method": "tools/call", "params": params}));
        let progress = self.next();
        assert!(progress["params"]["message"].as_str().is_some_and(|text| text.contains("owner")), "{progress}");
    }

    fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }
}

impl Drop for Other {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait();
    }
}

fn text(reply: &Value) -> &str {
    reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"))
}

#[test]
fn only_the_named_toolsets_are_offered_or_callable() {
    let agent = agent();
    std::fs::write(agent.workspace().join("a.txt"), "hello").unwrap();
    let mut other = Other::connect(&agent, &["--toolsets", "file"]);
    let mut marks: Vec<_> =
        other.tools().iter().map(|tool| format!("{} {}", tool["name"], tool["annotations"]["readOnlyHint"])).collect();
    marks.sort();
    assert_eq!(marks, [r#""patch" false"#, r#""read_file" true"#, r#""search_files" true"#, r#""write_file" false"#]);
    assert!(text(&other.call("read_file", json!({"path": "a.txt"}))).contains("hello"));
    for refused in [other.call("bash", json!({"command": "true"})), other.call("read_file", json!({}))] {
        assert_eq!(refused["result"]["isError"], true, "{refused}");
    }
    assert!(Other::connect(&agent, &[]).tools().iter().any(|tool| tool["name"] == "bash"));
    assert!(agent.fails(&["mcp", "serve", "--toolsets", "fiel"], 2).contains("fiel"));
}

#[test]
fn a_change_waits_for_the_owner_and_can_be_undone() {
    let agent = agent();
    let (mut other, file) = (Other::connect(&agent, &["--toolsets", "file"]), agent.workspace().join("new.txt"));
    other.begin_write(1, "new.txt");
    assert_eq!(agent.pending()["label"], "an MCP client");
    assert_eq!(other.call("read_file", json!({"path": "new.txt"}))["result"]["isError"], true, "other calls go on");

    agent.ok(&["approvals", "approve"]);
    assert_eq!(other.reply()["result"]["isError"], false);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "new\n");
    assert!(agent.ok(&["audit", "list", "--json"]).contains("write_file"));
    agent.ok(&["undo"]);
    assert!(!file.exists());

    other.begin_write(2, "new.txt");
    agent.deny(&["--reason", "not that one"]);
    assert!(text(&other.reply()).contains("not that one") && !file.exists());
}

#[test]
fn cancelling_or_leaving_withdraws_a_request() {
    let agent = agent();
    let mut other = Other::connect(&agent, &["--toolsets", "file"]);
    other.begin_write(1, "one.txt");
    other.begin_write(2, "two.txt");
    other.send(json!({"method": "notifications/cancelled", "params": {"requestId": 1}}));
    wait_until("the first is withdrawn", || agent.approvals().len() == 1);
    assert!(agent.pending().to_string().contains("two.txt"));
    drop(other);
    wait_until("the second is withdrawn", || agent.approvals().is_empty());
}

#[test]
fn a_proxy_passes_names_progress_images_and_cancellation_and_outlasts_the_gateway() {
    let image = json!({"type": "image", "mimeType": "image/png", "data": PNG});
    let (agent, fake) = with_server(json!({"tools": [
        doing(reader("Get Map"), json!({"result": {"content": [image]}})),
        doing(reader("slow"), json!({"pause_ms": 600_000, "progress": 1})),
    ]}));
    let mut other = Other::connect(&agent, &["--proxy", "s"]);
    assert_eq!(other.tools().iter().map(|tool| tool["name"].clone()).collect::<Vec<_>>(), ["Get Map", "slow"]);
    other.send(json!({"id": 1, "method": "tools/call", "params": {"name": "slow", "_meta": {"progressToken": "p"}}}));
    assert_eq!(other.next()["params"]["message"], "1/1 working");
    other.send(json!({"method": "notifications/cancelled", "params": {"requestId": 1}}));
    wait_until("the server is told", || !fake.received("notifications/cancelled").is_empty());

    agent.ok(&["gateway", "stop"]);
    assert_eq!(other.call("Get Map", json!({}))["result"]["content"][1], image);
}

#[tokio::test]
async fn http_needs_the_token_and_refuses_web_pages() {
    let agent = agent();
    let (_server, url) = agent.serve_http(&["--toolsets", "file"]);
    let (base, token) = url.rsplit_once('/').unwrap();
    let status = async |url: &str, header: (&str, &str)| {
        let request = anyy_net::client().post(url).header("accept", "application/json, text/event-stream");
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello()});
        request.header(header.0, header.1).json(&body).send().await.unwrap().status().as_u16()
    };
    assert_eq!(status(&url, ("x", "y")).await, 200);
    assert_eq!(status(base, ("authorization", &format!("Bearer {token}"))).await, 200);
    assert_eq!(status(base, ("authorization", "Bearer wrong")).await, 401);
    assert_eq!(status(&format!("{base}/wrong"), ("x", "y")).await, 401);
    assert_eq!(status(&url, ("origin", "http://page.test")).await, 403);
}

#[test]
fn calls_at_once_each_get_their_own_progress_and_cancelling_one_spares_the_other() {
    let slow = |name, progress: u32| doing(reader(name), json!({"progress": progress, "pause_ms": 600_000}));
    let (agent, fake) = with_server(json!({"tools": [slow("a", 1), slow("b", 2), reader("quick")]}));
    let mut other = Other::connect(&agent, &["--proxy", "s"]);
    for (name, messages) in [("a", &["1/1 working"][..]), ("b", &["1/2 working", "2/2 working"])] {
        other.send(
            json!({"id": name, "method": "tools/call", "params": {"name": name, "_meta": {"progressToken": name}}}),
        );
        for message in messages {
            let update = &other.next()["params"];
            assert_eq!([&update["progressToken"], &update["message"]], [name, *message]);
        }
    }
    other.send(json!({"method": "notifications/cancelled", "params": {"requestId": "b"}}));
    wait_until("the server is told", || !fake.received("notifications/cancelled").is_empty());
    assert_eq!(text(&other.call("quick", json!({}))), "quick got {}");
    let [cancelled] = &fake.received("notifications/cancelled")[..] else { panic!("only one was cancelled") };
    assert_eq!(cancelled["params"]["requestId"], fake.received("tools/call")[1]["id"]);
}
