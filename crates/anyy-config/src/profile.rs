//! Where a profile's files are.

use std::{
    env, fs,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyy_policy::{PathClass, Places};

use crate::{Config, ConfigError};

/// One profile: a directory with its own configuration, secrets, database and gateway.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Profile {
    root: PathBuf,
    name: Option<String>,
    dir: PathBuf,
    user_home: Option<PathBuf>,
}

impl Profile {
    /// The profile that this process's `ANYY_HOME` (default `~/.anyy`) and `--profile` select. Creates nothing.
    pub fn locate(name: Option<&str>) -> Result<Self, ConfigError> {
        let user_home = env::home_dir();
        let root = env::var_os("ANYY_HOME").filter(|root| !root.is_empty()).map_or("~/.anyy".into(), PathBuf::from);
        let root = match (root.strip_prefix("~"), &user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            (Ok(_), None) => return Err(ConfigError::whole(&root, "there is no home directory", "Set ANYY_HOME.")),
            (Err(_), _) => root,
        };
        Self::new(root, name, user_home)
    }

    /// The profile called `name` under `root`, or `root`'s own. Creates nothing.
    pub fn new(root: impl AsRef<Path>, name: Option<&str>, user_home: Option<PathBuf>) -> Result<Self, ConfigError> {
        let root = std::path::absolute(&root).map_err(|error| ConfigError::io(root.as_ref(), &error))?;
        let is_legal = |name: &str| {
            name.len() <= 64
                && name.starts_with(|c: char| c.is_alphanumeric())
                && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        };
        let dir = match name {
            Some(name) if is_legal(name) => root.join("profiles").join(name),
            Some(name) => {
                let fix = "Use up to 64 letters, digits, `-`, `_` and `.`, starting with a letter or digit.";
                return Err(ConfigError::whole(&root, format!("`{name}` is not a profile name"), fix));
            }
            None => root.clone(),
        };
        Ok(Self { root, name: name.map(str::to_owned), dir, user_home })
    }

    /// Makes the directory if need be, and closes it to other users.
    pub fn create(&self) -> Result<(), ConfigError> {
        let create = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
            if fs::metadata(&self.dir)?.permissions().mode() & 0o077 != 0 {
                fs::set_permissions(&self.dir, fs::Permissions::from_mode(0o700))?;
            }
            Ok(())
        };
        create().map_err(|error| ConfigError::io(&self.dir, &error))
    }

    /// `ANYY_HOME`, which holds the named profiles too.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The name given with `--profile`.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The profile's own directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The user's home directory.
    pub fn user_home(&self) -> Option<&Path> {
        self.user_home.as_deref()
    }

    /// `config.yaml`.
    pub fn config_path(&self) -> PathBuf {
        self.dir.join("config.yaml")
    }

    /// `.env`.
    pub fn env_path(&self) -> PathBuf {
        self.dir.join(".env")
    }

    /// `state.db`.
    pub fn database_path(&self) -> PathBuf {
        self.dir.join("state.db")
    }

    /// `gateway.token`.
    pub fn token_path(&self) -> PathBuf {
        self.dir.join("gateway.token")
    }

    /// `gateway.lock`.
    pub fn lock_path(&self) -> PathBuf {
        self.dir.join("gateway.lock")
    }

    /// `skills/`.
    pub fn skills_dir(&self) -> PathBuf {
        self.dir.join("skills")
    }

    /// `logs/`.
    pub fn logs_dir(&self) -> PathBuf {
        self.dir.join("logs")
    }

    /// A path from the configuration: absolute, under `~`, or relative to the profile.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let full = match (path.strip_prefix("~"), &self.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.dir.join(path),
        };
        full.components().collect()
    }

    /// The protected places of this machine, as they are on disk now.
    pub fn places(&self, config: &Config) -> Places {
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let others = fs::read_dir(self.root.join("profiles")).into_iter().flatten().flatten().map(|entry| entry.path());
        let usual = self.user_home.iter().map(|home| home.join(".anyy"));
        let mut profiles: Vec<_> = [self.dir.clone(), self.root.clone()]
            .into_iter()
            .chain(usual)
            .chain(others)
            .map(|dir| real(&dir))
            .collect();
        profiles.sort();
        profiles.dedup();
        // In `[python3, policy.py]` the script is as much the hook as the program is.
        let hook = config.tool_governance.hook.iter().flat_map(|hook| hook.command.iter().enumerate());
        let programs =
            hook.map(|(index, word)| (index, self.resolve(word))).filter(|(index, path)| *index == 0 || path.is_file());
        let mut places = Places {
            home: self.user_home.as_deref().map(real),
            profiles,
            programs: programs.map(|(_, path)| real(&path)).collect(),
            link_targets: Vec::new(),
        };
        for class in [PathClass::Secret, PathClass::Config, PathClass::RunsLater] {
            let moved = places.listed(class).into_iter().filter(|path| path.exists()).filter_map(|path| {
                Some(real(&path)).filter(|target| *target != path && target != Path::new("/dev/null"))
            });
            places.link_targets.extend(moved.map(|target| (target, class)));
        }
        places
    }
}
