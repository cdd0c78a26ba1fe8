//! Searching a tree on all cores, for the first matches in the order of their paths.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::Override;
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::RwLock;

use super::marks;

const LINE_CHARS: usize = 300;
/// How much of a long line is shown ahead of its match.
const LEAD_BYTES: usize = 100;
/// A file with a longer line counts as unreadable.
const LONGEST_LINE: usize = 256 << 20;

/// A line to show. Listing files yields one empty match for each.
pub struct Line {
    pub number: u64,
    pub is_match: bool,
    pub text: String,
}

pub struct Search<'a> {
    pub root: &'a Path,
    /// Without one, files are listed.
    pub matcher: Option<RegexMatcher>,
    pub globs: Override,
    pub context: usize,
    pub limit: usize,
    /// Whether a file is kept out of the results.
    pub is_hidden: &'a (dyn Fn(&Path) -> bool + Sync),
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

/// The files with the first `limit` matches, and with one more if there is one.
#[derive(Default)]
pub struct Found {
    pub files: BTreeMap<PathBuf, Vec<Line>>,
    pub matches: usize,
    pub unreadable: usize,
}

impl Found {
    fn add(&mut self, path: PathBuf, lines: Vec<Line>, limit: usize) {
        let count = |lines: &[Line]| lines.iter().filter(|line| line.is_match).count();
        self.matches += count(&lines);
        self.files.insert(path, lines);
        while let Some(last) = self.files.last_entry()
            && self.matches - count(last.get()) > limit
        {
            self.matches -= count(&last.remove());
        }
    }

    /// Whether nothing at or under `path` could be among the first matches.
    fn is_past(&self, path: &Path, limit: usize) -> bool {
        self.matches > limit && self.files.last_key_value().is_some_and(|(last, _)| path > last.as_path())
    }
}

impl Search<'_> {
    pub fn run(&self) -> Found {
        let (found, unreadable) = (RwLock::new(Found::default()), AtomicUsize::new(0));
        let visitor = || {
            let (mut searcher, matcher) = (self.searcher(), self.matcher.clone());
            let (found, unreadable) = (&found, &unreadable);
            move |entry: Result<DirEntry, ignore::Error>| {
                let Ok(entry) = entry.inspect_err(|_| _ = unreadable.fetch_add(1, Ordering::Relaxed)) else {
                    return WalkState::Continue;
                };
                if (self.is_cancelled)() {
                    return WalkState::Quit;
                }
                if (entry.depth() > 0 && entry.file_name() == ".git") || found.read().is_past(entry.path(), self.limit)
                {
                    return WalkState::Skip;
                }
                match self.search(&entry, &mut searcher, matcher.as_ref()) {
                    Ok(lines) if lines.is_empty() || (self.is_hidden)(entry.path()) => {}
                    Ok(lines) => found.write().add(entry.into_path(), lines, self.limit),
                    Err(_) => _ = unreadable.fetch_add(1, Ordering::Relaxed),
                }
                WalkState::Continue
            }
        };
        let mut walk = WalkBuilder::new(self.root);
        walk.hidden(false).require_git(false).overrides(self.globs.clone());
        if self.root.is_dir() {
            walk.build_parallel().run(|| Box::new(visitor()));
        } else {
            walk.build().map(visitor()).for_each(drop);
        }
        Found { unreadable: unreadable.into_inner(), ..found.into_inner() }
    }

    fn searcher(&self) -> Searcher {
        SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LONGEST_LINE))
            .before_context(self.context)
            .after_context(self.context)
            .max_matches(Some(self.limit as u64 + 1))
            .build()
    }

    fn search(
        &self,
        entry: &DirEntry,
        searcher: &mut Searcher,
        matcher: Option<&RegexMatcher>,
    ) -> io::Result<Vec<Line>> {
        let mut lines = Vec::new();
        match (entry.file_type(), matcher) {
            (Some(kind), Some(matcher)) if kind.is_file() => {
                searcher.search_path(matcher, entry.path(), Collector { matcher, lines: &mut lines })?;
            }
            (Some(kind), None) if !kind.is_dir() => lines.push(Line { number: 0, is_match: true, text: String::new() }),
            _ => {}
        }
        Ok(lines)
    }
}

struct Collector<'a> {
    matcher: &'a RegexMatcher,
    lines: &'a mut Vec<Line>,
}

impl Collector<'_> {
    fn push(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> io::Result<bool> {
        let bytes = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(bytes);
        let found = if bytes.len() > LINE_CHARS { self.matcher.find(bytes).ok().flatten() } else { None };
        let from = found.map_or(0, |found| found.start().saturating_sub(LEAD_BYTES));
        let part = String::from_utf8_lossy(&bytes[from..bytes.len().min(from + 4 * LINE_CHARS + 4)]);
        let text = match from {
            0 => marks::cut(&part, LINE_CHARS),
            _ => marks::CUT.to_owned() + &marks::cut(part.trim_start_matches(char::REPLACEMENT_CHARACTER), LINE_CHARS),
        };
        self.lines.push(Line { number: number.unwrap_or_default(), is_match, text });
        Ok(true)
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.push(line.line_number(), line.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.push(line.line_number(), line.bytes(), false)
    }
}
