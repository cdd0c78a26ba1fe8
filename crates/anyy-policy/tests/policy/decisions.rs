//! Who decides, and what rules and grants change about that.

use anyy_policy::{
    Access, AllowedBy, ApprovalPolicy, Descriptor, ExecutionPolicy, Facts, Governance, Grant, Offer, Risk, Source,
    Verdict, decide, preauthorised, screen, suggest,
};
use serde_json::json;

use crate::{bash, facts, outcome, rules, run, tool, touching};

fn write_file() -> Descriptor {
    tool("write_file", Governance::CHANGE_PLAN)
}

fn grant(tool: &Descriptor, facts: &Facts) -> [Grant; 1] {
    // Through JSON, as the store keeps it.
    [serde_json::from_value(json!(suggest(tool, facts).unwrap())).unwrap()]
}

#[test]
fn every_descriptor_has_its_decider_and_deny_and_ask_bind_it() {
    let [allow, ask, deny] = ["allow", "ask", "deny"].map(|decision| json!({"tool": "t*", "decision": decision}));
    for &risk in Risk::ALL {
        for &approval_policy in ApprovalPolicy::ALL {
            for &execution_policy in ExecutionPolicy::ALL {
                let tool = tool("t", Governance { risk, approval_policy, execution_policy, ..Governance::READ });
                let expected = match (risk.as_str(), approval_policy.as_str(), execution_policy.as_str()) {
                    ("force-required", ..) | (_, "always", _) | (.., "force_change_plan") => ["person", "person"],
                    (_, "hook", _) | (.., "confirm") => ["hook", "allow"],
                    _ => ["allow", "allow"],
                };
                let harmless = Facts { harmless: true, ..facts() };
                assert_eq!(outcome(&tool, &facts(), &[], &[]), expected[0], "{tool:?}");
                assert_eq!(outcome(&tool, &facts(), &rules(json!([allow])), &[]), expected[1]);
                assert_eq!(outcome(&tool, &facts(), &[], &grant(&tool, &facts())), expected[1]);
                assert_eq!(outcome(&tool, &harmless, &[], &[]), expected[1]);
                assert_eq!(outcome(&tool, &harmless, &rules(json!([allow, ask])), &[]), "person");
                assert_eq!(outcome(&tool, &harmless, &rules(json!([allow, ask, deny])), &[]), "deny");
            }
        }
    }
}

#[test]
fn a_calls_own_contents_can_need_a_person() {
    let everything = rules(json!([{"tool": "*", "decision": "allow"}]));
    for tool in [write_file(), tool("read_file", Governance::READ)] {
        for facts in [
            Facts { needs_person: Some("it runs later".into()), ..facts() },
            Facts { raised_risk: Some(Risk::ConfigHigh), ..facts() },
            Facts { raised_risk: Some(Risk::CredentialHigh), ..facts() },
        ] {
            let verdict = decide(&tool, &facts, &everything, &[]);
            assert!(matches!(verdict, Verdict::Ask { hook_may_answer: false, offer: Offer::Once, .. }), "{verdict:?}");
        }
    }
}

#[test]
fn path_rules_allow_all_paths_or_deny_any() {
    let rules = rules(json!([
        {"tool": "write_file", "path": "notes/**", "decision": "allow"},
        {"tool": "write_file", "path": "*.md", "decision": "allow"},
        {"path": "~/Documents/", "decision": "allow"},
        {"path": "notes/private", "decision": "deny", "reason": "diary"},
        {"path": "*.pem", "decision": "deny"},
        {"path": "/srv/**", "decision": "ask"},
    ]));
    let cases: &[(&[&str], &str)] = &[
        (&["notes/a/b.txt", "README.md", "/home/u/Documents/x"], "allow"),
        (&["notes/a", "src/a"], "hook"),
        (&["notes/../src/a"], "hook"),
        (&["notes-old/a"], "hook"),
        (&["docs/a.md"], "hook"),
        (&["/home/u/other/notes/a"], "hook"),
        (&[], "hook"),
        (&["notes/a", "notes/Private/b"], "deny"),
        (&["notes/deep/key.pem"], "deny"),
        (&["/opt/key.pem"], "deny"),
        (&["/srv"], "person"),
    ];
    for (paths, expected) in cases {
        assert_eq!(outcome(&write_file(), &touching(paths), &rules, &[]), *expected, "{paths:?}");
    }
    let reason = "the rule {path: notes/private} denies it: diary".to_owned();
    assert_eq!(
        screen(&tool("read_file", Governance::READ), &touching(&["notes/private"]), &rules),
        Some(Verdict::Deny { reason })
    );
}

#[test]
fn a_path_rule_allows_a_rehearsed_command_but_not_a_forecast() {
    let rules = rules(json!([{"path": "notes/**", "decision": "allow"}]));
    let forecast = Facts { paths: touching(&["notes/a"]).paths, ..run("make") };
    assert_eq!(outcome(&bash(), &forecast, &rules, &[]), "hook");
    assert_eq!(outcome(&bash(), &Facts { rehearsed: true, ..forecast }, &rules, &[]), "allow");
}

#[test]
fn a_line_gets_the_least_access_of_its_commands() {
    let mut list = vec![
        json!({"command": "make *", "decision": "allow"}),
        json!({"command": "git pull *", "access": "network", "decision": "allow"}),
        json!({"command": "brew *", "access": "full", "decision": "allow"}),
    ];
    let given = |line: &str, list: &[_]| {
        preauthorised(&bash(), &Facts { access: Access::Read, ..run(line) }, &rules(json!(list)), &[])
    };
    assert_eq!(given("make", &list), Some(Access::Workspace));
    assert_eq!(given("git pull && brew update", &list), Some(Access::Network));
    assert_eq!(given("git pull && make", &list), Some(Access::Workspace));
    assert_eq!(given("brew update", &list), Some(Access::Full));
    assert_eq!(given("ls", &list), None);
    assert_eq!(outcome(&bash(), &Facts { access: Access::Network, ..run("make") }, &rules(json!(list)), &[]), "hook");

    list.push(json!({"access": "full", "decision": "deny"}));
    assert_eq!(given("brew update", &list), Some(Access::Network));
    assert_eq!(
        outcome(&bash(), &Facts { access: Access::Full, ..run("brew update") }, &rules(json!(list)), &[]),
        "deny"
    );
}

#[test]
fn one_workspace_grant_covers_edits_builds_and_tests() {
    let grants = grant(&write_file(), &touching(&["src/a.rs"]));
    assert_eq!(grants[0].to_string(), "changes inside /home/u/project, by file tools and confined commands");
    assert_eq!(grants[0].scope, grant(&bash(), &run("make"))[0].scope);
    let allowed = Verdict::Allow { by: AllowedBy::Grant, access: Access::Workspace };
    assert_eq!(decide(&bash(), &run("for f in $(ls); do rm $f; done"), &[], &grants), allowed);
    assert_eq!(outcome(&tool("patch", Governance::CHANGE_PLAN), &touching(&["b"]), &[], &grants), "allow");

    let impostor = Descriptor { source: Source::Mcp("x".into()), ..write_file() };
    for (tool, facts) in [
        (write_file(), touching(&["a", "../b"])),
        (write_file(), touching(&["/home/u/project2/a"])),
        (impostor, touching(&["a"])),
        (tool("skill_manage", Governance::CHANGE_PLAN), touching(&["a"])),
        (bash(), Facts { access: Access::Network, ..run("make") }),
        (bash(), Facts { confined: false, ..run("make") }),
        (bash(), Facts { workspace: "/home/u/other".into(), ..run("make") }),
        (bash(), Facts { grants_suspended: true, ..run("make") }),
    ] {
        assert_eq!(outcome(&tool, &facts, &[], &grants), "hook", "{} {facts:?}", tool.name);
    }
}

#[test]
fn a_grant_outside_the_workspace_never_takes_in_the_whole_home() {
    assert_eq!(grant(&write_file(), &touching(&["/home/u/notes/a"]))[0].to_string(), "write_file in /home/u/notes");
    let grants = grant(&write_file(), &touching(&["/home/u/todo.txt"]));
    assert_eq!(outcome(&write_file(), &touching(&["/home/u/todo.txt"]), &[], &grants), "allow");
    assert_eq!(outcome(&write_file(), &touching(&["/home/u/other.txt"]), &[], &grants), "hook");
}

#[test]
fn a_keyed_grant_holds_for_that_key_and_source_only() {
    let search = Descriptor { source: Source::Mcp("docs".into()), ..tool("mcp_docs_search", Governance::CONFIRM) };
    let keyed = |key: &str| Facts { grant_key: Some(key.into()), ..facts() };
    let grants = grant(&search, &keyed("search#1"));
    assert_eq!(outcome(&search, &keyed("search#1"), &[], &grants), "allow");
    assert_eq!(outcome(&search, &keyed("search#2"), &[], &grants), "hook");
    assert_eq!(
        outcome(&Descriptor { source: Source::Mcp("Docs".into()), ..search }, &keyed("search#1"), &[], &grants),
        "hook"
    );
}

#[test]
fn a_session_key_stands_in_for_a_person_but_a_rule_does_not() {
    let desktop = tool("computer_use", Governance::ALWAYS_CONFIRM);
    let capture = Facts { grant_key: Some("screen capture".into()), session_key: true, ..facts() };
    let verdict = decide(&desktop, &capture, &rules(json!([{"tool": "*", "decision": "allow"}])), &[]);
    assert!(matches!(verdict, Verdict::Ask { hook_may_answer: false, offer: Offer::Session, .. }));
    let grants = grant(&desktop, &capture);
    assert_eq!(outcome(&desktop, &capture, &[], &grants), "allow");
    assert_eq!(outcome(&desktop, &facts(), &[], &grants), "person");
    assert_eq!(outcome(&Descriptor { risk: Risk::ForceRequired, ..desktop }, &capture, &[], &grants), "person");
}

#[test]
fn an_unvouched_host_needs_a_person_or_a_rule_or_grant_that_names_it() {
    let fetch = tool("web_fetch", Governance::READ);
    let composed = |host: &str| Facts { unvouched_hosts: vec![host.into()], harmless: true, ..facts() };
    let rules = rules(json!([{"tool": "*", "decision": "allow"}, {"host": "*.docs.test", "decision": "allow"}]));
    assert_eq!(outcome(&fetch, &composed("a.test"), &rules, &[]), "person");
    assert_eq!(outcome(&fetch, &composed("API.docs.test:8443"), &rules, &[]), "allow");
    assert_eq!(outcome(&fetch, &composed("api.docs.test.a.test"), &rules, &[]), "person");
    let grants = grant(&fetch, &composed("a.test"));
    assert_eq!(outcome(&tool("web_extract", Governance::READ), &composed("a.test"), &[], &grants), "allow");
    assert_eq!(outcome(&fetch, &composed("b.a.test"), &[], &grants), "person");
}
