//! Slash commands, completions and manual pages.

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

use crate::window::Window;

/// The words of the first row that starts with `first`.
fn row<'a>(text: &'a str, first: &str) -> Vec<&'a str> {
    let mut rows = text.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.find(|words| words.first() == Some(&first)).unwrap_or_else(|| panic!("no row for {first} in:\n{text}"))
}

#[test]
fn tools_and_toolsets_show_effective_descriptors_and_the_selection() {
    let agent = Agent::new(
        "toolsets: {default: [file, typo]}\n\
         tool_governance: {overrides: [{source: builtin, name: patch, approval_policy: always, timeout_ms: 1234}]}",
    );
    let tools = agent.cli_with_input(&[], "/tools\n/tools patch\n").expect(0).stdout;
    assert_eq!(row(&tools, "builtin"), ["builtin", "4", "tools"]);
    assert_eq!(row(&tools, "patch")[..5], ["patch", "file", "runtime-high", "always", "change_plan"]);
    assert_eq!(row(&tools, "timeout_ms"), ["timeout_ms", "1234"]);
    assert_has(&tools, &["old_string"]);

    let toolsets = agent.cli_with_input(&[], "/toolsets\n").expect(0).stdout;
    assert_eq!(row(&toolsets, "file")[..3], ["file", "yes", "yes:"]);
    assert_eq!(row(&toolsets, "subagents")[..3], ["subagents", "no", "no"]);
    assert_has(&toolsets, &["delegate_task", "typo: nothing supplies", "tokens to each request"]);
}

#[test]
fn without_a_model_tools_and_commands_work_and_one_line_says_how_to_connect_one() {
    let agent = Agent::new("model: {}");
    agent.write("a.txt", "from the file");
    let window = Window::open(&agent, &[], 120);
    window.sees("No model is connected. Run `anyy setup`").enter("/tools").sees("search_files");
    window.enter(r#"/call read_file {"path": "a.txt"}"#).sees("from the file").rests();
    window.enter("!echo from the | tr a-z A-Z").sees("FROM THE");
}

#[test]
fn conversations_are_started_resumed_retried_and_compacted() {
    let agent = Agent::new("");
    agent.model().play([Step::error(400, "not today"), Step::text("Apples."), Step::text("Pears.")]);
    let window = Window::chat(&agent);
    window.enter("fruit one").sees("not today").enter("/retry").sees("Apples.").rests();
    window.enter("/new").enter("fruit two").sees("Pears.").rests();
    assert!(!agent.model().last_request().contains("fruit one"));

    agent.model().play([Step::text("Plums."), Step::text("A summary of fruit.")]);
    window.enter("/resume").sees("/resume NUMBER").enter("/resume 2").enter("fruit three").sees("Plums.").rests();
    assert_eq!(window.text().matches("Apples.").count(), 2);
    let request = agent.model().last_request();
    assert!(request.contains("fruit one") && !request.contains("fruit two"));
    window.enter("/usage").sees("The context holds");
    assert_has(&window.text(), &["This conversation", "Today, openai/scripted"]);

    agent.cli_with_input(&["--continue"], "/compact\nand now?\n").expect(0);
    assert!(agent.model().last_request().contains("A summary of fruit."));
}

#[test]
fn the_model_is_listed_switched_and_switched_back() {
    let agent = Agent::new("");
    let listing = json!({ "data": [{ "id": "scripted" }, { "id": "larger" }] });
    agent.model().route("/v1/models", move |_| Step::http(200, listing.to_string()));
    let ran = agent.cli_with_input(&[], "/model\n/model larger\none\n/model default\ntwo\n").expect(0);
    assert_has(&ran.stdout, &["scripted  larger", "Now using openai/larger"]);
    let asked: Vec<_> = agent.model().requests().iter().map(|request| request.body["model"].clone()).collect();
    assert_eq!(asked, ["larger", "scripted"]);
}

#[test]
fn skills_and_attachments_reach_the_model_and_a_mistyped_command_does_not() {
    let agent = Agent::new("");
    let skill = "---\nname: haiku\ndescription: Writes haiku\n---\nCount the syllables.\n";
    agent.write(agent.profile().join("skills/haiku/SKILL.md"), skill);
    agent.write("two words.txt", "autumn");
    let ran = agent.cli_with_input(&[], "/help\n/haikoo\n/attach 'two words.txt'\n/haiku on this\n").expect(0);
    assert_has(&ran.stdout, &["Writes haiku", "Ctrl-C", "/haikoo is neither a command nor a skill"]);
    let requests = agent.model().requests();
    assert!(
        requests.len() == 1 && requests[0].contains("Count the syllables") && requests[0].contains("two words.txt")
    );
}

#[test]
fn completions_and_manual_pages_are_generated() {
    let agent = Agent::new("");
    agent.write("anyy.bash", agent.ok(&["completions", "bash"]));
    let script = r#". ./anyy.bash; COMP_WORDS=(anyy approvals ap); COMP_CWORD=2; _anyy anyy ap approvals; echo "${COMPREPLY[@]}""#;
    assert_eq!(agent.program("bash").args(["-c", script]).output().unwrap().stdout, b"approve\n");
    assert_has(&agent.ok(&["completions", "zsh"]), &["#compdef anyy", "--toolsets"]);
    assert_has(&agent.ok(&["completions", "--man"]), &[".TH anyy 1", "approvals"]);
    agent.ok(&["completions", "--man", "man1"]);
    assert_has(&agent.read("man1/anyy-approvals-deny.1"), &["reason"]);
    agent.cli(&["completions"]).expect(2);
}
