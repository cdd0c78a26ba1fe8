//! What `sessions`, `memory`, `tasks` and `cron` share: fetching lists that come in pages, and printing records.

use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::{Context as _, Result};
use anyy_client::Client;
use serde::Deserialize;
use serde_json::Value;

use crate::context::{Context, stdin_text};
use crate::output;

/// The gateway, and the form in which its answers are printed.
pub struct Records {
    client: Client,
    pub json: bool,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Value>,
    next_offset: Option<u32>,
}

impl Records {
    pub async fn new(context: &Context, json: bool) -> Result<Self> {
        Ok(Self { client: context.client().await?, json })
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.client.call(method, params).await
    }

    /// The first `most` items of a list, or all of them.
    pub async fn list(&self, method: &str, mut params: Value, most: Option<usize>) -> Result<Vec<Value>> {
        let (mut items, most) = (Vec::new(), most.unwrap_or(usize::MAX));
        while items.len() < most {
            params["limit"] = (most - items.len()).min(1000).into();
            let page: Page = self.client.call(method, &params).await?;
            items.extend(page.items);
            let Some(offset) = page.next_offset else { break };
            params["offset"] = offset.into();
        }
        Ok(items)
    }

    /// Makes a request, and prints its result as JSON or as `describe` puts it.
    pub async fn report(&self, method: &str, params: Value, describe: impl Fn(&Value) -> String) -> Result<()> {
        let result = self.call(method, params).await?;
        if self.json { output::json(&result) } else { output::line(describe(&result)) }
    }

    pub fn table<const N: usize>(
        &self,
        items: &[Value],
        header: [&str; N],
        row: impl Fn(&Value) -> [String; N],
        empty: &str,
    ) -> Result<()> {
        if self.json { output::json(&items) } else { output::table(header, items.iter().map(row), empty) }
    }
}

/// A time as the gateway gives it, for a table.
pub fn time(millis: &Value) -> String {
    millis.as_i64().map(output::time).unwrap_or_default()
}

/// The text, or stdin for `-`.
pub fn text_argument(text: String) -> Result<String> {
    if text == "-" { stdin_text() } else { Ok(text) }
}

/// Writes an export to a file that only its owner can read, or else to stdout. Only a terminal gets it altered.
pub fn export(text: &str, file: Option<&Path>) -> Result<()> {
    match file {
        Some(path) => {
            anyy_host::atomic::write_private(path, text).with_context(|| format!("cannot write {}", path.display()))?;
            output::note(format_args!("Wrote {}.", path.display()));
            Ok(())
        }
        None if std::io::stdout().is_terminal() => output::line(text.trim_end()),
        None => Ok(std::io::stdout().write_all(text.as_bytes())?),
    }
}
