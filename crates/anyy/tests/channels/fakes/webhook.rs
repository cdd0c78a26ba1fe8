//! A program at the other end of the webhook channel.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use super::request::{Request, list, only, string};
use super::{Checked, Event, Fake, File, RUNTIME, Sent, Trouble, bad_gateway, number, require};

pub const SECRET: &str = "whsec_dGhlIGZha2Ugd2ViaG9vaydzIHNoYXJlZCBrZXk=";

pub fn signature(id: &str, timestamp: i64, body: &[u8]) -> String {
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(b"the fake webhook's shared key").unwrap();
    mac.update(&[format!("{id}.{timestamp}.").as_bytes(), body].concat());
    format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn answer(fake: &Fake, request: &Request) -> Checked<Response> {
    let (id, timestamp) = (request.header("webhook-id"), number(request.header("webhook-timestamp"), "")? as i64);
    require(request.header("webhook-signature") == signature(id, timestamp, &request.body), "wrong signature")?;
    require(!id.contains('.') && now().abs_diff(timestamp) < 300, "invalid id or time")?;
    let data = &request.fields["data"];
    require(request.fields["type"] == "message", "unknown type")?;
    only(data, "to group thread text buttons file")?;
    let mut message = Sent {
        chat: number(string(data.get("to").unwrap_or(&data["group"]))?, "")?,
        thread: data["thread"].as_str().map(|thread| number(thread, "")).transpose()?,
        text: data["text"].as_str().unwrap_or_default().to_owned(),
        nonce: Some(id.to_owned()),
        ..Sent::default()
    };
    message.code = message.text.split("```").skip(1).step_by(2).map(str::to_owned).collect();
    for button in list(&data["buttons"]) {
        message.buttons.push((string(&button["label"])?.to_owned(), string(&button["data"])?.to_owned()));
    }
    if let Some(file) = data.get("file") {
        let bytes = BASE64_STANDARD.decode(string(&file["base64"])?).map_err(|error| error.to_string())?;
        message.file = Some(File { name: string(&file["name"])?.to_owned(), bytes });
    }
    Ok(match fake.world().post(message) {
        Ok(id) => Json(json!({"id": id})).into_response(),
        Err(Trouble::Limit(seconds)) => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())]).into_response()
        }
        Err(Trouble::BadMarkup) => StatusCode::BAD_REQUEST.into_response(),
        Err(Trouble::Blocked) => (StatusCode::GONE, Json(json!({"error": "blocked"}))).into_response(),
        Err(Trouble::NotFound) => StatusCode::NOT_FOUND.into_response(),
        Err(_) => bad_gateway(),
    })
}

fn body(event: &Event) -> Value {
    let mut body = json!({"from": event.from.to_string(), "text": event.text, "button": event.tap});
    body["thread"] = event.thread.map(|thread| thread.to_string()).into();
    if !event.is_direct() {
        body["group"] = event.chat.to_string().into();
        body["mentioned"] = event.mentions_bot.into();
    }
    if let Some(file) = &event.file {
        body["files"] = json!([{"name": file.name, "base64": BASE64_STANDARD.encode(&file.bytes)}]);
    }
    body
}

async fn post(target: &str, id: &str, timestamp: i64, signature: &str, body: &str) -> Option<(u16, Value)> {
    let request = anyy_net::client().post(target).header("webhook-id", id).header("webhook-timestamp", timestamp);
    let response = request.header("webhook-signature", signature).body(body.to_owned()).send().await.ok()?;
    Some((response.status().as_u16(), response.json().await.ok()?))
}

/// One request as given, with its status and answer.
pub fn post_raw(target: &str, id: &str, timestamp: i64, signature: &str, body: &str) -> (u16, Value) {
    RUNTIME.block_on(post(target, id, timestamp, signature, body)).expect("the channel answers")
}

/// Posts each event in order, until it is taken.
pub async fn deliver(fake: Arc<Fake>) {
    let mut changed = fake.changed.subscribe();
    loop {
        let next = {
            let world = fake.world();
            let index = world.events.iter().position(|event| !event.settled).filter(|_| !world.down);
            index.zip(world.target.clone()).map(|(index, target)| (index, world.events[index].clone(), target))
        };
        let Some((index, event, target)) = next else {
            changed.changed().await.unwrap();
            continue;
        };
        let (id, timestamp, body) = (format!("event{}", event.id), now(), body(&event).to_string());
        // An old key's signature may come first.
        let signatures = format!("v1,b2xk {}", signature(&id, timestamp, body.as_bytes()));
        match post(&target, &id, timestamp, &signatures, &body).await {
            Some((202, _)) => {}
            Some((403, answer)) => fake.world().notices.push(answer["error"].as_str().unwrap().to_owned()),
            Some((400..500, answer)) => fake.world().violations.push(format!("the channel refused {body}: {answer}")),
            _ => {
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            }
        }
        fake.world().events[index].settled = true;
    }
}
