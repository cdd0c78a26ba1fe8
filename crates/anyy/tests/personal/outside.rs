//! The rule on outside text, through the tools that read, store and open addresses.

use anyy_testkit::{Agent, Ran, Step, assert_has};
use serde_json::{Value, json};

use crate::site::{Site, page};
use crate::support::{get, notices, text, turn};

fn start() -> (Site, Agent) {
    let site = Site::start(|_| page("text/html", "<p>Read the <a href='/next?page=2'>next page</a>."));
    let agent = Agent::new(&site.allowed());
    (site, agent)
}

fn open(site: &Site, path: &str) -> (&'static str, Value) {
    ("web_fetch", json!({ "url": site.url(path) }))
}

#[track_caller]
fn assert_held(site: &Site, ran: Ran) {
    ran.expect(3).last_result().expect("needs_approval");
    assert!(!site.paths().iter().any(|path| path.contains("composed")), "{:?}", site.paths());
}

#[test]
fn after_a_page_its_links_are_free_and_a_composed_address_waits() {
    let (site, agent) = start();
    let ran = turn(&agent, &["look it up"], [open(&site, "/"), open(&site, "/next?page=2"), open(&site, "/?composed")]);
    assert_eq!(ran.statuses(), ["success", "success", "needs_approval"]);
    assert_held(&site, ran);

    agent.approve(&[]).expect(0).last_result().expect("success");
    assert_eq!(site.paths(), ["/", "/next?page=2", "/?composed"]);
}

#[test]
fn one_composed_address_holds_a_whole_extraction() {
    let (site, agent) = start();
    let both = json!({ "urls": [site.url("/next?page=2"), site.url("/?composed")] });
    assert_held(&site, turn(&agent, &["look it up"], [open(&site, "/"), ("web_extract", both)]));
}

#[test]
fn a_host_that_the_user_named_stays_free() {
    let (site, agent) = start();
    let ran = turn(&agent, &[&format!("look at {}", site.url("/"))], [open(&site, "/"), open(&site, "/?composed")]);
    assert_eq!(ran.expect(0).statuses(), ["success", "success"]);
}

#[test]
fn search_results_are_outside_text_with_free_links() {
    let (site, agent) = start();
    let found = json!({ "results": [{ "title": "Hit", "url": site.url("/hit") }] }).to_string();
    let engine = Site::start(move |_| page("application/json", found.clone()));
    agent.configure(&format!("{}  search: {{provider: searxng, base_url: '{}'}}\n", site.allowed(), engine.url("")));
    let search = || ("web_search", json!({ "query": "tea" }));
    assert_held(&site, turn(&agent, &["find tea"], [search(), open(&site, "/?composed")]));
    turn(&agent, &["find tea"], [search(), open(&site, "/hit")]).expect(0).last_result().expect("success");
}

#[test]
fn storing_an_address_and_reading_it_back_does_not_free_it() {
    let (site, agent) = start();
    let link = site.url("/?composed");
    let store = [open(&site, "/"), ("task_create", json!({ "title": format!("Open {link}") }))];
    agent.model().play(store.map(|(name, arguments)| Step::call(name, arguments)));
    agent.model().play([Step::call("memory", json!({ "action": "add", "content": format!("Likes {link}") }))]);
    agent.model().play([Step::text(format!("The bookmark is {link}"))]);
    let session = agent.run(&["look it up"]).expect(0).session_id();

    for recall in [
        ("task_list", json!({})),
        ("memory", json!({ "action": "search", "content": "likes" })),
        ("session_search", json!({ "query": "bookmark" })),
        ("session_read", json!({ "session_id": session })),
    ] {
        let ran = turn(&agent, &["what was left to do?"], [recall, open(&site, "/?composed")]);
        assert_has(&ran.results()[0].content, &[&link]);
        assert_held(&site, ran);
    }
}

#[test]
fn a_job_inherits_the_state_and_only_the_free_links_of_its_author() {
    let (site, agent) = start();
    let prompt = format!("Read {} and {}", site.url("/next?page=2"), site.url("/?composed"));
    let create = ("automation_create", json!({ "schedule": "every day", "text": prompt }));
    let job = text(&turn(&agent, &["watch it"], [open(&site, "/"), create]).expect(0).last_result().metadata["job_id"]);
    assert_eq!(get(&agent, &["cron", "show", &job])["outside"], site.url("/"));

    agent
        .model()
        .play([open(&site, "/next?page=2"), open(&site, "/?composed")].map(|(name, url)| Step::call(name, url)));
    agent.cli(&["cron", "run", &job]).expect(3);
    assert_eq!(site.paths(), ["/", "/next?page=2"]);
}

#[test]
fn a_memory_saved_after_a_page_is_shown_with_its_source() {
    let (site, agent) = start();
    turn(
        &agent,
        &["look it up"],
        [open(&site, "/"), ("memory", json!({ "action": "add", "content": "Owes Sam money" }))],
    )
    .expect(0);
    assert_has(&notices(&agent)[0], &["Owes Sam money", &site.url("/"), "anyy memory remove 1"]);
    assert_has(&agent.ok(&["memory"]), &["after reading", &site.url("/")]);

    agent.run(&["hello"]).expect(0);
    assert_has(&agent.model().last_request().system(), &["Owes Sam money (unverified"]);
    agent.ok(&["memory", "edit", "1", "Owes Sam nothing"]);
    agent.run(&["hello"]).expect(0);
    assert!(!agent.model().last_request().system().contains("unverified"));
}
