//! `web_fetch` and `web_extract`.

use std::io::Write;
use std::sync::Barrier;

use anyy_testkit::{Agent, ToolEnd, assert_has};
use axum::body::Body;
use serde_json::json;

use crate::site::{Reply, Site, page, redirect, reply};

fn fetch(agent: &Agent, url: &str) -> ToolEnd {
    agent.call("web_fetch", json!({ "url": url }))
}

fn gzipped(content_type: &str, bytes: &[u8]) -> Reply {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    reply(200, &[("content-type", content_type), ("content-encoding", "gzip")], packer.finish().unwrap())
}

/// A PDF of one page.
fn pdf(text: &str) -> Vec<u8> {
    let drawing = format!("BT /F1 12 Tf 72 720 Td ({text}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{drawing}\nendstream", drawing.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len()).into_bytes()
}

#[test]
fn a_page_comes_as_markdown_text_or_raw_and_json_as_json() {
    let html = "<title>Tea</title><h1>Brewing</h1><p>See <a href='/green'>green</a>.<script>track()</script>";
    let site = Site::start(move |visit| match visit.uri.path() {
        "/data" => page("application/json", r#"{"cups":[1]}"#),
        _ => page("text/html", html),
    });
    let agent = Agent::new(&site.allowed());
    let get = |path, format| agent.call("web_fetch", json!({ "url": site.url(path), "format": format }));

    assert_eq!(
        get("/", "markdown").content,
        format!("Title: Tea\n\n# Brewing\n\nSee [green]({}).", site.url("/green"))
    );
    assert_eq!(get("/", "text").content, "Title: Tea\n\nBrewing\n\nSee green.");
    assert_eq!(get("/", "raw").content, html);
    assert_eq!(get("/data", "json").content, "{\n  \"cups\": [\n    1\n  ]\n}");
    assert_eq!(get("/data", "markdown").content, r#"{"cups":[1]}"#);
    assert_has(&get("/", "json").expect("error").content, &["not JSON"]);
}

#[test]
fn the_charset_comes_from_the_mark_then_the_header_then_the_page() {
    let site = Site::start(|visit| match visit.uri.path() {
        "/header" => gzipped("text/html; charset=Shift_JIS", b"<meta charset=utf-8><p>\x93\xfa\x96\x7b\x8c\xea"),
        "/mark" => page("text/html; charset=iso-8859-1", "\u{feff}<p>café"),
        "/meta" => page(
            "text/html",
            &b"<meta http-equiv=content-type content='text/html; charset=GBK'><p>\xd6\xd0\xce\xc4"[..],
        ),
        _ => page("text/plain", &b"\xff\xfeh\0\xe9\0"[..]),
    });
    let agent = Agent::new(&site.allowed());
    for (path, text) in [("/header", "日本語"), ("/mark", "café"), ("/meta", "中文"), ("/wide", "hé")] {
        assert_eq!(fetch(&agent, &site.url(path)).content, text);
    }
}

#[test]
fn a_pdf_gives_its_text_and_other_binary_data_stays_out() {
    let site = Site::start(|visit| match visit.uri.path() {
        "/chunked" => {
            let pieces: Vec<_> = pdf("Boiler warranty").chunks(50).map(|piece| anyhow::Ok(piece.to_vec())).collect();
            page("application/octet-stream", Body::from_stream(futures_util::stream::iter(pieces)))
        }
        "/damaged" => page("application/pdf", "%PDF-1.4 and no more"),
        "/bomb" => gzipped("text/plain", &vec![b'a'; 26_000_000]),
        _ => page("text/html", &b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01"[..]),
    });
    let agent = Agent::new(&site.allowed());
    assert_has(&fetch(&agent, &site.url("/chunked")).expect("success").content, &["[page 1]", "Boiler warranty"]);
    for (path, reason) in [("/damaged", "it is damaged"), ("/bomb", "25"), ("/image", "binary data")] {
        let content = fetch(&agent, &site.url(path)).expect("error").content;
        assert!(content.contains(reason) && content.len() < 200, "{content}");
    }
}

#[test]
fn redirects_are_followed_up_to_a_limit_and_failures_say_why() {
    let site = Site::start(|visit| match visit.uri.path() {
        "/old" => redirect("new/place"),
        "/new/place" => page("text/html", "<a href='next'>on</a>"),
        "/loop" => redirect("/loop"),
        _ => reply(404, &[("content-type", "text/html")], "<h1>Nothing here</h1>"),
    });
    let agent = Agent::new(&site.allowed());
    let moved = fetch(&agent, &site.url("/old")).expect("success");
    assert_eq!(moved.content, format!("Redirected to {}\n[on]({})", site.url("/new/place"), site.url("/new/next")));
    assert_has(&fetch(&agent, &site.url("/loop")).expect("error").content, &["more than 10 redirects"]);
    assert_eq!(fetch(&agent, &site.url("/gone")).expect("error").content, "HTTP 404 Not Found\nNothing here");

    let file = format!("file://{}", agent.write("note.txt", "private").display());
    for url in [&file, "", "http://"] {
        assert_has(&fetch(&agent, url).expect("invalid").content, &["cannot open"]);
    }
}

#[test]
fn a_private_address_is_never_dialled_unless_it_is_listed() {
    let private = Site::start(|_| page("text/plain", "inside"));
    let port = private.port;
    let listed = Site::start(move |visit| match visit.uri.path() {
        "/by-name" => redirect(&format!("http://inner.test:{port}/")),
        _ => redirect(&format!("http://127.0.0.1:{port}/")),
    });
    let hosts = "  hosts: {inner.test: [127.0.0.1]}\n";
    let agent = Agent::new(&(listed.allowed() + hosts));

    let spellings = ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "LOCALHOST.", "inner.test"];
    let direct = spellings.map(|host| format!("http://{host}:{port}/"));
    for url in direct.into_iter().chain([listed.url("/"), listed.url("/by-name")]) {
        assert_has(&fetch(&agent, &url).expect("error").content, &["refused", "web.allow_private_hosts"]);
        assert_has(&agent.call("web_extract", json!({ "urls": [url] })).expect("error").content, &["refused"]);
    }
    assert!(private.visits().is_empty());

    agent.configure(&format!("web:\n  allow_private_hosts: [inner.test]\n{hosts}"));
    assert_eq!(fetch(&agent, &format!("http://inner.test:{port}/")).content, "inside");
    fetch(&agent, &private.url("/")).expect("error");
}

#[test]
fn a_proxy_carries_what_no_proxy_does_not_exempt() {
    let (proxy, site) = (Site::start(|_| page("text/plain", "proxied")), Site::start(|_| page("text/plain", "direct")));
    let agent = Agent::new(
        "web:\n  allow_private_hosts: [far.test, near.test, 127.0.0.1]\n  hosts: {far.test: [127.0.0.1], near.test: [127.0.0.1]}",
    );
    agent.set_env("HTTP_PROXY", &proxy.url("")).set_env("NO_PROXY", "near.test");
    for (host, route) in [("far.test", "proxied"), ("near.test", "direct"), ("127.0.0.1", "direct")] {
        assert_eq!(fetch(&agent, &format!("http://{host}:{}/a", site.port)).content, route);
    }
    assert_eq!(proxy.paths(), [format!("http://far.test:{}/a", site.port)]);
}

#[test]
fn extraction_fetches_together_drops_furniture_and_shares_the_budget() {
    // No page is answered until all three have been asked for.
    let together = Barrier::new(3);
    let site = Site::start(move |visit| {
        together.wait();
        let paragraphs = match visit.uri.path() {
            "/long" => 3000,
            "/short" => 8,
            _ => return reply(500, &[], "broken"),
        };
        let article = "<p>The river rose slowly, and the town moved its boats uphill.</p>".repeat(paragraphs);
        page(
            "text/html",
            format!("<nav>Home Shop</nav><article>{article}<p>The end of it all.</article><footer>Cookies</footer>"),
        )
    });
    let agent = Agent::new(&site.allowed());
    let text =
        agent.call_ok("web_extract", json!({ "urls": (["/long", "/broken", "/short"].map(|path| site.url(path))) }));

    let sections: Vec<_> = text.split("=== ").skip(1).collect();
    assert_has(sections[0], &["/long", "The river rose", "Cut here"]);
    assert_has(sections[1], &["Failed: HTTP 500"]);
    assert_has(sections[2], &["/short", "The end of it all."]);
    assert!(!text.contains("Shop") && !text.contains("Cookies"));
    assert!((35_000..=40_000).contains(&text.chars().count()));
    agent.call("web_extract", json!({ "urls": vec![site.url("/"); 11] })).expect("invalid");
}
