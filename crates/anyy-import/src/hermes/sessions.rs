//! The conversations in Hermes's `state.db`.

use std::path::Path;

use anyhow::Result;
use anyy_runtime::Origin;
use anyy_store::Query;
use serde_json::Value;

use crate::conversation::{Call, Conversation, Line, Role, text_of};
use crate::read::{self, Database, Loose};
use crate::source::{Skipped, Visitor};

/// How the summary of a compaction starts.
const SUMMARIES: [&str; 3] = ["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT"];

pub fn conversations(root: &Path, skipped: &mut Skipped, visit: Visitor) -> Result<()> {
    let Some(state) = Database::open(&root.join("state.db"))? else { return Ok(()) };
    // Every column is asked for, since older versions lack some.
    for session in state.db.objects("SELECT * FROM sessions ORDER BY started_at, id", [])? {
        let id = read::plain(&session["id"]);
        let rows = state.db.objects("SELECT * FROM messages WHERE session_id = ? ORDER BY id", [&id]);
        let Some(rows) = skipped.unless_failed(format_args!("the conversation {id}"), rows) else { continue };
        // A row that is neither active nor compacted is one that the user took back.
        let lines = rows.iter().filter(|row| row["active"] != 0 || row["compacted"] == 1).filter_map(line);
        visit(Conversation {
            title: session.word(&["title", "display_name"]).map(str::to_owned),
            origin: match session.word(&["source"]) {
                Some("cron") => Origin::Automation,
                Some("subagent") => Origin::Child,
                _ => Origin::Import,
            },
            directory: session.word(&["cwd"]).map(Into::into),
            shared: session.word(&["chat_type"]).is_some_and(|kind| kind != "dm"),
            lines: without_copies(lines.collect()),
            id,
        })?;
    }
    Ok(())
}

fn line(row: &Value) -> Option<Line> {
    let content = row["content"].as_str().unwrap_or_default();
    let parts = content.strip_prefix("\0json:").and_then(|json| serde_json::from_str(json).ok());
    let text = parts.map_or_else(|| content.to_owned(), |parts| text_of(&parts));
    let calls: Value = row.word(&["tool_calls"]).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let call = |call: &Value| {
        let function = call.get("function").unwrap_or(call);
        let id = call.word(&["id", "call_id"]).unwrap_or_default().to_owned();
        let arguments = function.get("arguments").map_or_else(|| "{}".to_owned(), read::plain);
        Some(Call { id, name: function.word(&["name"])?.to_owned(), arguments })
    };
    let role = match row.word(&["role"])? {
        "user" | "assistant" if calls.is_null() && is_summary(&text) => Role::Note,
        "user" => Role::User,
        "assistant" => Role::Assistant(calls.items().iter().filter_map(call).collect()),
        "tool" => Role::Tool { call_id: row.word(&["tool_call_id"]).unwrap_or_default().to_owned(), failed: false },
        _ => return None,
    };
    Some(Line { at: (row["timestamp"].as_f64()? * 1000.0) as i64, text, role })
}

fn is_summary(text: &str) -> bool {
    SUMMARIES.iter().any(|opening| text.starts_with(opening))
}

/// A compaction stores a second time the first messages, before its summary, and the latest ones, after it.
fn without_copies(lines: Vec<Line>) -> Vec<Line> {
    let print = |line: &Line| {
        // The copy of a result may be shortened.
        let text = Some(&line.text).filter(|_| !matches!(line.role, Role::Tool { .. }));
        blake3::hash(serde_json::json!([line.role, text]).to_string().as_bytes())
    };
    let summaries: Vec<_> = (0..lines.len()).filter(|at| is_summary(&lines[*at].text)).collect();
    let prints: Vec<_> = lines.iter().filter(|_| !summaries.is_empty()).map(print).collect();
    let mut keep = vec![true; lines.len()];
    for summary in summaries {
        let (before, after) = (&prints[..summary], &prints[summary + 1..]);
        let head = (0..=summary / 2).rfind(|count| before.ends_with(&before[..*count])).unwrap_or(0);
        let tail = (0..=after.len()).rfind(|count| before[..summary - head].ends_with(&after[..*count])).unwrap_or(0);
        keep[summary - head..summary].fill(false);
        keep[summary + 1..][..tail].fill(false);
    }
    lines.into_iter().zip(keep).filter_map(|(line, keep)| keep.then_some(line)).collect()
}
