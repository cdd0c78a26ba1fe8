//! Sessions: conversations, and what they were started with.

use std::path::PathBuf;

use anyhow::{Context, Result};
use anyy_policy::{ToolsetList, toolsets};
use anyy_protocol::{Origin, SessionChoice};
use anyy_store::{Json, Query, Word, new_id};
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use crate::{Runtime, invalid};

/// Who reads a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    Owner,
    /// Other people too. It gets nothing private to the owner: no memory, other sessions or workspace grants.
    Shared,
}

/// A row of `sessions`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub title: String,
    pub origin: Origin,
    pub audience: Audience,
    /// The chat that its notices go to.
    pub address: Option<String>,
    /// Absolute, with links resolved.
    pub workspace: PathBuf,
    /// Where its shell stands, if not in the workspace.
    pub cwd: Option<PathBuf>,
    pub toolsets: Option<ToolsetList>,
    /// The names of its active skills.
    pub skills: Vec<String>,
    pub model: Option<String>,
    pub host: Option<String>,
    /// The automation that it runs for. Children inherit it.
    pub job: Option<String>,
    pub parent_id: Option<String>,
    /// The source of the first outside text that it read.
    pub outside: Option<String>,
    pub created_at: i64,
    pub updated_at: i64,
}

impl Session {
    /// Loads a session. An unknown id is the caller's mistake.
    pub fn load(db: &Connection, id: &str) -> Result<Self> {
        let sql = "SELECT id, title, origin, audience, address, workspace, cwd, toolsets, skills, model, host, job,
                   parent_id, outside, created_at, updated_at FROM sessions WHERE id = ?";
        db.one(sql, [id], Self::from_row)?
            .ok_or_else(|| invalid(format!("there is no session {id}. `anyy sessions list` shows them")))
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            title: row.get(1)?,
            origin: row.get::<_, Word<_>>(2)?.0,
            audience: row.get::<_, Word<_>>(3)?.0,
            address: row.get(4)?,
            workspace: row.get::<_, String>(5)?.into(),
            cwd: row.get::<_, Option<String>>(6)?.map(Into::into),
            toolsets: row.get::<_, Option<Json<_>>>(7)?.map(|list| list.0),
            skills: row.get::<_, Json<_>>(8)?.0,
            model: row.get(9)?,
            host: row.get(10)?,
            job: row.get(11)?,
            parent_id: row.get(12)?,
            outside: row.get(13)?,
            created_at: row.get(14)?,
            updated_at: row.get(15)?,
        })
    }

    /// Saves a session from [`Runtime::new_session`].
    pub fn insert(&self, tx: &Connection) -> Result<()> {
        tx.run(
            "INSERT INTO sessions (id, title, origin, audience, address, workspace, toolsets, skills, model, host, job,
             parent_id, outside, created_at, updated_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.id,
                self.title,
                Word(self.origin),
                Word(self.audience),
                self.address,
                self.workspace.to_str().context("a workspace's path must be UTF-8")?,
                self.toolsets.as_ref().map(Json),
                Json(&self.skills),
                self.model,
                self.host,
                self.job,
                self.parent_id,
                self.outside,
                self.created_at,
                self.updated_at
            ],
        )?;
        Ok(())
    }

    /// Like [`Runtime::delete_session`], inside a transaction.
    pub fn delete(tx: &Connection, id: &str) -> Result<()> {
        Self::load(tx, id)?;
        let busy = "SELECT 1 FROM turns WHERE session_id = ?1
                        UNION ALL SELECT 1 FROM children WHERE parent_id = ?1 AND status = 'running'";
        if tx.any(busy, [id])? {
            return Err(invalid(format!("session {id} is working or waiting for an answer. Stop it first")));
        }
        tx.run("DELETE FROM grants WHERE holder = 'session:' || ?", [id])?;
        tx.run("DELETE FROM sessions WHERE id = ?", [id]).map(drop)
    }

    /// The directory from which the shell's commands start.
    pub fn directory(&self) -> &std::path::Path {
        self.cwd.as_ref().unwrap_or(&self.workspace)
    }

    /// How to name it to the owner, when it is not a conversation of theirs.
    pub(crate) fn label(&self) -> Option<String> {
        match self.origin {
            Origin::Child => Some(format!("child agent: {}", self.title)),
            Origin::Automation => Some(format!("automation: {}", self.title)),
            Origin::Mcp => Some("an MCP client".to_owned()),
            Origin::Api => Some("an API client".to_owned()),
            _ => (self.audience == Audience::Shared).then(|| format!("shared chat: {}", self.title)),
        }
    }

    /// Makes a skill active from the next turn.
    pub fn activate_skill(tx: &Connection, id: &str, skill: &str) -> Result<()> {
        let sql = "UPDATE sessions SET skills = json_insert(skills, '$[#]', ?2)
                   WHERE id = ?1 AND ?2 NOT IN (SELECT value FROM json_each(skills))";
        tx.run(sql, [id, skill]).map(drop)
    }
}

/// The session's id, then its parent's, and so on.
pub(crate) fn lineage(db: &Connection, id: &str) -> Result<Vec<String>> {
    db.values(
        "WITH RECURSIVE line (id) AS (SELECT ?
             UNION ALL SELECT parent_id FROM sessions JOIN line USING (id) WHERE parent_id IS NOT NULL)
         SELECT id FROM line",
        [id],
    )
}

/// The session's id, and those of all its descendants.
pub(crate) fn family(db: &Connection, id: &str) -> Result<Vec<String>> {
    db.values(
        "WITH RECURSIVE family (id) AS (SELECT ? UNION ALL SELECT child.id FROM sessions child JOIN family ON parent_id = family.id)
         SELECT id FROM family",
        [id],
    )
}

impl Runtime {
    /// An owner's session that is not saved yet. It stores the profile's default toolsets, narrowed to `wanted`.
    /// Without a `workspace` it has that of the settings.
    pub fn new_session(
        &self,
        origin: Origin,
        workspace: Option<PathBuf>,
        wanted: Option<&ToolsetList>,
    ) -> Result<Session> {
        let config = self.reload().config;
        let workspace = match workspace {
            Some(given) => given,
            None => {
                let default = config.workspace_dir(self.profile());
                std::fs::create_dir_all(&default).with_context(|| format!("cannot create {}", default.display()))?;
                default
            }
        };
        let workspace = (workspace.canonicalize().ok().filter(|real| workspace.is_absolute() && real.is_dir()))
            .ok_or_else(|| {
                invalid(format!("the workspace {} is not a directory's absolute path", workspace.display()))
            })?;
        Ok(Session {
            id: new_id("s"),
            title: String::new(),
            origin,
            audience: Audience::Owner,
            address: None,
            workspace,
            cwd: None,
            toolsets: toolsets::for_new_session(config.toolsets.default.as_ref(), wanted),
            skills: Vec::new(),
            model: None,
            host: None,
            job: None,
            parent_id: None,
            outside: None,
            created_at: self.now_ms(),
            updated_at: self.now_ms(),
        })
    }

    pub fn session(&self, id: &str) -> Result<Session> {
        self.store().read(|db| Session::load(db, id))
    }

    /// The session that a request names, or else a new one, saved in `tx`.
    pub fn choose_session(&self, tx: &Connection, choice: SessionChoice) -> Result<Session> {
        let draft = || {
            self.new_session(
                choice.origin.unwrap_or_default(),
                choice.workspace.clone(),
                choice.session_toolsets.as_ref(),
            )
        };
        let id = match choice.session_id.clone() {
            None if choice.resume => tx.value(
                "SELECT id FROM sessions WHERE workspace = ? AND origin IN ('cli', 'dashboard', 'rpc', 'editor')
                 ORDER BY updated_at DESC, rowid DESC LIMIT 1",
                [draft()?.workspace.to_string_lossy()],
            )?,
            id => id,
        };
        let Some(id) = id else {
            choice.host.iter().try_for_each(|name| self.check_host(name))?;
            let session = Session { model: choice.model.clone(), host: choice.host.clone(), ..draft()? };
            session.insert(tx)?;
            return Ok(session);
        };
        if let Some(model) = &choice.model {
            tx.run("UPDATE sessions SET model = nullif(?, '') WHERE id = ?", [model, &id])?;
        }
        let session = Session::load(tx, &id)?;
        if choice.host.is_some() && choice.host != session.host {
            return Err(invalid("a session keeps the host that it started with. Start a new one for another host"));
        }
        Ok(session)
    }

    /// Deletes a session with its messages and children, unless a turn is under way in it.
    pub fn delete_session(&self, id: &str) -> Result<()> {
        self.store().write(|tx| Session::delete(tx, id))
    }
}
