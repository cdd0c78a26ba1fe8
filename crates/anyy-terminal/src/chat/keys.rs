//! What each key does.

use anyhow::Result;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Chat;
use crate::line::DIM;

const AGAIN_TO_LEAVE: &str = "Press Ctrl-C again to leave.";

/// For `/help`.
pub const KEYS: [(&str, &str); 8] = [
    ("Enter", "Send. During a turn, this steers it"),
    ("Alt-Enter", "New line; also Ctrl-J, or \\ before Enter"),
    ("Tab", "Complete a command, a tool or a path"),
    ("Up, Down", "Earlier messages that contain the draft"),
    ("Ctrl-C", "Stop the turn, or clear the draft"),
    ("Ctrl-O", "Show the last tool's whole result"),
    ("Ctrl-L", "Clear the screen"),
    ("Ctrl-D", "Leave"),
];

impl Chat {
    pub(super) async fn press(&mut self, key: KeyEvent) -> Result<()> {
        let (hint, was_empty) = (self.hint.take(), self.editor.is_empty());
        self.answer_at = None;
        match (key.code, key.modifiers) {
            (KeyCode::Enter, KeyModifiers::NONE) => return self.enter().await,
            (KeyCode::Esc, _) if self.working.is_some() => return self.stop().await.map(drop),
            (KeyCode::Char('c'), KeyModifiers::CONTROL) => {
                return self.interrupt(hint.as_deref() == Some(AGAIN_TO_LEAVE)).await;
            }
            (KeyCode::Char('d'), KeyModifiers::CONTROL)
                if was_empty && !(self.single_turn && self.working.is_some()) =>
            {
                self.done = true
            }
            (KeyCode::Char('l'), KeyModifiers::CONTROL) => self.view.screen.clear()?,
            (KeyCode::Char('o'), KeyModifiers::CONTROL) => self.view.last_result(),
            (KeyCode::Char('z'), KeyModifiers::CONTROL) => self.view.screen.suspend()?,
            (KeyCode::Up, _) | (KeyCode::Char('p' | 'r'), KeyModifiers::CONTROL) => self.go(true),
            (KeyCode::Down, _) | (KeyCode::Char('n'), KeyModifiers::CONTROL) => self.go(false),
            (KeyCode::Tab, _) => self.complete(),
            _ => {
                self.editor.press(key);
                self.consider_draft(was_empty);
            }
        }
        Ok(())
    }

    async fn enter(&mut self) -> Result<()> {
        if self.editor.before_cursor().ends_with('\\') {
            self.editor.take_before(1);
            self.editor.insert("\n");
        } else if self.editor.text().trim().is_empty() {
            self.hint = self.waiting.front().map(|_| "Enter alone answers nothing.".to_owned());
        } else if !self.answer_draft().await? {
            let text = self.editor.replace("");
            self.history.add(&text);
            return self.submit(text).await;
        }
        Ok(())
    }

    async fn interrupt(&mut self, is_second: bool) -> Result<()> {
        if self.working.is_some() {
            return self.stop().await.map(drop);
        }
        if !self.editor.is_empty() {
            let draft = self.editor.replace("");
            self.history.add(&draft);
        } else if is_second || self.single_turn {
            self.done = true;
        } else if !self.waiting.is_empty() {
            // Stopping withdraws only the request that this session's turn is parked on.
            self.waiting.clear();
            if !self.stop().await? {
                self.view.say(DIM, "It still waits. /approvals shows it again.");
            }
        } else {
            self.hint = Some(AGAIN_TO_LEAVE.to_owned());
        }
        Ok(())
    }

    fn go(&mut self, up: bool) {
        if !self.editor.change_line(up)
            && let Some(text) = self.history.step(&self.editor.text(), up)
        {
            self.editor.replace(text);
        }
    }
}
