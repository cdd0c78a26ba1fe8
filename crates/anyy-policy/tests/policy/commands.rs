//! Rules and grants against shell lines.

use std::process::{Command, Stdio};

use anyy_policy::{Access, Facts, Rule, Scope, plainly_read_only, suggest};
use serde_json::json;

use crate::{bash, outcome, rules, run};

#[track_caller]
fn assert_all(rules: &[Rule], expected: &str, lines: &[&str]) {
    let wrong: Vec<_> = lines
        .iter()
        .map(|line| (line, outcome(&bash(), &run(line), rules, &[])))
        .filter(|(_, got)| *got != expected)
        .collect();
    assert!(wrong.is_empty(), "expected {expected}: {wrong:#?}");
}

#[test]
fn an_allow_rule_must_match_every_command() {
    let rules = rules(json!([
        {"command": "cargo test *", "decision": "allow"},
        {"command": "tail *", "decision": "allow"},
        {"command": "git commit -m *", "decision": "allow"},
        {"command": "cat *", "decision": "allow"},
        {"command": "make", "decision": "allow"},
    ]));
    assert_all(
        &rules,
        "allow",
        &[
            "cargo test",
            "cargo  test   --all",
            "'cargo' \"test\" a\\ b",
            "cargo test 2>&1 | tail -5",
            "cargo test >log 2>&1",
            "cargo test && make; make",
            "RUST_LOG=debug cargo test",
            "cargo test \\\n  --all",
            "cargo test # rm -rf x",
            "cargo test $NAME \"${NAME}\" *.rs",
            "for f in a b; do cargo test $f; done",
            "(make) || { make; }",
            "git commit -m 'a; rm x $(rm y)'",
            "git commit -m \"say \\`hi\\` 世界\"",
            "cat <<'EOF'\n$(rm x) `rm y`\nEOF",
            "git commit -m \"$(cat <<'EOF'\nSubject\n\nBody.\nEOF\n)\"",
            "cat > f <<EOF\nhi $USER\nEOF\n",
            "make\nmake\n",
        ],
    );
    assert_all(
        &rules,
        "hook",
        &[
            "",
            "# nothing",
            "cargo testx",
            "cargo build",
            "'cargo test'",
            "make install",
            "make >log install",
            "./cargo test",
            "cargo test; rm x",
            "cargo test && rm x",
            "cargo test | sh",
            "cargo test & rm x",
            "cargo test\nrm x",
            "cargo test $(rm x)",
            "cargo test `rm x`",
            "cargo test \"a $(rm x)\"",
            "cargo test <(rm x)",
            "cargo test >$(rm x)",
            "cargo test ${X:-$(rm x)}",
            "cargo test $((x))",
            "cargo test$X",
            "cargo $X",
            "$X test",
            "PATH=. cargo test",
            "LD_PRELOAD=x.so make",
            "PATH=.; make",
            "export PATH=.; make",
            "for PATH in .; do make; done",
            "make() { rm x; }; make",
            "cat <<EOF\n`rm x`\nEOF",
            "cat <<EOF\n  $(rm x)\nEOF",
            "cat <<EOF | sh\nrm x\nEOF",
            "cat <<< $(rm x)",
            "cargo test 'open",
            "cargo test\\\nx",
            "cargo test \\ #$(rm x)",
            "sudo make",
            "cd x && make",
        ],
    );
}

#[test]
fn a_deny_rule_matches_any_part() {
    let rules = rules(json!([
        {"tool": "bash", "access": "full", "decision": "allow"},
        {"command": "rm *", "decision": "deny"},
        {"command": "git push --force", "decision": "deny"},
    ]));
    assert_all(
        &rules,
        "deny",
        &[
            "rm",
            "rm x",
            "/bin/rm x",
            "\\rm x",
            "r''m x",
            "\"rm\" x",
            "RM x",
            "X=1 rm x",
            "ls; rm x",
            "ls | rm x",
            "echo $(rm x)",
            "echo \"`rm x`\"",
            "x=$(rm x)",
            "echo ${X:-$(rm x)}",
            "if ls; then rm x; fi",
            "f() { rm x; }",
            "env rm x",
            "env -i A=1 rm x",
            "sudo -u root rm x",
            "timeout -s KILL 5 rm x",
            "nohup nice rm x",
            "time rm x",
            "command rm x",
            "ls | xargs -n1 rm",
            "find . -exec rm {} +",
            "bash -c 'rm x'",
            "sh -ec \"ls; sudo rm x\"",
            "eval rm x",
            "trap 'rm x' EXIT",
            "env -S 'rm x'",
            "git push --force origin",
            "git >log push --force",
            ">log rm x",
            "[[ -f x ]] && rm x",
            "case a in a) rm x;; esac",
        ],
    );
    assert_all(
        &rules,
        "person",
        &[
            "! ! rm x",
            "! for f in a; do rm x; done",
            "cat <<E | cat <<'E'\n$(rm x)\nE\nE",
            "$X y",
            "r? x",
            "{rm,x}",
            "$'\\x72m' x",
            "echo 'open",
            "r\\\nm x",
            "cat <<EOF\n`rm x`\nEOF",
            "echo rm x | sh",
            "bash -c \"$X\"",
            "eval $X",
            "source <(echo rm x)",
            "git push $X",
            "git -C a push --force",
            "git push origin --force",
        ],
    );
    assert_all(
        &rules,
        "allow",
        &[
            "echo rm x",
            "grep 'rm x' f",
            "git rm x",
            "rmdir x",
            "timeout 5 git rm x",
            "command -v rm",
            "git push origin",
            "ls *.rs",
            "echo $HOME $((1 + 2))",
            "bash build.sh",
            "[ -f x ] && ls",
            "[[ -f x ]] && ls",
            "cat <<'EOF'\nrm x\nEOF",
            "find . -name x -exec ls {} \\;",
            "export A=1; ls",
            "python3 - <<'EOF'\nprint(1)\nEOF",
        ],
    );
}

#[test]
fn path_and_host_rules_see_the_words_of_a_command() {
    let rules = rules(json!([
        {"tool": "bash", "decision": "allow"},
        {"path": "private/**", "decision": "deny"},
        {"host": "*.corp.test", "decision": "deny"},
    ]));
    assert_all(
        &rules,
        "deny",
        &[
            "cat private/a",
            "ls ./x/../private",
            "echo >private/a",
            "tar --file=private/a",
            "curl https://u@a.corp.test:8/x",
        ],
    );
    assert_all(&rules, "allow", &["cat public/a", "curl https://corp.example/a.corp.test"]);
}

#[test]
fn a_pattern_does_not_vouch_for_an_unconfined_redirection() {
    let rules = rules(json!([{"command": "echo *", "access": "full", "decision": "allow"}]));
    for (line, expected) in
        [("echo a >~/.bashrc", "hook"), ("echo a </dev/tcp/h/1", "hook"), ("echo a 2>&1 >/dev/null", "allow")]
    {
        assert_eq!(outcome(&bash(), &Facts { confined: false, ..run(line) }, &rules, &[]), expected, "{line}");
        assert_eq!(outcome(&bash(), &Facts { access: Access::Full, ..run(line) }, &rules, &[]), expected, "{line}");
    }
}

#[test]
fn a_suggested_grant_shows_its_patterns_and_covers_the_call() {
    let cases = [
        ("cd x && ls -la", Some("cd *, ls *")),
        ("python r.py a 2>&1", Some("python r.py *")),
        ("python3 -m pytest -x", Some("python3 -m pytest *")),
        ("npm run build -- --watch", Some("npm run build *")),
        ("git push origin main", Some("git push *")),
        ("python -c 'print(1)'", Some("python -c 'print(1)'")),
        ("rm a b", Some("rm a b")),
        ("sudo apt install x", Some("sudo apt install x")),
        ("PORT=1 npm start", Some("PORT=1 npm start *")),
        ("rm *.o", None),
        ("$X a", None),
        ("echo 'open", None),
    ];
    for (line, expected) in cases {
        let facts = Facts { access: Access::Network, ..run(line) };
        let grant = suggest(&bash(), &facts);
        let shown = grant.as_ref().map(|grant| match &grant.scope {
            Scope::Commands(patterns) => patterns.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
            other => panic!("{other:?}"),
        });
        assert_eq!(shown.as_deref(), expected, "{line}");
        assert!(grant.is_none_or(|grant| outcome(&bash(), &facts, &[], &[grant]) == "allow"), "{line}");
    }
}

#[test]
fn only_plain_reads_pass_without_a_guard() {
    let reads = [
        "ls -la",
        "cat a.txt | grep -n 'x.*y' | sort -u | head -3",
        "git status && git log --oneline -5",
        "git branch",
        "wc -l src/*.rs",
        "find . -name '*.rs' -type f",
        "sed -n 1,20p a",
        "cd src; ls 2>/dev/null",
        "date +%F",
        "rg TODO src",
    ];
    let others = [
        "",
        "rm x",
        "ls >f",
        "cat a; touch b",
        "echo $(rm x)",
        "sed -i s/a/b/ f",
        "sed -n '1w f' a",
        "sort -o f a",
        "uniq a b",
        "find . -delete",
        "find . -exec rm {} +",
        "git branch -D x",
        "git diff --output=f",
        "git -c a=b status",
        "rg --pre sh x",
        "date -s now",
        "./ls",
        "PATH=. ls",
        "cat ~/.ssh/id_rsa",
        "cat ../x",
        "cat /etc/passwd",
        "cat $HOME/x",
        "cat .*/x",
        "cd; cat .netrc",
        "grep -f/etc/x a",
        "cat <~/x",
        "cat </dev/tcp/h/1",
        "sort *",
    ];
    reads.iter().for_each(|line| assert!(plainly_read_only(line), "{line}"));
    others.iter().for_each(|line| assert!(!plainly_read_only(line), "{line}"));
}

#[test]
fn huge_and_deep_lines_ask() {
    let rules = rules(json!([{"command": "echo *", "decision": "allow"}, {"command": "rm *", "decision": "deny"}]));
    let deep = format!("{}echo{}", "echo $(".repeat(5_000), ")".repeat(5_000));
    assert_all(&rules, "person", &[&deep, &"echo a;".repeat(30_000), &"sudo -x ".repeat(2_000)]);
}

/// A line of two made-up programs, `ok` and `bad`: well formed at first, then damaged here and there.
fn generate(random: &mut fastrand::Rng, depth: u8) -> String {
    const FORMS: &[&str] = &[
        "@; @",
        "@ && @",
        "@ | @",
        "@\n@",
        "(@)",
        "{ @; }",
        "ok $(@)",
        "ok \"$(@)\"",
        "ok `@`",
        "ok '@'",
        "ok \"@\"",
        "ok # @",
        "ok <<E\n@\nE",
        "ok <<E\n$(@)\nE\n@",
        "ok <<'E'\n$(@)\nE",
        "ok <<-E\n\t`@`\n\tE",
        "ok <<E | @\nE",
        "ok <<< \"$(@)\"",
        "ok ${x:-$(@)}",
        "x=$(@)",
        "x=1 @",
        "if @; then @; fi",
        "for x in a; do @; done",
        "case a in a) @;; esac",
        "! @",
        "@ >f",
        "time @",
        "while @; do break; done",
        "ok <(@)",
        "@ & @",
        "ok <<E >f && @\n$(@)\nE",
        "@ 2>&1",
        "eval '@'",
        "command @",
        "[ -n \"$(@)\" ]",
        "@ \\\n a",
    ];
    const NOISE: &[&str] = &[
        "\\", "'", "\"", "`", "$", "(", ")", "{", "}", "#", "\n", " ", "\\\n", "\\ ", ";", "=", "E", "é", "\r", "[",
        "]", "<", "-", "!",
    ];
    if depth == 0 {
        return (*random.choice(["ok", "ok a", "ok 'a b'", "ok $x", "bad", "bad a"].iter()).unwrap()).to_owned();
    }
    let mut line = String::new();
    for c in random.choice(FORMS).unwrap().chars() {
        if random.u8(..24) == 0 {
            line += random.choice(NOISE).unwrap();
        }
        if c == '@' {
            let below = random.u8(..depth);
            line += &generate(random, below);
        } else {
            line.push(c);
        }
    }
    line
}

/// bash is the judge: with no `PATH`, it reports each program that it would have started.
#[test]
fn no_allowed_line_makes_bash_run_an_unmatched_command() {
    let directory = tempfile::tempdir().unwrap();
    let started_by = |line: &str| {
        // The trap ends a loop whose `break` was mangled.
        let script = r#"exec 9>&1 >/dev/null; PATH=/nonexistent; command_not_found_handle() { echo "$1" >&9; }
            set -T; trap '(( ++steps < 100 )) || exit' DEBUG; eval "$1""#;
        let mut bash = Command::new("/bin/bash");
        bash.args(["-c", script, "bash", line]).env_clear().current_dir(&directory).stdin(Stdio::null());
        String::from_utf8_lossy(&bash.output().unwrap().stdout).into_owned()
    };
    // The bash that macOS ships is too old to report.
    let can_judge = started_by("bad") == "bad\n";
    let allow_ok = rules(json!([{"command": "ok *", "decision": "allow"}]));
    let deny_bad = rules(json!([{"tool": "*", "decision": "allow"}, {"command": "bad *", "decision": "deny"}]));
    let rounds = std::env::var("ANYY_TEST_ROUNDS").map_or(1_500, |rounds| rounds.parse().unwrap());
    let (mut judged, mut wrong) = (0, Vec::new());
    for seed in 0..rounds {
        let line = generate(&mut fastrand::Rng::with_seed(seed), 3);
        let facts = Facts { access: Access::Network, ..run(&line) };
        if let Some(grant) = suggest(&bash(), &facts) {
            assert_eq!(outcome(&bash(), &facts, &[], &[grant]), "allow", "{line:?}");
        }
        let [matched, undenied] =
            [&allow_ok, &deny_bad].map(|rules| outcome(&bash(), &run(&line), rules, &[]) == "allow");
        if can_judge && (matched || undenied) {
            judged += 1;
            let started = started_by(&line);
            if started.lines().any(|program| (matched && program != "ok") || (undenied && program == "bad")) {
                wrong.push(format!("{line:?} started {started:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(!can_judge || judged > rounds / 10, "only {judged} lines were allowed");
}
