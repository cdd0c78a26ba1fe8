//! Repeat rules (RFC 5545, section 3.3.10), expanded on a plain clock with no zone.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, Weekday};

use super::time::{DAY, Moment};

/// The most days and times that one expansion may look at: more than a daily rule needs for a thousand years.
const MAX_STEPS: usize = 1_000_000;
const MAX_REPEATS: usize = 50_000;

/// The names of the weekdays in a rule, from Monday.
const WEEKDAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Frequency {
    Secondly,
    Minutely,
    Hourly,
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// A parsed `RRULE`.
#[derive(Clone, Debug)]
pub struct Rule {
    frequency: Frequency,
    interval: i64,
    count: Option<usize>,
    /// The caller applies this through the range it asks for, since comparing it takes a zone.
    pub until: Option<Moment>,
    week_start: Weekday,
    /// Each with its place in the month or year, or 0 for all of them.
    weekdays: Vec<(i16, Weekday)>,
    months: Vec<i16>,
    weeks: Vec<i16>,
    year_days: Vec<i16>,
    month_days: Vec<i16>,
    hours: Vec<i16>,
    minutes: Vec<i16>,
    seconds: Vec<i16>,
    positions: Vec<i16>,
}

pub fn weekday_name(weekday: Weekday) -> &'static str {
    WEEKDAYS[weekday.to_monday_zero_offset() as usize]
}

/// The value of one part of a rule's text.
pub fn part<'a>(rule: &'a str, name: &str) -> Option<&'a str> {
    parts(rule).find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// The rule's text with one part replaced, if it has that part.
pub fn with_part(rule: &str, name: &str, new: &str) -> String {
    let write = |(key, old): (&str, &str)| format!("{key}={}", if key.eq_ignore_ascii_case(name) { new } else { old });
    parts(rule).map(write).collect::<Vec<_>>().join(";")
}

fn parts(rule: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = rule.split(';').filter(|part| !part.trim().is_empty());
    pairs.map(|part| part.split_once('=').unwrap_or((part, ""))).map(|(key, value)| (key.trim(), value.trim()))
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(&text.to_ascii_uppercase()).with_context(|| format!("the repeat rule `{text}` is not valid"))
    }

    fn read(text: &str) -> Result<Self> {
        const KNOWN: &str = "FREQ INTERVAL COUNT UNTIL WKST BYDAY BYMONTH BYWEEKNO BYYEARDAY BYMONTHDAY BYHOUR \
                             BYMINUTE BYSECOND BYSETPOS";
        for (key, value) in parts(text) {
            let harmless = key.starts_with("X-") || (key, value) == ("RSCALE", "GREGORIAN");
            ensure!(harmless || KNOWN.split(' ').any(|known| known == key), "{key} is not supported");
        }
        let frequency = match part(text, "FREQ").context("FREQ is missing")? {
            "SECONDLY" => Frequency::Secondly,
            "MINUTELY" => Frequency::Minutely,
            "HOURLY" => Frequency::Hourly,
            "DAILY" => Frequency::Daily,
            "WEEKLY" => Frequency::Weekly,
            "MONTHLY" => Frequency::Monthly,
            "YEARLY" => Frequency::Yearly,
            other => bail!("FREQ={other} is none of DAILY, WEEKLY, MONTHLY and YEARLY"),
        };
        let items = |name| part(text, name).into_iter().flat_map(|list| list.split(',')).filter(|s| !s.is_empty());
        let numbers = |name, range: RangeInclusive<i16>| -> Result<Vec<i16>> {
            let number = |item: &str| item.trim().parse().ok().filter(|n| range.contains(n));
            let numbers: Option<Vec<i16>> = items(name).map(number).collect();
            let mut numbers = numbers.with_context(|| format!("{name} takes {} to {}", range.start(), range.end()))?;
            numbers.sort_unstable();
            numbers.dedup();
            Ok(numbers)
        };
        let positive = |name| {
            let number = part(text, name).map(|value| value.parse::<u32>().ok().filter(|n| *n > 0));
            number.map(|n| n.with_context(|| format!("{name} takes a number above 0"))).transpose()
        };
        Ok(Self {
            frequency,
            interval: positive("INTERVAL")?.unwrap_or(1).into(),
            // Some programs write -1 for no limit.
            count: if part(text, "COUNT") == Some("-1") { None } else { positive("COUNT")?.map(|n| n as usize) },
            until: part(text, "UNTIL").map(|until| Moment::parse(until, None)).transpose()?,
            week_start: part(text, "WKST").map(weekday).transpose()?.map_or(Weekday::Monday, |(_, day)| day),
            weekdays: items("BYDAY").map(weekday).collect::<Result<_>>()?,
            months: numbers("BYMONTH", 1..=12)?,
            weeks: numbers("BYWEEKNO", -53..=53)?,
            year_days: numbers("BYYEARDAY", -366..=366)?,
            month_days: numbers("BYMONTHDAY", -31..=31)?,
            hours: numbers("BYHOUR", 0..=23)?,
            minutes: numbers("BYMINUTE", 0..=59)?,
            seconds: numbers("BYSECOND", 0..=60)?,
            positions: numbers("BYSETPOS", -366..=366)?,
        })
    }

    /// Whether the rule names its days itself, so that moving the first one does not move the rest.
    pub fn names_days(&self) -> bool {
        !(self.weekdays.is_empty() && self.month_days.is_empty() && self.year_days.is_empty())
    }

    /// The repeats of `start` that fall in `range`, in order. `start` itself is among them only if it fits the rule.
    pub fn between(&self, start: DateTime, range: RangeInclusive<DateTime>) -> Result<Vec<DateTime>> {
        let rule = self.completed(start);
        let (mut found, mut steps) = (Vec::new(), 0);
        // The start counts as the first occurrence, whether or not it fits.
        let mut counted = 1;
        // Without a count, nothing depends on the periods before the range.
        let first = if rule.count.is_some() { 0 } else { (rule.periods_until(start, *range.start()) - 1).max(0) };
        for index in first.. {
            let Some((begin, days)) = rule.period(start, index).filter(|(begin, _)| begin <= range.end()) else {
                break;
            };
            let days: Vec<Date> = dates(begin.date()).take(days).filter(|day| rule.has_day(*day)).collect();
            let times = rule.times(begin.time());
            steps += 1 + days.len() * times.len();
            ensure!(steps <= MAX_STEPS && found.len() <= MAX_REPEATS, "the event repeats too often to list");
            let total = days.len() * times.len();
            let all = days.iter().flat_map(|day| times.iter().map(|time| day.to_datetime(*time)));
            for (_, repeat) in all.enumerate().filter(|(index, _)| picks(&rule.positions, index + 1, total)) {
                counted += usize::from(repeat > start);
                if rule.count.is_some_and(|count| counted > count) {
                    return Ok(found);
                }
                if repeat >= start && range.contains(&repeat) {
                    found.push(repeat);
                }
            }
        }
        Ok(found)
    }

    /// The rule with what it leaves open taken from the start.
    fn completed(&self, start: DateTime) -> Self {
        let mut rule = self.clone();
        if !rule.names_days() {
            if rule.frequency == Frequency::Weekly || !rule.weeks.is_empty() {
                rule.weekdays.push((0, start.weekday()));
            } else if rule.frequency >= Frequency::Monthly {
                rule.month_days.push(start.day().into());
                if rule.frequency == Frequency::Yearly && rule.months.is_empty() {
                    rule.months.push(start.month().into());
                }
            }
        }
        for (list, unit, value) in [
            (&mut rule.hours, Frequency::Hourly, start.hour()),
            (&mut rule.minutes, Frequency::Minutely, start.minute()),
            (&mut rule.seconds, Frequency::Secondly, start.second()),
        ] {
            if list.is_empty() && self.frequency > unit {
                list.push(value.into());
            }
        }
        rule
    }

    /// The length of a period in seconds, or in months if it is a month or a year.
    fn step(&self) -> i64 {
        self.interval
            * match self.frequency {
                Frequency::Secondly | Frequency::Monthly => 1,
                Frequency::Minutely => 60,
                Frequency::Hourly => 3_600,
                Frequency::Daily => 86_400,
                Frequency::Weekly => 7 * 86_400,
                Frequency::Yearly => 12,
            }
    }

    fn periods_until(&self, start: DateTime, later: DateTime) -> i64 {
        let distance = match self.frequency {
            Frequency::Monthly | Frequency::Yearly => month_number(later) - month_number(start),
            _ => later.duration_since(start).as_secs(),
        };
        distance / self.step()
    }

    /// When a period begins and how many days it touches, or nothing past the end of the calendar.
    fn period(&self, start: DateTime, index: i64) -> Option<(DateTime, usize)> {
        let distance = index.checked_mul(self.step())?;
        if self.frequency < Frequency::Monthly {
            let at = start.checked_add(SignedDuration::from_secs(distance)).ok()?;
            let begin = match self.frequency {
                Frequency::Weekly => return Some((self.week_of(at.date()).into(), 7)),
                Frequency::Daily => at.start_of_day(),
                Frequency::Hourly => at.date().at(at.hour(), 0, 0, 0),
                Frequency::Minutely => at.date().at(at.hour(), at.minute(), 0, 0),
                _ => at,
            };
            return Some((begin, 1));
        }
        let month = month_number(start) + distance;
        let first = Date::new((month / 12).try_into().ok()?, (month % 12 + 1) as i8, 1).ok()?;
        Some(if self.frequency == Frequency::Monthly {
            (first.into(), first.days_in_month() as usize)
        } else if self.weeks.is_empty() {
            (first.first_of_year().into(), first.days_in_year() as usize)
        } else {
            let (begin, weeks) = self.numbered_weeks(first.year())?;
            (begin.into(), weeks * 7)
        })
    }

    fn week_of(&self, day: Date) -> Date {
        day.saturating_sub(DAY * i32::from(day.weekday().since(self.week_start)))
    }

    /// The first day of a year's week 1, which is the week of 4 January, and the number of its weeks.
    fn numbered_weeks(&self, year: i16) -> Option<(Date, usize)> {
        let begin = |year| Date::new(year, 1, 4).ok().map(|day| self.week_of(day));
        Some((begin(year)?, weeks_between(begin(year)?, begin(year + 1)?)))
    }

    fn has_day(&self, day: Date) -> bool {
        let in_month = || (day.day() as usize, day.days_in_month() as usize);
        let in_year = || (day.day_of_year() as usize, day.days_in_year() as usize);
        let weekday_fits = |(place, weekday): &(i16, Weekday)| {
            *weekday == day.weekday() && {
                let by_year = self.frequency == Frequency::Yearly && self.months.is_empty();
                let (number, days) = if by_year { in_year() } else { in_month() };
                let nth = number.div_ceil(7);
                *place == 0 || self.frequency < Frequency::Monthly || picks(&[*place], nth, nth + (days - number) / 7)
            }
        };
        // A week belongs to the year of its fourth day.
        let week_fits = || {
            let week = self.week_of(day);
            let numbered = self.numbered_weeks(week.saturating_add(DAY * 3).year());
            numbered.is_some_and(|(first, weeks)| picks(&self.weeks, weeks_between(first, week) + 1, weeks))
        };
        picks(&self.months, day.month() as usize, 12)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(weekday_fits))
            && picks(&self.month_days, in_month().0, in_month().1)
            && picks(&self.year_days, in_year().0, in_year().1)
            && (self.weeks.is_empty() || week_fits())
    }

    /// The times of day in a period. A unit as large as the period is set by the period, and its list only filters.
    fn times(&self, begin: Time) -> Vec<Time> {
        let values = |list: &[i16], unit, own: i8| match self.frequency > unit {
            true => list.iter().map(|value| *value as i8).collect(),
            false => Vec::from_iter((list.is_empty() || list.contains(&own.into())).then_some(own)),
        };
        let minutes = values(&self.minutes, Frequency::Minutely, begin.minute());
        let seconds = values(&self.seconds, Frequency::Secondly, begin.second());
        let mut times = Vec::new();
        for hour in values(&self.hours, Frequency::Hourly, begin.hour()) {
            for &minute in &minutes {
                times.extend(seconds.iter().filter_map(|&second| Time::new(hour, minute, second, 0).ok()));
            }
        }
        times
    }
}

/// Reads `MO`, `2TU` or `-1SU`.
fn weekday(item: &str) -> Result<(i16, Weekday)> {
    let read = |(offset, name): (usize, &&str)| {
        let place = item.trim().strip_suffix(name)?;
        let place = if place.is_empty() { 0 } else { place.parse().ok().filter(|n| (-53..=53).contains(n))? };
        Some((place, Weekday::Monday.wrapping_add(offset as i64)))
    };
    WEEKDAYS.iter().enumerate().find_map(read).with_context(|| format!("`{item}` is not a weekday such as MO or -1FR"))
}

/// Whether a list admits the `nth` of `total` things. Negative entries count from the end; an empty list admits all.
fn picks(list: &[i16], nth: usize, total: usize) -> bool {
    list.is_empty() || list.iter().any(|&n| i64::from(n) == nth as i64 || i64::from(n) == nth as i64 - total as i64 - 1)
}

fn dates(first: Date) -> impl Iterator<Item = Date> {
    std::iter::successors(Some(first), |day| day.tomorrow().ok())
}

fn month_number(at: DateTime) -> i64 {
    i64::from(at.year()) * 12 + i64::from(at.month()) - 1
}

fn weeks_between(first: Date, last: Date) -> usize {
    (last.duration_since(first).as_hours() / (7 * 24)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(rule: &str, start: &str, from: &str, to: &str) -> Result<Vec<DateTime>> {
        Rule::parse(rule)?.between(start.parse()?, from.parse()?..=to.parse()?)
    }

    #[test]
    fn rules_give_the_days_they_name() {
        for (rule, start, expected) in [
            ("FREQ=MONTHLY;COUNT=3", "2027-01-31", "2027-01-31 2027-03-31 2027-05-31"),
            ("FREQ=YEARLY;COUNT=2", "2028-02-29", "2028-02-29 2032-02-29"),
            ("freq=monthly;byday=-1fr;count=2;", "2027-01-29", "2027-01-29 2027-02-26"),
            ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=2", "2027-06-30", "2027-06-30 2027-07-30"),
            ("FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=2", "2027-11-25", "2027-11-25 2028-11-23"),
            ("FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO;COUNT=3", "2028-01-03", "2028-01-03 2029-01-01 2029-12-31"),
            ("FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;COUNT=3", "2027-01-05", "2027-01-05 2027-01-10 2027-01-19"),
            ("FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU;COUNT=3", "2027-01-05", "2027-01-05 2027-01-17 2027-01-19"),
            ("FREQ=YEARLY;COUNT=-1;INTERVAL=5", "2027-06-01", "2027-06-01 2032-06-01 2037-06-01"),
            ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "2027-01-01", ""),
        ] {
            let days = expand(rule, start, "2020-01-01", "2040-01-01").unwrap();
            assert_eq!(days.iter().map(|at| at.date().to_string()).collect::<Vec<_>>().join(" "), expected, "{rule}");
        }
    }

    #[test]
    fn skipping_to_a_range_gives_what_walking_there_gives() {
        let mut rng = fastrand::Rng::with_seed(2);
        let frequencies = ["HOURLY;BYHOUR=3,20", "DAILY", "WEEKLY", "MONTHLY", "YEARLY", "YEARLY;BYWEEKNO=1,-1"];
        let filters = ["", "BYDAY=MO,FR", "BYMONTHDAY=1,-1", "BYMONTH=1,12", "BYDAY=SU,TU;BYSETPOS=1,-2"];
        for _ in 0..150 {
            let (frequency, filter) = (rng.choice(frequencies).unwrap(), rng.choice(filters).unwrap());
            let text = format!("FREQ={frequency};INTERVAL={};{filter}", rng.u8(2..8));
            let rule = Rule::parse(&text).unwrap();
            let start = jiff::civil::date(2026, rng.i8(1..=12), rng.i8(1..=28)).at(9, 30, 0, 0);
            let from = start + DAY * rng.i32(0..900);
            let to = from + DAY * 100;
            let mut walked = rule.between(start, start..=to).unwrap();
            walked.retain(|repeat| *repeat >= from);
            assert_eq!(rule.between(start, from..=to).unwrap(), walked, "{text} from {start}");
        }
    }

    #[test]
    fn bad_and_endless_rules_are_refused() {
        let error = |rule| format!("{:#}", expand(rule, "2027-01-01", "2027-01-01", "2028-01-01").unwrap_err());
        assert!(error("every week").contains("not supported"));
        assert!(error("FREQ=DAILY;INTERVAL=0").contains("INTERVAL takes a number above 0"));
        assert!(error("FREQ=WEEKLY;BYDAY=MONDAY").contains("not a weekday"));
        assert!(error("FREQ=SECONDLY").contains("too often"));
    }
}
