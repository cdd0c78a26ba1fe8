//! The one text cutter.

use std::borrow::Cow;

/// Whether `text` has more than `chars` characters. Looks at no more of it than that.
pub fn exceeds(text: &str, chars: usize) -> bool {
    head(text, chars).len() < text.len()
}

/// The first `chars` characters.
pub fn head(text: &str, chars: usize) -> &str {
    if text.len() <= chars {
        return text;
    }
    text.char_indices().nth(chars).map_or(text, |(at, _)| text.split_at(at).0)
}

/// The last `chars` characters.
pub fn tail(text: &str, chars: usize) -> &str {
    let start = text.char_indices().rev().take(chars).last().map_or(text.len(), |(at, _)| at);
    text.split_at(start).1
}

/// At most `chars` characters, the last of them `…` if anything was cut.
pub fn ellipsis(text: &str, chars: usize) -> Cow<'_, str> {
    match chars {
        _ if !exceeds(text, chars) => text.into(),
        0 => "".into(),
        _ => format!("{}…", head(text, chars - 1)).into(),
    }
}

/// The text on one line of at most `chars` characters, with each run of white space made one space.
pub fn one_line(text: &str, chars: usize) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(head(word, chars.saturating_add(1)));
        if exceeds(&line, chars) {
            break;
        }
    }
    ellipsis(&line, chars).into_owned()
}

/// Both ends of `text` with `note` on a line between them, in at most `chars` characters. Text that fits is
/// returned whole. A budget too small for the note drops the note.
pub fn preview<'a>(text: &'a str, chars: usize, note: &str) -> Cow<'a, str> {
    if !exceeds(text, chars) {
        return text.into();
    }
    match chars.checked_sub(note.chars().count() + 2) {
        Some(room) => format!("{}\n{note}\n{}", head(text, room - room / 2), tail(text, room / 2)).into(),
        None => ellipsis(text, chars),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_count_characters() {
        assert_eq!(head("明天开会🙂!", 5), "明天开会🙂");
        assert_eq!(tail("明天开会🙂!", 3), "会🙂!");
        assert_eq!(tail("abc", 0), "");
        assert_eq!(ellipsis("明天开会", 3), "明天…");
        assert_eq!(ellipsis("明天开会", 4), "明天开会");
        assert_eq!(one_line("  a\n\tb  c ", 4), "a b…");
        assert_eq!(preview("0123456789abcdefghij", 11, "[cut]"), "01\n[cut]\nij");
    }

    #[test]
    fn no_cut_passes_its_budget() {
        let alphabet = ['a', ' ', '\n', 'é', '会', '🙂'];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2_000 {
            let text: String = (0..random.usize(..60)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let (budget, length) = (random.usize(..50), text.chars().count());
            assert!(text.starts_with(head(&text, budget)) && text.ends_with(tail(&text, budget)));
            assert_eq!(head(&text, budget).chars().count(), budget.min(length));
            assert_eq!(tail(&text, budget).chars().count(), budget.min(length));
            assert_eq!(preview(&text, budget, "[剪]").chars().count(), budget.min(length));
            assert!(one_line(&text, budget).chars().count() <= budget);
        }
    }
}
