//! `anyy acp`, driven by the Agent Client Protocol's official client.

mod editor;

use agent_client_protocol::v1::schema::{
    CancelNotification, ListSessionsRequest, LoadSessionRequest, NewSessionRequest, PromptRequest,
    RequestPermissionOutcome, RequestPermissionResponse, StopReason,
};
use anyy_testkit::{Agent, Gate, Step, assert_has};
use base64::prelude::{BASE64_STANDARD, Engine};
use editor::with_editor;
use serde_json::{Value, json};
use tokio::join;

fn write(path: &str) -> Step {
    Step::call("write_file", json!({ "path": path, "content": "new\n" }))
}

fn column(list: &[Value], pointer: &str) -> Vec<Value> {
    list.iter().filter_map(|item| item.pointer(pointer).cloned()).collect()
}

#[tokio::test]
async fn a_turn_streams_its_reasoning_call_and_answer() {
    let agent = Agent::new("");
    let path = agent.write("notes.md", "```\n![x](http://elsewhere.test/)\n");
    agent.model().play([
        Step::call("read_file", json!({ "path": "notes.md" })).with_reasoning("Look first."),
        Step::text("An image."),
    ]);
    with_editor(&agent, async |editor| {
        assert_eq!(editor.prompt("what is in it?").await, StopReason::EndTurn);
        assert_eq!(editor.text("agent_thought_chunk"), "Look first.");
        assert_eq!(editor.text("agent_message_chunk"), "An image.");
        let (call, end) = (&editor.updates("tool_call")[0], &editor.updates("tool_call_update")[0]);
        assert_eq!(
            json!([call["title"], call["kind"], call["locations"][0]["path"]]),
            json!(["read_file notes.md", "read", path])
        );
        assert_eq!(json!([end["toolCallId"], end["status"]]), json!([call["toolCallId"], "completed"]));
        let result = end["content"][0]["content"]["text"].as_str().unwrap();
        assert!(result.starts_with("````\n") && result.contains("elsewhere.test"), "{result}");
        assert_eq!(editor.updates("usage_update")[1]["size"], 128_000);
    })
    .await;
}

#[tokio::test]
async fn a_plan_is_a_native_diff_that_is_applied_on_approval_and_can_be_undone() {
    let agent = Agent::new("");
    let path = agent.write("list.txt", "eggs\nmilk");
    let patch = json!({ "path": "list.txt", "old_string": "milk", "new_string": "oats" });
    agent.model().play([Step::call("patch", patch)]);
    let diff = json!({ "type": "diff", "path": path, "oldText": "eggs\nmilk", "newText": "eggs\noats" });
    with_editor(&agent, async |editor| {
        let approve = async {
            let permission = editor.permission().await;
            assert_eq!(permission.request["toolCall"]["content"][0], diff);
            assert_has(&permission.request["toolCall"]["content"][1].to_string(), &["Undo:", "Asked because:"]);
            assert_eq!(agent.read("list.txt"), "eggs\nmilk");
            permission.choose("once");
        };
        assert_eq!(join!(editor.prompt("no dairy"), approve).0, StopReason::EndTurn);
        let updates = editor.updates("tool_call_update");
        assert_eq!(column(&updates, "/status"), ["in_progress", "completed"]);
        assert_eq!((editor.updates("tool_call").len(), column(&updates, "/content/0")), (1, vec![diff]));
    })
    .await;
    assert_eq!(agent.read("list.txt"), "eggs\noats");
    agent.ok(&["undo"]);
    assert_eq!(agent.read("list.txt"), "eggs\nmilk");
}

#[tokio::test]
async fn each_option_gives_its_answer_and_lasting_ones_are_offered_only_with_a_grant() {
    let agent = Agent::new("");
    agent.model().play([write(".env"), Step::text("Left alone."), write("a.txt"), write("b.txt")]);
    with_editor(&agent, async |editor| {
        for (option, offered) in
            [("deny", &["once", "deny"][..]), ("session", &["once", "session", "workspace", "deny"])]
        {
            let answer = async {
                let permission = editor.permission().await;
                assert_eq!(column(permission.request["options"].as_array().unwrap(), "/optionId"), offered);
                permission.choose(option);
            };
            assert_eq!(join!(editor.prompt("write"), answer).0, StopReason::EndTurn);
        }
        // The change that the grant allowed is shown too.
        let last = editor.updates("tool_call_update").pop().unwrap();
        assert_eq!(
            last["content"][0],
            json!({ "type": "diff", "path": agent.workspace().join("b.txt"), "newText": "new\n" })
        );
    })
    .await;
    assert!(!agent.exists(".env") && agent.exists("a.txt") && agent.exists("b.txt"));
}

#[tokio::test]
async fn cancelling_stops_the_turn_and_withdraws_its_request() {
    let (agent, never) = (Agent::new(""), Gate::new());
    agent.model().play([write("a.txt"), Step::text("Back.")]);
    let gate = never.clone();
    agent.model().respond_with(move |_| Step::text("never").after(&gate));
    with_editor(&agent, async |editor| {
        let cancel = || editor.connection.send_notification(CancelNotification::new(editor.session.clone())).unwrap();
        let walk_away = async {
            let permission = editor.permission().await;
            cancel();
            permission.responder.respond(RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled)).unwrap();
        };
        assert_eq!(join!(editor.prompt("write"), walk_away).0, StopReason::Cancelled);
        assert!(agent.approvals().is_empty() && !agent.exists("a.txt"));
        assert_eq!(editor.prompt("there?").await, StopReason::EndTurn);

        let sent = editor.connection.send_request(PromptRequest::new(editor.session.clone(), vec!["go".into()]));
        cancel();
        assert_eq!(sent.block_task().await.unwrap().stop_reason, StopReason::Cancelled);
    })
    .await;
    never.open();
}

#[tokio::test]
async fn an_answer_given_elsewhere_cancels_the_editors_request() {
    let agent = Agent::new("");
    agent.model().play([write("a.txt")]);
    with_editor(&agent, async |editor| {
        let elsewhere = async {
            let permission = editor.permission().await;
            agent.approve(&[]).expect(0);
            permission.responder.cancellation().cancelled().await;
        };
        assert_eq!(join!(editor.prompt("write"), elsewhere).0, StopReason::EndTurn);
    })
    .await;
    assert_eq!(agent.read("a.txt"), "new\n");
}

#[tokio::test]
async fn a_child_agents_request_reaches_the_editor() {
    let agent = Agent::new("");
    agent.model().play([Step::call("delegate_task", json!({ "goal": "write it" })), write("a.txt")]);
    with_editor(&agent, async |editor| {
        let approve = async {
            let permission = editor.permission().await;
            assert_has(permission.request["toolCall"]["title"].as_str().unwrap(), &["child agent"]);
            permission.choose("once");
        };
        assert_eq!(join!(editor.prompt("delegate"), approve).0, StopReason::EndTurn);
    })
    .await;
    assert_eq!(agent.read("a.txt"), "new\n");
}

#[tokio::test]
async fn a_question_ends_the_prompt_and_the_next_one_answers_it() {
    let agent = Agent::new("");
    agent.model().play([Step::call("clarify", json!({ "question": "Which colour?", "choices": ["red", "teal"] }))]);
    with_editor(&agent, async |editor| {
        assert_eq!(editor.prompt("paint").await, StopReason::EndTurn);
        assert_has(&editor.text("agent_message_chunk"), &["Which colour?", "2. teal"]);
        assert_eq!(editor.prompt("2").await, StopReason::EndTurn);
    })
    .await;
    assert_has(&agent.model().last_request().last_tool_result(), &["teal"]);
}

#[tokio::test]
async fn links_files_and_images_reach_the_model() {
    let (agent, mut png) = (Agent::new(""), std::io::Cursor::new(Vec::new()));
    image::RgbImage::new(8, 8).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let blocks = json!([
        { "type": "text", "text": "Compare" },
        { "type": "resource_link", "name": "a b.rs", "uri": "file:///project/a%20b.rs" },
        { "type": "resource", "resource": { "uri": "file:///project/c.rs#L3:4", "text": "fn unsaved() {}" } },
        { "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(png.get_ref()) },
    ]);
    with_editor(&agent, async |editor| _ = editor.send(serde_json::from_value(blocks).unwrap()).await.unwrap()).await;
    let request = agent.model().last_request();
    assert_has(&request.last_user_text(), &["Compare /project/a b.rs", "/project/c.rs (L3:4)", "fn unsaved() {}"]);
    assert_eq!(request.images().len(), 1);
}

#[tokio::test]
async fn a_conversation_from_the_terminal_is_listed_and_replayed_with_its_skills() {
    let agent = Agent::new("");
    agent.write(
        agent.profile().join("skills/haiku/SKILL.md"),
        "---\nname: haiku\ndescription: Writes haiku\n---\nCount.\n",
    );
    agent.model().play([Step::call("read_file", json!({ "path": "missing.txt" })), Step::text("It is gone.")]);
    let id = agent.run(&["read it"]).expect(0).session_id();
    with_editor(&agent, async |editor| {
        let list = |cwd| editor.connection.send_request(ListSessionsRequest::new().cwd(cwd)).block_task();
        let listed = list(agent.workspace()).await.unwrap().sessions;
        assert!(
            listed.iter().any(|session| *session.session_id.0 == id && session.title.as_deref() == Some("read it"))
        );
        assert!(list(agent.home()).await.unwrap().sessions.is_empty());

        editor.connection.send_request(LoadSessionRequest::new(id, agent.workspace())).block_task().await.unwrap();
        assert_eq!([editor.text("user_message_chunk"), editor.text("agent_message_chunk")], ["read it", "It is gone."]);
        assert_eq!(column(&editor.updates("tool_call"), "/title"), ["read_file missing.txt"]);
        assert_eq!(column(&editor.updates("tool_call_update"), "/status"), ["failed"]);
        assert_has(&editor.updates("available_commands_update")[0].to_string(), &["Writes haiku"]);
    })
    .await;
}

#[tokio::test]
async fn failures_name_their_cause_and_the_connection_outlives_them_and_the_gateway() {
    let agent = Agent::new("");
    agent.model().play([Step::error(401, "wrong key")]);
    with_editor(&agent, async |editor| {
        assert_has(&editor.send(vec!["hello".into()]).await.unwrap_err().message, &["wrong key"]);
        let refusal =
            editor.connection.send_request(NewSessionRequest::new("relative")).block_task().await.unwrap_err();
        assert!(i32::from(refusal.code) == -32602 && refusal.message.contains("absolute"), "{refusal:?}");
        agent.kill_gateway();
        assert_eq!(editor.prompt("again").await, StopReason::EndTurn);
    })
    .await;
}
