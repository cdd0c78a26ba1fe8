//! The configuration and environment that a turn runs with.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use anyy_config::{Config, ConfigError, Live, Profile, Secrets, Snapshot};
use anyy_host::spawn::Environment;
use anyy_policy::{PathClass, Places};
use anyy_protocol::Env;
use anyy_text::Masker;
use tokio::sync::watch;

use crate::{Builder, Runtime};

type Classifier = Box<dyn Fn(&Path) -> Option<PathClass> + Send + Sync>;

/// What stays the same for the length of a turn. The costlier parts are worked out when first asked for.
pub struct Settings {
    pub config: Arc<Config>,
    /// The profile's `.env`, over the client's environment, over the gateway's.
    pub secrets: Secrets,
    /// Why the files as they are now were refused. `config` is then the last good one.
    pub config_error: Option<ConfigError>,
    /// The environment of the client that asked for the turn.
    pub(crate) client_env: Option<Arc<Env>>,
    profile: Profile,
    masker: OnceLock<Masker>,
    child_environment: OnceLock<Environment>,
    places: OnceLock<(Places, Classifier)>,
}

impl Settings {
    /// The user's home directory.
    pub fn home(&self) -> Option<&Path> {
        self.profile.user_home()
    }

    /// Masks the configured secrets and the gateway's token.
    pub fn masker(&self) -> &Masker {
        self.masker.get_or_init(|| {
            let token = std::fs::read_to_string(self.profile.token_path()).unwrap_or_default();
            Masker::new(self.secrets.known(&self.config).into_iter().chain([("GATEWAY_TOKEN", token.trim())]))
        })
    }

    /// The client's variables, or the gateway's, without any secret.
    pub fn child_environment(&self) -> Environment {
        self.child_environment
            .get_or_init(|| {
                let all =
                    self.client_env.as_ref().map_or_else(Environment::of_this_process, |env| env.iter().collect());
                let known = self.secrets.known(&self.config).into_iter().map(|(_, value)| value.to_owned());
                all.without_secrets(&known.collect::<Vec<_>>(), &[])
            })
            .clone()
    }

    /// The protected places of this machine.
    pub fn places(&self) -> &Places {
        &self.protection().0
    }

    /// Why a path needs a person, if it does. It must be absolute, with its links resolved.
    pub fn classify(&self, path: &Path) -> Option<PathClass> {
        (self.protection().1)(path)
    }

    fn protection(&self) -> &(Places, Classifier) {
        self.places.get_or_init(|| {
            let places = self.profile.places(&self.config);
            let classifier = Box::new(places.classifier());
            (places, classifier)
        })
    }
}

pub(crate) struct Configuration {
    pub live: Live,
    /// The last snapshot that watchers were told of.
    announced: watch::Sender<Snapshot>,
}

impl Configuration {
    pub fn load(profile: &Profile, features: &Builder) -> Result<Self> {
        let names: Vec<_> = features.tools.iter().map(|tool| tool.spec().name.clone()).collect();
        let check =
            move |config: &Config| config.check_tool_names(&names.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        let live = Live::open(profile.clone(), check)?;
        Ok(Self { announced: watch::Sender::new(live.current()), live })
    }
}

impl Runtime {
    /// The configuration as it was last loaded. This does not touch the disk.
    pub fn config(&self) -> Arc<Config> {
        self.0.configuration.live.current().config
    }

    /// Takes in any change to `config.yaml` or `.env`, and gives the settings for work that no client asked for.
    pub fn settings(&self) -> Arc<Settings> {
        self.settings_for(None)
    }

    /// Like [`Runtime::settings`], with a client's environment.
    pub fn settings_for(&self, client_env: Option<Arc<Env>>) -> Arc<Settings> {
        let Snapshot { config, mut secrets, error } = self.reload();
        if let Some(env) = &client_env {
            let own = Environment::of_this_process();
            secrets = secrets.over(own.iter().chain(env.iter().map(|(name, value)| (name.as_str(), value.as_str()))));
        }
        Arc::new(Settings {
            config,
            secrets,
            config_error: error,
            client_env,
            profile: self.profile().clone(),
            masker: OnceLock::new(),
            child_environment: OnceLock::new(),
            places: OnceLock::new(),
        })
    }

    /// Changes whenever a reload finds new settings or secrets.
    pub fn watch_config(&self) -> watch::Receiver<Snapshot> {
        self.0.configuration.announced.subscribe()
    }

    pub(crate) fn reload(&self) -> Snapshot {
        let now = self.0.configuration.live.reload();
        self.0.configuration.announced.send_if_modified(|last| {
            let changed = !Arc::ptr_eq(&last.config, &now.config) || last.secrets != now.secrets;
            if let Some(error) = now.error.as_ref().filter(|error| last.error.as_ref() != Some(error)) {
                tracing::warn!("keeping the last good configuration: {error}");
            }
            *last = now.clone();
            changed
        });
        now
    }
}
