//! Paragraphs and tables. Word, PowerPoint and OpenDocument name their elements alike enough for one walk.

use anyhow::{Result, ensure};
use roxmltree::Node;

use super::{Text, attribute, named};

/// Bounds the recursion.
const MAX_DEPTH: usize = 100;
/// OpenDocument pads a sheet with empty cells and rows that repeat a million times.
const MAX_REPEATS: usize = 1000;

/// A line for each paragraph or table row, with tabs between cells.
pub fn write(root: Node, text: &mut Text) -> Result<()> {
    let mut walk = Walk { text, depth: 0, is_too_deep: false, cells: 0, pages: 0 };
    walk.children(root);
    ensure!(!walk.is_too_deep, "its XML is nested more than {MAX_DEPTH} deep");
    Ok(())
}

struct Walk<'a> {
    text: &'a mut Text,
    depth: usize,
    is_too_deep: bool,
    /// How many table cells are open.
    cells: usize,
    pages: usize,
}

impl Walk<'_> {
    fn children(&mut self, parent: Node) {
        self.is_too_deep |= self.depth == MAX_DEPTH;
        if !self.is_too_deep && !self.text.is_full() {
            self.depth += 1;
            parent.children().for_each(|child| self.node(child, parent));
            self.depth -= 1;
        }
    }

    fn node(&mut self, node: Node, parent: Node) {
        if node.is_text() {
            let is_open_document =
                parent.tag_name().namespace().is_some_and(|uri| uri.contains("opendocument:xmlns:text"));
            let is_content = matches!(parent.tag_name().name(), "p" | "h" | "span" | "a" | "note-citation");
            if parent.tag_name().name() == "t" || (is_open_document && is_content) {
                self.text.push(node.text().unwrap_or_default());
            }
            return;
        }
        let repeats = |name| attribute(node, name).and_then(|count| count.parse().ok()).unwrap_or(1).min(MAX_REPEATS);
        match node.tag_name().name() {
            // Properties, deleted text, and the second rendering of a text box.
            "pPr" | "del" | "moveFrom" | "tracked-changes" | "automatic-styles" | "Fallback" => {}
            "fld" if attribute(node, "type") == Some("slidenum") => {}
            "p" | "h" => self.paragraph(node),
            "tab" => self.text.push(if self.cells > 0 { " " } else { "\t" }),
            "br" | "cr" | "line-break" => self.end_line(),
            "s" => self.text.push(&" ".repeat(repeats("c"))),
            "noBreakHyphen" => self.text.push("-"),
            "tr" | "table-row" => self.repeat(repeats("number-rows-repeated"), |walk| {
                walk.children(node);
                walk.end_line();
            }),
            "tc" | "table-cell" | "covered-table-cell" => {
                self.repeat(repeats("number-columns-repeated"), |walk| walk.cell(node));
            }
            "table" if parent.tag_name().name() == "spreadsheet" => {
                self.text.line(&format!("[sheet {}]", attribute(node, "name").unwrap_or_default()));
                self.children(node);
            }
            "page" => {
                self.pages += 1;
                self.text.line(&format!("[slide {}]", self.pages));
                self.children(node);
            }
            _ => self.children(node),
        }
    }

    fn paragraph(&mut self, node: Node) {
        let properties = node.children().find(|child| child.tag_name().name() == "pPr");
        let style = properties.and_then(|properties| attribute(named(properties, "pStyle").next()?, "val"));
        let level = attribute(node, "outline-level").or(style.and_then(|style| style.strip_prefix("Heading")));
        let is_item = properties.is_some_and(|properties| named(properties, "numPr").next().is_some())
            || style.is_some_and(|style| style.starts_with("ListBullet") || style.starts_with("ListNumber"))
            || node.parent().is_some_and(|parent| parent.tag_name().name() == "list-item");
        match level.and_then(|level| level.parse::<usize>().ok()) {
            Some(level) => self.text.push(&format!("{} ", "#".repeat(level.clamp(1, 6)))),
            None if is_item => self.text.push("- "),
            None => {}
        }
        self.children(node);
        self.end_line();
    }

    fn cell(&mut self, node: Node) {
        self.cells += 1;
        self.children(node);
        self.cells -= 1;
        self.text.0.truncate(self.text.0.trim_end_matches(' ').len());
        self.text.push(if self.cells > 0 { " " } else { "\t" });
    }

    fn repeat(&mut self, times: usize, write: impl FnOnce(&mut Self)) {
        let start = self.text.0.len();
        write(self);
        if times > 1 {
            let written = self.text.0.get(start..).unwrap_or_default().to_owned();
            (1..times).for_each(|_| self.text.push(&written));
        }
    }

    /// A row stays on one line, whatever its cells hold.
    fn end_line(&mut self) {
        if self.cells > 0 { self.text.push(" ") } else { self.text.end_line() }
    }
}
