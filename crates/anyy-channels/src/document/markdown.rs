//! Reads Markdown into a [`Document`].
//!
//! No chat app has tables, and few have headings or nested lists. So headings become bold lines, lists get written
//! markers, and tables become aligned code blocks.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;
use url::Url;

use super::{Document, Kind, Line, Style};

/// A longer target is written out as text, so that a link always fits in one part.
const LONGEST_LINK: usize = 600;
/// Lists nested deeper than this are not indented further.
const DEEPEST_INDENT: usize = 8;
/// A longer cell does not widen its whole column.
const WIDEST_COLUMN: usize = 40;

impl Document {
    /// Parses CommonMark with tables, strikethrough and task lists. HTML stays text.
    pub fn from_markdown(markdown: &str) -> Self {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        let mut reader = Reader::default();
        Parser::new_ext(markdown, options).for_each(|event| reader.read(event));
        reader.end_line();
        // Some Markdown, such as a lone link definition, shows nothing at all.
        if reader.lines.iter().all(Line::is_blank) { Self::literal(markdown) } else { Self { lines: reader.lines } }
    }
}

#[derive(Default)]
struct Reader {
    lines: Vec<Line>,
    line: Line,
    /// Whether the line holds a list marker and nothing else yet.
    after_marker: bool,
    bold: usize,
    italic: usize,
    strike: usize,
    quotes: usize,
    /// The targets of the open links and images, each with the text read inside it so far.
    links: Vec<(String, String)>,
    /// The next number of each open list, or `None` for bullets.
    lists: Vec<Option<u64>>,
    /// The language and text of the open code block.
    code: Option<(String, String)>,
    table: Option<Vec<Vec<String>>>,
}

impl Reader {
    fn read(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text, false),
            Event::Code(text) => self.write(&text, true),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(done) => self.write(if done { "☑ " } else { "☐ " }, false),
            Event::Rule => {
                self.start_block();
                self.write("———", false);
            }
            // Their options are off.
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.start_block(),
            Tag::Heading { .. } => {
                self.start_block();
                self.bold += 1;
            }
            Tag::BlockQuote(_) => {
                self.start_block();
                self.quotes += 1;
            }
            Tag::CodeBlock(kind) => {
                self.start_block();
                let language = match &kind {
                    CodeBlockKind::Fenced(info) => info.split(|c: char| !c.is_ascii_alphanumeric()).next(),
                    CodeBlockKind::Indented => None,
                };
                self.code = Some((anyy_text::head(language.unwrap_or_default(), 20).to_owned(), String::new()));
            }
            Tag::List(first) => {
                self.start_block();
                self.lists.push(first);
            }
            Tag::Item => self.start_item(),
            Tag::Table(_) => {
                self.start_block();
                self.table = Some(Vec::new());
            }
            Tag::TableHead | Tag::TableRow => self.table.get_or_insert_default().push(Vec::new()),
            Tag::TableCell => {
                if let Some(row) = self.table.as_mut().and_then(|rows| rows.last_mut()) {
                    row.push(String::new());
                }
            }
            Tag::Strong => self.bold += 1,
            Tag::Emphasis => self.italic += 1,
            Tag::Strikethrough => self.strike += 1,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), String::new()));
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_) => {
                self.bold -= 1;
                self.end_line();
            }
            TagEnd::Strong => self.bold -= 1,
            TagEnd::Emphasis => self.italic -= 1,
            TagEnd::Strikethrough => self.strike -= 1,
            TagEnd::BlockQuote(_) => {
                self.end_line();
                self.quotes -= 1;
            }
            TagEnd::List(_) => {
                self.end_line();
                self.lists.pop();
            }
            TagEnd::CodeBlock => {
                let (language, text) = self.code.take().unwrap_or_default();
                self.code_block(&language, &text);
            }
            TagEnd::Table => {
                let rows = self.table.take().unwrap_or_default();
                self.code_block("", &aligned(&rows));
            }
            TagEnd::Link | TagEnd::Image => self.close_link(),
            _ => {}
        }
    }

    /// Writes out a target that the reader could not otherwise reach.
    fn close_link(&mut self) {
        let Some((target, label)) = self.links.pop() else { return };
        if label.trim().is_empty() {
            self.write(&target, false);
        } else if label != target && !target.is_empty() && (self.table.is_some() || web_link(&target).is_none()) {
            self.write(&format!(" ({target})"), false);
        }
    }

    fn start_item(&mut self) {
        self.end_line();
        let indent = "    ".repeat(self.lists.len().saturating_sub(1).min(DEEPEST_INDENT));
        let marker = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}.", std::mem::replace(number, *number + 1)),
            _ => "•".to_owned(),
        };
        self.write(&format!("{indent}{marker} "), false);
        self.after_marker = true;
    }

    /// Blocks are a blank line apart, except inside lists.
    fn start_block(&mut self) {
        if self.after_marker {
            return;
        }
        self.end_line();
        if self.lists.is_empty() && self.lines.last().is_some_and(|line| !line.spans.is_empty()) {
            self.lines.push(Line { kind: self.kind(), spans: Vec::new() });
        }
    }

    fn end_line(&mut self) {
        self.after_marker = false;
        if !self.line.spans.is_empty() {
            self.lines.push(std::mem::take(&mut self.line));
        }
    }

    fn kind(&self) -> Kind {
        if self.quotes > 0 { Kind::Quote } else { Kind::Prose }
    }

    fn code_block(&mut self, language: &str, text: &str) {
        self.end_line();
        let lines = text.trim_end().lines();
        self.lines.extend(lines.map(|line| Line::literal(Kind::Code(language.to_owned()), line)));
    }

    fn write(&mut self, text: &str, code: bool) {
        if let Some((_, block)) = &mut self.code {
            return block.push_str(text);
        }
        if let Some((_, label)) = self.links.last_mut() {
            label.push_str(text);
        }
        if let Some(cell) = self.table.as_mut().and_then(|rows| rows.last_mut()?.last_mut()) {
            return cell.push_str(text);
        }
        let link = self.links.last().and_then(|(target, _)| web_link(target));
        let style = Style { bold: self.bold > 0, italic: self.italic > 0, strike: self.strike > 0, code, link };
        for (index, piece) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.after_marker = false;
            self.line.kind = self.kind();
            self.line.push(piece.trim_end_matches('\r'), &style);
        }
    }
}

/// The target in the form that platforms accept as a link, if it has one.
fn web_link(target: &str) -> Option<String> {
    let url = Url::parse(target).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(String::from(url)).filter(|url| url.len() <= LONGEST_LINK)
}

/// A table as text with its columns lined up. The first row is the header.
fn aligned(rows: &[Vec<String>]) -> String {
    let columns = rows.first().map_or(0, Vec::len);
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max();
    let widths: Vec<_> = (0..columns).map(|column| widest(column).unwrap_or(0).min(WIDEST_COLUMN)).collect();
    let padded = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())));
    let mut lines: Vec<_> = (rows.iter())
        .map(|row| row.iter().zip(&widths).map(padded).collect::<Vec<_>>().join(" | ").trim_end().to_owned())
        .collect();
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect::<Vec<_>>().join("-+-");
    lines.insert(lines.len().min(1), rule);
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::{escaped, fenced, text_of};

    fn plain(markdown: &str) -> String {
        Document::from_markdown(markdown).plain_text()
    }

    #[test]
    fn lists_get_written_markers() {
        assert_eq!(
            plain("# Plan\n\n3. one\n   - [x] inner\n4. two\n\n   more\n\nDone"),
            "Plan\n\n3. one\n    • ☑ inner\n4. two\nmore\n\nDone"
        );
    }

    #[test]
    fn tables_line_up_with_wide_characters() {
        let table = "| city | n |\n|---|---|\n| 北京市 | [1](https://a.example/) |";
        assert_eq!(plain(table), "city   | n\n-------+-----------------------\n北京市 | 1 (https://a.example/)");
    }

    #[test]
    fn only_web_targets_become_links() {
        let document = Document::from_markdown("[a](https://a.example) [b](src/b.rs) [c](javascript:x) ![](d.png)");
        let links: Vec<_> = document.lines[0].spans.iter().filter_map(|span| span.style.link.as_deref()).collect();
        assert_eq!(links, ["https://a.example/"]);
        assert_eq!(document.lines[0].text(), "a b (src/b.rs) c (javascript:x) d.png");
    }

    #[test]
    fn html_and_invisible_markdown_stay_text() {
        assert_eq!(plain("Vec<String> & <b>x</b>"), "Vec<String> & <b>x</b>");
        assert_eq!(plain("[a]: https://a.example"), "[a]: https://a.example");
    }

    #[test]
    fn line_endings_make_no_difference() {
        let markdown = "a\nb\n\n```sh\nls\n\npwd\n```\n\n<div>\nx\n</div>\n";
        assert_eq!(Document::from_markdown(&markdown.replace('\n', "\r\n")), Document::from_markdown(markdown));
    }

    #[test]
    fn quoted_text_cannot_break_out() {
        let text = "a\n```\n**b** [c](https://c.example)\n````";
        let document = Document::from_markdown(&fenced(text, "diff"));
        assert!(document.lines.iter().all(|line| line.kind == Kind::Code("diff".into())));
        assert_eq!(text_of(&document.lines), text);

        let line = "# *a* `b` [c](https://c.example) <d> ~~e~~ \\ &amp;";
        assert_eq!(Document::from_markdown(&escaped(line)), Document::literal(line));
    }
}
