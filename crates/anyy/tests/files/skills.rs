//! Finding, offering, activating and changing skills.

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

use crate::{add_skill, approved, manifest, utf16};

const ADDS_FILE: &str = "metadata:\n  toolsets: file, computer_use\n";

fn offers(agent: &Agent, tool: &str) -> bool {
    agent.model().last_request().tool_names().iter().any(|name| name == tool)
}

#[test]
fn only_names_and_descriptions_enter_the_prompt() {
    let agent = Agent::new("skills: {dirs: [~/common], disabled: [unwanted]}");
    add_skill(&agent, "invoices", "");
    add_skill(&agent, "unwanted", "");
    add_skill(&agent, "deploy", "disable-model-invocation: true\n");
    agent.write(".agents/skills/review/SKILL.md", manifest("review", ""));
    agent.write("../common/office/letters/SKILL.md", manifest("letters", ""));
    agent.run(&["hello"]).expect(0);
    let request = agent.model().last_request();
    assert_has(&request.system(), &["invoices: What invoices is for", "review: What", "letters: What"]);
    assert!(["The steps", "unwanted", "deploy"].iter().all(|text| !request.system().contains(text)));

    agent.run(&["--toolsets", "file", "hello"]).expect(0);
    assert!(!agent.model().last_request().contains("invoices"));
}

#[test]
fn a_large_library_stays_within_its_budget_and_can_be_searched() {
    let agent = Agent::new("");
    agent.run(&["hello"]).expect(0);
    let bare = agent.model().last_request().system().len();
    (0..2000).for_each(|number| _ = add_skill(&agent, &format!("skill-{number}"), ""));
    agent.run(&["hello"]).expect(0);
    let system = agent.model().last_request().system();
    assert!(system.len() < bare + 12_200 && system.contains("There are 2000"), "{system}");
    assert_eq!(agent.call_ok("skills_list", json!({"query": "SKILL-1999"})), "skill-1999: What skill-1999 is for");
    assert_has(&agent.call_ok("skills_list", json!({})), &["more; narrow with `query`"]);
}

#[test]
fn the_workspace_wins_a_name_unless_it_is_not_trusted() {
    let agent = Agent::new("");
    add_skill(&agent, "notes", "");
    agent.write("skills/notes/SKILL.md", manifest("project notes", ""));
    assert_has(&agent.ok(&["skills", "show", "notes"]), &["The steps of project notes."]);
    agent.configure("skills: {from_workspace: false}");
    assert_has(&agent.ok(&["skills", "show", "notes"]), &["The steps of notes."]);
}

#[test]
fn the_way_a_manifest_was_saved_changes_nothing() {
    let (agent, text) =
        (Agent::new(""), "---\nname: a\ndescription: Use for: invoices\nmetadata:\n  toolsets: [web]\n---\nBody\n");
    let crlf = text.replace('\n', "\r\n");
    let folded = text.replace("Use for: invoices", ">\n  Use for:\n  invoices\n");
    let saved = [text.into(), format!("\u{feff}\r\n{crlf}").into_bytes(), utf16(&crlf), folded.into_bytes()];
    for (index, content) in saved.iter().enumerate() {
        agent.write(format!("skills/s{index}/{}", if index == 0 { "skill.md" } else { "SKILL.md" }), content);
        let skill = &agent.cli(&["skills", "--json"]).json()["skills"][index];
        assert_eq!((&skill["description"], &skill["toolsets"]), (&json!("Use for: invoices"), &json!(["web"])));
    }
}

#[test]
fn a_skill_that_cannot_load_is_listed_with_file_line_and_reason() {
    let agent = Agent::new("");
    add_skill(&agent, "good", "");
    agent.write("skills/unfenced/SKILL.md", "name: a\ndescription: b\n---\n");
    agent.write("skills/nameless/SKILL.md", "---\nname: a\n---\n");
    agent.write("skills/tangled/SKILL.md", "---\ndescription: b\nmetadata:\n  toolsets: {a: b}\n---\n");
    let faults = ["unfenced/SKILL.md:1: it must start with a `---`", "nameless/SKILL.md:1: it needs a `description:`"];
    for listing in
        [agent.ok(&["skills"]), agent.call_ok("skills_reload", json!({})), agent.call_ok("skills_list", json!({}))]
    {
        assert_has(&listing, &faults);
        assert_has(&listing, &["tangled/SKILL.md:4: `metadata.toolsets`", "good"]);
    }
    assert_has(&agent.cli(&["run", "--skill", "unfenced", "go"]).expect(2).stderr, &faults[..1]);
    assert_has(&agent.cli(&["run", "--skill", "goood", "go"]).expect(2).stderr, &["nearest is `good`"]);
    agent.run(&["hello"]).expect(0);
}

#[test]
fn a_slash_command_or_flag_activates_a_skill_for_the_session() {
    let agent = Agent::new("toolsets: {default: [skills]}\ncomputer_use: {enabled: true}");
    agent.set_env("DISPLAY", ":77");
    add_skill(&agent, "tidy", &format!("disable-model-invocation: true\n{ADDS_FILE}"));
    agent.run(&["/usr is a directory"]).expect(0);
    assert!(!offers(&agent, "read_file"));
    for args in [&["/tidy the desk"][..], &["--skill", "tidy", "the desk"], &["--continue", "more"]] {
        agent.run(args).expect(0);
        assert_has(&agent.model().last_request().user_texts().concat(), &["The steps of tidy.", "the desk"]);
        assert!(offers(&agent, "read_file") && !offers(&agent, "computer_use"));
    }
    agent.model().play([Step::call("skill_view", json!({"name": "tidy"}))]);
    assert_eq!(agent.run(&["a new session"]).statuses(), ["unauthorized"]);
}

#[test]
fn a_skill_that_the_model_loads_adds_its_toolsets_from_the_next_turn() {
    let agent = Agent::new("toolsets: {default: [skills]}");
    add_skill(&agent, "tidy", ADDS_FILE);
    agent.model().play([Step::call("skill_view", json!({"name": "tidy"}))]);
    agent.run(&["tidy up"]).expect(0);
    assert_has(&agent.model().last_request().last_tool_result(), &["The steps of tidy."]);
    assert!(!offers(&agent, "read_file"));
    agent.run(&["--continue", "go on"]).expect(0);
    assert!(offers(&agent, "read_file"));
}

#[test]
fn a_skill_adds_nothing_to_an_explicit_or_narrowed_list() {
    let agent = Agent::new("toolsets: {default: [skills, subagents]}");
    add_skill(&agent, "tidy", ADDS_FILE);
    agent.run(&["--skill", "tidy", "--toolsets", "skills,subagents", "go"]).expect(0);
    assert!(!offers(&agent, "read_file"));
    for (stored, is_added) in [("skills", false), ("subagents skills skills", true)] {
        agent.rpc("turn.run", json!({"text": "/tidy", "session_toolsets": stored}));
        assert_eq!(offers(&agent, "read_file"), is_added, "{stored}");
    }
    // The session's stored list is no longer the profile's default.
    agent.run(&["/tidy"]).expect(0);
    agent.configure("toolsets: {default: [skills]}");
    agent.run(&["--continue", "again"]).expect(0);
    assert!(!offers(&agent, "read_file"));
}

#[test]
fn other_files_of_a_skill_can_be_viewed_and_nothing_outside_it() {
    let agent = Agent::new("");
    let folder = add_skill(&agent, "tidy", "").with_file_name("");
    agent.write(folder.join("references/rules.md"), "Rules\n");
    std::os::unix::fs::symlink(agent.write("../.ssh/id_test", "made-up"), folder.join("key")).unwrap();
    let view = |file| agent.call("skill_view", json!({"name": "tidy", "file": file}));
    assert_has(&view("").content, &["The steps of tidy.", "references/rules.md"]);
    assert_eq!(view("references/rules.md").content, "Rules\n");
    view("../../config.yaml").expect("invalid");
    view("key").expect("needs_approval");
}

#[test]
fn managing_a_skill_is_a_plan_with_a_diff_and_an_undo() {
    let agent = Agent::new("");
    let (file, content) = (agent.profile().join("skills/tidy/SKILL.md"), manifest("tidy", ""));
    let write =
        |name, content| agent.call("skill_manage", json!({"action": "write", "name": name, "content": content}));
    assert_has(&write("tidy", "no front matter").expect("invalid").content, &["would not load"]);
    write("../tidy", &content).expect("invalid");
    write("tidy", &content).expect("change_plan_created");
    assert_has(&agent.ok(&["approvals", "show"]), &["+The steps of tidy."]);
    assert_eq!((&agent.approvals()[0]["plan"]["risk"], file.exists()), (&json!("config-low"), false));
    agent.approve(&[]).expect(0);

    let patch = json!({"action": "patch", "name": "tidy", "old_string": "steps", "content": "rules"});
    approved(&agent, "skill_manage", patch).expect("success");
    assert_has(&agent.ok(&["skills", "show", "tidy"]), &["The rules of tidy."]);
    approved(&agent, "skill_manage", json!({"action": "delete", "name": "tidy"})).expect("success");
    assert_has(&agent.ok(&["skills"]), &["No skills"]);
    agent.ok(&["undo"]);
    agent.ok(&["undo"]);
    assert_eq!(agent.read(file), content);
}
