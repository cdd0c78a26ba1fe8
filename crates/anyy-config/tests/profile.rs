//! A profile on disk, as a user would write and change it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use anyy_config::{Config, Live, Profile, Secrets, edit};
use anyy_policy::PathClass;

fn scratch() -> (tempfile::TempDir, Profile) {
    let home = tempfile::tempdir().unwrap();
    let real = home.path().canonicalize().unwrap();
    let profile = Profile::new(real.join(".anyy"), None, Some(real)).unwrap();
    profile.create().unwrap();
    (home, profile)
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// The text in each way that an editor saves it.
fn savings(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let [little, big] =
        [u16::to_le_bytes, u16::to_be_bytes].map(|order| marked.encode_utf16().flat_map(order).collect());
    vec![text.into(), crlf.into(), marked.into(), little, big]
}

#[test]
fn a_file_with_no_settings_gives_the_defaults() {
    assert_eq!(Config::load(&scratch().1).unwrap().limits.steps_per_turn, 200);
    let empty_blocks = "model:\nlimits:\ntoolsets:\n  default:\ntool_governance:\n  rules:\n  overrides:\n  hook:\n";
    for text in ["", "\n\n", "# nothing\n", "---\n", "{}", "null", "\u{feff}", "---\n{}\n---\n", empty_blocks] {
        let config = Config::parse(text, "c").unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((config.limits.steps_per_turn, config.toolsets.default), (200, None), "{text:?}");
    }
}

#[test]
fn every_way_of_saving_reads_and_edits_alike() {
    let (_home, profile) = scratch();
    let text = "# 配置\nlimits:\n  steps_per_turn: 7 # few\ntoolsets:\n  default: web, file\n";
    for (before, after) in savings(text).into_iter().zip(savings(&text.replace('7', "9"))) {
        fs::write(profile.config_path(), before).unwrap();
        let config = Config::load(&profile).unwrap();
        assert_eq!((config.limits.steps_per_turn, config.default_toolsets().to_string()), (7, "web, file".into()));
        edit::set(&profile, &["limits", "steps_per_turn"], 9).unwrap();
        assert_eq!(fs::read(profile.config_path()).unwrap(), after);
    }
    let json = "{\n\t\"limits\": {\"steps_per_turn\":7},\n\t\"timezone\": null\n}";
    assert_eq!(Config::parse(json, "c").unwrap().limits.steps_per_turn, 7);
}

#[test]
fn an_error_names_the_line_the_key_and_the_fix() {
    let overriding = |fields: &str| {
        format!("tool_governance:\n  overrides:\n    - source: builtin\n      name: bash\n      {fields}\n")
    };
    let rule =
        |fields: &str| format!("tool_governance:\n  rules:\n    - {{tool: a, decision: ask}}\n    - {{{fields}}}\n");
    let cases = [
        ("\ntoolset:\n  default: []".into(), "c:2: toolset: unknown key. Did you mean `toolsets`?"),
        (
            "limits:\n  step_per_turn: 1".into(),
            "c:2: limits.step_per_turn: unknown key. Did you mean `steps_per_turn`?",
        ),
        (
            "limits:\n  steps_per_turn: hunter2".into(),
            "c:2: limits.steps_per_turn: expected a whole number that is not negative.",
        ),
        (
            "limits:\n  steps_per_turn: -1".into(),
            "c:2: limits.steps_per_turn: expected a whole number that is not negative.",
        ),
        ("limits: {steps_per_turn: 0}".into(), "c:1: limits.steps_per_turn: a limit of 0"),
        ("limits: hunter2".into(), "c:1: limits: expected a block of keys."),
        ("gateway:\n  openai_api: hunter2".into(), "c:2: gateway.openai_api: expected true or false."),
        ("gateway:\n  allowed_hosts: hunter2".into(), "c:2: gateway.allowed_hosts: expected a list."),
        ("gateway:\n  listen: [hunter2]".into(), "c:2: gateway.listen: expected a single value."),
        ("gateway:\n  listen: 8080".into(), "c:2: gateway.listen: this is not a host and port."),
        ("toolsets:\n  default: {hunter2: 1}".into(), "c:2: toolsets.default: expected a list of toolset names."),
        ("toolsets: [web]".into(), "c:1: toolsets: expected a block of keys."),
        ("timezone: Mars/Base".into(), "c:1: timezone: `Mars/Base` is not a time zone."),
        ("limits: {}\nlimits: {}".into(), "c:2: limits: duplicate key."),
        ("limits:\n\tsteps_per_turn: 1".into(), "Indent with spaces"),
        ("timezone: hunter2: x".into(), "c:1: not valid YAML after the key `timezone`"),
        ("timezone: 'hunter2\n".into(), "not valid YAML after the key `timezone`"),
        ("timezone:hunter2".into(), "c:1: expected a block of keys."),
        ("limits: {}\n---\ntimezone: UTC".into(), "c:3: a second document"),
        (format!("a: {}", "[".repeat(100_000)), "c:1: "),
        ("#".repeat(2_000_000), "c: the file is larger than 1 MiB."),
        (overriding("toolset: web"), "c:5: tool_governance.overrides[0].toolset: unknown key."),
        (
            overriding("risk: read_only"),
            "c:5: tool_governance.overrides[0].risk: `read_only` is not one of read, runtime-low",
        ),
        (overriding("execution_policy: change-plan"), "Did you mean `change_plan`?"),
        (overriding("timeout_ms: -1"), "c:5: tool_governance.overrides[0].timeout_ms: -1 is negative."),
        (
            overriding("output_budget: {visible_chars: -1}"),
            "c:5: tool_governance.overrides[0].output_budget.visible_chars: -1 is",
        ),
        (overriding("output_budget: {stored_chars: 1000001}"), "stored_chars: 1000001 is larger than 1000000."),
        (
            overriding("output_budget:\n        visible_chars: 9\n        stored_chars: 8"),
            "c:7: tool_governance.overrides[0].output_budget.stored_chars",
        ),
        (
            overriding("\n    - {source: builtin, name: bash}"),
            "c:6: tool_governance.overrides[1].name: duplicate override",
        ),
        (
            overriding("\n    - {source: 'mcp:', name: a}"),
            "c:6: tool_governance.overrides[1].source: `mcp:` is not a tool source. Write",
        ),
        (overriding("\n    - {source: builtin}"), "c:6: tool_governance.overrides[1]: `name` is missing."),
        (rule("decision: allow"), "c:4: tool_governance.rules[1]: the rule does not say what it is about."),
        (
            rule("command: 'a | b', decision: deny"),
            "c:4: tool_governance.rules[1].command: a pattern matches one command",
        ),
        (rule("path: '[a', decision: deny"), "c:4: tool_governance.rules[1].path: "),
        (
            rule("host: 'https://a.test', decision: deny"),
            "c:4: tool_governance.rules[1].host: this is not a host name.",
        ),
        (
            "tool_governance:\n  hook: {command: []}".into(),
            "c:2: tool_governance.hook.command: the hook names no program.",
        ),
    ];
    let shown = cases
        .iter()
        .map(|(text, expected)| (Config::parse(text, "c").map(drop).map_err(|error| error.to_string()), expected));
    let wrong: Vec<_> = shown
        .filter(|(got, expected)| !got.as_ref().is_err_and(|got| got.contains(**expected) && !got.contains("hunter2")))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_damaged_file_never_panics_the_loader_or_the_editor() {
    let text = "# é\nlimits: &l {steps_per_turn: 7}\ntoolsets:\n  default:\n    - web\n    - \"界\"\nworkspace: |\n  a\ntimezone:\n";
    for seed in 0..1_500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut chars: Vec<char> = text.chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..chars.len());
            chars[at] = random.choice("\n\r\t :-#[]{},'\"*&!|>?é".chars().collect::<Vec<_>>()).unwrap();
        }
        let text = String::from_iter(chars);
        if let Err(error) = Config::parse(&text, "c") {
            assert!(error.line.is_some() && !error.problem.fix.is_empty(), "{text:?}: {error}");
        }
        if let Ok(changed) = edit::rewrite(&text, "c", |document| document.activate_toolset("x")) {
            assert!(Config::parse(&changed, "c").unwrap().default_toolsets().contains("x"), "{text:?}");
        }
    }
}

#[test]
fn a_bad_edit_leaves_the_last_good_configuration_in_force() {
    let (_home, profile) = scratch();
    let live = Live::open(profile.clone(), |config| config.check_tool_names(&["bash"])).unwrap();
    let after = |text: &str| {
        fs::write(profile.config_path(), text).unwrap();
        let snapshot = live.reload();
        (snapshot.config.limits.steps_per_turn, snapshot.error.and_then(|error| error.line))
    };
    assert_eq!(after("limits: {steps_per_turn: 1}"), (1, None));
    assert_eq!(after("limits: {steps_per_turn: 2}"), (2, None));
    assert!(Arc::ptr_eq(&live.reload().config, &live.reload().config));
    assert_eq!(after("\nlimit: {}"), (2, Some(2)));
    assert_eq!(after("tool_governance:\n  overrides:\n    - source: builtin\n      name: bsah"), (2, Some(4)));
    let ruling = |tool: &str| format!("tool_governance:\n  rules: [{{tool: '{tool}', decision: deny}}]");
    assert_eq!(after(&ruling("terminal")), (2, Some(2)));
    assert!(["b*", "*_x", "mcp_a_b"].iter().all(|tool| live.validate(ruling(tool).as_bytes()).is_ok()));
    Secrets::set(&profile, "ANYY_TEST_KEY", "new").unwrap();
    assert_eq!(live.reload().secrets.get("ANYY_TEST_KEY"), Some("new"));
    assert!(live.current().error.is_some());
    assert_eq!(after("limits: {steps_per_turn: 3}"), (3, None));
}

#[test]
fn edits_at_the_same_time_are_all_kept_and_an_invalid_one_writes_nothing() {
    let (_home, profile) = scratch();
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            let profile = &profile;
            scope.spawn(move || edit::activate_toolset(profile, name).unwrap());
        }
    });
    assert_eq!(Config::load(&profile).unwrap().default_toolsets().len(), 16);
    let before = fs::read(profile.config_path()).unwrap();
    assert!(edit::set(&profile, &["limits", "steps_per_turn"], "many").is_err());
    assert_eq!(fs::read(profile.config_path()).unwrap(), before);
}

#[test]
fn env_files_are_read_as_people_write_them() {
    let (_home, profile) = scratch();
    let text =
        "# c\n\nA=old\nA=p$ss#1\nexport B = abcd efgh  # why\nC='x \"y\" #z'\nD=\"l1\\n\\\"l2\\\"\nl3\"\nE= # none\n";
    for bytes in savings(text) {
        fs::write(profile.env_path(), bytes).unwrap();
        let secrets = Secrets::load(&profile).unwrap().over([("A", "shadowed"), ("E", "inherited")]);
        let values = ["A", "B", "C", "D", "E"].map(|name| secrets.get(name).unwrap());
        assert_eq!(values, ["p$ss#1", "abcd efgh", "x \"y\" #z", "l1\n\"l2\"\nl3", "inherited"]);
    }
    for (text, line) in [("A=1\nhunter2\n", 2), ("\n\nA='hunter2\n", 3), ("A=\"a\" hunter2", 1)] {
        fs::write(profile.env_path(), text).unwrap();
        let error = Secrets::load(&profile).unwrap_err();
        assert!(error.line == Some(line) && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn any_secret_is_stored_privately_and_read_back_exactly() {
    let (_home, profile) = scratch();
    let text = "# mine\r\nKEY=old # why\r\nOTHER=1";
    fs::write(profile.env_path(), text).unwrap();
    for value in ["a b", "it's \"$HOME\" \\n `x`", "two\r\nlines", "#界", " ", "old"] {
        Secrets::set(&profile, "KEY", value).unwrap();
        assert_eq!(Secrets::load(&profile).unwrap().get("KEY"), Some(value));
    }
    assert_eq!(fs::read_to_string(profile.env_path()).unwrap(), text);
    Secrets::set(&profile, "NEW", "x").unwrap();
    Secrets::remove(&profile, "KEY").unwrap();
    assert_eq!(fs::read_to_string(profile.env_path()).unwrap(), "# mine\r\nOTHER=1\r\nNEW=x\r\n");
    assert_eq!((mode(&profile.env_path()), mode(profile.dir())), (0o600, 0o700));
    assert!(Secrets::set(&profile, "A=1\nB", "x").is_err());
}

#[test]
fn references_are_resolved_at_use_and_their_values_are_known_secrets() {
    let secrets = Secrets::default().over([("KEY", "k${KEY}"), ("HOME", "/"), ("OTHER", "x"), ("X_API_KEY", "y")]);
    assert_eq!(secrets.expand("é ${KEY}${NO:-d} $KEY $${KEY} ${ $").unwrap(), "é k${KEY}d $KEY ${KEY} ${ $");
    assert_eq!(secrets.expand("${NO}").unwrap_err().0, "NO");
    let config = Config::parse("tool_governance:\n  hook: {command: [a, '${HOME}/${KEY}']}", "c").unwrap();
    assert_eq!(secrets.known(&config), [("KEY", "k${KEY}"), ("X_API_KEY", "y")]);
}

#[test]
fn a_profile_name_cannot_leave_the_home() {
    assert_eq!(
        Profile::new("/h", Some("work"), None).unwrap().config_path(),
        Path::new("/h/profiles/work/config.yaml")
    );
    for name in ["", "..", "../x", "a/b", "-x", "a\nb"] {
        assert!(Profile::new("/h", Some(name), None).is_err(), "{name:?}");
    }
}

#[test]
fn protection_follows_links_and_covers_other_profiles_and_the_hook() {
    let (_home, profile) = scratch();
    let home = profile.user_home().unwrap();
    fs::create_dir_all(profile.dir().join("profiles/work")).unwrap();
    fs::write(profile.dir().join("policy.py"), "").unwrap();
    fs::write(home.join("dotfile"), "tool_governance: {hook: {command: [python3, policy.py]}}").unwrap();
    std::os::unix::fs::symlink(home.join("dotfile"), profile.config_path()).unwrap();
    let places = profile.places(&Config::load(&profile).unwrap());
    let classes =
        ["dotfile", ".anyy/profiles/work/.env", ".anyy/policy.py"].map(|path| places.classify(&home.join(path)));
    assert_eq!(classes, [PathClass::Config, PathClass::Secret, PathClass::RunsLater].map(Some));

    fs::remove_file(home.join("dotfile")).unwrap();
    assert!(Config::load(&profile).is_err(), "a broken link is not an empty file");
}

#[test]
fn the_manuals_examples_are_valid() {
    let examples: Vec<_> = include_str!("../../../docs/configuration.md").split("```yaml").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        Config::parse(example.split("```").next().unwrap(), "configuration.md").unwrap();
    }
}
