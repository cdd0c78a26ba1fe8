//! One parsed form of a message, which every platform renders in its own way.
//!
//! A document is a flat list of lines, each with its own kind and styles. Any run of lines is therefore a valid
//! document too, which is what lets a long message be cut anywhere without leaving a fence or a style open.

mod markdown;
mod split;

/// How a run of text looks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub strike: bool,
    pub code: bool,
    /// An `http` or `https` URL.
    pub link: Option<String>,
}

/// A run of text in one style. Never empty, and without line breaks.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub text: String,
    pub style: Style,
}

/// What a line is part of.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Prose,
    Quote,
    /// A code block, with its language or an empty string.
    Code(String),
}

/// One line of a message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub kind: Kind,
    pub spans: Vec<Span>,
}

impl Line {
    fn literal(kind: Kind, text: &str) -> Self {
        let mut line = Self { kind, spans: Vec::new() };
        line.push(text, &Style::default());
        line
    }

    fn push(&mut self, text: &str, style: &Style) {
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.style == *style => last.text.push_str(text),
            _ => self.spans.push(Span { text: text.to_owned(), style: style.clone() }),
        }
    }

    /// The characters of the line, without styles or link targets.
    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    pub fn is_blank(&self) -> bool {
        self.spans.iter().all(|span| span.text.trim().is_empty())
    }
}

/// A message, or one part of a long one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub lines: Vec<Line>,
}

impl Document {
    /// Text that is shown as it is, whatever markup it holds.
    pub fn literal(text: &str) -> Self {
        Self { lines: text.lines().map(|line| Line::literal(Kind::Prose, line)).collect() }
    }

    /// The runs of lines that share a kind.
    pub fn blocks(&self) -> impl Iterator<Item = (&Kind, &[Line])> {
        self.lines.chunk_by(|a, b| a.kind == b.kind).map(|lines| (&lines[0].kind, lines))
    }

    /// The message without any markup. A link's target follows its text.
    pub fn plain_text(&self) -> String {
        let plain_line = |line: &Line| {
            let mut text = String::new();
            for run in line.spans.chunk_by(|a, b| a.style.link == b.style.link) {
                let label: String = run.iter().map(|span| span.text.as_str()).collect();
                text.push_str(&label);
                if let Some(url) = run[0].style.link.as_ref().filter(|url| **url != label) {
                    text.push_str(&format!(" ({url})"));
                }
            }
            text
        };
        self.lines.iter().map(plain_line).collect::<Vec<_>>().join("\n")
    }
}

/// The characters of some lines, with line breaks between them.
pub fn text_of(lines: &[Line]) -> String {
    lines.iter().map(Line::text).collect::<Vec<_>>().join("\n")
}

/// The length by which Telegram counts. It is never less than the number of characters, by which the others count.
pub fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Markdown that shows `text` exactly, whatever it holds.
pub fn fenced(text: &str, language: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Markdown for one line of text that is shown as it is.
pub fn escaped(text: &str) -> String {
    let mut markdown = String::new();
    for c in text.chars() {
        if c.is_ascii_punctuation() && !",.:;?'\"/()".contains(c) {
            markdown.push('\\');
        }
        markdown.push(if c.is_control() { ' ' } else { c });
    }
    markdown
}

#[cfg(test)]
pub(crate) mod samples;
