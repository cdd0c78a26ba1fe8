//! Markdown as lines for a terminal, whole or as it streams in.

use pulldown_cmark::{Alignment, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::line::{BOLD, CYAN, DIM, ITALIC, Line, MAGENTA, PLAIN, STRUCK, Style, UNDERLINE, indent, line, paragraphs};
use crate::table;

/// A reply that is arriving. Lines leave it as soon as more text can no longer change them.
pub struct Streaming {
    width: usize,
    /// From the start of the last top-level block, so that a long reply is not parsed over and over.
    source: String,
    /// How many lines of `source` have been handed out.
    taken: usize,
}

impl Streaming {
    pub fn new(width: usize) -> Self {
        Self { width, source: String::new(), taken: 0 }
    }

    pub fn push(&mut self, text: &str) {
        self.source.push_str(text);
    }

    /// The lines that have become final.
    pub fn take_settled(&mut self) -> Vec<Line> {
        // Half a line can look like another kind of block.
        let whole = self.source.trim_end_matches(|c| c != '\n');
        let Renderer { lines, settled, last_block: (offset, above), .. } = Renderer::run(whole, self.width);
        let ready = lines.into_iter().take(settled).skip(self.taken).collect();
        self.source.drain(..offset);
        self.taken = self.taken.max(settled) - above;
        ready
    }

    /// The other lines, as they look now.
    pub fn rest(&self) -> Vec<Line> {
        render(&self.source, self.width).into_iter().skip(self.taken).collect()
    }
}

pub fn render(source: &str, width: usize) -> Vec<Line> {
    Renderer::run(source, width).lines
}

#[derive(Default)]
struct Renderer {
    width: usize,
    lines: Vec<Line>,
    /// How many lines are final, whatever follows.
    settled: usize,
    /// Where the last top-level block starts: in the source, and among the lines.
    last_block: (usize, usize),
    /// For each open quote and list item, its margin on the next row and on later ones.
    margins: Vec<(Line, Line)>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    styles: Vec<Style>,
    links: Vec<String>,
    inline: Line,
    in_code: bool,
    wants_gap: bool,
    rows: Vec<Vec<Line>>,
    alignments: Vec<Alignment>,
}

impl Renderer {
    fn run(source: &str, width: usize) -> Self {
        let mut renderer = Self { width, ..Self::default() };
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        let (mut depth, mut read) = (0_usize, 0);
        for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
            if depth == 0 {
                renderer.definitions(source.get(read..range.start));
                renderer.begin_block();
                let before = source.get(..range.start).unwrap_or_default();
                renderer.last_block = (before.trim_end_matches([' ', '\t']).len(), renderer.lines.len());
                read = range.end;
            }
            depth = depth + usize::from(matches!(event, Event::Start(_))) - usize::from(matches!(event, Event::End(_)));
            renderer.read(event);
        }
        renderer.definitions(source.get(read..));
        renderer
    }

    /// The parser swallows definitions such as `[1]: https://…`, and the links to them may have scrolled by.
    fn definitions(&mut self, between_blocks: Option<&str>) {
        let shown = paragraphs(DIM, between_blocks.unwrap_or_default().trim(), &Line::default(), self.width);
        self.lines.extend(shown);
    }

    fn read(&mut self, event: Event) {
        let style = self.styles.last().copied().unwrap_or(PLAIN);
        match event {
            Event::Start(tag) => {
                let added = self.start(tag);
                self.styles.push(style.and(added));
            }
            Event::End(tag) => {
                self.styles.pop();
                self.end(tag);
            }
            Event::Text(text) | Event::Html(text) if self.in_code => {
                for piece in text.split_inclusive('\n') {
                    self.inline.push(style, piece.trim_end_matches(['\r', '\n']));
                    if piece.ends_with('\n') {
                        self.flush_code();
                    }
                }
            }
            Event::Code(text) => self.inline.push(style.and(CYAN), &text),
            Event::Text(text) | Event::InlineHtml(text) => self.inline.push(style, &text.replace('\n', " ")),
            // In a chat, a line break is meant as one.
            Event::SoftBreak | Event::HardBreak => self.flush(),
            Event::TaskListMarker(done) => self.inline.push(DIM, if done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.begin_block();
                self.inline.push(DIM, &"─".repeat(self.width.min(40) / 2));
                self.end(TagEnd::Paragraph);
            }
            _ => {}
        }
    }

    /// Returns the style that the tag adds to its content.
    fn start(&mut self, tag: Tag) -> Style {
        match tag {
            Tag::Emphasis => return ITALIC,
            Tag::Strong => return BOLD,
            Tag::Strikethrough => return STRUCK,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
                return UNDERLINE;
            }
            Tag::Heading { level, .. } => {
                self.begin_block();
                return if level <= HeadingLevel::H2 { BOLD.and(MAGENTA) } else { BOLD };
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => {
                self.begin_block();
                self.in_code = true;
                return CYAN;
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.margins.push((line(DIM, "▏ "), line(DIM, "▏ ")));
            }
            Tag::List(first) => {
                self.wants_gap &= self.lists.is_empty();
                self.begin_block();
                self.lists.push(first);
            }
            Tag::Item => {
                self.wants_gap = false;
                self.begin_block();
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                let marker = line(DIM, &number.map_or("• ".to_owned(), |number| format!("{number}. ")));
                let rest = indent(marker.width());
                self.margins.push((marker, rest));
            }
            Tag::Table(alignments) => {
                self.begin_block();
                self.alignments = alignments;
            }
            Tag::TableHead => {
                self.rows.push(Vec::new());
                return BOLD;
            }
            Tag::TableRow => self.rows.push(Vec::new()),
            Tag::Paragraph => self.begin_block(),
            _ => {}
        }
        PLAIN
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Link | TagEnd::Image => {
                // The address is always shown, as a link's text can say anything.
                let address = self.links.pop().filter(|address| self.inline.text() != *address);
                let is_bare = |address: &String| self.inline.text().ends_with(&format!(" {address}"));
                if let Some(address) = address.filter(|address| !is_bare(address)) {
                    self.inline.push(DIM, &format!(" ({address})"));
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.inline);
                self.rows.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => {
                let width = self.width.saturating_sub(self.margin(false).width());
                for row in table::grid(&std::mem::take(&mut self.rows), &self.alignments, width) {
                    let row = self.margin(true).then(&row);
                    self.lines.push(row);
                }
                self.wants_gap = true;
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                if !self.inline.is_empty() {
                    self.flush_code();
                }
                (self.in_code, self.wants_gap) = (false, true);
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.wants_gap = self.lists.is_empty();
            }
            TagEnd::Paragraph | TagEnd::Heading(_) => {
                self.flush();
                // A list may turn out to be a loose one only after its first items were printed.
                self.wants_gap = self.lists.is_empty();
            }
            _ => {}
        }
    }

    fn begin_block(&mut self) {
        self.flush();
        if std::mem::take(&mut self.wants_gap) {
            let margin = self.margin(false);
            self.lines.push(if margin.text().trim().is_empty() { Line::default() } else { margin });
        }
        self.settled = self.lines.len();
    }

    fn flush(&mut self) {
        if !self.inline.is_empty() {
            let (first, rest) = (self.margin(true), self.margin(false));
            self.lines.extend(std::mem::take(&mut self.inline).wrap(self.width, &first, &rest));
        }
    }

    /// Code is left for the terminal to wrap, so that it can be copied.
    fn flush_code(&mut self) {
        let code = self.margin(true).then(&indent(2)).then(&std::mem::take(&mut self.inline));
        self.lines.push(code);
        self.settled = self.lines.len();
    }

    /// What stands before a row. A list item's marker is given out once.
    fn margin(&mut self, with_markers: bool) -> Line {
        let margin = self.margins.iter_mut().fold(Line::default(), |margin, (next, rest)| match with_markers {
            true => margin.then(&std::mem::replace(next, rest.clone())),
            false => margin.then(rest),
        });
        margin.cut(self.width / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(lines: &[Line]) -> String {
        lines.iter().map(|line| line.text().trim_end().to_owned() + "\n").collect()
    }

    #[test]
    fn blocks_are_laid_out_for_the_width() {
        let source = "# Plan\nSee [this](http://a.test), *now*.\n\n1. one two three four five six\n   - `x`\n\n> q\n\n\
            |a|会议|\n|-|-:|\n|long|1|\n\n[1]: http://b.test\n";
        let expected = "Plan\n\nSee this\n(http://a.test), now.\n\n1. one two three four\n   five six\n   • x\n\n▏ q\n\n\
            a     会议\n────  ────\nlong     1\n[1]: http://b.test\n";
        assert_eq!(shown(&render(source, 22)), expected);
    }

    #[test]
    fn streaming_in_any_pieces_gives_the_same_lines() {
        let blocks = [
            "# Title\n",
            "Title\n---\n",
            "Some **bold and\nlong** words, 明天开会讨论预算.\n\n",
            "- a\n- b\n  - c\n\n- d\n\n  more\n\n",
            "9. x\n10. y\n    ```\n    z\n    ```\n\n",
            "```rust\nfn a() {}\n\n\tb\n```\n",
            "> quote\n>\n> again\n\n",
            "| a | b |\n|---|---|\n| 1 | a longer cell that has to wrap |\n\n",
            "***\n",
            "<div>\nhtml\n</div>\n\n",
            "\r\n",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let source: String = (0..random.usize(1..6)).map(|_| *random.choice(&blocks).unwrap()).collect();
            let (mut streaming, mut lines) = (Streaming::new(24), Vec::new());
            for piece in source.chars().collect::<Vec<_>>().chunks(random.usize(1..20)) {
                streaming.push(&String::from_iter(piece));
                lines.extend(streaming.take_settled());
            }
            lines.extend(streaming.rest());
            assert_eq!(shown(&lines), shown(&render(&source, 24)), "{source:?}");
        }
    }
}
