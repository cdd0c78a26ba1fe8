//! A document as Telegram's text and entities. Unlike its markup languages, these need no escaping.

use serde_json::{Value, json};

use crate::document::{Document, Kind, Style, utf16_len};

/// The text, and the entities that style it. Offsets count UTF-16 units.
pub fn render(document: &Document) -> (String, Vec<Value>) {
    let mut text = String::new();
    let mut entities = Vec::new();
    let mut at = 0;
    let mut mark = |mut entity: Value, from: usize, to: usize| {
        entity["offset"] = from.into();
        entity["length"] = (to - from).into();
        entities.push(entity);
    };
    for (kind, lines) in document.blocks() {
        let mut extent = None;
        for line in lines {
            for span in &line.spans {
                let end = at + utf16_len(&span.text);
                text.push_str(&span.text);
                styles(&span.style).into_iter().for_each(|entity| mark(entity, at, end));
                extent = Some((extent.map_or(at, |(from, _)| from), end));
                at = end;
            }
            text.push('\n');
            at += 1;
        }
        match (kind, extent) {
            (Kind::Quote, Some((from, to))) => mark(json!({"type": "blockquote"}), from, to),
            (Kind::Code(language), Some((from, to))) => mark(json!({"type": "pre", "language": language}), from, to),
            _ => {}
        }
    }
    text.pop();
    (text, entities)
}

fn styles(style: &Style) -> Vec<Value> {
    // Code cannot overlap any other inline entity.
    if style.code && style.link.is_none() {
        return vec![json!({"type": "code"})];
    }
    let marks = [(style.bold, "bold"), (style.italic, "italic"), (style.strike, "strikethrough")];
    let marks = marks.into_iter().filter(|(on, _)| *on).map(|(_, name)| json!({"type": name}));
    marks.chain(style.link.iter().map(|url| json!({"type": "text_link", "url": url}))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_count_utf16_units() {
        let (text, entities) = render(&Document::from_markdown("😀 **粗 `x`**\n\n```sh\nls\n```"));
        assert_eq!(text, "😀 粗 x\n\nls");
        let expected = json!([
            {"type": "bold", "offset": 3, "length": 2},
            {"type": "code", "offset": 5, "length": 1},
            {"type": "pre", "language": "sh", "offset": 8, "length": 2},
        ]);
        assert_eq!(json!(entities), expected);
    }
}
