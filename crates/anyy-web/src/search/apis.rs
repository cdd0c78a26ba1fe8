//! The search services that have a JSON API.

use anyhow::{Context, Result, bail};
use reqwest::StatusCode;
use reqwest::header::ACCEPT;
use serde::Deserialize;
use serde_json::json;

use super::{Hit, Query, Service};

/// The three services list results in nearly the same shape.
#[derive(Default, Deserialize)]
struct Results {
    results: Vec<Entry>,
    /// SearXNG only: pairs of engine and reason.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct Entry {
    url: Option<String>,
    title: Option<String>,
    #[serde(alias = "description")]
    content: Option<String>,
}

impl Results {
    fn hits(self) -> Vec<Hit> {
        let hit = |entry: Entry| {
            let (title, summary) = (entry.title.unwrap_or_default(), entry.content.unwrap_or_default());
            Some(Hit { title, url: entry.url?, summary })
        };
        self.results.into_iter().filter_map(hit).collect()
    }
}

fn parse<'a, T: Deserialize<'a>>(service: &Service, reply: &'a str) -> Result<T> {
    serde_json::from_str(reply).with_context(|| format!("{} did not answer with search results", service.name))
}

fn key_advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 | 422 => "Check the key that web.search.api_key_env names.",
        402 | 429 | 432 | 433 => "The rate limit or the plan's quota is used up.",
        _ => "",
    }
}

pub(super) async fn searxng(service: &Service<'_>, query: &Query<'_>) -> Result<Vec<Hit>> {
    let mut request = service.client.get(service.url("/search")).query(&[("q", query.text), ("format", "json")]);
    if let Some(within) = query.within {
        request = request.query(&[("time_range", within)]);
    }
    let advice = |status| match status {
        StatusCode::FORBIDDEN => "Add json to search.formats in its settings.yml.",
        _ => "",
    };
    let results: Results = parse(service, &service.send(request, advice).await?)?;
    // SearXNG answers 200 with no results when all its engines are blocked.
    if results.results.is_empty() && !results.unresponsive_engines.is_empty() {
        let failures: Vec<_> = results.unresponsive_engines.iter().map(|failure| failure.join(": ")).collect();
        bail!("SearXNG found nothing, and these engines failed: {}", failures.join(", "));
    }
    Ok(results.hits())
}

pub(super) async fn brave(service: &Service<'_>, key: &str, query: &Query<'_>) -> Result<Vec<Hit>> {
    #[derive(Deserialize)]
    struct Reply {
        /// Absent when nothing was found.
        web: Option<Results>,
    }

    let mut request = service
        .client
        .get(service.url("/res/v1/web/search"))
        .header(ACCEPT, "application/json")
        .header("X-Subscription-Token", key)
        .query(&[("q", query.text), ("count", &query.count.to_string()), ("text_decorations", "false")]);
    if let Some(within) = query.within {
        request = request.query(&[("freshness", format!("p{}", within.initial()))]);
    }
    let reply: Reply = parse(service, &service.send(request, key_advice).await?)?;
    let mut hits = reply.web.unwrap_or_default().hits();
    // Descriptions are HTML, with entities even when highlighting is off.
    for hit in &mut hits {
        hit.summary = crate::html::parse(&hit.summary)?.text().to_string();
    }
    Ok(hits)
}

pub(super) async fn tavily(service: &Service<'_>, key: &str, query: &Query<'_>) -> Result<Vec<Hit>> {
    let mut body = json!({"query": query.text, "max_results": query.count});
    if let Some(within) = query.within {
        body["time_range"] = json!(within);
    }
    let request = service.client.post(service.url("/search")).bearer_auth(key).json(&body);
    Ok(parse::<Results>(service, &service.send(request, key_advice).await?)?.hits())
}
