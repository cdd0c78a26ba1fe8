//! The `web` block.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;
use url::{Host, Url};

use crate::Problem;

/// Search and page reading.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebConfig {
    /// Hosts that web tools may reach although they are loopback or private.
    pub allow_private_hosts: Vec<AllowedHost>,
    /// Whether names may resolve into 198.18.0.0/15, as they do behind a proxy with fake-IP DNS.
    pub allow_fake_ip: bool,
    /// Addresses for names, used in place of DNS. The private-address rules still apply to them.
    pub hosts: BTreeMap<String, Vec<IpAddr>>,
    /// The service behind `web_search`.
    pub search: SearchConfig,
}

/// A `host[:port]` entry. Without a port it stands for every port.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct AllowedHost {
    host: Host,
    port: Option<u16>,
}

impl AllowedHost {
    /// Whether the entry names this host, as a URL spells it. Another name for the same address does not match.
    pub fn matches(&self, host: &Host, port: u16) -> bool {
        self.host == *host && self.port.is_none_or(|listed| listed == port)
    }
}

impl TryFrom<String> for AllowedHost {
    type Error = String;

    fn try_from(entry: String) -> Result<Self, String> {
        let parse = |entry: &str| {
            if let Ok(host) = entry.parse().map(Host::Ipv6).or_else(|_| Host::parse(entry)) {
                return Some(Self { host, port: None });
            }
            let (host, port) = entry.rsplit_once(':')?;
            Some(Self { host: Host::parse(host).ok()?, port: Some(port.parse().ok()?) })
        };
        parse(entry.trim())
            .filter(|_| !entry.contains('*'))
            .ok_or_else(|| format!("`{entry}` is not a host or host:port, such as nas.local or 127.0.0.1:8080"))
    }
}

/// Which search service to use.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchConfig {
    /// The kind of service.
    pub provider: SearchProvider,
    /// Where it is. SearXNG has no default.
    pub base_url: Option<String>,
    /// The variable that holds its key. By default `BRAVE_API_KEY` or `TAVILY_API_KEY`.
    pub api_key_env: Option<String>,
}

/// The search services that Anyy speaks to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchProvider {
    /// Needs no key.
    #[default]
    Duckduckgo,
    /// Self-hosted.
    Searxng,
    /// Needs a key.
    Brave,
    /// Needs a key.
    Tavily,
}

impl WebConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let is_http = |url: &str| Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let fix = "Give the service's address, such as http://127.0.0.1:8888.";
        match &self.search.base_url {
            Some(url) if !is_http(url) => Err(Problem::new("search.base_url", "it is not an http or https URL", fix)),
            None if self.search.provider == SearchProvider::Searxng => {
                Err(Problem::new("search.provider", "searxng needs a base_url", fix))
            }
            _ => Ok(()),
        }
    }
}
