//! A document as Feishu's message content.
//!
//! Replies are rich text and not cards, since a card refuses more than a few tables. Only buttons need a card.

use serde_json::{Value, json};

use crate::adapter::Text;
use crate::document::{Document, Kind, Line, Span, text_of};

/// Those that Feishu's reference names for a code block.
const LANGUAGES: &str =
    "python c cpp go java kotlin swift php ruby rust javascript typescript bash shell sql json xml yaml html";

pub fn post(document: &Document) -> Value {
    let mut paragraphs = Vec::new();
    for (kind, lines) in document.blocks() {
        let Kind::Code(language) = kind else {
            paragraphs.extend(lines.iter().map(paragraph));
            continue;
        };
        let mut block = json!({"tag": "code_block", "text": text_of(lines)});
        if LANGUAGES.split(' ').any(|known| known.eq_ignore_ascii_case(language)) {
            block["language"] = language.to_uppercase().into();
        }
        paragraphs.push(json!([block]));
    }
    // Readers of every language are shown the only version there is.
    json!({"zh_cn": {"content": paragraphs}})
}

fn paragraph(line: &Line) -> Value {
    let opening = match line.kind {
        _ if line.spans.is_empty() => Some(""),
        Kind::Quote => Some("│ "),
        _ => None,
    };
    opening.map(|text| json!({"tag": "text", "text": text})).into_iter().chain(line.spans.iter().map(element)).collect()
}

fn element(span: &Span) -> Value {
    let style = &span.style;
    let mut element = match &style.link {
        Some(url) => json!({"tag": "a", "text": span.text, "href": url}),
        None => json!({"tag": "text", "text": span.text}),
    };
    let marks = [(style.bold, "bold"), (style.italic, "italic"), (style.strike, "lineThrough")];
    if marks.iter().any(|(on, _)| *on) {
        element["style"] = marks.iter().filter(|(on, _)| *on).map(|(_, name)| *name).collect();
    }
    element
}

/// Even plain text has tags there, `<at>` among them. An invisible character keeps them from being read.
pub fn text(document: &Document) -> Value {
    json!({"text": document.plain_text().replace('<', "<\u{200B}")})
}

pub fn card(text: Text) -> Value {
    let plain = |content: &str| json!({"tag": "plain_text", "content": content});
    let buttons = text.buttons.iter().map(|button| {
        let callback = json!({"type": "callback", "value": {"data": button.data}});
        json!({"tag": "button", "type": "default", "width": "fill", "text": plain(&button.label), "behaviors": [callback]})
    });
    let body = json!({"tag": "div", "text": plain(&text.document.plain_text())});
    let elements: Vec<_> = [body].into_iter().chain(buttons).collect();
    // Only a card that all its readers share can be changed later.
    json!({"schema": "2.0", "config": {"update_multi": true}, "body": {"elements": elements}})
}
