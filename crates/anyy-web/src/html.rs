//! HTML to Markdown or plain text, whole or reduced to the main content.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use dom_query::{Document, NodeId, NodeRef};
use dom_smoothie::Readability;
use htmd::HtmlToMarkdown;
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::Tracer;
use url::Url;

/// Browsers stop nesting at 512 too. The parser's work grows with the square of the depth.
const MAX_DEPTH: usize = 512;
const MAX_PARSE_TIME: Duration = Duration::from_secs(30);
/// Larger pages are converted whole, because scoring them for main content takes too long.
const MAX_SCORED_ELEMENTS: usize = 50_000;

/// Stands in for `_` during conversion. Unicode keeps it for such internal use.
const UNDERSCORE: &str = "\u{FDD0}";

/// What a reader of the page never sees. Text hidden like this is a favourite place for instructions to a model.
const UNSEEN: &str = "script, style, template, svg, canvas, iframe, object, select, [hidden]:not([hidden=until-found])";
const SITE_FURNITURE: &str = "nav, body > header, body > footer, [role=navigation], [role=banner], [role=contentinfo]";

/// Converts a page or a fragment to Markdown, without scripts, styles and hidden text. Links are made absolute
/// against `base`. The work is CPU-bound, so async callers use `spawn_blocking`.
pub fn html_to_markdown(html: &str, base: Option<&Url>) -> Result<String> {
    Page::parse(html, base)?.markdown()
}

/// A parsed page, cleaned of all that is not content.
pub(crate) struct Page {
    pub title: String,
    document: Document,
}

impl Page {
    pub fn parse(html: &str, url: Option<&Url>) -> Result<Self> {
        let document = parse(html)?;
        let title = anyy_text::one_line(&document.select_single("head > title").text(), 300);
        let declared = document.base_uri().and_then(|base| Url::options().base_url(url).parse(&base).ok());
        let base = declared.as_ref().or(url);

        document.select(UNSEEN).remove();
        document
            .select("[style]")
            .nodes()
            .iter()
            .filter(|node| is_styled_away(node))
            .for_each(NodeRef::remove_from_parent);
        document.select("img").nodes().iter().for_each(|image| tidy_image(image, base));
        document.select("a").nodes().iter().for_each(|link| tidy_link(link, base));
        document.select("table").nodes().iter().for_each(give_header);
        Ok(Self { title, document })
    }

    /// Drops navigation, sidebars and footers. A page with no recognisable article keeps its whole body.
    pub fn main_content(self) -> Self {
        self.document.select(SITE_FURNITURE).remove();
        // The author's own mark is more reliable than scoring, which drops parts of reference pages.
        let marked = self.document.select("main, [role=main]");
        let document = match marked.nodes() {
            [main] if main.normalized_char_count() > 200 => main.to_fragment(),
            _ => scored_article(&self.document).unwrap_or_else(|| self.document.clone()),
        };
        Self { title: self.title.clone(), document }
    }

    pub fn markdown(&self) -> Result<String> {
        let options = Options {
            bullet_list_marker: BulletListMarker::Dash,
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            pad_table_cells: false,
            bare_pre_as_code_block: true,
            nesting_depth_limit: NestingDepthLimit::Omit(MAX_DEPTH),
            ..Options::default()
        };
        let converter = HtmlToMarkdown::builder().options(options).scripting_enabled(false).build();
        // The converter would write `snake\_case`, which costs tokens and is not found by a search for the name.
        let markdown = converter.convert(self.body().html().replace('_', UNDERSCORE))?;
        Ok(squeeze_blank_lines(&markdown.replace(UNDERSCORE, "_")))
    }

    pub fn text(&self) -> String {
        squeeze_blank_lines(&self.body().formatted_text())
    }

    fn body(&self) -> NodeRef<'_> {
        self.document.body().unwrap_or_else(|| self.document.root())
    }
}

/// Parses in small pieces, so that a page built to stall the parser is refused early.
pub(crate) fn parse(html: &str) -> Result<Document> {
    struct OpenElements(Cell<usize>);
    impl Tracer for OpenElements {
        type Handle = NodeId;
        fn trace_handle(&self, _: &NodeId) {
            self.0.set(self.0.get() + 1);
        }
    }

    let mut options = html5ever::ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let mut parser = html5ever::parse_document(Document::default(), options);
    let started = Instant::now();
    let mut rest = html;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(4096));
        parser.process(piece.into());
        let open = OpenElements(Cell::new(0));
        parser.tokenizer.sink.trace_handles(&open);
        ensure!(open.0.get() <= MAX_DEPTH, "the HTML is nested more than {MAX_DEPTH} elements deep");
        ensure!(started.elapsed() < MAX_PARSE_TIME, "the HTML takes too long to parse");
        rest = after;
    }
    Ok(parser.finish())
}

fn scored_article(document: &Document) -> Option<Document> {
    // Classes carry the language of a code block.
    let config =
        dom_smoothie::Config { max_elements_to_parse: MAX_SCORED_ELEMENTS, keep_classes: true, ..Default::default() };
    let article = Readability::with_document(document.clone(), None, Some(config)).ok()?.parse().ok()?;
    Some(Document::from(article.content))
}

fn is_styled_away(node: &NodeRef) -> bool {
    // A hidden body is waiting for a script to show it.
    if node.has_name("body") || node.has_name("html") {
        return false;
    }
    let style: String = node.attr_or("style", "").split_whitespace().collect::<String>().to_ascii_lowercase();
    style.split(';').any(|rule| rule.starts_with("display:none") || rule.starts_with("visibility:hidden"))
}

/// The target as an absolute URL that Markdown needs no escapes for, so that it can be copied as it stands.
fn absolute(target: &str, base: Option<&Url>) -> Option<String> {
    let url = Url::options().base_url(base).parse(target).ok()?;
    let followable = matches!(url.scheme(), "http" | "https" | "mailto" | "tel");
    followable.then(|| url.as_str().replace('(', "%28").replace(')', "%29"))
}

/// An image is worth its tokens only if it says what it shows.
fn tidy_image(image: &NodeRef, base: Option<&Url>) {
    let alt = image.attr_or("alt", "");
    match absolute(&image.attr_or("src", ""), base) {
        Some(source) if !alt.trim().is_empty() => {
            image.retain_attrs(&["alt"]);
            image.set_attr("src", &source);
        }
        _ => {
            image.rename("span");
            image.set_text(alt);
        }
    }
}

fn tidy_link(link: &NodeRef, base: Option<&Url>) {
    let target = link.attr_or("href", "");
    let url = absolute(&target, base);
    let is_this_page = |(url, base): (&String, &Url)| url.split('#').next() == base.as_str().split('#').next();
    let within_page = target.is_empty() || target.starts_with('#') || url.as_ref().zip(base).is_some_and(is_this_page);
    let label = link.text();
    if within_page && matches!(label.trim(), "#" | "¶" | "§" | "🔗") {
        return link.remove_from_parent();
    }
    let labelled = !label.trim().is_empty() || link.descendants_it().any(|node| node.has_name("img"));
    link.remove_attr("title");
    match url.filter(|_| labelled && !within_page) {
        Some(url) => link.set_attr("href", &url),
        None => link.remove_attr("href"),
    }
}

/// Markdown has no table without a header, and the converter would scatter the cells. So a grid of plain cells gets
/// its first row as the header, while a table that lays out a page is left to fall apart into paragraphs.
fn give_header(table: &NodeRef) {
    let table = dom_query::Selection::from(*table);
    if table.select_single("th, table, pre, ul, ol, h1, h2, h3, h4").exists() {
        return;
    }
    let rows = table.select("tr");
    let cells = rows.first().children();
    if rows.length() > 1 && cells.length() > 1 {
        cells.rename("th");
    }
}

pub(crate) fn squeeze_blank_lines(text: &str) -> String {
    let mut squeezed = String::with_capacity(text.len());
    for line in text.lines().map(str::trim_end) {
        if !line.is_empty() || !(squeezed.is_empty() || squeezed.ends_with("\n\n")) {
            squeezed.push_str(line);
            squeezed.push('\n');
        }
    }
    squeezed.truncate(squeezed.trim_end().len());
    squeezed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown(html: &str) -> String {
        html_to_markdown(html, Some(&"https://site.test/docs/page".parse().unwrap())).unwrap()
    }

    #[test]
    fn links_become_absolute_and_useless_ones_become_text() {
        let html = r##"<h2>Title<a href="#t">¶</a></h2><p><a href="../a_(b)" title="x">A</a> <a href="#top">top</a>
            <a href="javascript:go()">go</a> <img src="data:image/png;base64,AAAA" alt="chart"> <img src="dot.gif">"##;
        assert_eq!(markdown(html), "## Title\n\n[A](https://site.test/a_%28b%29) top go chart");
        assert_eq!(markdown(r#"<base href="/v2/"><a href="x">X</a>"#), "[X](https://site.test/v2/x)");
    }

    #[test]
    fn names_keep_their_underscores_and_a_link_to_the_same_page_is_text() {
        let html = r#"<a href="page#x">ffi_call</a> <a href="a_b">__init__</a> <code>x\_y</code>"#;
        assert_eq!(markdown(html), r"ffi_call [__init__](https://site.test/docs/a_b) `x\_y`");
    }

    #[test]
    fn unseen_text_is_dropped() {
        let html = r#"<title>T</title><p>seen</p><script>a</script><p hidden>b</p><p style="DISPLAY: none">c</p>"#;
        assert_eq!(markdown(html), "seen");
    }

    #[test]
    fn a_grid_without_a_header_stays_a_table() {
        let table = markdown("<table><tr><td>Mon<td>9:00<tr><td>Tue<td>10:00</table>");
        assert_eq!(table, "| Mon | 9:00 |\n| - | - |\n| Tue | 10:00 |");
    }

    #[test]
    fn nesting_is_converted_up_to_the_limit_and_refused_beyond() {
        let nested = |depth| format!("{}deep", "<div>".repeat(depth));
        assert_eq!(Page::parse(&nested(500), None).unwrap().main_content().markdown().unwrap(), "deep");
        let error = html_to_markdown(&nested(1_000_000), None).unwrap_err();
        assert!(error.to_string().contains("nested more than 512"), "{error}");
    }
}
