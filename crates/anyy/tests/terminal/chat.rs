//! Talking, typing and interrupting.

use anyy_testkit::{Agent, Gate, Step, assert_has, wait_until};
use serde_json::json;

use crate::window::{CTRL_C, CTRL_D, UP, Window};

#[test]
fn a_reply_streams_as_markdown_and_the_terminal_is_handed_back() {
    let (agent, gate) = (Agent::new(""), Gate::new());
    let reply = "# Plan\n\nFirst the **early** half of it.\n\n- then the late half\n- and its end";
    agent.model().play([Step::text(reply).with_usage(32_000, 10).paused_at(&gate)]);
    let mut window = Window::chat(&agent);
    window.enter("hello").sees("First the early");
    assert!(!window.text().contains("its end"));
    gate.open();
    window.sees("• and its end").sees("25% of 128k context");
    assert!(window.cell("early").bold() && !window.cell("First").bold());
    assert_eq!(window.text().matches("First the early").count(), 1);

    window.rests().press(CTRL_D);
    assert_eq!(window.exit_code(), 0);
    assert!(window.is_restored() && !window.screen().alternate_screen());
    assert_has(&window.text(), &["› hello", "anyy --session s"]);
}

#[test]
fn a_draft_can_have_lines_pastes_completions_and_history() {
    let agent = Agent::new("");
    agent.write("notes/shopping.txt", "");
    let mut window = Window::chat(&agent);
    window.press("one\x1b\rtwo\\\r").paste("three\rfour").press(" not\tsho\t").sees("four notes/shopping.txt");
    assert!(agent.model().requests().is_empty());
    window.enter("").sees("Done.").rests().press(CTRL_D);
    let message = "one\ntwo\nthree\nfour notes/shopping.txt";
    assert_has(&agent.model().last_request().last_user_text(), &[message]);
    window.exit_code();

    let window = Window::chat(&agent);
    window.press(UP).enter(" 会议").sees("Done.");
    assert_has(&agent.model().last_request().last_user_text(), &[&format!("{message}  会议")]);
}

#[test]
fn ctrl_c_stops_the_turn_and_the_chat_goes_on() {
    let (agent, never) = (Agent::new(""), Gate::new());
    agent.model().play([Step::text("Once upon a time there was no end").paused_at(&never), Step::text("Still here.")]);
    let mut window = Window::chat(&agent);
    window.enter("a story").sees("Once upon").press(CTRL_C).sees("Stopped.");
    window.enter("there?").sees("Still here.").rests();
    window.press(CTRL_C).sees("again to leave").press(CTRL_C);
    assert_eq!(window.exit_code(), 0);
    never.open();
}

#[test]
fn typing_during_a_turn_steers_it() {
    let (agent, gate) = (Agent::new(""), Gate::new());
    agent.model().play([Step::call("no_such_tool", json!({})).after(&gate), Step::text("In blue, then.")]);
    let window = Window::chat(&agent);
    window.enter("paint it");
    agent.model().wait_for(1);
    // The command is taken only once the message before it has reached the gateway.
    window.enter("make it blue").enter("/approvals").sees("Nothing is waiting");
    gate.open();
    window.sees("In blue, then.").rests();
    let requests = agent.model().requests();
    assert!(requests.len() == 2 && requests[1].contains("make it blue"));
    assert_eq!(window.text().matches("make it blue").count(), 1);
}

#[test]
fn a_conversation_is_followed_from_another_surface_and_across_a_crash() {
    let agent = Agent::new("");
    agent.model().play(["First.", "Second.", "Third."].map(Step::text));
    let window = Window::chat(&agent);
    window.enter("one").sees("First.").rests();
    agent.run(&["--continue", "two"]).expect(0);
    window.sees("› two").sees("Second.").rests();
    agent.kill_gateway();
    window.sees("the gateway stopped").enter("three").sees("Third.");
    assert_eq!(agent.model().last_request().user_texts().len(), 3);
}

#[test]
fn wide_characters_fit_a_narrow_window_and_no_color_is_obeyed() {
    let agent = Agent::new("");
    agent.set_env("NO_COLOR", "1");
    let sentence = "明天上午十点在三楼会议室讨论下个季度的预算安排";
    agent
        .model()
        .play([Step::text(format!("# 标题\n\n- {sentence}\n\n| 名称 | `code` |\n|-|-|\n| 甲 | 乙 |\n\nEnd."))]);
    let window = Window::open(&agent, &[], 25);
    window.sees("›").enter(sentence).sees("End.");
    let screen = window.screen();
    assert_eq!(screen.contents().replace([' ', '\n'], "").matches(sentence).count(), 2);
    let (rows, columns) = screen.size();
    assert!((0..rows).all(|row| !screen.row_wrapped(row)), "the terminal had to wrap a row");
    let mut cells = (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));
    assert!(cells.all(|(row, column)| screen.cell(row, column).unwrap().fgcolor() == vt100::Color::Default));
}

#[test]
fn a_pipe_is_read_a_line_at_a_time_and_gets_plain_text() {
    for input in ["one\ntwo\n", "\u{feff}one\r\n\r\n  two"] {
        let agent = Agent::new("");
        agent.model().play([Step::text("**First** \x1b[2J"), Step::error(400, "no more")]);
        let ran = agent.cli_with_input(&[], input).expect(1);
        assert_has(&ran.stdout, &["› one\n\n**First** \\u{1b}[2J\n\n› two\n", "no more"]);
        assert!(!ran.stdout.contains('\x1b'));
    }
}

#[test]
fn a_single_turn_on_a_terminal_is_stopped_by_ctrl_c() {
    let (agent, never) = (Agent::new(""), Gate::new());
    agent.model().play([Step::text("Once upon a time there was no end").paused_at(&never)]);
    let mut window = Window::open(&agent, &["run", "a story"], 80);
    window.sees("Once upon").press(CTRL_C);
    assert_eq!(window.exit_code(), 1);
    assert!(window.is_restored());
    wait_until("the turn is over", || agent.rpc("gateway.status", json!({}))["turns"] == 0);
    never.open();
}
