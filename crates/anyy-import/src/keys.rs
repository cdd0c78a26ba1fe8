//! A profile's secrets: found wherever it keeps them, and replaced by references to `.env`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use anyy_config::{Profile, Secrets, Template};
use anyy_host::spawn::looks_secret;
use anyy_policy::mcp::sanitise;
use anyy_text::Masker;
use serde_json::Value;

use crate::read::{self, Loose};
use crate::source::Place;

pub struct Keys {
    prefix: String,
    /// The profile's variables, and the secrets that its settings held in place.
    values: BTreeMap<String, String>,
    /// The names of those that are secret.
    secret: BTreeSet<String>,
    /// Further secrets of its settings, which are only masked.
    unused: Vec<(String, String)>,
}

impl Keys {
    pub fn load(place: &Place) -> Result<Self> {
        let prefix = place.agent.id().to_uppercase();
        let mut keys = Self { prefix, values: BTreeMap::new(), secret: BTreeSet::new(), unused: Vec::new() };
        for (name, value) in Secrets::load(&Profile::new(&place.root, None, None)?)?.stored() {
            keys.offer(name, value);
        }
        Ok(keys)
    }

    /// Adds a variable, unless there is one of that name.
    pub fn offer(&mut self, name: &str, value: &str) {
        let is_name = sanitise(name).eq_ignore_ascii_case(name) && !name.starts_with(|c: char| c.is_ascii_digit());
        if is_name && !value.is_empty() && !self.values.contains_key(name) {
            self.secret.extend(looks_secret(name, value).then(|| name.to_owned()));
            self.values.insert(name.to_owned(), value.to_owned());
        }
    }

    /// Learns the secrets anywhere in an agent's settings, such as a bot's token, which its conversations may quote.
    pub fn learn(&mut self, name: &str, settings: &Value) {
        match settings {
            Value::String(text) if looks_secret(name, text) && !name.ends_with("_env") && !text.contains("${") => {
                self.unused.push((name.to_owned(), text.clone()));
            }
            Value::Array(items) => items.iter().for_each(|item| self.learn(name, item)),
            _ => settings.members().for_each(|(name, member)| self.learn(name, member)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// Keeps a secret in a variable that is named after `label`, and returns that name.
    pub fn stash(&mut self, label: &str, value: &str) -> String {
        let mut name = format!("{}_{}", self.prefix, sanitise(label).to_uppercase());
        while self.get(&name).is_some_and(|other| other != value) {
            name.push('_');
        }
        self.secret.insert(name.clone());
        self.values.insert(name.clone(), value.to_owned());
        name
    }

    /// Like [`Keys::stash`], for a variable whose own name would have it sent to another service here.
    pub fn rename(&mut self, variable: &str, label: &str) -> Option<String> {
        let value = self.get(variable)?.to_owned();
        self.secret.remove(variable);
        Some(self.stash(label, &value))
    }

    /// A setting's value as `config.yaml` may hold it: with a reference in place of a secret.
    pub fn template(&mut self, owner: &str, key: &str, value: &Value) -> String {
        if let Some(name) = variable_of(value) {
            return format!("${{{name}}}");
        }
        let text = read::plain(value).replace("${env:", "${");
        let has_query = text.starts_with("http") && text.contains('?');
        if Template::from(&text).has_references() || !(looks_secret(key, &text) || has_query) {
            return text;
        }
        // The token alone is stored, so that it is masked wherever it turns up.
        let (scheme, secret) = text.strip_prefix("Bearer ").map_or(("", text.as_str()), |token| ("Bearer ", token));
        format!("{scheme}${{{}}}", self.stash(&format!("{owner}_{key}"), secret))
    }

    /// The names of the secrets.
    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        self.secret.iter()
    }

    pub fn masker(&self) -> Masker {
        let named = self.secret.iter().map(|name| (name.as_str(), self.values[name].as_str()));
        Masker::new(named.chain(self.unused.iter().map(|(name, value)| (name.as_str(), value.as_str()))))
    }
}

/// The variable that a whole value stands for: `${NAME}`, or OpenClaw's `{source: "env", id: "NAME"}`.
pub fn variable_of(value: &Value) -> Option<&str> {
    match value.as_str() {
        Some(text) => {
            let name = text.trim().strip_prefix("${")?.strip_suffix('}')?.trim_start_matches("env:");
            Some(name).filter(|name| !name.contains([':', '}']))
        }
        None => value.word(&["id"]).filter(|_| value["source"] == "env"),
    }
}
