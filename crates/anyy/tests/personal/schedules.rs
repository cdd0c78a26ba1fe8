//! When jobs run: across clock changes, sleep and restarts.

use anyy_testkit::{Agent, assert_has};
use serde_json::{Value, json};

use crate::support::{FRIDAY, add_job, agent_at, column, get, list, notices, set_clock, settled_runs, text};

fn add_reminder(agent: &Agent, schedule: &str) -> String {
    add_job(agent, schedule, &["--kind", "reminder", "Stretch"])
}

fn due_times(runs: &[Value]) -> Vec<String> {
    runs.iter()
        .map(|run| jiff::Timestamp::from_millisecond(run["due_at"].as_i64().unwrap()).unwrap().to_string())
        .collect()
}

#[test]
fn a_new_job_shows_its_next_runs_and_keeps_the_systems_zone() {
    let agent = agent_at(FRIDAY, "");
    agent.set_env("TZ", "America/New_York");
    let shown = agent.ok(&["cron", "add", "--schedule", "0 9 * * 1-5", "News"]);
    assert_has(&shown, &["America/New_York", "Fri 2030-03-08 09:00", "Mon 2030-03-11 09:00"]);

    agent.stop_gateway();
    agent.set_env("TZ", "Asia/Tokyo");
    let days = ["08T09:00:00-05", "11T09:00:00-04", "12T09:00:00-04", "13T09:00:00-04", "14T09:00:00-04"];
    assert_eq!(list(&agent, &["cron", "list"])[0]["next_runs"], json!(days.map(|day| format!("2030-03-{day}:00"))));
    for sunday in ["0 9 * * 0", "0 9 * * 7"] {
        let preview = agent.rpc("automations.preview", json!({ "schedule": sunday, "timezone": "UTC" }));
        assert_eq!(preview["next_runs"][0], "2030-03-10T09:00:00+00:00");
    }
}

#[test]
fn a_skipped_time_and_a_repeated_time_each_run_once() {
    for (start, schedule, expected) in [
        (FRIDAY, "30 2 * * *", ["2030-03-09T07:30:00Z", "2030-03-10T07:00:00Z", "2030-03-11T06:30:00Z"]),
        (FRIDAY, "0 9 * * *", ["2030-03-08T14:00:00Z", "2030-03-09T14:00:00Z", "2030-03-10T13:00:00Z"]),
        (
            "2030-11-01T12:00:00Z",
            "30 1 * * *",
            ["2030-11-02T05:30:00Z", "2030-11-03T05:30:00Z", "2030-11-04T06:30:00Z"],
        ),
    ] {
        let agent = agent_at(start, "timezone: America/New_York");
        let job = add_reminder(&agent, schedule);
        for (count, time) in (1..).zip(expected) {
            set_clock(&agent, time);
            settled_runs(&agent, &job, count);
        }
        let runs = settled_runs(&agent, &job, 3);
        assert_eq!(due_times(&runs), expected);
        assert_eq!(notices(&agent), ["Reminder: Stretch"; 3]);
        assert!(agent.model().requests().is_empty());
    }
}

#[test]
fn hours_are_elapsed_time_across_a_clock_change() {
    let agent = agent_at("2030-03-10T06:00:00Z", "timezone: America/New_York");
    let job = add_reminder(&agent, "in 2h");
    assert_eq!(get(&agent, &["cron", "show", &job])["next_runs"], json!(["2030-03-10T04:00:00-04:00"]));
}

#[test]
fn after_a_sleep_a_job_runs_once_late_and_the_rest_are_missed() {
    let agent = agent_at(FRIDAY, "");
    let (job, punctual) =
        (add_reminder(&agent, "0 9 * * *"), add_job(&agent, "0 9 * * *", &["--catch-up", "false", "News"]));
    set_clock(&agent, "2030-03-11T15:00:00Z");

    let runs = settled_runs(&agent, &job, 3);
    assert_eq!(column(&runs, "status"), ["missed", "missed", "completed"]);
    assert_eq!(runs[2]["late"], true);
    assert_eq!(column(&settled_runs(&agent, &punctual, 3), "status"), ["missed"; 3]);
    assert_eq!(notices(&agent), ["Reminder (late; it was due Mon 2030-03-11 09:00): Stretch"]);
    assert_eq!(get(&agent, &["cron", "show", &job])["next_runs"][0], "2030-03-12T09:00:00+00:00");
}

#[test]
fn a_long_sleep_leaves_a_short_history() {
    let agent = agent_at(FRIDAY, "");
    let job = add_reminder(&agent, "* * * * *");
    set_clock(&agent, "2031-03-08T12:00:10Z");
    let last = settled_runs(&agent, &job, 101).pop().unwrap();
    assert_eq!(last["status"], "completed");
    assert_eq!(due_times(&[last]), ["2031-03-08T12:00:00Z"]);
}

#[test]
fn restarts_and_a_clock_set_back_never_repeat_an_occurrence() {
    let agent = agent_at(FRIDAY, "");
    let job = add_reminder(&agent, "every 10m");
    for now in ["12:10:20", "12:10:20", "12:05:00", "12:10:00", "12:20:00"] {
        agent.kill_gateway();
        set_clock(&agent, &format!("2030-03-08T{now}Z"));
    }
    assert_eq!(due_times(&settled_runs(&agent, &job, 2)), ["2030-03-08T12:10:00Z", "2030-03-08T12:20:00Z"]);
    assert_eq!(notices(&agent).len(), 2);
}

#[test]
fn a_clock_with_fractions_of_a_millisecond_gives_one_run() {
    let agent = agent_at("2030-03-08T12:00:00.123456789Z", "");
    let jobs = ["in 10m", "every 10m", "*/10 * * * *"].map(|schedule| add_reminder(&agent, schedule));
    set_clock(&agent, "2030-03-08T12:10:05.987654321Z");
    for job in jobs {
        assert_eq!(settled_runs(&agent, &job, 1)[0]["status"], "completed");
        assert!(!text(&get(&agent, &["cron", "show", &job])["next_runs"]).contains('.'));
    }
}

#[test]
fn the_real_clock_wakes_the_scheduler_and_a_schedule_keeps_the_gateway() {
    let agent = Agent::new("gateway: {idle_seconds: 1}");
    let job = add_reminder(&agent, "in 3s");
    anyy_testkit::wait_until("the gateway has left", || agent.gateway_pid().is_none());
    let sql = "SELECT status FROM job_runs WHERE job_id = ?";
    let status: String = crate::support::database(&agent).query_row(sql, [&job], |row| row.get(0)).unwrap();
    assert_eq!(status, "completed");
}

#[test]
fn a_paused_job_owes_nothing_when_it_resumes() {
    let agent = agent_at(FRIDAY, "");
    let job = add_reminder(&agent, "0 9 * * *");
    assert_eq!(get(&agent, &["cron", "pause", &job])["next_runs"], json!([]));
    set_clock(&agent, "2030-03-20T10:00:00Z");
    assert_eq!(get(&agent, &["cron", "resume", &job])["next_runs"][0], "2030-03-21T09:00:00+00:00");
    let edited = get(&agent, &["cron", "edit", &job, "--timezone", "Asia/Tokyo"]);
    assert_eq!(edited["next_runs"][0], "2030-03-21T09:00:00+09:00");
    settled_runs(&agent, &job, 0);
}

#[test]
fn a_bad_job_is_refused_with_the_reason() {
    let agent = agent_at(FRIDAY, "");
    for (schedule, more, reason) in [
        ("0 9 30 2 *", &[][..], "never run"),
        ("0 0 9 * * 1", &[], "five fields"),
        ("61 * * * *", &[], "cron expression"),
        ("every 5s", &[], "min_interval_seconds"),
        ("2020-01-01 09:00", &[], "2030-03-08"),
        ("sometime", &[], "sometime"),
        ("every day", &["--timezone", "Mars/Base"], "IANA"),
        ("every day", &["--to", "phone"], "CHANNEL:CHAT"),
        ("every day", &["--to", "phone:1"], "no channel"),
        ("every day", &["--kind", "monitor", "--toolsets", "web"], "messaging"),
    ] {
        let refused = agent.cli(&[&["cron", "add", "--schedule", schedule, "News"], more].concat()).expect(2);
        assert_has(&refused.stderr, &[reason]);
    }
    assert!(list(&agent, &["cron", "list", "--all"]).is_empty());
}
