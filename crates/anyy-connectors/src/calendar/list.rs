//! `calendar_list`.

use std::ops::Range;

use anyhow::{Result, ensure};
use anyy_runtime::{Call, Governance, Output, Plan, Session, Settings, Spec, Tool};
use async_trait::async_trait;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields::read_time;
use super::ical::Component;
use super::render;
use super::sources::Entry;
use super::time::{DAY, Moment};
use super::zones::Zones;
use crate::{bad_argument, given};

const DEFAULT_DAYS: i32 = 7;
const MAX_YEARS: i32 = 10;
/// Kept free of events, for the lines that follow them.
const FOOTER_CHARS: usize = 100;

pub struct CalendarList;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Date or time; default today
    from: Option<String>,
    /// Last date, or a time; default a week
    to: Option<String>,
    /// Words in any field
    query: Option<String>,
    calendar: Option<String>,
    /// Add attendees, reminders, descriptions
    #[serde(default)]
    details: bool,
}

#[async_trait]
impl Tool for CalendarList {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "List events in the user's time zone, with repeats expanded.";
        Spec::new("calendar_list", "calendar", description, Governance::READ.timeout_ms(120_000))
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        super::unavailable(settings, session)
    }

    async fn run(&self, call: &Call, args: Args, _: Plan) -> Result<Output> {
        let home = call.settings.config.time_zone();
        let window = args.window(call.runtime.now(), &home).map_err(bad_argument)?;
        let mut calendars = super::open(call).await;
        let names = calendars.names();
        if let Some(name) = given(&args.calendar) {
            calendars.all = vec![calendars.named(name)?];
        }
        let mut entries = calendars.entries(&window).await;
        let query = given(&args.query).unwrap_or_default().to_lowercase();
        entries.retain(|entry| mentions(entry.event(), &query));

        let trouble = calendars.trouble();
        if !calendars.any_read() {
            return Ok(Output::error(trouble.unwrap_or_else(|| "the account has no calendar".into())));
        }
        let (count, span) = (anyy_text::counted(entries.len(), "event"), render::when(&window, false, &home));
        let mut text = format!("{count}, {span} {}. Calendars: {names}", home.iana_name().unwrap_or("local time"));
        text.extend(trouble.map(|trouble| format!("\nNot read: {trouble}")));
        let mut room = call.visible_chars().saturating_sub(text.chars().count() + FOOTER_CHARS);
        for (shown, entry) in entries.iter().enumerate() {
            let line = line(entry, &home, calendars.all.len() > 1, args.details);
            let Some(left) = room.checked_sub(line.chars().count() + 1).or((shown == 0).then_some(0)) else {
                let from = home.to_datetime(entry.occurrence.time.start);
                text += &format!("\n{} more: list again from {from}", entries.len() - shown);
                break;
            };
            room = left;
            text.extend(["\n", &line]);
        }
        Ok(Output::text(text).outside("a calendar"))
    }
}

impl Args {
    fn window(&self, now: Timestamp, home: &TimeZone) -> Result<Range<Timestamp>> {
        let no_zones = Component::default();
        let zones = Zones::new(&no_zones, home);
        let read = |text| given(text).map(|text| read_time(text, home)).transpose();
        let from = read(&self.from)?.unwrap_or_else(|| Moment::date(home.to_datetime(now).date()));
        let to = match read(&self.to)? {
            Some(last) if last.is_date() => last.shifted(DAY),
            Some(end) => end,
            None => from.shifted(DAY * DEFAULT_DAYS),
        };
        let window = zones.instant(&from)?..zones.instant(&to)?;
        ensure!(window.start < window.end, "`to` is before `from`");
        ensure!(
            window.end.duration_since(window.start) <= DAY * 366 * MAX_YEARS,
            "list at most {MAX_YEARS} years at once"
        );
        Ok(window)
    }
}

fn mentions(event: &Component, query: &str) -> bool {
    let fields =
        ["SUMMARY", "LOCATION", "DESCRIPTION", "ORGANIZER", "ATTENDEE"].into_iter().flat_map(|name| event.all(name));
    query.is_empty() || {
        let text: String =
            fields.map(|field| format!("{} {} ", field.text(), field.param("CN").unwrap_or_default())).collect();
        let text = text.to_lowercase();
        query.split_whitespace().all(|word| text.contains(word))
    }
}

fn line(entry: &Entry, home: &TimeZone, name_calendar: bool, details: bool) -> String {
    let (event, occurrence) = (entry.event(), &entry.occurrence);
    let mut cells = vec![render::when(&occurrence.time, occurrence.start.is_date(), home), render::title(event)];
    let location = anyy_text::one_line(&event.text("LOCATION"), 120);
    cells.extend((!location.is_empty()).then(|| format!("at {location}")));
    cells.extend(occurrence.slot.is_some().then(|| "repeats".into()));
    cells.extend(event.is("STATUS", "TENTATIVE").then(|| "tentative".into()));
    cells.extend(name_calendar.then(|| entry.calendar.name.clone()));
    cells.extend(entry.id(home).map(|id| format!("id {id}")));
    let mut line = cells.join(" | ");
    for (label, value) in render::details(event).iter().filter(|(_, value)| details && !value.is_empty()) {
        line += &format!("\n  {label}: {}", anyy_text::one_line(value, 4000));
    }
    line
}
