//! Another agent's profile, in terms that belong to no agent.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::Result;
use anyy_runtime::ToolsetList;
use anyy_tools::memory::entries::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conversation::Conversation;
use crate::keys::Keys;
use crate::{hermes, openclaw, read};

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    Hermes,
    Openclaw,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Persona,
    Memory,
    Skills,
    Mcp,
    Model,
    Jobs,
    History,
}

/// Which profile to read.
pub struct Place {
    pub agent: Agent,
    pub root: PathBuf,
    /// One of the agents that an OpenClaw profile holds.
    pub member: Option<String>,
    /// What `~` stands for.
    pub home: PathBuf,
}

pub struct Source {
    pub persona: Option<String>,
    /// Oldest first.
    pub memories: Vec<Memory>,
    /// Folders that hold skills. An earlier one wins a name.
    pub skill_places: Vec<PathBuf>,
    pub disabled_skills: Vec<String>,
    /// The skills that came with the agent, each with the MD5 that it had then.
    pub stock_skills: BTreeMap<String, String>,
    pub model: Option<Value>,
    pub timezone: Option<String>,
    pub servers: BTreeMap<String, Value>,
    pub jobs: Vec<Job>,
    /// The folder that [`Agent::conversations`] reads.
    pub history: PathBuf,
    pub keys: Keys,
    pub skipped: Skipped,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Memory {
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub name: String,
    pub schedule: String,
    pub timezone: Option<String>,
    pub text: String,
    pub toolsets: Option<ToolsetList>,
    /// What it had there and does not have here.
    pub lost: Vec<String>,
}

/// What stays behind, and why.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Skipped(pub Vec<String>);

impl Agent {
    /// As commands, memories and the database name it.
    pub fn id(self) -> &'static str {
        match self {
            Self::Hermes => "hermes",
            Self::Openclaw => "openclaw",
        }
    }

    pub fn read(self, place: &Place) -> Result<Source> {
        match self {
            Self::Hermes => hermes::read(place),
            Self::Openclaw => openclaw::read(place),
        }
    }

    /// Gives the conversations one at a time, since all of them may not fit in memory.
    pub fn conversations(self, folder: &Path, skipped: &mut Skipped, visit: Visitor) -> Result<()> {
        match self {
            Self::Hermes => hermes::conversations(folder, skipped, visit),
            Self::Openclaw => openclaw::conversations(folder, skipped, visit),
        }
    }
}

pub type Visitor<'a> = &'a mut dyn FnMut(Conversation) -> Result<()>;

impl Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hermes => "Hermes",
            Self::Openclaw => "OpenClaw",
        })
    }
}

impl Place {
    /// A path as the agent's settings write it.
    pub fn path(&self, written: &str) -> PathBuf {
        Path::new(written).strip_prefix("~").map_or_else(|_| self.root.join(written), |rest| self.home.join(rest))
    }
}

impl Source {
    pub fn new(place: &Place) -> Result<Self> {
        Ok(Self {
            persona: None,
            memories: Vec::new(),
            skill_places: Vec::new(),
            disabled_skills: Vec::new(),
            stock_skills: BTreeMap::new(),
            model: None,
            timezone: None,
            servers: BTreeMap::new(),
            jobs: Vec::new(),
            history: place.root.clone(),
            keys: Keys::load(place)?,
            skipped: Skipped::default(),
        })
    }
}

impl Skipped {
    pub fn add(&mut self, what: impl Display, why: impl Display) {
        self.0.push(anyy_text::one_line(&format!("{what}: {why:#}"), 1000));
    }

    /// One part that cannot be read does not stop the others.
    pub fn unless_failed<T>(&mut self, what: impl Display, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(what, error)).ok()
    }

    /// Names those of `names` that are not among the words of `known`.
    pub fn others(&mut self, what: impl Display, names: impl IntoIterator<Item = impl AsRef<str>>, known: &str) {
        let is_other = |name: &String| !known.split_whitespace().any(|word| word == name);
        let others: Vec<_> = names.into_iter().map(|name| name.as_ref().to_owned()).filter(is_other).collect();
        if !others.is_empty() {
            self.add(what, others.join(", "));
        }
    }

    /// Names what else a folder holds, apart from what is hidden, empty, a lock or a backup.
    pub fn other_files(&mut self, folder: &Path, known: &str) {
        let matters = |name: &String| {
            let is_empty = folder.join(name).is_dir() && read::names(&folder.join(name)).is_empty();
            !(is_empty
                || name.starts_with('.')
                || [".lock", ".bak", ".pid", "-wal", "-shm"].iter().any(|mark| name.contains(mark)))
        };
        let names = read::names(folder).into_iter().filter(matters);
        self.others(format_args!("other files in {}", folder.display()), names, known);
    }
}
