//! The shape of a YAML document with the place of each part: what errors point at and edits splice into.

use std::{collections::HashSet, path::Path};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, StructureStyle};

use crate::{ConfigError, Problem, file};

/// The deepest nesting that is read.
const MAX_DEPTH: usize = 32;

/// A value and the bytes that it occupies.
#[derive(Debug)]
pub(crate) struct Node {
    pub start: usize,
    pub end: usize,
    pub line: usize,
    /// A collection is written in brackets or braces.
    pub flow: bool,
    pub kind: Kind,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// No text at all, as after `key:`. Its place means nothing.
    Empty,
    Scalar(String, ScalarStyle),
    Alias,
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// `None` if the text holds no settings.
    pub fn parse(text: &str, path: &Path) -> Result<Option<Self>, ConfigError> {
        file::check_size(text.len(), path)?;
        let mut reader = Reader { events: Parser::new_from_str(text), text, path, last_key: String::new() };
        let mut root = None;
        while let Some(node) = reader.node(0)? {
            if node.is_null() {
                continue;
            } else if root.is_some() {
                return Err(reader.fault(
                    node.line,
                    "",
                    "a second document starts here",
                    "Remove the `---` line above.",
                ));
            } else if !matches!(node.kind, Kind::Map(_)) {
                let fix = "Write each setting as `key: value`, with a space after the colon.";
                return Err(reader.fault(node.line, "", "expected a block of keys", fix));
            }
            root = Some(node);
        }
        Ok(root)
    }

    fn is_null(&self) -> bool {
        match &self.kind {
            Kind::Scalar(text, ScalarStyle::Plain { .. }) => text == "~" || text == "null",
            kind => matches!(kind, Kind::Empty),
        }
    }

    /// A scalar's value, or nothing.
    pub fn text(&self) -> &str {
        if let Kind::Scalar(text, _) = &self.kind { text } else { "" }
    }

    /// The line of `a.b[2].c`, or of as much of that path as the document has. A key may itself contain dots.
    pub fn line_of(&self, key: &str) -> usize {
        self.find(key).unwrap_or(self.line)
    }

    fn find(&self, path: &str) -> Option<usize> {
        let path = path.strip_prefix('.').unwrap_or(path);
        let (line, value, rest) = match &self.kind {
            Kind::Map(entries) => entries
                .iter()
                .filter_map(|(key, value)| Some((key.line, value, path.strip_prefix(key.text())?)))
                .filter(|(_, _, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                .min_by_key(|(_, _, rest)| rest.len())?,
            Kind::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                let item = items.get(index.parse::<usize>().ok()?)?;
                (item.line, item, rest)
            }
            _ => return None,
        };
        Some(value.find(rest).unwrap_or(line))
    }

    /// Calls `visit` with each scalar and the key that it stands under.
    pub fn each_scalar(&self, key: &str, visit: &mut impl FnMut(&str, &str)) {
        match &self.kind {
            Kind::Scalar(value, _) => visit(key, value),
            Kind::List(items) => items.iter().for_each(|item| item.each_scalar(key, visit)),
            Kind::Map(entries) => entries.iter().for_each(|(key, value)| value.each_scalar(key.text(), visit)),
            Kind::Empty | Kind::Alias => {}
        }
    }
}

struct Reader<'a, I> {
    events: I,
    text: &'a str,
    path: &'a Path,
    last_key: String,
}

impl<'a, I: Iterator<Item = Result<(Event<'a>, Span), ScanError>>> Reader<'a, I> {
    fn fault(&self, line: usize, key: &str, message: impl Into<String>, fix: impl Into<String>) -> ConfigError {
        ConfigError::new(self.path, Some(line), Problem::new(key, message, fix))
    }

    fn syntax(&self, error: &ScanError) -> ConfigError {
        let line = error.marker().line();
        let source = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let fix = if source.trim_start_matches(' ').starts_with('\t') {
            "Indent with spaces, not tabs."
        } else if source.contains("${") {
            "Put a value that contains `${` in quotes."
        } else if source.contains(": *") || source.contains("- *") {
            "Put a value that starts with `*` in quotes."
        } else {
            "Check the indentation, brackets and quotes here and just above. Quote a value that contains `: `."
        };
        let after =
            if self.last_key.is_empty() { String::new() } else { format!(" after the key `{}`", self.last_key) };
        self.fault(line, "", format!("not valid YAML{after}: {}", error.info()), fix)
    }

    /// The next value, or `None` at the end of a collection or of the text.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, ConfigError> {
        Ok(self.next(depth)?.ok())
    }

    /// The next value, or else the offset at which the enclosing collection ends.
    fn next(&mut self, depth: usize) -> Result<Result<Node, usize>, ConfigError> {
        while let Some(event) = self.events.next() {
            let (event, span) = event.map_err(|error| self.syntax(&error))?;
            let (line, place) = (span.start.line(), span.byte_range().unwrap_or_default());
            let mut node = Node { start: place.start, end: place.end, line, flow: false, kind: Kind::Empty };
            if depth > MAX_DEPTH {
                return Err(self.fault(line, "", format!("nested more than {MAX_DEPTH} deep"), "Flatten it."));
            }
            match event {
                Event::Scalar { value, .. } if value.contains('\u{fffd}') => {
                    return Err(self.fault(line, "", "this text is not UTF-8", "Save the file as UTF-8."));
                }
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }
                    if self.text.get(place.clone()).is_none_or(|source| {
                        source.is_empty() || value.is_empty() || (value == "~" && source != "~")
                    }) => {}
                Event::Scalar { value, style, .. } => node.kind = Kind::Scalar(value.into_owned(), style),
                Event::Alias { .. } => node.kind = Kind::Alias,
                Event::SequenceStart { style, .. } => self.collection(&mut node, style, false, depth)?,
                Event::MappingStart { style, .. } => self.collection(&mut node, style, true, depth)?,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    return Ok(Err((place.start + 1).min(self.text.len())));
                }
                _ => continue,
            }
            return Ok(Ok(node));
        }
        Ok(Err(self.text.len()))
    }

    fn collection(
        &mut self,
        node: &mut Node,
        style: StructureStyle,
        is_map: bool,
        depth: usize,
    ) -> Result<(), ConfigError> {
        node.flow = style == StructureStyle::Flow;
        let mut children: Vec<Node> = Vec::new();
        let mut keys = HashSet::new();
        let closed_at = loop {
            let mut child = match self.next(depth + 1)? {
                Ok(child) => child,
                Err(end) => break end,
            };
            if is_map && children.len().is_multiple_of(2) {
                self.last_key = anyy_text::ellipsis(child.text(), 24).into_owned();
                if child.text() != "<<" && !keys.insert(child.text().to_owned()) {
                    return Err(self.fault(
                        child.line,
                        child.text(),
                        "duplicate key",
                        "Merge it with the earlier one.",
                    ));
                }
            } else if let (true, Kind::Empty, Some(key)) = (is_map, &child.kind, children.last()) {
                child.start = after_colon(self.text, key);
                child.end = child.start;
            }
            children.push(child);
        };
        node.end = if node.flow { closed_at } else { children.last().map_or(node.end, |last| last.end) };
        node.kind = if is_map {
            let mut children = children.into_iter();
            Kind::Map(std::iter::from_fn(|| children.next().zip(children.next())).collect())
        } else {
            Kind::List(children)
        };
        Ok(())
    }
}

/// The offset just past the colon that follows `key`, or past the key if it has none.
pub(crate) fn after_colon(text: &str, key: &Node) -> usize {
    let rest = text.get(key.end..).unwrap_or_default();
    rest.trim_start().strip_prefix(':').map_or(key.end, |value| text.len() - value.len())
}
