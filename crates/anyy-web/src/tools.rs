//! `web_search`, `web_fetch` and `web_extract`.

use anyhow::Result;
use anyy_config::WebConfig;
use anyy_runtime::{Call, Governance, Output, Plan, Spec, Tool, invalid};
use async_trait::async_trait;
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::AddressRules;
use crate::content::{self, Format};
use crate::download::Download;
use crate::search::{self, Query, Recency};

const MAX_URLS: usize = 10;
const MAX_URL_CHARS: usize = 8000;
/// Brave takes no longer query, and DuckDuckGo hardly does.
const MAX_QUERY_CHARS: usize = 400;
/// Time to download a PDF and to read it.
const READING: Governance = Governance::READ.timeout_ms(120_000);

pub struct WebSearch;

#[derive(Deserialize, JsonSchema)]
pub struct SearchArgs {
    query: String,
    count: Option<usize>,
    within: Option<Recency>,
}

#[async_trait]
impl Tool for WebSearch {
    type Args = SearchArgs;

    fn spec(&self) -> Spec {
        Spec::new("web_search", "web", "Search the web.", Governance::READ)
    }

    async fn run(&self, call: &Call, args: SearchArgs, _: Plan) -> Result<Output> {
        let text = args.query.trim();
        if text.is_empty() || anyy_text::exceeds(text, MAX_QUERY_CHARS) {
            return Err(invalid(format!("a query has 1 to {MAX_QUERY_CHARS} characters")));
        }
        let query = Query { text, count: args.count.unwrap_or(8).clamp(1, 20), within: args.within };
        let results = search::search(&call.settings.config.web.search, &call.settings.secrets, &query).await?;
        Ok(Output::text(results).outside("web search results"))
    }
}

pub struct WebFetch;

#[derive(Deserialize, JsonSchema)]
pub struct FetchArgs {
    url: String,
    format: Option<Format>,
}

#[async_trait]
impl Tool for WebFetch {
    type Args = FetchArgs;

    fn spec(&self) -> Spec {
        Spec::new("web_fetch", "web", "Get one URL whole: a page, PDF, text or JSON.", READING)
    }

    fn outline(&self, _: &Call, args: &FetchArgs) -> Result<Plan> {
        Ok(plan(&[parse_url(&args.url)?]))
    }

    async fn run(&self, call: &Call, args: FetchArgs, _: Plan) -> Result<Output> {
        Ok(read(&call.settings.config.web, &parse_url(&args.url)?, args.format.unwrap_or(Format::Markdown)).await)
    }
}

pub struct WebExtract;

#[derive(Deserialize, JsonSchema)]
pub struct ExtractArgs {
    urls: Vec<String>,
}

impl ExtractArgs {
    fn urls(&self) -> Result<Vec<Url>> {
        if !(1..=MAX_URLS).contains(&self.urls.len()) {
            return Err(invalid(format!("give 1 to {MAX_URLS} URLs")));
        }
        self.urls.iter().map(|url| parse_url(url)).collect()
    }
}

#[async_trait]
impl Tool for WebExtract {
    type Args = ExtractArgs;

    fn spec(&self) -> Spec {
        Spec::new("web_extract", "web", "Read the main content of up to 10 pages.", READING.budget(40_000, 200_000))
    }

    fn outline(&self, _: &Call, args: &ExtractArgs) -> Result<Plan> {
        Ok(plan(&args.urls()?))
    }

    async fn run(&self, call: &Call, args: ExtractArgs, _: Plan) -> Result<Output> {
        let urls = args.urls()?;
        let pages = join_all(urls.iter().map(|url| read(&call.settings.config.web, url, Format::MainContent))).await;
        let mut sections: Vec<_> = urls.iter().zip(&pages).map(|(url, page)| section(url, page)).collect();
        // The runtime's preview of an over-long result keeps its two ends, which would hide the pages between.
        if sections.len() > 1 {
            share(&mut sections, call.visible_chars());
        }
        let text = sections.concat().trim_end().to_owned();
        let output = if pages.iter().any(succeeded) { Output::text(text) } else { Output::error(text) };
        Ok(Output { outside: pages.into_iter().find_map(|page| page.outside), ..output })
    }
}

fn succeeded(page: &Output) -> bool {
    page.status == anyy_runtime::Status::Success
}

fn section(url: &Url, page: &Output) -> String {
    format!("=== {url}\n{}{}\n\n", if succeeded(page) { "" } else { "Failed: " }, page.text)
}

/// Cuts the longest sections so that all fit in `budget` characters. Short ones leave their share to the others.
fn share(sections: &mut [String], mut budget: usize) {
    const CUT: &str = "\n[Cut here. Extract this URL alone for the rest.]\n\n";
    let mut by_length: Vec<_> = sections.iter_mut().map(|section| (section.chars().count(), section)).collect();
    by_length.sort_by_key(|(length, _)| *length);
    for (left, (length, section)) in (1..=by_length.len()).rev().zip(by_length) {
        let share = budget / left;
        if length > share {
            *section = format!("{}{CUT}", anyy_text::head(section, share.saturating_sub(CUT.len())));
        }
        budget -= length.min(share);
    }
}

fn plan(urls: &[Url]) -> Plan {
    let urls: Vec<_> = urls.iter().map(Url::to_string).collect();
    Plan { summary: format!("Open {}", urls.join(" ")), urls, ..Plan::default() }
}

/// A URL without a scheme is taken as https.
fn parse_url(text: &str) -> Result<Url> {
    let text = text.trim();
    let refuse = |why: &str| invalid(format!("cannot open \"{}\": {why}", anyy_text::one_line(text, 100)));
    if anyy_text::exceeds(text, MAX_URL_CHARS) {
        return Err(refuse("it is too long"));
    }
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    let url = Url::parse(&if has_scheme { text.to_owned() } else { format!("https://{text}") });
    let url = url.map_err(|error| refuse(&error.to_string()))?;
    if matches!(url.scheme(), "http" | "https") { Ok(url) } else { Err(refuse("only http and https are supported")) }
}

/// One URL as a result. Whatever a server had a say in is outside text, its errors and redirects included.
async fn read(config: &WebConfig, url: &Url, format: Format) -> Output {
    let download = match Download::get(AddressRules::new(config), url).await {
        Ok(download) => download,
        Err(error) if error.is::<crate::download::Redirected>() => return Output::from(error).outside(source(url)),
        Err(error) => return error.into(),
    };
    let (status, last) = (download.status, download.url.clone());
    let moved = if last.path() == url.path() && last.origin() == url.origin() || format == Format::Json {
        String::new()
    } else {
        format!("Redirected to {last}\n")
    };
    let output = if status.is_success() {
        content::render(download, format).await.map_or_else(Output::from, |text| Output::text(moved + &text))
    } else {
        let page = content::render(download, Format::Text).await.unwrap_or_default();
        Output::error(format!("{moved}HTTP {status}\n{}", anyy_text::one_line(&page, 500)).trim_end())
    };
    output.meta("url", last.as_str()).meta("http_status", status.as_u16()).outside(source(&last))
}

/// How the owner is told where outside text came from.
fn source(url: &Url) -> String {
    anyy_text::ellipsis(&format!("{}{}", url.origin().ascii_serialization(), url.path()), 200).into_owned()
}
