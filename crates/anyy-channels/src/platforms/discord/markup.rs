//! A document in Discord's dialect of Markdown.

use crate::document::{Document, Kind, Line, Span, text_of};

/// Invisible. It keeps neighbouring markers, and backticks inside code, from being read as one.
const SEPARATOR: char = '\u{200B}';

pub fn render(document: &Document, plain: bool) -> String {
    if plain {
        return document.plain_text().lines().map(escape).collect::<Vec<_>>().join("\n");
    }
    let mut lines = Vec::new();
    for (kind, block) in document.blocks() {
        match kind {
            Kind::Prose => lines.extend(block.iter().map(inline)),
            Kind::Quote => {
                let quote = |line: &Line| if line.is_blank() { String::new() } else { format!("> {}", inline(line)) };
                lines.extend(block.iter().map(quote));
            }
            Kind::Code(language) => lines.push(format!("```{language}\n{}\n```", part_backticks(&text_of(block)))),
        }
    }
    lines.join("\n")
}

fn inline(line: &Line) -> String {
    let mut markup = String::new();
    let mut after_marker = false;
    for span in &line.spans {
        // A marker counts only when it touches the text.
        let (text, inner) = (span.text.as_str(), span.text.trim());
        if span.style == Default::default() || inner.is_empty() {
            markup += &escape(text);
            after_marker = false;
            continue;
        }
        let (before, after) = text.split_once(inner).unwrap_or_default();
        if after_marker && before.is_empty() {
            markup.push(SEPARATOR);
        }
        markup.extend([before, &styled(span, inner), after]);
        after_marker = after.is_empty();
    }
    markup
}

fn styled(span: &Span, text: &str) -> String {
    let style = &span.style;
    let mut markup = match &style.link {
        // Discord does not mask a link whose text is an address.
        Some(url) if is_address(text) => format!("<{url}>"),
        Some(url) => format!("[{}](<{url}>)", escape(text)),
        None if style.code && text.contains('`') => format!("`` {} ``", part_backticks(text)),
        None if style.code => format!("`{text}`"),
        None => escape(text),
    };
    for (on, marker) in [(style.italic, "*"), (style.bold, "**"), (style.strike, "~~")] {
        if on {
            markup = format!("{marker}{markup}{marker}");
        }
    }
    markup
}

fn part_backticks(code: &str) -> String {
    let mut parted = String::new();
    for c in code.chars() {
        if c == '`' && parted.ends_with('`') {
            parted.push(SEPARATOR);
        }
        parted.push(c);
    }
    parted
}

fn is_address(word: &str) -> bool {
    word.starts_with("https://") || word.starts_with("http://")
}

/// One line of text that stays text. A bare address is left alone, as a backslash would become part of it.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for word in text.split_inclusive(char::is_whitespace) {
        let is_bare_address = is_address(word.trim_start_matches('(')) && !word.contains(['`', '<']);
        for c in word.chars() {
            let opens_block = "#>-".contains(c) && escaped.trim_start().is_empty();
            if !is_bare_address && (opens_block || "\\*_~`|[]<".contains(c)) {
                escaped.push('\\');
            }
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markup(markdown: &str) -> String {
        render(&Document::from_markdown(markdown), false)
    }

    #[test]
    fn styles_survive_and_text_stays_text() {
        assert_eq!(
            markup("__a__ *b* ~~c~~ `d_e` [f](https://f.example/)"),
            "**a** *b* ~~c~~ `d_e` [f](<https://f.example/>)"
        );
        assert_eq!(markup("**a _b_**"), "**a** ***b***");
        assert_eq!(
            markup(r"\# 2\*3 ||x|| <@1> https://a.example/b_c"),
            r"\# 2\*3 \|\|x\|\| \<@1> https://a.example/b_c"
        );
    }

    #[test]
    fn a_fence_inside_code_does_not_close_it() {
        assert_eq!(markup("````md\n```\n````"), "```md\n`\u{200B}`\u{200B}`\n```");
    }
}
