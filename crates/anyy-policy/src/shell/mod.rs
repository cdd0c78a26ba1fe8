//! A shell line as the simple commands in it.
//!
//! Whatever the parser does not fully understand counts against the line: allow rules do not cover it, and deny and
//! ask rules make it ask.

mod parse;
mod read_only;
mod wrappers;

pub use read_only::plainly_read_only;

use crate::{Access, CommandPattern, pattern::Match};

/// Stands in a word for text that is known only when the command runs: an expansion, a substitution or a glob.
pub(crate) const UNKNOWN: char = '\u{1}';

/// Programs whose every argument matters, so that a grant names the whole command.
const GRANTED_EXACTLY: &[&str] = &[
    "rm", "rmdir", "mv", "cp", "ln", "dd", "tee", "chmod", "chown", "kill", "pkill", "killall", "shred", "truncate",
    "scp", "rsync",
];

/// How much of a line is understood.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Clarity {
    /// Its commands are all that it does.
    #[default]
    Plain,
    /// Its commands were found, but it also computes or defines things that a pattern cannot vouch for.
    Intricate,
    /// It may run commands that were not found.
    Opaque,
}

/// One simple command, with quotes removed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Command {
    /// Assignments that could change what runs, then the program and its arguments.
    words: Vec<String>,
    /// How many of the words are assignments.
    assignments: usize,
}

impl Command {
    fn argv(&self) -> &[String] {
        &self.words[self.assignments..]
    }

    /// The pattern that a grant for this command saves.
    fn pattern(&self) -> Option<CommandPattern> {
        let argv = self.argv();
        let program = argv.first().map_or("", |program| program_name(program));
        let exact = GRANTED_EXACTLY.contains(&program) || wrappers::runs_other_commands(program);
        // What is kept is the part that says what runs: `git push`, `python run.py`, `python -m pytest`.
        let kept = match argv {
            _ if exact => None,
            [name, ..] if read_only::takes_any_arguments(name) => Some(1),
            [_, flag, _, ..] if flag == "-m" && program.starts_with("python") => Some(3),
            [_, verb, what, ..] if matches!(verb.as_str(), "run" | "exec" | "compose") && !what.starts_with('-') => {
                Some(3)
            }
            [_, verb, ..] if !verb.starts_with('-') && !matches!(verb.as_str(), "run" | "exec") => Some(2),
            _ => None,
        };
        let words = &self.words[..kept.map_or(self.words.len(), |kept| self.assignments + kept)];
        if words.iter().any(|word| word.contains([UNKNOWN, '*', '\n'])) {
            return None;
        }
        let bare =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@%+,~".contains(c));
        let quote = |word: &String| {
            if bare(word) { Some(word.clone()) } else { Some(shlex::try_quote(word).ok()?.into_owned()) }
        };
        let text = words.iter().map(quote).collect::<Option<Vec<_>>>()?.join(" ");
        if kept.is_some() { format!("{text} *") } else { text }.parse().ok()
    }
}

/// A parsed line.
#[derive(Debug, Default)]
pub(crate) struct Script {
    /// Every command written in it, those in substitutions included.
    commands: Vec<Command>,
    /// What those commands may start in turn (`sudo rm`, `bash -c 'rm'`).
    wrapped: Vec<Vec<String>>,
    /// The files that it redirects from or to.
    redirected: Vec<String>,
    /// A redirection does more than read a file or discard output.
    writes: bool,
    clarity: Clarity,
}

impl Script {
    pub fn parse(line: &str) -> Self {
        Self::parse_nested(line, 0)
    }

    fn parse_nested(line: &str, depth: usize) -> Self {
        let mut script = parse::parse(line);
        wrappers::look_inside(&mut script, depth);
        script
    }

    fn blur(&mut self, clarity: Clarity) {
        self.clarity = self.clarity.max(clarity);
    }

    fn every_argv(&self) -> impl Iterator<Item = &[String]> {
        self.commands.iter().map(Command::argv).chain(self.wrapped.iter().map(Vec::as_slice))
    }

    /// The words that could name a file or an address.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let words = self
            .every_argv()
            .flat_map(|argv| argv.iter().skip(usize::from(argv.first().is_some_and(|program| !program.contains('/')))));
        let values = words.map(|word| {
            word.strip_prefix('-').and_then(|option| option.split_once('=')).map_or(word.as_str(), |(_, value)| value)
        });
        values.chain(self.redirected.iter().map(String::as_str))
    }

    /// The most that command patterns can allow this line, or `None` if they cannot allow it at all.
    ///
    /// A pattern says nothing about redirections, so a line that writes through one must stay confined.
    pub fn most_access(&self, confined: bool) -> Option<Access> {
        match (self.clarity, self.writes) {
            (Clarity::Plain, false) => Some(Access::Full),
            (Clarity::Plain, true) if confined => Some(Access::Network),
            _ => None,
        }
    }

    pub fn is_covered_by(&self, patterns: &[&CommandPattern]) -> bool {
        !self.commands.is_empty()
            && self.commands.iter().all(|command| patterns.iter().any(|pattern| pattern.covers(&command.words)))
    }

    pub fn is_caught_by(&self, pattern: &CommandPattern) -> Match {
        let floor = if self.clarity == Clarity::Opaque { Match::Maybe } else { Match::No };
        let with_assignments = self
            .commands
            .iter()
            .filter(|command| command.assignments > 0)
            .map(|command| pattern.covers(&command.words).into());
        self.every_argv().map(|argv| pattern.catches(argv)).chain(with_assignments).fold(floor, Match::max)
    }

    /// A pattern for each command, if each has one.
    pub fn patterns(&self) -> Option<Vec<CommandPattern>> {
        self.commands.iter().map(Command::pattern).collect::<Option<Vec<_>>>().filter(|patterns| !patterns.is_empty())
    }
}

/// A program without its directory.
pub(crate) fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}
