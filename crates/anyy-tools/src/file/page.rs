//! Finding a page of lines in a file of any size, in constant memory.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use anyhow::{Result, bail};
use memchr::{memchr_iter, memrchr_iter};

/// How much is scanned at a time.
pub const CHUNK: usize = 128 << 10;

/// Which part of a file is wanted.
#[derive(Clone, Copy)]
pub struct Window {
    /// The first line, counted from 1, or back from -1.
    pub line: i64,
    /// How many bytes of that line to pass over.
    pub column: u64,
    pub lines: usize,
    pub chars: usize,
}

/// Where the next page starts.
pub struct Next {
    pub line: i64,
    pub column: u64,
}

#[derive(Default)]
pub struct Page {
    /// With CRLF as LF, and U+FFFD for bytes that are not UTF-8.
    pub text: String,
    /// The number of its first line, in the same direction as the window's.
    pub first: i64,
    pub next: Option<Next>,
    pub has_invalid_bytes: bool,
}

/// Reads a page of the text that starts `start` bytes into `source`, which stands at its beginning.
pub fn read(source: &mut (impl BufRead + Seek), start: u64, window: &Window) -> Result<Page> {
    let first = if window.line < 0 {
        -(rewind_lines(source, start, window.line.unsigned_abs())? as i64)
    } else {
        source.seek_relative(start as i64)?;
        let before = window.line.max(1) as u64 - 1;
        let passed = skip_lines(source, before)?;
        if before > 0 && source.fill_buf()?.is_empty() {
            bail!("offset {} is past the end: it has {}", window.line, anyy_text::counted(passed as usize, "line"));
        }
        before as i64 + 1
    };
    let column = source.by_ref().take(window.column).skip_until(b'\n')? as u64;

    let mut page = Page { first, ..Page::default() };
    let (mut room, mut line) = (window.chars.max(1), Vec::new());
    for number in (first..).take(window.lines.saturating_add(1)) {
        line.clear();
        // Four bytes hold any character, and the spare ones tell whether the line goes on.
        if source.by_ref().take(4 * room as u64 + 8).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if line.ends_with(b"\r\n") {
            line.swap_remove(line.len() - 2);
        }
        let (bytes, chars) = fitting(&line, room);
        let is_whole = bytes == line.len();
        if number > first && (!is_whole || number - first == window.lines as i64) {
            page.next = Some(Next { line: number, column: 0 });
            break;
        }
        let text = String::from_utf8_lossy(&line[..bytes]);
        page.has_invalid_bytes |= matches!(text, std::borrow::Cow::Owned(_));
        page.text.push_str(&text);
        room -= chars;
        if !is_whole {
            page.next = Some(Next { line: number, column: column + bytes as u64 });
            break;
        }
    }
    Ok(page)
}

/// How many bytes and characters of `line` fit in `room` characters, when each invalid sequence counts as one.
fn fitting(line: &[u8], room: usize) -> (usize, usize) {
    let (mut bytes, mut chars) = (0, 0);
    for chunk in line.utf8_chunks() {
        let valid = anyy_text::head(chunk.valid(), room - chars);
        (bytes, chars) = (bytes + valid.len(), chars + valid.chars().count());
        if chars == room {
            break;
        }
        (bytes, chars) = (bytes + chunk.invalid().len(), chars + usize::from(!chunk.invalid().is_empty()));
    }
    (bytes, chars)
}

/// Passes up to `count` lines, and returns how many there were.
fn skip_lines(source: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let (mut passed, mut is_inside_line) = (0, false);
    while passed < count {
        let buffer = source.fill_buf()?;
        let Some(last) = buffer.last() else { return Ok(passed + u64::from(is_inside_line)) };
        is_inside_line = *last != b'\n';
        let found = (memchr_iter(b'\n', buffer).count() as u64).min(count - passed);
        passed += found;
        let end = (passed == count).then(|| memchr_iter(b'\n', buffer).nth(found as usize - 1)).flatten();
        let used = end.map_or(buffer.len(), |newline| newline + 1);
        source.consume(used);
    }
    Ok(passed)
}

/// Moves to the start of the last `count` lines, and returns how many there are.
fn rewind_lines(source: &mut (impl Read + Seek), start: u64, count: u64) -> io::Result<u64> {
    // A newline in the last byte starts no line.
    let mut end = source.seek(SeekFrom::End(0))?.saturating_sub(1);
    let (mut found, mut buffer) = (0, Vec::new());
    while end > start {
        let from = end.saturating_sub(CHUNK as u64).max(start);
        buffer.resize((end - from) as usize, 0);
        source.seek(SeekFrom::Start(from))?;
        source.read_exact(&mut buffer)?;
        for newline in memrchr_iter(b'\n', &buffer) {
            found += 1;
            if found == count {
                source.seek(SeekFrom::Start(from + newline as u64 + 1))?;
                return Ok(count);
            }
        }
        end = from;
    }
    source.seek(SeekFrom::Start(start))?;
    Ok(found + 1)
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Cursor};

    use super::*;

    #[test]
    fn pages_join_up_to_the_whole_text_from_either_end() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let pieces: [&[u8]; 7] = [b"a", b"bc", b"\n", b"\r\n", "é".as_bytes(), "🙂".as_bytes(), b"\xff"];
            let bytes: Vec<u8> = (0..rng.usize(..60)).flat_map(|_| rng.choice(pieces).unwrap()).copied().collect();
            let whole = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
            let lines: Vec<&str> = whole.split_inclusive('\n').collect();
            let back = rng.usize(1..20);
            let (line, expected) = if rng.bool() {
                (1, whole.clone())
            } else {
                (-(back as i64), lines[lines.len().saturating_sub(back)..].concat())
            };

            let (mut joined, mut next) = (String::new(), Some(Next { line, column: 0 }));
            while let Some(Next { line, column }) = next {
                let window = Window { line, column, lines: rng.usize(1..5), chars: rng.usize(1..12) };
                let page = read(&mut BufReader::with_capacity(5, Cursor::new(&bytes)), 0, &window).unwrap();
                assert!(page.text.chars().count() <= window.chars && page.text.lines().count() <= window.lines);
                joined += &page.text;
                next = page.next;
            }
            assert_eq!(joined, expected);
        }
    }
}
