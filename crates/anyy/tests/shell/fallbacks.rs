//! Machines with less than the whole guard, imitated with `ANYY_GUARD`.

use anyy_testkit::assert_has;

use crate::rig::{ALLOW, Shell, guarded};

/// A change that hides its error waits, asks for `access`, and can be undone.
fn asks_and_undoes(shell: &Shell, access: &str) {
    shell.write("notes.txt", "draft\n");
    assert_eq!(shell.output("cat notes.txt | wc -l"), "1\n");
    let plan = shell.plan("rm notes.txt 2>/dev/null; echo ok");
    assert!(plan["access"] == access && plan["changes"].is_null() && shell.exists("notes.txt"), "{plan}");
    assert_has(&shell.allow().expect("success").content, &["delete notes.txt"]);
    shell.ok(&["undo"]);
    assert_eq!(shell.read("notes.txt"), "draft\n");
}

#[test]
fn without_user_namespaces_the_diff_comes_after_the_run() {
    let shell = guarded!("");
    shell.set_env("ANYY_GUARD", "no-userns");
    asks_and_undoes(&shell, "workspace");
}

#[test]
fn each_older_landlock_confines_a_run() {
    for version in 1..=5 {
        let shell = guarded!(ALLOW);
        shell.set_env("ANYY_GUARD", &format!("landlock-{version}"));
        shell.directly("mkdir a b; echo 1 > a/file; echo 1 > ~/outside; echo hush > ~/.netrc");
        shell.output("mv a/file b/");
        for command in ["truncate -s 0 ~/outside", "cat ~/.netrc", "kill $PPID"] {
            shell.bash(command).expect("error");
        }
        assert_eq!(shell.directly("cat b/file ~/outside"), "1\n1\n");
    }
}

#[test]
fn without_a_kernel_guard_only_plain_reading_runs_and_a_workspace_rule_allows_nothing_more() {
    let shell = Shell::new(ALLOW);
    shell.set_env("ANYY_GUARD", "none");
    asks_and_undoes(&shell, "full");
    shell.directly("echo hush > ~/.netrc; ln -s ~/.netrc link");
    for command in ["cat ~/.netrc", "cat ../.netrc", "cat link", "./script", "sort -o notes.txt notes.txt"] {
        shell.bash(command).expect("change_plan_created");
    }
}

#[test]
fn under_seatbelt_each_command_gets_the_profile_of_its_access() {
    let shell = Shell::new("");
    let stand_in =
        "#!/bin/sh\nprintf '%s\\n' \"$@\" >> ~/profiles\nwhile [ \"${1##*/}\" != bash ]; do shift; done\nexec \"$@\"\n";
    shell.write("../tools/sandbox-exec", stand_in);
    shell.directly("chmod +x ~/tools/*");
    shell.set_env("PATH", &format!("{}/tools:/usr/bin:/bin", shell.home().display())).set_env("ANYY_GUARD", "seatbelt");
    asks_and_undoes(&shell, "workspace");
    let profiles = shell.read("../profiles");
    assert_eq!(profiles.matches("(version 1)").count(), 2, "{profiles}");
    assert_has(&profiles, &[".ssh", ".anyy"]);
}
