//! The browser toolset, in a real Chromium on pages that the test serves.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::*;

const QUIET: [&str; 6] = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
const FORM: &str = r#"<meta charset="utf-8"><title>Order</title><h1>Order</h1><form action="/done">
<label>Name <input name="name"></label> <label>Size <select name="size"><option>S<option>L</select></label>
<label><input type="checkbox" name="gift"> Gift</label> <button>Send</button></form>
<a href="/help" target="_blank">Help</a> <button onclick="out.textContent = 'Said ' + confirm('Sure?')">Ask</button>
<p id="out"></p>"#;

/// A site on loopback that records the paths it is asked for.
struct Site {
    host: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// `/` is the form. `/go?URL` redirects, `/embed?URL` has a picture from there, and any other path is echoed.
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { host: listener.local_addr().unwrap().to_string(), asked: Arc::default() };
        let asked = site.asked.clone();
        std::thread::spawn(move || {
            for (mut stream, asked) in listener.incoming().flatten().map(|stream| (stream, asked.clone())) {
                std::thread::spawn(move || {
                    let head: Vec<_> = BufReader::new(&stream)
                        .lines()
                        .map_while(Result::ok)
                        .take_while(|line| !line.is_empty())
                        .collect();
                    let path = head.first()?.split(' ').nth(1)?;
                    asked.lock().unwrap().push(path.to_owned());
                    let (status, body) = match path.split_once('?').unwrap_or((path, "")) {
                        ("/", _) => ("200 OK".to_owned(), FORM.to_owned()),
                        ("/go", url) => (format!("302 Found\r\nlocation: {url}"), String::new()),
                        ("/embed", url) => ("200 OK".to_owned(), format!("<p>A picture</p><img src='{url}'>")),
                        _ => ("200 OK".to_owned(), format!("<p>You asked for {path}</p>")),
                    };
                    write!(stream, "HTTP/1.1 {status}\r\ncontent-type: text/html\r\nconnection: close\r\n\r\n{body}")
                        .ok()
                });
            }
        });
        site
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }
}

/// A profile whose browser can reach `site` and nothing else.
fn fenced(site: &Site) -> Agent {
    let agent = agent();
    agent.set(&["web"], json!({"allow_private_hosts": [site.host], "hosts": {"other.test": ["127.0.0.1"]}}));
    agent.set(&["browser"], json!({"args": QUIET, "allowed_hosts": ["127.0.0.1"]}));
    agent
}

fn set_up(site: &Site) -> Agent {
    let agent = fenced(site);
    agent.ok(&["browser", "setup", "--backend", &npm_program("playwright-mcp")]);
    agent
}

/// Calls in one session, as a model makes them.
fn step(agent: &Agent, tool: &str, arguments: Value) -> ToolEnd {
    agent.model().play([Step::call(&format!("browser_{tool}"), arguments)]);
    agent.cli(&["run", "--continue", "--json", "Go on at 127.0.0.1"]).last_result()
}

fn approved(agent: &Agent, tool: &str, arguments: Value) -> String {
    assert_eq!(step(agent, tool, arguments).status, "needs_approval");
    agent.approve(&[]).last_result().content
}

fn reference(outline: &str, element: &str) -> String {
    let line =
        outline.lines().find(|line| line.contains(element)).unwrap_or_else(|| panic!("no {element} in {outline}"));
    line.split(['[', ']']).nth(1).unwrap().to_owned()
}

#[test]
fn without_setup_the_toolset_gives_nothing_and_says_why() {
    let agent = agent();
    agent.turn(&["--toolsets", "browser"]);
    assert!(agent.model().last_request().tool_names().is_empty());
    let end = agent.cli(&["call", "browser_snapshot", "--toolsets", "browser", "--json"]).last_result();
    assert!(end.content.contains("anyy browser setup"), "{end:?}");
    assert!(agent.fails(&["browser", "setup", "--executable", "/no/chrome"], 2).contains("/no/chrome"));
}

#[test]
#[ignore = "needs Chromium and @playwright/mcp"]
fn setup_pins_the_back_end_and_activates_only_anyys_own_tools() {
    let agent = fenced(&Site::start());
    // Stands in for npx, so that nothing is downloaded.
    let npx = format!("[ \"$*\" = '--yes @playwright/mcp@0.0.88' ] && exec {}", npm_program("playwright-mcp"));
    agent.script("npx", &npx);
    assert!(agent.ok(&["browser", "setup"]).contains("The browser is ready"));
    assert!(agent.default_toolsets().ends_with("tts browser"));
    agent.turn(&[]);
    let offered = agent.model().last_request().tool_names();
    assert_eq!(offered.iter().filter(|name| name.starts_with("browser_")).count(), 9);
    assert!(agent.offered_mcp_tools().is_empty());
    agent.turn(&["--toolsets", "mcp-browser"]);
    assert!(agent.offered_mcp_tools().contains(&"mcp_browser_browser_console_messages".to_owned()));
    assert!(!agent.model().last_request().contains("browser_run_code"));

    let pid = agent.health("browser")["pid"].as_u64().unwrap();
    agent.ok(&["browser", "disable"]);
    assert!(agent.default_toolsets().ends_with("tts"));
    wait_until("the back end ends", || !is_running(pid));
}

#[test]
#[ignore = "needs Chromium and @playwright/mcp"]
fn a_form_is_filled_in_and_sent() {
    let site = Site::start();
    let agent = set_up(&site);
    let page = step(&agent, "navigate", json!({"url": site.url("/")})).content;
    assert!(page.len() < 600, "{page}");
    let at = |element| reference(&page, element);

    let typed = approved(&agent, "type", json!({"ref": at("textbox \"Name\""), "text": "Ada 李"}));
    assert!(typed.contains("Ada 李") && !typed.contains("Send"), "only the change is shown: {typed}");
    approved(&agent, "select", json!({"ref": at("combobox"), "values": ["L"]}));
    assert_eq!(step(&agent, "click", json!({"ref": at("checkbox")})).status, "needs_approval");
    assert!(agent.ok(&["approvals", "show"]).contains("Element: checkbox \"Gift\""));
    agent.ok(&["approvals", "approve", "--session"]);

    assert!(step(&agent, "click", json!({"ref": at("\"Ask\"")})).content.contains("Sure?"));
    assert!(approved(&agent, "press", json!({"key": "Escape"})).contains("Said false"));
    assert_eq!(step(&agent, "click", json!({"ref": "e999"})).status, "invalid");
    assert_eq!(step(&agent, "scroll", json!({"pixels": 300})).status, "success");
    assert_eq!(step(&agent, "screenshot", json!({})).status, "success");
    assert_eq!(agent.model().last_request().images().len(), 1);

    let sent = step(&agent, "click", json!({"ref": at("\"Send\"")})).content;
    let query = "/done?name=Ada+%E6%9D%8E&size=L&gift=on";
    assert!(sent.contains(&format!("You asked for {query}")), "{sent}");
    assert_eq!(site.asked.lock().unwrap().iter().filter(|path| *path == query).count(), 1);

    let page = step(&agent, "navigate", json!({"url": "back"})).content;
    step(&agent, "click", json!({"ref": reference(&page, "link \"Help\"")}));
    wait_until("the tab opens", || step(&agent, "tabs", json!({"action": "list"})).content.contains("/help"));
    assert!(step(&agent, "tabs", json!({"action": "select", "index": 1})).content.contains("You asked for /help"));
    assert!(!approved(&agent, "tabs", json!({"action": "close"})).contains("/help"));
}

#[test]
#[ignore = "needs Chromium and @playwright/mcp"]
fn the_address_rules_cover_redirects_and_a_pages_own_requests() {
    let (site, private) = (Site::start(), Site::start());
    let agent = set_up(&site);
    let open = |url: String| agent.call("browser_navigate", json!({ "url": url }));
    assert_eq!(open(private.url("/")).status, "unauthorized");
    for path in ["/go", "/embed"] {
        let said = open(site.url(&format!("{path}?{}", private.url("/secret")))).content;
        assert!(said.contains("web.allow_private_hosts"), "{path}: {said}");
    }
    assert!(open(private.url("/").replace("127.0.0.1", "other.test")).content.contains("browser.allowed_hosts"));
    assert!(private.asked.lock().unwrap().is_empty());
    assert_eq!(open(format!("file://{}", agent.profile().join("config.yaml").display())).status, "invalid");
}

#[test]
#[ignore = "needs Chromium and @playwright/mcp"]
fn an_approval_is_for_the_page_that_was_shown() {
    let site = Site::start();
    let agent = set_up(&site);
    let page = step(&agent, "navigate", json!({"url": site.url("/")})).content;
    assert_eq!(step(&agent, "click", json!({"ref": reference(&page, "\"Send\"")})).status, "needs_approval");
    agent.call("browser_navigate", json!({"url": site.url("/?another")}));
    assert!(agent.approve(&[]).last_result().content.contains("nothing was done"));
    assert!(!site.asked.lock().unwrap().iter().any(|path| path.starts_with("/done")));

    agent.model().play([
        Step::call("browser_snapshot", json!({})),
        Step::call("browser_navigate", json!({"url": site.url("/?leak")})),
    ]);
    agent.fails(&["run", "What does the page say?"], 3);
}

#[test]
#[ignore = "needs Chromium and @playwright/mcp"]
fn a_dead_browsers_lock_is_cleared_and_a_failure_is_told_in_chromiums_words() {
    let site = Site::start();
    let agent = set_up(&site);
    let profile = agent.profile().join("browser/profile");
    let lock = std::fs::read_link(profile.join("SingletonLock")).unwrap();
    let chromium = lock.to_string_lossy().rsplit('-').next().unwrap().parse().unwrap();
    assert!(is_running(chromium));
    agent.ok(&["gateway", "stop"]);
    wait_until("Chromium ends with the gateway", || !is_running(chromium));

    let _ = std::fs::remove_file(profile.join("SingletonLock"));
    std::os::unix::fs::symlink("another-container-1", profile.join("SingletonLock")).unwrap();
    assert_eq!(agent.call("browser_navigate", json!({"url": site.url("/")})).status, "success");

    let broken = agent.script("broken-chromium", "echo 'libnss3.so is missing' >&2; exit 127");
    let said =
        agent.fails(&["browser", "setup", "--backend", &npm_program("playwright-mcp"), "--executable", &broken], 1);
    assert!(said.contains("libnss3.so is missing"), "{said}");
}

#[test]
#[ignore = "needs Chromium and @playwright/mcp"]
fn after_a_page_a_composed_address_needs_the_owner() {
    let site = Site::start();
    let agent = set_up(&site);
    let navigate = |url: String| Step::call("browser_navigate", json!({ "url": url }));
    let first = site.url("/");
    agent.model().play([navigate(first), navigate(site.url("/composed?secret=1"))]);
    assert_eq!(agent.run(&["look around"]).expect(3).statuses(), ["success", "needs_approval"]);
    assert!(!site.asked.lock().unwrap().iter().any(|path| path.contains("composed")));
}
