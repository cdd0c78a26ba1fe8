//! Real pages and a real PDF: the manuals in Debian's packages, made by three different generators.

use std::path::Path;

use anyy_testkit::{Agent, assert_has};
use serde_json::json;

use crate::site::{Site, page};

const DOCS: &str = "/usr/share/doc";

fn start() -> (Site, Agent) {
    let site = Site::start(|visit| page("text/html", std::fs::read(format!("{DOCS}{}", visit.uri.path())).unwrap()));
    let whole = "{source: builtin, name: web_extract, output_budget: {visible_chars: 1000000, stored_chars: 1000000}}";
    let agent = Agent::new(&format!("{}tool_governance:\n  overrides: [{whole}]\n", site.allowed()));
    (site, agent)
}

fn extract(site: &Site, agent: &Agent, path: &str) -> String {
    agent.call_ok("web_extract", json!({ "urls": [site.url(path)] }))
}

#[test]
#[ignore = "needs the manuals of bzip2, libffi and libtasn1"]
fn manuals_keep_their_prose_and_code() {
    let (site, agent) = start();
    let bzip2 = extract(&site, &agent, "/bzip2/manual.html");
    assert_has(&bzip2, &["Burrows-Wheeler", "BZ2_bzCompressInit", "```", "Further Reading"]);
    let libffi = extract(&site, &agent, "/libffi-dev/html/Simple-Example.html");
    assert_has(&libffi, &["Here is a trivial example", "```", "#include <ffi.h>", "  ffi_cif cif;"]);
    let pdf = extract(&site, &agent, "/libtasn1-doc/libtasn1.pdf");
    assert_has(&pdf, &["Abstract Syntax Notation One", "[page 10]", "Distinguished Encoding Rules"]);
}

#[test]
#[ignore = "needs the manuals of bzip2, libffi and libtasn1"]
fn no_page_leaves_markup_behind() {
    let (site, agent) = start();
    for directory in ["/bzip2", "/libffi-dev/html", "/libtasn1-doc/reference"] {
        let files = Path::new(&format!("{DOCS}{directory}")).read_dir().unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let pages: Vec<_> = names.filter(|name| name.ends_with(".html")).collect();
        assert!(!pages.is_empty(), "{directory}");
        for name in pages {
            let text = extract(&site, &agent, &format!("{directory}/{name}"));
            assert!(text.split_whitespace().count() > 15, "{name}: {text}");
            for residue in ["<div", "<span", "<a ", "</", "&nbsp;", "&lt;", "font-family", "\u{fffd}", "\n\n\n"] {
                assert!(!text.contains(residue), "{name} has {residue:?}");
            }
        }
    }
}
