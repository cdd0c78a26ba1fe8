//! Words, in scripts with and without spaces.
//!
//! SQLite's tokeniser takes a whole Chinese sentence for one word. So such text is indexed as overlapping pairs of
//! characters plus its single characters, and any stretch of it can be found as a phrase of pairs.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

const MAX_QUERY_CHARS: usize = 500;
const SNIPPET_CHARS: usize = 240;
const SNIPPET_LEAD: usize = 60;
/// The length in bytes at which a message starts to rank lower for being long.
const USUAL_LENGTH: f64 = 400.0;

/// The words of a literal query.
pub struct Terms {
    whole: String,
    words: Vec<String>,
}

impl Terms {
    /// Fails if the query is too long or has nothing to look for.
    pub fn new(query: &str) -> Result<Self> {
        ensure!(!anyy_text::exceeds(query, MAX_QUERY_CHARS), "the query is longer than {MAX_QUERY_CHARS} characters");
        let whole = fold(query.trim());
        let pieces = whole.split(|c: char| c.is_whitespace() || c.is_control() || is_wide_punctuation(c));
        let words = pieces.flat_map(runs).map(|run| run.trim_matches(|c: char| c.is_ascii_punctuation()));
        let words: BTreeSet<_> = words.filter(|word| word.contains(char::is_alphanumeric)).map(str::to_owned).collect();
        ensure!(!words.is_empty(), "the query has no letters or digits");
        Ok(Self { whole, words: words.into_iter().collect() })
    }

    /// Each word as a quoted FTS5 phrase, in which nothing is an operator, and whether it can start a longer word.
    pub(super) fn phrases(&self) -> impl Iterator<Item = (String, bool)> {
        self.words.iter().map(|word| {
            let unspaced = word.starts_with(is_unspaced);
            let mut tokens = String::new();
            if unspaced && word.chars().nth(1).is_some() {
                push_pairs(word, &mut tokens);
            } else {
                tokens = word.chars().map(narrow).collect();
            }
            (format!("\"{}\"", tokens.replace('"', "\"\"")), !unspaced && anyy_text::exceeds(word, 2))
        })
    }

    /// How well `text` answers the query; zero if it has none of the words. This is BM25's weighting of repeats and
    /// length, with a bonus for the query as it was written.
    pub fn score(&self, text: &str) -> f64 {
        let text = fold(text);
        let length = 0.5 + 0.5 * text.len() as f64 / USUAL_LENGTH;
        let weigh = |count: usize| count as f64 / (count as f64 + 1.2 * length);
        let words: f64 = self.words.iter().map(|word| weigh(occurrences(&text, root(word)).count())).sum();
        words / self.words.len() as f64 + weigh(occurrences(&text, &self.whole).count())
    }

    /// One line of `text` around its best match.
    pub fn snippet(&self, text: &str) -> String {
        let folded = fold(text);
        let longest =
            || self.words.iter().filter_map(|word| Some((word.len(), occurrences(&folded, root(word)).next()?))).max();
        let at = occurrences(&folded, &self.whole).next().or_else(|| Some(longest()?.1)).unwrap_or(0);
        let (before, after) = text.split_at(at);
        let lead = anyy_text::tail(before, SNIPPET_LEAD);
        let cut = if lead.len() < before.len() { "…" } else { "" };
        anyy_text::one_line(&format!("{cut}{lead}{}", anyy_text::head(after, 4 * SNIPPET_CHARS)), SNIPPET_CHARS)
    }
}

/// The text as the index takes it.
pub(super) fn spaced(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let mut tokens = String::with_capacity(text.len() * 2);
    let mut singles = BTreeSet::new();
    for run in runs(text) {
        if run.starts_with(is_unspaced) {
            push_pairs(run, &mut tokens);
            singles.extend(run.chars());
        } else {
            tokens.extend(run.chars().map(narrow));
        }
        // A lone token between runs keeps a phrase from matching across them.
        tokens.push_str(" \u{E000} ");
    }
    tokens.extend(singles.into_iter().flat_map(|single| [single, ' ']));
    tokens
}

fn push_pairs(run: &str, tokens: &mut String) {
    tokens.extend(run.chars().zip(run.chars().skip(1)).flat_map(|(first, second)| [first, second, ' ']));
}

/// Splits wherever the text passes between a script with spaces and one without.
fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let unspaced = is_unspaced(text.chars().next()?);
        let (run, rest) = text.split_at(text.find(|c| is_unspaced(c) != unspaced).unwrap_or(text.len()));
        text = rest;
        Some(run)
    })
}

/// Chinese, Japanese, Korean (whose particles join their words), Thai and Lao.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{0E01}'..='\u{0E3A}' | '\u{0E40}'..='\u{0E4E}' | '\u{0E81}'..='\u{0ECE}'
        | '\u{3005}'..='\u{3007}' | '\u{3041}'..='\u{3096}' | '\u{30A1}'..='\u{30FA}' | '\u{30FC}'
        | '\u{3400}'..='\u{4DBF}' | '\u{4E00}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7A3}' | '\u{F900}'..='\u{FAFF}'
        | '\u{20000}'..='\u{323AF}')
}

fn is_wide_punctuation(c: char) -> bool {
    "，。、；：！？（）【】《》「」“”".contains(c)
}

/// Full-width letters and digits as their ASCII forms.
fn narrow(c: char) -> char {
    match c {
        '\u{FF01}'..='\u{FF5E}' => char::from((u32::from(c) - 0xFEE0) as u8),
        _ => c,
    }
}

/// Lower-cases without moving any character, so that offsets in the result hold in `text`.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower = |c: char| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c);
    text.chars().map(|c| if is_unspaced(c) { c } else { lower(c) }).collect()
}

/// The part that a word shares with its other English forms. The index stems properly; this only has to find, in a
/// message that matched, about where it did.
fn root(word: &str) -> &str {
    let stem = ["ings", "ing", "ies", "ed", "es", "s", "e", "y"].iter().find_map(|ending| word.strip_suffix(ending));
    stem.filter(|stem| stem.len() >= 3).unwrap_or(word)
}

/// The offsets at which `needle` starts a word.
fn occurrences<'a>(text: &'a str, needle: &'a str) -> impl Iterator<Item = usize> + 'a {
    let joins = |c: char| c.is_alphanumeric() && !is_unspaced(c);
    let starts = text.match_indices(needle).map(|(at, _)| at);
    starts.filter(move |at| !(needle.starts_with(joins) && text.split_at(*at).0.ends_with(joins)))
}
