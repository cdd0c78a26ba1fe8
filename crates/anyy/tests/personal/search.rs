//! `web_search`, against stand-ins for its four services.

use anyy_testkit::{Agent, ToolEnd, assert_has};
use serde_json::{Value, json};

use crate::site::{Site, Visit, page, reply};

const QUERY: &str = "tea & 茶 = #1";
const FOUND: &str = "1. Green tea\nhttps://tea.test/green?a=1&b=2\nSteep & wait";

fn agent(site: &Site, provider: &str) -> Agent {
    Agent::new(&format!("web:\n  search: {{provider: {provider}, base_url: '{}'}}\n", site.url("")))
}

fn search(agent: &Agent) -> ToolEnd {
    agent.call("web_search", json!({ "query": QUERY, "count": 1, "within": "week" }))
}

fn fields(encoded: &str) -> Value {
    url::form_urlencoded::parse(encoded.as_bytes())
        .map(|(name, value)| (name.into_owned(), value.into_owned()))
        .collect()
}

fn only_visit(site: &Site) -> Visit {
    let [visit] = site.visits().try_into().unwrap();
    visit
}

fn results(summary_field: &str, summary: &str) -> Value {
    json!({ "results": [
        { "title": "Green tea", "url": "https://tea.test/green?a=1&b=2", summary_field: summary },
        { "title": "Black tea", "url": "https://tea.test/black", summary_field: null },
    ] })
}

#[test]
fn duckduckgo_needs_no_key_and_leaves_out_advertisements() {
    let site = Site::start(|_| {
        page(
            "text/html",
            "<div id=links><div class='result web-result result--ad'><h2><a href='https://ad.test/'>Buy</a></h2></div>
             <div class='result web-result'>
               <h2><a href='//duckduckgo.com/l/?uddg=https%3A%2F%2Ftea.test%2Fgreen%3Fa%3D1%26b%3D2&amp;rut=0'>Green <b>tea</b></a></h2>
               <a class=result__snippet>Steep &amp; wait</a></div></div>",
        )
    });
    let agent = Agent::new(&format!("web:\n  search: {{base_url: '{}'}}\n", site.url("")));
    assert_eq!(search(&agent).content, FOUND);
    let visit = only_visit(&site);
    assert_eq!((visit.method.as_str(), visit.uri.path()), ("POST", "/html/"));
    assert_eq!(fields(&visit.body), json!({ "q": QUERY, "b": "", "kl": "wt-wt", "df": "w" }));
}

#[test]
fn searxng_is_asked_for_json() {
    let site = Site::start(|_| page("application/json", results("content", "Steep & wait").to_string()));
    assert_eq!(search(&agent(&site, "searxng")).content, FOUND);
    let asked = fields(only_visit(&site).uri.query().unwrap());
    assert_eq!(asked, json!({ "q": QUERY, "format": "json", "time_range": "week" }));
}

#[test]
fn brave_gets_its_key_and_says_when_there_is_none() {
    let found = json!({ "web": results("description", "<strong>Steep</strong> &amp; wait") }).to_string();
    let site = Site::start(move |_| page("application/json", found.clone()));
    let agent = agent(&site, "brave");
    assert_has(&search(&agent).expect("unavailable").content, &["BRAVE_API_KEY"]);

    agent.write(agent.profile().join(".env"), "BRAVE_API_KEY=brave-test-key\n");
    assert_eq!(search(&agent).content, FOUND);
    let visit = only_visit(&site);
    assert_eq!(visit.uri.path(), "/res/v1/web/search");
    assert_eq!(visit.headers["x-subscription-token"], "brave-test-key");
    let asked = fields(visit.uri.query().unwrap());
    assert_eq!(asked, json!({ "q": QUERY, "count": "1", "text_decorations": "false", "freshness": "pw" }));
}

#[test]
fn tavily_gets_a_bearer_key() {
    let site = Site::start(|_| page("application/json", results("content", "Steep & wait").to_string()));
    let agent = agent(&site, "tavily");
    agent.write(agent.profile().join(".env"), "TAVILY_API_KEY=tavily-test-key\n");
    assert_eq!(search(&agent).content, FOUND);
    let visit = only_visit(&site);
    assert_eq!(visit.headers["authorization"], "Bearer tavily-test-key");
    let asked: Value = serde_json::from_str(&visit.body).unwrap();
    assert_eq!(asked, json!({ "query": QUERY, "max_results": 1, "time_range": "week" }));
}

#[test]
fn a_refusal_is_never_passed_off_as_no_results() {
    for (provider, status, body, reason) in [
        ("duckduckgo", 202, "<form id=challenge-form>", "web.search.provider"),
        ("duckduckgo", 200, "<p>A new layout", "did not answer with results"),
        ("searxng", 403, "<h1>Forbidden</h1>", "search.formats"),
        ("searxng", 200, r#"{"results":[],"unresponsive_engines":[["one","CAPTCHA"]]}"#, "one: CAPTCHA"),
    ] {
        let site = Site::start(move |_| reply(status, &[], body));
        assert_has(&search(&agent(&site, provider)).expect("error").content, &[reason]);
    }
    let site = Site::start(|_| page("application/json", r#"{"results":[]}"#));
    let agent = agent(&site, "searxng");
    assert_eq!(search(&agent).expect("success").content, "No results.");
    agent.call("web_search", json!({ "query": " " })).expect("invalid");
}
