//! Events in words, in the user's zone.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::edit::Edited;
use super::expand::{self, length_of, start_of};
use super::fields::address_of;
use super::ical::{Component, Property};
use super::time::{DAY, Form, Length};
use super::zones::Zones;

/// How many coming dates of a series a plan shows.
const COMING: usize = 4;

/// `Tue 2027-01-05 09:00-10:00`, or `Tue 2027-01-05 all day`.
pub fn when(time: &Range<Timestamp>, all_day: bool, zone: &TimeZone) -> String {
    let [start, end] = [time.start, time.end].map(|instant| zone.to_datetime(instant));
    let day = |at: jiff::civil::DateTime| at.strftime("%a %Y-%m-%d").to_string();
    let clock = |at: jiff::civil::DateTime| at.strftime("%H:%M").to_string();
    let last_day = end.saturating_sub(DAY);
    match all_day {
        true if last_day.date() <= start.date() => format!("{} all day", day(start)),
        true => format!("{} to {} all day", day(start), day(last_day)),
        false if start.date() == end.date() => format!("{} {}-{}", day(start), clock(start), clock(end)),
        false => format!("{} {} to {} {}", day(start), clock(start), day(end), clock(end)),
    }
}

pub fn title(event: &Component) -> String {
    let title = anyy_text::one_line(&event.text("SUMMARY"), 200);
    if title.is_empty() { "(no title)".into() } else { title }
}

/// What an event says beyond its title, time and place.
pub fn details(event: &Component) -> [(&'static str, String); 4] {
    let person = |person: &Property| match person.param("PARTSTAT").filter(|reply| *reply != "NEEDS-ACTION") {
        Some(reply) => format!("{} ({})", address_of(person), reply.to_lowercase()),
        None => address_of(person).to_owned(),
    };
    let reminder = |trigger: &Property| match Length::parse(&trigger.value).map(|offset| offset.total().as_mins()) {
        Ok(minutes @ ..=0) => format!("{} min before", -minutes),
        Ok(minutes) => format!("{minutes} min after"),
        Err(_) => trigger.value.clone(),
    };
    let triggers = event.children.iter().filter_map(|alarm| alarm.get("TRIGGER"));
    [
        ("Repeats", event.text("RRULE")),
        ("Attendees", event.all("ATTENDEE").map(person).collect::<Vec<_>>().join(", ")),
        ("Reminders", triggers.map(reminder).collect::<Vec<_>>().join(", ")),
        ("Description", event.text("DESCRIPTION").trim().to_owned()),
    ]
}

/// Every field of the event after an edit, with the old value of each one that changes.
pub fn changes(edited: &Edited, home: &TimeZone, now: Timestamp) -> Result<Vec<(String, String)>> {
    let zones = Zones::new(&edited.calendar, home);
    let after = fields(&edited.after, &zones)?;
    let before = if edited.before.properties.is_empty() { after.clone() } else { fields(&edited.before, &zones)? };
    let shown = |value: &str| if value.is_empty() { "(none)".to_owned() } else { value.to_owned() };
    let mut lines = Vec::new();
    for ((label, old), (_, new)) in before.iter().zip(&after) {
        if old != new {
            lines.push((*label, format!("{} → {}", shown(old), shown(new))));
        } else if !new.is_empty() {
            lines.push((*label, new.clone()));
        }
    }
    if edited.after.get("RRULE").is_some() {
        let from = zones.instant(&start_of(&edited.after)?)?.max(now);
        let (mut coming, problems) =
            expand::occurrences(&edited.calendar, &zones, &(from..from.saturating_add(DAY * 366 * 2)?));
        anyhow::ensure!(problems.is_empty(), problems.join("; "));
        coming.sort_by_key(|occurrence| occurrence.time.start);
        let coming = coming.iter().take(COMING).map(|next| when(&next.time, next.start.is_date(), home));
        lines.push(("Next", shown(&coming.collect::<Vec<_>>().join(", "))));
    }
    if edited.dropped > 0 {
        lines.push(("Lost", format!("the separate changes to {}", anyy_text::counted(edited.dropped, "occurrence"))));
    }
    Ok(lines.into_iter().map(|(label, value)| (label.to_owned(), value)).collect())
}

fn fields(event: &Component, zones: &Zones) -> Result<Vec<(&'static str, String)>> {
    let start = start_of(event)?;
    let mut time = when(&expand::time_of(&start, length_of(event, zones)?, zones)?, start.is_date(), &zones.home);
    if let Form::Zoned(name) = &start.form
        && zones.home.iana_name() != Some(name)
    {
        time += &format!(" (from {} in {name})", start.local.strftime("%H:%M"));
    }
    let main = [("Title", event.text("SUMMARY")), ("When", time), ("Location", event.text("LOCATION"))];
    Ok(main.into_iter().chain(details(event)).collect())
}
