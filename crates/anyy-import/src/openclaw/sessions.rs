//! An OpenClaw agent's conversations: events in its database, in its archives, or in a file for each.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use anyy_runtime::Origin;
use anyy_store::Query;
use jiff::Timestamp;
use ruzstd::decoding::StreamingDecoder;
use serde_json::Value;

use crate::conversation::{Call, Conversation, Line, Role, text_of};
use crate::read::{self, Database, Loose};
use crate::source::{Skipped, Visitor};

/// For one conversation, after decompression.
const MAX_BYTES: u64 = 500_000_000;

/// A conversation while its events are read.
#[derive(Default)]
struct Events {
    header: Value,
    lines: Vec<Line>,
    bytes: u64,
    broken: usize,
}

pub fn conversations(agent: &Path, skipped: &mut Skipped, visit: Visitor) -> Result<()> {
    let (database, folder) = (Database::open(&agent.join(super::AGENT_DATABASE))?, agent.join("sessions"));
    let windows = database.as_ref().map_or(Ok(Vec::new()), |database| database.rows("session_windows"))?;
    let index = skipped
        .unless_failed("the conversations' titles", read::json(&folder.join("sessions.json")))
        .unwrap_or_default();
    let in_index =
        index.members().filter_map(|(key, entry)| Some((entry.word(&["sessionId"])?, (key.as_str(), entry))));
    let in_database =
        windows.iter().filter_map(|row| Some((row.word(&["session_id"])?, (row.word(&["session_key"])?, row))));
    let described: HashMap<_, _> = in_index.chain(in_database).collect();

    // A conversation that OpenClaw has moved is still in its former place too.
    let mut seen = HashSet::new();
    let mut offer = |id: &str, skipped: &mut Skipped, events: Result<Events>| {
        let what = format!("the conversation {id}");
        let Some(Events { header, lines, broken, .. }) = skipped.unless_failed(&what, events) else { return Ok(()) };
        let id = header.word(&["id"]).unwrap_or(id).to_owned();
        if broken > 0 {
            skipped.add(format_args!("{} of {what}", anyy_text::counted(broken, "line")), "not valid JSON");
        }
        if lines.is_empty() || !seen.insert(id.clone()) {
            return Ok(());
        }
        let (key, entry) = described.get(id.as_str()).copied().unwrap_or(("", &Value::Null));
        visit(Conversation {
            title: entry.word(&["label", "displayName", "display_name"]).map(str::to_owned),
            origin: match key.split(':').nth(2) {
                Some("cron") => Origin::Automation,
                Some("subagent") => Origin::Child,
                _ => Origin::Import,
            },
            directory: header.word(&["cwd"]).map(Into::into),
            shared: [":group:", ":channel:", ":hook:"].iter().any(|kind| key.contains(kind)),
            id,
            lines,
        })
    };

    if let Some(database) = &database {
        let ids = |table: &str| match database.has(table)? {
            true => database.db.values::<String>(&format!("SELECT DISTINCT session_id FROM {table} ORDER BY 1"), []),
            false => Ok(Vec::new()),
        };
        for id in ids("transcript_events")? {
            offer(&id, skipped, stored(database, &id))?;
        }
        for id in ids("session_transcript_archives")? {
            offer(&id, skipped, archived(database, &id))?;
        }
        skipped.others("conversations in OpenClaw's cold storage", ids("session_transcript_cold_archives")?, "");
    }
    for name in read::names(&folder) {
        // What was deleted stays deleted. The other files that have a dot in their names hold traces and snapshots.
        let transcript = name
            .split_once(".jsonl")
            .filter(|(id, end)| !id.contains('.') && (end.is_empty() || end.starts_with(".reset.")));
        if let Some((id, _)) = transcript.filter(|_| folder.join(&name).is_file()) {
            let mut events = Events::default();
            let read = File::open(folder.join(&name))
                .map_err(Into::into)
                .and_then(|file| events.read(file, name.ends_with(".zst")));
            offer(id, skipped, read.map(|()| events))?;
        }
    }
    Ok(())
}

fn stored(database: &Database, id: &str) -> Result<Events> {
    let mut events = Events::default();
    let mut query = database.db.prepare_cached("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq")?;
    let mut rows = query.query([id])?;
    while let Some(row) = rows.next()? {
        match row.get::<_, Option<String>>("event_json")? {
            Some(json) => events.read(json.as_bytes(), false)?,
            None => events.read(row.get::<_, Vec<u8>>("event_zstd")?.as_slice(), true)?,
        }
    }
    Ok(events)
}

fn archived(database: &Database, id: &str) -> Result<Events> {
    let sql = "SELECT archive_blob, encoding = 'zstd' FROM session_transcript_archives
               WHERE session_id = ? AND reason = 'reset' ORDER BY created_at";
    let mut events = Events::default();
    for (blob, compressed) in database.db.all(sql, [id], |row| <(Vec<u8>, bool)>::try_from(row))? {
        events.read(blob.as_slice(), compressed)?;
    }
    Ok(events)
}

impl Events {
    /// Reads one event a line.
    fn read(&mut self, input: impl Read, compressed: bool) -> Result<()> {
        let input: Box<dyn Read> = if compressed { Box::new(StreamingDecoder::new(input)?) } else { Box::new(input) };
        for bytes in BufReader::new(input.take(MAX_BYTES + 1)).split(b'\n') {
            let bytes = bytes?;
            self.bytes += bytes.len() as u64 + 1;
            ensure!(self.bytes <= MAX_BYTES, "it is larger than {}", anyy_text::byte_size(MAX_BYTES));
            match serde_json::from_str::<Value>(&anyy_text::decode(&bytes)) {
                Ok(event) if event["type"] == "session" => self.header = event,
                Ok(event) => self.lines.extend(line(&event, self.lines.last().map_or(0, |last| last.at))),
                Err(_) => self.broken += usize::from(!bytes.trim_ascii().is_empty()),
            }
        }
        Ok(())
    }
}

fn line(event: &Value, previous: i64) -> Option<Line> {
    let message = &event["message"];
    let call = |part: &Value| {
        let arguments = part.get("arguments").map_or_else(|| "{}".to_owned(), read::plain);
        Some(Call { id: part.word(&["id"])?.to_owned(), name: part.word(&["name"])?.to_owned(), arguments })
    };
    let (role, content) = match (event.word(&["type"])?, message.word(&["role"])) {
        ("compaction" | "branch_summary", _) => (Role::Note, &event["summary"]),
        ("message", Some("user")) => (Role::User, &message["content"]),
        ("message", Some("assistant")) => {
            let calls = message["content"].items().iter().filter(|part| part["type"] == "toolCall");
            (Role::Assistant(calls.filter_map(call).collect()), &message["content"])
        }
        ("message", Some("toolResult")) => {
            let call_id = message.word(&["toolCallId"]).unwrap_or_default().to_owned();
            (Role::Tool { call_id, failed: message["isError"] == true }, &message["content"])
        }
        _ => return None,
    };
    let stamp = event.word(&["timestamp"]).and_then(|text| text.parse().ok()).map(Timestamp::as_millisecond);
    Some(Line { at: stamp.or(message["timestamp"].as_i64()).unwrap_or(previous), text: text_of(content), role })
}
