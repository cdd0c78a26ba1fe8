//! What was typed before, kept in the profile as one JSON string a line.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

const KEPT: usize = 1_000;
/// Longer entries are pasted documents.
const LONGEST_BYTES: usize = 10_000;

#[derive(Default)]
pub struct History {
    path: Option<PathBuf>,
    entries: Vec<String>,
    /// While browsing: the entry shown, and the draft that it replaced.
    browsing: Option<(usize, String)>,
}

impl History {
    /// A file that is missing or damaged only means less history.
    pub fn load(path: PathBuf) -> Self {
        let bytes = fs::read(&path).unwrap_or_default();
        let text = anyy_text::decode(&bytes);
        let lines: Vec<_> = text.lines().collect();
        let recent = &lines[lines.len().saturating_sub(KEPT)..];
        if lines.len() > 2 * KEPT {
            let _ = fs::write(&path, recent.join("\n") + "\n");
        }
        let entries = recent.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Self { path: Some(path), entries, browsing: None }
    }

    /// As in a shell, text that starts with a space is not kept.
    pub fn add(&mut self, text: &str) {
        self.browsing = None;
        if !text.starts_with(' ') && text.len() <= LONGEST_BYTES && self.entries.last().is_none_or(|last| last != text)
        {
            self.entries.push(text.to_owned());
            let _ = self.append(text);
        }
    }

    fn append(&self, text: &str) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let line = serde_json::to_string(text)? + "\n";
        OpenOptions::new().create(true).append(true).mode(0o600).open(path)?.write_all(line.as_bytes())
    }

    /// The next older or newer entry that contains what was typed before browsing began. Past the newest is that draft.
    pub fn step(&mut self, shown: &str, older: bool) -> Option<String> {
        let untouched = self.browsing.take().filter(|(at, _)| self.entries[*at] == shown);
        let (at, draft) = untouched.unwrap_or_else(|| (self.entries.len(), shown.to_owned()));
        let matches = |index: &usize| self.entries[*index].contains(&draft) && self.entries[*index] != shown;
        let found = if older { (0..at).rev().find(matches) } else { (at + 1..self.entries.len()).find(matches) };
        match found.or((older && at < self.entries.len()).then_some(at)) {
            Some(index) => {
                self.browsing = Some((index, draft));
                Some(self.entries[index].clone())
            }
            None => (!older).then_some(draft),
        }
    }
}
