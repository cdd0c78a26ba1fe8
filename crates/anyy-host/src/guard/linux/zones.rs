//! What kind of place a path is, for a command that wants to change it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyy_policy::PathClass;

use crate::guard::Bounds;
use crate::guard::bounds::real;

/// Directories of installed packages, whose sample keys and settings are not the user's.
const PACKAGES: [&str; 2] = ["node_modules", "site-packages"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    Scratch,
    Workspace,
    /// In the workspace, but only a person may allow a change.
    Protected(PathClass),
    Temporary,
    Cache,
    Outside,
}

type Classifier = Box<dyn Fn(&Path) -> Option<PathClass> + Send + Sync>;

pub(super) struct Zones {
    /// The deepest root above a path gives its zone. Of two equal ones, the later does.
    roots: Vec<(PathBuf, Zone)>,
    runs_later: Vec<PathBuf>,
    classify: Classifier,
}

impl Zones {
    /// `hidden` is what Landlock hides.
    pub(super) fn new(bounds: &Bounds, hidden: &BTreeSet<PathBuf>) -> Self {
        let mut roots = Vec::new();
        let mut add = |zone, paths: Vec<PathBuf>| roots.extend(paths.into_iter().map(|path| (path, zone)));
        add(Zone::Temporary, bounds.temporary());
        add(Zone::Cache, bounds.caches());
        // A home below `/tmp` is still a home.
        add(Zone::Outside, bounds.places.home.iter().map(|home| real(home)).collect());
        add(Zone::Workspace, vec![bounds.workspace.clone()]);
        add(
            Zone::Outside,
            hidden.iter().cloned().chain(bounds.hidden()).chain(["/proc".into(), "/sys".into()]).collect(),
        );
        Self { roots, runs_later: bounds.runs_later(), classify: Box::new(bounds.places.classifier()) }
    }

    pub(super) fn of(&self, path: &Path) -> Zone {
        let above = self.roots.iter().filter(|(root, _)| is_within(path, root));
        let zone = match above.max_by_key(|(root, _)| root.as_os_str().len()) {
            Some((root, Zone::Temporary)) if root == path => return Zone::Outside,
            Some((_, Zone::Outside)) | None => return Zone::Outside,
            Some((_, zone)) => *zone,
        };
        let listed = self.runs_later.iter().any(|file| is_within(path, file));
        let in_package = || path.iter().any(|name| PACKAGES.iter().any(|packages| name == *packages));
        let in_git = || path.iter().any(|name| name.eq_ignore_ascii_case(".git"));
        match (zone, if listed { Some(PathClass::RunsLater) } else { (self.classify)(path) }) {
            (_, Some(PathClass::Secret | PathClass::Config)) => Zone::Outside,
            (_, None) | (Zone::Temporary, Some(PathClass::Credential)) => zone,
            // Caches hold whole repositories, as cargo's does.
            _ if !listed && (zone == Zone::Cache || (in_package() && !in_git())) => zone,
            (Zone::Workspace, Some(class)) => Zone::Protected(class),
            _ => Zone::Outside,
        }
    }

    /// Whether moving or linking something to or from `path` would move or replace a place that has rules of its own.
    pub(super) fn is_on_the_way(&self, path: &Path) -> bool {
        let special = self.roots.iter().filter(|(root, zone)| *zone != Zone::Cache || root != path);
        special.map(|(root, _)| root).chain(&self.runs_later).any(|place| is_within(place, path))
    }

    /// Whether a directory at `path` would be one from which git takes commands, like `.git/modules/NAME`.
    pub(super) fn would_hold_settings(&self, path: &Path) -> bool {
        self.of(&path.join("config")) != self.of(path)
    }

    /// Whether `path` has to exist before one of the caches can.
    pub(super) fn leads_to_cache(&self, path: &Path) -> bool {
        self.roots.iter().any(|(root, zone)| *zone == Zone::Cache && is_within(root, path))
    }
}

/// `Path::starts_with` for paths without `.` or doubled slashes. It runs some 200 times a call, and is much faster.
fn is_within(path: &Path, directory: &Path) -> bool {
    let directory = directory.as_os_str().as_encoded_bytes();
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(directory);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/") || directory.ends_with(b"/"))
}
