//! Headless Chromium, driven over the DevTools protocol with real clicks and keys.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use anyy_testkit::{Agent, wait_until};
use serde_json::{Value, json};

/// Chromium wants its pipe on descriptors 3 and 4.
const LAUNCH: &str = r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#;
const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-first-run",
    "--window-size=1280,900",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// The last visible element that matches a selector and holds a text. An open dialog hides the rest.
const FIND: &str = "((selector, text) => [...(document.querySelector('dialog') ?? document).querySelectorAll(selector)]
    .findLast((e) => e.checkVisibility() && `${e.innerText} ${e.ariaLabel}`.includes(text)))";

pub struct Browser {
    pipe: RefCell<Pipe>,
    session: Value,
    /// Such as `http://127.0.0.1:7420`.
    pub origin: String,
}

struct Pipe {
    process: Child,
    output: BufReader<ChildStdout>,
    last_id: u32,
    events: Vec<Value>,
}

impl Browser {
    /// Not signed in, on an empty page.
    pub fn start(agent: &Agent) -> Self {
        let mut command = agent.program("sh");
        command
            .args(["-c", LAUNCH, "sh"])
            .args(FLAGS)
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", agent.root().join("chromium").display()));
        let mut process = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let pipe = RefCell::new(Pipe { process, output, last_id: 0, events: Vec::new() });
        let mut browser = Self { pipe, session: Value::Null, origin: format!("http://{}", agent.gateway().0) };
        let target = browser.send("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = browser.send("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Runtime", "Log", "Network"] {
            browser.send(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    /// On the page that the link from `anyy dashboard` opens.
    pub fn signed_in(agent: &Agent) -> Self {
        let browser = Self::start(agent);
        browser.send("Page.navigate", json!({ "url": agent.ok(&["dashboard", "--no-open"]).trim() }));
        browser.see("h1", "What shall we do?");
        browser
    }

    /// The command's result, or null if it failed.
    pub fn send(&self, method: &str, params: Value) -> Value {
        let pipe = &mut *self.pipe.borrow_mut();
        pipe.last_id += 1;
        let mut command = json!({ "id": pipe.last_id, "method": method, "params": params });
        if !self.session.is_null() {
            command["sessionId"] = self.session.clone();
        }
        pipe.process.stdin.as_ref().unwrap().write_all(format!("{command}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            pipe.output.read_until(0, &mut bytes).unwrap();
            let mut message: Value = serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium left")).unwrap();
            if message["id"] == pipe.last_id {
                return message["result"].take();
            }
            pipe.events.push(message);
        }
    }

    /// The value of a JavaScript expression, or null while the page is being replaced.
    pub fn eval(&self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        self.send("Runtime.evaluate", params)["result"]["value"].take()
    }

    /// Loads `/dashboard/PAGE`.
    pub fn open(&self, page: &str) -> &Self {
        self.send("Page.navigate", json!({ "url": format!("{}/dashboard/{page}", self.origin) }));
        self
    }

    fn find(selector: &str, text: &str) -> String {
        format!("{FIND}({}, {})", json!(selector), json!(text))
    }

    pub fn shows(&self, selector: &str, text: &str) -> bool {
        self.eval(&format!("Boolean({})", Self::find(selector, text))) == true
    }

    #[track_caller]
    pub fn see(&self, selector: &str, text: &str) -> &Self {
        wait_until(&format!("{selector} shows {text:?}"), || self.shows(selector, text));
        self
    }

    #[track_caller]
    pub fn see_no(&self, selector: &str, text: &str) -> &Self {
        wait_until(&format!("no {selector} shows {text:?}"), || !self.shows(selector, text));
        self
    }

    /// Clicks the middle of an element, once it is there, at rest, and nothing covers it.
    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) -> &Self {
        let aim = format!(
            "(async (e) => {{
                e.scrollIntoView({{ block: 'center' }});
                const box = e.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
                await new Promise((resolve) => setTimeout(resolve, 200));
                return e.contains(document.elementFromPoint(x, y)) && [x, y];
            }})({})",
            Self::find(selector, text)
        );
        let mut point = Value::Null;
        wait_until(&format!("{selector} with {text:?} can be clicked"), || {
            point = self.eval(&aim);
            point.is_array()
        });
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1 });
            self.send("Input.dispatchMouseEvent", event);
        }
        self
    }

    /// Replaces the text in a box.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) -> &Self {
        self.click(selector, "").eval("document.activeElement.select()");
        self.type_text(text)
    }

    pub fn type_text(&self, text: &str) -> &Self {
        self.send("Input.insertText", json!({ "text": text }));
        self
    }

    pub fn press(&self, key: &str) -> &Self {
        let (code, text) = match key {
            "Enter" => (13, "\r"),
            "Tab" => (9, ""),
            "Escape" => (27, ""),
            _ => (0, key),
        };
        for kind in ["keyDown", "keyUp"] {
            self.send(
                "Input.dispatchKeyEvent",
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text }),
            );
        }
        self
    }

    /// Asserts that no script failed, the security policy had nothing to refuse, and nothing was asked of another site.
    #[track_caller]
    pub fn assert_clean(&self) {
        self.eval("0");
        for event in &self.pipe.borrow().events {
            let params = &event["params"];
            let is_fault = match event["method"].as_str().unwrap_or_default() {
                "Runtime.exceptionThrown" => true,
                "Log.entryAdded" => params["entry"]["level"] == "error",
                "Network.requestWillBeSent" => {
                    let url = params["request"]["url"].as_str().unwrap();
                    !url.trim_start_matches("blob:").starts_with(&self.origin) && !url.starts_with("data:")
                }
                _ => false,
            };
            assert!(!is_fault, "{event:#}");
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() && self.pipe.get_mut().process.try_wait().is_ok_and(|ended| ended.is_none()) {
            eprintln!("The page:\n{}", self.eval("document.body.innerText").as_str().unwrap_or_default());
        }
        // Waiting closes the pipe, and at that Chromium leaves with its helpers.
        let _ = self.pipe.get_mut().process.wait();
    }
}
