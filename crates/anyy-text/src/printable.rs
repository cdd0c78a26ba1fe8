//! Text that cannot move a terminal's cursor or reorder what a person reads.

use std::borrow::Cow;

fn is_unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    reorders || (c.is_control() && c != '\n' && c != '\t')
}

/// Spells out control characters and bidirectional overrides (`\u{1b}`). Newlines and tabs stay, and CRLF becomes
/// a newline.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for c in text.replace("\r\n", "\n").chars() {
        if is_unprintable(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(printable("a\x1b[2Kb\rc\u{202E}d\r\n\t会"), "a\\u{1b}[2Kb\\rc\\u{202e}d\n\t会");
    }
}
