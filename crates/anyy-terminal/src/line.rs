//! Styled lines. Text can enter one only through [`Line::push`], which spells out control characters, so nothing
//! that a model or a tool wrote can move the cursor.

use std::fmt::Write;

use anyy_text::printable;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Attributes, and one of the terminal's own colours, so that its theme decides what is legible.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    /// Bit `n` stands for SGR code `n`.
    attributes: u16,
    colour: Option<u8>,
}

pub const PLAIN: Style = Style { attributes: 0, colour: None };
pub const BOLD: Style = Style::attribute(1);
pub const DIM: Style = Style::attribute(2);
pub const ITALIC: Style = Style::attribute(3);
pub const UNDERLINE: Style = Style::attribute(4);
pub const STRUCK: Style = Style::attribute(9);
pub const RED: Style = Style::colour(31);
pub const GREEN: Style = Style::colour(32);
pub const YELLOW: Style = Style::colour(33);
pub const MAGENTA: Style = Style::colour(35);
pub const CYAN: Style = Style::colour(36);

impl Style {
    const fn attribute(code: u8) -> Self {
        Self { attributes: 1 << code, colour: None }
    }

    const fn colour(code: u8) -> Self {
        Self { attributes: 0, colour: Some(code) }
    }

    /// Both styles' attributes, and the other's colour if it has one.
    pub fn and(self, other: Self) -> Self {
        Self { attributes: self.attributes | other.attributes, colour: other.colour.or(self.colour) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Line(Vec<(Style, String)>);

/// A line in one style.
pub fn line(style: Style, text: &str) -> Line {
    Line::default().with(style, text)
}

/// Text of any number of lines, wrapped at words, each row behind `margin`.
pub fn paragraphs(style: Style, text: &str, margin: &Line, width: usize) -> Vec<Line> {
    text.lines().flat_map(|text| line(style, text).wrap(width, margin, margin)).collect()
}

/// `count` spaces.
pub fn indent(count: usize) -> Line {
    line(PLAIN, &" ".repeat(count))
}

impl Line {
    pub fn push(&mut self, style: Style, text: &str) {
        self.push_clean(style, &printable(text).replace('\t', "    ").replace('\n', "\\n"));
    }

    fn push_clean(&mut self, style: Style, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, held)) if *last == style => held.push_str(text),
            _ => self.0.push((style, text.to_owned())),
        }
    }

    pub fn with(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub fn then(mut self, other: &Self) -> Self {
        other.0.iter().for_each(|(style, text)| self.push_clean(*style, text));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In terminal columns.
    pub fn width(&self) -> usize {
        self.cells().map(|(_, cell)| cell.width()).sum()
    }

    /// With spaces added up to `width`.
    pub fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.then(&indent(missing))
    }

    /// At most `width` columns, the last of them `…` if anything was cut.
    pub fn cut(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let (mut kept, mut used) = (Self::default(), 0);
        for (style, cell) in self.cells() {
            used += cell.width();
            if used >= width {
                break;
            }
            kept.push_clean(style, cell);
        }
        kept.with(DIM, "…")
    }

    /// Rows of at most `width` columns, broken between words or wide characters. The first stands behind `first`, and
    /// the others behind `rest`.
    pub fn wrap(&self, width: usize, first: &Self, rest: &Self) -> Vec<Self> {
        self.rows(width, first, rest, true)
    }

    /// Like [`Self::wrap`], but rows are filled to the edge and every space is kept.
    pub fn fold(&self, width: usize, first: &Self, rest: &Self) -> Vec<Self> {
        self.rows(width, first, rest, false)
    }

    fn rows(&self, width: usize, first: &Self, rest: &Self, at_words: bool) -> Vec<Self> {
        let cells: Vec<_> = self.cells().collect();
        let (mut rows, mut left) = (Vec::new(), cells.as_slice());
        loop {
            let mut row = if rows.is_empty() { first.clone() } else { rest.clone() };
            let (room, mut used) = (width.saturating_sub(row.width()), 0);
            let fits = |(_, cell): &&(Style, &str)| {
                used += cell.width();
                used <= room
            };
            let mut count = left.iter().take_while(fits).count().max(1).min(left.len());
            if at_words && count < left.len() {
                let breaks = |&at: &usize| left[at].1 == " " || left[at - 1].1 == " " || left[at - 1].1.width() > 1;
                count = (1..=count).rev().find(breaks).unwrap_or(count);
            }
            left[..count].iter().for_each(|(style, cell)| row.push_clean(*style, cell));
            rows.push(row);
            let skipped = left[count..].iter().take_while(|(_, cell)| at_words && *cell == " ").count();
            left = &left[count + skipped..];
            if left.is_empty() {
                return rows;
            }
        }
    }

    fn cells(&self) -> impl Iterator<Item = (Style, &str)> {
        self.0.iter().flat_map(|(style, text)| text.graphemes(true).map(|cell| (*style, cell)))
    }

    /// The text alone.
    pub fn text(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }

    /// Appends the text with the escape sequences for its styles.
    pub fn paint(&self, out: &mut String, in_colour: bool) {
        for (style, text) in &self.0 {
            let attributes = (1..10).filter(|code| style.attributes & (1 << code) != 0);
            let codes: Vec<_> =
                attributes.chain(style.colour.filter(|_| in_colour)).map(|code| code.to_string()).collect();
            let _ = match codes.is_empty() {
                true => write!(out, "{text}"),
                false => write!(out, "\x1b[{}m{text}\x1b[0m", codes.join(";")),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_and_keeps_within_the_width() {
        let pieces = ["a", "word", " ", "  ", "会议", "👩‍💻", "e\u{301}", "\t", "\x1b[2J", "\n", "\r"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1_000 {
            let text: String = (0..random.usize(..30)).map(|_| *random.choice(&pieces).unwrap()).collect();
            let (whole, width, margin) = (line(BOLD, &text), random.usize(4..30), line(DIM, "|"));
            assert!(!whole.text().contains(char::is_control));
            assert!(whole.clone().cut(width).width() <= width);
            for rows in [whole.wrap(width, &margin, &margin), whole.fold(width, &margin, &margin)] {
                assert!(rows.iter().all(|row| row.width() <= width), "{text:?} at {width}");
                let joined: String = rows.iter().map(Line::text).collect();
                assert_eq!(joined.replace([' ', '|'], ""), whole.text().replace(' ', ""));
            }
        }
    }
}
