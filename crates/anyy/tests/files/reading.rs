//! `read_file`.

use std::os::unix::fs::symlink;

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

use crate::utf16;

#[test]
fn a_model_gets_the_text_as_it_is_and_nobody_is_asked() {
    let agent = Agent::new("");
    agent.write("notes.md", "first\n\tsecond\n");
    agent.model().play([Step::call("read_file", json!({"path": "notes.md"}))]);
    assert_eq!(agent.run(&["read my notes"]).expect(0).statuses(), ["success"]);
    assert_eq!(agent.model().last_request().last_tool_result(), "first\n\tsecond\n");
}

#[test]
fn the_way_a_text_was_saved_changes_nothing() {
    let (agent, text) = (Agent::new(""), "café 会议\n\nend\n");
    let crlf = text.replace('\n', "\r\n");
    let big_endian = utf16(text).chunks(2).flat_map(|pair| [pair[1], pair[0]]).collect();
    for saved in [text.into(), format!("\u{feff}{crlf}").into_bytes(), utf16(&crlf), big_endian] {
        agent.write("a.txt", saved);
        assert_eq!(agent.call_ok("read_file", json!({"path": "a.txt"})), text);
        assert_eq!(agent.call_ok("read_file", json!({"path": "a.txt", "offset": -1})), "end\n");
    }
    agent.write("a.txt", b"caf\xe9\n");
    assert_has(&agent.call_ok("read_file", json!({"path": "a.txt"})), &["caf\u{fffd}", "give an `encoding`"]);
    assert_eq!(agent.call_ok("read_file", json!({"path": "a.txt", "encoding": "latin1"})), "café\n");
    agent.call("read_file", json!({"path": "a.txt", "encoding": "klingon"})).expect("invalid");
    // It starts as an MP3 file does.
    agent.write("a.txt", "ID3 tags, explained\n");
    assert_eq!(agent.call_ok("read_file", json!({"path": "a.txt"})), "ID3 tags, explained\n");
}

#[test]
fn following_the_notes_gives_every_character_once() {
    let agent = Agent::new("");
    let text = (1..=9000).map(|number| format!("line {number} 🙂\n")).collect::<String>() + &"会".repeat(90_000);
    agent.write("long.txt", &text);
    let (mut joined, mut arguments) = (String::new(), json!({"path": "long.txt"}));
    loop {
        let end = agent.call("read_file", arguments.clone()).expect("success");
        assert!(end.metadata["persisted_output_path"].is_null());
        let Some((page, note)) = end.content.split_once("[Anyy: ") else { break joined += &end.content };
        joined += if note.contains("column=") { page.strip_suffix('\n').unwrap() } else { page };
        for (name, value) in note.trim_end_matches(']').split(' ').filter_map(|word| word.split_once('=')) {
            arguments[name] = value.parse::<u64>().unwrap().into();
        }
    }
    assert!(joined == text);
}

#[test]
fn offset_and_limit_choose_lines() {
    let agent = Agent::new("");
    agent.write("a.txt", "1\n2\n3\n4\n5");
    let read =
        |offset: i64, limit: u32| agent.call("read_file", json!({"path": "a.txt", "offset": offset, "limit": limit}));
    assert_eq!(read(2, 2).content, "2\n3\n[Anyy: lines 2 to 3; go on with offset=4]");
    assert_eq!(read(-2, 9).content, "4\n5");
    assert_eq!(read(-99, 9).content, "1\n2\n3\n4\n5");
    assert_has(&read(6, 1).expect("error").content, &["past the end", "5 lines"]);
    read(1, 0).expect("invalid");
}

#[test]
fn arguments_that_a_model_fills_in_needlessly_change_nothing() {
    let agent = Agent::new("");
    agent.write("a.txt", "thé\n");
    for (start, encoding) in [(0, ""), (1, "utf-8"), (1, "ASCII"), (1, "auto")] {
        let arguments = json!({"path": "a.txt", "offset": start, "column": start, "encoding": encoding});
        assert_eq!(agent.call_ok("read_file", arguments), "thé\n");
    }
}

#[test]
fn what_cannot_be_read_says_why() {
    let agent = Agent::new("");
    agent.write("report.txt", "");
    agent.write("sub/program", b"\x7fELF\0\0");
    assert!(agent.program("mkfifo").arg("pipe").status().unwrap().success());
    symlink("loop", agent.workspace().join("loop")).unwrap();
    let reasons =
        [("reprot.txt", "Did you mean report.txt?"), ("sub/program", "binary"), ("pipe", "FIFO"), ("loop", "links")];
    for (path, reason) in reasons {
        assert_has(&agent.call("read_file", json!({"path": path})).expect("error").content, &[path, reason]);
    }
    agent.call("read_file", json!({"path": ""})).expect("invalid");
    assert_has(&agent.call_ok("read_file", json!({"path": "report.txt"})), &["empty"]);
    assert_eq!(agent.call_ok("read_file", json!({"path": "~/work"})), "loop\npipe\nreport.txt\nsub/\n");
}

#[test]
fn a_secret_needs_a_person_by_any_name() {
    let agent = Agent::new("");
    let key = agent.write(agent.home().join(".ssh/id_test"), "made-up key\n");
    symlink(&key, agent.workspace().join("harmless.txt")).unwrap();
    for path in ["~/.ssh/id_test", "../.ssh/../.ssh/id_test", "harmless.txt"] {
        let end = agent.call("read_file", json!({"path": path})).expect("needs_approval");
        assert!(!end.content.contains("made-up"));
        agent.deny(&[]);
    }
    agent.call("read_file", json!({"path": "harmless.txt"}));
    assert_eq!(agent.approve(&[]).last_result().content, "made-up key\n");
}

#[test]
fn a_persisted_result_can_be_paged_and_searched() {
    let agent = Agent::new("");
    let end = agent.call("bash", json!({"command": "seq 100000", "access": "read"}));
    let end = if end.status == "success" { end } else { agent.approve(&[]).last_result() };
    let path = &end.metadata["persisted_output_path"];
    assert!(agent.call_ok("read_file", json!({"path": path, "offset": 50_000, "limit": 1})).starts_with("50000\n"));
    assert_has(&agent.call_ok("search_files", json!({"path": path, "pattern": "^77777$"})), &["77777:77777"]);
}
