//! The audit log: a chain in which each row's hash covers the row before it.

use anyhow::Result;
use rusqlite::{Connection, params};
use serde::Serialize;
use serde_json::Value;

use crate::Query;

/// Something to record.
pub struct Entry<'a> {
    /// Unix milliseconds.
    pub at: i64,
    /// The stream that it belongs to, such as `file` or `approval`.
    pub category: &'a str,
    /// What happened, such as `call` or `approved`.
    pub event: &'a str,
    pub session_id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub detail: Value,
}

/// What a check of the whole chain found.
#[derive(Serialize)]
pub struct Verdict {
    /// How many rows are intact, counting from the first.
    pub entries: i64,
    /// The hash of the last intact row. Kept elsewhere, it shows later that the log was not rewritten or cut short.
    pub head: String,
    /// The first row that is missing or does not match its hash.
    pub broken_at: Option<i64>,
}

fn link(previous: &str, seq: i64, at: i64, fields: [Option<&str>; 5]) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(previous.as_bytes()).update(&seq.to_le_bytes()).update(&at.to_le_bytes());
    for field in fields {
        // With its length, so that text cannot move from one field to the next unseen.
        hasher.update(&field.map_or(-1, |text| text.len() as i64).to_le_bytes());
        hasher.update(field.unwrap_or_default().as_bytes());
    }
    hasher.finalize().to_hex().to_string()
}

/// Adds a row, inside the caller's transaction.
pub fn append(tx: &Connection, entry: &Entry) -> Result<()> {
    let last = tx.one("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1", [], |row| row.try_into())?;
    let (seq, previous): (i64, String) = last.unwrap_or_default();
    let detail = entry.detail.to_string();
    let fields = [Some(entry.category), Some(entry.event), entry.session_id, entry.tool, Some(&detail)];
    let hash = link(&previous, seq + 1, entry.at, fields);
    tx.run(
        "INSERT INTO audit (seq, at, category, event, session_id, tool, detail, hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        params![seq + 1, entry.at, entry.category, entry.event, entry.session_id, entry.tool, detail, hash],
    )?;
    Ok(())
}

/// The newest `limit` rows before `before`, newest first.
pub fn list(db: &Connection, category: Option<&str>, before: Option<i64>, limit: u32) -> Result<Vec<Value>> {
    let filter = if category.is_some() { "category = ?1" } else { "?1 IS NULL" };
    db.objects(
        &format!(
            r#"SELECT seq, at, category, event, session_id, tool AS tool_name, detail AS "detail:json", hash
               FROM audit WHERE {filter} AND seq < ?2 ORDER BY seq DESC LIMIT ?3"#
        ),
        params![category, before.unwrap_or(i64::MAX), limit],
    )
}

/// Recomputes every hash.
pub fn verify(db: &Connection) -> Result<Verdict> {
    let mut verdict = Verdict { entries: 0, head: String::new(), broken_at: None };
    let mut query = db.prepare("SELECT at, hash, category, event, session_id, tool, detail FROM audit ORDER BY seq")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let text = |index| row.get_ref_unwrap(index).as_str().ok();
        let hash = link(&verdict.head, verdict.entries + 1, row.get(0)?, [2, 3, 4, 5, 6].map(text));
        if text(1) != Some(&hash) {
            verdict.broken_at = Some(verdict.entries + 1);
            break;
        }
        (verdict.entries, verdict.head) = (verdict.entries + 1, hash);
    }
    Ok(verdict)
}
