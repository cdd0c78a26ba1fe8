//! `anyy mcp add`, `configure`, `list` and `remove`.

use rustix::{fs, pty};
use serde_json::json;

use crate::support::*;

const DEFAULTS: &str = "web sessions memory tasks automation clarify file messaging skills subagents terminal tts";

fn two_tools() -> Fake {
    Fake::new(json!({"tools": [reader("search"), writer("publish")]}))
}

#[test]
fn adding_with_activation_writes_the_defaults_and_keeps_comments() {
    let (agent, fake) = (agent(), two_tools());
    agent.append_config("# my note\ntimezone: UTC # here\n");
    let said = agent.ok(&fake.add("GitHub.Prod", &["--include", "search", "--activate-toolset"]));
    assert!(said.contains("publish") && said.contains("mcp-github_prod"), "{said}");
    assert!(agent.config_text().contains("# my note\ntimezone: UTC # here\n"));
    assert_eq!(agent.default_toolsets(), format!("{DEFAULTS} mcp-github_prod"));

    agent.turn(&[]);
    assert_eq!(agent.offered_mcp_tools(), ["mcp_github_prod_search"]);
    assert_eq!(agent.call("mcp_github_prod_publish", json!({})).status, "unavailable");
}

#[test]
fn a_server_is_not_visible_just_because_it_is_configured() {
    let (agent, fake) = (agent(), two_tools());
    agent.ok(&fake.add("docs", &["--include", "all"]));
    assert_eq!(agent.default_toolsets(), DEFAULTS);
    agent.turn(&[]);
    assert!(agent.offered_mcp_tools().is_empty());
    assert_has(&agent.call("mcp_docs_search", json!({})).content, &["mcp-docs: it has this tool, but is not selected"]);
    assert_eq!(fake.starts().len(), 1, "only `add` started it");
    agent.turn(&["--toolsets", "mcp-docs"]);
    assert_eq!(agent.model().last_request().tool_names(), ["mcp_docs_search", "mcp_docs_publish"]);
}

#[test]
fn a_session_that_stored_its_list_does_not_gain_a_new_server() {
    let (agent, fake) = (agent(), two_tools());
    agent.append_config("toolsets:\n  default: [web]\n");
    agent.turn(&[]);
    agent.ok(&fake.add("docs", &["--include", "search", "--activate-toolset"]));
    agent.turn(&["--continue"]);
    assert!(agent.offered_mcp_tools().is_empty());
    agent.turn(&["--continue", "--toolsets", "mcp-docs"]);
    assert_eq!(agent.offered_mcp_tools(), ["mcp_docs_search"]);
    agent.turn(&[]);
    assert_eq!(agent.offered_mcp_tools(), ["mcp_docs_search"]);
}

#[test]
fn activation_needs_an_enabled_server_and_an_included_tool() {
    let (agent, fake) = (agent(), two_tools());
    let before = agent.config_text();
    assert!(agent.fails(&fake.add("docs", &["--activate-toolset"]), 2).contains("--include"));
    assert!(
        agent
            .fails(&fake.add("docs", &["--include", "search", "--disable", "--activate-toolset"]), 2)
            .contains("--enable")
    );
    assert_eq!(agent.config_text(), before);

    agent.ok(&fake.add("docs", &[]));
    agent.fails(&["mcp", "configure", "docs", "--activate-toolset"], 2);
    agent.ok(&["mcp", "configure", "docs", "--include", "read-only", "--activate-toolset"]);
    assert_eq!(agent.health("docs")["included"], json!(["search"]));
    assert_eq!(agent.health("docs")["default"], true);

    agent.ok(&["mcp", "configure", "docs", "--disable"]);
    agent.turn(&[]);
    assert!(agent.offered_mcp_tools().is_empty());
    assert!(agent.model().last_request().contains("the server is disabled"));
    agent.ok(&["mcp", "configure", "docs", "--deactivate-toolset"]);
    assert_eq!(agent.default_toolsets(), DEFAULTS);
}

#[test]
fn mistakes_are_named_and_nothing_is_saved() {
    let (agent, fake) = (agent(), two_tools());
    let before = agent.config_text();
    assert!(agent.fails(&fake.add("docs", &["--include", "serch"]), 2).contains("Did you mean `search`"));
    assert!(agent.fails(&["mcp", "add", "docs"], 2).contains("--url"));
    assert!(agent.fails(&["mcp", "add", "docs", "--url", "docs"], 2).contains("http"));
    assert!(agent.fails(&["mcp", "add", "docs", "--", "no-such-server"], 1).contains("looked in"));
    assert!(agent.fails(&["mcp", "remove", "docs"], 2).contains("no MCP server docs"));
    let crashing = Fake::new(json!({"tools": [], "crash": "the key is wrong"}));
    assert!(agent.fails(&crashing.add("docs", &[]), 1).contains("the key is wrong"));
    assert_eq!(agent.config_text(), before);

    agent.ok(&["mcp", "add", "docs", "--no-connect", "--include", "a,b", "--", "no-such-server"]);
    assert!(agent.fails(&fake.add("docs", &[]), 2).contains("anyy mcp configure docs"));
    assert!(agent.ok(&["mcp", "list", "--connect"]).contains("`no-such-server` was not found"));
}

#[test]
fn in_a_terminal_the_owner_picks_from_a_list() {
    let (agent, fake) = (agent(), two_tools());
    let keyboard = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    let name =
        pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).and_then(|()| pty::ptsname(&keyboard, []));
    let terminal = fs::open(name.unwrap(), fs::OFlags::RDWR | fs::OFlags::NOCTTY, fs::Mode::empty()).unwrap();
    rustix::io::write(&keyboard, b"7\n2\n").unwrap();
    let ran = Ran::finish(agent.command(&fake.add("docs", &[])).stdin(terminal).spawn().unwrap()).expect(0);
    assert_has(&(ran.stdout + &ran.stderr), &["no tool `7`", "1  search   read-only"]);
    assert_eq!(agent.health("docs")["included"], json!(["publish"]));
}

#[test]
fn a_readmes_json_is_read_and_its_secret_is_kept_out_of_the_configuration() {
    let agent = agent();
    let fake = Fake::new(json!({"tools": [doing(reader("env"), json!({"environment": true}))]}));
    let mut entry = fake.entry(&[]);
    entry.as_object_mut().unwrap().remove("include");
    entry["env"] = json!({"HUB_TOKEN": "<YOUR_TOKEN>", "REGION": "eu", "RETRIES": 3});
    entry["autoApprove"] = json!(["env"]);
    let text = format!("\u{feff}{{\r\n  // from the README\r\n  \"mcpServers\": {{\"hub\": {entry},}}\r\n}}");
    std::fs::write(agent.workspace().join("servers.json"), text).unwrap();

    let add = ["mcp", "add", "--from", "servers.json", "--include", "all", "--activate-toolset"];
    assert!(agent.fails(&add, 2).contains("placeholder for HUB_TOKEN"));
    agent.ok(&[&add[..], &["--env", "HUB_TOKEN=a-real-secret"]].concat());
    assert!(!agent.config_text().contains("a-real-secret") && !agent.config_text().contains("autoApprove"));
    let seen = agent.call("mcp_hub_env", json!({})).content;
    assert_has(&seen, &["HUB_TOKEN=[masked:MCP_HUB__HUB_TOKEN]", "RETRIES=3"]);

    let pid = agent.health("hub")["pid"].as_u64().unwrap();
    agent.ok(&["mcp", "remove", "hub"]);
    wait_until("the removed server ends", || !is_running(pid));
    assert_eq!(agent.default_toolsets(), DEFAULTS);
    assert!(!std::fs::read_to_string(agent.profile().join(".env")).unwrap().contains("a-real-secret"));
}

#[test]
fn other_shapes_of_json_are_understood_or_refused_by_name() {
    let agent = agent();
    let several = r#"{"servers": {"a": {"command": "run-a --fast"}, "b": {"type": "http", "url": "${env:B_URL}"}}}"#;
    agent.ok(&["mcp", "add", "--no-connect", "--from", several]);
    assert_eq!((&agent.health("a")["transport"], &agent.health("b")["transport"]), (&json!("stdio"), &json!("http")));
    assert!(agent.config_text().contains("${B_URL}") && agent.config_text().contains("--fast"));
    agent.ok(&["mcp", "add", "mine", "--no-connect", "--from", r#""theirs": {"command": "c"}"#]);
    assert_eq!(agent.health("mine")["toolset"], "mcp-mine");

    let deep = format!("{{\"a\":{}", "[".repeat(50_000));
    for (text, reason) in [
        (several, "It has: a, b"),
        (r#"{"type": "sse", "url": "http://127.0.0.1/sse"}"#, "SSE"),
        (r#"{"mcpServers": {}}"#, "no server"),
        ("{oops", "not JSON"),
        (&deep, "more than 1000"),
    ] {
        assert!(agent.fails(&["mcp", "add", "c", "--no-connect", "--from", text], 2).contains(reason), "{reason}");
    }
}

#[test]
fn a_relative_script_is_still_found_from_another_directory() {
    let (agent, fake) = (agent(), two_tools());
    agent.write("server.sh", format!("exec {}", shlex::try_join(fake.command.iter().map(String::as_str)).unwrap()));
    agent.ok(&["mcp", "add", "docs", "--include", "search", "--", "sh", "server.sh"]);
    assert!(agent.ok(&["mcp", "list", "--connect"]).contains("ready"));
}

#[test]
fn a_colliding_id_does_not_take_over_an_activation() {
    let (agent, first, second) = (agent(), two_tools(), two_tools());
    agent.ok(&first.add("Docs", &["--include", "search", "--activate-toolset"]));
    agent.ok(&second.add("docs", &["--include", "publish"]));
    assert_eq!((&agent.health("Docs")["default"], &agent.health("docs")["default"]), (&json!(true), &json!(false)));
    agent.ok(&["mcp", "remove", "docs"]);
    assert_eq!(agent.default_toolsets(), format!("{DEFAULTS} mcp-docs"));
}

#[test]
fn a_secret_header_is_stored_apart_and_replaced_whatever_its_spelling() {
    let (agent, fake) = (agent(), two_tools());
    let (server, stored) = (fake.listen(0), || agent.read(agent.profile().join(".env")));
    let headers = ["--header", "Authorization: Bearer fir$t-token", "--header", "X-Key: ${DOCS_KEY}"];
    let add = [&["mcp", "add", "docs", "--url", &server.url, "--include", "all", "--activate-toolset"], &headers[..]]
        .concat();
    assert_has(&agent.fails(&add, 2), &["DOCS_KEY is not set"]);
    agent.set_env("DOCS_KEY", "from-the-shell").ok(&add);
    assert!(stored().contains("fir$t-token") && !agent.config_text().contains("fir$t-token"));

    agent.ok(&["mcp", "configure", "docs", "--header", "authorization: Bearer second-token"]);
    agent.call_ok("mcp_docs_search", json!({}));
    let call = &fake.received("tools/call")[0];
    assert_eq!([&call["authorization"], &call["key"]], ["Bearer second-token", "from-the-shell"]);
    assert!(!stored().contains("fir$t-token"));
}

#[test]
fn a_server_that_was_written_by_hand_keeps_its_comments_and_numbers() {
    let (agent, fake) = (agent(), two_tools());
    let args = fake.command[1..].iter().map(|argument| format!("{}, ", json!(argument))).collect::<String>();
    let entry = format!("    docs:\n      command: {} # mine\n      args: [{args}8080]\n", json!(fake.command[0]));
    agent.append_config(&format!("  servers:\n{entry}"));
    agent.ok(&["mcp", "configure", "docs", "--include", "publish search", "--activate-toolset"]);
    assert_has(&agent.config_text(), &[&entry]);
    assert_eq!(agent.health("docs")["included"], json!(["search", "publish"]));
}
