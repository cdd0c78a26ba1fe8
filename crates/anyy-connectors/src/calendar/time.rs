//! Dates, times and durations as iCalendar writes them.

use anyhow::{Context, Result};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

use super::ical::Property;

pub const DAY: SignedDuration = SignedDuration::from_hours(24);

/// How a [`Moment`]'s clock reading is to be understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// A whole day, wherever the reader is.
    Date,
    /// A time on the reader's own clock.
    Floating,
    Utc,
    /// A time in the zone with this `TZID`.
    Zoned(String),
}

/// A date or a time of an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moment {
    pub local: DateTime,
    pub form: Form,
}

impl Moment {
    pub fn date(date: Date) -> Self {
        Self { local: date.into(), form: Form::Date }
    }

    pub fn utc(instant: Timestamp) -> Self {
        Self { local: TimeZone::UTC.to_datetime(instant), form: Form::Utc }
    }

    /// The moment that a property holds.
    pub fn of(property: &Property) -> Result<Self> {
        Self::parse(&property.value, property.param("TZID"))
    }

    /// Reads `20270105`, `20270105T090000` or `20270105T090000Z`.
    pub fn parse(value: &str, zone: Option<&str>) -> Result<Self> {
        let value = value.trim().to_ascii_uppercase();
        let reading = value.trim_end_matches('Z');
        let form = match zone {
            _ if !reading.contains('T') => Form::Date,
            _ if value.ends_with('Z') => Form::Utc,
            Some(zone) => Form::Zoned(zone.to_owned()),
            None => Form::Floating,
        };
        let local = reading.parse().ok().with_context(|| format!("`{value}` is not a date or time"))?;
        Ok(Self { local, form })
    }

    /// Another clock reading in the same form.
    pub fn at(&self, local: DateTime) -> Self {
        Self { local, form: self.form.clone() }
    }

    /// The reading moved on its own clock, so 09:00 plus a day is 09:00 across a change of offset.
    pub fn shifted(&self, by: SignedDuration) -> Self {
        self.at(self.local.saturating_add(by))
    }

    pub fn is_date(&self) -> bool {
        self.form == Form::Date
    }

    pub fn value(&self) -> String {
        let format = match self.form {
            Form::Date => "%Y%m%d",
            Form::Utc => "%Y%m%dT%H%M%SZ",
            Form::Floating | Form::Zoned(_) => "%Y%m%dT%H%M%S",
        };
        self.local.strftime(format).to_string()
    }

    pub fn property(&self, name: &str) -> Property {
        let property = Property::new(name, self.value());
        match &self.form {
            Form::Date => property.with("VALUE", "DATE"),
            Form::Zoned(zone) => property.with("TZID", zone),
            Form::Floating | Form::Utc => property,
        }
    }
}

/// How long an event lasts. Days follow the calendar and the rest is exact, which differ when the offset changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Length {
    pub days: SignedDuration,
    pub exact: SignedDuration,
}

impl Length {
    /// Reads a `DURATION` such as `P1DT2H` or `-PT15M`.
    pub fn parse(value: &str) -> Result<Self> {
        let span: Span = value.trim().parse().ok().with_context(|| format!("`{value}` is not a duration"))?;
        let seconds = i64::from(span.get_hours()) * 3600 + span.get_minutes() * 60 + span.get_seconds();
        Ok(Self { days: DAY * (span.get_weeks() * 7 + span.get_days()), exact: SignedDuration::from_secs(seconds) })
    }

    pub fn total(self) -> SignedDuration {
        self.days + self.exact
    }
}
