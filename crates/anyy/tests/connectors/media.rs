//! Speech and images. The fakes follow OpenAI's reference for `audio/speech` and `images/generations`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use anyy_testkit::Step;
use anyy_testkit::model::Request;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::{Owner, artifact, user};
use anyy_testkit::{Agent, assert_has};

const KEY: &str = "sk-test-media-key";
/// The first page of an Ogg Opus file.
const OPUS: &[u8] = b"OggS\0\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x13OpusHead\x01\x01\0\0\x80\xbb\0\0\0\0\0";

/// Serves `path` to requests with the key, and collects them.
fn serve(
    agent: &Agent,
    path: &str,
    answer: impl Fn(&Request) -> Step + Send + Sync + 'static,
) -> Arc<Mutex<Vec<Request>>> {
    let requests = Arc::<Mutex<Vec<Request>>>::default();
    let log = requests.clone();
    agent.model().route(path, move |request| {
        if request.headers.get("authorization") != Some(&format!("Bearer {KEY}")) {
            return Step::error(401, "Incorrect API key provided");
        }
        log.lock().unwrap().push(request.clone());
        answer(request)
    });
    requests
}

/// Sets a toolset up for the fake endpoint, first with a wrong key.
fn set_up(agent: &Agent, command: &str) {
    let base = format!("http://127.0.0.1:{}/media", agent.model().port());
    let args = [command, "setup", "--base-url", &base, "--api-key-env", "MEDIA_KEY"];
    assert_has(&agent.cli_with_input(&args, "sk-wrong\n").stderr, &["nothing was saved", "401", "Incorrect API key"]);
    agent.cli_with_input(&args, format!("{KEY}\n")).expect(0);
    assert!(agent.file(".env").contains(KEY) && !agent.file("config.yaml").contains(KEY));
}

fn png() -> Vec<u8> {
    let mut png = Vec::new();
    image::RgbImage::new(8, 8).write_with_encoder(image::codecs::png::PngEncoder::new(&mut png)).unwrap();
    png
}

#[test]
#[ignore = "needs espeak-ng and opus-tools"]
fn espeak_speaks_a_voice_note() {
    let agent = user("");
    assert_has(&agent.ok(&["tts", "setup", "espeak-ng"]), &["audio/ogg"]);
    let speak = |text: &str| artifact(&agent.call("text_to_speech", json!({"text": text, "voice": "de"})));
    let (short, long) = (speak("--version"), speak(&"Grüße aus Köln. ".repeat(5)));
    assert_eq!(short.media_type, "audio/opus");
    assert_eq!(&short.bytes[28..36], b"OpusHead");
    assert!(long.bytes.len() > 3 * short.bytes.len());
    agent.fails("text_to_speech", json!({"text": "x", "voice": "nonesuch"}), "error", "espeak-ng failed");
    agent.fails("text_to_speech", json!({"text": "x", "voice": "../voice"}), "invalid", "the name of a voice");
}

#[test]
fn piper_gets_its_voice_as_an_option_and_the_text_on_stdin() {
    let agent = user("tts: {provider: piper, model: /voices/a.onnx}");
    let (bin, piper) = (agent.workspace(), agent.workspace().join("piper"));
    let script = "#!/bin/sh\nread -r text\nprintf 'RIFF....WAVE %s' \"$1 $2 $3 $text\" >\"$4\"\n";
    fs::write(&piper, script).unwrap();
    fs::set_permissions(&piper, fs::Permissions::from_mode(0o755)).unwrap();
    agent.set_env("PATH", bin.to_str().unwrap());
    let spoken = artifact(&agent.call("text_to_speech", json!({"text": "-x $(one)\ntwo"})));
    assert_eq!(spoken.bytes, b"RIFF....WAVE --model /voices/a.onnx --output_file -x $(one) two");
}

#[test]
fn an_endpoint_speaks_and_the_call_is_audited() {
    let agent = user("");
    let requests = serve(&agent, "/media/audio/speech", |request| match request.body["voice"].as_str() {
        Some("alloy") => Step::http(200, OPUS),
        Some("page") => Step::http(200, "<html>Sign in</html>"),
        _ => Step::error(400, "Invalid voice"),
    });
    set_up(&agent, "tts");
    let spoken = artifact(&agent.call("text_to_speech", json!({"text": "你好"})));
    assert_eq!((spoken.media_type.as_str(), spoken.bytes.as_slice()), ("audio/opus", OPUS));
    let expected = json!({"model": "gpt-4o-mini-tts", "input": "你好", "voice": "alloy", "response_format": "opus"});
    assert_eq!(requests.lock().unwrap().last().unwrap().body, expected);
    assert_has(&agent.ok(&["audit", "list"]), &["text_to_speech"]);

    agent.fails("text_to_speech", json!({"text": "x", "voice": "x"}), "error", "400 Bad Request: Invalid voice");
    agent.fails("text_to_speech", json!({"text": "x", "voice": "page"}), "error", "not audio: <html>Sign in");
    agent.fails("text_to_speech", json!({"text": "x".repeat(4097)}), "invalid", "1 to 4096 characters");
    agent.ok(&["tts", "remove"]);
    agent.fails("text_to_speech", json!({"text": "x"}), "unavailable", "anyy tts setup");
}

#[test]
fn an_image_arrives_inline_or_by_a_link() {
    let agent = user("");
    let elsewhere = anyy_testkit::Model::start();
    let private_link = format!("http://127.0.0.1:{}/a.png", elsewhere.port());
    serve(&agent, "/media/models", |_| Step::http(200, r#"{"object": "list", "data": []}"#));
    agent.model().route("/files/a.png", |request| match request.headers.contains_key("authorization") {
        true => Step::error(400, "a signed link takes no key"),
        false => Step::http(200, png()),
    });
    let requests = serve(&agent, "/media/images/generations", move |request| {
        let picture = match request.body["prompt"].as_str().unwrap() {
            "inline" => json!({"b64_json": BASE64_STANDARD.encode(png())}),
            "link" => {
                json!({"url": format!("http://{}/files/a.png", request.headers["host"]), "revised_prompt": "A chain"})
            }
            "private" => json!({"url": private_link}),
            "page" => json!({"b64_json": BASE64_STANDARD.encode("<html>")}),
            _ => return Step::error(500, "The server had an error"),
        };
        Step::http(200, json!({"created": 1, "data": [picture]}).to_string())
    });
    set_up(&agent, "images");
    assert!(requests.lock().unwrap().is_empty());
    assert!(agent.offered(&[]).contains(&"image_generate".into()));

    let drawn = artifact(&agent.call("image_generate", json!({"prompt": "inline", "size": "1024x1536"})));
    assert_eq!((drawn.media_type.as_str(), drawn.bytes), ("image/png", png()));
    assert_eq!(
        requests.lock().unwrap()[0].body,
        json!({"model": "gpt-image-1", "prompt": "inline", "size": "1024x1536"})
    );
    let linked = agent.call("image_generate", json!({"prompt": "link"}));
    assert_has(&linked.content, &["A chain"]);
    assert_eq!(artifact(&linked).bytes, png());

    agent.fails("image_generate", json!({"prompt": "private"}), "error", "web.allow_private_hosts");
    agent.fails("image_generate", json!({"prompt": "page"}), "error", "not an image");
    agent.fails("image_generate", json!({"prompt": "fault"}), "error", "The server had an error");
    assert_eq!(requests.lock().unwrap().len(), 5, "a request that may have been billed is not repeated");
}
