use std::os::unix::fs::symlink;

use crate::{Place, chmod};

#[test]
fn deletions_come_first_and_every_kind_of_change_is_named() {
    let lines: String = (1..=20).map(|number| format!("{number}\n")).collect();
    let place = Place::with(&[("a.txt", &lines), ("data", "\0\0"), ("key", "old"), ("run", "x"), ("z.txt", "bye\n")]);
    let checkpoint = place.vault.checkpoint(&place.workspace, Default::default(), |_| false).unwrap();
    place.write("a.txt", lines.replace("10\n", "ten\x1b[2J\n"));
    place.write("data", "\0\0\0");
    place.write("key", "new");
    place.write("new/b\nc", "hi");
    chmod(&place.path("run"), 0o700);
    symlink("a.txt", place.path("link")).unwrap();
    std::fs::remove_file(place.path("z.txt")).unwrap();

    let set = place.vault.changes_since(&checkpoint).unwrap().set;
    let old_mode = set.get(&place.path("run")).unwrap().before.mode().unwrap();
    let preview = place.vault.preview_hiding(&set, &place.workspace, &|path| path.ends_with("key"));
    let rows = format!(
        "delete 1 file, change 4 files, create 2 files
  delete z.txt (-1)
  change a.txt (+1 -1)
  change data (binary, 2 B → 3 B)
  change key (secret, not shown)
  change run (mode {old_mode:o} → 700)
  create link (link to a.txt)
  create new/b\\nc (+1)"
    );
    assert_eq!(format!("{preview:#}"), rows);
    let diffs = "

delete z.txt (-1)
@@ -1,1 +0,0 @@
-bye

change a.txt (+1 -1)
@@ -7,7 +7,7 @@
 7
 8
 9
-10
+ten\\u{1b}[2J
 11
 12
 13

create new/b\\nc (+1)
@@ -0,0 +1,1 @@
+hi
\\ No newline at end of file";
    assert_eq!(preview.to_string(), rows + diffs);
}

#[test]
fn large_sets_are_folded_and_bounded() {
    let place = Place::with(&[]);
    (0..30).for_each(|number| place.write(&format!("old/deep/{number}"), "x"));
    let names: Vec<_> = (0..150).map(|number| format!("file{number}")).collect();
    let content = "a line of some length\n".repeat(500);
    let mut files: Vec<_> = names.iter().map(|name| (name.as_str(), Some(content.as_str()))).collect();
    files.push(("old", None));
    let preview = place.vault.preview(&place.plan(&files), &place.workspace);
    assert_eq!(preview.headline(), "delete 30 files, create 150 files");
    assert_eq!(preview.files[0].to_string(), "delete old/ (30 files)");
    assert_eq!((preview.files.len(), preview.omitted), (100, 51));
    assert!(preview.files[1..].iter().all(|file| file.added == 500 && file.diff_cut && !file.diff.is_empty()));
    assert!(preview.to_string().len() < 120_000);
}

#[test]
fn a_change_far_into_a_long_line_is_shown() {
    let line = |word| format!("{}{word}{}", "é".repeat(50_000), "b".repeat(50_000));
    let place = Place::with(&[("bundle.js", &line("old"))]);
    let preview = place.vault.preview(&place.plan(&[("bundle.js", Some(&line("new")))]), &place.workspace).to_string();
    assert!(preview.contains("éoldb") && preview.contains("énewb") && preview.len() < 5000, "{preview}");
}
