//! Which addresses a tool may reach on the model's word.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyy_config::WebConfig;
use url::{Host, Url};

/// Why a URL may not be opened. Each message names the setting that would allow it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("only http and https URLs can be opened, not {0}:")]
    Scheme(String),
    #[error("could not resolve {host}: {reason}")]
    Unresolved { host: String, reason: String },
    #[error(
        "refused: {entry} is a private or loopback address ({address}). The owner can allow it by adding \
         \"{entry}\" to web.allow_private_hosts in config.yaml"
    )]
    Private { entry: String, address: IpAddr },
    #[error(
        "refused: {host} resolves to {address}, in the range that proxies such as Clash and Surge use for \
         fake-IP DNS. If one of them runs here, set web.allow_fake_ip: true in config.yaml"
    )]
    FakeIp { host: String, address: IpAddr },
}

/// The private-address rules of one configuration.
#[derive(Clone, Copy)]
pub struct AddressRules<'a> {
    config: &'a WebConfig,
}

impl<'a> AddressRules<'a> {
    pub fn new(config: &'a WebConfig) -> Self {
        Self { config }
    }

    /// Resolves the URL's host and returns the addresses that may be dialled, without connecting to any.
    ///
    /// Dial these and do not resolve the name again: a second answer can differ from the one that was checked.
    pub async fn check(&self, url: &Url) -> Result<Vec<SocketAddr>, Refusal> {
        match (url.host_str(), url.port_or_known_default(), url.scheme()) {
            (Some(host), Some(port), "http" | "https") => self.check_host(host, port).await,
            _ => Err(Refusal::Scheme(url.scheme().to_owned())),
        }
    }

    /// A client for this URL's host alone. It dials only addresses that passed the check, and follows no redirect.
    pub async fn client_for(&self, url: &Url) -> anyhow::Result<reqwest::Client> {
        let addresses = match self.check(url).await {
            Ok(addresses) => addresses,
            // A proxy resolves names itself, and behind one the local DNS may know no outside name.
            Err(Refusal::Unresolved { .. } | Refusal::FakeIp { .. }) if anyy_net::proxy_for(url).is_some() => {
                Vec::new()
            }
            Err(refusal) => return Err(refusal.into()),
        };
        let builder = anyy_net::builder().redirect(reqwest::redirect::Policy::none());
        Ok(builder.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses).build()?)
    }

    /// Like [`Self::check`], for a name or an address without a URL around it.
    pub async fn check_host(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, Refusal> {
        let host = (host.parse().map(Host::Ipv6).or_else(|_| Host::parse(host)))
            .map_err(|error| Refusal::Unresolved { host: host.to_owned(), reason: error.to_string() })?;
        let mut addresses = match &host {
            Host::Domain(name) => self.resolve(name).await?,
            Host::Ipv4(address) => vec![(*address).into()],
            Host::Ipv6(address) => vec![(*address).into()],
        };
        let listed = self.config.allow_private_hosts.iter().any(|entry| entry.matches(&host, port));
        if !listed {
            let fake = addresses.iter().copied().find(|address| is_fake_ip(*address));
            let refused = match (&host, fake) {
                (Host::Domain(name), Some(address)) if addresses.iter().all(|other| fits_fake_ip_answer(*other)) => {
                    addresses.retain(|address| is_fake_ip(*address));
                    (!self.config.allow_fake_ip).then(|| Refusal::FakeIp { host: name.clone(), address })
                }
                _ => addresses
                    .iter()
                    .find(|address| !is_public(**address))
                    .map(|&address| Refusal::Private { entry: format!("{host}:{port}"), address }),
            };
            if let Some(refusal) = refused {
                return Err(refusal);
            }
        }
        Ok(addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect())
    }

    async fn resolve(&self, name: &str) -> Result<Vec<IpAddr>, Refusal> {
        let unresolved = |reason: String| Refusal::Unresolved { host: name.to_owned(), reason };
        let bare = name.trim_end_matches('.');
        let pinned = self.config.hosts.iter().find(|(host, _)| host.eq_ignore_ascii_case(bare));
        let addresses = match pinned {
            Some((_, addresses)) => addresses.clone(),
            // Browsers and proxies treat these names as loopback whatever DNS says (RFC 6761).
            None if bare == "localhost" || bare.ends_with(".localhost") => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            None => {
                let answers = tokio::net::lookup_host((name, 0)).await;
                answers.map_err(|error| unresolved(error.to_string()))?.map(|socket| socket.ip()).collect()
            }
        };
        if addresses.is_empty() { Err(unresolved("it has no address".into())) } else { Ok(addresses) }
    }
}

/// The blocks of IANA's special-purpose registry that are not globally reachable, with multicast and class E.
const NOT_PUBLIC_V4: &[([u8; 4], u32)] = &[
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 168, 0, 0], 16),
    FAKE_IP_RANGE,
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

const FAKE_IP_RANGE: ([u8; 4], u32) = ([198, 18, 0, 0], 15);

fn within(address: Ipv4Addr, (network, prefix): ([u8; 4], u32)) -> bool {
    (address.to_bits() ^ u32::from_be_bytes(network)).leading_zeros() >= prefix
}

fn is_fake_ip(address: IpAddr) -> bool {
    matches!(address.to_canonical(), IpAddr::V4(address) if within(address, FAKE_IP_RANGE))
}

/// Fake-IP resolvers may add a unique-local IPv6 address to the IPv4 one.
fn fits_fake_ip_answer(address: IpAddr) -> bool {
    is_fake_ip(address) || matches!(address, IpAddr::V6(address) if address.is_unique_local())
}

fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => !NOT_PUBLIC_V4.iter().any(|block| within(address, *block)),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they carry.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            // Protocol assignments (Teredo among them) and documentation.
            [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    //! `check` never connects, and every name here is answered by `web.hosts`, so nothing leaves the process.

    use super::*;

    fn config(json: serde_json::Value) -> WebConfig {
        serde_json::from_value(json).unwrap()
    }

    async fn check(config: &WebConfig, url: &str) -> Result<Vec<String>, Refusal> {
        let addresses = AddressRules::new(config).check(&url.parse().unwrap()).await?;
        Ok(addresses.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn addresses_are_classified() {
        let private = "0.0.0.0 10.1.2.3 100.127.0.1 127.9.9.9 169.254.0.7 172.31.255.255 192.168.1.1 198.19.0.1 \
                       224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 \
                       2002:c0a8:101:: 2001::1 2001:db8::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        let public = "11.0.0.1 100.128.0.1 172.32.0.1 198.20.0.1 223.255.255.1 ::ffff:11.0.0.1 64:ff9b::b00:1 2a00::1";
        for address in public.split_whitespace() {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[tokio::test]
    async fn one_private_answer_refuses_the_name() {
        let hosts = serde_json::json!({"mixed.test": ["11.0.0.1", "10.0.0.1"], "open.test": ["11.0.0.1"]});
        let config = config(serde_json::json!({"hosts": hosts}));
        let refusal = check(&config, "https://MIXED.test./").await.unwrap_err();
        assert!(matches!(refusal, Refusal::Private { .. }), "{refusal}");
        assert_eq!(check(&config, "https://open.test/").await.unwrap(), ["11.0.0.1:443"]);
        assert!(matches!(check(&config, "ftp://open.test/").await, Err(Refusal::Scheme(_))));
    }

    #[tokio::test]
    async fn an_entry_allows_its_own_host_and_port_only() {
        let config = config(serde_json::json!({
            "allow_private_hosts": ["NAS.test", "wiki.test:80", "[::1]:8080"],
            "hosts": {"nas.test": ["10.0.0.1"], "wiki.test": ["10.0.0.1"], "other.test": ["10.0.0.1"]},
        }));
        for url in ["http://nas.test:5000/", "http://wiki.test/", "http://[::1]:8080/"] {
            assert!(check(&config, url).await.is_ok(), "{url}");
        }
        for url in ["https://wiki.test/", "http://other.test/", "http://[::1]:8081/", "http://app.localhost/"] {
            assert!(matches!(check(&config, url).await, Err(Refusal::Private { .. })), "{url}");
        }
    }

    #[tokio::test]
    async fn fake_ip_answers_name_their_setting_which_allows_nothing_else() {
        let mut config = config(serde_json::json!({"hosts": {
            "site.test": ["fdfe:dcba:9876::5", "198.18.0.5"],
            "lan.test": ["fd00::5"],
            "both.test": ["198.18.0.5", "192.168.0.5"],
        }}));
        let refusal = check(&config, "https://site.test/").await.unwrap_err();
        assert!(refusal.to_string().contains("web.allow_fake_ip: true"), "{refusal}");

        config.allow_fake_ip = true;
        assert_eq!(check(&config, "https://site.test/").await.unwrap(), ["198.18.0.5:443"]);
        for url in ["https://lan.test/", "https://both.test/", "https://198.18.0.5/"] {
            assert!(matches!(check(&config, url).await, Err(Refusal::Private { .. })), "{url}");
        }
    }
}
