//! Completing commands, skills, tools and paths.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Chat;
use super::commands::COMMANDS;
use super::events::{items, text};

/// A directory with more entries than this is completed from the first of them.
const DIRECTORY_ENTRIES: usize = 5_000;

/// Names with their descriptions.
#[derive(Default)]
pub struct Vocabulary {
    pub skills: Vec<(String, String)>,
    tools: Vec<(String, String)>,
}

fn described(list: &Value) -> Vec<(String, String)> {
    items(list).iter().map(|item| (text(&item["name"]).to_owned(), text(&item["description"]).to_owned())).collect()
}

impl Vocabulary {
    pub fn learn_skills(&mut self, listing: &Value) {
        self.skills = described(&listing["skills"]);
    }

    pub fn learn_tools(&mut self, listing: &Value) {
        self.tools = described(&listing["tools"]);
    }

    /// What the last word of a command could become, each with its description.
    pub fn offers(&self, draft: &str) -> Vec<(String, &str)> {
        let (word, mut offers): (_, Vec<_>) = match draft.split_once(' ') {
            None if draft.starts_with('/') => {
                let commands = COMMANDS.iter().map(|command| (command.name.to_owned(), command.about));
                (
                    draft,
                    commands
                        .chain(self.skills.iter().map(|(name, about)| (format!("/{name}"), about.as_str())))
                        .collect(),
                )
            }
            Some(("/call" | "/tools", word)) => {
                (word, self.tools.iter().map(|(name, about)| (name.clone(), about.as_str())).collect())
            }
            _ => return Vec::new(),
        };
        offers.retain(|(name, _)| name.starts_with(word));
        offers
    }
}

impl Chat {
    /// Extends the word before the cursor as far as all its completions agree.
    pub(super) fn complete(&mut self) {
        let before = self.editor.before_cursor();
        let word = before.rsplit([' ', '\n', '"', '\'', '`']).next().unwrap_or_default().trim_start_matches(['!', '@']);
        let mut offers: Vec<_> = self.vocabulary.offers(before).into_iter().map(|(name, _)| name + " ").collect();
        if offers.is_empty() {
            offers = paths(word, self.session.workspace.as_deref().unwrap_or(Path::new(".")));
            let names = offers.iter().filter_map(|path| path.trim_end().split_inclusive('/').next_back());
            self.hint = (offers.len() > 1).then(|| names.take(100).collect::<Vec<_>>().join("  "));
        }
        let shared =
            |a: String, b: String| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        let added = offers.into_iter().reduce(shared).and_then(|shared| Some(shared.strip_prefix(word)?.to_owned()));
        self.editor.insert(&added.unwrap_or_default());
    }
}

/// A path as typed: absolute, under `~/`, or relative to `base`.
pub fn resolve(path: &str, base: &Path) -> PathBuf {
    let under_home = path.strip_prefix("~/").zip(std::env::home_dir());
    under_home.map_or_else(|| base.join(path), |(rest, home)| home.join(rest))
}

fn paths(word: &str, base: &Path) -> Vec<String> {
    let (directory, start) = word.split_at(word.trim_end_matches(|c| c != '/').len());
    let entries = std::fs::read_dir(resolve(directory, base)).into_iter().flatten().flatten().take(DIRECTORY_ENTRIES);
    let mut paths: Vec<_> = entries
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let is_wanted = name.starts_with(start) && !(start.is_empty() && name.starts_with('.'));
            is_wanted.then(|| format!("{directory}{name}{}", if entry.path().is_dir() { '/' } else { ' ' }))
        })
        .collect();
    paths.sort();
    paths
}
