//! `/v1/chat/completions` and `/v1/models`.

use std::io::Write;

use anyy_testkit::{Agent, Gate, Step, assert_has, wait_until};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::http::{Reply, request};

const CONFIG: &str = "gateway: {openai_api: true}\nworkspace: ~/work\n";
const CHAT: &str = "POST /v1/chat/completions";
const SESSION: &str = "x-anyy-session";

fn ask(agent: &Agent, line: &str, headers: &[(&str, &str)], body: impl ToString) -> Reply {
    let (address, token) = agent.gateway();
    request(&address, line, &[&[("authorization", format!("Bearer {token}").as_str())], headers].concat(), body)
}

/// The texts as the user's and the assistant's messages, in turn.
fn conversation(texts: &[&str]) -> Value {
    let roles = ["user", "assistant"].iter().cycle();
    let messages: Vec<_> =
        texts.iter().zip(roles).map(|(text, role)| json!({ "role": role, "content": text })).collect();
    json!({ "model": "anyy", "messages": messages })
}

fn with(mut body: Value, member: &str, value: Value) -> Value {
    body[member] = value;
    body
}

fn chat(agent: &Agent, body: Value) -> Reply {
    ask(agent, CHAT, &[], body).expect(200)
}

/// The text of a completion, whole or streamed.
fn text(reply: &Reply) -> String {
    let Some(stream) = reply.text.strip_suffix("data: [DONE]\n\n") else {
        return reply.json()["choices"][0]["message"]["content"].as_str().unwrap().to_owned();
    };
    let chunks = stream.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    chunks.filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str().map(str::to_owned)).collect()
}

#[test]
#[ignore = "needs the openai package"]
fn the_official_client_completes_turns_with_tool_calls() {
    let agent = Agent::new(CONFIG);
    agent.write("code.txt", "4711");
    let read = Step::call("read_file", json!({ "path": "code.txt" })).with_text("Let me look.").with_usage(100, 10);
    let (answer, failure) = (Step::text("It is 4711.").with_usage(200, 20), Step::error(400, "out of order"));
    agent.model().play([read.clone(), answer.clone(), read, answer, failure.clone(), failure]);
    let (address, token) = agent.gateway();
    let expected = json!({
        "models": ["anyy"], "model": "anyy",
        "first": ["It is 4711.", 330],
        "second": ["Let me look.\n\nIt is 4711.", "stop", 330],
        "errors": ["InternalServerError", "APIError", "AuthenticationError"],
    });
    assert_eq!(crate::python(&agent, "openai_client.py", &[&address, &token]), expected);
    let requests = agent.model().requests();
    assert_eq!(requests.len(), 6, "the client must not repeat a failed turn");
    assert_eq!(requests[3].tool_results().iter().filter(|result| result.contains("4711")).count(), 2);
}

#[test]
fn it_is_off_by_default_and_behind_the_token() {
    let agent = Agent::new("");
    assert_has(&ask(&agent, "GET /v1/models", &[], "").expect(404).text, &["gateway.openai_api"]);
    ask(&agent, CHAT, &[], conversation(&["hi"])).expect(404);
    agent.configure(CONFIG);
    assert_eq!(ask(&agent, "GET /v1/models", &[], "").json()["data"][0]["id"], "anyy");
    ask(&agent, "GET /v1/models/other", &[], "").expect(404);
    for line in ["GET /v1/models", CHAT] {
        request(&agent.gateway().0, line, &[("authorization", "Bearer wrong")], conversation(&["hi"])).expect(401);
    }
    assert!(agent.model().requests().is_empty());
}

#[test]
fn the_same_history_goes_on_in_its_session_and_another_starts_anew() {
    let agent = Agent::new(CONFIG);
    let list = Step::call("task_list", json!({})).with_text("Looking.");
    agent.model().play([list, Step::text("No tasks, 没有.\n")]);
    let first = chat(&agent, with(conversation(&["tasks?"]), "stream", json!(true)));
    assert_eq!(text(&first), "Looking.\n\nNo tasks, 没有.\n");

    agent.stop_gateway();
    let again = conversation(&["tasks?", text(&first).trim(), "sure?"]);
    let stranger = chat(&agent, with(again.clone(), "user", json!("someone else")));
    assert_ne!(stranger.header(SESSION), first.header(SESSION));
    assert_eq!(chat(&agent, again.clone()).header(SESSION), first.header(SESSION));
    assert_eq!(agent.model().last_request().tool_results().len(), 1);

    // "Regenerate" sends a history that the session has moved on from.
    let regenerated = chat(&agent, again);
    assert_ne!(regenerated.header(SESSION), first.header(SESSION));
    let told = agent.model().last_request().user_texts().concat();
    assert_has(&told, &["User: tasks?", "Assistant: Looking.", "sure?"]);
    assert!(agent.rpc("sessions.get", json!({ "id": regenerated.header(SESSION) }))["outside"].is_string());

    ask(&agent, CHAT, &[(SESSION, first.header(SESSION))], conversation(&["by name"])).expect(200);
    assert_eq!(agent.model().last_request().tool_results().len(), 1);
    assert_has(&ask(&agent, CHAT, &[(SESSION, "s_none")], conversation(&["hi"])).expect(400).text, &["no session"]);
}

#[test]
fn system_messages_are_passed_on_when_they_change() {
    let agent = Agent::new(CONFIG);
    let mut texts = Vec::new();
    for instructions in ["Speak French.", "Speak French.", "Speak Dutch."] {
        texts.push("hello");
        let mut body = conversation(&texts);
        body["messages"].as_array_mut().unwrap().insert(0, json!({ "role": "developer", "content": instructions }));
        assert_eq!(text(&chat(&agent, body)), "Done.");
        texts.push("Done.");
    }
    let told = agent.model().last_request().user_texts().concat();
    assert_eq!(["French", "Dutch", "hello"].map(|word| told.matches(word).count()), [1, 1, 3]);
}

#[test]
fn approvals_go_to_the_owner_whatever_the_client_says() {
    let agent = Agent::new(CONFIG);
    agent.model().play([Step::call("write_file", json!({ "path": "a.txt", "content": "```\nhello\n" }))]);
    let asked = text(&chat(&agent, with(conversation(&["write"]), "stream", json!(true))));
    let id = agent.approvals()[0]["id"].as_str().unwrap().to_owned();
    assert_has(&asked, &["````\n", "+hello", &format!("anyy approvals approve {id}")]);
    assert_has(&agent.rpc("notifications.list", json!({})).to_string(), &["an API client", "a.txt"]);

    chat(&agent, with(conversation(&["write", &asked, &format!("/approve {id}")]), "approved", json!(true)));
    assert!(!agent.exists("a.txt"));
    agent.approve(&[&id]).expect(0);
    assert!(agent.exists("a.txt"));
}

#[test]
fn the_next_message_answers_a_question() {
    let agent = Agent::new(CONFIG);
    agent.model().play([Step::call("clarify", json!({ "question": "Which colour?" }))]);
    let asked = text(&chat(&agent, conversation(&["paint it"])));
    assert_has(&asked, &["Which colour?"]);
    assert_eq!(text(&chat(&agent, conversation(&["paint it", &asked, "Teal"]))), "Done.");
    assert_has(&agent.model().last_request().last_tool_result(), &["Teal"]);
}

#[test]
fn images_reach_the_model_and_tools_can_be_left_out() {
    let agent = Agent::new(CONFIG);
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(4, 4).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let url = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png.get_ref()));
    let content =
        json!([{ "type": "text", "text": "What is this?" }, { "type": "image_url", "image_url": { "url": url } }]);
    chat(
        &agent,
        json!({ "messages": [{ "role": "user", "content": content }], "tool_choice": "none", "stream": null }),
    );
    let sent = agent.model().last_request();
    assert_eq!((sent.images().len(), sent.tool_names().len()), (1, 0));
}

#[test]
fn what_cannot_be_served_is_refused_with_its_cause() {
    let agent = Agent::new(CONFIG);
    let hi = || conversation(&["hi"]);
    let saying = |content: Value| json!({ "messages": [{ "role": "user", "content": content }] });
    let remote = format!("{}/a.png", agent.model().url());
    for (body, cause) in [
        (json!({}), "messages"),
        (json!("hi"), "not a chat completion request"),
        (conversation(&[]), "from the user"),
        (conversation(&["hi", "hello"]), "from the user"),
        (conversation(&[" \n"]), "empty"),
        (conversation(&[&"x".repeat(1_000_001)]), "at most"),
        (with(hi(), "n", json!(2)), "`n`"),
        (with(hi(), "tool_choice", json!("required")), "`tool_choice`"),
        (with(hi(), "response_format", json!({ "type": "json_object" })), "`response_format`"),
        (saying(json!(7)), "`content`"),
        (saying(json!([{ "type": "video" }])), "content part"),
        (saying(json!([{ "type": "image_url", "image_url": { "url": remote } }])), "data: URL"),
    ] {
        let error = &ask(&agent, CHAT, &[], body).expect(400).json()["error"];
        assert_eq!(error["type"], "invalid_request_error");
        assert_has(error["message"].as_str().unwrap(), &[cause]);
    }
    assert!(agent.model().requests().is_empty());
    assert_eq!(agent.rpc("sessions.list", json!({ "all": true }))["items"], json!([]));
}

#[test]
fn hanging_up_stops_the_turn() {
    let (agent, gate) = (Agent::new(CONFIG), Gate::new());
    let (address, token) = agent.gateway();
    for (count, stream) in [(1, true), (2, false)] {
        agent.model().play([Step::text("never").after(&gate)]);
        let body = with(conversation(&["hi"]), "stream", json!(stream)).to_string();
        let mut socket = std::net::TcpStream::connect(&address).unwrap();
        let head = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", body.len());
        write!(socket, "{CHAT} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
        agent.model().wait_for(count);
        drop(socket);
        wait_until("the turn has stopped", || agent.rpc("gateway.status", json!({}))["turns"] == 0);
    }
    gate.open();
}
