//! Strict fakes of the platforms' servers, on loopback.
//!
//! Each speaks its platform's wire format and keeps the same [`World`], so that one test runs on all of them.
//! Whatever the real service would refuse is refused, and recorded as a violation that fails the test.

mod discord;
mod feishu;
mod request;
mod slack;
mod telegram;
pub mod webhook;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{DefaultBodyLimit, RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use request::Request;
use tokio::sync::watch;

/// People and chats are numbers here. A person's direct chat has the person's number.
pub const OWNER: u64 = 101;
pub const FRIEND: u64 = 102;
pub const GROUP: u64 = 900;
/// The first page of an Ogg Opus file.
pub const OPUS: &[u8] =
    b"OggS\0\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x13OpusHead\x01\x01\0\0\x80\xbb\0\0\0\0\0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Platform {
    Telegram,
    Slack,
    Discord,
    Feishu,
    Webhook,
}

impl Platform {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The platform's id for a person.
    pub fn user_id(self, person: u64) -> String {
        match self {
            Self::Slack => format!("U{person}"),
            Self::Feishu => format!("ou_{person}"),
            _ => person.to_string(),
        }
    }

    /// The lines of `.env` that its fake accepts.
    pub fn secrets(self) -> Vec<(&'static str, &'static str)> {
        match self {
            Self::Telegram => vec![("TELEGRAM_BOT_TOKEN", telegram::TOKEN)],
            Self::Slack => vec![("SLACK_BOT_TOKEN", slack::BOT_TOKEN), ("SLACK_APP_TOKEN", slack::APP_TOKEN)],
            Self::Discord => vec![("DISCORD_BOT_TOKEN", discord::TOKEN)],
            Self::Feishu => vec![("FEISHU_APP_ID", feishu::APP_ID), ("FEISHU_APP_SECRET", feishu::APP_SECRET)],
            Self::Webhook => vec![("WEBHOOK_SECRET", webhook::SECRET)],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// What a person did.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// The platform's number for it, which a duplicate shares.
    pub id: u64,
    pub from: u64,
    pub chat: u64,
    /// The id of the message that opened the thread.
    pub thread: Option<u64>,
    pub text: String,
    pub mentions_bot: bool,
    pub file: Option<File>,
    /// The data of the button that was tapped.
    pub tap: Option<String>,
    /// Acknowledged, or given up on by the platform.
    pub settled: bool,
}

impl Event {
    pub fn new(from: u64, chat: u64, text: &str) -> Self {
        Self { from, chat, text: text.to_owned(), mentions_bot: from != chat, ..Self::default() }
    }

    fn is_direct(&self) -> bool {
        self.from == self.chat
    }
}

/// A message that the bot posted.
#[derive(Clone, Debug, Default)]
pub struct Sent {
    pub id: u64,
    pub chat: u64,
    pub thread: Option<u64>,
    pub text: String,
    /// The text of its code blocks.
    pub code: Vec<String>,
    pub has_markup: bool,
    /// Labels and data.
    pub buttons: Vec<(String, String)>,
    pub file: Option<File>,
    /// Whether the file was sent as a voice note.
    pub is_voice: bool,
    nonce: Option<String>,
}

/// What happens to one attempt to post.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    None,
    /// A rate limit of this many seconds.
    Limit(u64),
    BadGateway,
    /// It is posted, but the answer is lost.
    LostAnswer,
    BadMarkup,
    /// The bot may not write there.
    Blocked,
    /// The webhook's receiver is being deployed.
    NotFound,
}

#[derive(Default)]
pub struct World {
    pub events: Vec<Event>,
    pub sent: Vec<Sent>,
    /// What only the person who tapped was told.
    pub notices: Vec<String>,
    pub violations: Vec<String>,
    /// For the next attempts to post, in order.
    pub troubles: VecDeque<Trouble>,
    /// Every request gets a 502 page.
    pub down: bool,
    /// Another program polls with the same token.
    pub rival: bool,
    /// Discord's daily allowance of new sessions is used up.
    pub no_sessions_left: bool,
    /// How many connections have been opened.
    pub connections: u64,
    /// How many of them resumed a session.
    pub resumed: u64,
    /// Where the webhook's messages go.
    pub target: Option<String>,
    /// Connections up to this one have been cut.
    cut: u64,
    /// Connections up to this one stay open, and neither say nor answer anything.
    muted: u64,
    /// Sessions and tokens from before this epoch have expired.
    epoch: u64,
    paused: HashMap<u64, Instant>,
    uploads: Vec<File>,
    last_id: u64,
}

impl World {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add(&mut self, event: Event) -> Event {
        let event = Event { id: self.next_id(), ..event };
        self.events.push(event.clone());
        event
    }

    pub fn deliver_again(&mut self, event: &Event) {
        self.events.push(event.clone());
    }

    pub fn cut_connections(&mut self) {
        self.cut = self.connections;
    }

    pub fn mute_connections(&mut self) {
        self.muted = self.connections;
    }

    /// What hours of absence do: sessions and tokens expire.
    pub fn expire_sessions(&mut self) {
        self.epoch += 1;
    }

    /// The platform stops trying to deliver what has happened so far.
    pub fn give_up(&mut self) {
        self.events.iter_mut().for_each(|event| event.settled = true);
    }

    /// Posts `message`, or says why not. A nonce that has been seen gives the earlier message's id.
    fn post(&mut self, mut message: Sent) -> Result<u64, Trouble> {
        if self.paused.get(&message.chat).is_some_and(|until| Instant::now() < *until) {
            self.violations.push(format!("posted to {} during a rate limit", message.chat));
        }
        let trouble = self.troubles.pop_front().unwrap_or(Trouble::None);
        if let Trouble::Limit(seconds) = trouble {
            self.paused.insert(message.chat, Instant::now() + Duration::from_secs(seconds));
        }
        if !matches!(trouble, Trouble::None | Trouble::LostAnswer) {
            return Err(trouble);
        }
        let earlier = self.sent.iter().find(|sent| sent.nonce.is_some() && sent.nonce == message.nonce);
        let id = earlier.map(|sent| sent.id).unwrap_or_else(|| {
            message.id = self.next_id();
            self.sent.push(message);
            self.last_id
        });
        if trouble == Trouble::None { Ok(id) } else { Err(Trouble::BadGateway) }
    }

    fn remove_buttons(&mut self, id: u64) -> Checked<()> {
        self.sent.iter_mut().find(|sent| sent.id == id).ok_or("no such message to edit")?.buttons.clear();
        Ok(())
    }

    fn attachment(&self, event: u64) -> Checked<Response> {
        let file = self.events.iter().find(|known| known.id == event).and_then(|event| event.file.clone());
        Ok(file.ok_or("no such file")?.bytes.into_response())
    }

    /// What people wrote in a chat after a message, oldest first.
    fn history(&self, chat: u64, after: u64) -> Vec<Event> {
        let mut found = self.events.clone();
        found.retain(|event| event.chat == chat && event.id > after && event.tap.is_none());
        found.sort_by_key(|event| event.id);
        found.dedup_by_key(|event| event.id);
        found
    }
}

/// An error is a violation of the platform's rules.
type Checked<T> = Result<T, String>;

fn require(holds: bool, rule: &str) -> Checked<()> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

/// The number in an id such as `oc_101`.
fn number(id: &str, prefix: &str) -> Checked<u64> {
    id.strip_prefix(prefix).and_then(|number| number.parse().ok()).ok_or(format!("{id:?} is not a {prefix}… id"))
}

fn bad_gateway() -> Response {
    (StatusCode::BAD_GATEWAY, "<html>502 Bad Gateway</html>").into_response()
}

pub struct Fake {
    pub platform: Platform,
    /// Such as `http://127.0.0.1:4321`.
    pub origin: String,
    world: Mutex<World>,
    changed: watch::Sender<()>,
}

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

impl Fake {
    pub fn start(platform: Platform) -> Arc<Self> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let fake = Arc::new(Self { platform, origin, world: Mutex::default(), changed: watch::Sender::new(()) });
        let routes = Router::new().route("/socket/", get(upgrade)).fallback(answer);
        let routes = routes.layer(DefaultBodyLimit::disable()).with_state(fake.clone());
        RUNTIME.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(axum::serve::ListenerExt::tap_io(listener, |io| io.set_nodelay(true).unwrap()), routes).await
        });
        if platform == Platform::Webhook {
            RUNTIME.spawn(webhook::deliver(fake.clone()));
        }
        fake
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the world, and wakes whatever waits on it.
    pub fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.world());
        self.changed.send_replace(());
        result
    }

    fn socket_url(&self) -> String {
        format!("{}/socket", self.origin.replace("http", "ws"))
    }

    fn record<T>(&self, checked: Checked<T>) -> Option<T> {
        checked.map_err(|violation| self.world().violations.push(violation)).ok()
    }
}

async fn answer(State(fake): State<Arc<Fake>>, request: axum::extract::Request) -> Response {
    let Some(request) = Request::read(request).await.filter(|_| !fake.world().down) else { return bad_gateway() };
    let answer = match fake.platform {
        Platform::Telegram => telegram::answer(&fake, &request).await,
        Platform::Slack => slack::answer(&fake, &request),
        Platform::Discord => discord::answer(&fake, &request),
        Platform::Feishu => feishu::answer(&fake, &request),
        Platform::Webhook => webhook::answer(&fake, &request),
    };
    let answer = answer.map_err(|violation| format!("{} {}: {violation}", request.method, request.path));
    fake.record(answer).unwrap_or_else(|| StatusCode::BAD_REQUEST.into_response())
}

/// A platform's side of one WebSocket connection.
trait Conversation: Send {
    /// What to say now without being asked.
    fn news(&mut self, world: &mut World) -> Vec<Message>;

    fn reply(&mut self, world: &mut World, message: Message) -> Checked<Vec<Message>>;
}

async fn upgrade(State(fake): State<Arc<Fake>>, RawQuery(query): RawQuery, upgrade: WebSocketUpgrade) -> Response {
    let query = query.unwrap_or_default();
    let conversation = match fake.platform {
        _ if fake.world().down => return bad_gateway(),
        Platform::Slack => slack::connect(&fake, &query),
        Platform::Discord => discord::connect(&fake, &query),
        Platform::Feishu => feishu::connect(&query),
        _ => Err("this platform has no socket".into()),
    };
    let Some(conversation) = fake.record(conversation) else { return StatusCode::BAD_REQUEST.into_response() };
    upgrade.on_upgrade(async move |socket| converse(&fake, socket, conversation).await.unwrap_or_default())
}

async fn converse(fake: &Fake, mut socket: WebSocket, mut conversation: Box<dyn Conversation>) -> Option<()> {
    let mut changed = fake.changed.subscribe();
    let connection = fake.change(|world| {
        world.connections += 1;
        world.connections
    });
    let mut heard = None;
    loop {
        let said = {
            let mut world = fake.world();
            if world.down || connection <= world.cut {
                return None;
            }
            (connection > world.muted).then(|| {
                let replies = heard.take().map_or(Ok(Vec::new()), |message| conversation.reply(&mut world, message));
                replies.map(|replies| [replies, conversation.news(&mut world)].concat())
            })
        };
        // Reading would answer pings, so a muted connection is only held.
        let Some(said) = said else { return std::future::pending().await };
        for message in fake.record(said)? {
            socket.send(message).await.ok()?;
        }
        tokio::select! {
            message = socket.recv() => heard = Some(message?.ok()?),
            _ = changed.changed() => {}
        }
    }
}
