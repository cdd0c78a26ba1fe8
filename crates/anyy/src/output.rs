//! Printing, for people and for scripts. Text from models and tools never reaches a terminal as escape sequences.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use anyy_host::spawn::{Command, Environment};
use anyy_text::{one_line, printable};
use serde::Serialize;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::context::misuse;

/// Prints a line on stdout.
pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable(&text.to_string()))?)
}

/// Prints a line on stderr, for what is not the command's result.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

/// Prints a value as JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Prints rows in columns under `header`, or `empty` if there are none. A cell is one line of at most 100 characters.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    empty: &str,
) -> Result<()> {
    let cells = rows.into_iter().map(|row| row.map(|cell| printable(&one_line(&cell, 100)).into_owned()));
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(cells).collect();
    if rows.len() == 1 {
        return line(empty);
    }
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let padded = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
    rows.iter().try_for_each(|row| line(row.iter().zip(widths).map(padded).collect::<String>().trim_end()))
}

/// A JSON value as a cell: a string without its quotes, and nothing for `null`.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Unix milliseconds as local date and time.
pub fn time(millis: i64) -> String {
    let local =
        jiff::Timestamp::from_millisecond(millis).map(|time| time.to_zoned_datetime(jiff::tz::TimeZone::system()));
    local.map_or_else(|_| millis.to_string(), |time| time.strftime("%Y-%m-%d %H:%M").to_string())
}

/// Asks for a line of text. An empty answer takes `default`, and without one the question is asked again.
pub fn ask(question: &str, default: Option<&str>) -> Result<String> {
    loop {
        let hint = default.filter(|text| !text.is_empty()).map(|text| format!(" [{text}]")).unwrap_or_default();
        write!(io::stderr(), "{}: ", printable(&format!("{question}{hint}")))?;
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer)? == 0 {
            bail!(misuse(format!("no answer to \"{question}\"")));
        }
        if let Some(answer) = Some(answer.trim()).filter(|text| !text.is_empty()).or(default) {
            return Ok(answer.to_owned());
        }
    }
}

/// Asks for a key or password, without showing it as it is typed.
pub fn ask_secret(question: &str) -> Result<String> {
    use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
    if !io::stdin().is_terminal() {
        return ask(question, Some(""));
    }
    let shown = tcgetattr(io::stdin())?;
    let mut hidden = shown.clone();
    hidden.local_modes = (hidden.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(io::stdin(), OptionalActions::Now, &hidden)?;
    let answer = ask(question, Some(""));
    tcsetattr(io::stdin(), OptionalActions::Now, &shown)?;
    answer
}

/// Asks a question that only "y" or "yes" agrees to.
pub fn confirm(question: &str) -> Result<bool> {
    Ok(matches!(ask(&format!("{question} (y/N)"), Some(""))?.to_lowercase().as_str(), "y" | "yes"))
}

/// Shows a page in `$BROWSER`, or the system's.
pub fn open_in_browser(url: &str) -> Result<()> {
    let environment = Environment::of_this_process().without_secrets(&[], &[]);
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let opener = environment.get("BROWSER").filter(|name| !name.is_empty()).unwrap_or(usual).to_owned();
    Ok(Command::new(opener, environment).arg(url).detach().map(drop)?)
}
