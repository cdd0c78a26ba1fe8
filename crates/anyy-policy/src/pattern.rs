//! Patterns for commands, paths and hosts.
//!
//! Each is read two ways. `covers` serves allow rules and holds only when a match is certain. `catches` serves deny
//! and ask rules and errs towards matching.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::{
    Problem, normalise,
    shell::{UNKNOWN, program_name},
};

/// Stands between words when a command is matched as one text, so that a quoted space is not a word break.
const BREAK: &str = "\0";

/// How surely a deny or ask rule applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Match {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(matched: bool) -> Self {
        if matched { Self::Yes } else { Self::No }
    }
}

/// Matches `text` against a pattern in which `*` stands for any run of characters.
pub(crate) fn wildcard(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    rest.strip_suffix(last)
        .and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

/// Makes a pattern read, print and compare as the text that it was written in.
macro_rules! written_as_text {
    ($($name:ident),+) => {$(
        impl TryFrom<String> for $name {
            type Error = Problem;

            fn try_from(text: String) -> Result<Self, Problem> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(pattern: $name) -> Self {
                pattern.text
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.text)
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.text == other.text
            }
        }

        impl Eq for $name {}
    )+};
}

written_as_text!(CommandPattern, PathPattern, HostPattern);

/// The words of one simple command, where `*` stands for anything. A final ` *` also stands for nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CommandPattern {
    text: String,
    joined: String,
}

impl std::str::FromStr for CommandPattern {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let words = shlex::split(text).filter(|words| !words.is_empty() && !text.contains(['\0', UNKNOWN]));
        let Some(words) = words else {
            return Err(Problem::new(
                "",
                "the command is empty or has an open quote",
                "Write it like \"cargo test *\".",
            ));
        };
        if words.iter().any(|word| matches!(word.as_str(), "|" | "||" | "&&" | ";" | "&" | ">" | ">>" | "<")) {
            let message = "a pattern matches one command, without pipes, lists or redirections";
            return Err(Problem::new("", message, "Write one rule for each command."));
        }
        Ok(Self { text: text.trim().to_owned(), joined: words.join(BREAK) })
    }
}

impl CommandPattern {
    fn matches(&self, command: &str) -> bool {
        wildcard(&self.joined, command) || self.joined.strip_suffix("\0*").is_some_and(|bare| wildcard(bare, command))
    }

    pub(crate) fn covers(&self, words: &[String]) -> bool {
        self.matches(&words.join(BREAK))
    }

    pub(crate) fn catches(&self, words: &[String]) -> Match {
        let Some((program, arguments)) = words.split_first() else { return Match::No };
        let short = program_name(program).to_lowercase();
        self.catches_as(program, arguments).max(self.catches_as(&short, arguments))
    }

    fn catches_as(&self, program: &str, arguments: &[String]) -> Match {
        let join = |arguments: &[String]| arguments.iter().fold(program.to_owned(), |text, word| text + BREAK + word);
        let starts = |command: &str| self.matches(command) || wildcard(&format!("{}\0*", self.joined), command);
        let command = join(arguments);
        if starts(&command) {
            return Match::Yes;
        }
        // An expansion could become the rest of the pattern.
        let fixed = self.joined.split('*').next().unwrap_or_default();
        let expands =
            command.split_once(UNKNOWN).is_some_and(|(known, _)| fixed.starts_with(known) || known.starts_with(fixed));
        // Options can stand before or among the words named: `git -C dir push`, `git push origin --force`.
        let mut named = self.joined.split(BREAK);
        let reordered = named.next().is_some_and(|name| wildcard(name, program))
            && arguments.iter().any(|word| word.starts_with('-'))
            && named.all(|name| arguments.iter().any(|word| wildcard(name, word)));
        if expands || reordered { Match::Maybe } else { Match::No }
    }
}

/// A glob that is absolute, starts with `~/`, or is relative to the workspace. `*` stops at `/` and `**` does not.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PathPattern {
    text: String,
    strict: OnceLock<Option<GlobMatcher>>,
    loose: OnceLock<Option<GlobMatcher>>,
}

impl std::str::FromStr for PathPattern {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let fix = "Write a glob such as \"notes/**\", \"~/Documents/**\" or \"/srv/*.txt\".";
        if text.trim().is_empty() || text.split('/').any(|part| part == "..") {
            return Err(Problem::new("", "the path is empty or contains `..`", fix));
        }
        GlobBuilder::new(text).build().map_err(|error| Problem::new("", error.kind().to_string(), fix))?;
        Ok(Self { text: text.to_owned(), strict: OnceLock::new(), loose: OnceLock::new() })
    }
}

impl PathPattern {
    /// The directory that the glob starts from, and the glob below it.
    fn anchored<'a>(&self, workspace: &'a Path, home: Option<&'a Path>) -> (Option<&'a Path>, &str) {
        if let Some(glob) = self.text.strip_prefix("~/") {
            (home, glob)
        } else if let Some(glob) = self.text.strip_prefix('/') {
            (Some(Path::new("/")), glob)
        } else {
            (Some(workspace), self.text.trim_start_matches("./"))
        }
    }

    pub(crate) fn covers(&self, path: &Path, workspace: &Path, home: Option<&Path>) -> bool {
        let (base, glob) = self.anchored(workspace, home);
        let path = normalise(path);
        let Some(below) = base.and_then(|base| path.strip_prefix(base).ok()) else { return false };
        let matcher = self.strict.get_or_init(|| {
            let glob = if glob.ends_with('/') { format!("{glob}**") } else { glob.to_owned() };
            Some(GlobBuilder::new(&glob).literal_separator(true).build().ok()?.compile_matcher())
        });
        matcher.as_ref().is_some_and(|matcher| matcher.is_match(below))
    }

    /// Also ignores case, takes a directory to include its contents, and finds `*.pem` or `**/x` anywhere.
    pub(crate) fn catches(&self, path: &Path, workspace: &Path, home: Option<&Path>) -> bool {
        let (base, glob) = self.anchored(workspace, home);
        let fold = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        let path = fold(&normalise(path));
        let bare_name = !self.text.contains('/');
        let below = base.and_then(|base| path.strip_prefix(fold(base)).ok());
        let Some(below) = below.or((bare_name || self.text.starts_with("**/")).then_some(&path)) else { return false };
        let matcher = self.loose.get_or_init(|| {
            let glob = glob.trim_end_matches("/**").trim_end_matches('/').to_lowercase();
            let glob = if bare_name { format!("**/{glob}") } else { glob };
            Some(GlobBuilder::new(&glob).literal_separator(true).build().ok()?.compile_matcher())
        });
        matcher.as_ref().is_none_or(|matcher| below.ancestors().any(|part| matcher.is_match(part)))
    }
}

/// A host name with an optional port, such as `example.com`, `*.example.com` or `localhost:8080`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    text: String,
}

impl std::str::FromStr for HostPattern {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text.is_empty() || !text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:*[]".contains(c)) {
            let fix = "Write it like \"example.com\" or \"*.example.com\", in ASCII and without a scheme or path.";
            return Err(Problem::new("", "this is not a host name", fix));
        }
        Ok(Self { text: text.trim_end_matches('.').to_ascii_lowercase() })
    }
}

impl HostPattern {
    /// A pattern without a port matches every port.
    pub(crate) fn matches(&self, host: &str) -> bool {
        let host = host.to_ascii_lowercase();
        let port = host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
        let name = port.map_or(host.as_str(), |(name, _)| name).trim_end_matches('.');
        wildcard(&self.text, name) || port.is_some_and(|(_, port)| wildcard(&self.text, &format!("{name}:{port}")))
    }
}
