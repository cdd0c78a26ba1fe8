//! Questions that park a turn.

use anyy_testkit::{Agent, assert_has};
use serde_json::json;

use crate::support::{text, turn};

/// Returns the session that waits.
fn ask(agent: &Agent) -> String {
    let question = json!({ "question": "Which room?", "choices": ["Kitchen", "Attic"] });
    let ran = turn(agent, &["paint a room"], [("clarify", question)]).expect(3);
    assert_eq!(ran.end()["status"], "waiting");
    ran.session_id()
}

#[test]
fn a_question_survives_a_crash_and_the_next_message_answers_it() {
    let agent = Agent::new("");
    let session = ask(&agent);
    agent.kill_gateway();
    assert_eq!(agent.approvals()[0]["question"], json!({ "text": "Which room?", "choices": ["Kitchen", "Attic"] }));
    assert_eq!(agent.model().requests().len(), 1);

    agent.run(&["--session", &session, "The hall"]).expect(0);
    assert_has(&agent.model().last_request().last_tool_result(), &["The hall"]);
    assert!(agent.approvals().is_empty());
}

#[test]
fn a_number_picks_a_choice_and_approving_answers_nothing() {
    let agent = Agent::new("");
    ask(&agent);
    let id = text(&agent.approvals()[0]["id"]);
    assert_has(&agent.approve(&[]).expect(2).stderr, &["is a question"]);
    agent.ok(&["approvals", "answer", &id, "2"]);
    assert_has(&agent.model().last_request().last_tool_result(), &["Attic"]);
}

#[test]
fn an_empty_or_crowded_question_is_refused() {
    let agent = Agent::new("");
    let calls = [json!({ "question": "" }), json!({ "question": "Which?", "choices": vec!["this"; 11] })];
    assert_eq!(turn(&agent, &["go"], calls.map(|call| ("clarify", call))).expect(0).statuses(), ["invalid"; 2]);
}
