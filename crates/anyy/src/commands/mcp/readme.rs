//! Reading the JSON that servers' READMEs give for other agents and editors.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use super::draft::Draft;
use super::is_interactive;
use super::options::set_command;
use crate::context::{misuse, stdin_text};
use crate::output::{self, cell};

/// The parser recurses, so this also bounds how deep it goes.
const MOST_BRACKETS: usize = 1_000;
const WRAPPERS: [&str; 4] = ["mcpServers", "servers", "context_servers", "mcp"];
const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

/// The servers in `source`. An `id` picks one of several, or names the only one.
pub fn read(source: &str, id: Option<String>) -> Result<Vec<Draft>> {
    let text = match source {
        "-" => stdin_text()?,
        _ if source.trim_start().starts_with(['{', '"']) => source.to_owned(),
        path => {
            let bytes = std::fs::read(path).map_err(|error| misuse(format!("cannot read {path}: {error}")))?;
            anyy_text::decode(&bytes).into_owned()
        }
    };
    let mut servers = servers_in(parse(&text)?);
    if let Some(id) = id {
        if servers.len() > 1 && !servers.contains_key(&id) {
            let known: Vec<_> = servers.keys().map(String::as_str).collect();
            bail!(misuse(format!("the JSON has no server {id}. It has: {}", known.join(", "))));
        }
        let entry = servers.remove(&id).or_else(|| servers.values().next().cloned());
        servers = entry.map(|entry| (id, entry)).into_iter().collect();
    }
    if servers.is_empty() {
        bail!(misuse("the JSON has no server with a command or a url"));
    }
    if servers.contains_key("") {
        bail!(misuse("the JSON does not name its server. Give it an id: anyy mcp add ID --from …"));
    }
    servers
        .into_iter()
        .map(|(id, entry)| draft_of(id.clone(), &entry).with_context(|| format!("cannot add {id}")))
        .collect()
}

/// READMEs have comments and trailing commas, and often leave out the outer braces.
fn parse(text: &str) -> Result<Value> {
    if text.matches(['{', '[']).count() > MOST_BRACKETS {
        bail!(misuse(format!("the JSON has more than {MOST_BRACKETS} objects and lists. Give only its mcpServers")));
    }
    let text = text.replace("${env:", "${");
    let whole = if text.trim_start().starts_with('"') { format!("{{{text}\n}}") } else { text };
    json5::from_str(&whole).map_err(|error| misuse(format!("that is not JSON: {error}")))
}

/// By name. The name of a server that stands alone is empty.
fn servers_in(json: Value) -> Map<String, Value> {
    let is_server = |entry: &Value| URL_KEYS.iter().chain(&["command"]).any(|key| !entry[key].is_null());
    if is_server(&json) {
        return Map::from_iter([(String::new(), json)]);
    }
    match WRAPPERS.iter().map(|key| &json[key]).find(|inner| inner.is_object() && !is_server(inner)) {
        Some(inner) => servers_in(inner.clone()),
        None => json.as_object().cloned().into_iter().flatten().filter(|(_, entry)| is_server(entry)).collect(),
    }
}

/// Takes only how to reach the server. What another agent would let it do unasked is left behind.
fn draft_of(id: String, entry: &Value) -> Result<Draft> {
    if entry["type"] == "sse" || entry["transport"] == "sse" {
        bail!(misuse("it uses the older SSE transport. Look in its README for a streamable HTTP address"));
    }
    let mut draft = Draft::new(id);
    let list = |value: &Value| value.as_array().into_iter().flatten().map(cell).collect::<Vec<_>>();
    let mut words = match entry["command"].as_str() {
        Some(line) if entry["args"].is_null() && !std::path::Path::new(line).exists() => {
            shlex::split(line).ok_or_else(|| misuse("its command has a quote that is not closed"))?
        }
        Some(program) => vec![program.to_owned()],
        None => list(&entry["command"]),
    };
    words.extend(list(&entry["args"]));
    match URL_KEYS.iter().find_map(|key| entry[key].as_str()) {
        Some(url) => draft.entry["url"] = url.into(),
        None => set_command(&mut draft.entry, &words)?,
    }
    if let Some(cwd) = entry["cwd"].as_str() {
        draft.entry["cwd"] = cwd.into();
    }
    for (theirs, ours) in [("env", "env"), ("environment", "env"), ("headers", "headers")] {
        for (key, value) in entry[theirs].as_object().into_iter().flatten() {
            draft.give(ours, key, &cell(value));
        }
    }
    if let Some(word) = words.iter().chain([&cell(&draft.entry["url"])]).find(|word| is_placeholder(word)) {
        bail!(misuse(format!("the JSON has a placeholder, `{word}`. Put your own value in its place")));
    }
    Ok(draft)
}

/// Asks for the values that a README leaves to its reader.
pub fn fill_placeholders(draft: &mut Draft) -> Result<()> {
    for (block, key) in &draft.given {
        let slot = &mut draft.entry[*block][key];
        let written = cell(slot);
        if !is_placeholder(&written) {
            continue;
        }
        let scheme = if written.starts_with("Bearer ") { "Bearer " } else { "" };
        let value =
            if is_interactive() { output::ask_secret(&format!("{key} for {}", draft.id))? } else { String::new() };
        if value.is_empty() {
            let option = if *block == "env" { format!("--env {key}=…") } else { format!("--header '{key}: …'") };
            bail!(misuse(format!("there is only a placeholder for {key}. Give its value with {option}")));
        }
        *slot = format!("{scheme}{}", value.trim_start_matches(scheme)).into();
    }
    Ok(())
}

fn is_placeholder(value: &str) -> bool {
    let value = value.trim_start_matches("Bearer ").to_lowercase();
    (value.starts_with('<') && value.ends_with('>'))
        || ["your_", "your-", "your "].iter().any(|start| value.starts_with(start))
        || ["${input:", "<your", "=your_", "/path/to/"].iter().any(|mark| value.contains(mark))
}
