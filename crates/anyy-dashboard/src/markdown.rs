//! The `dashboard.markdown` method: a model's Markdown as tokens, from which the page builds elements.
//!
//! No markup crosses to the page. Tags come from the fixed list here, HTML in the text stays text, and an image
//! becomes a link.

use anyhow::Result;
use anyy_runtime::Runtime;
use pulldown_cmark::{Alignment, Event, HeadingLevel, LinkType, Options, Parser, Tag};
use serde::{Deserialize, Serialize};
use url::Url;

/// Elements nested deeper than this are left out, and their text is kept.
const MAX_DEPTH: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Texts {
    texts: Vec<String>,
}

/// In JSON: a string, an object, or `null`.
#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Token {
    Text(String),
    Open(Element),
    Close,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Element {
    tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
}

impl Element {
    fn new(tag: &'static str) -> Self {
        Self { tag, ..Self::default() }
    }

    fn class(self, class: &'static str) -> Self {
        Self { class: Some(class), ..self }
    }

    /// Only links that leave for the web or for mail are live.
    fn link(target: &str) -> Self {
        match Url::parse(target).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto")) {
            Some(url) => Self { href: Some(url.into()), ..Self::new("a") },
            None => Self::new("span"),
        }
    }
}

pub(crate) fn render(_: &Runtime, request: Texts) -> Result<Vec<Vec<Token>>> {
    Ok(request.texts.iter().map(|text| tokens(text)).collect())
}

fn tokens(text: &str) -> Vec<Token> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut tokens, mut depth, mut table) = (Vec::new(), 0, Table::default());
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Start(tag) => {
                depth += 1;
                tokens.extend((depth <= MAX_DEPTH).then(|| Token::Open(element(tag, &mut table))));
            }
            Event::End(_) => {
                tokens.extend((depth <= MAX_DEPTH).then_some(Token::Close));
                depth -= 1;
            }
            Event::Code(code) => {
                tokens.extend([Token::Open(Element::new("code")), Token::Text(code.into_string()), Token::Close]);
            }
            // In a chat, a line break is meant as one.
            Event::SoftBreak | Event::HardBreak => tokens.extend([Token::Open(Element::new("br")), Token::Close]),
            Event::Rule => tokens.extend([Token::Open(Element::new("hr")), Token::Close]),
            Event::TaskListMarker(done) => tokens.push(Token::Text(if done { "☑ " } else { "☐ " }.to_owned())),
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => tokens.push(Token::Text(text.into_string())),
        }
    }
    tokens
}

/// Where the parser is in a table.
#[derive(Default)]
struct Table {
    alignments: Vec<Alignment>,
    in_head: bool,
    column: usize,
}

fn element(tag: Tag, table: &mut Table) -> Element {
    match tag {
        Tag::Paragraph => Element::new("p"),
        // The page's own headings take the first two levels.
        Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => Element::new("h3"),
        Tag::Heading { .. } => Element::new("h4"),
        Tag::BlockQuote(_) => Element::new("blockquote"),
        Tag::CodeBlock(_) | Tag::HtmlBlock => Element::new("pre"),
        Tag::List(None) => Element::new("ul"),
        Tag::List(start) => Element { start, ..Element::new("ol") },
        Tag::Item => Element::new("li"),
        Tag::Emphasis => Element::new("em"),
        Tag::Strong => Element::new("strong"),
        Tag::Strikethrough => Element::new("del"),
        Tag::Link { link_type: LinkType::Email, dest_url, .. } => Element::link(&format!("mailto:{dest_url}")),
        Tag::Link { dest_url, .. } => Element::link(&dest_url),
        Tag::Image { dest_url, .. } => Element::link(&dest_url).class("image-link"),
        Tag::Table(alignments) => {
            table.alignments = alignments;
            Element::new("table")
        }
        Tag::TableHead | Tag::TableRow => {
            (table.in_head, table.column) = (matches!(tag, Tag::TableHead), 0);
            Element::new("tr")
        }
        Tag::TableCell => {
            let cell = Element::new(if table.in_head { "th" } else { "td" });
            table.column += 1;
            match table.alignments.get(table.column - 1) {
                Some(Alignment::Right) => cell.class("right"),
                Some(Alignment::Center) => cell.class("center"),
                _ => cell,
            }
        }
        _ => Element::new("span"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn as_json(text: &str) -> Value {
        json!(tokens(text))
    }

    #[test]
    fn html_stays_text_and_an_image_becomes_a_link() {
        assert_eq!(
            as_json("a <img src=x onerror=y> ![cat](https://example.com/c.png)"),
            json!([{"tag": "p"}, "a ", "<img src=x onerror=y>", " ",
                {"tag": "a", "class": "image-link", "href": "https://example.com/c.png"}, "cat", null, null])
        );
    }

    #[test]
    fn only_web_and_mail_links_are_live() {
        for target in ["javascript:alert(1)", "JaVa&#9;Script:x", "data:text/html,x", "/dashboard", "//example.com"] {
            let expected = json!([{"tag": "p"}, {"tag": "span"}, "x", null, null]);
            assert_eq!(as_json(&format!("[x]({target})")), expected, "{target}");
        }
        assert_eq!(as_json("<ada@example.com>")[1]["href"], "mailto:ada@example.com");
    }

    #[test]
    fn a_table_keeps_its_head_and_alignment() {
        let cells: Vec<_> = tokens("|a|b|\n|-|-:|\n|1|2|")
            .into_iter()
            .filter_map(
                |token| if let Token::Open(element) = token { Some((element.tag, element.class)) } else { None },
            )
            .filter(|(tag, _)| ["th", "td"].contains(tag))
            .collect();
        assert_eq!(cells, [("th", None), ("th", Some("right")), ("td", None), ("td", Some("right"))]);
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let tokens = tokens(&format!("{} deep", ">".repeat(10_000)));
        assert_eq!(tokens.len(), 2 * MAX_DEPTH + 1);
        assert_eq!(tokens[MAX_DEPTH], Token::Text("deep".to_owned()));
    }
}
