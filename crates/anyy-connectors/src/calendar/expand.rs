//! The occurrences of a calendar's events in a span of time, with repeats and exceptions applied.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use super::ical::Component;
use super::rule::Rule;
use super::time::{DAY, Form, Length, Moment};
use super::zones::Zones;

/// The properties that make an event a series.
pub const SERIES_PROPERTIES: [&str; 4] = ["RRULE", "RDATE", "EXDATE", "EXRULE"];

/// One time that an event takes place.
#[derive(Clone, Debug)]
pub struct Occurrence {
    /// The child of the calendar that describes it.
    pub event: usize,
    /// The child that holds its series' rule, if there is one.
    pub series: Option<usize>,
    /// Where the series would have put it, if it belongs to one.
    pub slot: Option<Moment>,
    pub start: Moment,
    pub length: Length,
    pub time: Range<Timestamp>,
}

/// An event that stands in for one occurrence of its series.
struct Exception {
    occurrence: Occurrence,
    /// How far it moves every later occurrence, if it applies to those too.
    onward: Option<SignedDuration>,
}

/// The occurrences that overlap `window`, and a line for each event that could not be read.
pub fn occurrences(calendar: &Component, zones: &Zones, window: &Range<Timestamp>) -> (Vec<Occurrence>, Vec<String>) {
    let mut families: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, event) in calendar.children.iter().enumerate().filter(|(_, child)| child.name == "VEVENT") {
        let uid = event.get("UID").map_or_else(|| format!("\n{index}"), |uid| uid.value.trim().to_owned());
        families.entry(uid).or_default().push(index);
    }
    let (mut found, mut problems) = (Vec::new(), Vec::new());
    for mut family in families.into_values() {
        family.sort_by_key(|index| sequence(&calendar.children[*index]));
        match expand_family(calendar, &family, zones, window) {
            Ok(occurrences) => found.extend(occurrences),
            Err(error) => problems.push(format!("`{}`: {error:#}", calendar.children[family[0]].text("SUMMARY"))),
        }
    }
    found.retain(|found| overlaps(&found.time, window) && !calendar.children[found.event].is("STATUS", "CANCELLED"));
    (found, problems)
}

/// Whether two spans share time. An event of no length overlaps the span that it starts in.
pub fn overlaps(time: &Range<Timestamp>, window: &Range<Timestamp>) -> bool {
    time.start < window.end && (time.end > window.start || time.start >= window.start)
}

pub fn sequence(event: &Component) -> u32 {
    event.text("SEQUENCE").trim().parse().unwrap_or(0)
}

pub fn start_of(event: &Component) -> Result<Moment> {
    Moment::of(event.get("DTSTART").or_else(|| event.get("RECURRENCE-ID")).context("it has no start")?)
}

pub fn length_of(event: &Component, zones: &Zones) -> Result<Length> {
    let start = start_of(event)?;
    let length = match (event.get("DTEND"), event.get("DURATION")) {
        (Some(end), _) => length_between(&start, &Moment::of(end)?, zones)?,
        (None, Some(duration)) => Length::parse(&duration.value)?,
        (None, None) => Length::default(),
    };
    Ok(match start.is_date() {
        true => Length { days: DAY * (length.total().as_hours() / 24).max(1) as i32, ..Length::default() },
        false if length.total().is_negative() => Length::default(),
        false => length,
    })
}

pub fn length_between(start: &Moment, end: &Moment, zones: &Zones) -> Result<Length> {
    Ok(match start.is_date() {
        true => Length { days: end.local.start_of_day().duration_since(start.local), ..Length::default() },
        false => {
            let end = if end.form == Form::Floating { start.at(end.local) } else { end.clone() };
            Length { exact: zones.instant(&end)?.duration_since(zones.instant(start)?), ..Length::default() }
        }
    })
}

pub fn time_of(start: &Moment, length: Length, zones: &Zones) -> Result<Range<Timestamp>> {
    Ok(zones.instant(start)?..zones.instant(&start.shifted(length.days))?.saturating_add(length.exact)?)
}

/// The moments in every property of this name, each with its own length if it is a period.
pub fn listed(event: &Component, name: &str, zones: &Zones) -> Result<Vec<(Moment, Option<Length>)>> {
    let mut moments = Vec::new();
    for property in event.all(name) {
        for item in property.value.split(',').filter(|item| !item.trim().is_empty()) {
            let (start, end) = item.split_once('/').map_or((item, None), |(start, end)| (start, Some(end)));
            let start = Moment::parse(start, property.param("TZID"))?;
            let length = end.map(|end| match Moment::parse(end, property.param("TZID")) {
                Ok(end) => length_between(&start, &end, zones),
                Err(_) => Length::parse(end),
            });
            moments.push((start, length.transpose()?));
        }
    }
    Ok(moments)
}

/// Expands the events that share a UID, given with the newest revisions last.
fn expand_family(
    calendar: &Component,
    family: &[usize],
    zones: &Zones,
    window: &Range<Timestamp>,
) -> Result<Vec<Occurrence>> {
    let event = |index: usize| &calendar.children[index];
    let single = |index: usize| -> Result<Occurrence> {
        let (start, length) = (start_of(event(index))?, length_of(event(index), zones)?);
        Ok(Occurrence { event: index, series: None, slot: None, time: time_of(&start, length, zones)?, start, length })
    };
    let (changed, mut plain): (Vec<usize>, Vec<usize>) =
        family.iter().partition(|index| event(**index).get("RECURRENCE-ID").is_some());
    // Some feeds give unrelated events one UID, so only a higher revision displaces another.
    let newest = plain.last().map(|index| sequence(event(*index)));
    plain.retain(|index| Some(sequence(event(*index))) == newest);
    let repeats = |index: &usize| ["RRULE", "RDATE"].iter().any(|name| !event(*index).text(name).trim().is_empty());
    let series = plain.iter().copied().rfind(repeats).or(plain.last().copied().filter(|_| !changed.is_empty()));
    let mut found: Vec<Occurrence> = plain
        .iter()
        .filter(|index| Some(**index) != series && !repeats(index))
        .map(|i| single(*i))
        .collect::<Result<_>>()?;

    let first = series.map(single).transpose()?;
    let mut exceptions = BTreeMap::new();
    for index in changed {
        let Some(id) = event(index).get("RECURRENCE-ID") else { continue };
        let (own, slot) = (single(index)?, Moment::of(id)?);
        let slot = first.as_ref().map_or(Ok(slot.clone()), |first| zones.align(&slot, &first.start))?;
        let moved = zones.align(&own.start, &slot)?.local.duration_since(slot.local);
        let onward = id.param("RANGE").map(|_| moved);
        let key = zones.instant(&slot)?;
        exceptions.insert(key, Exception { occurrence: Occurrence { series, slot: Some(slot), ..own }, onward });
    }
    if let Some(first) = first {
        let reach = |exception: &Exception| Some(exception.onward?.abs() + exception.occurrence.length.total());
        let margin = exceptions.values().filter_map(reach).fold(first.length.total(), Ord::max) + DAY;
        let wide = window.start.saturating_sub(margin)?..window.end.saturating_add(margin)?;
        let Slots { taken, excluded } = slots(event(first.event), zones, &wide)?;
        exceptions.retain(|instant, exception| exception.onward.is_some() || !excluded.contains(instant));
        for (instant, (slot, own_length)) in taken.into_iter().filter(|(at, _)| !exceptions.contains_key(at)) {
            let onward = exceptions.range(..instant).rev().find_map(|(_, e)| Some((&e.occurrence, e.onward?)));
            let (model, moved) = onward.unwrap_or((&first, SignedDuration::ZERO));
            let (start, length) = (slot.shifted(moved), own_length.unwrap_or(model.length));
            let time = time_of(&start, length, zones)?;
            found.push(Occurrence { event: model.event, series, slot: Some(slot), start, length, time });
        }
    }
    found.extend(exceptions.into_values().map(|exception| exception.occurrence));
    Ok(found)
}

/// Where a series puts its occurrences, before any exception moves one.
pub struct Slots {
    pub taken: BTreeMap<Timestamp, (Moment, Option<Length>)>,
    excluded: HashSet<Timestamp>,
}

/// The slots of a series that start in `window`, and perhaps some outside it.
pub fn slots(series: &Component, zones: &Zones, window: &Range<Timestamp>) -> Result<Slots> {
    let start = start_of(series)?;
    let reading = |instant| Ok::<_, anyhow::Error>(zones.moment(instant, &start.form)?.local);
    let (from, to) = (reading(window.start)?, reading(window.end)?);
    let repeats = |name| -> Result<Vec<(Moment, Option<Length>)>> {
        let mut repeats = Vec::new();
        for rule in series.all(name).filter(|rule| !rule.value.trim().is_empty()) {
            let rule = Rule::parse(&rule.value)?;
            let last = match &rule.until {
                None => to,
                Some(until) if until.is_date() || start.is_date() => until.local.end_of_day().min(to),
                Some(until) => zones.align(until, &start)?.local.min(to),
            };
            let locals = rule.between(start.local, from..=last)?;
            repeats.extend(locals.into_iter().map(|local| (start.at(local), None)));
        }
        Ok(repeats)
    };
    let mut excluded = HashSet::new();
    for (moment, _) in listed(series, "EXDATE", zones)?.into_iter().chain(repeats("EXRULE")?) {
        excluded.insert(zones.instant(&zones.align(&moment, &start)?)?);
    }
    let mut taken = BTreeMap::new();
    for (moment, length) in [vec![(start.clone(), None)], repeats("RRULE")?, listed(series, "RDATE", zones)?].concat() {
        let slot = zones.align(&moment, &start)?;
        let slot = if slot.is_date() { Moment::date(slot.local.date()) } else { slot };
        taken.insert(zones.instant(&slot)?, (slot, length));
    }
    taken.retain(|instant, _| !excluded.contains(instant));
    Ok(Slots { taken, excluded })
}
