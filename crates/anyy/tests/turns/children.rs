//! Child agents.

use anyy_testkit::{Agent, Step, assert_has};
use serde_json::json;

#[test]
fn a_child_has_a_fresh_context_and_its_answer_is_the_result() {
    let agent = Agent::new("");
    agent.model().play([
        Step::call("delegate_task", json!({"goal": "count"})),
        Step::text("seven"),
        Step::text("It is seven."),
    ]);
    let ran = agent.run(&["a private remark"]).expect(0);
    assert_eq!((ran.last_result().expect("success").content, ran.text()), ("seven".into(), "It is seven.".into()));
    let child = &agent.model().requests()[1];
    assert_has(&child.last_user_text(), &["count"]);
    assert!(!child.contains("private remark"));
}
