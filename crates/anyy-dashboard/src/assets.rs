//! The files that the binary carries.

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

/// Paths from the crate's root, and contents.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub(crate) fn router() -> Router {
    // Every page is the same document. Its script reads the address.
    let page = get(async |headers| serve(&headers, "text/html; charset=utf-8", include_bytes!("../assets/index.html")));
    Router::new()
        .route("/", get(async || Redirect::temporary("/dashboard")))
        .route("/dashboard", page.clone())
        .route("/dashboard/", page.clone())
        .route("/dashboard/{*page}", page)
        .route("/dashboard/assets/{*name}", get(file))
}

async fn file(Path(name): Path<String>, headers: HeaderMap) -> Response {
    let Some((_, content)) = FILES.iter().find(|(path, _)| path.strip_prefix("assets/") == Some(&name)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    serve(&headers, media_type, content)
}

/// The browser checks its copy each time, so that a new binary never runs an old script.
fn serve(request: &HeaderMap, media_type: &str, content: &'static [u8]) -> Response {
    let tag = format!("\"{:.16}\"", blake3::hash(content).to_hex());
    let headers = [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "no-cache"), (header::ETAG, &tag)];
    match request.get(header::IF_NONE_MATCH).is_some_and(|known| known == &tag) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, content).into_response(),
    }
}
