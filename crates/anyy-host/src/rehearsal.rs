//! Turning what a command did to a copy-on-write view of the workspace into a change set.
//!
//! The view is an overlay, whose upper directory holds each file that changed, a device node 0:0 for each that was
//! deleted, and a mark on each directory that replaced another.

use std::collections::HashSet;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use crate::changes::{Change, ChangeSet, Draft, State, Vault};
use crate::guard::{Bounds, Findings, Guarded, Mode, Support};
use crate::spawn::{Command, Environment};

/// A command that writes or deletes more than this is run, not staged.
const MOST_FILES: u64 = 20_000;
const MOST_BYTES: u64 = 256_000_000;

/// Where one rehearsal's files are staged. Dropping it deletes them, which blocks.
pub struct Stage {
    directory: PathBuf,
    workspace: PathBuf,
    started: SystemTime,
}

/// What a rehearsal changed.
pub struct Rehearsed {
    /// Nothing under `.git` is in it.
    pub set: ChangeSet,
    /// Why applying `set` is not the same as running the command. Completes "it ...".
    pub unfaithful: Option<String>,
}

impl Stage {
    /// Makes a stage in `parent`, or says why this workspace cannot have a view.
    pub fn new(parent: &Path, bounds: &Bounds) -> Result<Self> {
        if let Some(reason) = &Support::get().no_rehearsal {
            bail!("{reason}");
        }
        let workspace = bounds.workspace.clone();
        ensure!(!bounds.workspace_holds_secrets(), "the workspace holds the profile or other secrets");
        ensure!(!holds_mounts(&workspace)?, "other file systems are mounted inside the workspace");
        fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
        let directory = tempfile::tempdir_in(parent)?.keep();
        // The file system's own clock, which lags the system's.
        let started = directory.metadata()?.modified()?;
        Ok(Self { directory, workspace, started })
    }

    /// How to start the command that is to be rehearsed here.
    pub fn mode(&self) -> Mode<'_> {
        Mode::Rehearse(&self.directory)
    }

    /// Reads the changes once the command is finished, and keeps their content in `vault`. Blocks.
    pub fn read(&self, vault: &Vault, findings: &Findings) -> Result<Rehearsed> {
        let mut reader = Reader {
            vault,
            draft: vault.draft(),
            started: self.started,
            retimed: findings.retimed.iter().map(PathBuf::as_path).collect(),
            rewritten: HashSet::new(),
            files: 0,
            bytes: 0,
            unfaithful: findings.unfaithful.clone(),
        };
        reader.visit(&self.directory.join("upper"), &self.workspace)?;
        let Reader { draft, rewritten, retimed, mut unfaithful, .. } = reader;
        let keep_identity = |change: &Change| Change { same_file: rewritten.contains(&change.path), ..change.clone() };
        let set: ChangeSet = draft.finish().changes().iter().map(keep_identity).collect();

        if retimed.iter().any(|path| set.get(path).is_none() && path.symlink_metadata().is_ok()) {
            unfaithful.get_or_insert_with(|| "changes a file's times".into());
        }
        if unfaithful.is_none() && is_in_use(&set) {
            unfaithful = Some("changes a file that another program has open".into());
        }
        Ok(Rehearsed { set, unfaithful })
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        remove_tree(&self.directory);
    }
}

/// Deletes a directory even if a command, or the overlay, has closed parts of it to their owner.
pub fn remove_tree(directory: &Path) {
    fn open_up(directory: &Path) {
        let _ = fs::set_permissions(directory, Permissions::from_mode(0o700));
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|entry| open_up(&entry.path()));
    }
    if fs::remove_dir_all(directory).is_err() && directory.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        open_up(directory);
        let _ = fs::remove_dir_all(directory);
    }
}

/// Rehearses a small write in a new directory in `parent`, and says why that fails, if it does.
pub(crate) async fn check(parent: &Path) -> Result<()> {
    fs::create_dir_all(parent)?;
    let workspace = tempfile::tempdir_in(parent)?;
    let bounds = std::sync::Arc::new(Bounds {
        places: Default::default(),
        readable: Vec::new(),
        workspace: workspace.path().canonicalize()?,
        scratch: parent.join("none"),
        writable: Vec::new(),
        environment: Environment::empty(),
    });
    let stage = Stage::new(parent, &bounds)?;
    let command = Command::new("/bin/sh", Environment::empty()).args(["-c", ": > file"]).current_dir(&bounds.workspace);
    let mut command = Guarded::start(command, &bounds, stage.mode())?;
    let status = tokio::time::timeout(Duration::from_secs(30), command.exit()).await??;
    ensure!(status.success() && stage.directory.join("upper/file").exists(), "a write to the view failed");
    Ok(())
}

struct Reader<'a> {
    vault: &'a Vault,
    draft: Draft<'a>,
    started: SystemTime,
    retimed: HashSet<&'a Path>,
    /// Files that stay the same file, with their owner and attributes.
    rewritten: HashSet<PathBuf>,
    files: u64,
    bytes: u64,
    unfaithful: Option<String>,
}

impl Reader<'_> {
    fn visit(&mut self, upper: &Path, real: &Path) -> Result<()> {
        let new = upper.symlink_metadata()?;
        let old = real.symlink_metadata().ok();
        let is_deleted = new.file_type().is_char_device();
        let is_merged = new.is_dir() && !is_opaque(upper);
        self.count(&new)?;
        if !is_merged {
            self.replace(real)?;
            self.draft.set(real, State::Absent)?;
        }
        if is_deleted {
            return Ok(());
        }
        if new.file_type().is_fifo() || new.file_type().is_socket() {
            self.doubt("creates a pipe or a socket");
            return Ok(());
        }
        let state = self.vault.stage_path(upper)?;
        let content = state.content();
        self.draft.set(real, state)?;

        let same_owner = old.as_ref().is_some_and(|old| (old.uid(), old.gid()) == (new.uid(), new.gid()));
        if same_owner && new.is_file() && old.is_some_and(|old| old.is_file() && old.nlink() == 1) {
            self.rewritten.insert(real.into());
        } else if !(same_owner && is_merged) && new.uid() != rustix::process::geteuid().as_raw() {
            self.doubt("moves another user's file");
        }
        // A file that was moved, or copied with its time, keeps it. Others get the time of applying, as builds need.
        let modified = new.modified()?;
        let is_new_content = || content.is_some() && State::of(real).is_ok_and(|old| old.content() != content);
        if modified < self.started && is_new_content() {
            self.draft.set_modified(real, modified);
        } else if modified < self.started && self.retimed.contains(real) {
            self.doubt("sets a file's times");
        }
        if new.is_dir() {
            for entry in fs::read_dir(upper)? {
                let name = entry?.file_name();
                if name != ".git" {
                    self.visit(&upper.join(&name), &real.join(&name))?;
                }
            }
        }
        Ok(())
    }

    /// Takes note of all that is at `real` now, and will be gone.
    fn replace(&mut self, real: &Path) -> Result<()> {
        let Ok(old) = real.symlink_metadata() else { return Ok(()) };
        self.count(&old)?;
        let changed = SystemTime::UNIX_EPOCH + Duration::new(old.ctime().max(0) as u64, old.ctime_nsec() as u32);
        if changed > self.started {
            self.doubt("changes a file that something else changed meanwhile");
        }
        if old.is_dir() {
            for entry in fs::read_dir(real)? {
                self.replace(&entry?.path())?;
            }
        }
        Ok(())
    }

    fn count(&mut self, file: &Metadata) -> Result<()> {
        self.files += 1;
        self.bytes += if file.is_file() { file.len() } else { 0 };
        ensure!(self.files <= MOST_FILES && self.bytes <= MOST_BYTES, "it changes too much to stage");
        Ok(())
    }

    fn doubt(&mut self, why: &str) {
        self.unfaithful.get_or_insert_with(|| why.into());
    }
}

fn is_opaque(directory: &Path) -> bool {
    let mut value = [0u8];
    rustix::fs::lgetxattr(directory, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

/// An overlay does not show what is mounted below its lower directory.
fn holds_mounts(workspace: &Path) -> Result<bool> {
    let escape = |byte: &u8| if b" \t\n\\".contains(byte) { format!("\\{byte:03o}").into_bytes() } else { vec![*byte] };
    let mut prefix: Vec<u8> = workspace.as_os_str().as_encoded_bytes().iter().flat_map(escape).collect();
    prefix.extend((!prefix.ends_with(b"/")).then_some(b'/'));
    let mounts = fs::read("/proc/self/mountinfo").context("cannot list the mounts")?;
    let mut points = mounts.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b' ').nth(4));
    Ok(points.any(|point| point.starts_with(&prefix)))
}

/// Applying swaps a file for a new one, which a program that has the old one open, like a database, would not see.
fn is_in_use(set: &ChangeSet) -> bool {
    let is_swapped = |path: &Path| {
        set.get(path).is_some_and(|change| {
            change.before.content().is_some() && change.before.content() != change.after.content()
        })
    };
    if !set.paths().any(is_swapped) {
        return false;
    }
    let entries =
        |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let processes = entries("/proc".into())
        .filter(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes()[0].is_ascii_digit()));
    let own = Path::new("/proc").join(std::process::id().to_string());
    let mut open = processes.filter(|process| *process != own).flat_map(|process| entries(process.join("fd")));
    open.any(|fd| fs::read_link(fd).is_ok_and(|path| is_swapped(&path)))
}
