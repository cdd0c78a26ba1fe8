//! The CalDAV client (RFC 4791), with discovery (RFC 6764).

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, IF_MATCH, IF_NONE_MATCH, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use roxmltree::{Document, Node};
use serde::{Deserialize, Serialize};
use url::Url;

use super::time::Moment;
use crate::local::Credential;

/// The largest answer of a server or feed.
pub const MAX_BYTES: usize = 64_000_000;
pub const TIMEOUT: Duration = Duration::from_secs(40);
const MAX_REDIRECTS: usize = 5;
const NAMESPACES: &str = r#"xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav""#;

/// What discovery found for each address and user. It takes up to four requests, and does not change.
static PRINCIPALS: LazyLock<Mutex<HashMap<(Url, String), Principal>>> = LazyLock::new(Mutex::default);

/// One user's account on a CalDAV server.
pub struct Dav {
    url: Url,
    username: String,
    credential: Credential,
    client: &'static reqwest::Client,
}

#[derive(Clone)]
struct Principal {
    /// The collections that hold the user's calendars, or the one calendar that the account's address names.
    homes: Vec<Url>,
    address: Option<String>,
}

/// A calendar on the server.
#[derive(Clone, Debug)]
pub struct Collection {
    pub url: Url,
    pub name: String,
    pub writable: bool,
    /// The user's own mail address, as the server knows it.
    pub organizer: Option<String>,
}

/// A file in a calendar: one event with its exceptions.
pub struct Resource {
    pub url: Url,
    pub etag: Option<String>,
    pub data: String,
}

/// A change to one file, on the condition that nobody else has changed it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Write {
    pub url: Url,
    /// The version that the change was made from. A new file has none.
    pub etag: Option<String>,
    /// The new content, or nothing to delete the file.
    pub data: Option<String>,
}

impl Dav {
    pub fn new(url: Url, username: String, credential: Credential) -> Self {
        // Redirects are followed by hand: reqwest would drop the password on the way to a sibling host.
        static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
            let builder = anyy_net::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
            builder.build().expect("the client's fixed settings are valid")
        });
        Self { url, username, credential, client: &CLIENT }
    }

    /// The user's calendars that hold events.
    pub async fn collections(&self) -> Result<Vec<Collection>> {
        let key = (self.url.clone(), self.username.clone());
        // Taken out while in use, so that a failure leads to a fresh discovery.
        let known = PRINCIPALS.lock().remove(&key);
        let principal = match known {
            Some(principal) => principal,
            None => self.discover().await?,
        };
        let mut collections = Vec::new();
        for home in &principal.homes {
            let asked =
                "<resourcetype/><displayname/><current-user-privilege-set/><c:supported-calendar-component-set/>";
            let (base, xml) = self.find(home, "1", asked).await?;
            collections.extend(responses(&base, &xml, |url, node| collection(url, node, &principal))?);
        }
        collections.sort_by(|a, b| a.name.cmp(&b.name));
        PRINCIPALS.lock().insert(key, principal);
        Ok(collections)
    }

    /// The files with an event in `window`, whole: servers differ too much in how they expand repeats.
    pub async fn resources(&self, calendar: &Url, window: &Range<Timestamp>) -> Result<Vec<Resource>> {
        let [start, end] = [window.start, window.end].map(|instant| Moment::utc(instant).value());
        let query = format!(
            "<c:calendar-query {NAMESPACES}><prop><getetag/><c:calendar-data/></prop><c:filter>\
             <c:comp-filter name=\"VCALENDAR\"><c:comp-filter name=\"VEVENT\">\
             <c:time-range start=\"{start}\" end=\"{end}\"/></c:comp-filter></c:comp-filter></c:filter></c:calendar-query>"
        );
        let (base, xml) = self.query("REPORT", calendar, "1", &query).await?;
        responses(&base, &xml, |url, node| {
            let etag = text(node, "getetag").map(|etag| etag.trim().to_owned());
            Some(Resource { url, etag, data: text(node, "calendar-data")? })
        })
    }

    pub async fn write(&self, write: &Write) -> Result<()> {
        let method = if write.data.is_some() { Method::PUT } else { Method::DELETE };
        let response = self.send(method, &write.url, |mut request| {
            if let Some(data) = &write.data {
                request = request.header(CONTENT_TYPE, "text/calendar; charset=utf-8").body(data.clone());
            }
            match &write.etag {
                Some(etag) => request.header(IF_MATCH, etag),
                None => request.header(IF_NONE_MATCH, "*"),
            }
        });
        const UNKNOWN: &str = "the outcome is unknown, so list the calendar before trying again";
        let response = response.await.map_err(|error| match error.is::<Unanswered>() {
            true => error.context(UNKNOWN),
            false => error,
        })?;
        match response.status() {
            status if status.is_success() => Ok(()),
            StatusCode::PRECONDITION_FAILED | StatusCode::NOT_FOUND if write.etag.is_some() => {
                bail!("the event was changed or removed after this plan was made, so nothing was done: list it again")
            }
            status if status.is_server_error() => Err(self.refusal(response).await.context(UNKNOWN)),
            _ => Err(self.refusal(response).await),
        }
    }

    async fn discover(&self) -> Result<Principal> {
        let mut first_error = None;
        for start in [self.url.clone(), self.url.join("/.well-known/caldav")?] {
            match self.discover_from(&start).await {
                Ok(principal) => return Ok(principal),
                Err(error) if error.is::<Unauthorized>() => return Err(error),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error
            .unwrap_or_else(|| anyhow!("no answer"))
            .context(format!("no calendars were found at {}", self.url)))
    }

    async fn discover_from(&self, start: &Url) -> Result<Principal> {
        let (base, xml) = self.find(start, "0", "<resourcetype/><current-user-principal/>").await?;
        let own_address = self.username.contains('@').then(|| self.username.clone());
        if !responses(&base, &xml, |_, node| is_calendar(node).then_some(()))?.is_empty() {
            return Ok(Principal { homes: vec![base], address: own_address });
        }
        let principal = links(&base, &xml, "current-user-principal")?.pop().unwrap_or(base);
        let (base, xml) = self.find(&principal, "0", "<c:calendar-home-set/><c:calendar-user-address-set/>").await?;
        let homes = links(&base, &xml, "calendar-home-set")?;
        ensure!(!homes.is_empty(), "the server names no calendar home for {}", self.username);
        let addresses = links(&base, &xml, "calendar-user-address-set")?;
        let address = addresses.iter().find(|url| url.scheme() == "mailto").map(|url| url.path().to_owned());
        Ok(Principal { homes, address: address.or(own_address) })
    }

    async fn find(&self, url: &Url, depth: &str, properties: &str) -> Result<(Url, String)> {
        self.query("PROPFIND", url, depth, &format!("<propfind {NAMESPACES}><prop>{properties}</prop></propfind>"))
            .await
    }

    /// The XML answer, and the address that its links are relative to.
    async fn query(&self, method: &str, url: &Url, depth: &str, xml: &str) -> Result<(Url, String)> {
        let body = format!(r#"<?xml version="1.0" encoding="utf-8"?>{xml}"#);
        let complete = |request: RequestBuilder| {
            request.header("Depth", depth).header(CONTENT_TYPE, "application/xml; charset=utf-8").body(body.clone())
        };
        let response = self.send(method.parse()?, url, complete).await?;
        if response.status() != StatusCode::MULTI_STATUS {
            return Err(self.refusal(response).await);
        }
        let base = response.url().clone();
        let bytes = anyy_net::read_body(response, MAX_BYTES).await?;
        // One control character in one event's text would make the whole answer unreadable.
        Ok((base, anyy_text::decode(&bytes).replace(|c: char| c < ' ' && !"\t\r\n".contains(c), "")))
    }

    async fn send(
        &self,
        method: Method,
        url: &Url,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let origin = url.origin().ascii_serialization();
            ensure!(
                same_site(&self.url, &url),
                "the server points to {origin}, which is not sent the password: if you trust it, make it the account's `url`"
            );
            let request = complete(self.client.request(method.clone(), url.clone()));
            let request = match &self.credential {
                Credential::Password(password) => request.basic_auth(&self.username, Some(password)),
                Credential::Token(token) => request.bearer_auth(token),
            };
            let response = request.send().await.map_err(|error| match error.is_connect() {
                true => anyhow!("cannot reach {origin}: {}", anyy_net::describe(error)),
                false => Unanswered(origin, anyy_net::describe(error)).into(),
            })?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(location) => url = url.join(location.to_str()?)?,
                None => return Ok(response),
            }
        }
        bail!("the server redirects more than {MAX_REDIRECTS} times")
    }

    async fn refusal(&self, response: Response) -> anyhow::Error {
        let status = response.status();
        if status == StatusCode::UNAUTHORIZED {
            let digest =
                response.headers().get(WWW_AUTHENTICATE).is_some_and(|way| way.as_bytes().starts_with(b"Digest"));
            let fix = if digest { "it wants Digest, so switch it to Basic" } else { "most want an app password" };
            return Unauthorized(self.username.clone(), fix).into();
        }
        anyhow!("the calendar server answered {status}: {}", crate::api::reason(response).await)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the calendar server refused the login of {0}: {1}")]
struct Unauthorized(String, &'static str);

#[derive(Debug, thiserror::Error)]
#[error("{0} did not answer: {1}")]
struct Unanswered(String, String);

/// Whether `other` may be sent the account's password. iCloud, for one, keeps each user on a numbered sibling host.
fn same_site(account: &Url, other: &Url) -> bool {
    let sibling = |own: &str, other: &str| {
        let site = own.split_once('.').map(|(_, parent)| parent).filter(|parent| parent.contains('.')).unwrap_or(own);
        other == site || other.ends_with(&format!(".{site}"))
    };
    account.origin() == other.origin()
        || (other.scheme() == "https" && account.domain().zip(other.domain()).is_some_and(|(a, b)| sibling(a, b)))
}

fn named<'a, 'x>(node: Node<'a, 'x>, name: &str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.descendants().filter(move |node| node.tag_name().name() == name)
}

fn text(node: Node, name: &str) -> Option<String> {
    named(node, name).find_map(|node| node.text().filter(|text| !text.trim().is_empty()).map(str::to_owned))
}

/// Reads each `response` of a multistatus answer. A property that the server lacks is there, but empty.
fn responses<T>(base: &Url, xml: &str, read: impl Fn(Url, Node) -> Option<T>) -> Result<Vec<T>> {
    let document = Document::parse(xml).context("the calendar server's answer is not XML")?;
    let read = |node: Node| {
        let href = node.children().find(|child| child.tag_name().name() == "href")?;
        read(base.join(href.text()?.trim()).ok()?, node)
    };
    Ok(named(document.root(), "response").filter_map(read).collect())
}

fn links(base: &Url, xml: &str, property: &str) -> Result<Vec<Url>> {
    let read = |_, node: Node| {
        let hrefs = named(node, property).flat_map(|property| named(property, "href"));
        Some(hrefs.filter_map(|href| base.join(href.text()?.trim()).ok()).collect::<Vec<_>>())
    };
    Ok(responses(base, xml, read)?.concat())
}

fn is_calendar(node: Node) -> bool {
    named(node, "resourcetype").any(|kinds| named(kinds, "calendar").next().is_some())
}

fn collection(mut url: Url, node: Node, principal: &Principal) -> Option<Collection> {
    let kinds: Vec<_> = named(node, "comp").filter_map(|kind| kind.attribute("name")).collect();
    if !is_calendar(node) || !(kinds.is_empty() || kinds.contains(&"VEVENT")) {
        return None;
    }
    url.path_segments_mut().ok()?.pop_if_empty().push("");
    let name = text(node, "displayname").or_else(|| url.path_segments()?.nth_back(1).map(str::to_owned))?;
    let has = |privilege| named(node, privilege).next().is_some();
    let writable = !has("privilege") || ["all", "write", "write-content", "bind"].into_iter().any(has);
    Some(Collection { url, name: anyy_text::one_line(&name, 80), writable, organizer: principal.address.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_password_stays_within_the_site_and_within_tls() {
        let allowed = |account: &str, other: &str| same_site(&account.parse().unwrap(), &other.parse().unwrap());
        assert!(allowed("https://dav.example.com", "https://p12-dav.example.com:443/1/"));
        assert!(allowed("https://example.com", "https://dav.example.com/"));
        assert!(!allowed("https://example.com", "https://other.com/"));
        assert!(!allowed("https://dav.example.com", "https://notexample.com/"));
        assert!(!allowed("https://dav.example.com", "http://dav.example.com/"));
    }
}
