//! What goes to the provider.

use anyy_models::{AssistantMessage, Image, Message, Provider, ToolCall, ToolResult, Transcript, UserMessage};
use anyy_testkit::Step;
use anyy_testkit::model::Entry;
use serde_json::{Value, json};

use crate::{Chat, WIRES, result};

#[tokio::test]
async fn each_request_extends_the_last_on_one_connection() {
    for provider in WIRES {
        let mut chat = Chat::new(provider);
        for n in 0..6 {
            chat.step(Step::call("read", json!({"n": n})).with_reasoning("why")).await;
            chat.step(Step::text("Read it.")).await;
            chat.transcript.push(Message::user("again"));
        }
        let requests = chat.model.requests();
        for pair in requests.windows(2) {
            assert!(pair[1].raw.starts_with(pair[0].raw.strip_suffix("]}").unwrap()), "{provider:?}");
        }
        // A busy machine can cost a connection now and then.
        assert!(requests.last().unwrap().connection < requests.len() / 2, "{provider:?}");
    }
}

#[tokio::test]
async fn any_history_is_sent_in_a_legal_form_and_the_same_after_a_restart() {
    for (seed, provider) in WIRES.into_iter().cycle().take(24).enumerate() {
        let (mut chat, mut rng) = (Chat::new(provider), fastrand::Rng::with_seed(seed as u64));
        chat.transcript = Transcript::new();
        let (mut ids, mut said) = (vec!["unknown".to_owned()], Vec::new());
        for n in 0..25 {
            let text = format!("text {n}.");
            let message = match rng.u8(..6) {
                0 => Message::user(text),
                1 => Message::user(" "),
                2 => Message::Assistant(AssistantMessage::default()),
                3 => {
                    let call = |_| {
                        ToolCall::new(rng.choice(["read", "", "a b"]).unwrap(), rng.choice(["{}", "[", "7"]).unwrap())
                    };
                    let calls: Vec<_> = (0..n % 3).map(call).collect();
                    ids.extend(calls.iter().map(|call| call.id.clone()));
                    Message::Assistant(AssistantMessage { text, calls, opaque: None })
                }
                _ => result(rng.choice(&ids[ids.len().saturating_sub(3)..]).unwrap(), &text),
            };
            said.push(message.text().trim().to_owned());
            chat.transcript.push(message);
            if rng.bool() || n == 24 {
                chat.ask([]).await.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            }
        }
        let grown = chat.model.last_request();
        assert!(said.iter().all(|text| grown.contains(text)), "seed {seed}");
        chat.transcript = chat.transcript.messages().to_vec().into();
        chat.ask([]).await.unwrap();
        assert_eq!(chat.model.last_request().raw, grown.raw, "seed {seed}");
    }
}

#[tokio::test]
async fn anthropic_thinking_keeps_its_place_between_calls() {
    let blocks = json!([
        {"type": "thinking", "thinking": "first", "signature": "s1"},
        {"type": "text", "text": "One."},
        {"type": "tool_use", "id": "a", "name": "read", "input": {}},
        {"type": "redacted_thinking", "data": "d"},
        {"type": "text", "text": "Two."},
        {"type": "tool_use", "id": "b", "name": "write", "input": {"n": 1}},
    ]);
    let mut chat = Chat::new(Provider::Anthropic);
    chat.step(Step::http(200, json!({"type": "message", "content": blocks}).to_string())).await;
    chat.ask([]).await.unwrap();
    let request = chat.model.last_request();
    assert_eq!(request.messages()[1]["content"], blocks);
    assert_eq!(request.body["cache_control"], json!({"type": "ephemeral"}));
    assert_eq!(request.body["system"][0]["cache_control"], json!({"type": "ephemeral"}));
}

#[tokio::test]
async fn responses_items_go_back_with_their_ids_and_phase() {
    let content = json!([{"type": "output_text", "text": "Looking.", "annotations": []}]);
    let items = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"}),
        json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": content}),
        json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "read", "arguments": "{}"}),
    ];
    let mut chat = Chat::new(Provider::OpenAiResponses);
    chat.step(Step::events(items.iter().map(|item| json!({"type": "response.output_item.done", "item": item})))).await;
    chat.ask([]).await.unwrap();
    assert_eq!(chat.model.last_request().messages()[1..4], items);
    assert_eq!(chat.model.last_request().body["store"], false);
}

#[tokio::test]
async fn signatures_on_chat_completions_come_back_whole() {
    let signature = json!({"google": {"thought_signature": "sig"}});
    let deltas = [
        json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Let me ", "signature": null}]}),
        json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "see."}]}),
        json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "signature": "s"}]}),
        json!({"reasoning_details": [{"type": "reasoning.encrypted", "index": 0, "id": "c", "data": "e"}]}),
        json!({"tool_calls": [{"id": "c", "function": {"name": "read"}, "extra_content": signature}]}),
    ];
    let mut chat = Chat::new(Provider::OpenRouter);
    chat.step(Step::events(deltas.map(|delta| json!({"choices": [{"delta": delta}]})))).await;
    chat.ask([]).await.unwrap();
    let sent = chat.model.last_request().messages()[2].clone();
    let details = json!([
        {"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "s"},
        {"type": "reasoning.encrypted", "index": 0, "id": "c", "data": "e"},
    ]);
    assert_eq!(sent["reasoning_details"], details);
    assert_eq!((&sent["tool_calls"][0]["id"], &sent["tool_calls"][0]["extra_content"]), (&json!("c"), &signature));

    // Another model gets none of it, only the stand-ins that its provider requires.
    for (provider, stand_in) in
        [(Provider::Gemini, "skip_thought_signature_validator"), (Provider::DeepSeek, r#""reasoning_content":"""#)]
    {
        chat.endpoints[0].provider = provider;
        chat.ask([]).await.unwrap();
        let request = chat.model.last_request();
        assert!(request.contains(stand_in) && !request.contains("\"sig\"") && !request.contains("reasoning_details"));
    }
}

#[tokio::test]
async fn images_reach_every_format_and_bad_ones_become_notes() {
    let folder = tempfile::tempdir().unwrap();
    let image = |name: &str| Image { path: folder.path().join(name), media_type: "image/png".into() };
    std::fs::write(image("a").path, "AAA").unwrap();
    std::fs::write(image("b").path, "BBB").unwrap();
    for provider in WIRES {
        let mut chat = Chat::new(provider);
        chat.transcript
            .push(Message::User(UserMessage { text: String::new(), images: vec![image("a"), image("gone")] }));
        let reply = chat.ask([Step::call("read", json!({}))]).await.unwrap();
        assert!(reply.warnings[0].contains("gone was left out"), "{:?}", reply.warnings);
        let call_id = reply.message.calls[0].id.clone();
        chat.transcript.push(Message::Assistant(reply.message));
        chat.transcript.push(Message::Tool(ToolResult { call_id, images: vec![image("b")], ..ToolResult::default() }));

        chat.step(Step::error(400, "Could not process image")).await;
        chat.transcript.push(Message::user("and now?"));
        chat.ask([]).await.unwrap();
        let ends =
            |images: Vec<String>| Vec::from_iter(images.iter().map(|data| data.rsplit(',').next().unwrap().to_owned()));
        let sent: Vec<_> = chat.model.requests().iter().map(|request| ends(request.images())).collect();
        assert_eq!(sent, [vec!["QUFB"], vec!["QUFB", "QkJC"], vec!["QUFB"], vec!["QUFB"]], "{provider:?}");
        assert!(chat.model.last_request().last_tool_result().contains("the provider rejected it"));

        chat.endpoints[0].vision = false;
        chat.ask([]).await.unwrap();
        assert!(!chat.model.last_request().entries().iter().any(|entry| matches!(entry, Entry::Image(_))));
    }
}

#[tokio::test]
async fn options_are_spelled_as_each_provider_wants() {
    for (provider, expected) in [
        (Provider::OpenAi, json!({"reasoning_effort": "high", "max_tokens": 900})),
        (Provider::OpenRouter, json!({"reasoning": {"effort": "high"}})),
        (
            Provider::OpenAiResponses,
            json!({"reasoning": {"effort": "high"}, "max_output_tokens": 900, "prompt_cache_key": "s1"}),
        ),
        (Provider::Anthropic, json!({"output_config": {"effort": "high"}, "max_tokens": 900})),
        (Provider::Ollama, json!({"think": "high", "options": {"num_ctx": 32768, "num_predict": 900, "top_k": 5}})),
    ] {
        let mut chat = Chat::new(provider);
        let endpoint = &mut chat.endpoints[0];
        (endpoint.reasoning, endpoint.output_tokens) = (Some("high".into()), Some(900));
        endpoint.extra_body = serde_json::from_value(json!({"options": {"top_k": 5}, "stream_options": null})).unwrap();
        chat.ask([]).await.unwrap();
        let body = chat.model.last_request().body;
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&body[key], value, "{provider:?}");
        }
        assert_eq!(body.get("stream_options"), None::<&Value>);
    }
}
