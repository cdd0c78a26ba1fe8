//! Turning an event's clock readings into instants, and describing a zone for other calendar programs.

use std::cell::OnceCell;
use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::civil::{DateTime, date};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::ical::{Component, Property};
use super::rule::{Rule, weekday_name};
use super::time::{DAY, Form, Moment};

/// Windows names that feeds use without defining them, for the zones where most people live.
const WINDOWS_NAMES: &str = "Pacific=America/Los_Angeles,Mountain=America/Denver,Central=America/Chicago,\
    Eastern=America/New_York,Alaskan=America/Anchorage,Hawaiian=Pacific/Honolulu,Atlantic=America/Halifax,\
    E. South America=America/Sao_Paulo,GMT=Europe/London,W. Europe=Europe/Berlin,Romance=Europe/Paris,\
    Central Europe=Europe/Budapest,Central European=Europe/Warsaw,FLE=Europe/Helsinki,GTB=Europe/Bucharest,\
    Russian=Europe/Moscow,Israel=Asia/Jerusalem,South Africa=Africa/Johannesburg,Arabian=Asia/Dubai,\
    India=Asia/Kolkata,SE Asia=Asia/Bangkok,China=Asia/Shanghai,Singapore=Asia/Singapore,Taipei=Asia/Taipei,\
    Tokyo=Asia/Tokyo,Korea=Asia/Seoul,AUS Eastern=Australia/Sydney,New Zealand=Pacific/Auckland";

/// The zones of one calendar file.
pub struct Zones<'a> {
    /// The user's zone, in which dates are read.
    pub home: TimeZone,
    /// For times that name no zone: the one that the whole file names, or else the user's.
    floating: Zone,
    defined: HashMap<String, (&'a Component, OnceCell<Option<Zone>>)>,
}

#[derive(Clone)]
enum Zone {
    Known(TimeZone),
    /// From a `VTIMEZONE`: in order, and never empty.
    Changes(std::rc::Rc<[Change]>),
}

struct Change {
    /// The clock reading at the change, in the offset before it.
    at: DateTime,
    before: Offset,
    after: Offset,
}

impl<'a> Zones<'a> {
    pub fn new(calendar: &'a Component, home: &TimeZone) -> Self {
        let definitions = calendar.children.iter().filter(|child| child.name == "VTIMEZONE");
        let defined = definitions.map(|zone| (zone.text("TZID").trim().to_owned(), (zone, OnceCell::new())));
        let floating = known(calendar.text("X-WR-TIMEZONE").trim()).unwrap_or_else(|| Zone::Known(home.clone()));
        Self { home: home.clone(), floating, defined: defined.collect() }
    }

    pub fn instant(&self, moment: &Moment) -> Result<Timestamp> {
        // A reading that is skipped or repeated takes the offset from before the change (RFC 5545, section 3.3.5).
        let offset = match self.zone(&moment.form)? {
            Zone::Known(zone) => return Ok(zone.to_timestamp(moment.local).unwrap_or(Timestamp::MAX)),
            Zone::Changes(changes) => offset_after(&changes, |change| {
                let gap = change.after.duration_since(change.before).max(SignedDuration::ZERO);
                change.at.saturating_add(gap) <= moment.local
            }),
        };
        Ok(offset.to_timestamp(moment.local).unwrap_or(Timestamp::MAX))
    }

    /// What the clock of `form` reads at an instant.
    pub fn moment(&self, instant: Timestamp, form: &Form) -> Result<Moment> {
        let local = match self.zone(form)? {
            Zone::Known(zone) => zone.to_datetime(instant),
            Zone::Changes(changes) => {
                offset_after(&changes, |change| change.at <= change.before.to_datetime(instant)).to_datetime(instant)
            }
        };
        Ok(Moment { local: if *form == Form::Date { local.start_of_day() } else { local }, form: form.clone() })
    }

    /// Rewrites an exception in the form of its series' start. Programs disagree on which form to write it in.
    pub fn align(&self, moment: &Moment, start: &Moment) -> Result<Moment> {
        Ok(match (&moment.form, &start.form) {
            (own, other) if own == other => moment.clone(),
            // The author's midnight, written in UTC, is within half a day of the date that it stands for.
            (Form::Utc, Form::Date) => Moment::date(moment.shifted(DAY / 2).local.date()),
            (_, Form::Date) => Moment::date(moment.local.date()),
            (Form::Date, _) => start.at(moment.local.date().to_datetime(start.local.time())),
            (Form::Floating, _) => start.at(moment.local),
            _ => self.moment(self.instant(moment)?, &start.form)?,
        })
    }

    fn zone(&self, form: &Form) -> Result<Zone> {
        let name = match form {
            Form::Date => return Ok(Zone::Known(self.home.clone())),
            Form::Floating => return Ok(self.floating.clone()),
            Form::Utc => return Ok(Zone::Known(TimeZone::UTC)),
            Form::Zoned(name) => name.trim(),
        };
        // The system's database goes first: a file's own definition is often only the rule of the year it was written.
        let zone = match self.defined.get(name) {
            Some((definition, zone)) => zone.get_or_init(|| known(name).or_else(|| defined(definition))).clone(),
            None => known(name),
        };
        zone.or_else(|| windows(name)).with_context(|| format!("the time zone `{name}` is neither known nor defined"))
    }
}

fn offset_after(changes: &[Change], has_passed: impl Fn(&Change) -> bool) -> Offset {
    match changes.partition_point(has_passed) {
        0 => changes[0].before,
        passed => changes[passed - 1].after,
    }
}

/// Finds an IANA name, also behind a vendor's prefix as in `/mozilla.org/20050126_1/Europe/Berlin`.
fn known(name: &str) -> Option<Zone> {
    let mut endings = std::iter::successors(Some(name), |name| name.split_once('/').map(|(_, rest)| rest));
    endings.find_map(|name| TimeZone::get(name).ok()).map(Zone::Known)
}

fn windows(name: &str) -> Option<Zone> {
    let name = name.strip_suffix(" Standard Time")?;
    known(WINDOWS_NAMES.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?)
}

fn defined(definition: &Component) -> Option<Zone> {
    let mut changes = Vec::new();
    for observance in &definition.children {
        let offset = |name| jiff::fmt::strtime::parse("%z", observance.get(name)?.value.trim()).ok()?.offset();
        let (before, after) = (offset("TZOFFSETFROM")?, offset("TZOFFSETTO")?);
        let start = Moment::of(observance.get("DTSTART")?).ok()?.local;
        let mut onsets = vec![start];
        for value in observance.all("RDATE").flat_map(|dates| dates.value.split(',')) {
            onsets.push(Moment::parse(value, None).ok()?.local);
        }
        if let Some(rule) = observance.get("RRULE") {
            let rule = Rule::parse(&rule.value).ok()?;
            let until = rule.until.as_ref().map_or(DateTime::MAX, |until| until.shifted(DAY).local);
            onsets.extend(rule.between(start, date(1970, 1, 1).into()..=until.min(date(2100, 1, 1).into())).ok()?);
        }
        changes.extend(onsets.into_iter().map(|at| Change { at, before, after }));
    }
    changes.sort_by_key(|change| change.at);
    (!changes.is_empty()).then(|| Zone::Changes(changes.into()))
}

/// A `VTIMEZONE` for `zone` that holds from a year before `from` on.
pub fn definition(name: &str, zone: &TimeZone, from: DateTime) -> Result<Component> {
    const YEARS: i32 = 30;
    let begin = zone.to_timestamp(from.saturating_sub(DAY * 366))?;
    let end = begin.saturating_add(DAY * 366 * YEARS)?;
    let mut before = zone.to_offset(begin);
    let first = zone.to_offset_info(begin).dst().is_dst();
    let mut observances = vec![((first, before, before), vec![before.to_datetime(begin).start_of_day()])];
    for change in zone.following(begin).take_while(|change| change.timestamp() < end) {
        let kind = (change.dst().is_dst(), before, change.offset());
        let onset = before.to_datetime(change.timestamp());
        match observances.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, onsets)) => onsets.push(onset),
            None => observances.push((kind, vec![onset])),
        }
        before = change.offset();
    }
    let offset = |offset: Offset| {
        let minutes = offset.seconds().abs() / 60;
        format!("{}{:02}{:02}", if offset.is_negative() { '-' } else { '+' }, minutes / 60, minutes % 60)
    };
    let floating = |local| Moment { local, form: Form::Floating };
    let mut definition = Component::new("VTIMEZONE", vec![Property::new("TZID", name)]);
    for ((daylight, before, after), onsets) in observances {
        let mut properties = vec![
            floating(onsets[0]).property("DTSTART"),
            Property::new("TZOFFSETFROM", offset(before)),
            Property::new("TZOFFSETTO", offset(after)),
        ];
        match yearly_rule(&onsets).filter(|_| onsets.len() >= YEARS as usize) {
            Some(rule) => properties.push(Property::new("RRULE", rule)),
            None => properties.extend(onsets.iter().skip(1).map(|onset| floating(*onset).property("RDATE"))),
        }
        definition.children.push(Component::new(if daylight { "DAYLIGHT" } else { "STANDARD" }, properties));
    }
    Ok(definition)
}

/// The rule of the form "last Sunday in March" that gives exactly these onsets, if there is one.
fn yearly_rule(onsets: &[DateTime]) -> Option<String> {
    let (first, last) = (*onsets.first()?, *onsets.last()?);
    let text = |nth| format!("FREQ=YEARLY;BYMONTH={};BYDAY={nth}{}", first.month(), weekday_name(first.weekday()));
    let gives = |text: &String| Rule::parse(text).and_then(|rule| rule.between(first, first..=last)).ok();
    [-1, (first.day() + 6) / 7].map(text).into_iter().find(|text| gives(text).is_some_and(|given| given == onsets))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written under a name that the database lacks, a definition is all that the reader has to go by.
    #[test]
    fn a_written_definition_reads_back_as_the_zone_itself() {
        let mut rng = fastrand::Rng::with_seed(3);
        let form = Form::Zoned("Custom".into());
        for name in ["Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata"] {
            let zone = TimeZone::get(name).unwrap();
            let from = date(2027, 1, 1).at(0, 0, 0, 0);
            let mut calendar = Component::new("VCALENDAR", Vec::new());
            calendar.children.push(definition("Custom", &zone, from).unwrap());
            let calendar = Component::parse(calendar.write().as_bytes()).unwrap();
            let zones = Zones::new(&calendar, &TimeZone::UTC);
            let begin = zone.to_timestamp(from).unwrap();
            let changes = zone.following(begin).take(20).map(|change| zone.to_datetime(change.timestamp()));
            for around in changes.chain([from]) {
                for _ in 0..20 {
                    let local = around + SignedDuration::from_mins(15 * rng.i64(-8..8));
                    let instant = zones.instant(&Moment { local, form: form.clone() }).unwrap();
                    assert_eq!(instant, zone.to_timestamp(local).unwrap(), "{local} in {name}");
                    assert_eq!(zones.moment(instant, &form).unwrap().local, zone.to_datetime(instant));
                }
            }
        }
    }

    #[test]
    fn every_windows_name_is_in_the_database() {
        for (name, _) in WINDOWS_NAMES.split(',').filter_map(|pair| pair.split_once('=')) {
            assert!(windows(&format!("{name} Standard Time")).is_some(), "{name}");
        }
    }
}
