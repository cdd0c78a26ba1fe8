//! A document as Block Kit. Rich text holds characters and styles apart, so nothing in it can be read as markup.

use serde_json::{Map, Value, json};

use crate::adapter::Text;
use crate::document::{Document, Kind, Line, Span};

/// The `text` and `blocks` arguments of a message.
pub fn message(text: Text) -> Value {
    let plain = text.document.plain_text();
    let mut blocks = vec![match text.plain {
        true => json!({"type": "section", "text": {"type": "plain_text", "text": escape(&plain), "emoji": false}}),
        false => rich_text(text.document),
    }];
    if !text.buttons.is_empty() {
        let buttons = text.buttons.iter().map(|button| {
            json!({"type": "button", "text": {"type": "plain_text", "text": button.label}, "action_id": button.data})
        });
        blocks.push(json!({"type": "actions", "elements": buttons.collect::<Vec<_>>()}));
    }
    json!({"text": escape(&plain), "blocks": blocks})
}

/// Keeps `<!channel>` and the like from meaning anything.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn rich_text(document: &Document) -> Value {
    let mut sections = Vec::new();
    for (kind, lines) in document.blocks() {
        let kind = match kind {
            Kind::Prose => "rich_text_section",
            Kind::Quote => "rich_text_quote",
            Kind::Code(_) => "rich_text_preformatted",
        };
        // Sections are set apart anyway, and an empty one is refused.
        let inked = |line: &Line| !line.is_blank();
        if let (Some(first), Some(last)) = (lines.iter().position(inked), lines.iter().rposition(inked)) {
            sections.push(json!({"type": kind, "elements": elements(&lines[first..=last])}));
        }
    }
    json!({"type": "rich_text", "elements": sections})
}

fn elements(lines: &[Line]) -> Vec<Value> {
    let line_break = Span { text: "\n".into(), style: Default::default() };
    let mut spans: Vec<_> = lines.iter().flat_map(|line| line.spans.iter().chain([&line_break])).collect();
    spans.pop();
    let element = |run: &[&Span]| {
        let (style, text) = (&run[0].style, run.iter().map(|span| span.text.as_str()).collect::<String>());
        let mut element = match &style.link {
            Some(url) => json!({"type": "link", "url": url, "text": text}),
            None => json!({"type": "text", "text": text}),
        };
        let marks = [("bold", style.bold), ("italic", style.italic), ("strike", style.strike), ("code", style.code)];
        let marks: Map<_, _> =
            marks.iter().filter(|(_, on)| *on).map(|(name, _)| (name.to_string(), true.into())).collect();
        if !marks.is_empty() {
            element["style"] = marks.into();
        }
        element
    };
    spans.chunk_by(|a, b| a.style == b.style).map(element).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn styles_and_blocks_become_rich_text() {
        let document = Document::from_markdown("a\nb **[c](https://c.example/)**\n\n> d\n\n```\n<e>\n```");
        let expected = json!({"type": "rich_text", "elements": [
            {"type": "rich_text_section", "elements": [
                {"type": "text", "text": "a\nb "},
                {"type": "link", "url": "https://c.example/", "text": "c", "style": {"bold": true}},
            ]},
            {"type": "rich_text_quote", "elements": [{"type": "text", "text": "d"}]},
            {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": "<e>"}]},
        ]});
        assert_eq!(rich_text(&document), expected);
    }
}
