//! A fault in a setting, with its remedy.

/// What is wrong with one setting and how to put it right. The configuration loader adds the file and line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}. {fix}", if key.is_empty() { String::new() } else { format!("{key}: ") })]
pub struct Problem {
    /// The path of the setting, such as `overrides[0].timeout_ms`. Empty for the value as a whole.
    pub key: String,
    /// What is wrong, without a full stop. It never quotes a value that could be a secret.
    pub message: String,
    /// What to do, as a sentence.
    pub fix: String,
}

impl Problem {
    /// A problem with `key`, which is relative to the value being checked.
    pub fn new(key: impl Into<String>, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into(), fix: fix.into() }
    }

    /// The same problem as seen from one level up.
    #[must_use]
    pub fn under(mut self, parent: impl AsRef<str>) -> Self {
        let dot = if self.key.is_empty() || self.key.starts_with('[') { "" } else { "." };
        self.key = format!("{}{dot}{}", parent.as_ref(), self.key);
        self
    }
}

/// The known name that is closest to a misspelt one.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness =
        |other: &str| strsim::jaro_winkler(&name, other) + strsim::normalized_damerau_levenshtein(&name, other);
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
