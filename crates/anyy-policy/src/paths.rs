//! Files that deserve more care than their tool's descriptor gives them.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Risk;

/// Secrets in a profile.
const PROFILE_SECRETS: &[&str] = &[
    ".env",
    "gateway.token",
    "state.db",
    "state.db-wal",
    "state.db-shm",
    "state.db-journal",
    "credentials",
    "vault",
    "browser",
    "backups",
];

/// Key stores and logins under the home directory.
const HOME_SECRETS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".netrc",
    ".pgpass",
    ".my.cnf",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".vault-token",
    ".password-store",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".config/git/credentials",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/google-chrome",
    ".config/chromium",
    ".config/BraveSoftware",
    ".mozilla",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".hermes/.env",
    ".hermes/auth.json",
    ".openclaw/credentials",
    "Library/Keychains",
    "Library/Cookies",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Firefox",
];

/// What a login, a new shell or a common tool runs from the home directory.
const HOME_RUNS_LATER: &[&str] = &[
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".bashrc.d",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".zlogin",
    ".zlogout",
    ".cshrc",
    ".tcshrc",
    ".kshrc",
    ".xinitrc",
    ".xprofile",
    ".xsession",
    ".xsessionrc",
    ".pam_environment",
    ".gitconfig",
    ".vimrc",
    ".tmux.conf",
    ".cargo/env",
    ".cargo/config",
    ".cargo/config.toml",
    ".cargo/bin",
    ".local/bin",
    "bin",
    ".config/fish",
    ".config/nushell",
    ".config/git",
    ".config/nvim",
    ".config/systemd",
    ".config/autostart",
    ".config/environment.d",
    ".local/share/systemd",
    "Library/LaunchAgents",
];

const SYSTEM_SECRETS: &[&str] = &["/etc/shadow", "/etc/gshadow"];

const SYSTEM_RUNS_LATER: &[&str] = &[
    "/etc",
    "/private/etc",
    "/usr/lib/systemd",
    "/lib/systemd",
    "/var/spool/cron",
    "/Library/LaunchAgents",
    "/Library/LaunchDaemons",
];

/// What git runs, or reads its commands from, inside a git directory.
const GIT_RUNS_LATER: &[&str] = &["hooks", "config", "config.worktree", "commondir"];

/// Why a file needs a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathClass {
    /// Neither read nor changed without a person: the profile's secrets, `~/.ssh`, cloud logins.
    Secret,
    /// A profile's `config.yaml`.
    Config,
    /// A project's `.env` or a key store, by its name. A change needs a person.
    Credential,
    /// Something will run it outside any confinement. A change needs a person.
    RunsLater,
}

impl PathClass {
    /// The risk of a plan that changes such a file.
    pub const fn risk(self) -> Risk {
        match self {
            Self::Secret | Self::Credential => Risk::CredentialHigh,
            Self::Config => Risk::ConfigHigh,
            Self::RunsLater => Risk::Dangerous,
        }
    }

    /// Completes "PATH ..." in a prompt.
    pub const fn reason(self) -> &'static str {
        match self {
            Self::Secret => "holds secrets",
            Self::Config => "is Anyy's configuration",
            Self::Credential => "holds credentials",
            Self::RunsLater => "can run later, outside any confinement",
        }
    }
}

/// Where things are on this machine. All paths are absolute, with links resolved.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places {
    /// The user's home directory.
    pub home: Option<PathBuf>,
    /// The profile in use, and any others on the machine.
    pub profiles: Vec<PathBuf>,
    /// Programs that Anyy itself starts, such as the external hook.
    pub programs: Vec<PathBuf>,
    /// Where protected paths that are links really lead, as with a dotfiles repository.
    pub link_targets: Vec<(PathBuf, PathClass)>,
}

impl Places {
    /// The files and directories that a confined command must not read. They need not exist.
    pub fn secrets(&self) -> Vec<PathBuf> {
        self.listed(PathClass::Secret)
    }

    /// The fixed files and directories that a confined command must not change, apart from those of git directories.
    pub fn runs_later(&self) -> Vec<PathBuf> {
        self.listed(PathClass::RunsLater)
    }

    /// The fixed paths of one class.
    pub fn listed(&self, class: PathClass) -> Vec<PathBuf> {
        let (in_profile, in_home, absolute): (&[&str], &[&str], &[&str]) = match class {
            PathClass::Secret => (PROFILE_SECRETS, HOME_SECRETS, SYSTEM_SECRETS),
            PathClass::Config => (&["config.yaml"], &[], &[]),
            PathClass::Credential => (&[], &[], &[]),
            PathClass::RunsLater => (&[], HOME_RUNS_LATER, SYSTEM_RUNS_LATER),
        };
        let mut paths: Vec<PathBuf> = absolute.iter().map(PathBuf::from).collect();
        paths.extend(self.profiles.iter().flat_map(|profile| in_profile.iter().map(|name| profile.join(name))));
        paths.extend(self.home.iter().flat_map(|home| in_home.iter().map(|name| home.join(name))));
        paths.extend(self.link_targets.iter().filter(|(_, of)| *of == class).map(|(target, _)| target.clone()));
        if class == PathClass::RunsLater {
            paths.extend(self.programs.iter().cloned());
        }
        paths
    }

    /// The class of an absolute path, if it has one. Case is ignored, as macOS ignores it.
    pub fn classify(&self, path: &Path) -> Option<PathClass> {
        self.classifier()(path)
    }

    /// [`classify`](Self::classify) with its lists built once, for use on many paths.
    pub fn classifier(&self) -> impl Fn(&Path) -> Option<PathClass> + Send + Sync + use<> {
        let fold = |path: &Path| normalise(path).to_string_lossy().to_lowercase();
        let listed: Vec<(String, PathClass)> = [PathClass::Secret, PathClass::Config, PathClass::RunsLater]
            .into_iter()
            .flat_map(|class| self.listed(class).into_iter().map(move |path| (fold(&path), class)))
            .collect();
        move |path| {
            let path = fold(path);
            let within =
                |place: &str| path.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            listed.iter().find(|(place, _)| within(place)).map(|(_, class)| *class).or_else(|| by_name(&path))
        }
    }
}

fn by_name(path: &str) -> Option<PathClass> {
    let parts: Vec<&str> = path.split('/').collect();
    let name = *parts.last()?;
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if matches!(parts.as_slice(), ["", "proc", .., "environ" | "mem"]) {
        return Some(PathClass::Secret);
    }
    let is_env = name == ".env"
        || (name.starts_with(".env.") && !matches!(extension, "example" | "sample" | "template" | "dist"));
    if is_env
        || matches!(extension, "p12" | "pfx" | "jks" | "keystore" | "kdbx")
        || matches!(name, "id_rsa" | "id_ecdsa" | "id_ed25519" | ".netrc" | ".git-credentials")
    {
        return Some(PathClass::Credential);
    }
    let in_git = parts.iter().position(|part| *part == ".git").map(|at| &parts[at + 1..]);
    let runs_later = match in_git {
        // A `.git` file or link points git at another directory's hooks.
        Some([]) => true,
        Some(["modules" | "worktrees", rest @ ..]) => rest.iter().any(|part| GIT_RUNS_LATER.contains(part)),
        Some([first, ..]) => GIT_RUNS_LATER.contains(first),
        None => name == ".envrc",
    };
    runs_later.then_some(PathClass::RunsLater)
}

/// Removes `.` and `..` from a path without looking at the disk.
pub fn normalise(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if clean.file_name().is_some() => _ = clean.pop(),
            Component::ParentDir if clean.has_root() => {}
            part => clean.push(part),
        }
    }
    clean
}
