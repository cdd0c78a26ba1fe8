//! Which tools a turn is offered.

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::{Value, json};

const DEFAULTS: [&str; 12] = [
    "web",
    "sessions",
    "memory",
    "tasks",
    "automation",
    "clarify",
    "file",
    "messaging",
    "skills",
    "subagents",
    "terminal",
    "tts",
];

fn selected(agent: &Agent, args: &[&str]) -> Value {
    agent.run(&[args, &["hi"]].concat()).expect(0).events_of("turn_start")[0]["toolsets"].clone()
}

#[test]
fn a_fresh_profile_has_the_twelve_defaults_and_their_tools() {
    let agent = Agent::new("tts: {provider: openai, base_url: 'MODEL_URL'}");
    let listing = agent.rpc("tools.list", json!({}));
    assert_eq!(listing["default_toolsets"], json!(DEFAULTS));
    let toolsets = listing["toolsets"].as_array().unwrap();
    let tools_of =
        |name: &str| toolsets.iter().find(|toolset| toolset["name"] == name).map(|toolset| toolset["tools"].clone());
    for (toolset, tools) in [
        ("web", "web_search web_fetch web_extract"),
        ("sessions", "session_search session_read"),
        ("memory", "memory"),
        ("tasks", "task_create task_update task_list"),
        ("automation", "automation_create automation_update automation_list automation_history"),
        ("clarify", "clarify"),
        ("file", "read_file search_files write_file patch"),
        ("messaging", "messaging_status message_receipt notify_user send_message"),
        ("skills", "skills_list skill_view skill_manage skills_reload"),
        ("subagents", "delegate_task background_job"),
        ("terminal", "bash process"),
        ("tts", "text_to_speech"),
        ("artifact", "artifact_list artifact_inspect"),
        ("media_generation", "image_generate"),
        ("computer_use", "computer_use"),
    ] {
        let mut found: Vec<String> = serde_json::from_value(tools_of(toolset).unwrap()).unwrap();
        let mut wanted: Vec<_> = tools.split(' ').collect();
        found.sort();
        wanted.sort_unstable();
        assert_eq!(found, wanted);
    }
    assert_eq!(tools_of("home"), None);
    assert!(toolsets.iter().all(|toolset| toolset["default"] == DEFAULTS.iter().any(|name| toolset["name"] == *name)));

    agent.run(&["hi"]).expect(0);
    let listed: Vec<_> =
        listing["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(agent.model().last_request().tool_names(), listed);
}

#[test]
fn the_selection_order() {
    let with_defaults = |more: &[&'static str]| [&DEFAULTS[..], more].concat();
    let (skill, attach) = (["--skill", "wide"], ["--attach", "note.txt"]);
    // The profile's default when the session began, and now; the turn's arguments; what the turn gets.
    let table: [(&str, &str, &[&str], Vec<&str>); 14] = [
        ("", "", &[], with_defaults(&[])),
        ("", "", &skill, with_defaults(&["email"])),
        ("", "", &attach, with_defaults(&["artifact"])),
        ("", "[file]", &[], with_defaults(&[])),
        ("", "[file]", &skill, with_defaults(&["email"])),
        ("[web, file]", "[web, file]", &[], vec!["web", "file"]),
        ("[web, file]", "[file, web]", &skill, vec!["web", "file", "email"]),
        ("[web, file]", "[terminal]", &[], vec!["web", "file"]),
        ("[web, file]", "[terminal]", &skill, vec!["web", "file"]),
        ("[web, file]", "[terminal]", &attach, vec!["web", "file", "artifact"]),
        ("[web]", "[web]", &["--toolsets", "file", "--skill", "wide", "--attach", "note.txt"], vec!["file"]),
        ("[web]", "[web]", &["--toolsets", "", "--skill", "wide"], vec![]),
        (r#""web, file\tweb,,\nunheard-of""#, "", &[], vec!["web", "file", "unheard-of"]),
        ("[]", "[]", &[], vec![]),
    ];
    let agent = Agent::new("");
    agent.write("note.txt", "x");
    let wide = "---\nname: wide\ndescription: d\nmetadata: {toolsets: 'email computer_use'}\n---\nx";
    agent.write(agent.profile().join("skills/wide/SKILL.md"), wide);
    let configure = |list: &str| {
        agent.configure(&if list.is_empty() { String::new() } else { format!("toolsets: {{default: {list}}}") })
    };
    for (at_first, now, args, wanted) in table {
        configure(at_first);
        let session = agent.run(&["begin"]).expect(0).session_id();
        configure(now);
        assert_eq!(
            selected(&agent, &[&["--session", &session], args].concat()),
            json!(wanted),
            "{at_first} {now} {args:?}"
        );
    }
}

#[test]
fn a_turns_list_and_its_attachment_last_for_that_turn_only() {
    let agent = Agent::new("toolsets: {default: [web]}");
    agent.write("note.txt", "x");
    assert_eq!(selected(&agent, &["--toolsets", "file"]), json!(["file"]));
    assert_eq!(selected(&agent, &["--continue", "--attach", "note.txt"]), json!(["web", "artifact"]));
    assert_eq!(selected(&agent, &["--continue"]), json!(["web"]));
}

#[test]
fn session_metadata_only_narrows() {
    let agent = Agent::new("toolsets: {default: [web, file]}");
    assert_eq!(agent.rpc("sessions.create", json!({"session_toolsets": "file terminal"}))["toolsets"], json!(["file"]));
}

#[test]
fn a_hidden_tool_cannot_be_called_and_an_unknown_toolset_exposes_nothing() {
    let agent = Agent::new("tool_governance: {overrides: [{source: builtin, name: search_files, enabled: false}]}");
    agent.model().play([Step::calls([
        ("bash", json!({"command": "ls"})),
        ("search_files", json!({"pattern": "x"})),
        ("email_status", json!({})),
    ])]);
    let ran = agent.run(&["--toolsets", "file,home,email", "go"]).expect(0);
    assert_eq!(ran.statuses(), ["unavailable"; 3]);
    assert_has(&ran.results()[0].content, &["terminal, is not selected"]);
    let mut offered = agent.model().last_request().tool_names();
    offered.sort();
    assert_eq!(offered, ["patch", "read_file", "write_file"]);
}

#[test]
fn a_file_that_a_tool_makes_brings_the_artifact_tools_unless_the_list_is_explicit() {
    let agent = Agent::new("tts: {provider: openai, base_url: 'MODEL_URL'}");
    agent.model().route("/v1/audio/speech", |_| Step::http(200, *b"ID3\x04\0\0\0\0\0\0audio"));
    for (args, joins) in [(&["speak"][..], true), (&["--toolsets", "tts", "speak"], false)] {
        agent.model().play([Step::call("text_to_speech", json!({"text": "Hello"}))]);
        agent.run(args).expect(0).last_result().expect("success");
        let offered = agent
            .model()
            .requests()
            .into_iter()
            .rev()
            .take(2)
            .map(|request| request.tool_names().contains(&"artifact_inspect".to_owned()));
        assert_eq!(offered.collect::<Vec<_>>(), [joins, false]);
    }
}
