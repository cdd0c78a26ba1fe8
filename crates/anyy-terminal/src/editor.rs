//! The text that is being typed.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use crate::line::{BOLD, CYAN, Line, PLAIN, indent, line};

/// A draft of any number of lines, held as the text on each side of the cursor.
#[derive(Default)]
pub struct Editor {
    before: String,
    after: String,
    /// What Ctrl-Y puts back.
    killed: String,
}

impl Editor {
    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    pub fn before_cursor(&self) -> &str {
        &self.before
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    /// Replaces the draft, and returns the old one.
    pub fn replace(&mut self, text: impl Into<String>) -> String {
        std::mem::replace(&mut self.before, text.into()) + &std::mem::take(&mut self.after)
    }

    /// Terminals send the line ends of pasted text as carriage returns.
    pub fn insert(&mut self, text: &str) {
        self.before.push_str(&text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    /// Applies an editing key, as readline binds them.
    pub fn press(&mut self, key: KeyEvent) {
        let (control, alt) = (key.modifiers.contains(KeyModifiers::CONTROL), key.modifiers.contains(KeyModifiers::ALT));
        match (key.code, control, alt) {
            (KeyCode::Enter, ..) | (KeyCode::Char('j'), true, _) => self.before.push('\n'),
            (KeyCode::Left, false, false) | (KeyCode::Char('b'), true, _) => self.left(self.character_before()),
            (KeyCode::Right, false, false) | (KeyCode::Char('f'), true, _) => self.right(self.character_after()),
            (KeyCode::Left, ..) | (KeyCode::Char('b'), _, true) => self.left(self.word_before()),
            (KeyCode::Right, ..) | (KeyCode::Char('f'), _, true) => self.right(self.word_after()),
            (KeyCode::Home, ..) | (KeyCode::Char('a'), true, _) => self.left(self.line_before().len()),
            (KeyCode::End, ..) | (KeyCode::Char('e'), true, _) => self.right(self.line_after().len()),
            (KeyCode::Backspace, false, false) | (KeyCode::Char('h'), true, _) => {
                _ = self.take_before(self.character_before())
            }
            (KeyCode::Delete, ..) | (KeyCode::Char('d'), true, _) => _ = self.take_after(self.character_after()),
            (KeyCode::Backspace, ..) | (KeyCode::Char('w'), true, _) => {
                self.killed = self.take_before(self.word_before())
            }
            (KeyCode::Char('d'), _, true) => self.killed = self.take_after(self.word_after()),
            (KeyCode::Char('u'), true, _) => self.killed = self.take_before(self.line_before().len()),
            (KeyCode::Char('k'), true, _) => self.killed = self.take_after(self.line_after().len()),
            (KeyCode::Char('y'), true, _) => self.before.push_str(&self.killed),
            (KeyCode::Char(character), false, false) => self.before.push(character),
            _ => {}
        }
    }

    /// Moves a line up or down. False if there is none.
    pub fn change_line(&mut self, up: bool) -> bool {
        if !(if up { &self.before } else { &self.after }).contains('\n') {
            return false;
        }
        let column = self.line_before().graphemes(true).count();
        if up {
            self.left(self.line_before().len() + 1);
            self.left(self.line_before().len());
        } else {
            self.right(self.line_after().len() + 1);
        }
        self.right(self.line_after().graphemes(true).take(column).map(str::len).sum());
        true
    }

    /// Removes so many bytes before the cursor.
    pub fn take_before(&mut self, bytes: usize) -> String {
        self.before.split_off(self.before.len() - bytes)
    }

    fn take_after(&mut self, bytes: usize) -> String {
        self.after.drain(..bytes).collect()
    }

    fn left(&mut self, bytes: usize) {
        let passed = self.take_before(bytes);
        self.after.insert_str(0, &passed);
    }

    fn right(&mut self, bytes: usize) {
        let passed = self.take_after(bytes);
        self.before.push_str(&passed);
    }

    fn character_before(&self) -> usize {
        self.before.graphemes(true).next_back().map_or(0, str::len)
    }

    fn character_after(&self) -> usize {
        self.after.graphemes(true).next().map_or(0, str::len)
    }

    fn word_before(&self) -> usize {
        self.before.len() - self.before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len()
    }

    fn word_after(&self) -> usize {
        self.after.len() - self.after.trim_start().trim_start_matches(|c: char| !c.is_whitespace()).len()
    }

    fn line_before(&self) -> &str {
        self.before.rsplit('\n').next().unwrap_or_default()
    }

    fn line_after(&self) -> &str {
        self.after.split('\n').next().unwrap_or_default()
    }

    /// At most `height` rows around the cursor, and the cursor's row and column among them.
    pub fn layout(&self, width: usize, height: usize) -> (Vec<Line>, (usize, usize)) {
        // One column stays free for the cursor.
        let rows_of = |(index, text): (usize, &str)| {
            line(PLAIN, text).fold(width.saturating_sub(1), &if index == 0 { prompt() } else { indent(2) }, &indent(2))
        };
        // Only the lines near the cursor are laid out, so a long paste costs no more than a short one.
        let skipped = self.before.matches('\n').count().saturating_sub(height);
        let above: Vec<_> = self.before.split('\n').enumerate().skip(skipped).flat_map(rows_of).collect();
        let (row, column) = (above.len() - 1, above.last().map_or(0, Line::width));
        let (text, hidden) = (self.text(), (row + 1).saturating_sub(height));
        let rows = text.split('\n').enumerate().skip(skipped).flat_map(rows_of);
        (rows.skip(hidden).take(height).collect(), (row - hidden, column))
    }
}

/// What stands before the user's own words.
pub fn prompt() -> Line {
    line(BOLD.and(CYAN), "› ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_keys_keep_the_cursor_on_a_row_that_fits() {
        let codes = [KeyCode::Left, KeyCode::Right, KeyCode::Home, KeyCode::End, KeyCode::Backspace, KeyCode::Enter];
        let codes: Vec<_> =
            codes.into_iter().chain("abdefkuwy 会\u{301}\u{200d}💻".chars().map(KeyCode::Char)).collect();
        let modifiers =
            [KeyModifiers::NONE, KeyModifiers::NONE, KeyModifiers::NONE, KeyModifiers::CONTROL, KeyModifiers::ALT];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..40 {
            let mut editor = Editor::default();
            for _ in 0..120 {
                editor.press(KeyEvent::new(*random.choice(&codes).unwrap(), *random.choice(&modifiers).unwrap()));
                let text = editor.text();
                if random.u8(..10) == 0 {
                    editor.change_line(random.bool());
                    assert_eq!(editor.text(), text);
                }
                let (rows, (row, column)) = editor.layout(12, 3);
                assert!(rows.len() <= 3 && row < rows.len() && column < 12, "{text:?}");
            }
        }
    }
}
