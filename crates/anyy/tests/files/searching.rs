//! `search_files`.

use std::os::unix::fs::symlink;

use anyy_testkit::{Agent, assert_has};
use serde_json::json;

use crate::utf16;

#[test]
fn matches_come_by_file_with_line_numbers_and_context() {
    let agent = Agent::new("");
    agent.write("src/a.rs", "one\ntodo: two\nthree\n");
    agent.write("b.md", "TODO\n");
    let search = |arguments| agent.call_ok("search_files", arguments);
    assert_eq!(search(json!({"pattern": "(?i)todo"})), "b.md\n1:TODO\nsrc/a.rs\n2:todo: two\n");
    assert_eq!(search(json!({"pattern": "two", "context": 1})), "src/a.rs\n1-one\n2:todo: two\n3-three\n");
    assert_eq!(search(json!({"pattern": "(?i)todo", "glob": "!src/**"})), "b.md\n1:TODO\n");
    assert_eq!(search(json!({"glob": "*.rs"})), "src/a.rs\n");
    assert_eq!(search(json!({"pattern": "TODO", "path": "src"})), "No matches.");
    assert_has(&agent.call("search_files", json!({"pattern": "f("})).expect("invalid").content, &["unclosed group"]);
    agent.call("search_files", json!({"pattern": "a", "glob": "[z"})).expect("invalid");
    agent.call("search_files", json!({"pattern": "a", "path": "nowhere"})).expect("error");
}

#[test]
fn the_way_a_text_was_saved_changes_nothing() {
    let agent = Agent::new("");
    for saved in ["é1\né2\n".into(), "\u{feff}é1\r\né2\r\n".into(), utf16("é1\r\né2")] {
        agent.write("a.txt", saved);
        assert_eq!(agent.call_ok("search_files", json!({"pattern": "^é\\d$"})), "a.txt\n1:é1\n2:é2\n");
    }
}

#[test]
fn ignored_binary_secret_and_forbidden_files_are_left_out() {
    let agent = Agent::new("tool_governance: {rules: [{tool: read_file, path: 'private/**', decision: deny}]}");
    agent.write(".gitignore", "target/\n");
    for path in [".github/ci.yml", "target/out", ".git/log", "private/diary", "../.ssh/id_test"] {
        agent.write(path, "needle\n");
    }
    agent.write("program", "\0needle\n");
    symlink(agent.home().join(".ssh"), agent.workspace().join("keys")).unwrap();
    for path in [".", "~"] {
        let found = agent.call_ok("search_files", json!({"pattern": "needl[e]", "path": path, "glob": "!.anyy"}));
        assert_eq!(found, ".github/ci.yml\n1:needle\n");
    }
    agent.call("search_files", json!({"pattern": "needle", "path": "keys"})).expect("needs_approval");
}

#[test]
fn a_limited_search_gives_the_first_matches_in_path_order() {
    let (agent, mut rng) = (Agent::new(""), fastrand::Rng::with_seed(11));
    let mut rows = Vec::new();
    for index in 0..300 {
        let (path, hits) = (format!("d{:02}/f{index:03}", index / 10), rng.usize(..4));
        agent.write(&path, "hit\n".repeat(hits));
        rows.extend(
            (1..=hits).map(|line| if line == 1 { format!("{path}\n1:hit\n") } else { format!("{line}:hit\n") }),
        );
    }
    for limit in [1, 2, 17, 100, rows.len() - 1] {
        let found = agent.call_ok("search_files", json!({"pattern": "hit", "limit": limit}));
        let (shown, note) = found.split_once("[Anyy: ").unwrap();
        assert_eq!(shown, rows[..limit].concat());
        assert_has(note, &[&format!("first {limit};")]);
    }
    assert_eq!(agent.call_ok("search_files", json!({"pattern": "hit", "limit": rows.len()})), rows.concat());
}

#[test]
fn a_long_line_is_cut_around_its_match() {
    let agent = Agent::new("");
    agent.write("app.min.js", format!("{0}needle{0}", "会".repeat(500_000)));
    let found = agent.call_ok("search_files", json!({"pattern": "needle"}));
    assert_has(&found, &["1:[… cut …]会", "会needle会", "会[… cut …]"]);
    assert!(found.chars().count() < 400 && !found.contains('\u{fffd}'), "{found}");
}
