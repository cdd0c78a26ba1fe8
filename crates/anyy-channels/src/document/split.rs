//! Cuts a [`Document`] into parts that a platform accepts.

use unicode_segmentation::UnicodeSegmentation;

use super::{Document, Kind, Line};

impl Document {
    /// Parts that each satisfy `fits`, in order. Cuts fall between paragraphs where that leaves a part at least half
    /// full, else between lines, words or characters. No part is blank, and nothing but blank lines is dropped.
    pub fn split(self, fits: impl Fn(&Document) -> bool) -> Vec<Document> {
        let part_of = |lines: &[Line]| {
            let end = lines.iter().rposition(|line| !line.is_blank()).map_or(0, |last| last + 1);
            Document { lines: lines[..end].to_vec() }
        };
        let mut lines = self.lines;
        let mut parts = Vec::new();
        let mut start = 0;
        while let Some(blanks) = lines[start..].iter().position(|line| !line.is_blank()) {
            start += blanks;
            let rest = &lines[start..];
            let count = most(rest.len(), |count| fits(&part_of(&rest[..count])));
            if count == 0 {
                let (head, tail) = cut_line(&rest[0], |head| fits(&Document { lines: vec![head] }));
                parts.extend(Some(part_of(&[head])).filter(|part| !part.lines.is_empty()));
                lines[start] = tail;
                continue;
            }
            let is_gap = |at: &usize| rest.get(*at).is_none_or(|line| line.is_blank() && line.kind == Kind::Prose);
            let count = (count.div_ceil(2)..=count).rev().find(is_gap).unwrap_or(count);
            parts.push(part_of(&rest[..count]));
            start += count;
        }
        parts
    }
}

/// The largest count up to `limit` that fits. It starts small, so the work depends on a part's size and not on
/// the whole message's.
fn most(limit: usize, fits: impl Fn(usize) -> bool) -> usize {
    let (mut good, mut bad) = (0, limit + 1);
    while good + 1 < bad {
        let count = (good * 2 + 1).min(good.midpoint(bad));
        if fits(count) { good = count } else { bad = count }
    }
    good
}

/// The longest start of an over-long line that fits, and the rest.
fn cut_line(line: &Line, fits: impl Fn(Line) -> bool) -> (Line, Line) {
    let text = line.text();
    let chars = most(text.chars().count(), |chars| fits(split_line(line, anyy_text::head(&text, chars).len()).0));
    let room = anyy_text::head(&text, chars.max(1)).len();
    let ends = text.grapheme_indices(true).map(|(at, grapheme)| (at + grapheme.len(), grapheme));
    let ends: Vec<_> = ends.take_while(|(end, _)| *end <= room).collect();
    let ends_phrase = |grapheme: &str| grapheme.starts_with(|c: char| c.is_whitespace() || "。，、；！？".contains(c));
    let phrase = ends.iter().rfind(|(end, grapheme)| *end >= room / 2 && ends_phrase(grapheme));
    split_line(line, phrase.or(ends.last()).map_or(room, |(end, _)| *end))
}

/// The line before and after a byte offset into its text, which must be on a character boundary.
fn split_line(line: &Line, mut offset: usize) -> (Line, Line) {
    let mut head = Line { kind: line.kind.clone(), spans: Vec::new() };
    let mut tail = head.clone();
    for span in &line.spans {
        let (before, after) = span.text.split_at(offset.min(span.text.len()));
        head.push(before, &span.style);
        tail.push(after, &span.style);
        offset -= before.len();
    }
    (head, tail)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::{Style, samples, text_of, utf16_len};

    fn split(markdown: &str, limit: usize) -> Vec<String> {
        let parts = Document::from_markdown(markdown).split(|part| utf16_len(&text_of(&part.lines)) <= limit);
        parts.iter().map(|part| text_of(&part.lines)).collect()
    }

    #[test]
    fn cuts_prefer_paragraphs_then_words_then_whole_characters() {
        assert_eq!(split("one\ntwo\n\nthree\nfour", 16), ["one\ntwo", "three\nfour"]);
        assert_eq!(split("alpha beta gamma", 12), ["alpha beta ", "gamma"]);
        assert_eq!(split("今天开会，明天放假", 7), ["今天开会，", "明天放假"]);
        assert_eq!(split("ab👨‍👩‍👧cd", 9), ["ab", "👨‍👩‍👧c", "d"]);
    }

    #[test]
    fn blank_text_has_no_parts() {
        assert!(split(" \n\n\t", 10).is_empty());
    }

    #[test]
    fn every_character_keeps_its_place_and_style() {
        let ink = |lines: &[Line]| -> Vec<(char, Kind, Style)> {
            let mut ink = Vec::new();
            for (line, span) in lines.iter().flat_map(|line| line.spans.iter().map(move |span| (line, span))) {
                let visible = span.text.chars().filter(|c| !c.is_whitespace());
                ink.extend(visible.map(|c| (c, line.kind.clone(), span.style.clone())));
            }
            ink
        };
        for seed in 0..150 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let limit = rng.usize(2..300);
            let document = Document::from_markdown(&samples::markdown(&mut rng, 150));
            let fits = |part: &Document| utf16_len(&text_of(&part.lines)) <= limit;
            let parts = document.clone().split(fits);
            assert!(parts.iter().all(|part| fits(part) && !part.lines.iter().all(Line::is_blank)), "seed {seed}");
            let joined: Vec<_> = parts.into_iter().flat_map(|part| part.lines).collect();
            assert_eq!(ink(&joined), ink(&document.lines), "seed {seed}");
        }
    }
}
