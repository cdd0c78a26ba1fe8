//! `anyy undo`, its listing, and expiry.

use anyy_testkit::{Agent, Ran, Step, assert_has, wait_until};
use serde_json::{Value, json};

use crate::{ALLOW_EDITS, approved, chmod, tree, trusted, write_file};

fn statuses(agent: &Agent) -> Vec<String> {
    let plans: Vec<Value> = serde_json::from_value(agent.cli(&["undo", "--list", "--json"]).json()).unwrap();
    plans.iter().rev().map(|plan| plan["status"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn repeating_goes_further_back_and_an_undo_can_be_undone() {
    let agent = trusted();
    let first = write_file(&agent, "new/a.txt", "one\n");
    let second = write_file(&agent, "new/a.txt", "two\n");
    assert_has(&agent.ok(&["undo", "--list"]), &[&first, &second, "applied", "change new/a.txt (+1 -1)"]);
    assert_has(&agent.ok(&["undo", "--show"]), &[&second, "-one\n+two"]);

    assert_has(&agent.ok(&["undo"]), &[&format!("Undid {second}")]);
    assert_eq!(agent.read("new/a.txt"), "one\n");
    let printed = agent.ok(&["undo"]);
    assert!(!agent.exists("new"));
    assert_has(&agent.cli(&["undo"]).expect(1).stderr, &["nothing to undo"]);
    assert_has(&agent.cli(&["undo", &first]).expect(1).stderr, &["already been undone"]);
    agent.cli(&["undo", "p_none"]).expect(2);

    agent.ok(&["undo", printed.split_whitespace().last().unwrap()]);
    assert_eq!(agent.read("new/a.txt"), "one\n");
    assert_eq!(statuses(&agent), ["applied", "undone", "applied", "undone", "applied"]);
    assert_has(&agent.ok(&["audit", "list"]), &["undo"]);
}

#[test]
fn a_file_that_changed_since_is_not_touched() {
    let agent = trusted();
    write_file(&agent, "a.txt", "the model's\n");
    agent.write("a.txt", "own\n");
    assert_has(&agent.cli(&["undo"]).expect(1).stderr, &["a.txt changed"]);
    assert_eq!((agent.read("a.txt"), statuses(&agent)), ("own\n".into(), vec!["applied".into()]));
}

#[test]
fn each_workspace_has_its_own_latest_plan() {
    let agent = trusted();
    let id = write_file(&agent, "a.txt", "a");
    let elsewhere = |args: &[&str]| Ran::finish(agent.command(args).current_dir(agent.root()).spawn().unwrap());
    elsewhere(&["undo"]).expect(1);
    assert!(!elsewhere(&["undo", "--list"]).stdout.contains(&id));
    assert_has(&elsewhere(&["undo", "--list", "--all"]).stdout, &[&id]);
    elsewhere(&["undo", &id]).expect(0);
    assert!(!agent.exists("a.txt"));
}

#[test]
fn undos_at_the_same_time_take_back_one_plan_each() {
    let agent = trusted();
    (0..5).for_each(|number| _ = write_file(&agent, "a.txt", &number.to_string()));
    let undos: Vec<_> = (0..4).map(|_| agent.spawn(&["undo"])).collect();
    undos.into_iter().for_each(|undo| _ = Ran::finish(undo).expect(0));
    assert_eq!(agent.read("a.txt"), "0");
}

#[test]
fn the_model_hears_of_an_undo() {
    let agent = trusted();
    agent.model().play([Step::call("write_file", json!({"path": "a.txt", "content": "a"}))]);
    agent.run(&["write it"]).expect(0);
    agent.ok(&["undo"]);
    agent.run(&["--continue", "and now?"]).expect(0);
    assert_has(&agent.model().last_request().last_user_text(), &["undid", "delete a.txt"]);
}

#[test]
fn a_command_that_ran_for_real_is_undone_with_modes_and_links() {
    let agent = Agent::new("");
    agent.write("docs/a.md", "a");
    chmod(&agent.write("run.sh", "echo"), 0o750);
    let before = tree(&agent.workspace());
    let command = "rm -r docs; chmod 600 run.sh; ln -s run.sh docs; mkdir -p x/y; echo new > x/y/z";
    approved(&agent, "bash", json!({"command": command, "access": "full"})).expect("success");
    assert_ne!(tree(&agent.workspace()), before);
    agent.ok(&["undo"]);
    assert_eq!(tree(&agent.workspace()), before);
}

#[test]
fn the_oldest_plans_expire_under_the_disk_budget_and_a_waiting_one_does_not() {
    let agent = Agent::new("undo: {max_megabytes: 1}\ntool_governance: {rules: [{path: 'big*', decision: allow}]}");
    agent.call("write_file", json!({"path": "waiting", "content": "staged"})).expect("change_plan_created");
    let replace = |number: u8| {
        agent.write(format!("big{number}"), vec![b'a' + number; 400_000]);
        write_file(&agent, &format!("big{number}"), "small")
    };
    let ids: Vec<_> = (0..6).map(replace).collect();
    assert_eq!(statuses(&agent), ["expired", "expired", "expired", "expired", "applied", "applied"]);
    let kept: usize = tree(&agent.profile().join("vault")).values().map(|(_, content)| content.len()).sum();
    assert!(kept <= 1_000_000, "{kept}");
    assert_has(&agent.cli(&["undo", &ids[0]]).expect(1).stderr, &["expired"]);
    agent.ok(&["undo", &ids[4]]);
    assert_eq!(agent.read("big4"), "e".repeat(400_000));
    agent.approve(&[]).expect(0);
    assert_eq!(agent.read("waiting"), "staged");
}

#[test]
fn plans_expire_with_age() {
    let agent = Agent::new(&format!("{ALLOW_EDITS}undo: {{max_days: 2}}"));
    agent.set_env("ANYY_CLOCK", "2030-01-01T00:00:00Z");
    write_file(&agent, "a.txt", "a");
    agent.stop_gateway();
    agent.set_env("ANYY_CLOCK", "2030-01-04T00:00:00Z");
    write_file(&agent, "b.txt", "b");
    agent.run(&["hello"]).expect(0);
    wait_until("the older plan has expired", || statuses(&agent) == ["expired", "applied"]);
}
