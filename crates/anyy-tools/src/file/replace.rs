//! Replacing text exactly. The only freedom is in line ends: LF and CRLF match each other, and the file's own are kept.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use anyy_runtime::invalid;
use memchr::{memchr, memchr_iter, memmem, memrchr};
use similar::{Algorithm, DiffTag};

const HINT_LINES: usize = 12;
const HINT_LINE_CHARS: usize = 240;
/// After this long, the search for shared lines settles for fewer.
const PATIENCE: Duration = Duration::from_millis(250);

/// The new text, and how many places changed.
pub fn replace(text: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, usize)> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if old == new {
        return Err(invalid("old_string and new_string are the same"));
    }
    let plain = Plain::of(text);
    let starts = find(&plain.text, &old, &new, all)?;
    let size = text.len().saturating_add(new.len().saturating_sub(old.len()).saturating_mul(starts.len()));
    ensure!(size as u64 <= super::content::MAX_BYTES, "the result would be {}", anyy_text::byte_size(size as u64));
    Ok((splice(text, &plain, &starts, old.as_bytes(), new.as_bytes()), starts.len()))
}

/// `new` in place of all of `text`. Reading shows LF for CRLF, so text without any CRLF gets the file's line ends back.
pub fn rewrite(text: &[u8], new: &str) -> Vec<u8> {
    let plain = Plain::of(text);
    if plain.crlf.is_empty() || new.contains("\r\n") {
        return new.into();
    }
    splice(text, &plain, &[0], &plain.text, new.as_bytes())
}

/// Lines that `old` and `new` share are copied from the file, so each keeps its own line end.
fn splice(text: &[u8], plain: &Plain, starts: &[usize], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (old_lines, new_lines) = (lines(old), lines(new));
    let deadline = Some(Instant::now() + PATIENCE);
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline);
    let (mut result, mut copied) = (Vec::with_capacity(text.len() + new.len()), 0);
    for &start in starts {
        let mut here = start;
        result.extend_from_slice(&text[copied..plain.position_in_file(start)]);
        for operation in &operations {
            let length: usize = old_lines[operation.old_range()].iter().map(|line| line.len()).sum();
            if operation.tag() == DiffTag::Equal {
                result.extend_from_slice(&text[plain.position_in_file(here)..plain.position_in_file(here + length)]);
            } else {
                for line in &new_lines[operation.new_range()] {
                    match line.strip_suffix(b"\n") {
                        Some(body) if plain.is_crlf_at(here) => result.extend([body, b"\r\n"].concat()),
                        _ => result.extend_from_slice(line),
                    }
                }
            }
            here += length;
        }
        copied = plain.position_in_file(here);
    }
    result.extend_from_slice(&text[copied..]);
    result
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Text with LF for each CRLF.
struct Plain<'a> {
    text: Cow<'a, [u8]>,
    /// The positions in `text` of the newlines that were CRLF.
    crlf: Vec<usize>,
}

impl<'a> Plain<'a> {
    fn of(file: &'a [u8]) -> Self {
        let (mut text, mut crlf, mut copied) = (Vec::new(), Vec::new(), 0);
        for position in memmem::find_iter(file, b"\r\n") {
            text.extend_from_slice(&file[copied..position]);
            crlf.push(text.len());
            copied = position + 1;
        }
        if crlf.is_empty() {
            return Self { text: file.into(), crlf };
        }
        text.extend_from_slice(&file[copied..]);
        Self { text: text.into(), crlf }
    }

    fn position_in_file(&self, position: usize) -> usize {
        position + self.crlf.partition_point(|newline| *newline < position)
    }

    /// Whether the line at `position` ends in CRLF or, if it has no end, the one before it does.
    fn is_crlf_at(&self, position: usize) -> bool {
        let next = || memchr(b'\n', &self.text[position..]).map(|distance| position + distance);
        !self.crlf.is_empty()
            && next().or_else(|| memrchr(b'\n', &self.text)).is_some_and(|at| self.crlf.binary_search(&at).is_ok())
    }
}

/// Where to replace, or an error from which the caller can correct itself.
fn find(text: &[u8], old: &str, new: &str, all: bool) -> Result<Vec<usize>> {
    let finder = memmem::Finder::new(old);
    let mut starts: Vec<usize> = finder.find_iter(text).collect();
    let Some(&first) = starts.first() else {
        let applied = memmem::find(text, new.as_bytes()).filter(|_| !new.trim().is_empty());
        let applied = applied.map(|at| format!(" new_string is already at line {}.", line_number(text, at)));
        bail!("old_string was not found; it must match exactly.{}{}", applied.unwrap_or_default(), hint(text, old));
    };

    // An edit that only adds to old_string would match again, and add again.
    let within: Vec<usize> = finder.find_iter(new.as_bytes()).collect();
    let is_applied = |start: &usize| {
        within.iter().any(|offset| start.checked_sub(*offset).is_some_and(|at| text[at..].starts_with(new.as_bytes())))
    };
    ensure!(
        !starts.iter().all(is_applied),
        "new_string is already at line {}. To add the same text again, include more of what surrounds it.",
        line_number(text, first)
    );

    if !all && starts.len() == 1 {
        starts.extend(finder.find(&text[first + 1..]).map(|overlapping| first + 1 + overlapping));
    }
    if !all && starts.len() > 1 {
        let lines: Vec<_> = starts.iter().take(8).map(|start| line_number(text, *start).to_string()).collect();
        bail!(
            "old_string occurs {} times (lines {}{}). Include more of what surrounds it, or set replace_all.",
            starts.len(),
            lines.join(", "),
            if starts.len() > lines.len() { ", …" } else { "" }
        );
    }
    Ok(starts)
}

fn line_number(text: &[u8], position: usize) -> usize {
    memchr_iter(b'\n', &text[..position]).count() + 1
}

/// Shows the run of lines that shares most pairs of neighbouring bytes with `old`. One pass, whatever the file's size.
fn hint(text: &[u8], old: &str) -> String {
    let pair = |bytes: &[u8]| usize::from(bytes[0]) << 8 | usize::from(bytes[1]);
    let (mut wanted, mut old_pairs) = (vec![false; 1 << 16], 0);
    for bytes in old.lines().flat_map(|line| line.trim().as_bytes().windows(2)) {
        wanted[pair(bytes)] = true;
        old_pairs += 1;
    }
    let lines = || text.split(|byte| *byte == b'\n');
    let height = old.lines().count();
    let mut window = std::collections::VecDeque::new();
    let (mut shared, mut pairs, mut best) = (0, 0, (0.5, None));
    for (index, line) in lines().enumerate() {
        let line = line.trim_ascii().windows(2);
        let counts = (line.clone().filter(|bytes| wanted[pair(bytes)]).count(), line.len());
        window.push_back(counts);
        let gone = if window.len() > height { window.pop_front().unwrap_or_default() } else { (0, 0) };
        (shared, pairs) = (shared + counts.0 - gone.0, pairs + counts.1 - gone.1);
        // `old` may be only a part of its lines, so what they have besides counts for less than what they lack.
        let found = shared.min(old_pairs) as f64;
        let score = found / (old_pairs as f64 + (pairs as f64 - found) / 8.0);
        if score >= best.0 && (best.1.is_none() || score > best.0) {
            best = (score, Some(index + 1 - window.len()));
        }
    }
    let Some(first) = best.1 else { return String::new() };
    let show = |line| super::marks::cut(&String::from_utf8_lossy(line), HINT_LINE_CHARS);
    let shown: Vec<_> = lines().skip(first).take(height.min(HINT_LINES)).map(show).collect();
    format!(" The closest text, from line {}:\n{}", first + 1, shown.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_edited_line_changes_whatever_the_line_ends() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let ends: Vec<&str> = (0..8).map(|_| rng.choice(["\n", "\r\n"]).unwrap()).collect();
            let line = |number: usize| format!("line {number}{}", ends[number]);
            let mut lines: Vec<String> = (0..8).map(line).collect();
            let text = [b"\xff".as_slice(), lines.concat().as_bytes()].concat();
            let edited = rng.usize(..8);
            let quoted = (rng.usize(..=edited)..=rng.usize(edited..8)).map(|number| format!("line {number}\n"));
            let old: String = quoted.collect();
            let new = old.replace(&format!("line {edited}"), "one\ntwo");
            lines[edited] = format!("one{0}two{0}", ends[edited]);
            let expected = [b"\xff".as_slice(), lines.concat().as_bytes()].concat();
            assert_eq!(replace(&text, &old, &new, false).unwrap(), (expected, 1));
        }
    }
}
