//! Seeded random trees and texts.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyy_host::changes::{ChangeSet, State};
use fastrand::Rng;

use crate::{Place, chmod};

/// Few names, so that a path is often a file at one time and a directory or link at another.
const NAMES: &[&[u8]] = &[
    b"a",
    b"b",
    b"a b",
    b"a.\n",
    #[cfg(target_os = "linux")]
    b"caf\xe9",
];

fn disturb(directory: &Path, rng: &mut Rng, depth: usize) {
    chmod(directory, 0o755);
    for name in NAMES {
        let path = directory.join(OsStr::from_bytes(name));
        let state = State::of(&path).unwrap();
        match rng.u8(..8) {
            0 if state.content().is_some() => chmod(&path, rng.choice([0o600, 0o755, 0o444]).unwrap()),
            0..=2 if state.is_directory() => disturb(&path, rng, depth + 1),
            0..=2 => {}
            choice => {
                remove(&path);
                match choice {
                    3 | 4 => fs::write(&path, vec![rng.u8(..3); rng.usize(..3)]).unwrap(),
                    5 => symlink(rng.choice(["a", "b", "../a", "nowhere"]).unwrap(), &path).unwrap(),
                    6 if depth < 3 => {
                        fs::create_dir(&path).unwrap();
                        disturb(&path, rng, depth + 1);
                    }
                    _ => {}
                }
            }
        }
    }
    if depth > 0 {
        chmod(directory, rng.choice([0o755, 0o755, 0o700]).unwrap());
    }
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

#[test]
fn undo_restores_any_tree_and_redo_reaches_the_new_one() {
    for seed in 0..10 {
        let (place, mut rng) = (Place::with(&[]), Rng::with_seed(seed));
        for round in 0..5 {
            let (before, checkpoint) = (place.tree(), place.checkpoint());
            disturb(&place.workspace, &mut rng, 0);
            let (after, observed) = (place.tree(), place.vault.changes_since(&checkpoint).unwrap());
            let set: ChangeSet = serde_json::from_str(&serde_json::to_string(&observed.set).unwrap()).unwrap();
            assert_eq!(set, observed.set);

            place.apply(&set.reversal());
            assert_eq!(place.tree(), before, "seed {seed}, round {round}");

            // The same changes again, drafted from their `after` states alone.
            let mut draft = place.vault.draft();
            set.changes().iter().for_each(|change| draft.set(&change.path, change.after.clone()).unwrap());
            place.apply(&draft.finish());
            assert_eq!(place.tree(), after, "seed {seed}, round {round}");
        }
    }
}

#[test]
fn a_diff_turns_the_old_text_into_the_new() {
    let (place, mut rng) = (Place::with(&[]), Rng::with_seed(1));
    for _ in 0..300 {
        let word = |rng: &mut Rng| rng.choice(["a", "ab", "b", "", "é"]).unwrap();
        let old: Vec<&str> = (0..rng.usize(..40)).map(|_| word(&mut rng)).collect();
        let mut new = old.clone();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..=new.len());
            let inserted: Vec<_> = (0..rng.usize(..3)).map(|_| word(&mut rng)).collect();
            new.splice(at..new.len().min(at + rng.usize(..3)), inserted);
        }
        let text = |lines: &[&str]| lines.iter().flat_map(|line| [line, "\n"]).collect::<String>();
        place.write("file", text(&old));
        let preview = place.vault.preview(&place.plan(&[("file", Some(&text(&new)))]), &place.workspace);

        let (mut patched, mut next) = (Vec::new(), 0);
        for line in preview.files.iter().flat_map(|file| file.diff.lines()) {
            if let Some(header) = line.strip_prefix("@@ -") {
                let numbers: Vec<usize> = header.split([',', ' ']).take(2).map(|n| n.parse().unwrap()).collect();
                let start = numbers[0] - usize::from(numbers[1] > 0);
                patched.extend(&old[std::mem::replace(&mut next, start)..start]);
                continue;
            }
            let (sign, content) = line.split_at(1);
            if sign != "+" {
                assert_eq!(old[next], content, "{preview}");
                next += 1;
            }
            patched.extend((sign != "-").then_some(content));
        }
        patched.extend(&old[next..]);
        assert_eq!(patched, new, "{preview}");
    }
}
