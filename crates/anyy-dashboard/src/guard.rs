//! What keeps other sites away from the dashboard, and other sites' code out of it.

use anyy_runtime::Runtime;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::{Host, Url};

/// No inline code, and nothing from another origin. With Trusted Types required and no policy allowed, the browser
/// refuses to parse any string as markup. `blob:` is for attachments, which arrive over the RPC.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(crate) async fn check(State(runtime): State<Runtime>, request: Request, next: Next) -> Response {
    // The file is read again only before a refusal, so that the fix which a refusal names works at once.
    let verdict = admit(request.headers(), &runtime.config().gateway.allowed_hosts)
        .or_else(|_| admit(request.headers(), &runtime.settings().config.gateway.allowed_hosts));
    let mut response = match verdict {
        Ok(()) => next.run(request).await,
        Err(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
    };
    let headers = HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

fn admit(headers: &HeaderMap, allowed: &[String]) -> Result<(), String> {
    let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
    let authority = text(header::HOST).unwrap_or_default();
    let refusal = |check: &str, subject: &str, name: &str| {
        format!(
            "The {check} check failed: {subject}. If that address is yours, add {name} to gateway.allowed_hosts in \
             config.yaml.\n"
        )
    };

    let host = site("http", authority).ok_or("The Host check failed: the request names no host.\n")?;
    // Another site can point a name of its own at this machine. It cannot do that with an address.
    let is_ours = match host.host() {
        Some(Host::Domain(name)) => {
            let names_it = |entry: Url| entry.host() == host.host() && entry.port().is_none_or(|_| entry == host);
            name == "localhost" || allowed.iter().filter_map(|entry| site("http", entry)).any(names_it)
        }
        _ => true,
    };
    if !is_ours {
        let name = host.host_str().unwrap_or_default();
        return Err(refusal("Host", &format!("the dashboard is not served as {name}"), name));
    }

    let Some(origin) = text(header::ORIGIN) else { return Ok(()) };
    let (scheme, name) =
        origin.split_once("://").ok_or("The Origin check failed: the request comes from no site.\n")?;
    // A tunnel may rewrite Host, and then only the setting says that the page is ours.
    let mut ours = allowed.iter().map(String::as_str).chain([authority]).filter_map(|entry| site(scheme, entry));
    match site(scheme, name) {
        Some(origin) if ours.any(|entry| entry == origin) => Ok(()),
        _ => Err(refusal("Origin", &format!("the request comes from a page at {origin}"), name)),
    }
}

/// `host[:port]` in its normal form.
fn site(scheme: &str, authority: &str) -> Option<Url> {
    let is_plain = matches!(scheme, "http" | "https") && !authority.contains(['/', '\\', '@', '?', '#']);
    Url::parse(&format!("{scheme}://{authority}")).ok().filter(|_| is_plain)
}
