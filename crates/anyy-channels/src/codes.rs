//! Pairing codes. Whoever sends one to the bot becomes the owner or a guest.

use anyhow::Result;
use anyy_runtime::Runtime;
use anyy_store::{Query, Word, new_id};
use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use crate::people::{self, Person, Role};

const LIFE_MS: i64 = 15 * 60 * 1000;

#[derive(Serialize)]
pub struct Code {
    pub code: String,
    pub expires_at: i64,
}

/// Changes whenever a code is used or replaced.
#[derive(Default)]
struct Changes(watch::Sender<()>);

/// Makes a code, which replaces any earlier one for that role. It has 60 random bits, so it cannot be guessed in
/// its lifetime.
pub fn issue(runtime: &Runtime, tx: &Connection, channel: &str, role: Role) -> Result<Code> {
    let letters: Vec<char> = normalised(&new_id("")).chars().collect();
    let code = letters.chunks(4).map(String::from_iter).collect::<Vec<_>>().join("-");
    let expires_at = runtime.now_ms() + LIFE_MS;
    tx.run("REPLACE INTO channel_codes VALUES (?, ?, ?, ?, NULL)", params![channel, Word(role), code, expires_at])?;
    runtime.state::<Changes>().0.send_replace(());
    Ok(Code { code, expires_at })
}

/// The role that `text` is the code for, if it is one: bare, or after `/pair` or Telegram's `/start`.
pub fn role_of(db: &Connection, channel: &str, text: &str, now: i64) -> Result<Option<Role>> {
    if anyy_text::exceeds(text, 60) {
        return Ok(None);
    }
    let given = normalised(["/pair", "/start"].iter().find_map(|command| text.strip_prefix(command)).unwrap_or(text));
    let sql = "SELECT role, code FROM channel_codes WHERE channel = ? AND expires_at > ? AND used_by IS NULL";
    let codes: Vec<(Word<Role>, String)> = db.all(sql, params![channel, now], |row| row.try_into())?;
    let matches = |code: &str| bool::from(normalised(code).as_bytes().ct_eq(given.as_bytes()));
    Ok(codes.into_iter().find(|(_, code)| matches(code)).map(|(role, _)| role.0))
}

pub fn use_up(runtime: &Runtime, tx: &Connection, channel: &str, role: Role, user_id: &str) -> Result<()> {
    let sql = "UPDATE channel_codes SET used_by = ? WHERE channel = ? AND role = ?";
    tx.run(sql, params![user_id, channel, Word(role)])?;
    runtime.state::<Changes>().0.send_replace(());
    Ok(())
}

/// Waits for whoever uses a code. `None` once it has expired or been replaced.
pub async fn user_of(runtime: &Runtime, channel: &str, code: &str) -> Result<Option<Person>> {
    let mut changes = runtime.state::<Changes>().0.subscribe();
    let sql = "SELECT expires_at, used_by FROM channel_codes WHERE channel = ? AND code = ?";
    loop {
        match runtime.store().read(|db| db.one(sql, [channel, code], |row| <(i64, Option<String>)>::try_from(row)))? {
            Some((_, Some(user_id))) => {
                let paired = runtime.store().read(|db| people::list(db, channel))?;
                return Ok(paired.into_iter().find(|person| person.id == user_id));
            }
            Some((expires_at, None)) if expires_at > runtime.now_ms() => tokio::select! {
                changed = changes.changed() => changed?,
                slept = runtime.sleep_until(Timestamp::from_millisecond(expires_at)?) => slept?,
            },
            _ => return Ok(None),
        }
    }
}

/// A code without the case, dashes and spaces that a phone's keyboard changes.
fn normalised(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_uppercase()
}
