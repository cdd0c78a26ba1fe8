//! An Anyy with one channel, named `chat`, and the fake platform at its other end.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use anyy_client::{Client, Item, Stream};
use anyy_config::Profile;
use anyy_protocol::EventKind;
use anyy_testkit::{Agent, wait_until};
use serde_json::{Value, json};

use crate::fakes::{Event, Fake, OWNER, Platform, RUNTIME, Sent, World};

pub struct Rig {
    agent: Agent,
    pub fake: Arc<Fake>,
    /// The ids of the posted messages that the test has looked at.
    seen: RefCell<HashSet<u64>>,
}

impl Deref for Rig {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}

impl Rig {
    /// The platform is there, and Anyy knows nothing of it.
    pub fn unconfigured(platform: Platform) -> Self {
        Self { agent: Agent::new(""), fake: Fake::start(platform), seen: RefCell::default() }
    }

    /// `setting` is one more line for the channel's block.
    pub fn unpaired(platform: Platform, setting: &str) -> Self {
        let rig = Self::unconfigured(platform);
        let secrets: String = platform.secrets().iter().map(|(name, value)| format!("{name}={value}\n")).collect();
        rig.write(rig.profile().join(".env"), secrets);
        rig.set_channel(setting);
        rig.start();
        rig
    }

    pub fn paired(platform: Platform) -> Self {
        Self::paired_with(platform, "")
    }

    pub fn paired_with(platform: Platform, setting: &str) -> Self {
        let rig = Self::unpaired(platform, setting);
        rig.pair(OWNER, "owner");
        rig
    }

    pub fn set_channel(&self, setting: &str) {
        let (platform, url) = (self.fake.platform, &self.fake.origin);
        let keys = match platform {
            Platform::Telegram => format!("token_env: TELEGRAM_BOT_TOKEN, base_url: '{url}'"),
            Platform::Slack => format!("token_env: SLACK_BOT_TOKEN, app_token_env: SLACK_APP_TOKEN, base_url: '{url}'"),
            Platform::Discord => format!("token_env: DISCORD_BOT_TOKEN, base_url: '{url}'"),
            Platform::Feishu => {
                format!("app_id: {}, secret_env: FEISHU_APP_SECRET, base_url: '{url}'", platform.secrets()[0].1)
            }
            Platform::Webhook => format!("secret_env: WEBHOOK_SECRET, listen: '127.0.0.1:0', url: '{url}'"),
        };
        // The fakes of Discord and Feishu set the pace of heartbeats themselves.
        let pace = if platform == Platform::Slack { "heartbeat_seconds: 1, " } else { "" };
        self.configure(&format!("channels:\n  chat: {{platform: {}, {keys}, {pace}{setting}}}\n", platform.name()));
    }

    /// Starts the gateway, and waits for its channel to connect unless the platform is down.
    pub fn start(&self) {
        let is_down = self.fake.world().down && self.fake.platform != Platform::Webhook;
        wait_until("the channel connects", || self.status()["state"] == "connected" || is_down);
        let target = self.status()["listening_at"].as_str().map(str::to_owned);
        self.fake.change(|world| world.target = target);
    }

    pub fn kill(&self) {
        // The port may go to another test's server.
        self.fake.change(|world| world.target = None);
        self.kill_gateway();
    }

    pub fn restart(&self) {
        self.kill();
        self.start();
    }

    /// The workspace of sessions in chats.
    pub fn workspace(&self) -> PathBuf {
        self.profile().join("workspace")
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.rpc("channels.list", json!({}))[0].take()
    }

    /// The content of a call by hand, whatever its status.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> String {
        self.agent.call(tool, arguments).content
    }

    /// Calls `notify_user`, and returns the id of the receipt.
    #[track_caller]
    pub fn notify(&self, text: &str) -> String {
        let end = self.agent.call("notify_user", json!({"text": text})).expect("success");
        end.metadata["receipt_id"].as_str().unwrap().to_owned()
    }

    pub fn code(&self, role: &str) -> String {
        self.rpc("channels.code", json!({"name": "chat", "role": role}))["code"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn pair(&self, person: u64, role: &str) {
        self.say_as(person, person, &self.code(role));
        assert!(self.next().text.starts_with("Paired"));
    }

    pub fn say(&self, text: &str) -> Event {
        self.say_as(OWNER, OWNER, text)
    }

    pub fn say_as(&self, from: u64, chat: u64, text: &str) -> Event {
        self.fake.change(|world| world.add(Event::new(from, chat, text)))
    }

    /// Writes as the owner, and returns the next message.
    #[track_caller]
    pub fn ask(&self, text: &str) -> Sent {
        self.say(text);
        self.next()
    }

    /// Taps the button whose label starts with `label`.
    #[track_caller]
    pub fn tap(&self, from: u64, message: &Sent, label: &str) {
        let button = message.buttons.iter().find(|(shown, _)| shown.starts_with(label));
        let tap = Some(button.unwrap_or_else(|| panic!("no button {label} on {message:?}")).1.clone());
        self.fake
            .change(|world| world.add(Event { tap, thread: message.thread, ..Event::new(from, message.chat, "") }));
    }

    /// The next message that the bot posts, once Anyy has recorded that. A kill then repeats nothing.
    #[track_caller]
    pub fn next(&self) -> Sent {
        let mut found = None;
        self.until("a message is posted", |world| {
            found = world.sent.iter().find(|sent| !self.seen.borrow().contains(&sent.id)).cloned();
            found.is_some()
        });
        let sent = found.unwrap();
        self.seen.borrow_mut().insert(sent.id);
        let unrecorded = |receipt: &Value| receipt["to"] != "terminal" && receipt["attempts"] == 0;
        self.wait("it is recorded", || {
            !self.rpc("notifications.list", json!({"status": "queued"})).as_array().unwrap().iter().any(unrecorded)
        });
        sent
    }

    /// The texts of the next messages, sorted, for those that can overtake each other.
    #[track_caller]
    pub fn texts(&self, count: usize) -> Vec<String> {
        let mut texts = Vec::new();
        for _ in 0..count {
            texts.push(self.next().text);
        }
        texts.sort();
        texts
    }

    /// The next messages, up to the one that ends with `last`.
    #[track_caller]
    pub fn up_to(&self, last: &str) -> Vec<Sent> {
        let mut all = vec![self.next()];
        while !all[all.len() - 1].text.ends_with(last) {
            all.push(self.next());
        }
        all
    }

    /// Like [`wait_until`], but a violation of the platform's rules ends the test at once.
    #[track_caller]
    pub fn wait(&self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_until(what, || {
            assert_eq!(self.fake.world().violations, [""; 0]);
            condition()
        });
    }

    #[track_caller]
    pub fn until(&self, what: &str, mut condition: impl FnMut(&World) -> bool) {
        self.wait(what, || condition(&self.fake.world()));
    }

    /// Waits for something to hold of the newest receipts.
    #[track_caller]
    pub fn until_receipt(&self, what: &str, condition: impl Fn(&Value) -> bool) {
        self.wait(what, || {
            self.rpc("notifications.list", json!({"limit": 2})).as_array().unwrap().iter().any(&condition)
        });
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.fake.change(|world| world.target = None);
        let world = self.fake.world();
        match std::thread::panicking() {
            true => {
                eprintln!("posted: {:#?}", world.sent.iter().rev().take(8).map(|sent| &sent.text).collect::<Vec<_>>())
            }
            false => assert_eq!(world.violations, [""; 0]),
        }
    }
}

/// A terminal that is open.
pub struct Watch {
    _client: Client,
    stream: Stream,
}

impl Watch {
    pub fn open(rig: &Rig) -> Self {
        let client = RUNTIME
            .block_on(Client::connect_running(&Profile::new(rig.profile(), None, None).unwrap()))
            .unwrap()
            .unwrap();
        Self { stream: client.stream("notifications.watch", json!({})).unwrap(), _client: client }
    }

    pub fn next(&mut self) -> String {
        let Item::Event(event) = RUNTIME.block_on(self.stream.next()) else { panic!("the watch ended") };
        let EventKind::Notification { text, .. } = event.kind else { panic!("{event:?} is no notice") };
        text
    }
}

pub fn png() -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}
