//! Unified diffs whose cost follows the size of the change, not of the file.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::{Duration, Instant};

use memchr::{memchr, memchr_iter, memrchr_iter};
use similar::{Algorithm, DiffOp, DiffTag};

const CONTEXT: usize = 3;
/// After this long, the search for the shortest diff settles for a longer one that is just as true.
const PATIENCE: Duration = Duration::from_millis(250);
const LINE_BYTES: usize = 2000;
/// How much of a long line is shown ahead of its first difference.
const LEAD_BYTES: usize = 80;

#[derive(Default)]
pub(super) struct Diff {
    pub added: usize,
    pub removed: usize,
    /// Hunks, with no file header.
    pub text: String,
    /// Whether `text` leaves out lines, or parts of lines.
    pub cut: bool,
}

/// Content as UTF-8 or something near it, or `None` if it is binary.
pub(super) fn as_text(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Some(anyy_text::decode(bytes).into_owned().into_bytes().into());
    }
    memchr(0, &bytes[..bytes.len().min(8192)]).is_none().then_some(bytes.into())
}

/// Counts every changed line, and writes hunks until they fill about `budget` bytes.
pub(super) fn diff(old: &[u8], new: &[u8], budget: usize) -> Diff {
    let prefix = common_prefix(old, new);
    let start = memrchr_iter(b'\n', &old[..prefix]).nth(CONTEXT).map_or(0, |newline| newline + 1);
    let suffix = common_suffix(&old[prefix..], &new[prefix..]);
    let unseen = memchr_iter(b'\n', &old[old.len() - suffix..]).nth(CONTEXT).map_or(0, |newline| suffix - newline - 1);
    let first_line = memchr_iter(b'\n', &old[..start]).count();
    let (old, new) = (lines(&old[start..old.len() - unseen]), lines(&new[start..new.len() - unseen]));

    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    let mut diff = Diff::default();
    for operation in operations.iter().filter(|operation| operation.tag() != DiffTag::Equal) {
        diff.removed += operation.old_range().len();
        diff.added += operation.new_range().len();
    }
    let mut writer = Writer { diff: &mut diff, budget };
    let hunks = similar::group_diff_ops(operations, CONTEXT);
    if hunks.iter().try_for_each(|hunk| writer.hunk(hunk, &old, &new, first_line)).is_none() {
        diff.cut = true;
    }
    diff
}

/// Writes hunks. Its methods return `None` once the budget is spent.
struct Writer<'a> {
    diff: &'a mut Diff,
    budget: usize,
}

impl Writer<'_> {
    fn hunk(&mut self, hunk: &[DiffOp], old: &[&[u8]], new: &[&[u8]], first_line: usize) -> Option<()> {
        self.has_room()?;
        let range = |side: fn(&DiffOp) -> std::ops::Range<usize>| {
            let (start, count) =
                (side(&hunk[0]).start, hunk.iter().map(|operation| side(operation).len()).sum::<usize>());
            format!("{},{count}", first_line + start + usize::from(count > 0))
        };
        let _ = writeln!(self.diff.text, "@@ -{} +{} @@", range(DiffOp::old_range), range(DiffOp::new_range));
        for operation in hunk {
            let lines = |lines, range: std::ops::Range<usize>| <[&[u8]]>::get(lines, range).unwrap_or_default();
            let (old, new) = (lines(old, operation.old_range()), lines(new, operation.new_range()));
            if operation.tag() == DiffTag::Equal {
                self.lines(' ', old, &[])?;
            } else {
                self.lines('-', old, new)?;
                self.lines('+', new, old)?;
            }
        }
        Some(())
    }

    fn lines(&mut self, sign: char, lines: &[&[u8]], counterparts: &[&[u8]]) -> Option<()> {
        for (index, line) in lines.iter().enumerate() {
            self.has_room()?;
            let body = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"));
            let whole = body.unwrap_or(line);
            let same = counterparts.get(index).map_or(0, |other| common_prefix(whole, other));
            let from = if whole.len() > LINE_BYTES { same.saturating_sub(LEAD_BYTES) } else { 0 };
            let to = whole.len().min(from + LINE_BYTES);
            let mark = |is_cut| if is_cut { "…" } else { "" };
            let shown = String::from_utf8_lossy(&whole[from..to]);
            let _ = writeln!(self.diff.text, "{sign}{}{shown}{}", mark(from > 0), mark(to < whole.len()));
            self.diff.cut |= sign != ' ' && to - from < whole.len();
            if body.is_none() {
                self.diff.text.push_str("\\ No newline at end of file\n");
            }
        }
        Some(())
    }

    fn has_room(&self) -> Option<()> {
        (self.diff.text.len() < self.budget).then_some(())
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    let mut start = 0;
    let ends = memchr_iter(b'\n', text).map(|newline| newline + 1).chain([text.len()]);
    ends.map(|end| &text[std::mem::replace(&mut start, end)..end]).filter(|line| !line.is_empty()).collect()
}

/// Whole blocks are compared first, which is many times faster than byte by byte.
const BLOCK: usize = 1024;

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let blocks = BLOCK * a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    blocks + a[blocks..].iter().zip(&b[blocks..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let blocks = BLOCK * a.rchunks_exact(BLOCK).zip(b.rchunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[..a.len() - blocks], &b[..b.len() - blocks]);
    blocks + a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}
