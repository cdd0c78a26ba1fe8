//! The smallest change to a YAML text that brings it one step closer to the wanted settings.

use std::ops::Range;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::ScalarStyle;

use super::render;
use crate::{
    file,
    outline::{Kind, Node, after_colon},
};

/// `text` with one difference between `old` and `new` removed, or `None` if its layout allows none.
pub(super) fn next(text: &str, outline: Option<&Node>, old: &Value, new: &Value) -> Option<String> {
    let is_json = outline.is_some_and(|root| root.flow);
    let source =
        Source { text, newline: file::newline(text), quote: if is_json { render::quoted } else { render::string } };
    match outline {
        Some(root) => source.change(root, Slot::Root, old, new),
        None if text.is_empty() || text.ends_with('\n') => {
            Some(format!("{text}{}{}", render::lines(new).join(source.newline), source.newline))
        }
        None => next(&format!("{text}{}", source.newline), None, old, new),
    }
}

/// Where a value stands.
#[derive(Clone, Copy)]
enum Slot<'a> {
    Root,
    /// After this key, in a block.
    Entry(&'a Node),
    /// After a dash.
    Item,
    /// Inside brackets or braces.
    Flow,
}

struct Source<'a> {
    text: &'a str,
    newline: &'static str,
    quote: fn(&str) -> String,
}

impl Source<'_> {
    fn replace(&self, range: Range<usize>, with: &str) -> Option<String> {
        Some([self.text.get(..range.start)?, with, self.text.get(range.end.max(range.start)..)?].concat())
    }

    fn line_start(&self, at: usize) -> usize {
        self.text.as_bytes()[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.text.as_bytes()[at..]
            .iter()
            .position(|byte| b"\r\n".contains(byte))
            .map_or(self.text.len(), |end| at + end)
    }

    fn next_line(&self, at: usize) -> usize {
        self.text.as_bytes()[at..].iter().position(|byte| *byte == b'\n').map_or(self.text.len(), |end| at + end + 1)
    }

    fn column(&self, at: usize) -> usize {
        at - self.line_start(at)
    }

    /// Where a value's last visible character ends. A block scalar's span runs on to the next token.
    fn end(&self, node: &Node) -> usize {
        self.text.get(..node.end).map_or(node.end, |text| text.trim_end().len())
    }

    /// Each line after a line break, indented to `column`.
    fn below(&self, lines: &[String], column: usize) -> String {
        lines.iter().map(|line| format!("{}{}{line}", self.newline, " ".repeat(column))).collect()
    }

    fn change(&self, node: &Node, slot: Slot<'_>, old: &Value, new: &Value) -> Option<String> {
        match (&node.kind, old, new) {
            (Kind::Map(entries), Value::Object(old), Value::Object(wanted))
                if !entries.is_empty() && (!wanted.is_empty() || matches!(slot, Slot::Root) && !node.flow) =>
            {
                self.change_map(node, entries, old, wanted).or_else(|| self.overwrite(node, slot, new))
            }
            (Kind::List(items), Value::Array(old), Value::Array(wanted)) if !items.is_empty() && !wanted.is_empty() => {
                self.change_list(node, items, old, wanted).or_else(|| self.overwrite(node, slot, new))
            }
            _ => self.overwrite(node, slot, new),
        }
    }

    fn change_map(
        &self,
        node: &Node,
        entries: &[(Node, Node)],
        old: &Map<String, Value>,
        new: &Map<String, Value>,
    ) -> Option<String> {
        let position = |name: &str| entries.iter().position(|(key, _)| key.text() == name);
        let places: Vec<_> = entries.iter().map(|(key, value)| key.start..self.end(value)).collect();
        // Adding comes before removing, so that the block is never empty on the way.
        let Some((name, value)) = new.iter().find(|(name, value)| old.get(*name) != Some(value)) else {
            return self.delete(node, &places, position(old.keys().find(|name| !new.contains_key(*name))?)?);
        };
        match position(name).map(|index| &entries[index]) {
            Some((key, child)) => {
                self.change(child, if node.flow { Slot::Flow } else { Slot::Entry(key) }, old.get(name)?, value)
            }
            None if node.flow => self.insert_flow(
                &places,
                places.len(),
                &format!("{}: {}", (self.quote)(name), render::inline(value, self.quote)),
            ),
            None => self.insert_block(&places, places.len(), &render::entry(name, value)),
        }
    }

    fn change_list(&self, node: &Node, items: &[Node], old: &[Value], new: &[Value]) -> Option<String> {
        let mut places = Vec::new();
        for item in items {
            let from = places.last().map_or(0, |previous: &Range<usize>| previous.end);
            let start = if node.flow { item.start } else { self.dash(from, item)? };
            places.push(start..if matches!(item.kind, Kind::Empty) { start + 1 } else { self.end(item) });
        }
        let index = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let kept = |value: &Value, among: &[Value]| among[index..].contains(value);
        let (is_extra, is_missing) = match (old.get(index), new.get(index)) {
            (Some(have), Some(want)) => {
                (old.len() > new.len() && kept(want, old), old.len() < new.len() && kept(have, new))
            }
            (have, want) => (have.is_some(), want.is_some()),
        };
        if is_extra {
            self.delete(node, &places, index)
        } else if is_missing && node.flow {
            self.insert_flow(&places, index, &render::inline(&new[index], self.quote))
        } else if is_missing {
            self.insert_block(&places, index, &render::item(&new[index]))
        } else {
            self.change(
                items.get(index)?,
                if node.flow { Slot::Flow } else { Slot::Item },
                old.get(index)?,
                new.get(index)?,
            )
        }
    }

    /// The dash that introduces `item`: the last before it, and after `from`, that is not in a comment.
    fn dash(&self, from: usize, item: &Node) -> Option<usize> {
        let before = self.text.get(from..item.start.max(from))?;
        let mut dashes = before.rmatch_indices('-').map(|(at, _)| from + at);
        dashes.find(|&at| {
            self.text.get(self.line_start(at)..at).is_some_and(|lead| lead.chars().all(|c| c == ' ' || c == '-'))
        })
    }

    fn insert_block(&self, places: &[Range<usize>], index: usize, lines: &[String]) -> Option<String> {
        let first = places.first()?.start;
        let text = self.below(lines, self.column(first));
        match index.checked_sub(1) {
            Some(previous) => {
                let at = self.line_end(places.get(previous)?.end);
                self.replace(at..at, &text)
            }
            None => self.replace(
                first..first,
                &format!("{}{}", text.trim_start(), self.below(&[String::new()], self.column(first))),
            ),
        }
    }

    fn insert_flow(&self, places: &[Range<usize>], index: usize, text: &str) -> Option<String> {
        let neighbour = places.get(index).or(places.last())?;
        let gap = if self.starts_line(neighbour.start) {
            self.below(&[String::new()], self.column(neighbour.start))
        } else {
            " ".to_owned()
        };
        if index < places.len() {
            self.replace(neighbour.start..neighbour.start, &format!("{text},{gap}"))
        } else {
            self.replace(neighbour.end..neighbour.end, &format!(",{gap}{text}"))
        }
    }

    fn starts_line(&self, at: usize) -> bool {
        self.text.get(self.line_start(at)..at).is_some_and(|lead| lead.trim().is_empty())
    }

    fn delete(&self, parent: &Node, places: &[Range<usize>], index: usize) -> Option<String> {
        let place = places.get(index)?;
        let range = match places.get(index + 1) {
            _ if !parent.flow && self.starts_line(place.start) => {
                self.line_start(place.start)..self.next_line(place.end)
            }
            Some(next) => place.start..next.start,
            None => places.get(index.checked_sub(1)?)?.end..place.end,
        };
        self.replace(range, "")
    }

    /// Writes `new` in place of the whole of `node`.
    fn overwrite(&self, node: &Node, slot: Slot<'_>, new: &Value) -> Option<String> {
        let place = node.start..self.end(node);
        let inline = match (&node.kind, new) {
            (Kind::Scalar(_, ScalarStyle::DoubleQuoted { .. }), Value::String(text)) => render::quoted(text),
            _ => render::inline(new, self.quote),
        };
        let is_block = match &node.kind {
            Kind::Map(_) | Kind::List(_) => !node.flow,
            Kind::Scalar(_, style) => matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }),
            Kind::Empty | Kind::Alias => false,
        };
        let key = match slot {
            Slot::Entry(key) => key,
            Slot::Flow if matches!(node.kind, Kind::Empty) => return self.replace(place, &format!(" {inline}")),
            Slot::Root if !node.flow => return None,
            Slot::Item if is_block && matches!(node.kind, Kind::Scalar(..)) || matches!(node.kind, Kind::Empty) => {
                return None;
            }
            Slot::Root | Slot::Flow | Slot::Item => return self.replace(place, &inline),
        };
        if !is_block && !render::is_block(new) && !matches!(node.kind, Kind::Empty) {
            return self.replace(place, &inline);
        }
        // The value changes shape. The comment on the key's line stays there, as do those above a block's first item.
        let colon = after_colon(self.text, key);
        let kept = match node.kind {
            Kind::Scalar(..) if is_block => "",
            _ if is_block => self.text.get(colon..self.line_start(node.start).max(colon))?.trim_end(),
            _ => self.text.get(place.end..self.line_end(place.end))?,
        };
        let text = if render::is_block(new) {
            format!("{kept}{}", self.below(&render::lines(new), self.column(key.start) + 2))
        } else {
            format!(" {inline}{kept}")
        };
        self.replace(colon..self.line_end(place.end), &text)
    }
}
