//! Getting one URL, with the address rules applied to every hop.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, StatusCode};
use url::Url;

use crate::AddressRules;

/// Counted after decompression.
const MAX_BYTES: usize = 25_000_000;
const MAX_REDIRECTS: usize = 10;
/// Below the tools' timeout, so that one slow page does not lose the others that were fetched with it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(45);
const ACCEPTED: &str = "text/markdown, text/html, application/xhtml+xml, application/json;q=0.9, */*;q=0.8";

/// The context of an error that a server led to, by naming this URL.
#[derive(Debug, thiserror::Error)]
#[error("redirected to {0}")]
pub(crate) struct Redirected(Url);

/// A response, read to its end.
pub(crate) struct Download {
    /// Where the last redirect led.
    pub url: Url,
    pub status: StatusCode,
    pub content_type: String,
    pub body: Vec<u8>,
}

impl Download {
    pub async fn get(rules: AddressRules<'_>, first: &Url) -> Result<Self> {
        let mut url = first.clone();
        for hop in 0..=MAX_REDIRECTS {
            let client = match rules.client_for(&url).await {
                Err(refusal) if hop > 0 => return Err(refusal.context(Redirected(url))),
                client => client?,
            };
            let response = client.get(url.clone()).header(ACCEPT, ACCEPTED).timeout(REQUEST_TIMEOUT).send().await;
            let response = response.map_err(|error| anyhow!(anyy_net::describe(error)))?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(target) => {
                    url = url.join(&anyy_text::decode(target.as_bytes())).context("redirected to an invalid URL")?;
                }
                None => return Self::read(response).await,
            }
        }
        bail!("more than {MAX_REDIRECTS} redirects")
    }

    pub async fn read(response: Response) -> Result<Self> {
        let content_type = response.headers().get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        Ok(Self {
            url: response.url().clone(),
            status: response.status(),
            content_type: anyy_text::decode(content_type).to_ascii_lowercase(),
            body: anyy_net::read_body(response, MAX_BYTES).await?,
        })
    }

    /// The content type without its parameters.
    pub fn media_type(&self) -> &str {
        self.content_type.split(';').next().unwrap_or_default().trim()
    }
}
