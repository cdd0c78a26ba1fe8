//! What a model may say about an event, and how each field is written into it.

use anyhow::{Context, Result, bail, ensure};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use lettre::message::Mailbox;
use schemars::JsonSchema;
use serde::Deserialize;

use super::expand::length_between;
use super::ical::{Component, Property};
use super::rule::{self, Rule};
use super::time::{DAY, Form, Length, Moment};
use super::zones::Zones;
use crate::{email, given};

/// The fields of an event. One that is absent stays as it is, and an empty one is removed.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Fields {
    pub title: Option<String>,
    /// 2027-01-05T09:00, or a date for all day
    pub start: Option<String>,
    /// For all day, the last day
    pub end: Option<String>,
    /// IANA name; default the user's
    pub timezone: Option<String>,
    pub location: Option<String>,
    pub description: Option<String>,
    /// RRULE, as FREQ=WEEKLY;BYDAY=MO
    pub repeat: Option<String>,
    /// The whole list of addresses
    pub attendees: Option<Vec<String>>,
    /// Minutes before the start
    pub reminders: Option<Vec<u32>>,
}

/// Reads a date, or a time that is in `zone` unless it carries an offset or a zone of its own.
pub fn read_time(text: &str, zone: &TimeZone) -> Result<Moment> {
    let read = || -> Result<Moment> {
        let pieces = Pieces::parse(text.trim())?;
        let Some(time) = pieces.time() else { return Ok(Moment::date(pieces.date())) };
        let zone = match pieces.to_numeric_offset() {
            Some(offset) => TimeZone::fixed(offset),
            None => pieces.to_time_zone()?.unwrap_or_else(|| zone.clone()),
        };
        Ok(Moment::utc(zone.to_timestamp(pieces.date().at(time.hour(), time.minute(), time.second(), 0))?))
    };
    read().ok().with_context(|| format!("`{text}` is not a date such as 2027-01-05 or a time such as 2027-01-05T09:00"))
}

/// The mail address of an `ATTENDEE` or `ORGANIZER`.
pub fn address_of(person: &Property) -> &str {
    let uri = person.value.trim();
    let mailto = uri.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("mailto"));
    mailto.map(|(_, address)| address).or(person.param("EMAIL")).unwrap_or(uri)
}

impl Fields {
    /// The properties that hold free text, with what to put in them.
    pub fn texts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let texts = [("SUMMARY", &self.title), ("LOCATION", &self.location), ("DESCRIPTION", &self.description)];
        texts.into_iter().filter_map(|(name, text)| Some((name, text.as_deref()?.trim())))
    }

    /// The start and length that these fields give an event, which has the `old` ones unless it is new.
    pub fn timing(&self, old: Option<(&Moment, Length)>, zones: &Zones) -> Result<(Moment, Length)> {
        let named = given(&self.timezone).map(|name| {
            TimeZone::get(name).ok().with_context(|| format!("`{name}` is not a time zone such as Europe/Berlin"))
        });
        let named = named.transpose()?;
        ensure!(named.is_none() || given(&self.start).is_some(), "`timezone` needs `start` with it");
        let zone = named.as_ref().unwrap_or(&zones.home);
        let form = match old.map(|(start, _)| &start.form).filter(|_| named.is_none()) {
            // A series kept in UTC would slip by an hour on the user's clock when summer time begins.
            Some(Form::Utc) if given(&self.repeat).is_some() => None,
            Some(Form::Date) | None => None,
            Some(form) => Some(form.clone()),
        };
        let name = zone.iana_name().filter(|name| !name.ends_with("UTC"));
        let form = form.unwrap_or_else(|| name.map_or(Form::Utc, |name| Form::Zoned(name.into())));
        let in_form = |moment: Moment| match moment.is_date() {
            true => Ok(moment),
            false => zones.moment(zones.instant(&moment)?, &form),
        };
        let start = in_form(match (given(&self.start), old) {
            (Some(text), _) => read_time(text, zone)?,
            (None, Some((start, _))) => start.clone(),
            (None, None) => bail!("`start` is required"),
        })?;
        let length = match (given(&self.end), old) {
            (Some(text), _) => {
                let end = read_time(text, zone)?;
                ensure!(end.is_date() == start.is_date(), "`start` and `end` must be both dates or both times");
                let length = length_between(&start, &end, zones)?;
                ensure!(!length.total().is_negative(), "`end` is before `start`");
                if start.is_date() { Length { days: length.days + DAY, ..length } } else { length }
            }
            (None, Some((old, length))) if old.is_date() == start.is_date() => length,
            _ if start.is_date() => Length { days: DAY, ..Length::default() },
            _ => Length { exact: DAY / 24, ..Length::default() },
        };
        Ok((start, length))
    }

    /// The rule to write: nothing to keep the old one, and an empty text to stop repeating.
    pub fn rule(&self, start: &Moment, zones: &Zones) -> Result<Option<String>> {
        let Some(text) = self.repeat.as_ref().map(|text| text.trim().to_ascii_uppercase()) else { return Ok(None) };
        let text = match text.trim_start_matches("RRULE:") {
            "" | "NONE" => return Ok(Some(String::new())),
            word @ ("DAILY" | "WEEKLY" | "MONTHLY" | "YEARLY") => format!("FREQ={word}"),
            text => text.to_owned(),
        };
        ensure!(!text.contains(char::is_control), "`repeat` takes one rule on one line");
        ensure!(rule::part(&text, "COUNT") != Some("-1"), "leave COUNT out of a `repeat` that has no end");
        let until = Rule::parse(&text)?.until;
        ensure!(until.is_none() || rule::part(&text, "COUNT").is_none(), "`repeat` takes COUNT or UNTIL, not both");
        let until = until.map(|until| until_for(&until, start, zones)).transpose()?;
        Ok(Some(rule::with_part(&text, "UNTIL", &until.map(|until| until.value()).unwrap_or_default())))
    }

    /// Writes the attendees and reminders. People who stay keep their replies and roles.
    pub fn write_people_and_reminders(&self, event: &mut Component, organizer: Option<&str>) -> Result<()> {
        if let Some(attendees) = &self.attendees {
            let wanted: Vec<Mailbox> = attendees.iter().map(|text| email::mailbox(text)).collect::<Result<_>>()?;
            let is =
                |person: &Property, wanted: &Mailbox| address_of(person).eq_ignore_ascii_case(wanted.email.as_ref());
            event.properties.retain(|old| old.name != "ATTENDEE" || wanted.iter().any(|wanted| is(old, wanted)));
            for person in &wanted {
                if !event.all("ATTENDEE").any(|old| is(old, person)) {
                    let mut line = Property::new("ATTENDEE", format!("mailto:{}", person.email));
                    if let Some(name) = &person.name {
                        line = line.with("CN", name);
                    }
                    event.properties.push(line.with("PARTSTAT", "NEEDS-ACTION").with("RSVP", "TRUE"));
                }
            }
            if let Some(organizer) = organizer.filter(|_| !wanted.is_empty() && event.get("ORGANIZER").is_none()) {
                event.set(Property::new("ORGANIZER", format!("mailto:{organizer}")));
            }
        }
        if let Some(reminders) = &self.reminders {
            event.children.retain(|child| child.name != "VALARM");
            event.children.extend(reminders.iter().map(|minutes| {
                let trigger = Property::new("TRIGGER", format!("-PT{minutes}M"));
                let look = [Property::new("ACTION", "DISPLAY"), Property::new("DESCRIPTION", "Reminder")];
                Component::new("VALARM", [look.as_slice(), &[trigger]].concat())
            }));
        }
        Ok(())
    }
}

/// A rule's end as RFC 5545 wants it: a date for a date, floating for floating, and otherwise UTC.
pub fn until_for(until: &Moment, start: &Moment, zones: &Zones) -> Result<Moment> {
    if start.is_date() {
        return Ok(Moment::date(until.local.date()));
    }
    let last =
        if until.is_date() { start.at(until.local.date().at(23, 59, 59, 0)) } else { zones.align(until, start)? };
    Ok(if start.form == Form::Floating { last } else { Moment::utc(zones.instant(&last)?) })
}
