use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;

use anyy_host::changes::{ApplyError, ChangeSet, Hash, Outcome, State};

use crate::{Place, chmod};

fn stale(place: &Place, set: &ChangeSet) -> Vec<String> {
    let before = place.tree();
    let Err(ApplyError::Stale(paths)) = place.vault.apply("stale", set) else { panic!("the set was not stale") };
    assert_eq!(place.tree(), before);
    paths.iter().map(|path| path.strip_prefix(&place.workspace).unwrap().display().to_string()).collect()
}

#[test]
fn any_change_since_the_draft_refuses_the_whole_set() {
    let place = Place::with(&[("same", "1"), ("edited", "1"), ("mode", "1"), ("gone", "1"), ("old/a", "1")]);
    let written = ["same", "edited", "mode", "gone", "taken"].map(|name| (name, Some("2")));
    let set = place.plan(&[written.as_slice(), &[("old", None)]].concat());
    place.write("edited", "3");
    chmod(&place.path("mode"), 0o700);
    fs::remove_file(place.path("gone")).unwrap();
    place.write("taken", "mine");
    place.write("old/new", "mine");
    assert_eq!(stale(&place, &set), ["edited", "gone", "mode", "old", "taken"]);
}

#[test]
fn a_parent_swapped_for_a_link_is_stale_although_the_content_matches() {
    let place = Place::with(&[("a/b/file", "1"), ("elsewhere/b/file", "1")]);
    let set = place.plan(&[("a/b/file", Some("2")), ("a/b/deep/new", Some("2"))]);
    fs::remove_dir_all(place.path("a")).unwrap();
    symlink("elsewhere", place.path("a")).unwrap();
    assert_eq!(stale(&place, &set), ["a/b/deep", "a/b/deep/new", "a/b/file"]);
}

#[test]
fn a_failure_part_way_leaves_nothing_behind() {
    let place = Place::with(&[("a", "1"), ("b", "1")]);
    let set = place.plan(&[("a", Some("2")), ("b", None), ("new/c", Some("3"))]);
    fs::write(place.root.path().join(format!("vault/blobs/{}", Hash::of(b"3"))), "4").unwrap();
    let before = place.tree();
    let error = place.vault.apply("failing", &set).unwrap_err().to_string();
    assert!(error.contains("new/c") && error.contains("damaged"), "{error}");
    assert_eq!(place.tree(), before);
    assert_eq!(place.vault.recover().unwrap(), []);
}

#[test]
fn a_write_keeps_links_modes_and_attributes() {
    let place = Place::with(&[("real", "1"), ("twin", "1")]);
    symlink("real", place.path("link")).unwrap();
    chmod(&place.path("real"), 0o664);
    fs::hard_link(place.path("twin"), place.path("other twin")).unwrap();
    let flags = rustix::fs::XattrFlags::empty();
    let has_attributes = rustix::fs::setxattr(place.path("real"), "user.colour", b"red", flags).is_ok();

    let set = place.plan(&[("link", Some("2")), ("twin", Some(""))]);
    assert_eq!(set.paths().collect::<Vec<_>>(), [place.path("real"), place.path("twin")]);
    place.apply(&set);
    assert!(place.path("link").is_symlink());
    assert_eq!(State::of(&place.path("real")).unwrap(), State::File { hash: Hash::of(b"2"), size: 1, mode: 0o664 });
    assert_eq!(place.read("other twin"), "");
    assert_eq!(rustix::fs::getxattr(place.path("real"), "user.colour", &mut [0; 8]).is_ok(), has_attributes);
    place.apply(&set.reversal());
    assert_eq!([place.read("link"), place.read("other twin")], ["1", "1"]);
}

#[test]
fn undo_leaves_a_directory_that_has_found_other_uses() {
    let place = Place::with(&[]);
    let set = place.plan(&[("a/b/file", Some("1")), ("a/c/file", Some("1"))]);
    place.apply(&set);
    place.write("a/b/mine", "kept");
    place.apply(&set.reversal());
    assert_eq!(place.tree().into_keys().collect::<Vec<_>>(), ["a", "a/b", "a/b/mine"].map(|name| place.path(name)));
}

#[test]
fn an_unsettled_operation_is_reported_and_not_repeated() {
    let place = Place::with(&[("a", "1")]);
    place.vault.apply("first", &place.plan(&[("a", Some("2"))])).unwrap();
    place.write("a", "1");
    let found = place.vault.recover().unwrap();
    assert_eq!((found[0].operation_id.as_str(), &found[0].outcome), ("first", &Outcome::Completed));
    assert_eq!(place.read("a"), "1");
    place.vault.settle("first");
    assert_eq!(place.vault.recover().unwrap(), []);
}

#[test]
fn collection_spares_what_is_wanted_staged_or_in_use() {
    let place = Place::with(&[("a", "forgotten"), ("b", "wanted")]);
    place.apply(&place.plan(&[("a", Some("checkpointed")), ("b", None)]));
    let _pending = place.plan(&[("c", Some("staged"))]);
    let checkpoint = place.checkpoint();
    let kept = |budget| {
        place.vault.collect(budget, || Ok(HashMap::from([(Hash::of(b"wanted"), 6)]))).unwrap();
        let all = ["forgotten", "wanted", "staged", "checkpointed"];
        all.into_iter().filter(|text| place.vault.read(Hash::of(text.as_bytes())).is_ok()).collect::<Vec<_>>()
    };
    assert_eq!(kept(0), ["wanted", "staged", "checkpointed"]);
    drop(checkpoint);
    assert_eq!(kept(1000), ["wanted", "staged", "checkpointed"]);
    assert_eq!(kept(0), ["wanted", "staged"]);

    let checkpoint = place.checkpoint();
    fs::remove_file(place.path("a")).unwrap();
    place.apply(&place.vault.changes_since(&checkpoint).unwrap().set.reversal());
    assert_eq!(place.read("a"), "checkpointed");
}

/// Only a run as an ordinary user shows anything here: root is not bound by modes.
#[test]
fn read_only_directories_are_no_obstacle() {
    let place = Place::with(&[("locked/inner/file", "1"), ("fixed/file", "1")]);
    let directories = ["locked/inner", "locked", "fixed"].map(|name| place.path(name));
    directories.iter().for_each(|directory| chmod(directory, 0o555));
    let before = place.tree();
    let set = place.plan(&[("locked", None), ("fixed/file", Some("2"))]);
    place.apply(&set);
    assert_eq!((place.path("locked").exists(), place.read("fixed/file").as_str()), (false, "2"));
    place.apply(&set.reversal());
    assert_eq!(place.tree(), before);
    directories.iter().for_each(|directory| chmod(directory, 0o755));
}

#[test]
fn a_moved_file_keeps_its_time_both_ways() {
    let place = Place::with(&[("photo", "pixels")]);
    let (old, new) = (place.path("photo"), place.path("moved"));
    let taken = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
    fs::File::open(&old).unwrap().set_modified(taken).unwrap();
    let mut draft = place.vault.draft();
    draft.set(&new, place.vault.stage_path(&old).unwrap()).unwrap();
    draft.set_modified(&new, taken);
    draft.remove(&old).unwrap();
    let set = draft.finish();
    place.apply(&set);
    assert_eq!(fs::metadata(new).unwrap().modified().unwrap(), taken);
    place.apply(&set.reversal());
    assert_eq!(fs::metadata(old).unwrap().modified().unwrap(), taken);
}
