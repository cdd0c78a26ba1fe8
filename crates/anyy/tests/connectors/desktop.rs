//! Desktop control, on real windows under Xvfb.

use std::fs;

use anyy_testkit::Step;
use serde_json::{Value, json};

use crate::services::Xvfb;
use crate::support::{Owner, artifact, user};
use anyy_testkit::{Agent, assert_has, wait_until};

fn start(size: &str) -> (Xvfb, Agent) {
    let screen = Xvfb::start(size);
    let agent = user(&format!(
        "toolsets: {{default: [computer_use]}}\ncomputer_use: {{enabled: true, display: '{}'}}",
        screen.display
    ));
    (screen, agent)
}

fn act(agent: &Agent, arguments: Value) -> String {
    let pending = agent.plan("computer_use", arguments);
    agent.approve_twice(&pending);
    pending.shown
}

/// Where on the screen each button was pressed or released, as `ButtonPress 1 (5,7)`, from what `xev` printed.
fn buttons(log: &str) -> Vec<String> {
    let read = |event: &str| {
        let kind = event.split(' ').next().filter(|kind| kind.starts_with("Button"))?;
        let place = event.split_once("root:")?.1.split_once(",\n")?.0;
        Some(format!("{kind} {} {place}", event.split_once("button ")?.1.split_once(',')?.0))
    };
    log.split("\n\n").filter_map(read).collect()
}

#[test]
#[ignore = "needs Xvfb"]
fn a_point_of_a_scaled_screenshot_is_clicked_where_it_shows() {
    let (screen, agent) = start("2560x1600");
    let window = screen.event_window("Target", "400x200+2000+1200");
    let captured = agent.approve_once(&agent.plan("computer_use", json!({"action": "capture"})));
    assert_eq!(captured.metadata["scale"], 2.0);
    let picture = image::load_from_memory(&artifact(&captured).bytes).unwrap().into_rgb8();
    assert_eq!(picture.dimensions(), (1280, 800));
    let (x, y, _) = picture.enumerate_pixels().find(|(.., pixel)| pixel.0 == [255; 3]).unwrap();
    assert_eq!((x, y), (1000, 600));

    let pending = agent.plan("computer_use", json!({"action": "click", "x": x + 100, "y": y + 50}));
    assert_has(&pending.shown, &["Left-click at (2201, 1301)", "Target"]);
    assert!(buttons(&window.output()).is_empty());
    agent.approve_twice(&pending);
    act(&agent, json!({"action": "drag", "x": 1100, "y": 650, "to_x": 1150, "to_y": 690}));
    act(&agent, json!({"action": "scroll", "x": 1100, "y": 660, "dy": 1}));
    wait_until("the events arrive", || buttons(&window.output()).len() >= 6);
    let expected = [
        ["ButtonPress 1 (2201,1301)", "ButtonRelease 1 (2201,1301)"],
        ["ButtonPress 1 (2201,1301)", "ButtonRelease 1 (2301,1381)"],
        ["ButtonPress 5 (2201,1321)", "ButtonRelease 5 (2201,1321)"],
    ];
    assert_eq!(buttons(&window.output()), expected.concat());
    agent.fails("computer_use", json!({"action": "click", "x": 1280, "y": 0}), "invalid", "outside the 1280x800");
}

#[test]
#[ignore = "needs Xvfb and xterm"]
fn text_and_keys_reach_the_window_that_was_approved() {
    let (screen, agent) = start("1024x768");
    let (terminal, typed) = screen.terminal("Notes");
    let other = screen.event_window("Other", "200x200+700+500");
    act(&agent, json!({"action": "click", "x": 50, "y": 50}));
    act(&agent, json!({"action": "type", "text": "a mistake"}));
    act(&agent, json!({"action": "key", "text": "ctrl+u"}));
    let pending = agent.plan("computer_use", json!({"action": "type", "text": "Hi, \"Zoë\" 你好!\n"}));
    assert_has(&pending.shown, &["Zoë", "Notes"]);
    // The user goes to another window in order to approve.
    act(&agent, json!({"action": "click", "x": 800, "y": 650}));
    agent.approve_twice(&pending);
    wait_until("the line arrives", || fs::read_to_string(&typed).unwrap().ends_with('\n'));
    assert_eq!(fs::read_to_string(&typed).unwrap(), "Hi, \"Zoë\" 你好!\n");

    let pending = agent.plan("computer_use", json!({"action": "key", "text": "enter"}));
    drop(terminal);
    assert_has(&agent.approve_once(&pending).content, &["another window", "nothing was done"]);
    assert!(!other.output().contains("KeyPress"));
}

#[test]
#[ignore = "needs Xvfb"]
fn typing_that_is_killed_is_unknown_and_not_repeated() {
    let (screen, agent) = start("800x600");
    let window = screen.event_window("Target", "400x300+0+0");
    // Each character that the keyboard lacks takes a moment, so this is still being typed when the first one arrives.
    let text: String = ['!'].into_iter().chain(('一'..).take(2000)).collect();
    let strokes = || window.output().matches("XmbLookupString gives 1 bytes: (21)").count();
    act(&agent, json!({"action": "click", "x": 200, "y": 200}));
    agent.kill_during_replay("computer_use", json!({"action": "type", "text": text}), || strokes() > 0, || ());
    assert_eq!(strokes(), 1);
}

#[test]
#[ignore = "needs Xvfb"]
fn a_grant_covers_captures_in_its_session_and_nothing_else() {
    let (_screen, agent) = start("800x600");
    let capture = || Step::call("computer_use", json!({"action": "capture"}));
    let click = Step::call("computer_use", json!({"action": "click", "x": 1, "y": 1}));
    agent.model().play([capture(), capture(), click]);
    let first = agent.pending(&agent.run(&["--toolsets", "computer_use", "Look"]).last_result());
    assert!(agent.model().last_request().images().is_empty());

    let ends = agent.approve(&[&first.id, "--session"]).results();
    assert_eq!(
        ends.iter().map(|end| end.status.as_str()).collect::<Vec<_>>(),
        ["success", "success", "needs_approval"]
    );
    assert!(!agent.model().last_request().images().is_empty());
    assert_eq!(agent.pending(&ends[2]).grant, None);
    agent.plan("computer_use", json!({"action": "capture"}));
}

#[test]
#[ignore = "needs Xvfb"]
fn enabling_checks_the_screen_and_remembers_it() {
    let screen = Xvfb::start("800x600");
    let agent = user("");
    agent.set_env("DISPLAY", &screen.display);
    assert_has(&agent.ok(&["computer-use", "enable"]), &["The screen is 800x600"]);
    assert_eq!(agent.config().computer_use.display, Some(screen.display.clone()));
    assert_has(&agent.ok(&["computer-use", "status"]), &["enabled: The screen is 800x600"]);
}

#[test]
fn enabling_writes_the_block_and_the_toolset_and_says_what_is_missing() {
    let agent = user("# mine\n");
    let enabled = agent.cli(&["computer-use", "enable"]);
    assert_eq!(enabled.code, 0);
    let config = agent.config();
    let expected = format!("{} computer_use", Vec::from(anyy_policy::ToolsetList::defaults()).join(" "));
    assert_eq!((config.computer_use.enabled, Vec::from(config.default_toolsets()).join(" ")), (true, expected));
    assert!(agent.file("config.yaml").contains("# mine\n"));
    assert!(agent.offered(&[]).contains(&"computer_use".into()));
    if cfg!(target_os = "linux") {
        assert_has(&enabled.stderr, &["It does not work yet: there is no display"]);
        assert_eq!(agent.cli(&["computer-use", "status"]).code, 1);
    }

    agent.ok(&["computer-use", "disable"]);
    assert!(!agent.config().default_toolsets().contains("computer_use"));
    assert!(!agent.offered(&["--continue"]).contains(&"computer_use".into()));
}
