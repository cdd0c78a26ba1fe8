//! Which toolsets a turn sees.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Deserializer, Serialize, de};

/// The toolsets of a profile that names none.
pub const DEFAULT_TOOLSETS: [&str; 12] = [
    "web",
    "sessions",
    "memory",
    "tasks",
    "automation",
    "clarify",
    "file",
    "messaging",
    "skills",
    "subagents",
    "terminal",
    "tts",
];

/// Joins a turn that has an attachment.
pub const ARTIFACT: &str = "artifact";

/// Never added by a skill.
pub const COMPUTER_USE: &str = "computer_use";

/// Toolset names in order, without blanks or duplicates. Read from a list or from one string.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct ToolsetList(Vec<String>);

impl ToolsetList {
    /// Splits `text` on commas and whitespace.
    pub fn parse(text: &str) -> Self {
        Self::from_iter([text])
    }

    /// The twelve built-in defaults.
    pub fn defaults() -> Self {
        Self::from_iter(DEFAULT_TOOLSETS)
    }

    /// Whether `name` is in the list.
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|known| known == name)
    }

    /// Appends the names in `text` that are not there yet.
    pub fn add(&mut self, text: &str) {
        for name in text.split(|c: char| c == ',' || c.is_whitespace()) {
            if !name.is_empty() && !self.contains(name) {
                self.0.push(name.to_owned());
            }
        }
    }

    /// Whether both lists hold the same names, in any order.
    pub fn same_set(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|name| other.contains(name))
    }

    /// The names in `wanted` that this list has too: a channel, child or automation never gains a toolset.
    #[must_use]
    pub fn narrow(&self, wanted: &Self) -> Self {
        wanted.iter().filter(|name| self.contains(name)).collect()
    }
}

impl Deref for ToolsetList {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<S: AsRef<str>> FromIterator<S> for ToolsetList {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut list = Self::default();
        names.into_iter().for_each(|name| list.add(name.as_ref()));
        list
    }
}

impl From<ToolsetList> for Vec<String> {
    fn from(list: ToolsetList) -> Self {
        list.0
    }
}

impl std::str::FromStr for ToolsetList {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::parse(text))
    }
}

impl fmt::Display for ToolsetList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.join(", "))
    }
}

impl<'de> Deserialize<'de> for ToolsetList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrString;

        impl<'de> de::Visitor<'de> for ListOrString {
            type Value = ToolsetList;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of toolset names")
            }

            fn visit_str<E>(self, text: &str) -> Result<ToolsetList, E> {
                Ok(ToolsetList::parse(text))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<ToolsetList, A::Error> {
                let mut list = ToolsetList::default();
                while let Some(item) = items.next_element::<Option<String>>()? {
                    list.add(&item.unwrap_or_default());
                }
                Ok(list)
            }
        }

        deserializer.deserialize_any(ListOrString)
    }
}

/// Everything that selection depends on.
#[derive(Debug, Clone, Copy, Default)]
pub struct Inputs<'a> {
    /// The turn's explicit list.
    pub turn: Option<&'a ToolsetList>,
    /// The list that the session stored when it was created.
    pub session: Option<&'a ToolsetList>,
    /// `toolsets.default` as it is now, if set.
    pub profile_default: Option<&'a ToolsetList>,
    /// Each active skill's name and toolsets.
    pub skills: &'a [(String, ToolsetList)],
    /// Whether the turn has an attachment or artifact.
    pub has_attachment: bool,
}

/// Why a toolset is selected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// The turn named it.
    Turn,
    /// It is in the session's stored list.
    Session,
    /// It is a built-in default.
    Default,
    /// This active skill added it.
    Skill(String),
    /// The turn has an attachment.
    Attachment,
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Turn => f.write_str("named by this turn"),
            Self::Session => f.write_str("in this session's list"),
            Self::Default => f.write_str("a built-in default"),
            Self::Skill(name) => write!(f, "added by the skill {name}"),
            Self::Attachment => f.write_str("added for an attachment"),
        }
    }
}

/// The toolsets of one turn, in order, each with its reason.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection(pub Vec<(String, Why)>);

impl Selection {
    /// Why `name` is selected, if it is.
    pub fn why(&self, name: &str) -> Option<&Why> {
        self.0.iter().find(|(selected, _)| selected == name).map(|(_, why)| why)
    }

    /// Whether the turn named its own list.
    pub fn is_explicit(&self) -> bool {
        self.0.iter().all(|(_, why)| *why == Why::Turn)
    }

    /// The names alone.
    pub fn names(&self) -> ToolsetList {
        self.0.iter().map(|(name, _)| name).collect()
    }

    fn add(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>, why: &Why) {
        for name in names {
            if self.why(name.as_ref()).is_none() {
                self.0.push((name.as_ref().to_owned(), why.clone()));
            }
        }
    }
}

/// Resolves the toolsets of one turn.
pub fn select(inputs: Inputs<'_>) -> Selection {
    let mut selection = Selection::default();
    if let Some(explicit) = inputs.turn {
        selection.add(explicit.iter(), &Why::Turn);
        return selection;
    }
    let defaults = ToolsetList::defaults();
    match inputs.session {
        Some(stored) => selection.add(stored.iter(), &Why::Session),
        None => selection.add(defaults.iter(), &Why::Default),
    }
    // A stored list that differs from the profile's is somebody's choice, which a skill does not widen.
    if inputs.session.is_none_or(|stored| stored.same_set(inputs.profile_default.unwrap_or(&defaults))) {
        for (skill, toolsets) in inputs.skills {
            selection.add(toolsets.iter().filter(|name| *name != COMPUTER_USE), &Why::Skill(skill.clone()));
        }
    }
    if inputs.has_attachment {
        selection.add([ARTIFACT], &Why::Attachment);
    }
    selection
}

/// The list that a new session stores: `toolsets.default`, narrowed to what its creator asks for.
pub fn for_new_session(profile_default: Option<&ToolsetList>, wanted: Option<&ToolsetList>) -> Option<ToolsetList> {
    match wanted {
        Some(wanted) => Some(profile_default.cloned().unwrap_or_else(ToolsetList::defaults).narrow(wanted)),
        None => profile_default.cloned(),
    }
}
