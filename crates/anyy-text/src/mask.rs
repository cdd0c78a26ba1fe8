//! Hiding known secret values.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// How every mask starts: a secret named `KEY` is shown as `[masked:KEY]`.
pub const MASK_PREFIX: &str = "[masked:";

/// Shorter values, such as `true` or `local`, would match ordinary words.
const SHORTEST_SECRET: usize = 8;

/// Replaces known secret values with their names.
#[derive(Default)]
pub struct Masker {
    finder: Option<AhoCorasick>,
    masks: Vec<String>,
}

impl Masker {
    /// Takes pairs of name and value.
    pub fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (masks, values): (Vec<_>, Vec<_>) = secrets
            .into_iter()
            .filter(|(_, value)| value.len() >= SHORTEST_SECRET)
            .map(|(name, value)| (format!("{MASK_PREFIX}{name}]"), value))
            .unzip();
        // The default DFA takes a millisecond to build, which every first turn would pay.
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .build(values)
            .expect("an environment is far smaller than the automaton's limit");
        Self { finder: Some(finder), masks }
    }

    /// The text with every secret masked.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.finder {
            Some(finder) if finder.is_match(text) => finder.replace_all(text, &self.masks).into(),
            _ => text.into(),
        }
    }

    /// The first of this masker's masks that stands in `text`, which shows that the text was copied from a result.
    pub fn find_mask(&self, text: &str) -> Option<&str> {
        self.masks.iter().map(String::as_str).find(|mask| text.contains(mask))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_secret_wins_and_short_values_stay() {
        let masker = Masker::new([("A", "sk-12345678"), ("B", "sk-12345678-long"), ("C", "true")]);
        assert_eq!(masker.mask("sk-12345678-long, sk-12345678, true"), "[masked:B], [masked:A], true");
        assert_eq!(masker.find_mask("key = [masked:A]"), Some("[masked:A]"));
        assert_eq!(Masker::new([]).mask("text"), "text");
    }
}
