//! What a failure leads to.

use std::time::Duration;

use anyy_models::ErrorKind::{Auth, BadReply, Overflow, Quota, RateLimit, Rejected, Timeout, Unavailable};
use anyy_models::{Endpoint, Provider};
use anyy_testkit::{Gate, Model, Step};
use serde_json::json;

use crate::{Chat, WIRES, calls};

#[tokio::test]
async fn the_words_decide_as_much_as_the_status() {
    let gemini = |period: &str| {
        let details = json!([{"violations": [{"quotaId": format!("RequestsPer{period}")}]}]);
        Step::http(
            429,
            json!([{"error": {"message": "You exceeded your current quota.", "details": details}}]).to_string(),
        )
    };
    let table = [
        (Step::error(429, "Monthly quota is used up"), Quota, "Monthly quota is used up"),
        (Step::error(400, "Your credit balance is too low"), Quota, "credit balance"),
        (gemini("Day"), Quota, "current quota"),
        (gemini("Minute"), RateLimit, "current quota"),
        (Step::error(429, "Too many tokens"), RateLimit, "Too many tokens"),
        (Step::error(400, "Throttled: too many tokens, please wait"), RateLimit, "HTTP 400"),
        (Step::error(500, "the request exceeds the available context size"), Overflow, "context size"),
        (Step::error(400, "prompt is too long: 210000 tokens > 200000 maximum"), Overflow, "210000"),
        (Step::error(401, "Incorrect key sk-secret-123"), Auth, "Incorrect key [key]"),
        (Step::http(404, r#"{"error": "model 'm' not found"}"#), Rejected, "model 'm' not found"),
        (Step::http(502, "<html>\nBad gateway</html>"), Unavailable, "<html> Bad gateway"),
        (Step::http(307, "").with_header("Location", "/elsewhere"), Rejected, "model.base_url"),
        (Step::http(200, "<html>Sign in</html>"), BadReply, "Sign in"),
        (
            Step::events([json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})]),
            Unavailable,
            "Busy",
        ),
        (Step::events([json!({"error": {"code": "context_length_exceeded", "message": "No"}})]), Overflow, "No"),
    ];
    let mut chat = Chat::new(Provider::OpenAi);
    (chat.endpoints[0].retries, chat.endpoints[0].api_key) = (0, Some("sk-secret-123".into()));
    for (step, kind, words) in table {
        let error = chat.ask([step]).await.unwrap_err();
        assert!(error.kind == kind && error.to_string().contains(words), "expected {kind:?}: {error:?}");
    }
}

#[tokio::test]
async fn a_dropped_stream_is_asked_for_again_and_its_pieces_forgotten() {
    for provider in WIRES {
        let mut chat = Chat::new(provider);
        let first = Step::call("write", json!({"n": 1})).with_text("Lost.").dropped();
        let reply = chat.ask([first, Step::call("read", json!({})).with_text("Kept.")]).await.unwrap();
        assert_eq!((calls(&reply), &*chat.shown), (vec![("read", "{}")], "Kept."), "{provider:?}");
    }
}

#[tokio::test]
async fn retry_after_sets_the_wait_unless_it_is_too_long() {
    let mut chat = Chat::new(Provider::OpenAi);
    let limited = |wait: &str| Step::error(429, "Slow").with_header("Retry-After", wait);
    chat.ask([limited("0.1")]).await.unwrap();
    assert!(chat.notices.iter().any(|notice| notice.starts_with("Trying again in 0.1 s")), "{:?}", chat.notices);
    assert!(chat.ask([limited("3600")]).await.unwrap_err().reason.ends_with("Try again in 60 min"));
    assert_eq!(chat.ask([limited("0"), limited("0"), limited("0")]).await.unwrap_err().kind, RateLimit);
    assert_eq!(chat.model.requests().len(), 6);
}

#[tokio::test]
async fn a_session_stays_with_its_fallback_while_that_works() {
    let (mut chat, spare) = (Chat::new(Provider::OpenAi), Model::start());
    chat.endpoints.push(Endpoint::new(Provider::Anthropic, "spare", spare.url().parse().ok()));
    assert_eq!(chat.ask([Step::overflow()]).await.unwrap_err().kind, Overflow);
    assert_eq!(chat.step(Step::error(402, "Pay")).await.model, "anthropic/spare");
    assert_eq!(chat.ask([]).await.unwrap().model, "anthropic/spare");
    assert_eq!(chat.model.requests().len(), 2);

    spare.play([Step::error(401, "Who?")]);
    let error = chat.ask([Step::error(402, "Pay")]).await.unwrap_err().to_string();
    assert!(error.contains("Who?") && error.contains("Pay"), "{error}");
}

#[tokio::test]
async fn each_timeout_covers_its_own_silence_and_a_local_server_is_not_asked_twice() {
    let (gate, short) = (Gate::new(), Duration::from_millis(50));
    let mut chat = Chat::new(Provider::OpenAi);
    chat.endpoints[0].idle_timeout = short;
    let error = chat.ask([Step::text("ab").paused_at(&gate)]).await.unwrap_err();
    assert!(error.kind == Timeout && error.reason.contains("idle_timeout_s"), "{error}");
    assert_eq!(chat.model.requests().len(), 1);

    chat.endpoints[0].first_token_timeout = short;
    let error = chat.ask([Step::text("ab").after(&gate)]).await.unwrap_err();
    assert!(error.kind == Timeout && error.reason.contains("first_token_timeout_s"), "{error}");
    gate.open();
}
