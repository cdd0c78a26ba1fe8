//! Expansion and editing together, on calendar text.

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::edit::{Edited, Editor, cancel_one};
use super::expand::{Occurrence, occurrences};
use super::ical::Component;
use super::render;
use super::zones::Zones;

const STANDUP: &str = "UID:s\nSUMMARY:Standup\nDTSTART;TZID=Europe/Berlin:20270315T090000\nDURATION:PT30M\n";

fn home() -> TimeZone {
    TimeZone::get("Europe/Berlin").unwrap()
}

fn calendar(events: &[&str]) -> Component {
    let events: String = events.iter().map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n")).collect();
    Component::parse(format!("BEGIN:VCALENDAR\n{events}END:VCALENDAR").as_bytes()).unwrap()
}

fn all(calendar: &Component) -> Vec<Occurrence> {
    let window = "2027-01-01T00:00Z".parse().unwrap().."2028-01-01T00:00Z".parse().unwrap();
    let (mut found, problems) = occurrences(calendar, &Zones::new(calendar, &home()), &window);
    assert_eq!(problems, [""; 0]);
    found.sort_by_key(|found| found.time.start);
    found
}

/// Each occurrence in 2027, as `03-15 09:00-09:30 Standup`, after a trip through text.
fn listing(calendar: &Component) -> Vec<String> {
    let calendar = Component::parse(calendar.write().as_bytes()).unwrap();
    let line = |found: &Occurrence| {
        let when = render::when(&found.time, found.start.is_date(), &home());
        format!("{} {}", when.split_once("2027-").unwrap().1, render::title(&calendar.children[found.event]))
    };
    all(&calendar).iter().map(line).collect()
}

fn edit<T>(fields: Value, with: impl FnOnce(Editor) -> anyhow::Result<T>) -> anyhow::Result<T> {
    with(Editor { home: &home(), organizer: Some("me@example.com"), fields: &serde_json::from_value(fields).unwrap() })
}

fn series(calendar: &Component, nth: usize, fields: Value) -> anyhow::Result<Edited> {
    edit(fields, |editor| editor.update_series(calendar, &all(calendar)[nth]))
}

#[test]
fn a_time_without_a_zone_is_in_that_of_its_file_or_else_the_users() {
    let mut feed = calendar(&["SUMMARY:Match\nDTSTART:20270315T090000\nDURATION:PT1H"]);
    assert_eq!(listing(&feed), ["03-15 09:00-10:00 Match"]);
    feed.properties.push(super::ical::Property::new("X-WR-TIMEZONE", "Europe/London"));
    assert_eq!(listing(&feed), ["03-15 10:00-11:00 Match"]);
}

#[test]
fn a_series_keeps_its_clock_time_and_meets_its_exceptions_in_any_form() {
    let calendar = calendar(&[
        &format!("{STANDUP}SEQUENCE:1\nRRULE:FREQ=WEEKLY;UNTIL=20270419T070000Z\nEXDATE:20270322T080000Z"),
        "UID:s\nSUMMARY:Late\nSEQUENCE:4\nRECURRENCE-ID:20270405T070000Z\nDTSTART:20270406T120000Z\nDTEND:20270406T130000Z",
        "UID:s\nRECURRENCE-ID;TZID=Europe/Berlin:20270412T090000\nSTATUS:CANCELLED",
    ]);
    let expected = [
        "03-15 09:00-09:30 Standup",
        "03-29 09:00-09:30 Standup",
        "04-06 14:00-15:00 Late",
        "04-19 09:00-09:30 Standup",
    ];
    assert_eq!(listing(&calendar), expected);
}

#[test]
fn an_exception_for_this_and_future_occurrences_moves_the_rest() {
    let calendar = calendar(&[
        &format!("{STANDUP}RRULE:FREQ=DAILY;COUNT=3"),
        "UID:s\nSUMMARY:Later\nRECURRENCE-ID;RANGE=THISANDFUTURE:20270316T080000Z\nDTSTART:20270316T100000Z\nDURATION:PT1H",
    ]);
    assert_eq!(listing(&calendar), ["03-15 09:00-09:30 Standup", "03-16 11:00-12:00 Later", "03-17 11:00-12:00 Later"]);
}

#[test]
fn an_unreadable_event_is_reported_and_hides_no_other() {
    let calendar = calendar(&[STANDUP, "UID:x\nSUMMARY:Odd\nDTSTART;TZID=Atlantis:20270315T090000"]);
    let window = "2027-01-01T00:00Z".parse().unwrap().."2028-01-01T00:00Z".parse().unwrap();
    let (found, problems) = occurrences(&calendar, &Zones::new(&calendar, &home()), &window);
    assert_eq!(
        (found.len(), problems.join("")),
        (1, "`Odd`: the time zone `Atlantis` is neither known nor defined".into())
    );
}

#[test]
fn moving_a_series_takes_its_rule_and_exceptions_along() {
    let calendar = calendar(&[
        &format!(
            "{STANDUP}RRULE:FREQ=WEEKLY;BYDAY=MO;UNTIL=20270412T070000Z\nEXDATE;TZID=Europe/Berlin:20270322T090000"
        ),
        "UID:s\nSUMMARY:Renamed\nRECURRENCE-ID:20270329T070000Z\nDTSTART:20270329T070000Z\nDURATION:PT30M",
        "UID:s\nSUMMARY:Standup\nRECURRENCE-ID:20270405T070000Z\nDTSTART:20270405T150000Z\nDURATION:PT30M",
    ]);
    let moved = series(&calendar, 3, json!({"start": "2027-04-13T10:00", "title": "Sync"})).unwrap();
    let expected =
        ["03-16 10:00-10:30 Sync", "03-30 10:00-10:30 Renamed", "04-05 17:00-17:30 Sync", "04-13 10:00-10:30 Sync"];
    assert_eq!(listing(&moved.calendar), expected);
    assert_eq!(moved.after.text("SEQUENCE"), "1");

    let all_day = series(&calendar, 0, json!({"start": "2027-03-15"})).unwrap();
    let expected =
        ["03-15 all day Standup", "03-29 all day Renamed", "04-05 17:00-17:30 Standup", "04-12 all day Standup"];
    assert_eq!(listing(&all_day.calendar), expected);

    let shortened = series(&calendar, 0, json!({"repeat": "FREQ=WEEKLY;UNTIL=20270329"})).unwrap();
    assert_eq!(listing(&shortened.calendar), ["03-15 09:00-09:30 Standup", "03-29 09:00-09:30 Renamed"]);
    assert_eq!(shortened.dropped, 1);
}

#[test]
fn a_rule_that_names_its_days_is_not_guessed_at() {
    let calendar = calendar(&[&format!("{STANDUP}RRULE:FREQ=MONTHLY;BYDAY=3MO")]);
    let error = series(&calendar, 0, json!({"start": "2027-03-16T09:00"})).err().unwrap();
    assert!(error.to_string().contains("give a new `repeat`"));
}

#[test]
fn new_events_are_written_as_the_standard_wants_them() {
    let create = |fields| edit(fields, |editor| editor.create("n")).unwrap();
    let trip = create(json!({"title": "Trip", "start": "2027-03-27", "end": "2027-03-28"}));
    assert!(trip.calendar.write().contains("DTSTART;VALUE=DATE:20270327\r\nDTEND;VALUE=DATE:20270329\r\n"));

    let repeat = "RRULE:FREQ=WEEKLY;BYDAY=WE;UNTIL=20270317";
    let call =
        create(json!({"title": "Call", "start": "2027-03-08T09:00", "timezone": "America/New_York", "repeat": repeat}));
    assert_eq!(listing(&call.calendar), ["03-10 15:00-16:00 Call", "03-17 14:00-15:00 Call"]);
    assert_eq!(call.after.text("RRULE"), "FREQ=WEEKLY;BYDAY=WE;UNTIL=20270318T035959Z");
    assert!(call.calendar.write().contains("RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=2SU"));

    for (fields, cause) in [
        (json!({"title": "x", "start": "tomorrow"}), "is not a date"),
        (json!({"title": "x", "start": "2027-03-08T09:00", "end": "2027-03-08T08:00"}), "before `start`"),
        (json!({"title": "x", "start": "2027-03-08T09:00", "end": "2027-03-08"}), "both dates or both times"),
        (json!({"title": "x", "start": "2027-03-08", "attendees": ["a@example.com\nX:1"]}), "address"),
        (json!({"start": "2027-03-08"}), "`title` is required"),
    ] {
        assert!(edit(fields, |editor| editor.create("n")).err().unwrap().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn an_edit_of_one_occurrence_leaves_every_other_as_it_was() {
    let mut rng = fastrand::Rng::with_seed(7);
    let starts =
        [";TZID=America/New_York:20270310T090000", ":20270325T013000Z", ":20270326T023000", ";VALUE=DATE:20270320"];
    for round in 0..24 {
        let rule = rng.choice(["DAILY;COUNT=6", "WEEKLY;COUNT=5", "MONTHLY;UNTIL=20270801"]).unwrap();
        let mut file = calendar(&[&format!("UID:s\nSUMMARY:Old\nDTSTART{}\nRRULE:FREQ={rule}", starts[round % 4])]);
        for step in 0.. {
            let (mut expected, found) = (listing(&file), all(&file));
            let nth = rng.usize(..found.len());
            if rng.bool() {
                let edited = edit(json!({"title": format!("T{step}")}), |editor| editor.update_one(&file, &found[nth]));
                expected[nth] = format!("{} T{step}", expected[nth].rsplit_once(' ').unwrap().0);
                file = edited.unwrap().calendar;
            } else {
                expected.remove(nth);
                let Some(rest) = cancel_one(&file, &found[nth], &home()).unwrap() else {
                    assert!(expected.is_empty());
                    break;
                };
                file = rest;
            }
            assert_eq!(listing(&file), expected);
        }
    }
}
