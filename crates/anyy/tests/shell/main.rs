//! The `terminal` toolset: the guard, rehearsals, real runs, jobs and fallbacks.
#![cfg(target_os = "linux")]

mod commands;
mod confinement;
mod corpus;
mod fallbacks;
mod jobs;
mod plans;
mod properties;
mod rig;
mod working_day;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyy_testkit::Agent;

#[test]
#[ignore = "needs git, python3, perl and ps"]
fn the_suite_passes_again_as_an_ordinary_user() {
    const NOBODY: u32 = 65534;
    if fs::metadata("/proc/self").unwrap().uid() != 0 {
        return eprintln!("skipped: it is already running as one");
    }
    // Root's build directory and toolchain may be closed to others.
    let copies = tempfile::tempdir().unwrap();
    fs::set_permissions(copies.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let toolchain = working_day::toolchain();
    let wanted = [std::env::current_exe().unwrap(), Agent::binary(), toolchain.join("bin"), toolchain.join("lib")];
    let copy = |options| Command::new("cp").arg(options).args(&wanted).arg(copies.path()).output().unwrap().status;
    assert!(copy("-al").success() || copy("-af").success());

    let mut suite = Command::new(copies.path().join(wanted[0].file_name().unwrap()));
    suite
        .args(["--include-ignored", "--skip", "the_suite_passes"])
        .uid(NOBODY)
        .gid(NOBODY)
        .current_dir("/")
        .env_clear();
    suite.env("PATH", "/usr/bin:/bin").env("CARGO_BIN_EXE_anyy", copies.path().join("anyy"));
    let ran = suite.env("CARGO", copies.path().join("bin/cargo")).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
}

#[test]
#[ignore = "needs sshd, git, python3, perl and ps"]
fn the_suite_passes_again_on_a_host() {
    // Those are about the gateway's own process: its port, its secrets, its clock, and its crash in the middle of an apply.
    let local =
        ["the_suite_passes", "the_gateway_and_its_policy", "a_secret_variable", "an_old_job", "a_crash_at_any_point"];
    anyy_testkit::Sshd::run_suite_on_a_host(&local);
}
