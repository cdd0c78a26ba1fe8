//! Changing `config.yaml` while keeping the user's comments, order, line ends and `${NAME}` references.
//!
//! A caller changes the settings as plain data. Only the text of what differs is then rewritten, and the result is
//! read back and compared before anything is saved.

mod render;
mod splice;

use std::path::Path;

use anyy_policy::{BudgetOverride, Source, ToolsetList};
use serde_json::{Map, Value, json};

use crate::{Config, ConfigError, Profile, config::deserialize, file, outline::Node};

/// An edit with more separate changes than this is refused.
const MAX_SPLICES: usize = 500;

const TOOLSETS: &[&str] = &["toolsets", "default"];
const OVERRIDES: &[&str] = &["tool_governance", "overrides"];

/// The settings as the file has them: no defaults, and no references resolved.
///
/// A path has one element for each key, so a key may contain dots. In a list, an element is an index.
#[derive(Debug, Clone, PartialEq)]
pub struct Document(Value);

impl Document {
    /// The value at `path`, unless it is absent or empty.
    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        self.0.pointer(&pointer(path)).filter(|value| !value.is_null())
    }

    /// Sets the value at `path`, adding the blocks above it if need be.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        *self.slot(path) = value.into();
    }

    /// Removes the key or list item at `path`. Returns whether it was there.
    pub fn remove(&mut self, path: &[&str]) -> bool {
        let Some((last, parents)) = path.split_last() else { return false };
        match self.0.pointer_mut(&pointer(parents)) {
            Some(Value::Object(map)) => map.shift_remove(*last).is_some(),
            Some(Value::Array(items)) => index(last, items).map(|index| items.remove(index)).is_some(),
            _ => false,
        }
    }

    /// The list at `path`, to push to or remove from. It is created if need be.
    pub fn list(&mut self, path: &[&str]) -> &mut Vec<Value> {
        let slot = self.slot(path);
        if !slot.is_array() {
            *slot = Value::Array(Some(slot.take()).into_iter().filter(|only| !only.is_null()).collect());
        }
        slot.as_array_mut().expect("it was just made a list")
    }

    /// Adds a toolset to `toolsets.default`. If that is not set, the built-in defaults are written first.
    pub fn activate_toolset(&mut self, name: &str) {
        let mut names = self.toolsets();
        if !names.contains(name) {
            names.add(name);
            match self.get(TOOLSETS) {
                Some(Value::Array(_)) => self.list(TOOLSETS).push(name.into()),
                _ => self.set(TOOLSETS, Vec::from(names)),
            }
        }
    }

    /// Removes a toolset from `toolsets.default`.
    pub fn deactivate_toolset(&mut self, name: &str) {
        let names = self.toolsets();
        if names.contains(name) {
            self.set(TOOLSETS, names.iter().filter(|other| *other != name).cloned().collect::<Vec<_>>());
        }
    }

    /// Changes a tool's limits in its override, which is added if need be. `None` leaves a limit as it is, and zero
    /// returns it to the tool's default.
    pub fn set_limits(&mut self, source: &Source, name: &str, timeout_ms: Option<i64>, budget: BudgetOverride) {
        let is_it = |entry: &Value| {
            entry["name"] == name
                && entry["source"].as_str().and_then(|text| text.parse().ok()).as_ref() == Some(source)
        };
        let found = self.get(OVERRIDES).and_then(Value::as_array).and_then(|entries| entries.iter().position(is_it));
        let bare = json!({"source": source, "name": name});
        let mut entry = Self(found.map_or_else(|| bare.clone(), |index| self.list(OVERRIDES)[index].clone()));
        let limits: [(&[&str], _); 3] = [
            (&["timeout_ms"], timeout_ms),
            (&["output_budget", "visible_chars"], budget.visible_chars),
            (&["output_budget", "stored_chars"], budget.stored_chars),
        ];
        for (path, limit) in limits {
            match limit {
                Some(0) => _ = entry.remove(path),
                Some(limit) => entry.set(path, limit),
                None => {}
            }
        }
        if entry.0["output_budget"] == json!({}) {
            entry.remove(&["output_budget"]);
        }
        match (found, entry.0 == bare) {
            (Some(index), true) => _ = self.list(OVERRIDES).remove(index),
            (Some(index), false) => self.list(OVERRIDES)[index] = entry.0,
            (None, false) => self.list(OVERRIDES).push(entry.0),
            (None, true) => {}
        }
    }

    fn toolsets(&self) -> ToolsetList {
        match self.get(TOOLSETS) {
            Some(Value::Array(items)) => items
                .iter()
                .filter(|item| !item.is_null())
                .map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned))
                .collect(),
            Some(other) => ToolsetList::parse(other.as_str().unwrap_or_default()),
            None => ToolsetList::defaults(),
        }
    }

    fn slot(&mut self, path: &[&str]) -> &mut Value {
        path.iter().fold(&mut self.0, |value, key| match value.as_array().and_then(|items| index(key, items)) {
            Some(index) => &mut value[index],
            None => {
                if !value.is_object() {
                    *value = Map::new().into();
                }
                &mut value[*key]
            }
        })
    }
}

fn pointer(path: &[&str]) -> String {
    path.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect()
}

fn index(key: &str, items: &[Value]) -> Option<usize> {
    key.parse().ok().filter(|index| *index < items.len())
}

/// Applies `change` to the profile's `config.yaml`: under a lock, atomically, and only if the result is valid.
pub fn update<T>(profile: &Profile, change: impl FnOnce(&mut Document) -> T) -> Result<T, ConfigError> {
    let path = profile.config_path();
    let mut outcome = None;
    file::update(profile, &path, false, |text| rewrite(text, &path, |document| outcome = Some(change(document))))?;
    Ok(outcome.expect("a successful rewrite has called the change"))
}

/// The configuration that [`update`] would leave. Nothing is written.
pub fn preview(profile: &Profile, change: impl FnOnce(&mut Document)) -> Result<Config, ConfigError> {
    let path = profile.config_path();
    Config::parse(&rewrite_yaml(&anyy_text::decode(&file::read(&path)?), &path, change)?, &path)
}

/// A value as typed on a command line: YAML if it is in brackets or braces, else a number, a boolean or text.
pub fn parse_value(text: &str) -> Option<Value> {
    if text.starts_with(['[', '{']) {
        return read(&format!("value: {text}"), Path::new("")).ok()?.1.get("value").cloned();
    }
    // A number such as 4.10, which is more likely a name, stays as it was typed.
    let typed = text.parse::<Value>().ok().filter(|value| value.is_boolean() || value.is_number());
    Some(typed.filter(|value| value.to_string().as_str() == text).unwrap_or_else(|| text.into()))
}

/// Sets one value in the profile's `config.yaml`.
pub fn set(profile: &Profile, path: &[&str], value: impl Into<Value>) -> Result<(), ConfigError> {
    update(profile, |document| document.set(path, value))
}

/// Removes one key or list item from the profile's `config.yaml`. Returns whether it was there.
pub fn remove(profile: &Profile, path: &[&str]) -> Result<bool, ConfigError> {
    update(profile, |document| document.remove(path))
}

/// See [`Document::activate_toolset`].
pub fn activate_toolset(profile: &Profile, name: &str) -> Result<(), ConfigError> {
    update(profile, |document| document.activate_toolset(name))
}

/// See [`Document::deactivate_toolset`].
pub fn deactivate_toolset(profile: &Profile, name: &str) -> Result<(), ConfigError> {
    update(profile, |document| document.deactivate_toolset(name))
}

/// `text` with `change` applied, if that is a valid configuration. `path` only names the file in errors.
pub fn rewrite(text: &str, path: impl AsRef<Path>, change: impl FnOnce(&mut Document)) -> Result<String, ConfigError> {
    let body = text.trim_start_matches('\u{feff}');
    let changed = rewrite_yaml(body, path.as_ref(), change)?;
    Config::parse(&changed, path)?;
    Ok(format!("{}{changed}", text.strip_suffix(body).unwrap_or_default()))
}

fn read(text: &str, path: &Path) -> Result<(Option<Node>, Value), ConfigError> {
    let outline = Node::parse(text, path)?;
    let settings: Map<String, Value> = deserialize(text, path, outline.as_ref())?;
    Ok((outline, settings.into()))
}

fn rewrite_yaml(text: &str, path: &Path, change: impl FnOnce(&mut Document)) -> Result<String, ConfigError> {
    let (mut outline, mut current) = read(text, path)?;
    let mut wanted = Document(current.clone());
    change(&mut wanted);
    let mut text = text.to_owned();
    // One splice at a time, each on a fresh reading, so that no offset is ever stale.
    for _ in 0..MAX_SPLICES {
        if current == wanted.0 {
            return Ok(text);
        }
        let Some(next) = splice::next(&text, outline.as_ref(), &current, &wanted.0).filter(|next| *next != text) else {
            break;
        };
        let Ok(reading) = read(&next, path) else { break };
        (outline, current) = reading;
        text = next;
    }
    Err(ConfigError::whole(path, "this change cannot be made without disturbing the file", "Make it in an editor."))
}

#[cfg(test)]
mod tests;
