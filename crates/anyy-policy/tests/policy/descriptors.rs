//! Descriptors, their overrides and MCP names.

use anyy_policy::{Decider, Descriptor, Governance, Override, Risk, Source, mcp};
use serde_json::{Value, json};

use crate::{bash, tool};

fn overriding(mut fields: Value) -> Override {
    let entry = fields.as_object_mut().unwrap();
    entry.entry("source").or_insert("builtin".into());
    entry.entry("name").or_insert("bash".into());
    serde_json::from_value(fields).unwrap()
}

#[test]
fn a_descriptor_serialises_with_its_public_field_names() {
    let tool = Descriptor { source: Source::Mcp("GitHub.Prod".into()), ..bash() };
    let expected = json!({
        "name": "bash", "source": "mcp:GitHub.Prod", "description": "Does a thing.", "input_schema": {"type": "object"},
        "enabled": true, "toolset": "set", "risk": "runtime-high", "approval_policy": "hook", "execution_policy": "change_plan",
        "output_budget": {"visible_chars": 20000, "stored_chars": 200000}, "timeout_ms": 60000, "audit_category": "set",
    });
    assert_eq!(json!(tool), expected);
    assert_eq!(serde_json::from_value::<Descriptor>(expected).unwrap(), tool);
}

#[test]
fn a_budget_that_is_set_holds_and_stored_never_falls_below_visible() {
    for (set, expected) in [
        ((8_000, 9_000), (8_000, 9_000)),
        ((0, 0), (20_000, 200_000)),
        ((500_000, 0), (500_000, 500_000)),
        ((0, 100), (100, 100)),
    ] {
        let entry =
            overriding(json!({"timeout_ms": 0, "output_budget": {"visible_chars": set.0, "stored_chars": set.1}}));
        entry.validate().unwrap();
        let tool = bash().with_overrides(&[entry]);
        assert_eq!((tool.output_budget.visible_chars, tool.output_budget.stored_chars), expected);
        assert_eq!(tool.timeout_ms, 60_000);
    }
}

#[test]
fn an_override_binds_by_source_and_name_and_cannot_loosen_force_required() {
    let loosen = json!({"risk": "read", "approval_policy": "none", "execution_policy": "direct"});
    let loosen = [overriding(loosen)];
    assert_eq!(bash().with_overrides(&loosen).decider(), Decider::Nobody);
    for untouched in [
        Descriptor { source: Source::Mcp("x".into()), ..bash() },
        tool("patch", Governance::CHANGE_PLAN),
        Descriptor { risk: Risk::ForceRequired, ..bash() },
    ] {
        assert_eq!(untouched.clone().with_overrides(&loosen), untouched);
    }
    assert!(!bash().with_overrides(&[overriding(json!({"enabled": false}))]).enabled);
}

#[test]
fn an_unknown_builtin_is_an_error_and_an_unmatched_mcp_tool_a_warning() {
    let overrides = [overriding(json!({"source": "mcp:docs", "name": "search"})), overriding(json!({"name": "bsah"}))];
    let error = Override::check_builtin_names(&overrides, &["patch", "bash"]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "tool_governance.overrides[1].name: there is no built-in tool `bsah`. Did you mean `bash`?"
    );
    let search = Descriptor { source: Source::Mcp("docs".into()), ..tool("mcp_docs_search", Governance::CONFIRM) };
    let warnings = Override::unmatched_mcp(&overrides, [&search]);
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].fix.contains("mcp_docs_search"));
}

#[test]
fn mcp_names_are_sanitised_and_only_a_clash_adds_a_hash() {
    assert_eq!(mcp::toolset_name("GitHub.Prod", ["GitHub.Prod", "docs"]), "mcp-github_prod");
    assert_eq!(mcp::toolset_name("a_b", ["a.b", "a_b"]), "mcp-a_b");
    assert!(mcp::toolset_name("a.b", ["a.b", "a_b"]).starts_with("mcp-a_b_"));
    let names = mcp::tool_names(&[("Docs", "Get Info"), ("d", "a_b"), ("d", "a/b")]);
    assert_eq!(names[..2], ["mcp_docs_get_info", "mcp_d_a_b"]);
    assert_eq!(names[2].len(), "mcp_d_a_b_".len() + 8);
}

#[test]
fn mcp_tool_names_are_legal_distinct_and_independent_of_order() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let long = "x".repeat(40);
        let mut word = || {
            (0..random.usize(1..4))
                .map(|_| random.choice(["a", "A", "_", "/", "界", &long]).unwrap())
                .collect::<String>()
        };
        let owned: std::collections::BTreeSet<_> = (0..30).map(|_| (word(), word())).collect();
        let mut tools: Vec<_> = owned.iter().map(|(server, tool)| (server.as_str(), tool.as_str())).collect();
        let mut names = mcp::tool_names(&tools);
        assert!(names.iter().all(|name| name.len() <= 64 && *name == mcp::sanitise(name)));
        assert_eq!(names.iter().collect::<std::collections::BTreeSet<_>>().len(), tools.len());
        tools.reverse();
        names.reverse();
        assert_eq!(mcp::tool_names(&tools), names);
    }
}
