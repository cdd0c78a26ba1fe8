//! The profile's `.env`, and the `${NAME}` references that the configuration makes to it.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Config, ConfigError, Profile, dotenv, file};

type Variables = Arc<BTreeMap<String, String>>;

/// The profile's `.env` laid over an environment. Cheap to clone.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secrets {
    file: Variables,
    environment: Variables,
}

/// A reference to a variable that has no value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not set. Add {0}=... to the profile's .env, or export it.")]
pub struct MissingVariable(pub String);

impl Secrets {
    /// Reads the profile's `.env`, which may be missing. There is no environment under it yet: see [`Self::over`].
    pub fn load(profile: &Profile) -> Result<Self, ConfigError> {
        let path = profile.env_path();
        let entries = dotenv::parse(&anyy_text::decode(&file::read(&path)?), &path)?;
        let file = entries.into_iter().map(|entry| (entry.name, entry.value)).collect();
        Ok(Self { file: Arc::new(file), environment: Variables::default() })
    }

    /// The same file over `environment`, such as the one that a client sent with its turn.
    #[must_use]
    pub fn over<K: Into<String>, V: Into<String>>(&self, environment: impl IntoIterator<Item = (K, V)>) -> Self {
        let environment = environment.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { file: Arc::clone(&self.file), environment: Arc::new(environment) }
    }

    /// The same file over this process's environment.
    #[must_use]
    pub fn over_this_process(&self) -> Self {
        self.over(std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())))
    }

    /// As they would be after [`Self::set`]. Nothing is written.
    #[must_use]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        Arc::make_mut(&mut self.file).insert(name.to_owned(), value.to_owned());
        self
    }

    /// The value of `name`. An empty one counts as not set.
    pub fn get(&self, name: &str) -> Option<&str> {
        [&self.file, &self.environment]
            .into_iter()
            .filter_map(|layer| layer.get(name))
            .map(String::as_str)
            .find(|value| !value.is_empty())
    }

    /// Like [`Self::get`], for a variable whose empty value has a meaning.
    pub fn get_even_if_empty(&self, name: &str) -> Option<&str> {
        self.file.get(name).or_else(|| self.environment.get(name)).map(String::as_str)
    }

    /// Like [`Self::get`], with an error that says where to set it.
    pub fn require(&self, name: &str) -> Result<&str, MissingVariable> {
        self.get(name).ok_or_else(|| MissingVariable(name.to_owned()))
    }

    /// The names and values in `.env` itself.
    pub fn stored(&self) -> impl Iterator<Item = (&str, &str)> {
        self.file.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The names and values to mask in results and to keep from children: all of `.env`, provider keys, and the
    /// variables that `config` names, except those such as `HOME` that it only uses to build a path.
    pub fn known<'a>(&'a self, config: &Config) -> Vec<(&'a str, &'a str)> {
        let named = config.variables();
        let is_place = |value: &str| {
            value.starts_with('/') && std::path::Path::new(value.split(':').next().unwrap_or(value)).exists()
        };
        let inherited = self.environment.iter().filter(|(name, value)| {
            (named.contains(name) || name.ends_with("_API_KEY"))
                && !matches!(name.as_str(), "USER" | "LOGNAME" | "LANG")
                && !is_place(value)
        });
        self.stored()
            .chain(inherited.map(|(name, value)| (name.as_str(), value.as_str())))
            .filter(|(_, value)| !value.is_empty())
            .collect()
    }

    /// Fills in each `${NAME}` and `${NAME:-default}`. `$${` stands for `${`, and any other `$` for itself.
    pub fn expand(&self, text: &str) -> Result<String, MissingVariable> {
        pieces(text)
            .map(|piece| match piece {
                Piece::Text(text) => Ok(text),
                Piece::Variable(name, default) => self.require(name).or_else(|missing| default.ok_or(missing)),
            })
            .collect()
    }

    /// Stores a secret in the profile's `.env`, which stays private and keeps its other lines.
    pub fn set(profile: &Profile, name: &str, value: &str) -> Result<(), ConfigError> {
        let path = profile.env_path();
        file::update(profile, &path, true, |text| dotenv::assign(text, &path, name, Some(value)))
    }

    /// Removes a secret from the profile's `.env`, if it is there.
    pub fn remove(profile: &Profile, name: &str) -> Result<(), ConfigError> {
        let path = profile.env_path();
        file::update(profile, &path, true, |text| dotenv::assign(text, &path, name, None))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.file.keys()).finish()
    }
}

/// Text from the configuration that may hold `${NAME}` references. They are resolved at each use, never stored.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(String);

impl Template {
    /// The text with its references filled in.
    pub fn resolve(&self, secrets: &Secrets) -> Result<String, MissingVariable> {
        secrets.expand(&self.0)
    }

    /// The text as written, which may be a secret if the user wrote one in place.
    pub fn as_written(&self) -> &str {
        &self.0
    }

    /// Whether it refers to any variable.
    pub fn has_references(&self) -> bool {
        references(&self.0).next().is_some()
    }
}

impl<S: Into<String>> From<S> for Template {
    fn from(text: S) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Template(..)")
    }
}

enum Piece<'a> {
    Text(&'a str),
    Variable(&'a str, Option<&'a str>),
}

fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let variable = rest.strip_prefix("${").and_then(|open| open.split_once('}')).and_then(|(inside, after)| {
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
            dotenv::is_name(name).then_some((Piece::Variable(name, default), after))
        });
        let escaped = rest.strip_prefix("$${").map(|after| (Piece::Text("${"), after));
        let (piece, after) = variable.or(escaped).or_else(|| {
            let next = rest.char_indices().skip(1).find(|(_, c)| *c == '$').map_or(rest.len(), |(at, _)| at);
            let (text, after) = rest.split_at(next);
            (!text.is_empty()).then_some((Piece::Text(text), after))
        })?;
        rest = after;
        Some(piece)
    })
}

pub(crate) fn references(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).filter_map(|piece| if let Piece::Variable(name, _) = piece { Some(name) } else { None })
}
