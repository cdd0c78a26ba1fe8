//! What holds for any import: approval, repetition, secrets, undo and damage.

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

use crate::hermes::{Hermes, IMPORT};
use crate::support::{KEY, TOKEN, config, contents, holders, items, listed, newcomer, resume, skill};

fn counts(agent: &Agent) -> [usize; 3] {
    ["memory.list", "automations.list", "sessions.list"].map(|method| items(agent, method).len())
}

#[test]
fn nothing_changes_before_approval_and_the_source_never_does() {
    let agent = Agent::new("# mine\ntool_governance: {rules: [{tool: import_profile, decision: allow}]}\n");
    let hermes = Hermes::new(&agent);
    let (source, settings) = (contents(&hermes.root), agent.read(agent.profile().join("config.yaml")));
    let shown =
        ["The NAS is called attic", "brief (0 9 * * 1-5): Brief me", "4 messages in 1 conversation", "Skills: brew"];
    assert_has(&agent.ok(&["import", "hermes", "--dry-run"]), &shown);
    assert!(agent.approvals().is_empty());
    agent.cli(&["import", "hermes", "--skip", "persona,skills,mcp"]).expect(3);
    agent.deny(&[]);

    let plan = agent.cli(&["import", "hermes", "--secrets"]).expect(3).stderr;
    assert_has(&plan, &[&shown[..], &["+You are Quill.", "docs-server", "Copied to .env: BRAVE_API_KEY"]].concat());
    assert!(!plan.contains(KEY) && !plan.contains(TOKEN) && holders(&agent, TOKEN).is_empty());
    assert_eq!(counts(&agent), [0; 3]);
    assert!(!agent.exists(agent.profile().join("SOUL.md")));
    assert_eq!(agent.read(agent.profile().join("config.yaml")), settings);

    agent.kill_gateway();
    agent.approve(&[]).expect(0);
    assert_eq!(counts(&agent), [3, 1, 1]);
    assert_has(&agent.read(agent.profile().join("config.yaml")), &["# mine\n", "docs-server"]);
    assert!(contents(&hermes.root) == source);
    assert_has(&agent.ok(&["audit", "list"]), &["import_profile"]);
}

#[test]
fn what_changes_in_the_source_while_the_plan_waits_is_not_imported() {
    let agent = Agent::new("");
    let hermes = Hermes::new(&agent);
    hermes.session("two", "cli", &[("user", "Shown")]);
    agent.cli(&["import", "hermes"]).expect(3);
    agent.write(hermes.root.join("memories/USER.md"), "Unseen");
    agent.write(hermes.root.join("SOUL.md"), "Unseen");
    hermes.say("one", &[("user", "Unseen")]);
    hermes.db.execute("UPDATE messages SET content = 'Unseen' WHERE content = 'Shown'", []).unwrap();
    assert_has(&agent.approve(&[]).text(), &["1 conversation: changed after the plan was made"]);
    assert_eq!(holders(&agent, "Unseen"), [""; 0]);
}

#[test]
fn a_second_import_brings_only_what_is_new() {
    let agent = Agent::new("");
    let hermes = Hermes::new(&agent);
    agent.rpc("memory.add", json!({"content": "喜欢绿茶"}));
    assert_has(&agent.ok(&IMPORT), &["2 memories"]);
    let attic = items(&agent, "memory.list").into_iter().find(|entry| entry["content"] == "The NAS is called attic");
    agent.rpc("memory.remove", json!({"id": attic.unwrap()["id"]}));
    assert_has(&agent.ok(&["import", "hermes"]), &["nothing new"]);

    agent.write(hermes.root.join("memories/USER.md"), "喜欢绿茶\n§\nHas a cat");
    hermes.say("one", &[("user", "And my keys?"), ("assistant", "On the hook.")]);
    assert_has(&agent.ok(&IMPORT), &["Imported 1 memory and 1 conversation"]);
    assert_eq!(counts(&agent), [3, 1, 1]);
    let request = resume(&agent, "Where is my passport?");
    assert_eq!(["In the drawer.", "On the hook."].map(|text| request.raw.matches(text).count()), [1, 1]);

    // Both agents have now gone on with it.
    hermes.say("one", &[("user", "And my hat?")]);
    agent.ok(&IMPORT);
    assert_eq!(counts(&agent), [3, 1, 2]);
}

#[test]
fn secrets_are_copied_only_on_request_and_replace_none() {
    let agent = newcomer();
    let hermes = Hermes::new(&agent);
    agent.write(hermes.root.join("memories/USER.md"), format!("Their token is {TOKEN}"));
    assert_has(
        &agent.ok(&IMPORT),
        &["which --secrets copies: BRAVE_API_KEY, HERMES_CUSTOM_API_KEY", "need HERMES_CUSTOM_API_KEY"],
    );
    assert!([KEY, TOKEN, "brave-key"].iter().all(|secret| holders(&agent, secret).is_empty()));

    agent.write(agent.profile().join(".env"), "BRAVE_API_KEY=my-own-key\n");
    let report = agent.ok(&["import", "hermes", "--yes", "--secrets"]);
    assert_has(&report, &["Imported 2 secrets", "another value in Anyy's .env: BRAVE_API_KEY"]);
    let dotenv = agent.read(agent.profile().join(".env"));
    assert!(dotenv.contains("my-own-key") && dotenv.contains(KEY) && !dotenv.contains("TERMINAL_CWD"));
}

#[test]
fn what_anyy_has_is_kept_unless_overwritten_and_undo_brings_it_back() {
    let agent = Agent::new("timezone: Asia/Tokyo\n");
    let _hermes = Hermes::new(&agent);
    let persona = agent.write(agent.profile().join("SOUL.md"), "Mine");
    agent.write(agent.profile().join("skills/brew/SKILL.md"), skill("brew", "Mine"));
    let notes = agent.write(agent.profile().join("skills/brew/notes.md"), "Mine");
    let state = || (agent.read(&persona), agent.exists(&notes), config(&agent).timezone.unwrap());
    let mine = state();
    assert_has(&agent.ok(&IMPORT), &["the persona: Anyy has", "the skill brew: Anyy has", "model: Anyy has"]);
    assert_eq!(state(), mine);
    agent.ok(&["import", "hermes", "--yes", "--overwrite"]);
    assert_eq!(state(), ("You are Quill.\n".into(), false, "Europe/Berlin".into()));
    agent.ok(&["undo"]);
    assert_eq!(state(), mine);
}

#[test]
fn removal_spares_what_was_used_and_an_import_restores_the_rest() {
    let agent = Agent::new("");
    let hermes = Hermes::new(&agent);
    hermes.session("two", "cli", &[("user", "Continued")]);
    agent.ok(&IMPORT);
    agent.cli(&["import", "hermes", "--remove"]).expect(3);
    resume(&agent, "Continued");
    agent.rpc("memory.update", json!({"id": items(&agent, "memory.list")[0]["id"], "content": "Edited"}));
    assert_eq!(agent.approve(&[]).text(), "Removed 2 memories, 1 job and 1 conversation.");
    assert_eq!(
        [listed(&agent, "memory.list", "content"), listed(&agent, "sessions.list", "title")],
        [["Edited"], ["Continued"]]
    );
    agent.ok(&["undo"]);
    assert!(!agent.exists(agent.profile().join("SOUL.md")) && config(&agent).mcp.servers.is_empty());
    assert_has(&agent.ok(&IMPORT), &["the persona, 1 skill, 2 settings, 2 memories, 1 job and 1 conversation"]);
}

#[test]
fn a_damaged_or_oversized_part_is_named_and_stops_no_other() {
    let agent = Agent::new("memory: {max_entries: 3}\n");
    let write = |name: &str, text: &str| agent.write(agent.home().join(".hermes").join(name), text);
    assert_has(&agent.cli(&IMPORT).expect(1).stderr, &["holds no Hermes profile", "--from"]);
    write("config.yaml", &format!("model:\n  api_key: {KEY}\n bad: [\n"));
    let refused = agent.cli(&IMPORT).expect(1).stderr;
    assert!(refused.contains("config.yaml is not valid YAML") && !refused.contains(KEY), "{refused}");

    write("config.yaml", "");
    write("state.db", &"not a database ".repeat(100));
    write("cron/jobs.json", "{\"jobs\": [");
    write("memories/USER.md", &format!("{} end", "很".repeat(2500)));
    write("memories/MEMORY.md", "a\n§\nb\n§\nc");
    assert_has(
        &agent.ok(&IMPORT),
        &[
            "Imported 3 memories",
            "not a database",
            "jobs.json is not valid JSON",
            "up to 2 entries",
            "memory.max_entries",
        ],
    );
    assert_eq!(listed(&agent, "memory.list", "content").concat().matches('很').count(), 2500);
}

#[test]
fn a_model_cannot_import() {
    let agent = Agent::new("");
    let hermes = Hermes::new(&agent);
    agent
        .model()
        .play([Step::call("import_profile", json!({"source": "hermes", "from": hermes.root, "dry_run": true}))]);
    assert_eq!(agent.run(&["--toolsets", "import", "Move in"]).statuses(), ["unavailable"]);
    assert!(agent.model().last_request().tool_names().is_empty());
}
