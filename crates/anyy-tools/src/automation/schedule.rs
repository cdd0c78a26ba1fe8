//! When a job runs: once, at an interval, or by a cron expression.

use anyhow::{Context, Result, ensure};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{RoundMode, SignedDuration, Span, Timestamp, TimestampRound, Unit, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::when;

/// A schedule, as it is stored. Its zone is stored beside it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Schedule {
    Once {
        at: Timestamp,
    },
    /// `first`, and each multiple of `every` after it. Hours and less are elapsed time; days and more keep the time
    /// on the clock.
    Interval {
        first: Timestamp,
        every: Span,
    },
    Cron {
        expression: String,
    },
}

impl Schedule {
    /// Reads a cron expression, `every 30m`, `every weekday at 9`, or a time that [`when::parse`] reads.
    pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Self> {
        let text = text.trim();
        let words = when::english(text).context("cannot read the schedule")?;
        let mut schedule = if looks_like_cron(text) {
            cron(text).with_context(|| format!("cannot read the cron expression \"{text}\""))?;
            Self::Cron { expression: text.to_owned() }
        } else if let Some(repeat) = repetition(&words) {
            Self::repeating(&repeat, now).with_context(|| {
                format!("cannot read the schedule \"{text}\" (write it like \"every 30m\", \"every monday at 9\" or \"0 9 * * 1-5\")")
            })?
        } else {
            let text = ["at ", "once "].iter().find_map(|filler| text.strip_prefix(filler)).unwrap_or(text);
            Self::Once { at: when::parse(text, now)?.at }
        };
        if let Self::Once { at } = schedule {
            when::ensure_future(at, now)?;
        }
        // The database keeps milliseconds. A finer time would come after its own record, and so be due twice.
        if let Self::Once { at: first } | Self::Interval { first, .. } = &mut schedule {
            *first = first.round(TimestampRound::new().smallest(Unit::Second).mode(RoundMode::Ceil))?;
        }
        let runs = schedule.after(now.timestamp(), now.time_zone()).next().is_some();
        ensure!(runs, "the schedule \"{text}\" would never run");
        Ok(schedule)
    }

    fn repeating(text: &str, now: &ZonedDateTime) -> Result<Self> {
        if let Some(every) = when::parse_span(text) {
            return Ok(Self::Interval { first: now.checked_add(every)?.timestamp(), every });
        }
        let (days, clock) = when::split_time(text)?;
        let clock = clock.unwrap_or(when::DEFAULT_TIME);
        let day_of_week = |word: &&str| match word.trim_end_matches('s') {
            "day" => Some("*".to_owned()),
            "weekday" => Some("1-5".to_owned()),
            "weekend" => Some("0,6".to_owned()),
            _ => when::weekday(word).map(|day| day.to_sunday_zero_offset().to_string()),
        };
        if let Some(fields) = days.iter().map(day_of_week).collect::<Option<Vec<_>>>() {
            ensure!(!text.is_empty(), "it does not say how often");
            let field = if fields.is_empty() { "*".to_owned() } else { fields.join(",") };
            return Ok(Self::Cron { expression: format!("{} {} * * {field}", clock.minute(), clock.hour()) });
        }
        let every = when::parse_span(&days.join(" ")).context("it names neither an interval nor days of the week")?;
        ensure!(SignedDuration::try_from(every).is_err(), "an interval with a time of day must be whole days");
        Ok(Self::Interval { first: next_time_of_day(clock, now)?, every })
    }

    /// The occurrences later than `start`, in order.
    pub fn after<'a>(&'a self, start: Timestamp, zone: &TimeZone) -> Box<dyn Iterator<Item = Timestamp> + 'a> {
        match self {
            Self::Once { at } => Box::new(Some(*at).filter(|at| *at > start).into_iter()),
            Self::Interval { first, every } => {
                let first = first.to_zoned_datetime(zone.clone());
                // Counting from the first occurrence keeps the 31st from drifting to the 28th for good.
                let skipped = periods_between(&first, *every, start);
                let nth = move |n| Some(first.checked_add(every.checked_mul(n).ok()?).ok()?.timestamp());
                Box::new((skipped..).map_while(nth).skip_while(move |at| *at <= start))
            }
            Self::Cron { expression } => {
                let start = start.to_zoned_datetime(zone.clone());
                let occurrences = cron(expression).into_iter().flat_map(move |cron| cron.iter_after(start.clone()));
                Box::new(occurrences.map(|at| at.timestamp()))
            }
        }
    }

    /// The last occurrence later than `start` and no later than `end`. It looks back from `end` in growing steps, since
    /// the two can be years of minutes apart.
    pub fn latest(&self, start: Timestamp, end: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let steps = (6..40).map_while(|power| end.checked_sub(SignedDuration::from_secs(1 << power)).ok());
        let mut starts = steps.take_while(|from| *from > start).chain([start]);
        starts.find_map(|from| self.after(from, zone).take_while(|at| *at <= end).last())
    }

    /// The shortest gap between the coming occurrences.
    pub fn shortest_gap(&self, now: &ZonedDateTime) -> Option<SignedDuration> {
        let coming: Vec<_> = self.after(now.timestamp(), now.time_zone()).take(10).collect();
        coming.windows(2).map(|pair| pair[0].duration_until(pair[1])).min()
    }
}

/// The parser has six and seven fields too, where people would not agree on what the extra one is.
fn cron(expression: &str) -> Result<Cron> {
    let fields = expression.split_whitespace().count();
    ensure!(fields == 5 || expression.starts_with('@'), "it needs five fields: minute, hour, day, month, weekday");
    let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    Ok(parser.parse(expression)?)
}

fn looks_like_cron(text: &str) -> bool {
    let numeric = |field: &str| field.chars().all(|c| c.is_ascii_digit() || "*,-/".contains(c));
    let fields: Vec<_> = text.split_whitespace().collect();
    text.starts_with('@')
        || text.contains('*')
        || (fields.len() >= 5 && fields.iter().take(2).all(|field| numeric(field)))
}

/// What follows `every` in the text, if the text asks for a repetition.
fn repetition(text: &str) -> Option<String> {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    let unit = match first {
        "every" | "each" => "",
        "hourly" => "hour",
        "daily" => "day",
        "weekly" if rest.split(' ').any(|word| when::weekday(word).is_some()) => "",
        "weekly" => "week",
        "monthly" => "month",
        "weekday" | "weekdays" | "weekends" => first,
        _ if first.ends_with("days") && when::weekday(first).is_some() => first,
        // "9am every day"
        _ => return text.split_once(" every ").map(|(time, days)| format!("{days} {time}")),
    };
    Some(format!("{unit} {rest}").trim().to_owned())
}

fn next_time_of_day(clock: Time, now: &ZonedDateTime) -> Result<Timestamp> {
    let date = if clock > now.time() { now.date() } else { now.date().tomorrow()? };
    Ok(now.time_zone().to_timestamp(date.to_datetime(clock))?)
}

/// A number of whole periods that surely fit between `first` and `end`, close to the largest such number.
fn periods_between(first: &ZonedDateTime, every: Span, end: Timestamp) -> i64 {
    let longest = SignedDuration::try_from(every).map(|exact| exact.as_secs_f64()).unwrap_or_else(|_| {
        // Calendar periods vary in length: by an hour for a day, and by three days for a month.
        every.total((Unit::Second, first)).unwrap_or(f64::INFINITY) * 1.2
    });
    (first.timestamp().duration_until(end).as_secs_f64() / longest - 1.0).max(0.0) as i64
}

#[cfg(test)]
mod tests;
