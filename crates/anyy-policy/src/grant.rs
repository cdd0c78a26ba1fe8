//! What a person allows by answering "for this session" or "always in this workspace".

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Access, CommandPattern, Descriptor, Facts, HostPattern, Source, normalise, shell::Script};

/// The tools whose changes inside the workspace share one grant.
const WORKSPACE_TOOLS: [&str; 4] = ["write_file", "patch", "bash", "process"];

/// A saved answer. How long it lasts is the store's business: pass only the grants in force.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The tool that was asked about.
    pub tool: String,
    /// Where that tool comes from.
    pub source: Source,
    /// Which calls it covers.
    pub scope: Scope,
    /// The most that a command gets under it.
    pub access: Access,
}

/// The calls that a grant covers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Every call of the tool.
    Any,
    /// Changes inside this workspace, by the file tools and by confined commands alike.
    Workspace(PathBuf),
    /// Commands that match these patterns.
    Commands(Vec<CommandPattern>),
    /// Files at or under these paths.
    Paths(Vec<PathBuf>),
    /// Calls that reach only these hosts. It also vouches for them, for every tool, after outside text.
    Hosts(Vec<HostPattern>),
    /// Calls with this [`Facts::grant_key`].
    Key(String),
}

impl Grant {
    pub(crate) fn is_for(&self, tool: &Descriptor) -> bool {
        match self.scope {
            Scope::Workspace(_) => shares_workspace_grant(tool),
            _ => self.source == tool.source && self.tool == tool.name,
        }
    }
}

fn shares_workspace_grant(tool: &Descriptor) -> bool {
    tool.source == Source::Builtin && WORKSPACE_TOOLS.contains(&tool.name.as_str())
}

pub(crate) fn is_under(path: &Path, directory: &Path) -> bool {
    directory.is_absolute() && normalise(path).starts_with(directory)
}

/// Whether the call can change nothing outside its workspace, beyond temporary files and build caches.
pub(crate) fn stays_in_workspace(facts: &Facts) -> bool {
    if facts.is_only_paths() {
        facts.paths.iter().all(|path| is_under(path, &facts.workspace))
    } else {
        facts.command.is_some() && facts.confined && facts.access <= Access::Workspace && facts.workspace.is_absolute()
    }
}

/// The grant that a lasting answer to this call would save, or `None` if no scope describes the call safely.
///
/// Offer it only where the [`Verdict`](crate::Verdict) says that a grant may be offered.
pub fn suggest(tool: &Descriptor, facts: &Facts) -> Option<Grant> {
    let hosts = |hosts: &[String]| {
        let exact = hosts.iter().map(|host| host.parse().ok().filter(|_| !host.contains('*')));
        exact.collect::<Option<Vec<_>>>().map(distinct).map(Scope::Hosts)
    };
    let mut access = facts.access.max(Access::Workspace);
    let scope = if !facts.unvouched_hosts.is_empty() {
        hosts(&facts.unvouched_hosts)?
    } else if let Some(key) = &facts.grant_key {
        Scope::Key(key.clone())
    } else if shares_workspace_grant(tool) && stays_in_workspace(facts) {
        access = Access::Workspace;
        Scope::Workspace(facts.workspace.clone())
    } else if let Some(command) = &facts.command {
        let script = Script::parse(command);
        if script.most_access(facts.confined)? < facts.access {
            return None;
        }
        Scope::Commands(distinct(script.patterns()?))
    } else if !facts.paths.is_empty() {
        Scope::Paths(distinct(facts.paths.iter().map(|path| grantable_place(path, facts)).collect()))
    } else if !facts.hosts.is_empty() {
        hosts(&facts.hosts)?
    } else {
        Scope::Any
    };
    Some(Grant { tool: tool.name.clone(), source: tool.source.clone(), scope, access })
}

/// A file's directory, or the file alone where that directory would take in the whole home or the root.
fn grantable_place(path: &Path, facts: &Facts) -> PathBuf {
    let path = normalise(path);
    let too_wide =
        |parent: &Path| parent.parent().is_none() || facts.home.as_ref().is_some_and(|home| home.starts_with(parent));
    path.parent().filter(|parent| !too_wide(parent)).unwrap_or(&path).to_owned()
}

fn distinct<T: PartialEq>(items: Vec<T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
            items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
        }
        let Self { tool, access, .. } = self;
        match &self.scope {
            Scope::Any => write!(f, "every call of {tool}"),
            Scope::Workspace(root) => {
                write!(f, "changes inside {}, by file tools and confined commands", root.display())
            }
            Scope::Commands(patterns) => {
                write!(
                    f,
                    "{tool}: {} with {access} access",
                    list(patterns.iter().map(|pattern| format!("`{pattern}`")))
                )
            }
            Scope::Paths(paths) => write!(f, "{tool} in {}", list(paths.iter().map(|path| path.display()))),
            Scope::Hosts(hosts) => write!(f, "{tool} on {}", list(hosts)),
            Scope::Key(key) => write!(f, "{tool}: {key}"),
        }
    }
}
