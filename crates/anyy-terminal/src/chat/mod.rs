//! The chat: one loop over the keyboard and the gateway's events.
//!
//! It prints only what the gateway reports of the session, its own messages included, so a conversation that also goes
//! on in the dashboard reads the same here.

mod answering;
mod catalog;
mod commands;
mod completion;
mod events;
mod footer;
mod history;
mod input;
mod keys;
mod link;
mod sessions;

use std::collections::VecDeque;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use anyy_client::{Client, Stream};
use anyy_config::Profile;
use anyy_protocol::{Approval, SessionChoice, TurnRequest, TurnStatus};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep_until;

use self::completion::Vocabulary;
use self::history::History;
use self::input::{Input, Typed};
use self::link::{Link, News, Purpose};
use crate::editor::Editor;
use crate::follow::exit_code;
use crate::line::{BOLD, DIM, RED, indent, line};
use crate::screen::Screen;
use crate::view::View;

/// The shortest time between two frames of streaming text.
const FRAME: Duration = Duration::from_millis(25);
const SPINNER_FRAME: Duration = Duration::from_millis(100);

struct Chat {
    link: Link,
    view: View,
    editor: Editor,
    history: History,
    vocabulary: Vocabulary,
    /// Has no `session_id` until the first message, so that just looking leaves no empty session behind.
    session: SessionChoice,
    /// Ends with the turn, as `anyy run` does.
    single_turn: bool,
    /// Since when the gateway has been working for this chat.
    working: Option<Instant>,
    /// Otherwise that work is a call by hand.
    in_turn: bool,
    last_status: TurnStatus,
    /// Messages that were sent, and that the turn has not taken in yet.
    queued: Vec<String>,
    attachments: Vec<String>,
    /// The first one's card has been printed.
    waiting: VecDeque<Approval>,
    card_shown: Instant,
    /// When a draft that is just an answer's key becomes that answer.
    answer_at: Option<Instant>,
    model: String,
    /// Tokens used, and the size of the window.
    context: Option<(u64, u64)>,
    /// The ids of the sessions that `/resume` last listed.
    listed: Vec<String>,
    /// Stands in for the status line until the next key.
    hint: Option<String>,
    done: bool,
}

/// Runs the chat until the user leaves. On a pipe, each line of stdin is one message or command.
pub async fn chat(profile: &Profile, session: SessionChoice) -> Result<ExitCode> {
    let link = Link::new(Client::connect(profile).await?, Some(profile.clone()));
    let mut chat = Chat::new(link, session)?;
    if chat.view.screen.is_live() {
        chat.history = History::load(profile.dir().join("chat_history"));
        let title =
            line(BOLD, concat!("Anyy ", env!("CARGO_PKG_VERSION"))).with(DIM, "  /help lists commands and keys");
        chat.view.block(title.wrap(chat.view.width(), &indent(0), &indent(0)));
    }
    chat.open().await?;
    chat.run().await
}

/// Shows one turn as the chat would, with its approvals. `turn` is the request that streams it.
pub async fn attend(client: Client, turn: Stream) -> Result<ExitCode> {
    let mut chat = Chat::new(Link::following(client, turn), SessionChoice::default())?;
    (chat.single_turn, chat.working) = (true, Some(Instant::now()));
    chat.run().await
}

impl Chat {
    fn new(link: Link, session: SessionChoice) -> Result<Self> {
        Ok(Self {
            link,
            view: View::new(Screen::open()?),
            editor: Editor::default(),
            history: History::default(),
            vocabulary: Vocabulary::default(),
            session,
            single_turn: false,
            working: None,
            in_turn: false,
            last_status: TurnStatus::Completed,
            queued: Vec::new(),
            attachments: Vec::new(),
            waiting: VecDeque::new(),
            card_shown: Instant::now(),
            answer_at: None,
            model: String::new(),
            context: None,
            listed: Vec::new(),
            hint: None,
            done: false,
        })
    }

    async fn run(mut self) -> Result<ExitCode> {
        let is_live = self.view.screen.is_live();
        let mut input = Input::open(is_live);
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let mut draw_at = Some(Instant::now());
        while !self.done {
            if draw_at.is_some_and(|at| at <= Instant::now()) {
                self.draw()?;
                draw_at = self.working.filter(|_| is_live).map(|_| Instant::now() + SPINNER_FRAME);
            }
            let (mut delay, reads) = (Duration::ZERO, is_live || (self.working.is_none() && self.link.is_idle()));
            let outcome = tokio::select! {
                typed = input.next(), if reads => {
                    // Text that arrives in a burst, as an unbracketed paste does, is drawn once.
                    delay = Duration::from_millis(1);
                    self.typed(typed?).await
                }
                news = self.link.next() => {
                    if is_live && matches!(&news, News::Event(event) if event.kind.is_progress()) {
                        delay = FRAME;
                    }
                    self.hear(news).await
                }
                () = at(self.answer_at) => self.answer_draft().await.map(drop),
                () = at(draw_at) => continue,
                _ = interrupt.recv() => {
                    self.done = self.working.is_none();
                    self.stop().await.map(drop)
                }
                _ = terminate.recv() => return Ok(ExitCode::FAILURE),
            };
            match outcome {
                Err(error) if self.single_turn && self.done => return Err(error),
                Err(error) => self.fail(&error),
                Ok(()) => {}
            }
            draw_at = draw_at.into_iter().chain([Instant::now() + delay]).min();
        }
        self.farewell();
        Ok(if is_live && !self.single_turn { ExitCode::SUCCESS } else { exit_code(self.last_status) })
    }

    async fn typed(&mut self, typed: Typed) -> Result<()> {
        match typed {
            Typed::Key(key) => return self.press(key).await,
            Typed::Line(text) => return self.submit(text).await,
            Typed::Paste(text) => {
                self.answer_at = None;
                self.editor.insert(&text);
            }
            Typed::Resize => self.view.screen.measure(),
            Typed::End => self.done = true,
        }
        Ok(())
    }

    /// Starts a turn, or steers the one under way.
    async fn send(&mut self, text: String) -> Result<()> {
        let request = TurnRequest {
            session: self.started_session().await?,
            text: text.clone(),
            attachments: self.attachments.clone(),
            attended: self.view.screen.is_live(),
            env: Some(anyy_client::environment()),
            ..TurnRequest::default()
        };
        self.link.call::<Value>("turn.send", request).await?;
        self.attachments.clear();
        self.queued.push(text);
        self.working.get_or_insert_with(Instant::now);
        Ok(())
    }

    /// Makes a request whose work shows as events of the session.
    async fn start(&mut self, method: &str, params: impl serde::Serialize) -> Result<()> {
        self.link.start(Purpose::Work, method, params).await?;
        self.working.get_or_insert_with(Instant::now);
        Ok(())
    }

    /// Whether there was anything to stop.
    async fn stop(&mut self) -> Result<bool> {
        let Some(session_id) = self.session.session_id.clone().filter(|_| !self.done) else { return Ok(false) };
        let outcome: Value = self.link.call("turn.stop", serde_json::json!({ "session_id": session_id })).await?;
        Ok(outcome["stopped"] == true)
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.last_status = TurnStatus::Failed;
        self.view.say(RED, &format!("{error:#}"));
    }

    fn farewell(&mut self) {
        self.view.abandon();
        if let Some(approval) = self.waiting.front() {
            self.last_status = TurnStatus::Waiting;
            let verb = if approval.question.is_some() { "answer" } else { "approve" };
            self.view.say(DIM, &format!("Still waiting for you: anyy approvals {verb} {}", approval.id));
        } else if let Some(id) =
            self.session.session_id.as_ref().filter(|_| self.view.screen.is_live() && !self.single_turn)
        {
            let state = if self.working.is_some() { "The turn goes on. " } else { "" };
            self.view.say(DIM, &format!("{state}To come back: anyy --session {id}"));
        }
    }
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}
