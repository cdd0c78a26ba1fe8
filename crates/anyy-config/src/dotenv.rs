//! The `.env` format.
//!
//! Values are taken literally. The common libraries expand `$`, which silently cuts a password short, and quote the
//! whole line in their errors.

use std::{ops::Range, path::Path};

use crate::{ConfigError, Problem, file};

/// One `NAME=value`.
pub(crate) struct Entry {
    pub name: String,
    pub value: String,
    /// Its whole lines.
    lines: Range<usize>,
    /// Its value as written.
    written: Range<usize>,
}

pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(crate) fn parse(text: &str, path: &Path) -> Result<Vec<Entry>, ConfigError> {
    let offset = |rest: &str| text.len() - rest.len();
    let mut entries = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let start = offset(rest);
        let fault = |key: &str, message: &str, fix: &str| {
            let line = 1 + text.bytes().take(start).filter(|byte| *byte == b'\n').count();
            ConfigError::new(path, Some(line), Problem::new(key, message, fix))
        };
        let (line, next) = split_line(rest);
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            rest = next;
            continue;
        }
        let assignment = rest
            .split_once('=')
            .filter(|_| line.contains('='))
            .map(|(name, value)| (name.trim().strip_prefix("export ").unwrap_or(name).trim(), value));
        let Some((name, spaced)) = assignment.filter(|(name, _)| is_name(name)) else {
            return Err(fault("", "this line is not an assignment", "Write NAME=value, or start a comment with `#`."));
        };
        let written = spaced.trim_start_matches([' ', '\t']);
        let Some((value, after)) = value(written, written.len() < spaced.len()) else {
            return Err(fault(name, "the quote is never closed", "Add the closing quote."));
        };
        let (trailing, next) = split_line(after);
        if !trailing.trim().is_empty() && !trailing.trim_start().starts_with('#') {
            return Err(fault(name, "there is text after the closing quote", "Put the whole value inside the quotes."));
        }
        entries.push(Entry {
            name: name.to_owned(),
            value,
            lines: start..offset(next),
            written: offset(written)..offset(after),
        });
        rest = next;
    }
    Ok(entries)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once(['\r', '\n']).map_or((text, ""), |(line, rest)| {
        let is_crlf = text.as_bytes()[line.len()] == b'\r';
        (line, rest.strip_prefix('\n').filter(|_| is_crlf).unwrap_or(rest))
    })
}

/// The value at the start of `text`, and what follows it.
fn value(text: &str, after_space: bool) -> Option<(String, &str)> {
    let mut chars = text.chars();
    match chars.next() {
        Some('\'') => chars.as_str().split_once('\'').map(|(value, rest)| (value.replace("\r\n", "\n"), rest)),
        Some('"') => {
            let mut value = String::new();
            loop {
                match chars.next()? {
                    '"' => return Some((value, chars.as_str())),
                    '\r' => {}
                    '\\' => match chars.next()? {
                        'n' => value.push('\n'),
                        'r' => value.push('\r'),
                        c @ ('"' | '\\' | '$' | '`') => value.push(c),
                        c => value.extend(['\\', c]),
                    },
                    c => value.push(c),
                }
            }
        }
        Some('#') if after_space => Some((String::new(), text)),
        _ => {
            let line = split_line(text).0;
            let value = line.split(" #").next()?.split("\t#").next()?.trim_end();
            Some((value.to_owned(), text.strip_prefix(value)?))
        }
    }
}

/// The text with `name` set, or removed, and all else as it was.
pub(crate) fn assign(text: &str, path: &Path, name: &str, value: Option<&str>) -> Result<String, ConfigError> {
    if !is_name(name) || value.is_some_and(|value| value.contains('\0')) {
        return Err(ConfigError::whole(
            path,
            "this cannot be stored as a variable",
            "Name it with letters, digits and `_`.",
        ));
    }
    let entries = parse(text, path)?;
    let mut changed = text.to_owned();
    let mut unwritten = value.map(quote);
    // The last assignment is the one that counts. Earlier ones would keep an old secret on disk.
    for entry in entries.into_iter().rev().filter(|entry| entry.name == name) {
        match unwritten.take() {
            Some(value) if text.as_bytes().get(entry.written.end) == Some(&b'#') => {
                changed.replace_range(entry.written, &format!("{value} "))
            }
            Some(value) => changed.replace_range(entry.written, &value),
            None => changed.replace_range(entry.lines, ""),
        }
    }
    if let Some(value) = unwritten {
        let newline = file::newline(text);
        let unfinished = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
        changed += &format!("{unfinished}{name}={value}{newline}");
    }
    Ok(changed)
}

fn quote(value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@+=,%".contains(c)) {
        value.to_owned()
    } else if !value.contains(['\'', '\n', '\r']) {
        format!("'{value}'")
    } else {
        let escaped =
            ["\\", "\"", "$", "`"].iter().fold(value.to_owned(), |value, c| value.replace(c, &format!("\\{c}")));
        format!("\"{}\"", escaped.replace('\n', "\\n").replace('\r', "\\r"))
    }
}
