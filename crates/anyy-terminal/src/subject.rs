//! What a call is about, in a few words.

use anyy_text::one_line;
use serde_json::Value;

const LONGEST_CHARS: usize = 200;
/// Arguments that name what a tool acts on, in the order in which they are shown.
const TELLING: [&str; 12] =
    ["action", "command", "pattern", "query", "path", "url", "name", "title", "goal", "question", "subject", "id"];

/// The arguments that tell one call of a tool from another, on one line.
pub fn call_subject(arguments: &Value) -> String {
    let telling: Vec<_> = TELLING.iter().filter_map(|name| arguments[name].as_str()).collect();
    let subject = match arguments.as_object() {
        _ if !telling.is_empty() => telling.join(" "),
        Some(all) => all.iter().map(|(name, value)| format!("{name}={value} ")).collect(),
        None => arguments.to_string(),
    };
    one_line(&subject, LONGEST_CHARS)
}
