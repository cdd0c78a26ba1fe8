//! Errors that name the file, the line, the key and the fix.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use anyy_policy::nearest;
use serde_saphyr::{Error as Yaml, MessageFormatter, UserMessageFormatter};

use crate::{Problem, outline::Node};

/// Why a profile's file cannot be used. It never quotes a value that could be a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    /// The file.
    pub path: PathBuf,
    /// The line, from 1, unless the fault is with the file as a whole.
    pub line: Option<usize>,
    /// The key, what is wrong and the fix.
    pub problem: Problem,
}

impl ConfigError {
    pub(crate) fn new(path: &Path, line: Option<usize>, problem: Problem) -> Self {
        Self { path: path.to_owned(), line, problem }
    }

    pub(crate) fn whole(path: &Path, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(path, None, Problem::new("", message, fix))
    }

    pub(crate) fn io(path: &Path, cause: &io::Error) -> Self {
        Self::whole(path, cause.to_string(), "Check the path, its owner and its permissions.")
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path.display(), anyy_text::printable(&self.problem.to_string()))
    }
}

impl std::error::Error for ConfigError {}

/// Rewords an error from reading the value at `at`.
pub(crate) fn from_yaml(cause: &Yaml, at: &serde_path_to_error::Path, outline: &Node, path: &Path) -> ConfigError {
    let mut key =
        if at.iter().len() == 0 { String::new() } else { at.to_string().trim_end_matches(['?', '.']).to_owned() };
    let mut cause = cause.without_snippet();
    while let Yaml::AliasError { error, .. } = cause {
        cause = error.without_snippet();
    }
    let wrong = |wanted: &str| (format!("expected {wanted}"), example(wanted).to_owned());
    let (message, fix) = match cause {
        Yaml::SerdeUnknownField { field, expected, .. } => {
            if !key.ends_with(field.as_str()) {
                key = if key.is_empty() { field.clone() } else { format!("{key}.{field}") };
            }
            let fix = match nearest(field, expected.iter().copied()) {
                Some(name) => format!("Did you mean `{name}`? The keys here are {}.", expected.join(", ")),
                None => "Remove it: this block has no settings.".to_owned(),
            };
            ("unknown key".to_owned(), fix)
        }
        Yaml::SerdeUnknownVariant { variant, expected, .. } => {
            let closest = nearest(variant, expected.iter().copied()).unwrap_or_default();
            // A long word in the wrong place may be a pasted key.
            let value = if anyy_text::exceeds(variant, 20) { "this".to_owned() } else { format!("`{variant}`") };
            (format!("{value} is not one of {}", expected.join(", ")), format!("Did you mean `{closest}`?"))
        }
        Yaml::SerdeMissingField { field, .. } => {
            (format!("`{field}` is missing"), format!("Add `{field}:` with a value."))
        }
        Yaml::SerdeInvalidType { expected, .. }
        | Yaml::SerdeInvalidValue { expected, .. }
        | Yaml::SerdeInvalidLength { expected, .. } => wrong(plain_name(expected)),
        Yaml::InvalidScalar { ty, .. } => wrong(plain_name(ty)),
        Yaml::Unexpected { expected, .. } => wrong(plain_name(expected)),
        Yaml::NullIntoString { .. } => ("the value is empty".to_owned(), "Give it a value or remove it.".to_owned()),
        Yaml::Budget { .. } | Yaml::AliasReplayLimitExceeded { .. } | Yaml::AliasExpansionLimitExceeded { .. } => {
            ("aliases make the file too large".to_owned(), "Write the values out.".to_owned())
        }
        // A type that checks itself reports a `Problem`, which arrives here as text.
        Yaml::Message { msg, .. } => match msg.split_once(". ") {
            Some((message, fix)) => (message.to_owned(), fix.to_owned()),
            None => (msg.clone(), "Correct the value or remove it.".to_owned()),
        },
        _ => (UserMessageFormatter.format_message(cause).into_owned(), "Correct the value or remove it.".to_owned()),
    };
    let line = match cause.location() {
        Some(location) if key.is_empty() => location.line() as usize,
        _ => outline.line_of(&key),
    };
    ConfigError::new(path, Some(line), Problem::new(key, message, fix))
}

const LIST: &str = "a list";
const BLOCK: &str = "a block of keys";
const TEXT: &str = "a single value";
const COUNT: &str = "a whole number that is not negative";

/// What serde and the YAML reader call a type, in a user's words.
fn plain_name(expected: &str) -> &str {
    match expected {
        "u8" | "u16" | "u32" | "u64" | "usize" => COUNT,
        "i8" | "i16" | "i32" | "i64" | "isize" => "a whole number",
        "f32" | "f64" | "floating point" => "a number",
        _ if expected.contains("bool") => "true or false",
        _ if expected.contains("sequence") => LIST,
        _ if expected.contains("string") || expected.contains("scalar") => TEXT,
        _ if expected.contains("map") || expected.starts_with("struct ") => BLOCK,
        _ => expected,
    }
}

fn example(wanted: &str) -> &'static str {
    match wanted {
        LIST => "Write `[one, two]`, or put each item on its own line after `- `.",
        BLOCK => "Write each `key: value` on its own line, indented under this one.",
        TEXT => "Write it on this line, in quotes if it contains `: ` or starts with `[` or `{`.",
        COUNT => "Write digits only, without a unit, and keep within the setting's range.",
        _ => "Correct the value or remove it.",
    }
}
