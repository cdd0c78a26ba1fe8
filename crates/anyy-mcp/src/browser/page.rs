//! Driving the back end, and saying what the page looks like afterwards.

use std::collections::VecDeque;

use anyhow::{Result, anyhow};
use anyy_net::Backoff;
use anyy_runtime::{Call, Output, unavailable};
use serde_json::{Value, json};
use similar::{Algorithm, ChangeTag};
use tokio::sync::MutexGuard;
use tokio::time::Instant;

use super::proxy::Proxy;
use super::reply::Reply;
use super::{Browser, SERVER, launch, outline};
use crate::pool::{self, Request};
use crate::tool::Owner;

/// For how many sessions the last page shown is remembered.
const SESSIONS_KEPT: usize = 8;

/// The page at one moment.
#[derive(Clone, Default)]
pub struct Look {
    pub url: String,
    pub title: String,
    pub tabs: Vec<String>,
    /// The dialog that blocks the page, which then has no outline.
    pub dialog: Option<String>,
    pub outline: Vec<String>,
}

#[derive(Default)]
pub struct Memory {
    /// What each session was last shown, the latest first.
    shown: VecDeque<(String, Look)>,
    /// Why Chromium did not start, when to try again, and the pauses after that.
    broken: Option<(String, Instant, Backoff)>,
}

/// One tool call's hold on the browser.
pub struct Driver<'a> {
    call: &'a Call,
    proxy: &'a Proxy,
    memory: MutexGuard<'a, Memory>,
    notes: Vec<String>,
}

impl Browser {
    pub(super) async fn drive<'a>(&'a self, call: &'a Call) -> Result<Driver<'a>> {
        let memory = self.wheel.lock().await;
        let proxy = self.proxy(&call.settings).await?;
        proxy.take_failures();
        Ok(Driver { call, proxy, memory, notes: Vec::new() })
    }
}

impl Driver<'_> {
    /// Calls the back end's `browser_TOOL`. An error that it reports is left in the reply.
    pub async fn send(&mut self, tool: &str, arguments: Value) -> Result<Reply> {
        let cannot_start = |why: &str| unavailable(format!("the browser did not start: {why}"));
        if let Some((why, retry_at, _)) = &self.memory.broken
            && Instant::now() < *retry_at
        {
            return Err(cannot_start(why));
        }
        let (name, arguments) = (format!("browser_{tool}"), arguments.as_object().cloned().unwrap_or_default());
        let request = Request { tool: &name, arguments: &arguments, fingerprint: None, repeatable: tool == "snapshot" };
        let reply = Reply(Owner { call: self.call, server: SERVER }.send(request).await?);
        let broken = self.memory.broken.take();
        if let Some(why) = reply.error().and_then(|error| launch::launch_failure(&error)) {
            // The next attempt starts afresh, which also clears a dead browser's lock.
            pool::server(&self.call.runtime, &self.call.settings, SERVER)?.link.stop();
            let mut pauses = broken.map_or_else(crate::link::pauses, |(_, _, pauses)| pauses);
            self.memory.broken = Some((why.clone(), Instant::now() + pauses.next_delay(), pauses));
            return Err(cannot_start(&why));
        }
        self.notes.extend(reply.downloads().map(Into::into));
        Ok(reply)
    }

    /// Does one thing, and shows what came of it.
    pub async fn act(mut self, tool: &str, arguments: Value) -> Result<Output> {
        let reply = self.send(tool, arguments).await?;
        match self.failure(&reply) {
            Some(failure) => Ok(failure),
            None => self.show(Detail::Changes).await,
        }
    }

    /// The output for a step that failed, if it did.
    pub fn failure(&self, reply: &Reply) -> Option<Output> {
        let error = reply.error()?;
        let text = match (reply.modal(), self.proxy.take_failures()) {
            (Some(dialog), _) => blocked_by(&dialog),
            (_, causes) if error.contains("ERR_SOCKS") && !causes.is_empty() => causes.join("\n"),
            _ => anyy_text::ellipsis(&error, 1_500).into_owned(),
        };
        Some(Output::error(text).outside("a page in the browser"))
    }

    pub async fn look(&mut self) -> Result<Look> {
        let mut reply = self.send("snapshot", json!({})).await?;
        if reply.modal().as_deref() == Some("File chooser") {
            self.send("file_upload", json!({})).await?;
            self.notes.push("The page asked for a file. The browser tools cannot upload one.".into());
            reply = self.send("snapshot", json!({})).await?;
        }
        let dialog = reply.modal();
        if let Some(error) = reply.error().filter(|_| dialog.is_none()) {
            return Err(anyhow!("cannot read the page: {}", anyy_text::one_line(&error, 300)));
        }
        let last_url = self.memory.shown.front().map(|(_, look)| look.url.as_str());
        let url = reply.page("Page URL").or(last_url).unwrap_or_default().to_owned();
        Ok(Look {
            title: reply.page("Page Title").unwrap_or_default().to_owned(),
            tabs: reply.section("Open tabs").map(Into::into).collect(),
            outline: outline::outline(&reply.snapshot(), &url),
            url,
            dialog,
        })
    }

    /// Whether another session has taken the browser away from the page that this one was last shown.
    pub fn moved_from_under(&self, now: &Look) -> bool {
        let mut others_came_later = self.memory.shown.iter().skip(1);
        others_came_later.any(|(session, seen)| *session == self.call.session.id && seen.url != now.url)
    }

    pub async fn show(mut self, detail: Detail<'_>) -> Result<Output> {
        let look = self.look().await?;
        let session = &self.call.session.id;
        let place = self.memory.shown.iter().position(|(other, _)| other == session);
        let before =
            place.and_then(|place| self.memory.shown.remove(place)).filter(|(_, before)| before.url == look.url);
        let mut lines = vec![format!("{} {}", look.url, look.title).trim_end().to_owned()];
        if !look.tabs.is_empty() {
            lines.push(format!("Tabs:\n{}", look.tabs.join("\n")));
        }
        lines.append(&mut self.notes);
        lines.extend(self.proxy.take_failures().into_iter().take(1).map(|why| format!("Not all of it loaded: {why}")));
        match (&look.dialog, detail, &before) {
            (Some(dialog), ..) => lines.push(blocked_by(dialog)),
            (_, Detail::Matching(text), _) => {
                let (text, count) = (text.to_lowercase(), lines.len());
                lines.extend(
                    look.outline
                        .iter()
                        .filter(|line| line.to_lowercase().contains(&text))
                        .map(|line| line.trim().into()),
                );
                lines.extend((lines.len() == count).then(|| "No line has that text.".into()));
            }
            (_, Detail::Changes, Some((_, before))) => lines.extend(changes(&before.outline, &look.outline)),
            _ => lines.extend_from_slice(&look.outline),
        }
        // The next step's changes are measured against the last outline that the session has had whole.
        let outline = match (detail, look.dialog.is_some()) {
            (Detail::Matching(_), _) | (_, true) => before.map(|(_, before)| before.outline).unwrap_or_default(),
            _ => look.outline,
        };
        let source = format!("the page {}", anyy_text::ellipsis(&look.url, 200));
        self.memory.shown.truncate(SESSIONS_KEPT - 1);
        self.memory.shown.push_front((session.clone(), Look { url: look.url, outline, ..Look::default() }));
        Ok(Output::text(lines.join("\n")).outside(source))
    }
}

/// How much of the page to show.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    Whole,
    /// What differs from the last time, if it is still the same page.
    Changes,
    /// The lines that contain this text.
    Matching(&'a str),
}

fn blocked_by(dialog: &str) -> String {
    format!(
        "The page shows a {dialog}. browser_press Enter accepts it, Escape dismisses it, and browser_type with ref `dialog` answers it."
    )
}

/// The lines that went and came, or all of `now` if that is shorter.
fn changes(before: &[String], now: &[String]) -> Vec<String> {
    let deadline = std::time::Instant::now() + std::time::Duration::from_millis(200);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, before, now, Some(deadline));
    let changed =
        steps.iter().flat_map(|step| step.iter_changes(before, now)).filter_map(|change| match change.tag() {
            ChangeTag::Equal => None,
            tag => Some(format!("{tag} {}", change.value().trim_start())),
        });
    let changed: Vec<String> = changed.collect();
    match changed.len() {
        0 => vec!["The page's text did not change.".into()],
        count if count < now.len() => ["Changes:".into()].into_iter().chain(changed).collect(),
        _ => now.to_vec(),
    }
}
