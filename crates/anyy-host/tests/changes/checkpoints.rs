use std::fs;

use anyy_host::changes::{CheckpointLimits, Hash, Observed};

use crate::Place;

fn uncovered(observed: &Observed) -> Vec<String> {
    observed.uncovered.iter().map(|left| format!("{}: {}", left.path, left.reason)).collect()
}

#[test]
fn ignored_and_secret_files_are_never_copied_and_their_changes_are_named() {
    let place = Place::with(&[
        (".gitignore", "*.log\nbuild/\n"),
        ("sub/.gitignore", "!kept.log\n"),
        ("sub/kept.log", "covered"),
        ("run.log", "a log"),
        ("build/out", "a product"),
        ("key", "a secret"),
    ]);
    let checkpoint = place.checkpoint();
    for content in ["a log", "a product", "a secret"] {
        assert!(place.vault.read(Hash::of(content.as_bytes())).is_err(), "{content} was copied");
    }
    for name in ["sub/kept.log", "run.log", "key"] {
        place.write(name, "something else");
    }
    fs::remove_dir_all(place.path("build")).unwrap();
    let observed = place.vault.changes_since(&checkpoint).unwrap();
    assert_eq!(observed.set.paths().collect::<Vec<_>>(), [place.path("sub/kept.log")]);
    assert_eq!(uncovered(&observed), ["build: ignored", "key: secret", "run.log: ignored"]);
}

#[test]
fn undo_never_deletes_an_ignored_file_that_came_into_view() {
    let place = Place::with(&[(".gitignore", "data*\n"), ("data", "precious"), ("data2", "moved"), ("code", "1")]);
    let checkpoint = place.checkpoint();
    place.write(".gitignore", "code\n");
    place.write("code", "2");
    fs::rename(place.path("data2"), place.path("visible")).unwrap();
    place.apply(&place.vault.changes_since(&checkpoint).unwrap().set.reversal());
    let contents = [".gitignore", "code", "data", "visible"].map(|name| place.read(name));
    assert_eq!(contents, ["data*\n", "1", "precious", "moved"]);
}

#[test]
fn undoing_a_new_hard_link_leaves_its_twin_alone() {
    let place = Place::with(&[("a", "A"), ("b", "B")]);
    let checkpoint = place.checkpoint();
    fs::remove_file(place.path("a")).unwrap();
    fs::hard_link(place.path("b"), place.path("a")).unwrap();
    place.apply(&place.vault.changes_since(&checkpoint).unwrap().set.reversal());
    assert_eq!([place.read("a"), place.read("b")], ["A", "B"]);
}

#[test]
fn limits_leave_out_the_largest_files_or_refuse() {
    let place = Place::with(&[("huge", "0123456789"), ("large", "01234"), ("small", "0"), ("grows", "01")]);
    let limits = CheckpointLimits { max_files: 4, max_file_bytes: 8, max_total_bytes: 6 };
    let checkpoint = place.vault.checkpoint(&place.workspace, limits, |_| false).unwrap();
    for name in ["huge", "large", "small", "grows"] {
        place.write(name, if name == "small" { "1" } else { "more than any limit" });
    }
    let observed = place.vault.changes_since(&checkpoint).unwrap();
    assert_eq!(uncovered(&observed), ["huge: too large", "large: too large"]);
    place.apply(&observed.set.reversal());
    assert_eq!([place.read("small"), place.read("grows")], ["0", "01"]);

    place.write("fifth", "");
    let error = place.vault.checkpoint(&place.workspace, limits, |_| false).err().unwrap();
    assert_eq!(error.to_string(), "the workspace has more than 4 files that are not ignored");
}
