//! The `channels` block.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Deref;

use anyy_policy::ToolsetList;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Problem;

/// Chat channels, by name.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct ChannelsConfig(BTreeMap<String, ChannelConfig>);

impl Deref for ChannelsConfig {
    type Target = BTreeMap<String, ChannelConfig>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl ChannelsConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        self.iter().try_for_each(|(name, channel)| channel.validate(name).map_err(|problem| problem.under(name)))
    }
}

/// A service that carries messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChatPlatform {
    Telegram,
    Slack,
    Discord,
    Feishu,
    /// Feishu as it is offered outside mainland China.
    Lark,
    Webhook,
}

impl ChatPlatform {
    /// The keys of a channel that only some platforms have: those that this one needs, and those that it may have.
    fn keys(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Telegram => (&["token_env"], &["base_url", "heartbeat_seconds"]),
            Self::Slack => (&["token_env", "app_token_env"], &["base_url", "heartbeat_seconds"]),
            Self::Discord => (&["token_env"], &["base_url"]),
            Self::Feishu | Self::Lark => (&["app_id", "secret_env"], &["base_url"]),
            Self::Webhook => (&["secret_env"], &["listen", "url"]),
        }
    }
}

/// One bot on one platform.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChannelConfig {
    pub platform: ChatPlatform,
    /// `false` disconnects it. What is queued for it waits.
    pub enabled: Option<bool>,
    /// The variable that holds the bot's token.
    pub token_env: Option<String>,
    /// The variable that holds Slack's app-level token.
    pub app_token_env: Option<String>,
    /// Feishu's id for the app.
    pub app_id: Option<String>,
    /// The variable that holds Feishu's app secret, or the webhook's shared secret.
    pub secret_env: Option<String>,
    /// Replaces the address of the platform's API.
    pub base_url: Option<String>,
    /// How long a connection may be silent before it is checked, where the platform leaves that to the client.
    pub heartbeat_seconds: Option<u64>,
    /// The address on which a webhook takes messages.
    pub listen: Option<String>,
    /// Where a webhook posts messages.
    pub url: Option<crate::Template>,
    /// Narrows the toolsets of the owner's direct chat.
    pub toolsets: Option<ToolsetList>,
    /// Narrows the toolsets of groups and guests' chats.
    pub shared_toolsets: Option<ToolsetList>,
    /// `false` keeps notices that belong to no chat away from this channel.
    pub notify: Option<bool>,
}

impl ChannelConfig {
    /// The address that means "wherever the owner is reached", and so cannot name a channel.
    pub const OWNER: &str = "owner";
    /// What a receipt calls the terminal, which cannot name a channel either.
    pub const TERMINAL: &str = "terminal";

    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    /// Whether notices that belong to no chat may go to the owner here.
    pub fn takes_notices(&self) -> bool {
        let can_send = self.platform != ChatPlatform::Webhook || self.url.is_some();
        self.is_enabled() && can_send && self.notify != Some(false)
    }

    /// The variables that hold its secrets.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        [&self.token_env, &self.app_token_env, &self.secret_env].into_iter().filter_map(Option::as_deref)
    }

    fn validate(&self, name: &str) -> Result<(), Problem> {
        let is_word = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c));
        if !is_word || !(1..=32).contains(&name.len()) || [Self::OWNER, Self::TERMINAL].contains(&name) {
            let fix = "Use up to 32 lower-case letters, digits, - and _, other than `owner` and `terminal`.";
            return Err(Problem::new("", "this cannot name a channel", fix));
        }
        self.validate_keys()?;
        let variables =
            [("token_env", &self.token_env), ("app_token_env", &self.app_token_env), ("secret_env", &self.secret_env)];
        for (key, variable) in variables {
            if variable.as_deref().is_some_and(|variable| !crate::dotenv::is_name(variable)) {
                let fix = "Put the secret in .env, and the name of its variable here.";
                return Err(Problem::new(key, "this is not the name of a variable", fix));
            }
        }
        let url = self.url.as_ref().filter(|url| !url.has_references()).map(crate::Template::as_written);
        for (key, url) in [("base_url", self.base_url.as_deref()), ("url", url)] {
            if url.is_some_and(|url| !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))) {
                return Err(Problem::new(key, "this is not a web address", "Start it with https:// or http://."));
            }
        }
        if self.listen.as_ref().is_some_and(|listen| listen.parse::<SocketAddr>().is_err()) {
            return Err(Problem::new("listen", "this is not an IP address and port", "Write it like 127.0.0.1:8645."));
        }
        if self.heartbeat_seconds.is_some_and(|seconds| !(1..=600).contains(&seconds)) {
            return Err(Problem::new("heartbeat_seconds", "this is out of range", "Use 1 to 600."));
        }
        if self.platform == ChatPlatform::Webhook && self.listen.is_none() && self.url.is_none() {
            return Err(Problem::new("", "the webhook neither receives nor sends", "Add `listen`, `url` or both."));
        }
        Ok(())
    }

    fn validate_keys(&self) -> Result<(), Problem> {
        let (needed, optional) = self.platform.keys();
        let given = [
            ("token_env", self.token_env.is_some()),
            ("app_token_env", self.app_token_env.is_some()),
            ("app_id", self.app_id.is_some()),
            ("secret_env", self.secret_env.is_some()),
            ("base_url", self.base_url.is_some()),
            ("heartbeat_seconds", self.heartbeat_seconds.is_some()),
            ("listen", self.listen.is_some()),
            ("url", self.url.is_some()),
        ];
        for (key, is_given) in given {
            if needed.contains(&key) && !is_given {
                return Err(Problem::new("", format!("`{key}` is missing"), "Add it, or run `anyy channels add`."));
            }
            if is_given && !needed.contains(&key) && !optional.contains(&key) {
                return Err(Problem::new(key, format!("{:?} has no such setting", self.platform), "Remove it."));
            }
        }
        Ok(())
    }
}
