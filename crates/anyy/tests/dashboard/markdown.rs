//! What the pages are given to build a reply from.

use anyy_testkit::Agent;
use serde_json::{Value, json};

const TAGS: &str = "a blockquote br code del em h3 h4 hr li ol p pre span strong table td th tr ul";
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n\n", "\r\n", " ", "    ", "> ", "- ", "1. ", "# ", "*", "**", "~~", "`", "```", "|", "|-|-:|\n", "[", "![", "](", ")",
    "]: ", "<", ">", "<script>", "<img src=x onerror=y>", "&#106;", "javascript:", "data:", "https://example.com/", "a@b.c", "字",
];

#[test]
fn any_text_becomes_balanced_plain_elements_with_harmless_links() {
    let mut random = fastrand::Rng::with_seed(7);
    let text = |_| (0..random.usize(..40)).map(|_| PIECES[random.usize(..PIECES.len())]).collect::<String>();
    let texts: Vec<_> = (0..3000).map(text).collect();
    let parsed: Vec<Vec<Value>> =
        serde_json::from_value(Agent::new("").rpc("dashboard.markdown", json!({ "texts": texts }))).unwrap();
    assert_eq!(parsed.len(), texts.len());
    assert!(parsed.iter().flatten().any(|token| token["href"].is_string()));

    for (text, tokens) in texts.iter().zip(parsed) {
        let mut depth = 0;
        for token in tokens {
            depth += i32::from(token.is_object()) - i32::from(token.is_null());
            assert!(depth >= 0, "{text:?}");
            assert!(!token.is_object() || TAGS.split(' ').any(|tag| token["tag"] == tag), "{text:?}");
            let is_harmless = |href: &str| href.starts_with("https://") || href.starts_with("mailto:");
            assert!(token["href"].as_str().is_none_or(is_harmless), "{text:?}");
        }
        assert_eq!(depth, 0, "{text:?}");
    }
}
