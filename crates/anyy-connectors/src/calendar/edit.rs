//! Making, changing and cancelling events in a calendar file. Whatever an edit does not name stays as it was written.

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::expand::{self, Occurrence, SERIES_PROPERTIES, length_of, start_of};
use super::fields::{Fields, until_for};
use super::ical::{Component, Property};
use super::rule::{self, Rule};
use super::time::{DAY, Form, Length, Moment};
use super::zones::{self, Zones};

/// A calendar file after an edit.
pub struct Edited {
    pub calendar: Component,
    /// The event that was edited, as it stood and as it now stands.
    pub before: Component,
    pub after: Component,
    /// How many occurrences lose changes of their own, because the series no longer has a place for them.
    pub dropped: usize,
}

/// Edits events for one user.
pub struct Editor<'a> {
    pub home: &'a TimeZone,
    /// The user's address, from which the server sends invitations.
    pub organizer: Option<&'a str>,
    pub fields: &'a Fields,
}

impl Editor<'_> {
    pub fn create(&self, uid: &str) -> Result<Edited> {
        ensure!(self.fields.texts().any(|(name, text)| name == "SUMMARY" && !text.is_empty()), "`title` is required");
        let header = vec![Property::new("VERSION", "2.0"), Property::new("PRODID", "-//Anyy//Anyy//EN")];
        let calendar = Component::new("VCALENDAR", header);
        let zones = Zones::new(&calendar, self.home);
        let mut event = Component::new("VEVENT", vec![Property::new("UID", uid)]);
        let (start, length) = self.fields.timing(None, &zones)?;
        set_time(&mut event, &start, length, &zones)?;
        self.write_rule(&mut event, &zones)?;
        self.write_details(&mut event)?;
        stamp(&mut event, false);
        finish(calendar.clone(), None, Component::default(), event, 0)
    }

    /// Changes one occurrence of a series, or an event that does not repeat.
    pub fn update_one(&self, calendar: &Component, occurrence: &Occurrence) -> Result<Edited> {
        let zones = Zones::new(calendar, self.home);
        let (place, before) = alone(calendar, occurrence, &zones)?;
        let mut event = before.clone();
        let (start, length) = self.fields.timing(Some((&occurrence.start, occurrence.length)), &zones)?;
        set_time(&mut event, &start, length, &zones)?;
        if occurrence.slot.is_none() {
            self.write_rule(&mut event, &zones)?;
        } else {
            ensure!(self.fields.repeat.as_ref().is_none_or(String::is_empty), "`repeat` needs scope `series`");
        }
        self.write_details(&mut event)?;
        ensure!(event != before, "the event is already as described");
        let rescheduled = is_rescheduled(&before, &event);
        stamp(&mut event, rescheduled);
        finish(calendar.clone(), place, before, event, 0)
    }

    /// Changes a whole series. A new time is given for `occurrence`, and the others move as far as that one does.
    pub fn update_series(&self, calendar: &Component, occurrence: &Occurrence) -> Result<Edited> {
        let (Some(place), Some(slot)) = (occurrence.series, &occurrence.slot) else {
            bail!("this calendar holds only single occurrences of the series: use scope `occurrence`");
        };
        let zones = Zones::new(calendar, self.home);
        let before = &calendar.children[place];
        let (old_start, old_length) = (start_of(before)?, length_of(before, &zones)?);
        let (new_slot, length) = self.fields.timing(Some((slot, old_length)), &zones)?;
        let shift = Shift { old_start: &old_start, from: slot, to: &new_slot, zones: &zones };

        let mut series = before.clone();
        set_time(&mut series, &shift.apply(&old_start)?, length, &zones)?;
        if *slot != new_slot {
            shift.move_dates(&mut series)?;
            if self.fields.repeat.is_none() {
                shift.move_rule(&mut series)?;
            }
        }
        self.write_rule(&mut series, &zones)?;
        self.write_details(&mut series)?;
        ensure!(series != *before, "the series is already as described");
        let rescheduled = is_rescheduled(before, &series);
        stamp(&mut series, rescheduled);

        let mut edited = calendar.clone();
        let mut orphans = Vec::new();
        for (index, event) in edited.children.iter_mut().enumerate() {
            let id = event.get("RECURRENCE-ID").filter(|_| event.get("UID") == before.get("UID"));
            let Some(id) = id.cloned() else { continue };
            let original = event.clone();
            if rescheduled {
                let (old, new) = (zones.align(&Moment::of(&id)?, &old_start)?, shift.apply(&Moment::of(&id)?)?);
                if !has_slot(&series, &new, &zones)? {
                    orphans.push(index);
                    continue;
                }
                // An occurrence that was given a time of its own keeps it.
                if zones.align(&start_of(event)?, &old_start)? == old && length_of(event, &zones)? == old_length {
                    set_time(event, &new, length, &zones)?;
                }
                let mut new_id = new.property("RECURRENCE-ID");
                new_id.params.extend(id.params.into_iter().filter(|(name, _)| name == "RANGE"));
                event.set(new_id);
            }
            for (name, text) in self.fields.texts() {
                if index == occurrence.event || event.text(name) == before.text(name) {
                    set_text(event, name, text);
                }
            }
            self.fields.write_people_and_reminders(event, self.organizer)?;
            if *event != original {
                stamp(event, rescheduled);
            }
        }
        for index in orphans.iter().rev() {
            edited.children.remove(*index);
        }
        let place = place - orphans.iter().filter(|index| **index < place).count();
        finish(edited, Some(place), before.clone(), series, orphans.len())
    }

    fn write_details(&self, event: &mut Component) -> Result<()> {
        self.fields.texts().for_each(|(name, text)| set_text(event, name, text));
        self.fields.write_people_and_reminders(event, self.organizer)
    }

    fn write_rule(&self, event: &mut Component, zones: &Zones) -> Result<()> {
        let start = start_of(event)?;
        match self.fields.rule(&start, zones)? {
            None => {}
            Some(rule) if rule.is_empty() => SERIES_PROPERTIES.iter().for_each(|name| event.remove(name)),
            Some(text) => {
                // A start that does not fit its rule is shown by some programs and hidden by others.
                let uncounted = Rule::parse(&rule::with_part(&text, "COUNT", "1000"))?;
                let last = uncounted.until.as_ref().map(|until| until.local.end_of_day());
                let first = [1, 400, 3000].into_iter().map(|days| start.shifted(DAY * days).local).find_map(|end| {
                    let range = start.local..=last.map_or(end, |last| last.min(end));
                    uncounted.between(start.local, range).map(|all| all.first().copied()).transpose()
                });
                let first = first.context("`repeat` gives no occurrence on or after `start`")??;
                set_time(event, &start.at(first), length_of(event, zones)?, zones)?;
                event.set(Property::new("RRULE", text));
            }
        }
        Ok(())
    }
}

/// The file without one occurrence of a series, or nothing if no occurrence would be left in it.
pub fn cancel_one(calendar: &Component, occurrence: &Occurrence, home: &TimeZone) -> Result<Option<Component>> {
    let zones = Zones::new(calendar, home);
    let (place, _) = alone(calendar, occurrence, &zones)?;
    let mut edited = calendar.clone();
    let mut endless = false;
    if let (Some(series), Some(slot)) = (occurrence.series, &occurrence.slot) {
        let series = &mut edited.children[series];
        series.properties.push(slot.property("EXDATE"));
        stamp(series, true);
        endless =
            series.all("RRULE").any(|rule| ["COUNT", "UNTIL"].iter().all(|end| rule::part(&rule.value, end).is_none()));
    }
    if let Some(place) = place {
        edited.children.remove(place);
    }
    let century = DAY * 36_500;
    let ever = occurrence.time.start.saturating_sub(century)?..occurrence.time.start.saturating_add(century)?;
    let emptied = !endless && {
        let (left, problems) = expand::occurrences(&edited, &zones, &ever);
        left.is_empty() && problems.is_empty()
    };
    Ok((!emptied).then_some(edited))
}

/// An occurrence as an event of its own, and its place in the calendar if it already has one.
fn alone(calendar: &Component, occurrence: &Occurrence, zones: &Zones) -> Result<(Option<usize>, Component)> {
    let mut event = calendar.children[occurrence.event].clone();
    let Some(slot) = &occurrence.slot else { return Ok((Some(occurrence.event), event)) };
    if let Some(id) = event.get("RECURRENCE-ID")
        && zones.instant(&zones.align(&Moment::of(id)?, slot)?)? == zones.instant(slot)?
    {
        ensure!(id.param("RANGE").is_none(), "all later occurrences depend on this one: change it in a calendar app");
        return Ok((Some(occurrence.event), event));
    }
    SERIES_PROPERTIES.iter().for_each(|name| event.remove(name));
    set_time(&mut event, &occurrence.start, occurrence.length, zones)?;
    event.set(slot.property("RECURRENCE-ID"));
    Ok((None, event))
}

/// The move of one occurrence, to be repeated on every date that its series names.
struct Shift<'a> {
    old_start: &'a Moment,
    from: &'a Moment,
    to: &'a Moment,
    zones: &'a Zones<'a>,
}

impl Shift<'_> {
    fn apply(&self, moment: &Moment) -> Result<Moment> {
        let by: SignedDuration = self.to.local.duration_since(self.from.local);
        Ok(self.to.at(self.zones.align(moment, self.old_start)?.shifted(by).local))
    }

    fn move_dates(&self, series: &mut Component) -> Result<()> {
        for name in ["EXDATE", "RDATE"] {
            let dates = expand::listed(series, name, self.zones)?;
            series.remove(name);
            for (moment, length) in dates {
                let mut property = self.apply(&moment)?.property(name);
                if let Some(length) = length.filter(|_| !self.to.is_date()) {
                    property.value += &format!("/PT{}S", length.total().as_secs());
                    property = property.with("VALUE", "PERIOD");
                }
                series.properties.push(property);
            }
        }
        Ok(())
    }

    fn move_rule(&self, series: &mut Component) -> Result<()> {
        const ASK: &str = "the series' rule fixes its days or hours, so give a new `repeat` along with `start`";
        for property in series.properties.iter_mut().filter(|property| property.name == "RRULE") {
            let (rule, mut text) = (Rule::parse(&property.value)?, property.value.to_ascii_uppercase());
            let same_time = self.from.local.time() == self.to.local.time();
            ensure!(same_time || ["BYHOUR", "BYMINUTE"].iter().all(|name| rule::part(&text, name).is_none()), ASK);
            if rule.names_days() && self.from.local.date() != self.to.local.date() {
                let [old, new] = [self.from, self.to].map(|moment| rule::weekday_name(moment.local.weekday()));
                ensure!(rule::part(&text, "FREQ") == Some("WEEKLY") && rule::part(&text, "BYDAY") == Some(old), ASK);
                text = rule::with_part(&text, "BYDAY", new);
            }
            if let Some(until) = &rule.until {
                // Moving the last occurrence, and not the limit itself, cannot let one more in.
                let limit = self.zones.align(until, self.old_start)?.local;
                let last = rule.between(self.old_start.local, self.old_start.local..=limit)?.pop();
                let last = self.apply(&self.old_start.at(last.unwrap_or(self.old_start.local)))?;
                text = rule::with_part(&text, "UNTIL", &until_for(&last, self.to, self.zones)?.value());
            }
            property.value = text;
        }
        Ok(())
    }
}

fn has_slot(series: &Component, slot: &Moment, zones: &Zones) -> Result<bool> {
    let instant = zones.instant(slot)?;
    let around = instant.saturating_sub(DAY)?..instant.saturating_add(DAY)?;
    let repeats = series.get("RRULE").or(series.get("RDATE")).is_some();
    Ok(repeats && expand::slots(series, zones, &around)?.taken.contains_key(&instant))
}

pub fn is_rescheduled(before: &Component, after: &Component) -> bool {
    ["DTSTART", "DTEND", "DURATION", "RRULE", "RDATE"].iter().any(|name| !before.all(name).eq(after.all(name)))
}

fn set_text(event: &mut Component, name: &str, text: &str) {
    if event.text(name).trim() == text {
        return;
    }
    match text {
        "" => event.remove(name),
        text => event.set(Property::from_text(name, text)),
    }
    // These repeat the old text in a richer form, which Outlook and Apple Calendar would go on showing.
    match name {
        "DESCRIPTION" => event.remove("X-ALT-DESC"),
        "LOCATION" => event.remove("X-APPLE-STRUCTURED-LOCATION"),
        _ => {}
    }
}

fn set_time(event: &mut Component, start: &Moment, length: Length, zones: &Zones) -> Result<()> {
    let old = event.get("DTSTART").map(Moment::of).transpose()?;
    let same_length =
        old.as_ref().is_some_and(|old| old.is_date() == start.is_date()) && length_of(event, zones)? == length;
    if same_length && old.as_ref() == Some(start) {
        return Ok(());
    }
    event.set(start.property("DTSTART"));
    if same_length && event.get("DTEND").is_none() {
        return Ok(());
    }
    // A flight ends in another zone than it starts in.
    let old_end = event.get("DTEND").map(Moment::of).transpose()?;
    let form =
        old_end.filter(|_| old.is_some_and(|old| old.form == start.form)).map_or(start.form.clone(), |end| end.form);
    event.remove("DURATION");
    event.set(zones.moment(expand::time_of(start, length, zones)?.end, &form)?.property("DTEND"));
    Ok(())
}

/// Dates an edit. Attendees' programs ask for a new reply only when the sequence number goes up.
fn stamp(event: &mut Component, rescheduled: bool) {
    let now = Moment::utc(Timestamp::now());
    event.set(now.property("DTSTAMP"));
    event.set(now.property("LAST-MODIFIED"));
    if rescheduled {
        event.set(Property::new("SEQUENCE", expand::sequence(event).saturating_add(1).to_string()));
    }
}

/// Puts the edited event in its place, with a definition of its zone if the file has none.
fn finish(
    mut calendar: Component,
    place: Option<usize>,
    before: Component,
    after: Component,
    dropped: usize,
) -> Result<Edited> {
    match place {
        Some(place) => calendar.children[place] = after.clone(),
        None => calendar.children.push(after.clone()),
    }
    let start = start_of(&after)?;
    if let Form::Zoned(name) = &start.form
        && !calendar.children.iter().any(|child| child.name == "VTIMEZONE" && child.text("TZID") == *name)
        && let Ok(zone) = TimeZone::get(name)
    {
        calendar.children.insert(0, zones::definition(name, &zone, start.local)?);
    }
    Ok(Edited { calendar, before, after, dropped })
}
