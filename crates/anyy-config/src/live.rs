//! A configuration that follows its file.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Config, ConfigError, Profile, Secrets, file};

type Check = Box<dyn Fn(&Config) -> Result<(), ConfigError> + Send + Sync>;

/// The last good configuration and secrets of a profile.
#[derive(Debug, Clone)]
pub struct Snapshot {
    /// The same `Arc` for as long as the file is unchanged.
    pub config: Arc<Config>,
    /// `.env` over this process's environment. [`Secrets::over`] puts a client's under it instead.
    pub secrets: Secrets,
    /// Why the files as they are now were refused, if they were.
    pub error: Option<ConfigError>,
}

/// Reloads on demand, so there is no watcher and nothing runs while idle.
pub struct Live {
    profile: Profile,
    check: Check,
    state: Mutex<State>,
}

struct State {
    /// The bytes last seen. Comparing them costs about as much as a `stat`, and misses no edit within one clock tick.
    seen: [Result<Vec<u8>, ConfigError>; 2],
    snapshot: Snapshot,
}

impl Live {
    /// Loads the profile. `check` refuses what the file's own rules cannot, such as an override that names no tool.
    pub fn open(
        profile: Profile,
        check: impl Fn(&Config) -> Result<(), ConfigError> + Send + Sync + 'static,
    ) -> Result<Self, ConfigError> {
        let seen = read(&profile);
        let config = parse(&profile, &seen[0], &check)?;
        let snapshot = Snapshot { config, secrets: Secrets::load(&profile)?.over_this_process(), error: None };
        Ok(Self { profile, check: Box::new(check), state: Mutex::new(State { seen, snapshot }) })
    }

    /// The profile that it follows.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// What was last loaded, without touching the disk.
    pub fn current(&self) -> Snapshot {
        self.state.lock().snapshot.clone()
    }

    /// Takes in any valid change to `config.yaml` or `.env`. An invalid file leaves its last good content in force.
    pub fn reload(&self) -> Snapshot {
        let mut state = self.state.lock();
        let now = read(&self.profile);
        if now != state.seen {
            let State { seen, snapshot } = &mut *state;
            let config = if now[0] == seen[0] && snapshot.error.is_none() {
                Ok(())
            } else {
                parse(&self.profile, &now[0], &self.check).map(|config| snapshot.config = config)
            };
            let secrets = Secrets::load(&self.profile).map(|secrets| snapshot.secrets = secrets.over_this_process());
            snapshot.error = config.and(secrets).err();
            *seen = now;
        }
        state.snapshot.clone()
    }

    /// Checks a proposed `config.yaml` exactly as a reload would.
    pub fn validate(&self, bytes: &[u8]) -> Result<(), ConfigError> {
        parse(&self.profile, &Ok(bytes.to_vec()), &self.check).map(drop)
    }
}

fn read(profile: &Profile) -> [Result<Vec<u8>, ConfigError>; 2] {
    [file::read(&profile.config_path()), file::read(&profile.env_path())]
}

fn parse(
    profile: &Profile,
    bytes: &Result<Vec<u8>, ConfigError>,
    check: &dyn Fn(&Config) -> Result<(), ConfigError>,
) -> Result<Arc<Config>, ConfigError> {
    let config = Config::parse(&anyy_text::decode(bytes.as_ref().map_err(Clone::clone)?), profile.config_path())?;
    check(&config)?;
    Ok(Arc::new(config))
}
