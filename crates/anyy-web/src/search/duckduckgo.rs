//! DuckDuckGo's page for browsers without JavaScript. It needs no key, and is not an API: it can change or refuse.

use anyhow::{Result, ensure};
use reqwest::header::REFERER;
use url::Url;

use super::{Hit, Query, Service};

const ADVICE: &str = "It limits automated searches. Try again later, or set web.search.provider in config.yaml to \
                      searxng, brave or tavily.";

pub(super) async fn search(service: &Service<'_>, query: &Query<'_>) -> Result<Vec<Hit>> {
    // A word such as `!w` would redirect to another site's search.
    let quote_bang = |word: &str| if word.starts_with('!') { format!("\"{word}\"") } else { word.to_owned() };
    let words: Vec<_> = query.text.split_whitespace().map(quote_bang).collect();
    let mut form = vec![("q", words.join(" ")), ("b", String::new()), ("kl", "wt-wt".into())];
    form.extend(query.within.map(|within| ("df", within.initial().to_string())));

    let request = service.client.post(service.url("/html/")).header(REFERER, service.url("/")).form(&form);
    let page = service.send(request, |_| ADVICE).await?;
    tokio::task::spawn_blocking(move || hits(&page)).await?
}

fn hits(html: &str) -> Result<Vec<Hit>> {
    let page = crate::html::parse(html)?;
    // A challenge or a new layout must not pass for "no results".
    let has_results = page.select_single("#links").exists() && !page.select_single("#challenge-form").exists();
    ensure!(has_results, "DuckDuckGo did not answer with results. {ADVICE}");
    let results = page.select("#links .web-result:not(.result--ad)");
    let hits = results.iter().filter_map(|result| {
        let link = result.select_single("h2 a");
        let url = destination(&link.attr("href")?)?;
        Some(Hit { title: link.text().into(), url, summary: result.select_single(".result__snippet").text().into() })
    });
    Ok(hits.collect())
}

/// Links lead to the result either directly or through `//duckduckgo.com/l/?uddg=URL`.
fn destination(href: &str) -> Option<String> {
    let url = Url::parse("https://duckduckgo.com").ok()?.join(href).ok()?;
    let wrapped = url.query_pairs().find(|(name, _)| name == "uddg" && url.path() == "/l/");
    Some(wrapped.map_or_else(|| url.to_string(), |(_, target)| target.into_owned()))
}
