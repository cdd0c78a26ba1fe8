//! A SOCKS5 proxy that carries all of the browser's traffic.
//!
//! Checking only the address that the model names would miss redirects, frames and a page's own requests. Here each
//! connection is checked, and goes to the very addresses that were checked.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use anyy_config::Config;
use anyy_web::{AddressRules, Refusal};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;
use tower_service::Service;
use url::Url;

/// Chromium's calls to its maker are pointed at this name, and end here.
pub const NOWHERE: &str = "nowhere.invalid";
const CONNECT_LIMIT: Duration = Duration::from_secs(20);
const FAILURES_KEPT: usize = 5;

pub struct Proxy {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    _accepting: AbortOnDropHandle<()>,
}

struct Shared {
    config: Mutex<Arc<Config>>,
    failures: Mutex<Vec<String>>,
}

impl Proxy {
    pub async fn start(config: Arc<Config>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot start the browser's proxy")?;
        let shared = Arc::new(Shared { config: Mutex::new(config), failures: Mutex::default() });
        let address = listener.local_addr()?;
        Ok(Self {
            address,
            shared: shared.clone(),
            _accepting: AbortOnDropHandle::new(tokio::spawn(accept(listener, shared))),
        })
    }

    /// Sets the rules for connections from now on.
    pub fn configure(&self, config: Arc<Config>) {
        *self.shared.config.lock() = config;
    }

    /// Why connections were refused or failed since the last time. Chromium itself reports only that the proxy failed.
    pub fn take_failures(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.failures.lock())
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(tokio::spawn(serve(client, shared.clone()))),
            // Out of file descriptors, most likely.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn serve(mut client: TcpStream, shared: Arc<Shared>) -> Result<()> {
    let (host, port) = tokio::time::timeout(CONNECT_LIMIT, read_request(&mut client)).await??;
    let config = shared.config.lock().clone();
    let connected = tokio::time::timeout(CONNECT_LIMIT, connect(&config, &host, port)).await;
    let connected = connected.unwrap_or_else(|_| Err(anyhow!("{host}:{port} did not answer")));
    if let Err(error) = &connected {
        let (mut failures, failure) = (shared.failures.lock(), format!("{error:#}"));
        if host != NOWHERE && failures.len() < FAILURES_KEPT && !failures.contains(&failure) {
            failures.push(failure);
        }
    }
    // Succeeded, or "not allowed by ruleset"; then an empty IPv4 address.
    client.write_all(&[5, if connected.is_ok() { 0 } else { 2 }, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    let mut server = connected?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

/// Reads a greeting and a CONNECT request (RFC 1928). An IPv6 host comes back in brackets.
async fn read_request(client: &mut TcpStream) -> Result<(String, u16)> {
    async fn counted(client: &mut TcpStream) -> Result<Vec<u8>> {
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await?;
        Ok(bytes)
    }
    ensure!(client.read_u8().await? == 5, "not SOCKS5");
    counted(client).await?;
    client.write_all(&[5, 0]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [5, 1, 0, 1] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [5, 1, 0, 3] => String::from_utf8(counted(client).await?)?,
        [5, 1, 0, 4] => Ipv6Addr::from(client.read_u128().await?).to_string(),
        _ => bail!("not a CONNECT request"),
    };
    let host = if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host };
    Ok((host, client.read_u16().await?))
}

/// The addresses at which the browser may reach `url`. None, if the name is for the user's own proxy to resolve.
pub async fn check(config: &Config, url: &Url) -> Result<Vec<SocketAddr>> {
    if let Some(host) = url.host_str() {
        ensure!(config.browser.allows(host), "refused: {host} is not in browser.allowed_hosts in config.yaml");
    }
    match AddressRules::new(&config.web).check(url).await {
        Err(Refusal::Unresolved { .. }) if anyy_net::proxy_for(url).is_some() => Ok(Vec::new()),
        checked => Ok(checked?),
    }
}

async fn connect(config: &Config, host: &str, port: u16) -> Result<TcpStream> {
    ensure!(host != NOWHERE, "no such host");
    let url = Url::parse(&format!("{}://{host}:{port}", if port == 80 { "http" } else { "https" }))?;
    let addresses = check(config, &url).await?;
    let stream = match anyy_net::proxy_for(&url) {
        Some(proxy) => through(&proxy, url.host_str().unwrap_or(host), port).await,
        None => TcpStream::connect(addresses.as_slice()).await.map_err(Into::into),
    };
    stream.with_context(|| format!("cannot connect to {host}:{port}"))
}

/// Opens a tunnel through the user's own proxy.
async fn through(proxy: &Url, host: &str, port: u16) -> Result<TcpStream> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = proxy.password().map(|password| (decoded(proxy.username()), decoded(password)));
    let proxy_port = proxy.port_or_known_default().unwrap_or(1080);
    let address = format!("http://{}:{proxy_port}", proxy.host_str().unwrap_or_default()).parse()?;
    let target: http::Uri = format!("https://{host}:{port}").parse()?;
    let stream = match proxy.scheme() {
        "http" => {
            let mut tunnel = Tunnel::new(address, HttpConnector::new());
            if let Some((user, password)) = login {
                tunnel = tunnel
                    .with_auth(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))).parse()?);
            }
            tunnel.call(target).await?
        }
        "socks5" | "socks5h" => {
            let mut tunnel = SocksV5::new(address, HttpConnector::new());
            if let Some((user, password)) = login {
                tunnel = tunnel.with_auth(user, password);
            }
            tunnel.call(target).await?
        }
        other => bail!("the browser can use an http or socks5 proxy, but not {other}"),
    };
    Ok(stream.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `check` opens no connection, and the name is resolved from the settings.
    #[tokio::test]
    async fn fake_ip_dns_needs_the_same_setting_as_for_the_web_tools() {
        let checked = async |allowed: bool| {
            let text = format!("web: {{allow_fake_ip: {allowed}, hosts: {{site.test: [198.18.0.7]}}}}");
            check(&Config::parse(&text, "config.yaml").unwrap(), &"https://site.test/".parse().unwrap()).await
        };
        assert!(checked(false).await.unwrap_err().to_string().contains("web.allow_fake_ip"));
        assert_eq!(checked(true).await.unwrap().len(), 1);
    }
}
