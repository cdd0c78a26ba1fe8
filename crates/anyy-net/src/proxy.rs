//! Which proxy, if any, carries a request.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::{Host, Url};

/// The proxy for `url`, from `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` (on macOS, also the system's
/// settings). Loopback is always direct.
pub fn proxy_for(url: &Url) -> Option<Url> {
    static SYSTEM: LazyLock<Matcher> = LazyLock::new(Matcher::from_system);
    choose(&SYSTEM, url)
}

/// Whether `url` names this machine by a loopback address or as `localhost`.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        // Servers often print the address they bind, 0.0.0.0, and connecting to it reaches this machine.
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}

fn choose(matcher: &Matcher, url: &Url) -> Option<Url> {
    if is_loopback(url) {
        return None;
    }
    let intercept = matcher.intercept(&url.origin().ascii_serialization().parse().ok()?)?;
    let mut proxy = Url::parse(&intercept.uri().to_string()).ok()?;
    if let Some((user, password)) = credentials(&intercept) {
        // The setters leave `%` alone, but the client decodes it.
        proxy.set_username(&user.replace('%', "%25")).ok()?;
        proxy.set_password(Some(&password.replace('%', "%25"))).ok()?;
    }
    Some(proxy)
}

fn credentials(intercept: &Intercept) -> Option<(String, String)> {
    if let Some((user, password)) = intercept.raw_auth() {
        return Some((user.into(), password.into()));
    }
    let encoded = intercept.basic_auth()?.as_bytes().strip_prefix(b"Basic ")?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| (user.into(), password.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_exceptions_go_direct() {
        let matcher =
            Matcher::builder().all("http://me:p%40%25@proxy.test:3128").no("10.0.0.0/8, .corp.test").build_lossy();
        let chosen = |url: &str| choose(&matcher, &url.parse().unwrap()).map(String::from);
        for url in ["http://localhost:1", "http://127.3.2.1", "https://[::1]", "http://10.9.8.7", "https://a.corp.test"]
        {
            assert_eq!(chosen(url), None, "{url}");
        }
        for url in ["https://example.test/a?b", "http://192.0.2.1", "http://localhost.example.test"] {
            assert_eq!(chosen(url).as_deref(), Some("http://me:p%40%25@proxy.test:3128/"), "{url}");
        }
    }
}
