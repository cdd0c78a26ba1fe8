//! Where a confined command may read and write.

use std::path::{Path, PathBuf};

use anyy_policy::Places;
use serde::{Deserialize, Serialize};

use crate::spawn::Environment;

/// What tools keep under the home directory and can fetch or build again. The first is the one that most of them use.
const HOME_CACHES: &[&str] = &[
    ".cache",
    ".npm",
    ".bun/install/cache",
    ".yarn/berry/cache",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".gradle/caches",
    ".nuget/packages",
    ".ccache",
    "go/pkg",
    "Library/Caches",
];

/// The parts of cargo's home that hold neither programs, settings nor credentials.
const CARGO_CACHES: &[&str] =
    &["registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache", ".global-cache-journal"];

/// Variables with which a user moves a cache.
const CACHE_VARIABLES: &[&str] =
    &["XDG_CACHE_HOME", "CARGO_TARGET_DIR", "GOCACHE", "GOMODCACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR"];

/// The places that decide what a command may do. All paths are absolute; `workspace` and `scratch` have links resolved.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bounds {
    /// Secrets, profiles and files that run later. Profiles are hidden whole, apart from `readable`.
    pub places: Places,
    /// The directories in a profile that commands may read. One of them holds `scratch`.
    pub readable: Vec<PathBuf>,
    pub workspace: PathBuf,
    /// The session's private directory, which every level may write.
    pub scratch: PathBuf,
    /// Further places that `workspace` access may write.
    pub writable: Vec<PathBuf>,
    /// The user's environment, which says where caches and temporary files are.
    pub environment: Environment,
}

impl Bounds {
    /// What cannot be read, as listed: the paths need not exist, and may be links.
    pub(super) fn hidden(&self) -> Vec<PathBuf> {
        [self.places.profiles.clone(), self.places.secrets()].concat()
    }

    /// Whether the same files can be read within both.
    pub(super) fn hides_the_same(&self, other: &Self) -> bool {
        (&self.workspace, &self.readable, &self.places) == (&other.workspace, &other.readable, &other.places)
    }

    /// Whether the workspace and something hidden overlap, so that even a command that stays inside may meet a secret.
    pub fn workspace_holds_secrets(&self) -> bool {
        self.hidden().iter().any(|path| path.exists() && real(path).starts_with(&self.workspace))
            || self.places.secrets().iter().any(|secret| self.workspace.starts_with(secret))
    }

    pub(super) fn temporary(&self) -> Vec<PathBuf> {
        let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
        self.usable(usual.into_iter().chain(self.variable("TMPDIR")))
    }

    pub(super) fn caches(&self) -> Vec<PathBuf> {
        let home = self.places.home.as_deref();
        let cargo = self.variable("CARGO_HOME").or_else(|| Some(home?.join(".cargo")));
        let under = |base: Option<&Path>, names: &[&str]| -> Vec<PathBuf> {
            base.map(real).iter().flat_map(|base| names.iter().map(|name| base.join(name))).collect()
        };
        let moved = CACHE_VARIABLES.iter().filter_map(|name| self.variable(name));
        let listed = under(home, HOME_CACHES).into_iter().chain(under(cargo.as_deref(), CARGO_CACHES));
        // Their bases are resolved already, and most of them do not exist.
        let listed = listed.map(|path| if path.is_symlink() { real(&path) } else { path });
        let mut caches: Vec<_> = listed.collect();
        caches.extend(self.usable(moved.chain(self.writable.iter().cloned())));
        caches
    }

    /// The fixed files that run later, both where they are listed and where their links lead.
    pub(super) fn runs_later(&self) -> Vec<PathBuf> {
        let git = self.workspace.join(".git");
        let hooks = std::fs::read_dir(git.join("hooks")).into_iter().flatten().flatten();
        let linked = hooks.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink())).map(|hook| hook.path());
        let mut paths = self.places.runs_later();
        paths.extend(linked.chain([git.join("hooks"), git.join("config")].into_iter().filter(|path| path.exists())));
        let targets: Vec<_> = paths.iter().map(|path| real(path)).collect();
        paths.extend(targets);
        paths.sort();
        paths.dedup();
        paths
    }

    fn variable(&self, name: &str) -> Option<PathBuf> {
        self.environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// Resolves links, and drops what is part of the workspace anyway or would take in the whole home directory.
    fn usable(&self, paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        let is_home = |path: &PathBuf| self.places.home.as_ref() == Some(path) || path.parent().is_none();
        paths.map(|path| real(&path)).filter(|path| !is_home(path) && !path.starts_with(&self.workspace)).collect()
    }
}

/// Where `path` is or would be, with links resolved, dangling ones included.
pub(super) fn real(path: &Path) -> PathBuf {
    crate::changes::resolve(path).unwrap_or_else(|_| path.into())
}
