//! The terminal: finished lines go to its ordinary scrollback, and a few live rows under them are redrawn.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use crossterm::event::{
    DisableBracketedPaste, EnableBracketedPaste, KeyboardEnhancementFlags, PopKeyboardEnhancementFlags,
    PushKeyboardEnhancementFlags,
};
use crossterm::{cursor, execute, terminal};
use rustix::process::{Signal, getpgrp, kill_current_process_group};

use crate::line::Line;

/// Prose is hard to read in longer lines.
const WIDEST: usize = 120;

pub struct Screen {
    /// Otherwise the output is plain lines, for a pipe.
    live: bool,
    in_colour: bool,
    columns: usize,
    rows: usize,
    finished: Vec<Line>,
    ends_blank: bool,
    /// The widths of the live rows down to the cursor, whose own row counts up to its column.
    drawn: Vec<usize>,
}

/// Whether a person can see a redrawn screen and press keys. A background job would be stopped for trying.
pub fn is_interactive() -> bool {
    io::stdout().is_terminal()
        && rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|foreground| foreground == getpgrp())
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        let (live, in_colour) = (is_interactive(), std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
        let (finished, drawn) = Default::default();
        let mut screen = Self { live, in_colour, columns: WIDEST, rows: 24, finished, ends_blank: true, drawn };
        if live {
            screen.measure();
            take_over()?;
        }
        Ok(screen)
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    /// The width to lay text out for.
    pub fn width(&self) -> usize {
        self.columns.min(WIDEST)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn measure(&mut self) {
        let size = terminal::size().ok().filter(|&(columns, rows)| columns > 0 && rows > 0);
        (self.columns, self.rows) = size.map_or((80, 24), |(columns, rows)| (columns.into(), rows.into()));
    }

    /// Adds lines to the scrollback at the next [`Self::draw`].
    pub fn print(&mut self, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            self.ends_blank = line.is_empty();
            self.finished.push(line);
        }
    }

    /// Leaves one blank line under what has been printed.
    pub fn gap(&mut self) {
        if !self.ends_blank {
            self.print([Line::default()]);
        }
    }

    pub fn ends_blank(&self) -> bool {
        self.ends_blank
    }

    /// Writes what was printed, and replaces the live rows. The cursor goes to a row of `live` and a column.
    pub fn draw(&mut self, live: &[Line], (row, column): (usize, usize)) -> io::Result<()> {
        let mut out = String::new();
        if !self.live {
            self.finished.drain(..).for_each(|line| _ = writeln!(out, "{}", line.text().trim_end()));
            return io::stdout().write_all(out.as_bytes());
        }
        // Terminals that know this sequence show the frame only once it is whole.
        out.push_str("\x1b[?2026h\r");
        // After a resize, most terminals have rewrapped the old rows.
        let height: usize = self.drawn.iter().map(|width| width.div_ceil(self.columns).max(1)).sum();
        move_up(&mut out, height.saturating_sub(1));
        // The first row is cleared apart, as tmux saves a screen that is cleared from its top corner to the history.
        out.push_str("\x1b[K\x1b[C\x1b[J\r");
        for line in self.finished.drain(..) {
            line.paint(&mut out, self.in_colour);
            out.push_str("\r\n");
        }
        // The cursor cannot go back to rows that scrolled away, or count rows that the terminal wrapped.
        let hidden = live.len().saturating_sub(self.rows).min(row);
        let shown: Vec<_> =
            live.iter().skip(hidden).take(self.rows).map(|line| line.clone().cut(self.columns)).collect();
        out.push_str("\x1b[?7l");
        for (index, line) in shown.iter().enumerate() {
            out.push_str(if index == 0 { "" } else { "\r\n" });
            line.paint(&mut out, self.in_colour);
        }
        move_up(&mut out, shown.len().saturating_sub(row - hidden + 1));
        let _ = write!(out, "\x1b[?7h\x1b[{}G\x1b[?2026l", column + 1);
        self.drawn = shown.iter().take(row - hidden).map(Line::width).chain([column + 1]).collect();
        let mut stdout = io::stdout();
        stdout.write_all(out.as_bytes()).and_then(|()| stdout.flush())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.drawn.clear();
        execute!(io::stdout(), terminal::Clear(terminal::ClearType::All), cursor::MoveTo(0, 0))
    }

    /// Does what Ctrl-Z would outside raw mode, and returns once the shell resumes the job.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.draw(&[], (0, 0))?;
        hand_back()?;
        kill_current_process_group(Signal::TSTP)?;
        self.measure();
        take_over()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.draw(&[], (0, 0));
        if self.live {
            let _ = hand_back();
        }
    }
}

fn move_up(out: &mut String, rows: usize) {
    if rows > 0 {
        let _ = write!(out, "\x1b[{rows}A");
    }
}

fn take_over() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    // This tells Shift-Enter from Enter, on terminals that can.
    let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    execute!(io::stdout(), EnableBracketedPaste, keys)
}

fn hand_back() -> io::Result<()> {
    terminal::disable_raw_mode()?;
    execute!(io::stdout(), PopKeyboardEnhancementFlags, DisableBracketedPaste)
}
