//! Creating, updating and cancelling events on Radicale.

use serde_json::{Value, json};

use crate::calendar_read::{STANDUP, calendar, spring};
use crate::services::{Radicale, Relay};
use crate::support::{Owner, calendar_config, user};
use anyy_testkit::{Agent, assert_has};

const LUNCH: &str = "UID:lunch\nSUMMARY:Lunch\nDTSTART:20270310T110000Z\nDTEND:20270310T120000Z";

/// The id of the first event on a day.
fn id_on(agent: &Agent, day: &str) -> String {
    let listed = agent.call_ok("calendar_list", json!({"from": day, "to": day}));
    listed.lines().nth(1).unwrap_or_else(|| panic!("{listed}")).rsplit_once("id ").unwrap().1.to_owned()
}

/// Makes a change, seeing to it that the server is written to once, and only after approval. Returns the plan.
fn change(agent: &Agent, relay: &Relay, tool: &str, arguments: Value) -> String {
    let writes = || ["PUT /", "DELETE /"].map(|method| relay.sent().matches(method).count()).iter().sum::<usize>();
    let before = writes();
    let pending = agent.plan(tool, arguments);
    assert_eq!(writes(), before);
    agent.approve_twice(&pending);
    assert_eq!(writes(), before + 1);
    pending.shown
}

fn start() -> (Radicale, Relay, Agent) {
    let server = Radicale::start();
    let relay = Relay::to(server.port);
    let agent = user(&calendar_config(relay.port));
    (server, relay, agent)
}

#[test]
#[ignore = "needs Radicale"]
fn an_event_is_created_moved_and_cancelled() {
    let (server, relay, agent) = start();
    server.add_calendar("Work");
    server.put("lunch", &calendar(&[LUNCH]));
    let event = json!({
        "title": "Review; part 1", "start": "2027-03-10T11:30", "location": "Room 4", "calendar": "Work",
        "description": "Agenda\nEND:VEVENT", "attendees": ["a@example.com"], "reminders": [15],
    });
    let plan = change(&agent, &relay, "calendar_create", event);
    assert_has(
        &plan,
        &["to Work", "Wed 2027-03-10 11:30-12:30", "a@example.com", "15 min before", "Clashes with", "Lunch"],
    );
    let [file] = server.files("Work").try_into().unwrap();
    assert_has(
        &file,
        &["DTSTART;TZID=Europe/Berlin:20270310T113000", "DESCRIPTION:Agenda\\nEND:VEVENT", "TRIGGER:-PT15M"],
    );

    let moved = json!({"id": id_on(&agent, "2027-03-10"), "start": "2027-03-11T09:00", "location": ""});
    assert_has(&change(&agent, &relay, "calendar_update", moved), &["→ Thu 2027-03-11 09:00-10:00", "Room 4 → (none)"]);
    assert_eq!(spring(&agent), ["Wed 2027-03-10 12:00-13:00 | Lunch", "Thu 2027-03-11 09:00-10:00 | Review; part 1"]);

    change(&agent, &relay, "calendar_cancel", json!({"id": id_on(&agent, "2027-03-11")}));
    assert_eq!((server.files("Work").len(), server.files("Home").len()), (0, 1));
}

#[test]
#[ignore = "needs Radicale"]
fn one_occurrence_or_the_whole_series_changes() {
    let (server, relay, agent) = start();
    server.put("standup", &calendar(&STANDUP));
    let on = |day| id_on(&agent, day);
    agent.fails("calendar_cancel", json!({"id": on("2027-03-08")}), "invalid", "give `scope`");

    change(&agent, &relay, "calendar_update", json!({"id": on("2027-03-15"), "scope": "occurrence", "title": "Demo"}));
    change(&agent, &relay, "calendar_cancel", json!({"id": on("2027-03-29"), "scope": "occurrence"}));
    let later = json!({"id": on("2027-03-08"), "scope": "series", "start": "2027-03-08T16:00"});
    assert_has(&change(&agent, &relay, "calendar_update", later), &["every occurrence of"]);
    let expected = [
        "Mon 2027-03-08 16:00-16:30 | Standup",
        "Mon 2027-03-15 15:00-15:30 | Demo",
        "Tue 2027-04-06 18:00-18:30 | Late standup",
    ];
    assert_eq!(spring(&agent), expected);

    change(&agent, &relay, "calendar_cancel", json!({"id": on("2027-03-15"), "scope": "series"}));
    assert!(server.files("Home").is_empty());
}

#[test]
#[ignore = "needs Radicale"]
fn renaming_a_weekly_all_day_event_keeps_every_other_line() {
    let (server, relay, agent) = start();
    let bins = "UID:bins\nSUMMARY:Bins\nDTSTART;VALUE=DATE:20270320\nDTEND;VALUE=DATE:20270321\nSEQUENCE:3\n\
                RRULE:FREQ=WEEKLY;COUNT=3\nEXDATE;VALUE=DATE:20270327\nX-APP-COLOUR;X-SHADE=dark:green\n\
                ORGANIZER:mailto:me@example.com\nATTENDEE;CN=\"Flat, upstairs\";PARTSTAT=ACCEPTED:mailto:a@example.com\n\
                BEGIN:VALARM\nACTION:DISPLAY\nDESCRIPTION:Bins\nTRIGGER:-PT6H\nEND:VALARM";
    server.put("bins", &calendar(&[bins]));
    assert_eq!(spring(&agent), ["Sat 2027-03-20 all day | Bins", "Sat 2027-04-03 all day | Bins"]);
    let lines = || -> Vec<String> {
        let is_stamp = |line: &&str| line.starts_with("DTSTAMP") || line.starts_with("LAST-MODIFIED");
        server.files("Home")[0].lines().filter(|line| !is_stamp(line)).map(str::to_owned).collect()
    };
    let expected: Vec<_> = lines().iter().map(|line| line.replace("SUMMARY:Bins", "SUMMARY:Paper")).collect();
    let renamed = json!({"id": id_on(&agent, "2027-04-03"), "scope": "series", "title": "Paper"});
    assert_has(&change(&agent, &relay, "calendar_update", renamed), &["Bins → Paper"]);
    assert_eq!(lines(), expected);
}

#[test]
#[ignore = "needs Radicale"]
fn an_event_that_changed_while_its_plan_waited_is_left_alone() {
    let (server, _relay, agent) = start();
    server.put("lunch", &calendar(&[LUNCH]));
    let id = id_on(&agent, "2027-03-10");
    let plans = [
        agent.plan("calendar_update", json!({"id": id, "title": "Mine"})),
        agent.plan("calendar_cancel", json!({"id": id})),
    ];
    server.put("lunch", &calendar(&[&LUNCH.replace("SUMMARY:Lunch", "SUMMARY:Theirs")]));
    for plan in plans {
        let refused = agent.approve_once(&plan);
        assert_eq!(refused.status, "error");
        assert_has(&refused.content, &["changed or removed after this plan was made"]);
    }
    assert_eq!(spring(&agent), ["Wed 2027-03-10 12:00-13:00 | Theirs"]);
}

#[test]
#[ignore = "needs Radicale"]
fn a_change_that_is_killed_is_unknown_and_not_repeated() {
    let (server, relay, agent) = start();
    let killed = |tool, arguments, method| {
        relay.withhold_after(method);
        agent.kill_during_replay(tool, arguments, || relay.is_withholding(), || relay.hang_up());
        assert_eq!(relay.sent().matches(method).count(), 1);
    };
    killed("calendar_create", json!({"title": "Trip", "start": "2027-03-10"}), "PUT /");
    assert_eq!(spring(&agent), ["Wed 2027-03-10 all day | Trip"]);
    killed("calendar_update", json!({"id": id_on(&agent, "2027-03-10"), "title": "Hike"}), "PUT /");
    assert_eq!(spring(&agent), ["Wed 2027-03-10 all day | Hike"]);
    killed("calendar_cancel", json!({"id": id_on(&agent, "2027-03-10")}), "DELETE /");
    assert!(server.files("Home").is_empty());
}
