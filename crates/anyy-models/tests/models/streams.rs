//! Reading replies, however they are framed.

use anyy_models::{ErrorKind, Provider, Stop, Usage};
use anyy_testkit::Step;
use serde_json::{Value, json};

use crate::{Chat, WIRES, calls};

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": ""}]})
}

fn piece(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    delta(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}))
}

fn random_text(rng: &mut fastrand::Rng) -> String {
    let parts = ["a", " ", "\n", "\r\n", "\"", "\\", "}", "开会", "🙂", "<", "[", "`", "data: ", "[DONE]", "<tool"];
    format!("x{}", (0..rng.usize(..12)).map(|_| rng.choice(parts).unwrap()).collect::<String>())
}

fn split_text(rng: &mut fastrand::Rng, text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks(rng.usize(1..9)).map(String::from_iter).collect()
}

#[tokio::test]
async fn every_format_streams_text_reasoning_calls_and_usage() {
    for provider in WIRES {
        let mut chat = Chat::new(provider);
        let step = Step::calls([("read", json!({"path": "开会.txt"})), ("write", json!({}))]);
        let reply = chat.step(step.with_text("Looking.").with_reasoning("Hmm.").with_usage(70, 9)).await;
        assert_eq!(calls(&reply), [("read", r#"{"path":"开会.txt"}"#), ("write", "{}")], "{provider:?}");
        assert_eq!((&*reply.message.text, &*chat.shown, &*chat.reasoned), ("Looking.", "Looking.", "Hmm."));
        assert_eq!((reply.usage.input, reply.usage.output, reply.stop), (70, 9, Stop::Done));
    }
}

#[tokio::test]
async fn sloppily_labelled_calls_are_told_apart() {
    let (a, b, zero) = (r#"{"n":1}"#, r#"{"n":2}"#, Some(0));
    let (head, tail) = (r#"{"n""#, ":1}");
    let (one, two) = (vec![("read", a)], vec![("read", a), ("read", b)]);
    let table = [
        ("no ids", vec![piece(zero, "", "read", a), piece(Some(1), "", "read", b)], two.clone()),
        ("one id", vec![piece(zero, "x", "read", a), piece(Some(1), "x", "read", b)], two.clone()),
        ("one index", vec![piece(zero, "x", "read", a), piece(zero, "y", "read", b)], two.clone()),
        (
            "no labels",
            vec![piece(None, "", "read", head), piece(None, "", "", tail), piece(None, "", "read", b)],
            two.clone(),
        ),
        (
            "interleaved",
            vec![piece(zero, "x", "read", head), piece(Some(1), "y", "read", b), piece(zero, "", "", tail)],
            two.clone(),
        ),
        ("by id", vec![piece(None, "x", "read", head), piece(None, "y", "read", b), piece(None, "x", "", tail)], two),
        ("name again", vec![piece(zero, "x", "read", head), piece(zero, "x", "read", tail)], one.clone()),
        ("fresh ids", vec![piece(zero, "x", "read", head), piece(zero, "y", "read", tail)], one.clone()),
        ("name last", vec![piece(zero, "x", "", a), piece(zero, "", "read", "")], one.clone()),
        ("sent twice", vec![piece(zero, "x", "read", a), piece(zero, "x", "read", a)], one.clone()),
        ("object", vec![delta(json!({"tool_calls": [{"function": {"name": "read", "arguments": {"n": 1}}}]}))], one),
        ("split name", vec![piece(zero, "x", "read", ""), piece(zero, "", "_file", a)], vec![("read_file", a)]),
        (
            "no arguments",
            vec![piece(zero, "x", "read", ""), piece(zero, "y", "write", "")],
            vec![("read", "{}"), ("write", "{}")],
        ),
    ];
    // One history for all, so that the server also sees the ids that come back turn after turn.
    let mut chat = Chat::new(Provider::OpenAi);
    for (name, events, expected) in table {
        let reply = chat.step(Step::events(events)).await;
        assert_eq!(calls(&reply), expected, "{name}");
        assert!(reply.message.calls.iter().all(|call| !call.cut_off), "{name}");
    }
}

#[tokio::test]
async fn unfinished_arguments_are_marked_and_never_completed() {
    for provider in WIRES {
        let mut chat = Chat::new(provider);
        for (step, arguments, cut_off) in [
            (Step::raw_call("write", r#"{"content": "ab"#).cut_off(), r#"{"content": "ab"#, true),
            (Step::raw_call("write", r#"{"content": "ab"#), r#"{"content": "ab"#, true),
            (Step::raw_call("write", "").cut_off(), "", true),
            (Step::raw_call("write", r#"{"a":1}"#).cut_off(), r#"{"a":1}"#, false),
            (Step::raw_call("write", "{'a': 1}"), "{'a': 1}", false),
        ] {
            let call = chat.step(step).await.message.calls.remove(0);
            assert_eq!((&*call.arguments, call.cut_off), (arguments, cut_off), "{provider:?}");
        }
        chat.step(Step::text("ok")).await;
    }
}

#[tokio::test]
async fn a_reply_that_was_not_streamed_is_read_too() {
    let arguments = r#"{"n":1}"#;
    let chat_call = json!({"id": "c", "function": {"name": "read", "arguments": arguments}});
    let chat = json!({
        "choices": [{"message": {"content": "Hi", "reasoning_content": "kept", "tool_calls": [chat_call]}}],
        "usage": {"prompt_tokens": 30, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 6}},
    });
    let responses = json!({
        "output": [
            {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "kept"},
            {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]},
            {"type": "function_call", "call_id": "c", "name": "read", "arguments": arguments},
        ],
        "usage": {"input_tokens": 30, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 6}},
    });
    let anthropic = json!({
        "type": "message",
        "content": [
            {"type": "redacted_thinking", "data": "kept"},
            {"type": "text", "text": "Hi"},
            {"type": "tool_use", "id": "c", "name": "read", "input": {"n": 1}},
        ],
        "usage": {"input_tokens": 4, "output_tokens": 2, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 6},
    });
    for (provider, body) in WIRES.into_iter().zip([chat, responses, anthropic]) {
        let mut chat = Chat::new(provider);
        let reply = chat.step(Step::http(200, format!("{body:#}"))).await;
        assert_eq!((calls(&reply), &*reply.message.text), (vec![("read", arguments)], "Hi"), "{provider:?}");
        assert_eq!(reply.usage, Usage { input: 30, output: 2, cache_read: 20, cache_write: 6 });
        chat.step(Step::text("ok")).await;
        assert!(chat.model.last_request().contains("kept"), "{provider:?}");
    }
}

#[tokio::test]
async fn markup_in_text_is_never_the_answer() {
    let call = r#"{"name": "read", "arguments": {"n": 1}}"#;
    let read = vec![("read", r#"{"n": 1}"#)];
    let xml = "<tool_call>\n<function=read_file><parameter=n>1</parameter></function></tool_call>";
    let quoted = format!("Write `<tool_call>{call}</tool_call>`.");
    let table = [
        (format!("One moment.<tool_call>\n{call}\n</tool_call>"), "One moment.", read.clone()),
        (format!("<tool_call>[{call}]</tool_call><tool_call>{call}"), "", [read.clone(), read.clone()].concat()),
        (format!("[TOOL_CALLS] [{call}]"), "", read.clone()),
        (format!("<think>a < b</think>\n\n{call}"), "", read),
        (xml.into(), "", vec![("read_file", xml)]),
        (quoted.clone(), &*quoted, vec![]),
        ("The <tool_call> tag is how they read.".into(), "The <tool_call> tag is how they read.", vec![]),
        (r#"{"name": "Ada", "arguments": []}"#.into(), r#"{"name": "Ada", "arguments": []}"#, vec![]),
    ];
    let (mut chat, mut rng) = (Chat::new(Provider::OpenAi), fastrand::Rng::with_seed(8));
    for (text, answer, expected) in table.iter().cycle().take(5 * table.len()) {
        let events = split_text(&mut rng, text).into_iter().map(|piece| delta(json!({"content": piece})));
        let reply = chat.ask([Step::events(events)]).await.unwrap();
        assert_eq!((&*reply.message.text, &*chat.shown, &calls(&reply)), (*answer, *answer, expected), "{text}");
        assert_eq!(reply.warnings.is_empty(), expected.is_empty());
        assert_eq!(chat.reasoned, if text.contains("<think>") { "a < b" } else { "" });
    }
}

#[tokio::test]
async fn any_framing_and_any_chunking_give_the_same_reply() {
    let mut chat = Chat::new(Provider::OpenAi);
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text = random_text(&mut rng);
        let arguments: Vec<_> =
            (0..rng.usize(..4)).map(|n| json!({"n": n, "s": random_text(&mut rng)}).to_string()).collect();
        let mut events: Vec<_> =
            split_text(&mut rng, &text).iter().map(|piece| delta(json!({"content": piece}))).collect();
        let (indexing, ids) = (rng.u8(..3), rng.u8(..3));
        for (n, whole) in arguments.iter().enumerate() {
            let index = [Some(n as u64), Some(0), None][indexing as usize];
            let id = [format!("id{n}"), "same".into(), String::new()][ids as usize].clone();
            for (at, part) in split_text(&mut rng, whole).iter().enumerate() {
                events.push(if at == 0 { piece(index, &id, "read", part) } else { piece(index, "", "", part) });
            }
        }

        let end = rng.choice(["\n", "\r\n", "\r"]).unwrap();
        let before = rng.choice(["data: ", "data:", "", ": ping\n\ndata: ", "event: chunk\nid: 7\ndata: "]).unwrap();
        let after = rng.choice(["\n\n", "\n"]).unwrap();
        let last = rng.choice(["[DONE]", r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#]).unwrap();
        let mut body = rng.choice(["", "\u{feff}"]).unwrap().to_owned();
        body.extend(events.iter().map(|event| format!("{before}{event}{after}").replace('\n', end)));
        body.push_str(&format!("data: {last}{}", rng.choice(["", end]).unwrap()));

        let chunks = body.as_bytes().chunks(rng.usize(3..200)).map(Vec::from).collect();
        let reply = chat.ask([Step::chunks(200, chunks)]).await.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!((&reply.message.text, &chat.shown), (&text, &text), "seed {seed}");
        assert_eq!(calls(&reply), Vec::from_iter(arguments.iter().map(|whole| ("read", &**whole))), "seed {seed}");
    }
}

#[tokio::test]
async fn a_damaged_stream_is_an_error_not_a_different_call() {
    let mut chat = Chat::new(Provider::OpenAi);
    chat.endpoints[0].retries = 0;
    let pieces =
        [piece(Some(0), "x", "write", r#"{"path":"a"#), piece(Some(0), "", "", "/b"), piece(Some(0), "", "", r#""}"#)];
    let [first, second, third] = pieces.map(|event| event.to_string());
    for cut in (1..second.len()).step_by(7) {
        for gap in ["\n", "\n\n"] {
            let body =
                [&first, second.split_at(cut).0, &third, "[DONE]"].map(|data| format!("data: {data}{gap}")).concat();
            assert_eq!(chat.ask([Step::http(200, body)]).await.unwrap_err().kind, ErrorKind::Unavailable);
        }
    }
}

#[tokio::test]
async fn events_of_any_shape_cause_no_panic_and_leave_a_sendable_history() {
    #[rustfmt::skip]
    let keys = [
        "type", "index", "output_index", "delta", "item", "content", "content_block", "message", "text", "thinking",
        "tool_calls", "function", "name", "id", "arguments", "input", "reasoning_details", "usage", "input_tokens",
        "response", "output", "signature", "partial_json", "encrypted_content", "extra_content",
    ];
    #[rustfmt::skip]
    let words = [
        "content_block_start", "content_block_delta", "message", "message_delta", "thinking", "thinking_delta", "text",
        "tool_use", "input_json_delta", "response.output_item.done", "response.output_text.delta", "function_call",
        "reasoning", "{", "开", "",
    ];
    fn value(rng: &mut fastrand::Rng, keys: &[&str], words: &[&str], depth: u8) -> Value {
        match if depth == 0 { 5 } else { rng.u8(..if depth < 3 { 7 } else { 4 }) } {
            0 => [0, 1, u64::MAX][rng.usize(..3)].into(),
            1..=3 => (*rng.choice(words).unwrap()).into(),
            4 => (0..2).map(|_| value(rng, keys, words, depth + 1)).collect(),
            _ => (0..16).map(|_| (*rng.choice(keys).unwrap(), value(rng, keys, words, depth + 1))).collect(),
        }
    }
    let mut rng = fastrand::Rng::with_seed(3);
    for provider in WIRES {
        let mut chat = Chat::new(provider);
        for _ in 0..12 {
            let events = (0..25).map(|_| value(&mut rng, &keys, &words, 0));
            let events = events.map(|event| if provider == Provider::OpenAi { delta(event) } else { event });
            chat.step(Step::events(Vec::from_iter(events))).await;
        }
        assert_eq!(chat.step(Step::text("ok")).await.message.text, "ok");
    }
}
