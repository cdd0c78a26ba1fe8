//! The rule on outside text.
//!
//! A page or a mail can tell the model to send private data somewhere, inside an address. So once a session has read
//! outside text, an address that the model composed needs a person, unless the owner named its host. A link that
//! came verbatim from outside or from a person carries nothing of ours, and stays free.

use anyhow::Result;
use anyy_store::Query;
use rusqlite::Connection;
use serde_json::Value;
use url::Url;

use crate::Session;
use crate::session::lineage;

/// How many links of one text are remembered. Later ones need approval like any other address.
const MAX_LINKS: usize = 5_000;
/// The result of a call with longer arguments frees no link, since each would have to be looked for in them.
const MAX_COMPOSED_BYTES: usize = 100_000;

pub(crate) fn mark(tx: &Connection, session_id: &str, source: &str) -> Result<()> {
    tx.run("UPDATE sessions SET outside = ? WHERE id = ? AND outside IS NULL", [source, session_id]).map(drop)
}

/// A child's result carries what the child has read, and the links that were free to it.
pub(crate) fn hand_up(tx: &Connection, child: &Session, parent_id: &str) -> Result<()> {
    child.outside.iter().try_for_each(|source| mark(tx, parent_id, source))?;
    tx.run("INSERT OR IGNORE INTO vouched SELECT ?, target FROM vouched WHERE session_id = ?", [parent_id, &child.id])
        .map(drop)
}

/// What a model wrote in a call. A result may repeat it, and that makes no link verbatim.
#[derive(Default)]
pub(crate) struct Composed {
    text: String,
    /// The addresses that the call opened. The start of one tells its host nothing new.
    opened: Vec<String>,
}

impl Composed {
    pub fn new(arguments: &Value, urls: &[String]) -> Self {
        let opened: Vec<_> = urls.iter().filter_map(|url| canonical(url)).collect();
        Self { text: plain(&format!("{} {}", strings(arguments), opened.join(" "))), opened }
    }

    fn holds(&self, link: &str) -> bool {
        let address = link.split_once("://").map_or(link, |(_, address)| address);
        self.text.len() > MAX_COMPOSED_BYTES
            || (self.text.contains(&plain(address)) && !self.opened.iter().any(|url| url.starts_with(link)))
    }
}

fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(members) => members.values().map(strings).collect(),
        other => other.to_string(),
    }
}

/// The text without the differences that parsing an address can remove.
fn plain(text: &str) -> String {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy().to_lowercase();
    decoded.replace(|c: char| c.is_whitespace() || c.is_control(), "").replace('\\', "/")
}

/// Remembers the links in `text`, except any that merely echo the model.
pub(crate) fn vouch_for_links(tx: &Connection, session_id: &str, text: &str, composed: &Composed) -> Result<()> {
    let fresh = links(text).take(MAX_LINKS).filter(|link| !composed.holds(link));
    fresh.filter_map(canonical).try_for_each(|link| vouch(tx, session_id, &link))
}

/// Remembers the hosts that the owner names, with or without a scheme.
pub(crate) fn vouch_for_named(tx: &Connection, session_id: &str, text: &str) -> Result<()> {
    let words =
        text.split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c)).map(|word| word.trim_matches('.'));
    let bare = words.filter(|word| word.len() < 254 && (word.contains('.') || word.eq_ignore_ascii_case("localhost")));
    let linked = links(text).filter_map(|link| Some(Url::parse(link).ok()?.host_str()?.to_owned()));
    let hosts = linked.chain(bare.map(str::to_ascii_lowercase));
    hosts.take(MAX_LINKS).try_for_each(|host| vouch(tx, session_id, site(&host)))
}

fn vouch(tx: &Connection, session_id: &str, target: &str) -> Result<()> {
    tx.run("INSERT OR IGNORE INTO vouched VALUES (?, ?)", [session_id, target]).map(drop)
}

/// The hosts of those `urls` that nothing vouches for, in this session or its ancestors.
pub(crate) fn unvouched(db: &Connection, session: &Session, urls: &[String]) -> Result<Vec<String>> {
    if session.outside.is_none() || urls.is_empty() {
        return Ok(Vec::new());
    }
    let sessions = anyy_store::Json(lineage(db, &session.id)?);
    let is_known = |target: Option<String>| {
        let sql = "SELECT 1 FROM vouched WHERE session_id IN (SELECT value FROM json_each(?)) AND target = ?";
        db.any(sql, rusqlite::params![sessions, target])
    };
    let mut hosts = Vec::new();
    for address in urls {
        let whole = canonical(address);
        if is_known(whole.clone())? {
            continue;
        }
        // An address inside another can be redirected to, or come back in a result as if a page had offered it.
        let decoded = percent_encoding::percent_decode_str(whole.as_deref().unwrap_or_default()).decode_utf8_lossy();
        for part in [address.as_str()].into_iter().chain(links(&decoded).skip(1)) {
            let name = Url::parse(part).ok().and_then(|url| url.host_str().map(|host| site(host).to_owned()));
            if !is_known(name)? && !is_known(canonical(part))? {
                hosts.push(host_of(part));
            }
        }
    }
    Ok(hosts)
}

impl Session {
    /// The links in `text` that this session could open unasked.
    pub fn free_links(&self, db: &Connection, text: &str) -> Result<Vec<String>> {
        let mut free = Vec::new();
        for link in links(text).filter_map(canonical).take(MAX_LINKS) {
            if unvouched(db, self, std::slice::from_ref(&link))?.is_empty() {
                free.push(link);
            }
        }
        Ok(free)
    }

    /// Lets this session open the [`Session::free_links`] of the one that it comes from.
    pub fn vouch_for(&self, tx: &Connection, links: &[String]) -> Result<()> {
        links.iter().try_for_each(|link| vouch(tx, &self.id, link))
    }
}

/// `host` or `host:port`, as rules and grants name it. Text that is no address stands for itself.
pub(crate) fn host_of(address: &str) -> String {
    let url = Url::parse(address).ok();
    match url.as_ref().map(|url| (url.host_str(), url.port())) {
        Some((Some(host), Some(port))) => format!("{host}:{port}"),
        Some((Some(host), None)) => host.to_owned(),
        _ => anyy_text::one_line(address, 100),
    }
}

fn site(host: &str) -> &str {
    host.strip_prefix("www.").unwrap_or(host)
}

fn canonical(link: &str) -> Option<String> {
    Url::parse(link).ok().map(String::from)
}

/// The web addresses in plain text, Markdown or JSON.
pub fn links(text: &str) -> impl Iterator<Item = &str> {
    let ends = |c: char| c.is_whitespace() || "<>\"`\\，。；！？、）（“”「」".contains(c);
    text.match_indices("://").filter_map(move |(at, _)| {
        let before = text.split_at(at).0.as_bytes();
        let is_scheme = |scheme: &&str| {
            before
                .len()
                .checked_sub(scheme.len())
                .is_some_and(|from| before[from..].eq_ignore_ascii_case(scheme.as_bytes()))
        };
        let scheme = ["https", "http"].into_iter().find(is_scheme)?;
        // Longer than any server takes, and a bound on the time that a text full of "://" can cost.
        let link = anyy_text::head(text.split_at(at - scheme.len()).1, 4096).split(ends).next()?;
        let mut depth = 0_i32;
        let unopened = |c: char| {
            depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
            depth < 0
        };
        Some(link.split(unopened).next()?.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_end_where_a_reader_would_end_them() {
        let text =
            "See [a](https://a.test/x_(y)), <http://b.test/?q=1>. 见HTTPS://c.test/路径。 \"http://[::1]:8/\" ftp://d";
        let found: Vec<_> = links(text).collect();
        assert_eq!(found, ["https://a.test/x_(y)", "http://b.test/?q=1", "HTTPS://c.test/路径", "http://[::1]:8/"]);
    }
}
