//! A command's output, in bounded memory.

use std::collections::VecDeque;

/// A cut moves to the nearest line end if there is one this close, so that it splits no word, and no secret.
const LINE_SEARCH: usize = 4096;

/// Keeps the beginning and the end of a stream.
pub(super) struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// The most that each end holds.
    limit: usize,
    total: u64,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), limit, total: 0 }
    }

    /// How many bytes the stream has had.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(self.limit - self.head.len()));
        self.head.extend_from_slice(first);
        let rest = &rest[rest.len().saturating_sub(self.limit)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(self.limit));
        self.tail.extend(rest);
    }

    /// What is kept of the stream from byte `offset` on, with a line in place of what is not.
    pub fn since(&self, offset: u64) -> String {
        let tail_start = self.total - self.tail.len() as u64;
        let mut bytes = self.head.get(offset.try_into().unwrap_or(usize::MAX)..).unwrap_or_default().to_vec();
        let mut skipped = (offset.saturating_sub(tail_start) as usize).min(self.tail.len());
        let lost = tail_start.saturating_sub(offset.max(self.head.len() as u64));
        if lost > 0 {
            let unfinished = bytes.iter().rev().take(LINE_SEARCH).position(|&byte| byte == b'\n').unwrap_or(0);
            skipped = self.tail.iter().take(LINE_SEARCH).position(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            bytes.truncate(bytes.len() - unfinished);
            bytes.extend(bytes.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
            let lost = anyy_text::byte_size(lost + (unfinished + skipped) as u64);
            bytes.extend(format!("[{lost} of output were not kept]\n").bytes());
        }
        bytes.extend(self.tail.range(skipped..));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The whole lines among the last `bytes` bytes, or those bytes if they are part of one line.
    pub fn last(&self, bytes: u64) -> String {
        let text = self.since(self.total.saturating_sub(bytes + 1));
        match text.split_once(['\n', '\r']) {
            Some((_, lines)) if self.total > bytes && !lines.is_empty() => lines.to_owned(),
            _ => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_whole_lines_of_both_ends_however_the_stream_is_split() {
        let mut random = fastrand::Rng::with_seed(7);
        for lines in [0, 5, 20, 21, 500] {
            let text: String = (0..lines).map(|line| format!("é {line:06}\n")).collect();
            let mut capture = Capture::new(103);
            let mut rest = text.as_bytes();
            while !rest.is_empty() {
                capture.push(rest.split_off(..random.usize(..=rest.len().min(250))).unwrap());
            }
            let kept = capture.since(0);
            match kept.split_once('[') {
                None => assert_eq!(kept, text),
                Some((head, rest)) => {
                    let (note, tail) = rest.split_once("]\n").unwrap();
                    assert!(text.starts_with(head) && text.ends_with(tail) && head.len() == 100 && tail.len() == 100);
                    assert!(note.starts_with(&anyy_text::byte_size(text.len() as u64 - 200)), "{note}");
                }
            }
            assert_eq!(capture.last(20), anyy_text::tail(&text, 18));
            assert_eq!(capture.since(capture.total()), "");
        }
    }
}
