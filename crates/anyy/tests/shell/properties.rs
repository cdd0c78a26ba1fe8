//! Generated trees and commands: approval leaves what running directly would, and undo takes it all back.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use fastrand::Rng;

use crate::rig::{Shell, guarded, tree};

const DIRECTORIES: [&str; 4] = ["d", "d/e", "d/e/f", "with space"];
const NAMES: [&str; 5] = ["a", "b.txt", "é", "-x", ".hidden"];

fn pick<'a>(random: &mut Rng, from: &[&'a str]) -> &'a str {
    from[random.usize(..from.len())]
}

fn path(random: &mut Rng) -> String {
    match random.u8(..6) {
        0 => format!("./{}", pick(random, &DIRECTORIES)),
        1 | 2 => format!("./{}", pick(random, &NAMES)),
        _ => format!("./{}/{}", pick(random, &DIRECTORIES), pick(random, &NAMES)),
    }
}

fn plant(random: &mut Rng, root: &Path) {
    DIRECTORIES.iter().for_each(|directory| fs::create_dir_all(root.join(directory)).unwrap());
    for _ in 0..20 {
        let place = root.join(path(random));
        if place.symlink_metadata().is_ok() {
            continue;
        }
        if random.u8(..6) == 0 {
            symlink(pick(random, &NAMES), place).unwrap();
        } else {
            let bytes: Vec<_> = (0..random.usize(..60)).map(|_| b"ab\n\r\0\xff"[random.usize(..6)]).collect();
            fs::write(&place, bytes).unwrap();
            fs::set_permissions(place, fs::Permissions::from_mode([0o644, 0o600, 0o755, 0o444][random.usize(..4)]))
                .unwrap();
        }
    }
}

fn script(random: &mut Rng) -> String {
    const FORMS: [&str; 16] = [
        "echo new > P",
        "echo more >> P",
        "rm -f P",
        "rm -rf P",
        "rm -rf P && mkdir P && echo inner > P/a",
        "rm -rf P && echo file > P",
        "mv -f P Q",
        "cp -R P Q",
        "cp -Rp P Q",
        "mkdir -p P/x/y",
        "ln -sfn a P",
        "chmod 750 P",
        "chmod -R go= P",
        "sed -i s/a/z/ P",
        "truncate -s 3 P",
        "cat P > \"$TMPDIR/kept\" && cat \"$TMPDIR/kept\" > Q",
    ];
    let step = |random: &mut Rng| {
        let (form, one, other) = (pick(random, &FORMS), path(random), path(random));
        let words = form.split(' ').map(|word| match word.split_at_checked(1) {
            Some(("P", rest)) => format!("'{one}'{rest}"),
            Some(("Q", _)) => format!("'{other}'"),
            _ => word.to_owned(),
        });
        format!("{{ {}; }} 2>/dev/null || true\n", words.collect::<Vec<_>>().join(" "))
    };
    (0..random.usize(1..6)).map(|_| step(random)).collect()
}

/// Returns how many of the plans were rehearsed change sets.
fn check(shell: &Shell, seeds: std::ops::Range<u64>) -> usize {
    let (workspace, twin) = (shell.workspace(), shell.root().join("twin"));
    let mut rehearsed = 0;
    for seed in seeds {
        shell.directly("find . -mindepth 1 -delete; rm -rf ../../twin");
        for root in [&workspace, &twin] {
            plant(&mut Rng::with_seed(seed), root);
        }
        let (script, original) = (script(&mut Rng::with_seed(!seed)), tree(&workspace, false));
        shell.directly(&format!("cd ../../twin\n{script}"));

        let mut end = shell.bash(&script);
        if end.status == "change_plan_created" {
            assert_eq!(tree(&workspace, false), original, "before approval of seed {seed}:\n{script}");
            rehearsed += usize::from(shell.pending()["changes"].is_object());
            end = shell.allow();
        }
        assert_eq!(tree(&workspace, false), tree(&twin, false), "seed {seed}:\n{script}{end:?}");
        if let Some(plan) = end.expect("success").metadata["plan_id"].as_str() {
            shell.ok(&["undo", plan]);
        }
        assert_eq!(tree(&workspace, false), original, "after undo of seed {seed}:\n{script}");
    }
    rehearsed
}

fn seeds() -> u64 {
    std::env::var("ANYY_TEST_SEEDS").map_or(40, |count| count.parse().unwrap())
}

#[test]
fn rehearsing_and_applying_equals_running_and_undo_restores() {
    assert!(check(&guarded!(""), 0..seeds()) as u64 > seeds() / 2);
}

#[test]
fn a_checkpointed_run_equals_running_and_undo_restores() {
    let shell = Shell::new("terminal: {rehearsal_ms: 0}\n");
    assert_eq!(check(&shell, seeds()..seeds() * 3 / 2), 0);
}
