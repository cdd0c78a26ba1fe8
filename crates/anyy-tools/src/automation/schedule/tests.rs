use super::*;

fn at(civil: &str) -> ZonedDateTime {
    format!("{civil}[America/New_York]").parse().unwrap()
}

fn runs(text: &str, now: &str, count: usize) -> String {
    let now = at(now);
    let schedule = Schedule::parse(text, &now).unwrap();
    let show = |at: Timestamp| at.to_zoned_datetime(now.time_zone().clone()).strftime("%a %m-%d %H:%M %Z").to_string();
    schedule.after(now.timestamp(), now.time_zone()).take(count).map(show).collect::<Vec<_>>().join(", ")
}

#[test]
fn clock_changes_neither_drop_nor_double_a_run() {
    let (spring, autumn) = ("2030-03-09T00:00", "2030-11-02T00:00");
    assert_eq!(runs("0 9 * * *", spring, 2), "Sat 03-09 09:00 EST, Sun 03-10 09:00 EDT");
    assert_eq!(runs("30 2 * * *", spring, 3), "Sat 03-09 02:30 EST, Sun 03-10 03:00 EDT, Mon 03-11 02:30 EDT");
    assert_eq!(runs("30 1 * * *", autumn, 3), "Sat 11-02 01:30 EDT, Sun 11-03 01:30 EDT, Mon 11-04 01:30 EST");
    assert_eq!(runs("30 1,13 * * 0", autumn, 2), "Sun 11-03 01:30 EDT, Sun 11-03 13:30 EST");
    assert_eq!(runs("in 2h", "2030-03-10T01:00", 2), "Sun 03-10 04:00 EDT");
    assert_eq!(runs("every 24h", "2030-03-09T09:00", 1), "Sun 03-10 10:00 EDT");
    assert_eq!(runs("every 2 days at 9", spring, 2), "Sat 03-09 09:00 EST, Mon 03-11 09:00 EDT");
}

#[test]
fn weekdays_count_as_in_crontab() {
    let friday = "2030-01-04T10:00";
    for text in ["0 9 * * 1-5", "0 9 * * MON-FRI", "every weekday at 9", "weekdays 9am", "每个工作日9点"] {
        assert_eq!(runs(text, friday, 2), "Mon 01-07 09:00 EST, Tue 01-08 09:00 EST", "{text}");
    }
    for text in ["0 9 * * 0", "0 9 * * 7", "every Sunday", "sundays at 9", "weekly on sunday", "每周日早上九点"]
    {
        assert_eq!(runs(text, friday, 2), "Sun 01-06 09:00 EST, Sun 01-13 09:00 EST", "{text}");
    }
    for text in ["every day at 18:00", "daily 6pm", "6pm every day", "every evening", "每天晚上6点"] {
        assert_eq!(runs(text, friday, 2), "Fri 01-04 18:00 EST, Sat 01-05 18:00 EST", "{text}");
    }
    assert_eq!(runs("every mon, thu at 7:15", friday, 2), "Mon 01-07 07:15 EST, Thu 01-10 07:15 EST");
    assert_eq!(runs("5/30 * * * *", friday, 2), "Fri 01-04 10:05 EST, Fri 01-04 10:35 EST");
}

#[test]
fn bad_schedules_are_refused_with_the_reason() {
    let cases = [
        ("0 9 30 2 *", "never run"),
        ("0 0 9 * * *", "five fields"),
        ("61 * * * *", "cron expression"),
        ("every 0m", "cannot read"),
        ("every", "how often"),
        ("every 2 hours at 9", "whole days"),
        ("2029-01-01 09:00", "in the past"),
    ];
    for (text, reason) in cases {
        let error = format!("{:#}", Schedule::parse(text, &at("2030-01-04T10:00")).unwrap_err());
        assert!(error.contains(reason), "{text}: {error}");
    }
}

/// The scheduler asks again after every run and every sleep, so the start must not change the series.
#[test]
fn a_series_is_the_same_from_any_start() {
    let now = at("2030-01-31T01:30");
    let texts = ["every 7h", "every day", "every 2 weeks", "every month", "30 1,2 * * *", "0 */5 * * 0", "@monthly"];
    for text in texts {
        let schedule = Schedule::parse(text, &now).unwrap();
        let series: Vec<_> = schedule.after(now.timestamp(), now.time_zone()).take(700).collect();
        for pair in series.windows(2) {
            let middle = pair[0] + pair[0].duration_until(pair[1]) / 3;
            for start in [pair[0], middle, pair[1] - SignedDuration::from_millis(1)] {
                assert_eq!(schedule.after(start, now.time_zone()).next(), Some(pair[1]), "{text} after {start}");
            }
        }
    }
}

const PIECES: &str = "every each in at on next tomorrow today tonight monday fri weekday weekends daily weekly monthly \
    march noon midnight morning evening am pm a an and half hour hours day days week month year s m h d ago from now \
    0 1 2 7 9 12 24 29 31 59 60 127 128 2030 9999 99999999999999999999 1.5 9:30 25:00 2030-03-10 9999-12-31 T Z P PT \
    * */5 */0 1-5 5-1 0,7 L W # ? @ @daily @reboot - -- + / . , : [ ] +05:30 [UTC] \
    每 每天 周 周五 下周 明天 后 点 点半 分钟 小时 月 日 年 十 两 二十五 九 晚上 中午 \0 é İ ٣ 🕘";

/// Set `ANYY_FUZZ_ROUNDS` for a longer run.
fn rounds() -> u64 {
    std::env::var("ANYY_FUZZ_ROUNDS").map_or(3000, |count| count.parse().unwrap())
}

fn some_present(random: &mut fastrand::Rng) -> ZonedDateTime {
    let zones = ["UTC", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"];
    let now = Timestamp::from_second(random.i64(1_800_000_000..2_200_000_000)).unwrap();
    now.in_tz(random.choice(zones).unwrap()).unwrap()
}

#[test]
fn any_text_is_refused_or_gives_rising_future_runs() {
    let pieces: Vec<_> = PIECES.split(' ').collect();
    let valid = [
        "every 2 days at 9",
        "in 90 m",
        "*/5 1-5 * * 0,7",
        "next monday 9:30",
        "march 5 2031 at noon",
        "每 周五 晚上 九 点半",
    ];
    let mut accepted = 0;
    for seed in 0..rounds() {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut words: Vec<_> = random.choice(valid).unwrap().split(' ').collect();
        for _ in 0..random.usize(1..4) {
            let (at, piece) = (random.usize(..words.len()), *random.choice(&pieces).unwrap());
            match random.u8(..3) {
                0 => words[at] = piece,
                1 => words.insert(at, piece),
                _ => words[at] = "",
            }
        }
        let (text, now) = (words.join(if random.u8(..5) == 0 { "" } else { " " }), some_present(&mut random));
        let Ok(schedule) = Schedule::parse(&text, &now) else { continue };
        accepted += 1;
        let stored: Schedule = serde_json::from_value(serde_json::json!(schedule)).unwrap();
        let runs: Vec<_> = schedule.after(now.timestamp(), now.time_zone()).take(4).collect();
        let mut previous = now.timestamp();
        assert!(!runs.is_empty(), "seed {seed}: {text:?}");
        for run in runs {
            assert!(run > previous, "seed {seed}: {text:?} at {now}");
            assert_eq!(stored.after(previous, now.time_zone()).next(), Some(run), "seed {seed}: {text:?} at {now}");
            previous = run;
        }
    }
    assert!(accepted > rounds() / 20, "only {accepted} texts were schedules");
}

/// A walk through the calendar, a day at a time, is the reference.
#[test]
fn cron_runs_on_the_days_that_crontab_would() {
    for seed in 0..rounds() / 10 {
        let mut random = fastrand::Rng::with_seed(seed);
        // No zone here changes its clocks at these hours.
        let (now, minute, hour) = (some_present(&mut random), random.i8(0..60), random.i8(4..22));
        let (day, weekday) = (random.bool().then(|| random.i8(1..=31)), random.bool().then(|| random.i8(0..=7)));
        let field = |value: Option<i8>| value.map_or("*".to_owned(), |value| value.to_string());
        let text = format!("{minute} {hour} {} * {}", field(day), field(weekday));
        let matches = |date: &jiff::civil::Date| {
            let on_weekday = weekday.is_some_and(|weekday| weekday % 7 == date.weekday().to_sunday_zero_offset());
            on_weekday || day == Some(date.day()) || (day, weekday) == (None, None)
        };
        let days = std::iter::successors(Some(now.date()), |date| date.tomorrow().ok()).filter(matches);
        let times = days.map(|date| now.time_zone().to_timestamp(date.at(hour, minute, 0, 0)).unwrap());
        let expected: Vec<_> = times.filter(|at| *at > now.timestamp()).take(8).collect();
        let runs: Vec<_> =
            Schedule::parse(&text, &now).unwrap().after(now.timestamp(), now.time_zone()).take(8).collect();
        assert_eq!(runs, expected, "seed {seed}: {text} at {now}");
    }
}
