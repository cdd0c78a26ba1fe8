//! Turning Playwright's accessibility snapshot into a shorter outline.
//!
//! The snapshot is a tree of lines such as `- link "Home" [ref=e5] [cursor=pointer]:`. The outline drops wrappers
//! that say nothing, keeps references only on what can be acted on, and writes each link's address in full, so that
//! it can be opened as it stands.

use std::iter::Peekable;

use url::Url;

/// Roles that only group or hold text.
const WRAPPERS: &[&str] =
    &["generic", "text", "paragraph", "list", "listitem", "rowgroup", "group", "strong", "emphasis"];
/// Further roles that take no input.
const PASSIVE: &[&str] = &[
    "article",
    "banner",
    "blockquote",
    "caption",
    "cell",
    "code",
    "columnheader",
    "complementary",
    "contentinfo",
    "definition",
    "figure",
    "form",
    "heading",
    "iframe",
    "img",
    "main",
    "navigation",
    "region",
    "row",
    "rowheader",
    "separator",
    "table",
    "term",
    "time",
];
/// Anything nested deeper is shown at this depth.
const DEEPEST: usize = 100;

#[derive(Default)]
struct Node {
    role: String,
    /// The quoted name and the states, such as `"Gift" [checked]`.
    label: String,
    reference: Option<String>,
    pointer: bool,
    text: String,
    children: Vec<Node>,
}

/// The outline of a snapshot of the page at `page`.
pub fn outline(snapshot: &str, page: &str) -> Vec<String> {
    let mut lines = snapshot.lines().filter_map(split_indent).peekable();
    let mut outline = Vec::new();
    let base = Url::parse(page).ok();
    for node in parse(&mut lines, 0) {
        node.write(0, base.as_ref(), &mut outline);
    }
    outline
}

/// What the outline says of the element with this reference.
pub fn element<'a>(outline: &'a [String], reference: &str) -> Option<&'a str> {
    let mark = format!("[{reference}] ");
    outline.iter().find_map(|line| line.trim_start().strip_prefix(&mark))
}

fn split_indent(line: &str) -> Option<(usize, &str)> {
    let content = line.trim_start_matches(' ');
    Some((((line.len() - content.len()) / 2).min(DEEPEST), content.strip_prefix("- ")?))
}

fn parse<'a>(lines: &mut Peekable<impl Iterator<Item = (usize, &'a str)>>, depth: usize) -> Vec<Node> {
    let mut nodes = Vec::new();
    while let Some((own_depth, line)) = lines.next_if(|(own_depth, _)| *own_depth >= depth) {
        nodes.push(Node { children: parse(lines, own_depth + 1), ..Node::of_line(line) });
    }
    nodes
}

/// Splits `key: value`, where the key may be in YAML's single quotes and the value in its double quotes.
fn split_line(line: &str) -> (String, String) {
    let (key, value) = match line.strip_prefix('\'') {
        Some(quoted) => {
            // A key has no line breaks, so one can stand in for an escaped quote.
            let quoted = quoted.replace("''", "\n");
            let (key, rest) = quoted.split_once('\'').unwrap_or((&quoted, ""));
            (key.replace('\n', "'"), rest.trim_start_matches(':').replace('\n', "''"))
        }
        None => {
            let (key, value) = line.split_once(": ").unwrap_or((line.trim_end_matches(':'), ""));
            (key.to_owned(), value.to_owned())
        }
    };
    let value = serde_json::from_str::<String>(&value).unwrap_or(value);
    (key, anyy_text::one_line(&value, usize::MAX))
}

impl Node {
    fn of_line(line: &str) -> Self {
        let (key, text) = split_line(line);
        let (role, rest) = key.split_once(' ').unwrap_or((&key, ""));
        // The name comes from the page and may imitate a state, so states are read only after its closing quote.
        let (name, states) = rest.split_at(rest.rfind('"').map_or(0, |quote| quote + 1));
        let mut node = Self { role: role.to_owned(), label: name.to_owned(), text, ..Self::default() };
        for state in states.split_whitespace() {
            match state.strip_prefix("[ref=").and_then(|reference| reference.strip_suffix(']')) {
                Some(reference) => node.reference = Some(reference.to_owned()),
                None if state == "[cursor=pointer]" => node.pointer = true,
                None if state == "[active]" => {}
                None => node.label = format!("{} {state}", node.label).trim_start().to_owned(),
            }
        }
        node
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.children.iter().find(|child| child.role == name).map(|child| child.text.as_str())
    }

    fn content(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| !matches!(child.role.as_str(), "/url" | "/baseURI"))
    }

    fn takes_input(&self) -> bool {
        let role = self.role.as_str();
        // Pages often make plain boxes clickable without saying so.
        let text_box = role == "generic" && !self.text.is_empty();
        self.reference.is_some() && (self.pointer || text_box || !(WRAPPERS.contains(&role) || PASSIVE.contains(&role)))
    }

    /// The children on one line, if they are the plain cells of a row or the options of a list.
    fn flattened(&self) -> Option<String> {
        let plain = |child: &Self| {
            matches!(child.role.as_str(), "cell" | "columnheader" | "rowheader" | "option")
                && child.children.is_empty()
                && !child.takes_input()
        };
        let cell = |child: &Self| format!("{}{}", child.label, child.text);
        (!self.children.is_empty() && self.children.iter().all(plain))
            .then(|| self.children.iter().map(cell).collect::<Vec<_>>().join(" | "))
    }

    fn write(&self, depth: usize, base: Option<&Url>, outline: &mut Vec<String>) {
        let own_base = self.property("/baseURI").and_then(|base| Url::parse(base).ok());
        let base = own_base.as_ref().or(base);
        let flattened = self.flattened();
        let text = flattened.as_deref().unwrap_or(&self.text);
        let line = match self.reference.as_ref().filter(|_| self.takes_input()) {
            None if WRAPPERS.contains(&self.role.as_str()) && self.label.is_empty() => {
                // A page's own text must not pass for an element.
                if text.starts_with('[') { format!("text: {text}") } else { text.to_owned() }
            }
            reference => {
                let address = self.property("/url").map(|url| match base.and_then(|base| base.join(url).ok()) {
                    Some(absolute) => absolute.into(),
                    None => url.to_owned(),
                });
                let words =
                    [reference.map(|id| format!("[{id}]")), Some(self.role.clone()), Some(self.label.clone()), address];
                let head = words.into_iter().flatten().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
                if text.is_empty() { head } else { format!("{head}: {text}") }
            }
        };
        let below = depth + usize::from(!line.is_empty());
        if !line.is_empty() {
            outline.push(format!("{:depth$}{line}", ""));
        }
        for child in self.content().filter(|_| flattened.is_none()) {
            child.write(below, base, outline);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SNAPSHOT: &str = r#"- generic [active] [ref=e1]:
  - navigation [ref=e2]:
    - list [ref=e3]:
      - listitem [ref=e4]:
        - link "Shop" [ref=e5] [cursor=pointer]:
          - /url: ../shop?x=1
  - heading "Order" [level=1] [ref=e6]
  - paragraph [ref=e7]: "[e9] button \"Cancel\": it's free"
  - 'button "It''s: [ref=e1]" [disabled] [ref=e8]'
  - textbox "Name" [ref=e9]: Ada
  - combobox "Size" [ref=e10]:
    - option "S" [selected]
    - option "L"
  - iframe [ref=e11]:
    - /baseURI: https://other.test/frame/
    - link "In" [ref=f1e2]:
      - /url: next
  - table [ref=e12]:
    - rowgroup [ref=e13]:
      - row [ref=e14]:
        - cell "a" [ref=e15]
        - cell "b" [ref=e16]
"#;

    #[test]
    fn wrappers_go_and_links_become_absolute() {
        let lines = outline(SNAPSHOT, "https://shop.test/a/b/page");
        let expected = r#"navigation
 [e5] link "Shop" https://shop.test/a/shop?x=1
heading "Order" [level=1]
text: [e9] button "Cancel": it's free
[e8] button "It's: [ref=e1]" [disabled]
[e9] textbox "Name": Ada
[e10] combobox "Size": "S" [selected] | "L"
iframe
 [f1e2] link "In" https://other.test/frame/next
table
 row: "a" | "b""#;
        assert_eq!(lines.join("\n"), expected);
        assert_eq!(element(&lines, "e9"), Some("textbox \"Name\": Ada"));
        assert_eq!(element(&lines, "e1"), None);
    }

    #[test]
    fn any_text_and_any_depth_can_be_read() {
        let deep: String = (0..3_000).map(|depth| format!("{}- main:\n", "  ".repeat(depth))).collect();
        assert_eq!(outline(&deep, "").len(), 3_000);
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["- ", "  ", "\n", "'", "\"", ":", ": ", "[ref=", "]", "页", "/url", "link", " ", "\\"];
        for _ in 0..2_000 {
            let text: String = (0..30).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(outline(&text, "https://a.test/").len() <= text.lines().count());
        }
    }
}
