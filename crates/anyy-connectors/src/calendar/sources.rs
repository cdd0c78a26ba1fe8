//! All of the user's calendars as one: CalDAV accounts and feeds, asked side by side.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use anyy_config::{CalendarAccount, CalendarConfig, CalendarFeed};
use anyy_runtime::{blocking, invalid};
use futures_util::future::join_all;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use url::Url;

use super::dav::{self, Collection, Dav};
use super::expand::{self, Occurrence};
use super::ical::Component;
use super::time::DAY;
use super::zones::Zones;
use crate::{Local, api};

/// The calendars that could be reached, and a line for each thing that could not be read.
pub struct Calendars {
    pub all: Vec<Arc<Calendar>>,
    pub home: TimeZone,
    problems: Vec<String>,
    any_read: bool,
}

pub struct Calendar {
    pub name: String,
    source: Source,
}

enum Source {
    Server { account: String, dav: Arc<Dav>, collection: Collection },
    Feed(Url),
}

/// A parsed file, and the version of it on the server.
pub struct File {
    pub url: Url,
    pub etag: Option<String>,
    pub content: Component,
}

/// An occurrence, and where it comes from.
pub struct Entry {
    pub calendar: Arc<Calendar>,
    pub file: Arc<File>,
    pub occurrence: Occurrence,
}

pub async fn connect(account: &CalendarAccount, local: &Local) -> Result<Dav> {
    let credential = local.credential(account.password_env.as_deref(), account.token_command.as_deref()).await?;
    Ok(Dav::new(account.url.clone(), account.username.clone(), credential))
}

impl Calendars {
    pub async fn open(config: &CalendarConfig, home: TimeZone, local: &Local) -> Self {
        let mut calendars = Self { all: Vec::new(), home, problems: Vec::new(), any_read: false };
        let list = async |account| {
            let dav = connect(account, local).await?;
            anyhow::Ok((dav.collections().await?, Arc::new(dav)))
        };
        for (account, listed) in config.accounts.keys().zip(join_all(config.accounts.values().map(list)).await) {
            let Some((collections, dav)) = calendars.noting(account, listed) else { continue };
            for collection in collections {
                let prefix = if config.accounts.len() > 1 { format!("{account}/") } else { String::new() };
                let name = prefix + &collection.name;
                calendars.add(name, Source::Server { account: account.clone(), dav: dav.clone(), collection });
            }
        }
        for (name, feed) in &config.feeds {
            if let Some(url) = calendars.noting(name, feed_url(feed, local)) {
                calendars.add(name.clone(), Source::Feed(url));
            }
        }
        calendars
    }

    fn add(&mut self, name: String, source: Source) {
        let names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name} ({number})")));
        let unused = names.into_iter().find(|name| self.all.iter().all(|other| other.name != *name));
        self.all.push(Arc::new(Calendar { name: unused.unwrap_or_default(), source }));
    }

    fn noting<T>(&mut self, name: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(format!("{name}: {error:#}"))).ok()
    }

    /// The names of all calendars, for a message.
    pub fn names(&self) -> String {
        let mark = |calendar: &Calendar| if calendar.writable().is_some() { "" } else { " (read-only)" };
        self.all.iter().map(|calendar| format!("{}{}", calendar.name, mark(calendar))).collect::<Vec<_>>().join(", ")
    }

    /// The calendar with this name, with or without its account's name in front.
    pub fn named(&self, wanted: &str) -> Result<Arc<Calendar>> {
        let (lower, ending) = (wanted.to_lowercase(), format!("/{}", wanted.to_lowercase()));
        let exact = self.all.iter().find(|calendar| calendar.name.to_lowercase() == lower);
        let found = exact.or_else(|| self.all.iter().find(|calendar| calendar.name.to_lowercase().ends_with(&ending)));
        found
            .cloned()
            .ok_or_else(|| self.missing(format!("there is no calendar `{wanted}`; there are: {}", self.names())))
    }

    /// The error for something that was not found, which may be because a server could not be read.
    pub fn missing(&self, message: String) -> anyhow::Error {
        match self.trouble() {
            None => invalid(message),
            Some(trouble) => anyhow::anyhow!("{message}\nNot read: {trouble}"),
        }
    }

    /// What could not be read, so that an empty day is not taken for a free one.
    pub fn trouble(&self) -> Option<String> {
        (!self.problems.is_empty()).then(|| anyy_text::one_line(&self.problems.join("; "), 1500))
    }

    /// Whether any calendar has answered [`Self::entries`].
    pub fn any_read(&self) -> bool {
        self.any_read
    }

    /// What takes place in `window`, in order.
    pub async fn entries(&mut self, window: &Range<Timestamp>) -> Vec<Entry> {
        let all = self.all.clone();
        let results = join_all(all.iter().map(|calendar| calendar.entries(window, &self.home))).await;
        let mut entries = Vec::new();
        for (calendar, result) in all.iter().zip(results) {
            self.any_read |= result.is_ok();
            let (found, problems) = self.noting(&calendar.name, result).unwrap_or_default();
            self.problems.extend(problems.iter().map(|problem| format!("{}: {problem}", calendar.name)));
            entries.extend(found);
        }
        entries.sort_by_key(|entry| (entry.occurrence.time.start, !entry.occurrence.start.is_date()));
        entries
    }

    /// The occurrence with this id, as it now stands on the server.
    pub async fn find(&mut self, id: &str) -> Result<Entry> {
        let day = id.trim().rsplit_once('-').and_then(|(_, day)| day.parse::<Date>().ok());
        let day = day.ok_or_else(|| invalid(format!("`{id}` is not an id from calendar_list")))?;
        let start = self.home.to_timestamp(day.into())?;
        let entries = self.entries(&(start..start.saturating_add(DAY * 2)?)).await;
        let found = entries.into_iter().find(|entry| entry.id(&self.home).is_some_and(|own| own == id.trim()));
        found.ok_or_else(|| self.missing(format!("the event {id} was moved or removed: list the calendar again")))
    }
}

impl Calendar {
    /// The account's name and the calendar's place on the server, if it can be changed.
    pub fn writable(&self) -> Option<(&str, &Collection)> {
        match &self.source {
            Source::Server { account, collection, .. } if collection.writable => Some((account, collection)),
            _ => None,
        }
    }

    async fn entries(
        self: &Arc<Self>,
        window: &Range<Timestamp>,
        home: &TimeZone,
    ) -> Result<(Vec<Entry>, Vec<String>)> {
        let (files, is_feed) = match &self.source {
            Source::Server { dav, collection, .. } => {
                // Servers place all-day and floating events in a zone of their own choosing.
                let wide = window.start.saturating_sub(DAY * 2)?..window.end.saturating_add(DAY * 2)?;
                let resources = dav.resources(&collection.url, &wide).await?;
                (resources.into_iter().map(|file| (file.url, file.etag, file.data.into_bytes())).collect(), false)
            }
            Source::Feed(url) => {
                let request = anyy_net::client().get(url.clone()).timeout(dav::TIMEOUT);
                (vec![(url.clone(), None, api::download(request, "the feed", dav::MAX_BYTES).await?)], true)
            }
        };
        let (calendar, window, home) = (self.clone(), window.clone(), home.clone());
        blocking(move || {
            let (mut entries, mut problems) = (Vec::new(), Vec::new());
            for (url, etag, bytes) in files {
                let file = match Component::parse(&bytes) {
                    Ok(content) => Arc::new(File { url, etag, content }),
                    Err(error) if is_feed => return Err(error),
                    Err(error) => {
                        problems.push(format!("{}: {error}", url.path()));
                        continue;
                    }
                };
                let (found, unread) = expand::occurrences(&file.content, &Zones::new(&file.content, &home), &window);
                let entry = |occurrence| Entry { calendar: calendar.clone(), file: file.clone(), occurrence };
                entries.extend(found.into_iter().map(entry));
                problems.extend(unread);
            }
            Ok((entries, problems))
        })
        .await
    }
}

impl Entry {
    pub fn event(&self) -> &Component {
        &self.file.content.children[self.occurrence.event]
    }

    /// A short name for an occurrence that can be changed. Its date tells where to look, so nothing is remembered.
    pub fn id(&self, home: &TimeZone) -> Option<String> {
        let slot = self.occurrence.slot.as_ref().map(|slot| slot.value()).unwrap_or_default();
        let hash =
            blake3::hash(format!("{} {} {slot}", self.calendar.writable()?.1.url, self.event().text("UID")).as_bytes());
        Some(format!("{:.8}-{}", hash.to_hex(), home.to_datetime(self.occurrence.time.start).strftime("%Y%m%d")))
    }
}

fn feed_url(feed: &CalendarFeed, local: &Local) -> Result<Url> {
    let text = match (&feed.url, &feed.url_env) {
        (Some(url), _) => url.as_str(),
        (None, name) => local.secrets.require(name.as_deref().unwrap_or_default())?,
    };
    let rest = text.strip_prefix("webcal://").or_else(|| text.strip_prefix("webcals://"));
    let url = Url::parse(&rest.map_or_else(|| text.to_owned(), |rest| format!("https://{rest}"))).ok();
    url.filter(|url| url.scheme().starts_with("http"))
        .context("the feed's address must start with https:// or webcal://")
}
