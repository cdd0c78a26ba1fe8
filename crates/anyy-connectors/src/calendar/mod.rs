//! The `calendar` toolset, over CalDAV and iCalendar feeds.
//!
//! Files are read and edited as text ([`ical`]), and repeats are always expanded here ([`rule`], [`expand`]), so that
//! every server gives the same answer and an edit cannot lose what it does not understand.
//!
//! calcard does not serve here: it can only expand a series from its first day up to a count, so an old daily event
//! crowds out the week that was asked for, and it goes by a zone's name alone, ignoring the file's definition of it.

mod change;
mod dav;
mod edit;
mod expand;
mod fields;
mod ical;
mod list;
mod render;
mod rule;
mod sources;
#[cfg(test)]
mod tests;
mod time;
mod zones;

use anyhow::{Result, ensure};
use anyy_config::CalendarConfig;
use anyy_runtime::{Builder, Call, Session, Settings};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::sources::Calendars;
use crate::Local;

pub(crate) fn install(builder: &mut Builder) {
    builder.tool(list::CalendarList).tool(change::CalendarDraft);
    builder.tool(change::CalendarCreate).tool(change::CalendarUpdate).tool(change::CalendarCancel);
}

/// Reads the coming week from every calendar in `config`, and says what is there.
pub async fn check(config: &CalendarConfig, home: TimeZone, local: &Local) -> Result<String> {
    let mut calendars = Calendars::open(config, home, local).await;
    let now = Timestamp::now();
    let entries = calendars.entries(&(now..now + time::DAY * 7)).await;
    ensure!(calendars.any_read(), "{}", calendars.trouble().unwrap_or_else(|| "the account has no calendar".into()));
    config.default.as_deref().map(|name| calendars.named(name)).transpose()?;
    let trouble = calendars.trouble().map(|trouble| format!("\nNot read: {trouble}")).unwrap_or_default();
    Ok(format!("{}: {} in the next 7 days.{trouble}", calendars.names(), anyy_text::counted(entries.len(), "event")))
}

async fn open(call: &Call) -> Calendars {
    let config = &call.settings.config;
    Calendars::open(&config.calendar, config.time_zone(), &Local::of(call)).await
}

fn unavailable(settings: &Settings, session: &Session) -> Option<String> {
    let config = &settings.config.calendar;
    crate::private(session, !config.accounts.is_empty() || !config.feeds.is_empty(), "run `anyy calendar setup`")
}

/// Feeds cannot be written to.
fn unchangeable(settings: &Settings, session: &Session) -> Option<String> {
    let has_account = !settings.config.calendar.accounts.is_empty();
    crate::private(session, has_account, "add a CalDAV account with `anyy calendar setup`")
}
