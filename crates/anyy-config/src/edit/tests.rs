use super::*;

type Change = fn(&mut Document);

fn edited(text: &str, change: impl FnOnce(&mut Document)) -> String {
    rewrite_yaml(text, Path::new("c"), change).unwrap_or_else(|error| error.to_string())
}

#[test]
fn only_the_text_of_the_change_is_touched() {
    let cases: &[(&str, Change, &str)] = &[
        (
            "# c\na:\n  b: old  # why\n  k: ${KEY}\n",
            |d| d.set(&["a", "b"], "new"),
            "# c\na:\n  b: new  # why\n  k: ${KEY}\n",
        ),
        (
            "",
            |d| d.set(&["a", "x.y", "l"], json!([{"p": 1, "q": "no"}])),
            "a:\n  x.y:\n    l:\n      - p: 1\n        q: \"no\"\n",
        ),
        ("# only 注释", |d| d.set(&["a"], 1), "# only 注释\na: 1\n"),
        (
            "a:\n    b: 1 # c\n\n# next\nz: 2",
            |d| d.set(&["a", "c"], true),
            "a:\n    b: 1 # c\n    c: true\n\n# next\nz: 2",
        ),
        ("a: # c\nz: 2\n", |d| d.set(&["a", "b"], 1), "a: # c\n  b: 1\nz: 2\n"),
        ("a: # c\nz: 2\n", |d| d.set(&["a"], 1), "a: 1 # c\nz: 2\n"),
        ("a: {}  # c\n", |d| d.set(&["a", "b"], 1), "a:  # c\n  b: 1\n"),
        ("a: \"é\" # c\n", |d| d.set(&["a"], "x"), "a: \"x\" # c\n"),
        ("a: 'é' # c\n", |d| d.set(&["a"], "x"), "a: x # c\n"),
        ("a: {b: 1} # c\n", |d| d.set(&["a", "c"], "${X}"), "a: {b: 1, c: \"${X}\"} # c\n"),
        ("a: [x, \"y\"] # c\n", |d| d.list(&["a"]).push("z".into()), "a: [x, \"y\", z] # c\n"),
        ("a: [x, y, z]\n", |d| _ = d.remove(&["a", "1"]), "a: [x, z]\n"),
        ("a: [x, y]\n", |d| _ = d.remove(&["a", "1"]), "a: [x]\n"),
        ("a:\n- x # 1\n- y # 2\nz: 1\n", |d| d.list(&["a"]).push("w".into()), "a:\n- x # 1\n- y # 2\n- w\nz: 1\n"),
        ("a:\n  - x # 1\n  # - old\n  - y # 2\n", |d| _ = d.remove(&["a", "0"]), "a:\n  # - old\n  - y # 2\n"),
        ("a: # c\n  # d\n  - x\nz: 1\n", |d| _ = d.remove(&["a", "0"]), "a: [] # c\n  # d\nz: 1\n"),
        ("a: # c\n# d\n- x\nz: 1\n", |d| _ = d.remove(&["a", "0"]), "a: [] # c\n# d\nz: 1\n"),
        ("a:\n  b:\n    c: 1\n  # d\n  d: 2\n", |d| _ = d.remove(&["a", "b"]), "a:\n  # d\n  d: 2\n"),
        ("# c\na: 1\n", |d| _ = d.remove(&["a"]), "# c\n"),
        ("a: |\n  text\n\nz: 1\n", |d| d.set(&["a"], "x"), "a: x\n\nz: 1\n"),
        ("a: |\n  text\n", |d| d.set(&["z"], 1), "a: |\n  text\nz: 1\n"),
        ("---\na: 1\n...\n", |d| d.set(&["b"], 2), "---\na: 1\nb: 2\n...\n"),
        ("a: &x {b: 1}\nc:\n  <<: *x\n", |d| d.set(&["c", "b"], 2), "a: &x {b: 1}\nc:\n  <<: *x\n  b: 2\n"),
        (
            "{\n  \"a\": {\"b\": 1}\n}\n",
            |d| d.set(&["c"], json!(["x"])),
            "{\n  \"a\": {\"b\": 1},\n  \"c\": [\"x\"]\n}\n",
        ),
        ("{}", |d| d.set(&["a"], 1), "{\"a\": 1}"),
    ];
    let mut wrong = Vec::new();
    for (before, change, after) in cases {
        for newline in ["\n", "\r\n"].into_iter().filter(|newline| *newline == "\n" || before.contains('\n')) {
            let got = edited(&before.replace('\n', newline), change);
            if got != after.replace('\n', newline) {
                wrong.push(format!("{before:?} became {got:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn activating_a_toolset_keeps_the_others() {
    let names = |text: &str| Config::parse(text, "c").unwrap().default_toolsets();
    let activate = |text: &str| edited(text, |document| document.activate_toolset("mcp-docs"));
    let mut expected = ToolsetList::defaults();
    expected.add("mcp-docs");
    assert_eq!(names(&activate("")), expected);
    assert_eq!(activate("toolsets:\n  default: []\n"), "toolsets:\n  default:\n    - mcp-docs\n");
    assert_eq!(*names(&activate("toolsets: {default: 'web, file'}")), ["web", "file", "mcp-docs"]);
    let listed = "toolsets:\n  default:\n    - web # mine\n";
    assert_eq!(activate(&activate(listed)), format!("{listed}    - mcp-docs\n"));
    assert_eq!(edited(&activate(listed), |document| document.deactivate_toolset("mcp-docs")), listed);
    assert_eq!(edited("", |document| document.deactivate_toolset("browser")), "");
}

#[test]
fn setting_limits_leaves_an_overrides_policy_alone() {
    let set = |text: &str, name: &str, timeout_ms, visible_chars| {
        edited(text, |d| {
            d.set_limits(&Source::Builtin, name, timeout_ms, BudgetOverride { visible_chars, stored_chars: None })
        })
    };
    let text = "tool_governance:\n  overrides:\n    - source: builtin\n      name: bash\n      approval_policy: always # careful\n";
    let limited = set(text, "bash", Some(5), Some(9));
    assert_eq!(limited, format!("{text}      timeout_ms: 5\n      output_budget:\n        visible_chars: 9\n"));
    assert_eq!(set(&limited, "bash", Some(0), Some(0)), text);
    let added = set(text, "patch", Some(5), None);
    assert_eq!(added, format!("{text}    - source: builtin\n      name: patch\n      timeout_ms: 5\n"));
    assert_eq!(set(&added, "patch", Some(0), None), text);
}

fn any_value(random: &mut fastrand::Rng, depth: u8) -> Value {
    const TEXTS: &[&str] =
        &["a", "b", "x.y", "", "no", "1", "1e3", "~", "a: b", "# c", "- d", "${K}", "界", "a\nb", "*", " e", "\u{85}"];
    let count = random.usize(..4);
    match random.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => random.i8(..).into(),
        1 | 2 => (*random.choice(TEXTS).unwrap()).into(),
        3 => (0..count).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..count).map(|_| (*random.choice(TEXTS).unwrap(), any_value(random, depth - 1))).collect(),
    }
}

#[test]
fn any_series_of_edits_succeeds_and_keeps_the_rest_of_the_file() {
    const KEPT: &str = "# top\nkept:  ${KEY}   # why\n\n";
    const STARTS: &[&str] =
        &["", "a:\n- x # c\n- {a: 1, b: [2]}\nb:\n    a:\n    b: >\n      t\n", "a: [1,\n  2]\nb: {a: , b: 'q'}"];
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = format!("{KEPT}{}", random.choice(STARTS).unwrap());
        for _ in 0..6 {
            let below =
                (0..random.usize(..3)).map(|_| random.choice(["a", "b", "0", "1"]).unwrap()).collect::<Vec<_>>();
            let path = [vec![random.choice(["a", "b"]).unwrap()], below].concat();
            let (action, value) = (random.u8(..4), any_value(&mut random, 2));
            let changed = edited(&text, |document| match action {
                0 => _ = document.remove(&path),
                1 => document.list(&path).insert(0, value.clone()),
                _ => document.set(&path, value.clone()),
            });
            assert!(changed.starts_with(KEPT.trim_end()), "{action} {path:?} {value} on {text:?}: {changed}");
            text = changed;
        }
    }
}
