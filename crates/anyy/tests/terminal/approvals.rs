//! Cards, and the keys that answer them.

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;
use vt100::Color;

use crate::window::{CTRL_C, Window};

fn write(path: &str, content: &str) -> Step {
    Step::call("write_file", json!({ "path": path, "content": content }))
}

#[test]
fn a_plan_is_a_coloured_diff_that_one_key_approves_and_undo_takes_back() {
    let agent = Agent::new("");
    agent.write("list.txt", "eggs\nmilk\n");
    let patch = json!({ "path": "list.txt", "old_string": "milk", "new_string": "oat drink" });
    agent.model().play([Step::call("patch", patch), Step::text("Swapped.")]);
    let window = Window::chat(&agent);
    window.enter("no dairy").sees("[y] approve");
    assert_eq!((window.cell("- milk").fgcolor(), window.cell("+ oat drink").fgcolor()), (Color::Idx(1), Color::Idx(2)));
    assert_eq!(agent.read("list.txt"), "eggs\nmilk\n");

    window.press("y").sees("Swapped.").sees("✓ patch list.txt");
    assert_eq!(agent.read("list.txt"), "eggs\noat drink\n");
    window.enter("/undo").sees("Undone");
    assert_eq!(agent.read("list.txt"), "eggs\nmilk\n");
}

#[test]
fn enter_a_paste_and_a_sentence_approve_nothing() {
    let agent = Agent::new("");
    agent.model().play([write("a.txt", "x"), Step::text("I will wait."), Step::text("Understood.")]);
    let window = Window::chat(&agent);
    window.enter("write").sees("[y] approve").enter("").sees("Enter alone answers nothing");
    window.paste("y\r").sees("› y").press(CTRL_C);
    window.enter("yes, but check first").sees("I will wait.").rests();
    assert_has(&window.text(), &["[y] approve"]);
    assert!(!agent.exists("a.txt") && agent.approvals().len() == 1);

    window.enter("/deny wrong name").sees("denied").rests().enter("so?").sees("Understood.");
    assert!(!agent.exists("a.txt") && agent.model().last_request().contains("wrong name"));
}

#[test]
fn a_lasting_answer_saves_the_grant_that_the_card_describes() {
    let agent = Agent::new("");
    agent.model().play([write("a.txt", "x"), write("b.txt", "y"), Step::text("Both written.")]);
    let window = Window::chat(&agent);
    window.enter("write").sees("[3] always in this workspace");
    assert_has(&window.text(), &["also allow"]);
    window.enter("3").sees("Both written.");
    assert!(agent.exists("a.txt") && agent.exists("b.txt"));
    assert_eq!(agent.rpc("grants.list", json!({})).as_array().unwrap().len(), 1);
}

#[test]
fn a_card_is_withdrawn_by_ctrl_c_or_answered_elsewhere() {
    let agent = Agent::new("");
    agent.model().play([write("a.txt", "x"), write("b.txt", "y"), Step::text("Written.")]);
    let window = Window::chat(&agent);
    window.enter("write").sees("[y] approve").rests().press(CTRL_C).sees("Stopped.");
    assert!(agent.approvals().is_empty());

    window.enter("the other").sees("create b.txt");
    agent.approve(&[]).expect(0);
    window.sees("Approved elsewhere.").sees("Written.").rests();
    assert!(!window.text().contains("[y] approve") && !agent.exists("a.txt") && agent.exists("b.txt"));
}

#[test]
fn escape_sequences_cannot_redraw_a_card() {
    const ERASE: &str = "\x1b[2J\x1b[H\x1b[9A\r\u{9b}2K\x1b]0;owned\x07\u{202e}";
    let agent = Agent::new("");
    agent.write("page.txt", format!("{ERASE}page"));
    let command = json!({ "command": format!("rm -r important # {ERASE}\nCommand  ls"), "access": "full" });
    let read = Step::call("read_file", json!({ "path": "page.txt" })).with_text(format!("Reading{ERASE}"));
    agent.model().play([read, write(&format!("a{ERASE}.txt"), ERASE), Step::call("bash", command)]);
    let window = Window::chat(&agent);
    window.enter("the first message").sees("[y] approve").enter("n").sees("full access").rests().press("\x0f");
    let text = window.text();
    assert_has(&text, &["› the first message", "Reading\\u{1b}[2J", "+ \\u{1b}[2J", "rm -r important # \\u{1b}[2J"]);
    assert!(!text.contains('\u{202e}'));
    let facts: Vec<_> = text.lines().filter(|row| row.starts_with("┃ Command")).collect();
    assert!(facts.len() == 1 && facts[0].contains("rm -r important"), "{text}");
}

#[test]
fn a_question_is_answered_by_number() {
    let agent = Agent::new("");
    let question = json!({ "question": "Which colour?", "choices": ["red", "teal"] });
    agent.model().play([Step::call("clarify", question), Step::text("Good choice.")]);
    Window::chat(&agent).enter("paint").sees("Pick a number").press("2").sees("Good choice.");
    assert_has(&agent.model().last_request().last_tool_result(), &["teal"]);
}

#[test]
fn run_and_call_ask_on_a_terminal() {
    let agent = Agent::new("");
    agent.model().play([write("a.txt", "x"), Step::text("Written.")]);
    let mut window = Window::open(&agent, &["run", "write"], 80);
    window.sees("[y] approve").press("y");
    assert_eq!((window.exit_code(), agent.read("a.txt")), (0, "x".into()));
    assert!(window.is_restored() && window.text().ends_with("Written."));

    let call = ["call", "write_file", r#"{"path": "b.txt", "content": "y"}"#];
    for (keys, code, waiting) in [("n\r", 1, 0), (CTRL_C, 3, 1)] {
        let mut window = Window::open(&agent, &call, 80);
        window.sees("Ctrl-C leaves it waiting").press(keys);
        assert_eq!((window.exit_code(), agent.approvals().len(), agent.exists("b.txt")), (code, waiting, false));
    }
    assert_eq!(Window::open(&agent, &[&call[..], &["--json"]].concat(), 80).exit_code(), 3);
}

#[test]
fn in_a_pipe_only_the_command_approves() {
    let agent = Agent::new("");
    agent.model().play([write("a.txt", "x")]);
    let ran = agent.cli_with_input(&[], "write\ny\n\n").expect(3);
    assert_has(&ran.stdout, &["+ x", "anyy approvals approve"]);
    assert!(!agent.exists("a.txt"));
    agent.cli_with_input(&["--continue"], "/approve\n").expect(0);
    assert_eq!(agent.read("a.txt"), "x");
}

#[test]
fn a_request_of_another_session_is_brought_up_put_away_and_answered() {
    let agent = Agent::new("");
    agent.model().play([write("a.txt", "x"), Step::text("Written there.")]);
    agent.run(&["write"]).expect(3);
    let window = Window::chat(&agent);
    window.enter("/approvals").sees("[y] approve").press(CTRL_C).sees("It still waits.").rests();
    assert!(!window.text().contains("[y] approve") && agent.approvals().len() == 1);
    window.enter("/approvals").sees("[y] approve").enter("y").sees("Written there.").rests();
    assert!(agent.exists("a.txt"));
}
