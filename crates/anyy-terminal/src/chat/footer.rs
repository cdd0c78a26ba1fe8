//! The live rows: work in progress, the draft and the status line.

use std::io;
use std::path::Path;

use anyy_text::{counted, one_line};

use super::Chat;
use crate::line::{CYAN, DIM, Line, YELLOW, line};

const SUGGESTIONS: usize = 8;

impl Chat {
    pub(super) fn draw(&mut self) -> io::Result<()> {
        let (width, height) = (self.view.width(), self.view.screen.rows());
        let mut rows = self.view.live_rows(self.working);
        let queued = self.queued.iter().filter(|_| self.in_turn);
        rows.extend(queued.map(|text| line(DIM, &format!("› {}", one_line(text, width))).cut(width)));
        rows.extend(self.answer_rows());
        // A single turn has no prompt until there is something to type.
        if self.single_turn && self.waiting.is_empty() && self.editor.is_empty() {
            rows.push(Line::default());
            return self.view.screen.draw(&rows, (rows.len() - 1, 0));
        }
        let (draft, (row, column)) = self.editor.layout(width, (height / 2).max(1));
        let below = self.rows_below(width, (height / 3).clamp(1, SUGGESTIONS));
        // What does not fit is the start of a long paragraph, which is printed whole once it ends.
        rows.drain(..(rows.len() + draft.len() + below.len()).saturating_sub(height).min(rows.len()));
        let cursor = (rows.len() + row, column);
        rows.extend(draft.into_iter().chain(below));
        self.view.screen.draw(&rows, cursor)
    }

    fn rows_below(&self, width: usize, height: usize) -> Vec<Line> {
        if let Some(hint) = &self.hint {
            return vec![line(YELLOW, &format!("  {hint}")).cut(width)];
        }
        let offers = self.vocabulary.offers(&self.editor.text());
        if offers.is_empty() {
            return vec![self.status().cut(width)];
        }
        let column = offers.iter().take(height).map(|(word, _)| word.len() + 4).max().unwrap_or(0);
        let row = |(word, about): &(String, &str)| {
            line(CYAN, &format!("  {word}")).padded(column).with(DIM, &one_line(about, width))
        };
        offers.iter().take(height).map(|offer| row(offer).cut(width)).collect()
    }

    fn status(&self) -> Line {
        if self.single_turn {
            return line(DIM, if self.working.is_some() { "  Ctrl-C stops" } else { "  Ctrl-C leaves it waiting" });
        }
        let model = if self.model.is_empty() { "no model" } else { &self.model };
        let mut status = line(DIM, &format!("  {model}"));
        if let Some((used, size)) = self.context {
            let share = 100 * used / size.max(1);
            status = status
                .with(DIM, " · ")
                .with(if share >= 75 { YELLOW } else { DIM }, &format!("{share}% of {} context", tokens(size)));
        }
        let attached = (!self.attachments.is_empty()).then(|| counted(self.attachments.len(), "attachment"));
        let host = self.session.host.as_ref().map(|host| format!("on {host}"));
        let place = self.session.workspace.as_deref().map(home_relative);
        let stop = self.working.map(|_| "Ctrl-C stops".to_owned());
        [stop, attached, host, place]
            .into_iter()
            .flatten()
            .fold(status, |status, part| status.with(DIM, &format!(" · {part}")))
    }
}

/// `950`, `1.2k`, `128k`, `1.5M`.
pub fn tokens(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..10_000 => format!("{:.1}k", count as f64 / 1e3),
        10_000..1_000_000 => format!("{}k", count / 1_000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn home_relative(path: &Path) -> String {
    let inside = std::env::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    inside.as_deref().unwrap_or(path).display().to_string()
}
