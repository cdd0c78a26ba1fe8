//! Attachments: when the `artifact` toolset joins a turn, and what it shows.

use std::io::Cursor;

use anyy_testkit::{Agent, Step, ToolEnd, assert_has};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::documents::pdf;
use crate::{tree, utf16};

const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0 spoken words";

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut file, image::ImageFormat::Png).unwrap();
    file.into_inner()
}

/// Attaches a file, and has the model inspect it once for each of `pages`.
fn inspect(agent: &Agent, name: &str, content: impl AsRef<[u8]>, pages: &[Value]) -> Vec<ToolEnd> {
    agent.write(name, content);
    for mut page in pages.iter().cloned() {
        page["id"] = name.into();
        agent.model().play([Step::call("artifact_inspect", page)]);
    }
    agent.run(&["--attach", name, "look"]).expect(0).results()
}

fn inspect_once(agent: &Agent, name: &str, content: impl AsRef<[u8]>) -> ToolEnd {
    inspect(agent, name, content, &[json!({})]).remove(0)
}

#[test]
fn the_toolset_joins_only_a_turn_with_an_attachment_and_no_explicit_list() {
    let agent = Agent::new("toolsets: {default: [skills]}");
    agent.write("a.txt", "a");
    let turns = [
        (&["hello"][..], false),
        (&["--continue", "--attach", "a.txt", "look"], true),
        (&["--continue", "thanks"], false),
        (&["--attach", "a.txt", "--toolsets", "skills", "look"], false),
        (&["--attach", "a.txt", "--toolsets", "", "look"], false),
        (&["--toolsets", "artifact", "look"], true),
    ];
    for (args, joins) in turns {
        agent.run(args).expect(0);
        let tools = agent.model().last_request().tool_names();
        assert_eq!(
            tools.iter().filter(|name| name.starts_with("artifact_")).count(),
            if joins { 2 } else { 0 },
            "{args:?}"
        );
    }
}

#[test]
fn attachments_are_listed_by_session_and_stored_once() {
    let agent = Agent::new("");
    for name in ["first.txt", "second.txt"] {
        agent.write(name, "the same");
        agent.model().play([Step::call("artifact_list", json!({}))]);
        let listed = agent.run(&["--attach", name, "what is here?"]).last_result().content;
        assert_has(&listed, &[name, "text/plain", "8 B"]);
        assert_eq!(listed.lines().count(), 1);
    }
    assert_eq!(tree(&agent.profile().join("artifacts")).len(), 1);
}

#[test]
fn text_and_documents_are_paged_and_other_files_refused() {
    let agent = Agent::new("");
    let pages = inspect(&agent, "a.csv", utf16("é,1\r\nb,2\r\n"), &[json!({"limit": 1}), json!({"offset": 2})]);
    assert_has(&pages[0].content, &["é,1\n", "offset=2"]);
    assert_eq!(pages[1].content, "b,2\n");
    assert_has(&inspect_once(&agent, "lease", pdf(&["Rent is due"])).content, &["[page 1]\nRent is due"]);
    assert_has(&inspect_once(&agent, "a.bin", b"\x01\0\x02").expect("error").content, &["binary"]);
}

#[test]
fn an_image_is_scaled_and_shown_and_a_false_one_is_not() {
    let agent = Agent::new("");
    agent.write("wide.png", png(9000, 90));
    agent.model().play([Step::call("read_file", json!({"path": "wide.png"}))]);
    agent.run(&["look"]).expect(0);
    let images = agent.model().last_request().images();
    let sent = BASE64_STANDARD.decode(images[0].rsplit(',').next().unwrap()).unwrap();
    assert_eq!(image::load_from_memory(&sent).unwrap().width(), 1568);

    inspect_once(&agent, "small.png", png(4, 4)).expect("success");
    assert!(!agent.model().last_request().images().is_empty());
    assert_eq!(inspect_once(&agent, "page.png", "<p>Not found</p>").content, "<p>Not found</p>");
    assert!(agent.model().last_request().images().is_empty());
    assert_has(&inspect_once(&agent, "cut.png", &png(99, 99)[..50]).expect("error").content, &["damaged image"]);
    assert!(agent.model().last_request().images().is_empty());
}

#[test]
fn audio_is_transcribed_by_a_command_once_for_all_its_pages() {
    let agent = Agent::new("");
    assert_has(&inspect_once(&agent, "memo", WAV).expect("unavailable").content, &["`transcription`"]);
    agent.configure(
        r#"transcription: {command: [sh, -c, 'echo >> runs; tail -c 12 "$0"; echo; basename "$0"', '{file}']}"#,
    );
    let pages = inspect(&agent, "memo", WAV, &[json!({"limit": 1}), json!({"offset": 2})]);
    assert_has(&pages[0].content, &["spoken words\n"]);
    assert_eq!((pages[1].content.as_str(), agent.read(agent.profile().join("runs")).len()), ("recording.wav", 1));

    agent.stop_gateway();
    agent.configure("transcription: {command: [sh, -c, 'echo no model >&2; exit 4', '{file}']}");
    assert_has(&inspect_once(&agent, "memo", WAV).expect("error").content, &["no model"]);
    agent.configure("transcription: {command: [whisper]}");
    assert_has(&agent.cli(&["run", "hello"]).stderr, &["transcription.command", "{file}"]);
}

#[test]
fn audio_is_transcribed_by_an_endpoint_which_gets_only_the_key_named_for_it() {
    let agent = Agent::new("transcription: {model: whisper-1, base_url: 'MODEL_URL', language: de}");
    agent.set_env("OPENAI_API_KEY", "made-up-openai").set_env("SPEECH_KEY", "made-up-speech");
    agent.model().route("/v1/audio/transcriptions", |request| {
        assert_has(
            &request.raw,
            &["\"model\"\r\n\r\nwhisper-1", "\"language\"\r\n\r\nde", "recording.wav", "spoken words"],
        );
        match request.headers.get("authorization").map(String::as_str) {
            Some("Bearer made-up-speech") => Step::http(200, r#"{"text": " Guten Tag "}"#),
            None => Step::error(401, "a key is needed"),
            Some(_) => Step::error(400, "another's key"),
        }
    });
    assert_has(&inspect_once(&agent, "memo", WAV).expect("error").content, &["401", "a key is needed"]);
    agent.configure("transcription: {model: whisper-1, base_url: 'MODEL_URL', language: de, api_key_env: SPEECH_KEY}");
    assert_eq!(inspect_once(&agent, "memo", WAV).content, "Guten Tag");
}
