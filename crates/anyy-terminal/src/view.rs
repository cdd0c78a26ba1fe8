//! A conversation as it appears: the reply as it streams, and a line for each tool.

use std::time::Instant;

use anyy_protocol::{EventKind, Status, ToolEnd};
use anyy_text::{counted, one_line, tail};

use crate::editor::prompt;
use crate::line::{BOLD, CYAN, DIM, GREEN, ITALIC, Line, PLAIN, RED, Style, YELLOW, indent, line, paragraphs};
use crate::markdown::{self, Streaming};
use crate::screen::Screen;
use crate::subject::call_subject;

/// How much of a failed call's result is shown unasked.
const FAILURE_ROWS: usize = 4;
/// How much is kept of running output and of reasoning, whose last line is shown.
const PROGRESS_CHARS: usize = 400;

pub struct View {
    pub screen: Screen,
    reply: Option<Streaming>,
    /// A pipe gets each reply whole and as it was written.
    plain_reply: String,
    reasoning: String,
    running: Vec<Running>,
    /// Whether the last thing printed was a tool's line, which the next one follows without a gap.
    after_tool: bool,
    last_result: Option<String>,
    /// The last call that was put to the user.
    asked: Option<String>,
}

struct Running {
    id: String,
    title: Line,
    since: Instant,
    output: String,
}

impl View {
    pub fn new(screen: Screen) -> Self {
        let (reply, plain_reply, reasoning, running, last_result) = Default::default();
        Self { screen, reply, plain_reply, reasoning, running, after_tool: false, last_result, asked: None }
    }

    pub fn width(&self) -> usize {
        self.screen.width()
    }

    /// Prints lines that stand apart from what came before.
    pub fn block(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.screen.gap();
        self.screen.print(lines);
        self.after_tool = false;
    }

    pub fn say(&mut self, style: Style, text: &str) {
        self.block(paragraphs(style, text, &indent(0), self.width()));
    }

    pub fn user_message(&mut self, text: &str) {
        let width = self.width();
        let rows =
            |(index, text)| line(BOLD, text).wrap(width, &if index == 0 { prompt() } else { indent(2) }, &indent(2));
        self.block(text.lines().enumerate().flat_map(rows));
    }

    pub fn markdown(&mut self, text: &str) {
        match self.screen.is_live() {
            true => self.block(markdown::render(text, self.width())),
            false => self.block(verbatim(text)),
        }
    }

    /// Prints the last tool's result whole.
    pub fn last_result(&mut self) {
        match self.last_result.clone() {
            Some(result) => self.block(verbatim(&result)),
            None => self.say(DIM, "No tool has run yet."),
        }
    }

    /// Shows what a reply or a tool does. With `in_full`, a result is printed whole.
    pub fn show(&mut self, event: &EventKind, in_full: bool) {
        match event {
            EventKind::TextDelta { text } if !self.screen.is_live() => self.plain_reply.push_str(text),
            EventKind::TextDelta { text } => {
                if self.reply.is_none() && !text.trim().is_empty() {
                    self.block([]);
                    self.reply = Some(Streaming::new(self.width()));
                }
                self.reply.iter_mut().for_each(|reply| reply.push(text));
            }
            EventKind::ReasoningDelta { text } => {
                self.reasoning = tail(&format!("{}{text}", self.reasoning), PROGRESS_CHARS).to_owned()
            }
            EventKind::TextReset => {
                self.plain_reply.clear();
                self.reasoning.clear();
                if self.reply.take().is_some() {
                    self.say(DIM, "The reply broke off, and was discarded.");
                }
            }
            EventKind::Usage { .. } => self.end_reply(),
            EventKind::ToolExecutionStart { tool_call_id, tool_name, arguments } => {
                self.end_reply();
                let title = tool_title(tool_name, arguments);
                self.running.push(Running {
                    id: tool_call_id.clone(),
                    title,
                    since: Instant::now(),
                    output: String::new(),
                });
            }
            EventKind::ToolExecutionUpdate { tool_call_id, content, .. } => {
                let tool = self.running.iter_mut().filter(|tool| tool.id == *tool_call_id);
                tool.for_each(|tool| tool.output = tail(content, PROGRESS_CHARS).to_owned());
            }
            EventKind::ToolExecutionEnd(end) => self.end_tool(end, in_full),
            _ => {}
        }
    }

    pub fn end_reply(&mut self) {
        self.reasoning.clear();
        self.screen.print(self.reply.take().iter().flat_map(Streaming::rest));
        let text = std::mem::take(&mut self.plain_reply);
        if !text.trim().is_empty() {
            self.markdown(text.trim_end());
        }
    }

    /// Forgets the tools whose end will not be heard of.
    pub fn abandon(&mut self) {
        self.end_reply();
        self.running.clear();
    }

    fn end_tool(&mut self, end: &ToolEnd, in_full: bool) {
        let started =
            self.running.iter().position(|tool| tool.id == end.tool_call_id).map(|at| self.running.remove(at));
        // Its card follows, and its line once it has been answered.
        if end.status.is_pending() {
            self.asked = Some(end.tool_call_id.clone());
            return;
        }
        let title = started.map_or_else(|| line(BOLD, &end.tool_name), |tool| tool.title);
        let content = end.content.trim_end();
        let outcome = match (end.status, content.lines().count()) {
            (Status::Success, _) if in_full => String::new(),
            (Status::Success, 0..=1) => one_line(content, 200),
            (Status::Success, lines) => counted(lines, "line"),
            (Status::Unauthorized, _) => "denied".to_owned(),
            (status, _) => end
                .metadata
                .get("exit_code")
                .filter(|code| code.is_i64())
                .map_or(status.to_string(), |code| format!("exit {code}")),
        };
        self.tool_line(end.status, title, &outcome);
        let is_own_denial = end.status == Status::Unauthorized && self.asked.as_ref() == Some(&end.tool_call_id);
        if is_own_denial {
            return;
        }
        if in_full {
            self.screen.print(verbatim(content));
        } else if !matches!(end.status, Status::Success | Status::Cancelled) {
            let rows = paragraphs(DIM, tail(content, PROGRESS_CHARS * FAILURE_ROWS), &indent(2), self.width());
            let skipped = rows.len().saturating_sub(FAILURE_ROWS);
            self.screen.print((skipped > 0).then(|| line(DIM, "  … Ctrl-O shows it all")));
            self.screen.print(rows.into_iter().skip(skipped));
        }
        self.last_result = Some(content.to_owned());
    }

    pub fn tool_line(&mut self, status: Status, title: Line, outcome: &str) {
        let (mark, style) = match status {
            Status::Success => (line(GREEN, "✓ "), DIM),
            Status::Cancelled | Status::Unauthorized => (line(YELLOW, "✗ "), YELLOW),
            Status::NeedsApproval | Status::ChangePlanCreated => (line(YELLOW, "· "), YELLOW),
            _ => (line(RED, "✗ "), RED),
        };
        if !std::mem::replace(&mut self.after_tool, true) {
            self.screen.gap();
        }
        let outcome = if outcome.is_empty() { Line::default() } else { line(style, &format!("  {outcome}")) };
        let room = self.width().saturating_sub(outcome.width().min(self.width() / 3));
        self.screen.print([mark.then(&title).cut(room).then(&outcome).cut(self.width())]);
    }

    /// Prints what has settled, and returns the rows that may still change. `working` is when the turn began.
    pub fn live_rows(&mut self, working: Option<Instant>) -> Vec<Line> {
        let mut rows = Vec::new();
        let width = self.width();
        if let Some(reply) = &mut self.reply {
            self.screen.print(reply.take_settled());
            rows = reply.rest();
        } else if !self.screen.ends_blank() && (!self.after_tool || self.running.is_empty()) {
            rows.push(Line::default());
        }
        let last_line =
            |text: &str| one_line(text.trim_end().rsplit(['\n', '\r']).next().unwrap_or_default(), PROGRESS_CHARS);
        for tool in &self.running {
            rows.push(progress(tool.title.clone(), tool.since, width));
            rows.extend((!tool.output.is_empty()).then(|| indent(2).with(DIM, &last_line(&tool.output)).cut(width)));
        }
        if let Some(since) = working.filter(|_| self.reply.is_none() && self.running.is_empty()) {
            let thought = last_line(&self.reasoning);
            let doing = if thought.is_empty() { "Working" } else { tail(&thought, width.saturating_sub(12)) };
            rows.push(progress(line(DIM.and(ITALIC), doing), since, width));
        }
        if rows.last().is_some_and(|row| !row.is_empty()) {
            rows.push(Line::default());
        }
        rows
    }
}

pub fn tool_title(name: &str, arguments: &serde_json::Value) -> Line {
    line(BOLD, name).with(PLAIN, &format!(" {}", call_subject(arguments)))
}

fn progress(title: Line, since: Instant, width: usize) -> Line {
    const FRAMES: [&str; 8] = ["⠋ ", "⠙ ", "⠹ ", "⠸ ", "⠼ ", "⠴ ", "⠦ ", "⠧ "];
    let elapsed = since.elapsed();
    let frame = FRAMES[(elapsed.as_millis() / 100 % 8) as usize];
    let seconds = if elapsed.as_secs() < 2 { String::new() } else { format!("  {} s", elapsed.as_secs()) };
    line(CYAN, frame).then(&title).cut(width.saturating_sub(seconds.len())).with(DIM, &seconds)
}

/// Lines for the terminal to wrap, so that they can be copied.
fn verbatim(text: &str) -> Vec<Line> {
    text.lines().map(|text| line(PLAIN, text)).collect()
}
