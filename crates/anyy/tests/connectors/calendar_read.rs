//! Listing and drafting, on feeds and on Radicale.

use anyy_testkit::Step;
use serde_json::json;

use crate::services::Radicale;
use crate::support::{Owner, calendar_config, user};
use anyy_testkit::{Agent, assert_has};

/// Mondays at 09:00 in New York, whose clocks change two weeks before Berlin's. One is dropped and one moved.
pub const STANDUP: [&str; 2] = [
    "UID:standup\nSUMMARY:Standup\nDTSTART;TZID=America/New_York:20270308T090000\nDURATION:PT30M\n\
     RRULE:FREQ=WEEKLY;COUNT=5\nEXDATE;TZID=America/New_York:20270322T090000",
    "UID:standup\nSUMMARY:Late standup\nRECURRENCE-ID;TZID=America/New_York:20270405T090000\n\
     DTSTART:20270406T160000Z\nDURATION:PT30M",
];
const STANDUPS: [&str; 4] = [
    "Mon 2027-03-08 15:00-15:30 | Standup",
    "Mon 2027-03-15 14:00-14:30 | Standup",
    "Mon 2027-03-29 15:00-15:30 | Standup",
    "Tue 2027-04-06 18:00-18:30 | Late standup",
];

pub fn calendar(events: &[&str]) -> String {
    let events: String =
        events.iter().map(|event| format!("BEGIN:VEVENT\nDTSTAMP:20270101T000000Z\n{event}\nEND:VEVENT\n")).collect();
    format!("BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:-//test//EN\n{events}END:VCALENDAR\n")
}

/// The time and title of each event in spring 2027.
pub fn spring(agent: &Agent) -> Vec<String> {
    let listed = agent.call_ok("calendar_list", json!({"from": "2027-03-01", "to": "2027-04-30"}));
    listed.lines().skip(1).map(|line| line.split(" | ").take(2).collect::<Vec<_>>().join(" | ")).collect()
}

/// An agent with one feed for each of these bodies, named `feed0` and so on.
fn with_feeds(bodies: Vec<Vec<u8>>) -> Agent {
    let (agent, mut config) = (user(""), "toolsets: {default: [calendar]}\ncalendar:\n  feeds:\n".to_owned());
    for (number, body) in bodies.into_iter().enumerate() {
        agent.model().route(&format!("/{number}.ics"), move |_| Step::http(200, body.clone()));
        config += &format!("    feed{number}: {{url: \"http://127.0.0.1:{}/{number}.ics\"}}\n", agent.model().port());
    }
    agent.configure(&config);
    agent
}

#[test]
#[ignore = "needs Radicale"]
fn calendars_are_discovered_and_repeats_expanded_in_the_users_zone() {
    let server = Radicale::start();
    server.add_calendar("Work");
    server.put("standup", &calendar(&STANDUP));
    let agent = user(&calendar_config(server.port));
    assert_eq!(spring(&agent), STANDUPS);
    let list = |more: &str, value: &str| agent.call_ok("calendar_list", json!({"from": "2027-04-01", more: value}));
    assert_has(&list("query", "LATE"), &["1 event,", "Europe/Berlin", "Calendars: Home, Work"]);
    assert_has(&list("calendar", "work"), &["0 events"]);
    agent.fails("calendar_list", json!({"calendar": "Gym"}), "invalid", "there are: Home, Work");
}

#[test]
fn a_feed_reads_the_same_however_it_was_saved_and_cannot_be_changed() {
    let text = calendar(&STANDUP);
    let saved = [
        text.clone(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\n\n").replace("BEGIN:VEVENT", "begin:vevent").replace("RRULE:FREQ", "rrule:freq"),
        text.replace("America/New_York", "\"Eastern Standard Time\""),
    ];
    let agent = with_feeds(saved.iter().map(|text| text.clone().into_bytes()).collect());
    assert_eq!(spring(&agent), STANDUPS.map(|line| [line; 4]).concat());
    agent.fails("calendar_create", json!({"title": "x", "start": "2027-03-08"}), "unavailable", "CalDAV account");
}

#[test]
fn a_calendar_that_cannot_be_read_is_named_and_hides_no_other() {
    let endless = calendar(&["UID:x\nSUMMARY:Tick\nDTSTART:20270101T000000Z\nRRULE:FREQ=SECONDLY"]);
    let agent = with_feeds(vec![calendar(&STANDUP).into(), "<html>Sign in</html>".into(), endless.into()]);
    let listed = agent.call_ok("calendar_list", json!({"from": "2027-03-08"}));
    assert_has(&listed, &["1 event,", "feed1: this is not iCalendar", "feed2: `Tick`: the event repeats too often"]);
    agent.fails("calendar_list", json!({"from": "2027-03-08", "to": "2027-03-01"}), "invalid", "before `from`");
}

#[test]
#[ignore = "needs Radicale"]
fn a_draft_reports_clashes_and_changes_nothing() {
    let server = Radicale::start();
    server.put("standup", &calendar(&STANDUP));
    server.put("free", &calendar(&["UID:free\nSUMMARY:Name day\nDTSTART;VALUE=DATE:20270315\nTRANSP:TRANSPARENT"]));
    let (agent, before) = (user(&calendar_config(server.port)), server.files("Home"));
    let draft = |start| agent.call_ok("calendar_draft", json!({"title": "Dentist", "start": start}));
    assert_has(&draft("2027-03-15T13:15"), &["Not saved", "Clashes with: Standup, Mon 2027-03-15 14:00-14:30 (Home)"]);
    assert_has(&draft("2027-03-15T13:00"), &["Clashes: none"]);
    assert_has(&draft("2027-03-22T14:00"), &["Clashes: none"]);
    assert_eq!(server.files("Home"), before);
}
