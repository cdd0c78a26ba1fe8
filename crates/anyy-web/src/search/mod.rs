//! Web search through the configured service.

mod apis;
mod duckduckgo;

use std::fmt::Write;

use anyhow::{Result, anyhow, bail};
use anyy_config::{SearchConfig, SearchProvider, Secrets};
use anyy_runtime::unavailable;
use reqwest::{RequestBuilder, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::download::Download;

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Recency {
    Day,
    Week,
    Month,
    Year,
}

impl Recency {
    fn initial(self) -> char {
        match self {
            Self::Day => 'd',
            Self::Week => 'w',
            Self::Month => 'm',
            Self::Year => 'y',
        }
    }
}

pub(crate) struct Query<'a> {
    pub text: &'a str,
    pub count: usize,
    pub within: Option<Recency>,
}

struct Hit {
    title: String,
    url: String,
    summary: String,
}

/// Where a search service is, and how to reach it.
struct Service<'a> {
    name: &'static str,
    client: reqwest::Client,
    base_url: &'a str,
}

impl Service<'_> {
    fn url(&self, path: &str) -> String {
        // People paste the address of the search page as often as that of the service.
        format!("{}{path}", self.base_url.trim_end_matches('/').trim_end_matches(path))
    }

    /// The reply's text. `advice` says what the owner can do about an error status.
    async fn send(&self, request: RequestBuilder, advice: impl Fn(StatusCode) -> &'static str) -> Result<String> {
        let response = request.send().await;
        let response =
            response.map_err(|error| anyhow!("could not reach {}: {}", self.name, anyy_net::describe(error)))?;
        let reply = Download::read(response).await?;
        let text = crate::content::decode(&reply);
        if reply.status != StatusCode::OK {
            let detail = if text.trim_start().starts_with('<') { "".into() } else { anyy_text::one_line(&text, 300) };
            bail!(
                format!("{} answered {}. {} {detail}", self.name, reply.status, advice(reply.status))
                    .trim_end()
                    .to_owned()
            );
        }
        Ok(text)
    }
}

/// Searches and lists the results.
pub(crate) async fn search(config: &SearchConfig, secrets: &Secrets, query: &Query<'_>) -> Result<String> {
    // The owner chose this endpoint, so it may be private. A redirect would carry the key to another host.
    let client = anyy_net::builder().redirect(reqwest::redirect::Policy::none()).build()?;
    let service = |name, default| Service { name, client, base_url: config.base_url.as_deref().unwrap_or(default) };
    let key = |default| {
        let key = secrets.require(config.api_key_env.as_deref().unwrap_or(default));
        key.map_err(|missing| unavailable(format!("web search needs a key: {missing}")))
    };
    let hits = match config.provider {
        SearchProvider::Duckduckgo => {
            duckduckgo::search(&service("DuckDuckGo", "https://html.duckduckgo.com"), query).await?
        }
        SearchProvider::Searxng => apis::searxng(&service("SearXNG", ""), query).await?,
        SearchProvider::Brave => {
            apis::brave(&service("Brave Search", "https://api.search.brave.com"), key("BRAVE_API_KEY")?, query).await?
        }
        SearchProvider::Tavily => {
            apis::tavily(&service("Tavily", "https://api.tavily.com"), key("TAVILY_API_KEY")?, query).await?
        }
    };

    let mut list = String::new();
    for (number, hit) in (1..).zip(hits.iter().take(query.count)) {
        let (title, summary) = (anyy_text::one_line(&hit.title, 200), anyy_text::one_line(&hit.summary, 500));
        write!(list, "{number}. {title}\n{}\n{summary}\n\n", hit.url)?;
    }
    Ok(if list.is_empty() { "No results.".into() } else { list.trim_end().to_owned() })
}
