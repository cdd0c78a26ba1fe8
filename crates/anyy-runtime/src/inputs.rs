//! What is sent to a session: stored first, and taken into the conversation exactly once.

use anyhow::Result;
use anyy_models::{Message, UserMessage};
use anyy_policy::ToolsetList;
use anyy_store::{Json, Query};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::history::Entry;
use crate::{Artifact, Runtime, Session, invalid, outside, turn};

/// The longest message, in characters. Anything longer belongs in an attachment.
pub(crate) const MAX_CHARS: usize = 1_000_000;
const MAX_ATTACHMENTS: usize = 50;

/// Who wrote an input, which decides how far it is trusted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// Hosts that the owner names are vouched for, and the owner's message answers a pending question.
    Owner,
    /// Another person in a shared chat. Their text is outside text.
    Guest,
    /// A model: a child's goal, or the prompt of an automation that a model made.
    Model,
    /// Anyy itself. The model sees it labelled as a note.
    #[default]
    Runtime,
}

/// How a turn runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnOptions {
    /// The whole selection for the turn, even when empty.
    pub toolsets: Option<ToolsetList>,
    /// A surface shows this turn's approvals. Otherwise the owner is notified of them.
    pub attended: bool,
    /// After a crash the turn goes on by itself. Otherwise it ends, and waits for the next message.
    pub resumes: bool,
    /// Nobody asked for this turn, so its answer is sent to the owner as a notice.
    pub announces: bool,
    /// The turn only compacts the conversation.
    pub compacts: bool,
}

impl TurnOptions {
    /// Whether a message with those options can steer a turn with these.
    pub(crate) fn admits(&self, other: &Self) -> bool {
        self.toolsets == other.toolsets && self.compacts == other.compacts
    }
}

/// A message for a session.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    pub author: Author,
    pub text: String,
    /// Ids of artifacts.
    pub attachments: Vec<String>,
    /// Skills to activate. Text that starts with `/NAME` activates that skill too.
    pub skills: Vec<String>,
    /// Where the text comes from, if it is outside text.
    pub outside: Option<String>,
    /// A second input with the same key is dropped.
    pub key: Option<String>,
    /// Starts a turn, or steers the one under way. Without it, the text waits for the next turn.
    pub turn: Option<TurnOptions>,
}

impl Input {
    /// A note that joins the conversation without starting a turn.
    pub fn note(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A message that the model answers.
    pub fn message(author: Author, text: impl Into<String>, options: TurnOptions) -> Self {
        Self { author, text: text.into(), turn: Some(options), ..Self::default() }
    }

    pub(crate) fn resumes(&self) -> bool {
        self.turn.as_ref().is_some_and(|options| options.resumes)
    }

    pub(crate) fn is_from_a_person(&self) -> bool {
        matches!(self.author, Author::Owner | Author::Guest) && self.turn.is_some()
    }
}

impl Runtime {
    /// Stores an input inside the caller's transaction, and sets the session working once that commits. Returns the
    /// input's id, or `None` if its key was seen before.
    pub fn submit(&self, tx: &Connection, session_id: &str, input: Input) -> Result<Option<i64>> {
        if anyy_text::exceeds(&input.text, MAX_CHARS) || input.attachments.len() > MAX_ATTACHMENTS {
            return Err(invalid(format!(
                "a message has at most {MAX_CHARS} characters and {MAX_ATTACHMENTS} attachments"
            )));
        }
        if tx.any("SELECT 1 FROM inputs WHERE key = ?", [&input.key])? {
            return Ok(None);
        }
        let session = Session::load(tx, session_id)?;
        self.activate_skills(tx, &session, &input)?;
        for id in &input.attachments {
            self.load_artifact(tx, id)?;
            tx.run("UPDATE artifacts SET session_id = ? WHERE id = ? AND session_id IS NULL", [session_id, id])?;
        }
        let id = self.queue(tx, session_id, &input)?;
        let wakes = input.is_from_a_person();
        if let Some(options) = input.turn {
            turn::begin(tx, session_id, options, wakes)?;
            self.kick(session_id);
        }
        Ok(Some(id))
    }

    fn queue(&self, tx: &Connection, session_id: &str, input: &Input) -> Result<i64> {
        let sql = "INSERT INTO inputs (session_id, key, body, created_at) VALUES (?, ?, ?, ?)";
        tx.run(sql, params![session_id, input.key, Json(input), self.now_ms()])?;
        Ok(tx.last_insert_rowid())
    }

    fn activate_skills(&self, tx: &Connection, session: &Session, input: &Input) -> Result<()> {
        let command = input.text.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
        let command = command
            .filter(|_| input.author == Author::Owner)
            .and_then(|name| Some((name, self.skill(session, name).ok()?)));
        let named = input.skills.iter().map(|name| Ok((name.as_str(), self.skill(session, name)?)));
        for found in named.chain(command.map(anyhow::Ok)) {
            let (name, skill) = found?;
            Session::activate_skill(tx, &session.id, name)?;
            let text = format!("The user activated the skill {name}. Follow it:\n\n{}", skill.instructions);
            self.queue(tx, &session.id, &Input::note(text))?;
        }
        Ok(())
    }

    pub(crate) fn skill(&self, session: &Session, name: &str) -> Result<crate::Skill> {
        let skills = self.0.features.skills.as_ref().ok_or_else(|| invalid("this runtime has no skills"))?;
        skills.load(self, session, name).map_err(|error| invalid(format!("{error:#}")))
    }

    /// Marks an input as taken, applies what it means for the session, and gives the message that it becomes.
    pub(crate) fn take_input(
        &self,
        tx: &Connection,
        session_id: &str,
        id: i64,
        input: &Input,
    ) -> Result<Option<Entry>> {
        let forget = if input.key.is_some() {
            "UPDATE inputs SET body = NULL WHERE id = ?"
        } else {
            "DELETE FROM inputs WHERE id = ?"
        };
        tx.run(forget, [id])?;
        let guest = (input.author == Author::Guest).then_some("a message in a shared chat");
        if let Some(source) = input.outside.as_deref().or(guest) {
            outside::mark(tx, session_id, source)?;
        }
        if input.text.is_empty() && input.attachments.is_empty() {
            return Ok(None);
        }
        match input.author {
            Author::Runtime => return Ok(Some(Entry::note(&input.text))),
            Author::Owner => outside::vouch_for_named(tx, session_id, &input.text)?,
            Author::Guest => outside::vouch_for_links(tx, session_id, &input.text, &outside::Composed::default())?,
            Author::Model => {}
        }
        tx.run(
            "UPDATE sessions SET updated_at = ?, title = iif(title = '', ?, title) WHERE id = ?",
            params![self.now_ms(), anyy_text::one_line(&input.text, 80), session_id],
        )?;
        let files = input.attachments.iter().filter_map(|id| self.load_artifact(tx, id).ok()).collect::<Vec<_>>();
        let listed: String = files.iter().map(|file| format!("\n[Attached: {file}]")).collect();
        // The time rides on the newest message, so that the prompt before it stays as the provider cached it.
        let now = self.now().to_zoned_datetime(self.config().time_zone());
        let text = format!("{}\n{listed}\n[{}]", input.text, now.strftime("%a %Y-%m-%d %H:%M %:Q"));
        let images = files.iter().filter_map(Artifact::image).collect();
        let meta = (!files.is_empty()).then(|| json!({ "attachments": files }));
        let message = Message::User(UserMessage { text, images });
        Ok(Some(Entry { role: "user", text: Some(input.text.clone()), message, meta }))
    }
}

/// The session's inputs that have not been taken, oldest first.
pub(crate) fn pending(db: &Connection, session_id: &str) -> Result<Vec<(i64, Input)>> {
    let sql = "SELECT id, body FROM inputs WHERE session_id = ? AND (body IS NULL) = 0 ORDER BY id";
    db.all(sql, [session_id], |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))
}

pub(crate) fn any_pending(db: &Connection, session_id: &str) -> Result<bool> {
    db.any("SELECT 1 FROM inputs WHERE session_id = ? AND (body IS NULL) = 0", [session_id])
}
