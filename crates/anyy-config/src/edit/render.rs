//! New values as YAML text.

use serde_json::Value;

/// Whether `value` goes on lines of its own.
pub(super) fn is_block(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty()) || value.as_object().is_some_and(|map| !map.is_empty())
}

/// A string, without quotes where every YAML reader would take it for the same string.
pub(super) fn string(text: &str) -> String {
    const WORDS: &[&str] = &["true", "false", "null", "yes", "no", "on", "off", "y", "n", "inf", "nan", "infinity"];
    let starts_plainly =
        text.starts_with(|c: char| c.is_alphabetic() || c == '/') || text.starts_with("./") || text.starts_with("~/");
    let plain = starts_plainly
        && text.chars().all(|c| c.is_alphanumeric() || "-_./:@~+=".contains(c))
        && !text.ends_with(':')
        && !WORDS.contains(&text.to_lowercase().as_str());
    if plain { text.to_owned() } else { quoted(text) }
}

/// JSON's quoting is YAML's too, but YAML wants a few more characters escaped.
pub(super) fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        _ => c.to_string(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}

/// A value on one line. `quote` writes its strings.
pub(super) fn inline(value: &Value, quote: fn(&str) -> String) -> String {
    match value {
        Value::String(text) => quote(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| inline(item, quote)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(map) => {
            let entries: Vec<_> =
                map.iter().map(|(key, value)| format!("{}: {}", quote(key), inline(value, quote))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        _ => value.to_string(),
    }
}

/// A value in block style, as lines that start at no indentation.
pub(super) fn lines(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) if is_block(value) => items.iter().flat_map(item).collect(),
        Value::Object(map) if is_block(value) => map.iter().flat_map(|(key, value)| entry(key, value)).collect(),
        _ => vec![inline(value, string)],
    }
}

/// `key: value` in block style.
pub(super) fn entry(key: &str, value: &Value) -> Vec<String> {
    if is_block(value) {
        [format!("{}:", string(key))].into_iter().chain(lines(value).iter().map(|line| format!("  {line}"))).collect()
    } else {
        vec![format!("{}: {}", string(key), inline(value, string))]
    }
}

/// `- value` in block style.
pub(super) fn item(value: &Value) -> Vec<String> {
    lines(value)
        .iter()
        .enumerate()
        .map(|(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' }))
        .collect()
}
