//! What Anyy adds to a file's text in a result, and keeping it from being written back.

use std::fmt::Display;

use anyhow::Result;
use anyy_runtime::invalid;
use memchr::memmem;

/// Stands where part of a line was left out.
pub const CUT: &str = "[… cut …]";
/// How that mark starts, and so does the one in the preview of a long result.
const ANY_CUT: &str = "[… cut";
const NOTE: &str = "[Anyy: ";
const UNDECODABLE: &str = "\u{FFFD}";

/// The start of `text`, marked if it is not all of it.
pub fn cut(text: &str, chars: usize) -> String {
    let head = anyy_text::head(text, chars);
    if head.len() < text.len() { format!("{head}{CUT}") } else { text.to_owned() }
}

/// Adds a line that is about a result rather than part of it.
pub fn add_note(text: &mut String, note: impl Display) {
    let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    *text += &format!("{newline}{NOTE}{note}]");
}

/// Refuses text that was copied from a result together with a mark. What the file already holds is no mark.
pub fn refuse_copies(text: &str, file: &[u8]) -> Result<()> {
    let marks = [
        (anyy_text::MASK_PREFIX, "stands for a secret that was hidden from you"),
        (ANY_CUT, "stands for text that was left out"),
        (NOTE, "starts a note that is no part of the file"),
        (UNDECODABLE, "stands for bytes that could not be decoded"),
    ];
    match marks.into_iter().find(|(mark, _)| text.contains(mark) && memmem::find(file, mark.as_bytes()).is_none()) {
        None => Ok(()),
        Some((mark, meaning)) => Err(invalid(format!(
            "the text holds `{mark}`, which {meaning}. Leave that part out: patch the lines around it"
        ))),
    }
}
