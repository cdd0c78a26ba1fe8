//! The Landlock rules: read everything but what is hidden, and write nothing but `/dev/null` and its like.
//!
//! Landlock can only allow, and a rule covers a whole tree. So a directory with something hidden below it is *split*:
//! it gets no rule, and each of its other entries gets one. The rules are kept until one of those directories changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::Context;
use anyy_policy::Access;
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::{SCOPES_SIGNALS, checked};
use crate::guard::Bounds;
use crate::guard::bounds::real;

/// The only devices within reach. Others would give away a disk's contents, or what is typed in a terminal.
pub(super) const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// How many workspaces' rules are kept.
const KEPT: usize = 8;

/// File times are this coarse, so a directory changed more recently could change again without its time showing it.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// A directory's inode, with the time when its entries last changed if they matter, and else that of its birth.
type Stamp = Option<(u64, Option<SystemTime>)>;

pub(super) struct Ruleset {
    fd: OwnedFd,
    /// What is hidden and exists, with links resolved.
    pub hidden: BTreeSet<PathBuf>,
    pub split: BTreeSet<PathBuf>,
    made_for: Arc<Bounds>,
    /// The directories that the rules depend on, and whether on their entries too.
    stamps: BTreeMap<(PathBuf, bool), Stamp>,
    settled: bool,
}

pub(super) fn kernel_version() -> Option<u32> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no pointer.
    let version = checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) });
    u32::try_from(version.ok()?).ok()
}

impl Ruleset {
    pub(super) fn cached(bounds: &Arc<Bounds>, version: u32) -> anyhow::Result<Arc<Self>> {
        static CACHE: Mutex<Vec<Arc<Ruleset>>> = Mutex::new(Vec::new());
        let mut cache = CACHE.lock();
        let kept = cache.iter().position(|ruleset| ruleset.made_for.hides_the_same(bounds)).map(|at| cache.remove(at));
        let ruleset = match kept.filter(|ruleset| ruleset.is_current()) {
            Some(ruleset) => ruleset,
            None => Self::build(bounds, version)?,
        };
        cache.insert(0, ruleset.clone());
        cache.truncate(KEPT);
        Ok(ruleset)
    }

    pub(super) fn build(bounds: &Arc<Bounds>, version: u32) -> anyhow::Result<Arc<Self>> {
        let started = SystemTime::now();
        let abi = ABI::from(version as i32);
        let mut rules = landlock::Ruleset::default().handle_access(AccessFs::from_write(abi) | AccessFs::ReadFile)?;
        if version >= SCOPES_SIGNALS {
            rules = rules.scope(Scope::from_all(abi))?;
        }
        let mut builder = Builder {
            rules: rules.create()?,
            hidden: BTreeSet::from(["/dev".into()]),
            split: BTreeSet::new(),
            stamps: BTreeMap::new(),
            located: HashMap::new(),
        };
        for listed in bounds.hidden() {
            builder.hide(&listed, !bounds.places.profiles.contains(&listed));
        }
        for device in DEVICES {
            builder.allow(device.as_ref(), AccessFs::from_file(abi) & !AccessFs::Execute);
        }
        // The home and the workspace are named in case a directory above them cannot be listed.
        let secrets: Vec<_> = bounds.places.secrets().iter().map(|secret| builder.locate(secret).0).collect();
        let named = bounds.readable.iter().chain(&bounds.places.home).chain([&bounds.workspace]).map(PathBuf::as_path);
        for root in ["/", "/dev/shm"].map(Path::new).into_iter().chain(named) {
            builder.stamp(root, false);
            if !secrets.iter().any(|secret| root.starts_with(secret)) {
                builder.allow_all_but_hidden(root);
            }
        }
        let Builder { rules, hidden, split, stamps, .. } = builder;
        let recent = started - CLOCK_TICK..started + Duration::from_secs(60);
        let settled = !stamps.values().any(|stamp| matches!(stamp, Some((_, Some(time))) if recent.contains(time)));
        let fd = Option::<OwnedFd>::from(rules).context("the kernel has no Landlock")?;
        Ok(Arc::new(Self { fd, hidden, split, made_for: bounds.clone(), stamps, settled }))
    }

    fn is_current(&self) -> bool {
        self.settled && self.stamps.iter().all(|((path, entries), then)| stamp(path, *entries) == *then)
    }

    /// Whether the command is likely to create files directly in a split directory. Those have no rule, so the
    /// supervisor has to open them for reading too, at the price of seeing every `open`.
    pub(super) fn may_miss_new_files(&self, bounds: &Bounds, access: Access) -> bool {
        // Downloads are what first creates a tool's cache, in the home directory.
        if access == Access::Network {
            return true;
        }
        let (caches, temporary) = (bounds.caches(), bounds.temporary());
        let mut writable = caches.iter().chain(&temporary).chain([&bounds.workspace]);
        writable.any(|root| self.split.contains(root)) || caches.first().is_some_and(|cache| !cache.exists())
    }

    /// Adds a rule for a directory. Makes one system call.
    pub(super) fn allow_reading(&self, directory: &OwnedFd) -> io::Result<()> {
        const PATH_BENEATH: u32 = 1;
        #[repr(C, packed)]
        struct Rule(u64, i32);
        let rule = Rule(AccessFs::ReadFile as u64, directory.as_raw_fd());
        // SAFETY: `Rule` has the layout of `landlock_path_beneath_attr`.
        checked(unsafe { libc::syscall(libc::SYS_landlock_add_rule, self.fd.as_raw_fd(), PATH_BENEATH, &rule, 0) })?;
        Ok(())
    }

    /// Confines the calling thread. Makes one system call.
    pub(super) fn enforce(&self) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.fd.as_raw_fd(), 0) })?;
        Ok(())
    }
}

struct Builder {
    rules: RulesetCreated,
    hidden: BTreeSet<PathBuf>,
    split: BTreeSet<PathBuf>,
    stamps: BTreeMap<(PathBuf, bool), Stamp>,
    located: HashMap<PathBuf, (PathBuf, bool)>,
}

impl Builder {
    /// [`real`], and whether anything is there. Listed paths share a few parents and most do not exist, so each name
    /// is looked at once, and none below one that is missing.
    fn locate(&mut self, path: &Path) -> (PathBuf, bool) {
        if let Some(known) = self.located.get(path) {
            return known.clone();
        }
        let plain = path.parent().zip(path.file_name()).and_then(|(parent, name)| {
            let (parent, exists) = self.locate(parent);
            let place = parent.join(name);
            let found = exists.then(|| place.symlink_metadata().ok()).flatten();
            (!found.as_ref().is_some_and(fs::Metadata::is_symlink)).then_some((place, found.is_some()))
        });
        let found = plain.unwrap_or_else(|| (real(path), path.exists()));
        self.located.insert(path.into(), found.clone());
        found
    }

    /// Hides what `listed` leads to and, with `contents`, what the links directly inside it lead to.
    fn hide(&mut self, listed: &Path, contents: bool) {
        let (path, exists) = self.locate(listed);
        // Watch for it to appear, vanish or become a link, unless it is covered by a hidden directory anyway.
        for place in [listed, &path] {
            let above = place.ancestors().skip(1).find(|above| self.locate(above).1);
            if let Some(above) = above.filter(|_| path != listed || !self.is_hidden(place)) {
                self.stamp(above, true);
            }
        }
        let Some(metadata) = exists.then(|| path.metadata().ok()).flatten() else { return };
        // What the user cannot read needs no hiding, and not splitting `/etc` saves hundreds of rules.
        if metadata.is_file() && rustix::fs::access(&path, rustix::fs::Access::READ_OK).is_err() {
            return;
        }
        if contents && metadata.is_dir() {
            self.stamp(&path, true);
            let entries = fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
            let targets = entries.filter(|entry| entry.is_symlink() && entry.is_file()).map(|link| real(&link));
            self.hidden.extend(targets.filter(|target| !target.starts_with("/dev")));
        }
        self.hidden.insert(path);
    }

    fn is_hidden(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.hidden.contains(above))
    }

    fn allow_all_but_hidden(&mut self, path: &Path) {
        if self.hidden.contains(path) || self.split.contains(path) {
            return;
        }
        // In the order of paths, a directory's descendants follow it directly.
        if !self.hidden.range(path.to_path_buf()..).next().is_some_and(|next| next.starts_with(path)) {
            return self.allow(path, AccessFs::ReadFile.into());
        }
        self.split.insert(path.into());
        self.stamp(path, true);
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            self.allow_all_but_hidden(&entry.path());
        }
    }

    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) {
        // A rule on a link itself allows nothing: what counts is the rule where it leads.
        if let Ok(fd) = rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) {
            // The kernel takes no rule for a few special file systems, which then stay unreadable.
            let _ = (&mut self.rules).add_rule(PathBeneath::new(fd, access));
        }
    }

    fn stamp(&mut self, path: &Path, entries: bool) {
        self.stamps.entry((path.into(), entries)).or_insert_with(|| stamp(path, entries));
    }
}

fn stamp(path: &Path, entries: bool) -> Stamp {
    let metadata = path.metadata().ok()?;
    // An inode's number is reused at once, so its birth is part of its identity.
    Some((metadata.ino(), if entries { metadata.modified().ok() } else { metadata.created().ok() }))
}
