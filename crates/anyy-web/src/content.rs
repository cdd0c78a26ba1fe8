//! Turns a downloaded body into text for the model.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::download::Download;
use crate::html::Page;

// Doc comments on argument types are sent to the model, so these have none.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Markdown,
    #[serde(skip)]
    MainContent,
    Text,
    Json,
    Raw,
}

/// The body as text. What is neither text nor a PDF is an error, so that binary data never reaches the model.
pub(crate) async fn render(download: Download, format: Format) -> Result<String> {
    if download.body.trim_ascii_start().starts_with(b"%PDF-") || download.media_type() == "application/pdf" {
        return crate::pdf_to_text(download.body).await;
    }
    tokio::task::spawn_blocking(move || render_text(&download, format))
        .await
        .context("the page could not be converted")?
}

fn render_text(download: &Download, format: Format) -> Result<String> {
    let media_type = download.media_type();
    let text = decode(download);
    if is_binary(media_type, &text) {
        let kind = if media_type.is_empty() { "unknown type" } else { media_type };
        bail!("this is binary data ({kind}, {}), not text", anyy_text::byte_size(download.body.len() as u64));
    }
    if format == Format::Json {
        let value: serde_json::Value = serde_json::from_str(&text).context("the reply is not JSON")?;
        return Ok(format!("{value:#}"));
    }
    if format == Format::Raw || !is_html(media_type, &text) {
        return Ok(text);
    }
    let page = Page::parse(&text, Some(&download.url))?;
    let page = if format == Format::MainContent { page.main_content() } else { page };
    let body = if format == Format::Text { page.text() } else { page.markdown()? };
    Ok(match (page.title.as_str(), body.as_str()) {
        (_, "") => format!("Title: {}\n\n(The page has no text. It may need JavaScript.)", page.title),
        ("", _) => body,
        (title, _) => format!("Title: {title}\n\n{body}"),
    })
}

/// Decodes by the byte order mark, else the header, else the document's own declaration, else as UTF-8.
pub(crate) fn decode(download: &Download) -> String {
    static IN_HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"charset\s*=\s*["']?([\w:.-]+)"#));
    static IN_MARKUP: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:<meta\s[^>]*?charset|<\?xml\s[^>]*?encoding)\s*=\s*["']?([\w:.-]+)"#));
    fn pattern(source: &str) -> Regex {
        Regex::new(&format!("(?i-u){source}")).expect("the pattern is valid")
    }
    let named = |pattern: &Regex, text: &[u8]| Encoding::for_label(&pattern.captures(text)?[1]);

    let start = &download.body[..download.body.len().min(8192)];
    let encoding = named(&IN_HEADER, download.content_type.as_bytes()).or_else(|| {
        // A declaration that could be read as ASCII is wrong if it says UTF-16.
        let is_markup = start.trim_ascii_start().starts_with(b"<");
        named(&IN_MARKUP, start).filter(|_| is_markup).map(Encoding::output_encoding)
    });
    encoding.unwrap_or(UTF_8).decode(&download.body).0.into_owned()
}

/// Servers label downloads carelessly in both directions, so the content has the last word.
fn is_binary(media_type: &str, text: &str) -> bool {
    let media = ["image/", "audio/", "video/", "font/"].iter().any(|family| media_type.starts_with(family));
    let start = anyy_text::head(text, 1024);
    let controls = start.bytes().filter(|byte| matches!(byte, 0..=8 | 0x0e..=0x1a | 0x1c..=0x1f)).count();
    (media && !media_type.ends_with("+xml")) || controls * 100 > start.len()
}

fn is_html(media_type: &str, text: &str) -> bool {
    let start = anyy_text::head(text.trim_start(), 14).to_ascii_lowercase();
    match media_type {
        // Scripts often serve JSON under their default type.
        "text/html" | "application/xhtml+xml" => {
            !start.starts_with(['{', '[']) || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()
        }
        "" | "application/octet-stream" => start.starts_with("<!doctype html") || start.starts_with("<html"),
        _ => false,
    }
}
