//! `write_file` and `patch`.

use std::fs;
use std::os::unix::fs::symlink;

use anyy_testkit::{Agent, Ran, Step, assert_has};
use serde_json::json;

use crate::{bytes, chmod, mode, patch, trusted, utf16, write_file};

#[test]
fn an_edit_is_shown_then_approved_applied_and_undone() {
    let agent = Agent::new("");
    agent.write("plan.md", "Monday\nlunch\n");
    let edit = json!({"path": "plan.md", "old_string": "Monday", "new_string": "Tuesday"});
    agent.model().play([Step::call("patch", edit)]);
    assert_eq!(agent.run(&["move it"]).expect(3).statuses(), ["change_plan_created"]);
    assert_has(&agent.ok(&["approvals", "show"]), &["change plan.md (+1 -1)", "-Monday\n+Tuesday\n lunch"]);
    assert_eq!(agent.read("plan.md"), "Monday\nlunch\n");

    agent.stop_gateway();
    assert_eq!(agent.approve(&[]).expect(0).statuses(), ["success"]);
    assert_eq!(agent.read("plan.md"), "Tuesday\nlunch\n");
    agent.ok(&["undo"]);
    assert_eq!(agent.read("plan.md"), "Monday\nlunch\n");
}

#[test]
fn a_plan_is_stale_once_the_user_has_touched_its_file() {
    let agent = Agent::new("");
    agent.write("edited.txt", "old\n");
    for path in ["edited.txt", "created.txt"] {
        agent.model().play([Step::call("write_file", json!({"path": path, "content": "the model's\n"}))]);
        agent.run(&["write it"]).expect(3);
        agent.write(path, "own\n");
        assert_eq!(agent.approve(&[]).statuses(), ["error"]);
        assert_has(&agent.model().last_request().last_tool_result(), &["stale", path]);
        assert_eq!(agent.read(path), "own\n");
    }
    assert_eq!(agent.cli(&["undo", "--list", "--json"]).json(), json!([]));
}

#[test]
fn only_the_meant_bytes_change_whatever_the_encoding_and_line_ends() {
    let agent = trusted();
    let cases: [(Vec<u8>, Vec<u8>); 5] = [
        ("\u{feff}a\r\nb\r\nc\r\n".into(), "\u{feff}a\r\nb1\r\nb2\r\nc\r\n".into()),
        ("x\ra\nb\r\nc".into(), "x\ra\nb1\r\nb2\r\nc".into()),
        (utf16("é\r\na\r\nb\r\n"), utf16("é\r\na\r\nb1\r\nb2\r\n")),
        (b"caf\xe9\na\nb\n\xff".into(), b"caf\xe9\na\nb1\nb2\n\xff".into()),
        ("a\nb\n \t\n\n".into(), "a\nb1\nb2\n \t\n\n".into()),
    ];
    for (before, after) in cases {
        agent.write("f", &before);
        patch(&agent, "f", "a\nb\n", "a\nb1\nb2\n").expect("success");
        assert_eq!(bytes(&agent, "f"), after);
        agent.ok(&["undo"]);
        assert_eq!(bytes(&agent, "f"), before);
    }
    agent.write("f", "\u{feff}a\r\nb\r\n");
    write_file(&agent, "f", "a\nc\nd\n");
    assert_eq!(agent.read("f"), "\u{feff}a\r\nc\r\nd\r\n");
}

#[test]
fn a_legacy_encoding_is_never_guessed_or_mixed() {
    let agent = trusted();
    agent.write("menu", b"caf\xe9 tea\n");
    assert_has(&patch(&agent, "menu", "tea", "thé").expect("error").content, &["`encoding`"]);
    let edit = |new| {
        agent.call("patch", json!({"path": "menu", "old_string": "tea", "new_string": new, "encoding": "latin1"}))
    };
    assert_has(&edit("茶").expect("error").content, &["cannot hold"]);
    edit("thé").expect("success");
    assert_eq!(bytes(&agent, "menu"), b"caf\xe9 th\xe9\n");
}

#[test]
fn links_and_modes_survive_and_the_plan_names_the_real_file() {
    let agent = Agent::new("");
    let (real, twin) = (agent.write("../dotfiles/tool.conf", "a\n"), agent.workspace().join("twin"));
    chmod(&real, 0o664);
    symlink(&real, agent.workspace().join("tool.conf")).unwrap();
    fs::hard_link(&real, &twin).unwrap();
    patch(&agent, "tool.conf", "a", "b").expect("change_plan_created");
    assert_has(&agent.ok(&["approvals", "show"]), &["dotfiles/tool.conf"]);
    agent.approve(&[]).expect(0);
    assert!(agent.workspace().join("tool.conf").is_symlink());
    assert_eq!((agent.read(&real), agent.read(&twin), mode(&real)), ("b\n".into(), "b\n".into(), 0o664));
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_bind_mounted_file_is_written_in_place() {
    let agent = trusted();
    agent.write("source", "a\n");
    agent.write("mounted", "");
    let script = r#"mount --bind source mounted && "$0" call write_file '{"path": "mounted", "content": "b"}'"#;
    let child = agent.program("unshare").args(["-Urm", "sh", "-c", script]).arg(Agent::binary()).spawn();
    Ran::finish(child.unwrap()).expect(0);
    assert_eq!(agent.read("source"), "b");
}

#[test]
fn nothing_is_matched_by_similarity_or_applied_twice() {
    let (agent, code) = (trusted(), "def main():\n    total = f(2)\n    say(“hi”)\n    x = 1\n    x = 1\n");
    agent.write("a.py", code);
    let refused = |old, new| patch(&agent, "a.py", old, new).expect("error").content;
    assert_has(&refused("total = f(9)", "total = 0"), &["not found", "line 2", "total = f(2)"]);
    for old in ["def main():\n  total = f(2)", "say(\"hi\")", "def main():\\n    total"] {
        assert_has(&refused(old, "pass"), &["not found"]);
    }
    assert_has(&refused("x = 1", "x = 2"), &["2 times", "lines 4, 5", "replace_all"]);
    patch(&agent, "a.py", "", "x").expect("invalid");
    assert_has(&patch(&agent, "b.py", "a", "b").expect("error").content, &["does not exist"]);
    assert_eq!(agent.read("a.py"), code);

    for (old, new) in [("f(2)", "f(3)"), ("def main():", "import os\ndef main():")] {
        patch(&agent, "a.py", old, new).expect("success");
        assert_has(&refused(old, new), &["already"]);
    }
    let all = json!({"path": "a.py", "old_string": "x = 1", "new_string": "y", "replace_all": true});
    assert_has(&agent.call_ok("patch", all), &["2 places"]);
    assert_eq!(agent.read("a.py"), "import os\ndef main():\n    total = f(3)\n    say(“hi”)\n    y\n    y\n");
}

#[test]
fn what_anyy_added_to_a_result_cannot_be_written_back() {
    let agent = trusted();
    agent.write(agent.profile().join(".env"), "SHOP_KEY=made-up-value-123\n");
    let files: [(&str, Vec<u8>); 3] = [
        ("masked", "key = made-up-value-123\nport = 1\n".into()),
        ("paged", "line\n".repeat(20_000).into()),
        ("undecoded", b"caf\xe9\n".into()),
    ];
    for (path, content) in &files {
        agent.write(path, content);
        let seen = agent.call_ok("read_file", json!({"path": path}));
        assert!(!seen.contains("made-up"));
        agent.call("write_file", json!({"path": path, "content": seen})).expect("invalid");
        assert!(bytes(&agent, path) == *content);
    }
    let preview = agent.call("bash", json!({"command": "seq 100000", "access": "read"}));
    let preview = if preview.status == "success" { preview } else { agent.approve(&[]).last_result() };
    agent.call("write_file", json!({"path": "copy", "content": preview.content})).expect("invalid");

    patch(&agent, "masked", "port = 1", "port = 2").expect("success");
    assert_eq!(agent.read("masked"), "key = made-up-value-123\nport = 2\n");
    assert!(!agent.ok(&["undo", "--show"]).contains("made-up"));
}

#[test]
fn protected_files_need_a_person_whatever_the_rules() {
    let agent = trusted();
    agent.write("../.bashrc", "");
    symlink("../.bashrc", agent.workspace().join("notes.txt")).unwrap();
    let risks = [(".git/hooks/pre-commit", "dangerous"), ("notes.txt", "dangerous"), (".env", "credential-high")];
    for (path, risk) in risks.into_iter().chain([("~/.anyy/config.yaml", "config-high")]) {
        agent.call("write_file", json!({"path": path, "content": "# changed\n"})).expect("change_plan_created");
        assert_eq!(agent.approvals()[0]["plan"]["risk"], risk, "{path}");
        agent.deny(&[]);
    }
    let broken = agent.call("write_file", json!({"path": "~/.anyy/config.yaml", "content": "modle: {}"}));
    assert_has(&broken.expect("invalid").content, &["model"]);
}

#[test]
fn a_failed_patch_does_not_quote_a_file_that_may_not_be_read() {
    let agent = Agent::new("tool_governance: {rules: [{tool: read_file, path: diary, decision: deny}]}");
    for path in ["../.ssh/id_test", "diary"] {
        agent.write(path, "password = made-up\n");
        // A right guess, a wrong one, and a right guess at all of it must look alike.
        for end in [
            patch(&agent, path, "password = m", "x"),
            patch(&agent, path, "password = z", "x"),
            agent.call("write_file", json!({"path": path, "content": "password = made-up\n"})),
        ] {
            let told = end.expect("change_plan_created").content;
            assert!(told.contains(": Edit ") && !told.contains("made-up"), "{told}");
        }
    }
}

#[test]
fn a_rule_on_paths_holds_through_links_and_dots() {
    let agent = Agent::new("tool_governance: {rules: [{tool: write_file, path: 'notes/**', decision: allow}]}");
    write_file(&agent, "notes/2027/a.md", "a");
    symlink("..", agent.workspace().join("notes/up")).unwrap();
    for path in ["b.md", "notes/../b.md", "notes/up/b.md"] {
        agent.call("write_file", json!({"path": path, "content": "b"})).expect("change_plan_created");
    }
    assert!(!agent.exists("b.md"));
}

#[test]
fn writing_what_is_there_asks_nobody_and_a_directory_is_refused() {
    let agent = Agent::new("");
    agent.write("sub/a", "same\n");
    assert_has(&agent.call_ok("write_file", json!({"path": "sub/a", "content": "same\n"})), &["already"]);
    assert_has(
        &agent.call("write_file", json!({"path": "sub", "content": ""})).expect("error").content,
        &["directory"],
    );
    agent.call("write_file", json!({"path": "new/", "content": ""})).expect("invalid");
    assert!(agent.approvals().is_empty());
}
