//! When the connectors' tools are offered, and how they are governed.

use std::fs;

use serde_json::json;

use crate::support::{Owner, calendar_block, mail_block, user};
use anyy_testkit::Agent;

const ALL: &str = "email,calendar,tts,media_generation,computer_use";
/// Each tool with its toolset, risk, approval policy and execution policy.
const TOOLS: [&str; 12] = [
    "calendar_cancel calendar runtime-high always confirm",
    "calendar_create calendar runtime-high always confirm",
    "calendar_draft calendar read none direct",
    "calendar_list calendar read none direct",
    "calendar_update calendar runtime-high always confirm",
    "computer_use computer_use dangerous always confirm",
    "email_read email read none direct",
    "email_search email read none direct",
    "email_send email runtime-high always confirm",
    "email_status email read none direct",
    "image_generate media_generation runtime-low none audit",
    "text_to_speech tts runtime-low none audit",
];

/// Everything is configured, and nothing is called.
fn wired() -> Agent {
    let agent = user("");
    let (port, url) = (agent.model().port(), agent.model().url());
    agent.configure(&format!(
        "{}\n{}\ntts: {{provider: espeak-ng}}\nmedia_generation: {{model: any, base_url: \"{url}\"}}\n\
         computer_use: {{enabled: true}}",
        mail_block(port, port),
        calendar_block(port),
    ));
    agent
}

fn connectors(agent: &Agent, options: &[&str]) -> Vec<String> {
    let mut names = agent.offered(options);
    names.retain(|name| TOOLS.iter().any(|tool| tool.starts_with(&format!("{name} "))));
    names
}

#[test]
fn a_tool_needs_both_its_service_and_its_toolset() {
    assert_eq!(connectors(&user(""), &["--toolsets", ALL]), [""; 0]);
    let agent = wired();
    assert_eq!(connectors(&agent, &[]), ["text_to_speech"]);
    assert_eq!(connectors(&agent, &["--toolsets", ALL]).len(), TOOLS.len());
}

#[test]
fn each_tool_has_its_stated_policy() {
    let listed = wired().rpc("tools.list", json!({"toolsets": ALL}));
    let fields = ["name", "toolset", "risk", "approval_policy", "execution_policy"];
    let tools = listed["tools"].as_array().unwrap().iter();
    let lines: Vec<_> = tools.map(|tool| fields.map(|field| tool[field].as_str().unwrap()).join(" ")).collect();
    TOOLS.iter().for_each(|tool| assert!(lines.iter().any(|line| line == tool), "{tool} is not in {lines:#?}"));
}

#[test]
fn a_skill_can_bring_email_but_never_the_desktop() {
    let agent = wired();
    let skill = agent.profile().join("skills/desk");
    fs::create_dir_all(&skill).unwrap();
    let text = "---\nname: desk\ndescription: Desk work\nmetadata:\n  toolsets: email computer_use\n---\nWork.\n";
    fs::write(skill.join("SKILL.md"), text).unwrap();
    let names = connectors(&agent, &["--skill", "desk"]);
    assert!(names.contains(&"email_search".into()) && !names.contains(&"computer_use".into()), "{names:?}");
}
