//! Starting, resuming and switching conversations.

use std::time::Instant;

use anyhow::{Result, ensure};
use anyy_protocol::{Approval, SessionChoice, Status};
use anyy_text::one_line;
use serde_json::{Value, json};

use super::Chat;
use super::events::{items, text};
use super::link::Purpose;
use crate::line::{BOLD, CYAN, DIM, PLAIN, indent, line};
use crate::table::glossary;
use crate::view::tool_title;

/// How many messages are shown again when a conversation is resumed.
const RECAP_MESSAGES: usize = 20;
const LISTED_SESSIONS: usize = 15;

impl Chat {
    /// Opens the session that the command line chose.
    pub(super) async fn open(&mut self) -> Result<()> {
        self.link.watch(None).await?;
        if self.view.screen.is_live() {
            self.link.watch_notices()?;
        }
        if self.session.resume || self.session.session_id.is_some() {
            return self.enter_session(self.session.clone()).await;
        }
        self.look_around().await
    }

    /// Asks, without waiting, for what the status line and completion need.
    async fn look_around(&mut self) -> Result<()> {
        self.link.start(Purpose::Model, "models.current", self.model_query(self.session.model.as_deref())).await?;
        self.link.start(Purpose::Tools, "tools.list", json!({ "session_id": self.session.session_id })).await?;
        self.link.start(Purpose::Skills, "skills.list", json!({ "workspace": self.session.workspace })).await
    }

    fn model_query(&self, name: Option<&str>) -> Value {
        json!({ "name": name, "env": anyy_client::environment() })
    }

    /// The session for a request. It is created now if this is its first.
    pub(super) async fn started_session(&mut self) -> Result<SessionChoice> {
        if self.session.session_id.is_none() {
            self.adopt(self.session.clone()).await?;
        }
        Ok(SessionChoice { session_id: self.session.session_id.clone(), ..SessionChoice::default() })
    }

    async fn adopt(&mut self, choice: SessionChoice) -> Result<Value> {
        let session: Value = self.link.call("sessions.create", choice).await?;
        let field = |name: &str| session[name].as_str().map(str::to_owned);
        self.session = SessionChoice {
            session_id: field("id"),
            workspace: field("workspace").map(Into::into),
            model: field("model"),
            host: field("host"),
            resume: false,
            ..self.session.clone()
        };
        self.link.watch(field("id")).await?;
        Ok(session)
    }

    /// Forgets the session's state here. Its turn, if it has one, goes on in the gateway.
    fn leave_session(&mut self) {
        self.view.abandon();
        self.waiting.clear();
        self.queued.clear();
        (self.working, self.in_turn, self.context, self.answer_at) = (None, false, None, None);
    }

    pub(super) async fn new_session(&mut self) -> Result<()> {
        ensure!(self.working.is_none(), "A turn is under way. Ctrl-C stops it.");
        self.leave_session();
        self.session.session_id = None;
        self.link.watch(None).await?;
        self.view.say(DIM, "This is a new conversation.");
        self.look_around().await
    }

    pub(super) async fn resume(&mut self, choice: &str) -> Result<()> {
        if choice.is_empty() {
            return self.list_sessions().await;
        }
        ensure!(self.working.is_none(), "A turn is under way. Ctrl-C stops it.");
        let listed = choice.parse::<usize>().ok().and_then(|number| self.listed.get(number.checked_sub(1)?));
        let session_id = Some(listed.map_or(choice, String::as_str).to_owned());
        self.enter_session(SessionChoice { session_id, ..SessionChoice::default() }).await
    }

    async fn list_sessions(&mut self) -> Result<()> {
        let page: Value = self.link.call("sessions.list", json!({ "limit": LISTED_SESSIONS })).await?;
        let sessions = items(&page["items"]);
        ensure!(!sessions.is_empty(), "There is no earlier conversation.");
        self.listed = sessions.iter().map(|session| text(&session["id"]).to_owned()).collect();
        let entry = |(session, number): (&Value, usize)| {
            let time =
                jiff::Timestamp::from_millisecond(session["updated_at"].as_i64().unwrap_or(0)).unwrap_or_default();
            let time = time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%b %d %H:%M").to_string();
            let title = Some(text(&session["title"])).filter(|title| !title.is_empty()).unwrap_or("(no messages)");
            let place = super::footer::home_relative(text(&session["workspace"]).as_ref());
            let state =
                Some(text(&session["state"])).filter(|state| *state != "idle").map(|state| format!(", {state}"));
            let about = line(PLAIN, &one_line(title, 60)).with(DIM, &format!("  {place}{}", state.unwrap_or_default()));
            (line(CYAN, &format!("{number:>2}")).with(DIM, &format!("  {time}")), about)
        };
        self.view.block(glossary(&sessions.iter().zip(1..).map(entry).collect::<Vec<_>>(), self.view.width()));
        self.view.say(DIM, "/resume NUMBER goes back to one. `anyy sessions search` finds older ones.");
        Ok(())
    }

    async fn enter_session(&mut self, choice: SessionChoice) -> Result<()> {
        let id = self.adopt(choice).await?["id"].take();
        self.leave_session();
        // A pipe gets only what its own lines bring about.
        if self.view.screen.is_live() {
            let page: Value = self.link.call("sessions.messages", json!({ "id": id, "limit": RECAP_MESSAGES })).await?;
            self.recap(&page);
            let session: Value = self.link.call("sessions.get", json!({ "id": id })).await?;
            self.in_turn = session["state"] == "running";
            self.working = self.in_turn.then(Instant::now);
        }
        let pending: Vec<Approval> = self.link.call("approvals.list", json!({ "session_id": id })).await?;
        pending.into_iter().for_each(|approval| self.ask(approval));
        self.look_around().await
    }

    fn recap(&mut self, page: &Value) {
        if page["has_older"] == true {
            self.view.say(DIM, "`anyy sessions export` has the earlier messages.");
        }
        let messages = items(&page["items"]);
        for message in messages {
            let said = text(&message["text"]);
            match text(&message["role"]) {
                "user" => self.view.user_message(said),
                "assistant" if !said.trim().is_empty() => self.view.markdown(said),
                _ => {}
            }
            for call in items(&message["calls"]) {
                let result = messages.iter().find(|result| result["call_id"] == call["id"]);
                let status = result.and_then(|result| text(&result["meta"]["status"]).parse().ok());
                let arguments = serde_json::from_str(text(&call["arguments"])).unwrap_or_default();
                self.view.tool_line(
                    status.unwrap_or(Status::NeedsApproval),
                    tool_title(text(&call["name"]), &arguments),
                    "",
                );
            }
        }
    }

    /// `/model` lists what the provider offers, and `/model NAME` switches to one.
    pub(super) async fn choose_model(&mut self, name: &str) -> Result<()> {
        if name.is_empty() {
            let offered: Vec<String> = self.link.call("models.list", self.model_query(None)).await?;
            self.view.block([line(PLAIN, "Now using ").with(BOLD, &self.model)]);
            self.view.screen.print(line(CYAN, &offered.join("  ")).wrap(self.view.width(), &indent(2), &indent(2)));
            self.view.say(
                DIM,
                "/model NAME switches this conversation, /model default goes back, and `anyy setup` changes provider.",
            );
            return Ok(());
        }
        let name = Some(name).filter(|name| *name != "default");
        let model: Value = self.link.call("models.current", self.model_query(name)).await?;
        if self.session.session_id.is_some() {
            let choice =
                SessionChoice { model: Some(name.unwrap_or_default().to_owned()), ..self.started_session().await? };
            self.link.call::<Value>("sessions.create", choice).await?;
        }
        (self.session.model, self.model, self.context) =
            (name.map(str::to_owned), text(&model["model"]).to_owned(), None);
        self.view.say(DIM, &format!("Now using {}.", self.model));
        Ok(())
    }
}
