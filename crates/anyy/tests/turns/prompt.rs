//! What the model is told before the conversation.

use anyy_testkit::{Agent, assert_has};

#[test]
fn soul_and_agents_files_join_the_prompt_however_they_were_saved() {
    let agent = Agent::new("");
    agent.write(agent.profile().join("SOUL.md"), "\u{feff}Speak like a pirate.\r\nAlways.\r\n");
    agent.write(
        "AGENTS.md",
        [0xff, 0xfe].into_iter().chain("Use tabs.".encode_utf16().flat_map(u16::to_le_bytes)).collect::<Vec<_>>(),
    );
    agent.run(&["hi"]).expect(0);
    assert_has(&agent.model().last_request().system(), &["\nSpeak like a pirate.\nAlways.", "Use tabs."]);
}

#[test]
fn a_huge_agents_file_is_cut_and_a_link_to_a_secret_is_left_out() {
    let agent = Agent::new("");
    let path = agent.write("AGENTS.md", "规".repeat(1_000_000));
    agent.run(&["hi"]).expect(0);
    assert_eq!(agent.model().last_request().system().matches('规').count(), 20_000);

    std::fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink(agent.write(agent.home().join(".ssh/id_test"), "PRIVATE KEY"), path).unwrap();
    agent.run(&["hi"]).expect(0);
    assert!(!agent.model().last_request().contains("PRIVATE KEY"));
}

#[test]
fn the_time_rides_on_the_message_and_not_in_the_prompt() {
    let agent = Agent::new("timezone: Europe/Berlin");
    agent.set_env("ANYY_CLOCK", "2027-07-01T10:00:00Z");
    agent.run(&["hi"]).expect(0);
    let request = agent.model().last_request();
    assert_has(&request.last_user_text(), &["Thu 2027-07-01 12:00 Europe/Berlin"]);
    assert!(!request.system().contains("2027"));
}

#[test]
fn the_default_prompt_and_schemas_stay_small() {
    let agent = Agent::new("tts: {provider: openai, base_url: 'MODEL_URL'}");
    agent.run(&["hi"]).expect(0);
    let request = agent.model().last_request();
    assert_has(&request.tool_names().join(" "), &["web_search", "bash", "text_to_speech"]);
    assert!(request.raw.len() <= 15_000, "the first request has {} bytes", request.raw.len());
}
