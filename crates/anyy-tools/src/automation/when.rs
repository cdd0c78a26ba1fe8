//! Dates and times as people and models write them.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use anyy_runtime::Runtime;
use jiff::civil::{Date, DateTime, Time, Weekday, time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};
use regex::{Captures, Regex};

/// The time of day that a date alone stands for.
pub const DEFAULT_TIME: Time = time(9, 0, 0, 0);

const MAX_CHARS: usize = 200;
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A point in time that someone named.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Moment {
    pub at: Timestamp,
    /// Only a date was given, and `at` is [`DEFAULT_TIME`] on it.
    pub all_day: bool,
}

/// Reads ISO 8601, `in 2h`, `tomorrow 9am`, `friday`, `March 5 at noon`, `明天下午3点` and the like, in the zone of
/// `now`. Whatever leaves the date open means the next such time.
pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Moment> {
    let text = text.trim();
    let exact = text.parse::<ZonedDateTime>().map(|zoned| zoned.timestamp()).or_else(|_| text.parse::<Timestamp>());
    if let Ok(at) = exact {
        return Ok(Moment { at, all_day: false });
    }
    english(text).and_then(|words| parse_words(&words, now)).with_context(|| {
        let text = anyy_text::one_line(text, 60);
        format!("cannot read the time \"{text}\" (write it like \"2030-03-05 14:30\", \"tomorrow 9am\" or \"in 2h\")")
    })
}

/// `Fri 2030-03-08 14:30`, in the zone of `zoned`.
pub fn show(zoned: &ZonedDateTime) -> String {
    let format = if zoned.second() == 0 { "%a %Y-%m-%d %H:%M" } else { "%a %Y-%m-%d %H:%M:%S" };
    zoned.strftime(format).to_string()
}

/// [`show`] for a time as the database keeps it.
pub fn show_ms(millis: i64, zone: &TimeZone) -> String {
    let at = Timestamp::from_millisecond(millis).unwrap_or_default().to_zoned_datetime(zone.clone());
    at.strftime("%a %Y-%m-%d %H:%M").to_string()
}

/// The present, in the profile's zone.
pub fn now(runtime: &Runtime) -> ZonedDateTime {
    runtime.now().to_zoned_datetime(runtime.config().time_zone())
}

/// Refuses a time that is not ahead, and says what time it is, which a model may have wrong.
pub fn ensure_future(at: Timestamp, now: &ZonedDateTime) -> Result<()> {
    let at = at.to_zoned_datetime(now.time_zone().clone());
    ensure!(at > *now, "{} is in the past (it is now {})", show(&at), show(now));
    Ok(())
}

fn parse_words(text: &str, now: &ZonedDateTime) -> Result<Moment> {
    let timed = |at| Ok(Moment { at, all_day: false });
    let zone = now.time_zone();
    if text == "now" {
        return timed(now.timestamp());
    }
    if let (true, Ok(civil)) = (text.contains(':'), text.parse::<DateTime>()) {
        return timed(zone.to_timestamp(civil)?);
    }
    let relative = text.strip_prefix("in ").or(text.strip_prefix('+')).or(text.strip_suffix(" from now"));
    if let Some(span) = relative.and_then(parse_span) {
        return timed(now.checked_add(span)?.timestamp());
    }

    let (day, clock) = split_time(text)?;
    ensure!(clock.is_some() || !day.is_empty(), "it names no day and no time");
    let at = |date: Date| zone.to_timestamp(date.to_datetime(clock.unwrap_or(DEFAULT_TIME)));
    let (mut date, period) = parse_day(&day, now.date())?;
    // Tonight's midnight is on tomorrow's date.
    let period = if day == ["today"] && clock == Some(Time::midnight()) { Some(1.day()) } else { period };
    let over = if clock.is_some() { at(date)? <= now.timestamp() } else { date < now.date() };
    if let (true, Some(period)) = (over, period) {
        date = date.checked_add(period)?;
    }
    Ok(Moment { at: at(date)?, all_day: clock.is_none() })
}

/// Lower-cases the text, and turns Chinese expressions into the English ones that the parsers know.
pub(super) fn english(text: &str) -> Result<String> {
    static REWRITES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let rewrites = [
            (r"^(.+?)[以之]?后$", "in $1"),
            ("大后天", " day+3 "),
            ("后天|(the )?day after tomorrow", " day+2 "),
            ("今晚|tonight", " today night "),
            ("明晚", " tomorrow night "),
            ("明早", " tomorrow morning "),
            ("今天", " today "),
            ("明天", " tomorrow "),
            ("每个?(周|星期|礼拜)", "每周"),
            ("下个?(周|星期|礼拜)", "next-week 周"),
            ("[这本]?(周|星期|礼拜)(一|1)", " monday "),
            ("[这本]?(周|星期|礼拜)(二|2)", " tuesday "),
            ("[这本]?(周|星期|礼拜)(三|3)", " wednesday "),
            ("[这本]?(周|星期|礼拜)(四|4)", " thursday "),
            ("[这本]?(周|星期|礼拜)(五|5)", " friday "),
            ("[这本]?(周|星期|礼拜)(六|6)", " saturday "),
            ("[这本]?(周|星期|礼拜)(日|天|7)", " sunday "),
            ("工作日", " weekday "),
            ("周末", " weekend "),
            ("每[隔个]?", "every "),
            ("早上|早晨|上午|凌晨", " morning "),
            ("中午$", " noon"),
            ("中午|下午", " afternoon "),
            ("晚上", " night "),
            ("半个?小时|half an hour", "30 minutes"),
            ("点半", ":30 "),
            (r"点(\d{1,2})分?", ":$1 "),
            ("点[钟整]?", ":00 "),
            ("：", ":"),
            (r"(\d{4})年(\d+)月(\d+)[日号]", " $1-$2-$3 "),
            (r"(\d+)月(\d+)[日号]", " --$1-$2 "),
            ("个?小时", " hour "),
            ("分钟", " minute "),
            ("秒钟?", " second "),
            ("天", " day "),
            ("个?(周|星期)", " week "),
            ("个月", " month "),
            (r"(\d) ?([ap])\.?m\b\.?", "${1}${2}m"),
        ];
        rewrites.into_iter().map(|(from, to)| (Regex::new(from).expect("the pattern is valid"), to)).collect()
    });
    ensure!(!anyy_text::exceeds(text, MAX_CHARS), "it is longer than {MAX_CHARS} characters");
    let text = REWRITES
        .iter()
        .fold(arabic_numerals(&text.to_lowercase()), |text, (from, to)| from.replace_all(&text, *to).into_owned());
    Ok(text.split([' ', '\t', '\n', ',', '，', '、']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
}

/// `二十五分` to `25分`. A weekday's numeral is left alone, or `周五九点` would run two numbers together.
fn arabic_numerals(text: &str) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("((?:周|星期|礼拜)[一二三四五六])|[零一二两三四五六七八九十]+").expect("the pattern is valid")
    });
    let convert = |found: &Captures| {
        if let Some(weekday) = found.get(1) {
            return weekday.as_str().to_owned();
        }
        let value = found[0].replace('两', "二").chars().fold(0, |value, numeral| {
            "零一二三四五六七八九"
                .chars()
                .position(|digit| digit == numeral)
                .map_or(value.clamp(1, 99) * 10, |n| value + n)
        });
        value.to_string()
    };
    NUMBER.replace_all(text, convert).into_owned()
}

/// A positive length of time: `90m`, `2 hours and 30 minutes`, `an hour`, `week`.
pub fn parse_span(text: &str) -> Option<Span> {
    let text = text.replace(" and ", " ");
    let text = text.strip_prefix("a ").or(text.strip_prefix("an ")).unwrap_or(&text);
    let span: Span = text.parse().or_else(|_| format!("1 {text}").parse()).ok()?;
    span.is_positive().then_some(span)
}

/// Takes the time of day out of the text, and returns the other words without fillers such as `on`.
pub(super) fn split_time(text: &str) -> Result<(Vec<&str>, Option<Time>)> {
    // A bare number is an hour, unless it is a day of the month or a count.
    let counts = text.split(' ').any(|word| month(word).is_some() || parse_span(&format!("1 {word}")).is_some());
    let (mut rest, mut clock, mut part_of_day, mut previous) = (Vec::new(), None, None, "");
    for word in text.split(' ') {
        let bare_hour = word.bytes().all(|byte| byte.is_ascii_digit()) && (previous == "at" || !counts);
        let marked = word.starts_with(|c: char| c.is_ascii_digit())
            && (word.contains(':') || word.ends_with("am") || word.ends_with("pm"));
        match word {
            "" | "at" | "on" | "the" | "in" | "of" | "this" | "and" => {}
            "morning" => part_of_day = Some(9),
            "afternoon" => part_of_day = Some(15),
            "evening" => part_of_day = Some(18),
            "night" => part_of_day = Some(20),
            _ if bare_hour || marked || word == "noon" || word == "midnight" => {
                ensure!(clock.replace(word).is_none(), "it names two times");
            }
            _ => rest.push(word),
        }
        previous = word;
    }
    let clock = match clock {
        Some(word) => Some(parse_clock(word, part_of_day).with_context(|| format!("{word} is not a time of day"))?),
        None => part_of_day.map(|hour| time(hour, 0, 0, 0)),
    };
    Ok((rest, clock))
}

/// `part_of_day` is the usual hour of the part of the day that was named with the time.
fn parse_clock(word: &str, part_of_day: Option<i8>) -> Option<Time> {
    let word = match word {
        "noon" => "12pm",
        "midnight" => "12am",
        _ => word,
    };
    let digits = word.trim_end_matches("am").trim_end_matches("pm");
    let parts: Vec<i8> = digits.split(':').map(str::parse).collect::<Result<_, _>>().ok()?;
    let (hour, minute, second) = match parts[..] {
        [hour] => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match (word.strip_prefix(digits)?, hour, part_of_day) {
        ("am", 1..=12, _) | ("", 12, Some(9 | 18 | 20)) => hour % 12,
        ("pm", 1..=12, _) | ("", 1..=11, Some(13..)) => hour % 12 + 12,
        ("", ..) => hour,
        _ => return None,
    };
    Time::new(hour, minute, second, 0).ok()
}

/// The first date that the words can mean and, if they can mean later ones, the period between them.
fn parse_day(words: &[&str], today: Date) -> Result<(Date, Option<Span>)> {
    let ahead = |days: i8| today.checked_add(days.days());
    let number = |word: &str| word.trim_end_matches(char::is_alphabetic).parse::<i8>().ok();
    let date = |year: Option<&str>, month: i8, day: i8| -> Result<_> {
        let open = year.is_none().then(|| 1.year());
        let year = year.map_or(Ok(today.year()), str::parse).ok().filter(|year| *year >= 1000);
        let date = Date::new(year.context("the year needs four digits")?, month, day);
        Ok((date.ok().context("there is no such date")?, open))
    };
    match *words {
        [] => Ok((today, Some(1.day()))),
        ["today"] => Ok((today, None)),
        ["tomorrow"] => Ok((ahead(1)?, None)),
        ["day+2"] => Ok((ahead(2)?, None)),
        ["day+3"] => Ok((ahead(3)?, None)),
        ["next", unit @ ("week" | "month" | "year")] if let Some(span) = parse_span(unit) => {
            Ok((today.checked_add(span)?, None))
        }
        [name] if let Some(day) = weekday(name) => Ok((ahead(today.weekday().until(day))?, Some(1.week()))),
        ["next", name] if let Some(day) = weekday(name) => Ok((today.nth_weekday(1, day)?, None)),
        ["next-week", name] if let Some(day) = weekday(name) => {
            Ok((ahead(7 - today.weekday().to_monday_zero_offset() + day.to_monday_zero_offset())?, None))
        }
        [name, day, ref year @ ..] | [day, name, ref year @ ..]
            if let (Some(month), Some(day), 0..=1) = (month(name), number(day), year.len()) =>
        {
            date(year.first().copied(), month, day)
        }
        // A weekday before a date, as `show` writes it, adds nothing.
        [name, ref rest @ ..] if weekday(name).is_some() => {
            let (date, period) = parse_day(rest, today)?;
            ensure!(Some(date.weekday()) == weekday(name), "{date} is not a {name}");
            Ok((date, period))
        }
        [word] if word.contains(['-', '/', '.']) => {
            match word.trim_start_matches('-').split(['-', '/', '.']).collect::<Vec<_>>()[..] {
                [year, month, day] if let (4, Some(month), Some(day)) = (year.len(), number(month), number(day)) => {
                    date(Some(year), month, day)
                }
                [month, day]
                    if let (true, Some(month), Some(day)) = (word.starts_with("--"), number(month), number(day)) =>
                {
                    date(None, month, day)
                }
                _ => bail!("day and month could be either way round, so put the year first"),
            }
        }
        _ if let Some(span) = parse_span(&words.join(" ")).filter(|_| words.len() > 1) => {
            Ok((today.checked_add(span)?, None))
        }
        _ => bail!("\"{}\" is not a day", words.join(" ")),
    }
}

/// The position of the name that `word` spells or shortens to three letters or more.
fn position(names: &[&str], word: &str) -> Option<i8> {
    (0..).zip(names).find(|(_, name)| word.len() >= 3 && name.starts_with(word)).map(|(index, _)| index)
}

pub(super) fn weekday(word: &str) -> Option<Weekday> {
    Weekday::from_monday_zero_offset(position(&WEEKDAYS, word.trim_end_matches('s'))?).ok()
}

fn month(word: &str) -> Option<i8> {
    position(&MONTHS, word).map(|index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Friday, two days before the clocks go forward.
    fn now() -> ZonedDateTime {
        "2030-03-08T10:00[America/New_York]".parse().unwrap()
    }

    fn read(text: &str) -> String {
        match parse(text, &now()) {
            Ok(moment) => show(&moment.at.to_zoned_datetime(now().time_zone().clone())),
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn everyday_forms_are_read() {
        let cases = [
            (
                "2030-03-08T20:00:00Z|2030-03-08 15:00|2030-03-08T15:00|3pm|at 15|3 P.M.|in 5h|+300m",
                "Fri 2030-03-08 15:00",
            ),
            ("in half an hour|in 30 minutes|30 min from now|半小时后|三十分钟以后|10:30", "Fri 2030-03-08 10:30"),
            ("in an hour|in 1 hour|一个小时后|Fri 2030-03-08 11:00", "Fri 2030-03-08 11:00"),
            ("tonight|tonight at 8|today 8pm|今晚八点|friday 20:00", "Fri 2030-03-08 20:00"),
            ("midnight|tonight at midnight|今晚12点", "Sat 2030-03-09 00:00"),
            ("9am|tomorrow|Tomorrow morning|9:00 tomorrow|sat|tomorrow 9|明早9点|2030/3/9", "Sat 2030-03-09 09:00"),
            ("明天下午3点半|tomorrow at 3:30 in the afternoon|周六 15：30", "Sat 2030-03-09 15:30"),
            ("in 2 days|后天上午十点|the day after tomorrow at 10", "Sun 2030-03-10 10:00"),
            ("in 48 hours", "Sun 2030-03-10 11:00"),
            ("2030-03-10 02:30", "Sun 2030-03-10 03:30"),
            (
                "next friday|friday at 9|next week|下周五九点|March 15th|15 mar 2030|3月15日|in 7 days at 9",
                "Fri 2030-03-15 09:00",
            ),
            ("March 5 at noon|Mar 5, 2031 12:00|2031年3月5日中午", "Wed 2031-03-05 12:00"),
        ];
        for (texts, expected) in cases {
            for text in texts.split('|') {
                assert_eq!(read(text), expected, "{text}");
            }
        }
        assert!(parse("friday", &now()).unwrap().all_day && !parse("friday 5pm", &now()).unwrap().all_day);
    }

    #[test]
    fn unclear_forms_are_refused_with_the_reason() {
        let cases = [
            ("01/02/2031", "either way round"),
            ("2031-02-30", "no such date"),
            ("tomorrow 25:00", "not a time of day"),
            ("13pm", "not a time of day"),
            ("9am 5pm", "two times"),
            ("monday march 15", "is not a monday"),
            ("soon", "not a day"),
            ("", "no day and no time"),
        ];
        for (text, reason) in cases {
            assert!(read(text).contains(reason), "{text}: {}", read(text));
        }
    }
}
