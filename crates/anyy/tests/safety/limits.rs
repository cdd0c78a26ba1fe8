//! Input past the stated limits, given to a gateway whose memory and processor time are capped.

use std::fs::File;
use std::io::Write;

use anyy_testkit::{Agent, Ran, Step, assert_has, post_rpc};
use serde_json::json;

fn capped() -> Agent {
    let agent = Agent::new("");
    let start = r#"ulimit -d 700000 && ulimit -t 120 && exec "$0" rpc gateway.status"#;
    Ran::finish(agent.program("bash").args(["-c", start]).arg(Agent::binary()).spawn().unwrap()).expect(0);
    agent
}

fn assert_survived(agent: &Agent, pid: Option<u32>) {
    agent.run(&["still there?"]).expect(0);
    assert_eq!(agent.gateway_pid(), pid);
}

/// A file that takes no disk space.
fn huge(agent: &Agent, name: &str) -> std::path::PathBuf {
    let path = agent.write(name, "text at the start\n".repeat(1000));
    File::options().write(true).open(&path).unwrap().set_len(3 << 30).unwrap();
    path
}

#[test]
fn requests_that_are_too_large_or_deep_are_refused() {
    let agent = capped();
    let ((address, token), pid) = (agent.gateway(), agent.gateway_pid());
    // The server may hang up before the client has finished writing.
    assert!(post_rpc(&address, &token, &" ".repeat(80_000_001)).map_or(true, |(status, _)| status == 413));
    assert_has(&post_rpc(&address, &token, &json!(vec![json!({}); 101]).to_string()).unwrap().1, &["1 to 100"]);
    assert_has(&post_rpc(&address, &token, &r#"{"a":"#.repeat(1_000_000)).unwrap().1, &["recursion limit"]);
    let almost_too_deep = "[".repeat(127) + &"]".repeat(127);
    assert_has(&agent.cli(&["call", "read_file", &almost_too_deep]).expect(1).stderr, &["recursion limit"]);
    let attachments = agent.try_rpc("turn.run", json!({"text": "hi", "attachments": vec!["f_x"; 51]}));
    assert_has(&attachments.expect(2).stderr, &["50 attachments"]);
    assert_survived(&agent, pid);
}

#[test]
fn files_that_are_too_large_are_refused_or_read_in_part() {
    let agent = capped();
    let pid = agent.gateway_pid();
    huge(&agent, "huge.txt");
    huge(&agent, "AGENTS.md");
    huge(&agent, agent.profile().join("skills/huge/SKILL.md").to_str().unwrap());
    assert_has(&agent.cli(&["run", "--attach", "huge.txt", "hi"]).expect(2).stderr, &["50.0 MB"]);
    assert_has(&agent.call_ok("read_file", json!({"path": "huge.txt", "limit": 1})), &["text at the start"]);
    let patched = agent.call("patch", json!({"path": "huge.txt", "old_string": "text", "new_string": "x"}));
    assert!(["error", "invalid"].contains(&patched.status.as_str()) && patched.content.contains("MB"), "{patched:?}");
    assert_has(&agent.call_ok("skills_list", json!({})), &["huge"]);

    huge(&agent, agent.profile().join("config.yaml").to_str().unwrap());
    assert_has(agent.rpc("gateway.status", json!({}))["config_error"].as_str().unwrap(), &["config.yaml", "1 MiB"]);
    assert_survived(&agent, pid);
}

#[test]
fn a_picture_that_would_fill_memory_is_stored_but_not_decoded() {
    let agent = capped();
    let pid = agent.gateway_pid();
    let chunk = |kind: &[u8], data: &[u8]| {
        let mut checksum = flate2::Crc::new();
        checksum.update(&[kind, data].concat());
        [&(data.len() as u32).to_be_bytes(), kind, data, &checksum.sum().to_be_bytes()].concat()
    };
    let side = 60_000_u32.to_be_bytes();
    let mut pixels = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    pixels.write_all(&[0; 1 << 20]).unwrap();
    let header = chunk(b"IHDR", &[&side[..], &side, &[8, 6, 0, 0, 0]].concat());
    agent.write(
        "bomb.png",
        [b"\x89PNG\r\n\x1a\n".to_vec(), header, chunk(b"IDAT", &pixels.finish().unwrap()), chunk(b"IEND", b"")]
            .concat(),
    );
    agent.run(&["--attach", "bomb.png", "look"]).expect(0);
    assert!(agent.model().last_request().images().is_empty());
    assert_survived(&agent, pid);
}

#[test]
fn a_models_deep_or_endless_reply_fails_only_its_call_or_turn() {
    let agent = capped();
    let pid = agent.gateway_pid();
    let endless_line = [b"data: ".to_vec()].into_iter().chain(std::iter::repeat_n(vec![b'x'; 1 << 20], 80)).collect();
    agent.model().play([
        Step::raw_call("read_file", r#"{"path":"#.repeat(10_000) + "1" + &"}".repeat(10_000)),
        Step::chunks(200, endless_line),
    ]);
    let ran = agent.run(&["go"]).expect(1);
    assert_eq!(ran.statuses(), ["invalid"]);
    assert_has(&ran.text(), &["32 MiB"]);
    assert_survived(&agent, pid);
}
