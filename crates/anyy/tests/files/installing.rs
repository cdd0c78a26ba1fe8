//! `anyy skills install` and `remove`.

use std::os::unix::fs::symlink;

use anyy_testkit::{Agent, Ran, assert_has};

use crate::{chmod, manifest, mode, tree};

fn installed(agent: &Agent) -> Vec<String> {
    let listing = agent.cli(&["skills", "list", "--json"]).json();
    listing["skills"].as_array().unwrap().iter().map(|skill| skill["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_folder_is_installed_only_after_its_plan_is_approved() {
    let agent = Agent::new("");
    agent.write("download/SKILL.md", manifest("tidy", "metadata: {toolsets: email}\n"));
    chmod(&agent.write("download/scripts/run.sh", "echo tidy\n"), 0o755);
    symlink(agent.write("../.ssh/id_test", "made-up"), agent.workspace().join("download/key")).unwrap();
    let asked = agent.cli(&["skills", "install", "download"]).expect(3);
    assert_has(&asked.stderr, &["Install 1 skill: tidy", "Toolsets that tidy adds", "email", "+echo tidy"]);
    assert!(installed(&agent).is_empty());

    agent.approve(&[]).expect(0);
    let folder = agent.profile().join("skills/tidy");
    assert_eq!((mode(&folder.join("scripts/run.sh")), agent.exists(folder.join("key"))), (0o755, false));
    assert_has(&agent.ok(&["skills", "install", "download"]), &["Already installed"]);

    let before = tree(&folder);
    agent.ok(&["skills", "remove", "tidy", "--yes"]);
    assert!(!folder.exists());
    agent.ok(&["undo"]);
    assert_eq!(tree(&folder), before);
}

#[test]
fn a_repository_is_cloned_and_its_skills_can_be_picked() {
    let agent = Agent::new("");
    for (place, name) in [("skills", "one"), ("skills/.curated", "two"), (".agents/skills", "three")] {
        agent.write(format!("repo/{place}/{name}/SKILL.md"), manifest(name, ""));
    }
    agent.write("repo/skills/broken/SKILL.md", "no front matter");
    let commit =
        "cd repo && git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm skills";
    Ran::finish(agent.program("sh").args(["-c", commit]).spawn().unwrap()).expect(0);
    let url = format!("file://{}/repo", agent.workspace().display());

    agent.ok(&["skills", "install", &url, "--only", "one,two", "--yes"]);
    assert_eq!(installed(&agent), ["one", "two"]);
    // The clone is gone by the time that this plan is approved.
    agent.cli(&["skills", "install", &url]).expect(3);
    assert_has(&agent.approve(&[]).text(), &["Left out", "broken/SKILL.md:1"]);
    assert_eq!(installed(&agent), ["one", "three", "two"]);

    assert_has(&agent.cli(&["skills", "install", &url, "--only", "four"]).expect(1).stderr, &["no skill `four`"]);
    assert_has(&agent.cli(&["skills", "install", &format!("{url}-gone")]).expect(1).stderr, &["cannot clone"]);
    assert_has(&agent.cli(&["skills", "install", "nowhere"]).expect(2).stderr, &["neither a folder nor a git URL"]);
}

#[test]
fn a_manifest_cannot_name_a_place_outside_the_skills() {
    let agent = Agent::new("");
    agent.write("tidy/SKILL.md", manifest("../../escaped", ""));
    agent.ok(&["skills", "install", "tidy", "--yes"]);
    assert_eq!((installed(&agent), agent.exists("../escaped")), (vec!["tidy".into()], false));
}
