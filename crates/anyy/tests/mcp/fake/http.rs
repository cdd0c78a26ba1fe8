//! The scripted server on loopback, where it can be its own OAuth authorization server.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Fake, Script};

type Fields = HashMap<String, String>;

/// It stops, with all its connections, when this is dropped.
pub struct Listening {
    pub port: u16,
    pub url: String,
    _threads: tokio::runtime::Runtime,
}

struct Site {
    script: Script,
    base: String,
    issued: Mutex<Issued>,
}

#[derive(Default)]
struct Issued {
    challenge: String,
    /// Each `Authorization` header, with the `epoch` of the spec when its token was issued.
    access: HashMap<String, Value>,
    refresh: String,
}

impl Fake {
    pub fn listen(&self, port: u16) -> Listening {
        let threads = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let socket = threads.block_on(tokio::net::TcpListener::bind(("127.0.0.1", port))).unwrap();
        let address = socket.local_addr().unwrap();
        let (base, url) = (format!("http://{address}"), format!("http://{address}/mcp"));
        let mut metadata = json!({"issuer": base, "code_challenge_methods_supported": ["S256"]});
        for name in ["authorization", "token", "registration"] {
            metadata[format!("{name}_endpoint")] = format!("{base}/{name}").into();
        }
        let routes = Router::new()
            .route("/resource-metadata", get(Json(json!({"resource": url, "authorization_servers": [base]}))))
            .route("/.well-known/oauth-authorization-server", get(Json(metadata)))
            .route("/registration", post(register))
            .route("/authorization", get(authorize))
            .route("/token", post(token))
            .route("/mcp", post(mcp))
            .with_state(Arc::new(Site { script: Script::new(self.directory.path()), base, issued: Mutex::default() }));
        threads.spawn(axum::serve(socket, routes).into_future());
        Listening { port: address.port(), url, _threads: threads }
    }
}

async fn register(Json(mut client): Json<Value>) -> Response {
    (client["client_id"], client["client_secret"]) = ("client".into(), "secret".into());
    (StatusCode::CREATED, Json(client)).into_response()
}

async fn authorize(State(site): State<Arc<Site>>, Query(query): Query<Fields>) -> Redirect {
    site.issued.lock().unwrap().challenge = query["code_challenge"].clone();
    let outcome =
        if site.script.spec()["oauth"]["deny"] == true { ("error", "access_denied") } else { ("code", "the-code") };
    let back = url::Url::parse_with_params(&query["redirect_uri"], [outcome, ("state", &query["state"])]);
    Redirect::to(back.unwrap().as_str())
}

async fn token(State(site): State<Arc<Site>>, headers: HeaderMap, Form(form): Form<Fields>) -> Response {
    site.script.log(&json!({"grant": form["grant_type"]}));
    let (spec, mut issued) = (site.script.spec(), site.issued.lock().unwrap());
    let (oauth, refreshing) = (&spec["oauth"], form["grant_type"] == "refresh_token");
    let is_valid = match refreshing {
        true => form["refresh_token"] == issued.refresh && oauth["revoked"] != true,
        false => BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"])) == issued.challenge,
    };
    if header(&headers, "authorization") != Some(&format!("Basic {}", BASE64_STANDARD.encode("client:secret"))) {
        return (StatusCode::UNAUTHORIZED, Json(json!({"error": "invalid_client"}))).into_response();
    }
    if !is_valid || form["resource"] != format!("{}/mcp", site.base) {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"}))).into_response();
    }
    let number = issued.access.len() + 1;
    let mut tokens = json!({"token_type": "Bearer", "access_token": format!("access-{number}"), "expires_in": 3600});
    issued.access.insert(format!("Bearer access-{number}"), oauth["epoch"].clone());
    if oauth["rotate"] == true || !refreshing {
        issued.refresh = format!("refresh-{number}");
        tokens["refresh_token"] = issued.refresh.as_str().into();
    }
    Json(tokens).into_response()
}

/// A new `epoch` in the spec voids the access tokens, and a new `session` the session.
async fn mcp(State(site): State<Arc<Site>>, headers: HeaderMap, Json(mut message): Json<Value>) -> Response {
    let (spec, authorization) = (site.script.spec(), header(&headers, "authorization"));
    let epoch = site.issued.lock().unwrap().access.get(authorization.unwrap_or_default()).cloned();
    if spec["oauth"].is_object() && epoch.as_ref() != Some(&spec["oauth"]["epoch"]) {
        let challenge = format!(r#"Bearer resource_metadata="{}/resource-metadata""#, site.base);
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
    }
    let session = spec["session"].as_str().unwrap_or("first");
    if message["method"] != "initialize" && header(&headers, "mcp-session-id") != Some(session) {
        let status = if spec["forgotten_status"] == 400 { StatusCode::BAD_REQUEST } else { StatusCode::NOT_FOUND };
        let error = json!({"code": -32000, "message": "Bad Request: No valid session ID provided"});
        return (status, Json(json!({"jsonrpc": "2.0", "error": error}))).into_response();
    }
    (message["key"], message["authorization"]) = (header(&headers, "x-key").into(), authorization.into());
    site.script.log(&message);
    let events = RefCell::new(String::new());
    site.script.handle(&message, &|event| *events.borrow_mut() += &format!("data: {event}\n\n"));
    match events.into_inner() {
        events if events.is_empty() => StatusCode::ACCEPTED.into_response(),
        events => ([("content-type", "text/event-stream"), ("mcp-session-id", session)], events).into_response(),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
