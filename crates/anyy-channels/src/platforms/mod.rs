//! An adapter for each platform.

mod discord;
mod feishu;
mod slack;
mod telegram;
mod webhook;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use anyy_config::{ChannelConfig, ChatPlatform, Secrets};
pub use webhook::new_webhook_secret;

use crate::adapter::{Adapter, Fault};

const DEFAULT_HEARTBEAT_SECONDS: u64 = 30;

/// The adapter for a channel. Nothing is contacted yet.
pub fn adapter(config: &ChannelConfig, secrets: &Secrets) -> Result<Arc<dyn Adapter>> {
    let secret = |variable: &Option<String>| {
        anyhow::Ok(secrets.require(variable.as_deref().context("a credential is missing")?)?.trim().to_owned())
    };
    let base_url = |default: &str| config.base_url.as_deref().unwrap_or(default).trim_end_matches('/').to_owned();
    let heartbeat = Duration::from_secs(config.heartbeat_seconds.unwrap_or(DEFAULT_HEARTBEAT_SECONDS));
    Ok(match config.platform {
        ChatPlatform::Telegram => Arc::new(telegram::Telegram {
            base_url: base_url("https://api.telegram.org"),
            token: secret(&config.token_env)?,
            poll: heartbeat,
        }),
        ChatPlatform::Slack => Arc::new(slack::Slack {
            base_url: base_url("https://slack.com/api"),
            bot_token: secret(&config.token_env)?,
            app_token: secret(&config.app_token_env)?,
            heartbeat,
        }),
        ChatPlatform::Discord => Arc::new(discord::Discord {
            base_url: base_url("https://discord.com/api/v10"),
            token: secret(&config.token_env)?,
        }),
        ChatPlatform::Feishu | ChatPlatform::Lark => {
            let is_lark = config.platform == ChatPlatform::Lark;
            let base_url = base_url(if is_lark { "https://open.larksuite.com" } else { "https://open.feishu.cn" });
            let app_id = config.app_id.clone().unwrap_or_default();
            Arc::new(feishu::Feishu::new(base_url, app_id, secret(&config.secret_env)?))
        }
        ChatPlatform::Webhook => Arc::new(webhook::Webhook {
            signer: webhook::Signer::new(&secret(&config.secret_env)?)?,
            listen: config.listen.as_deref().map(str::parse).transpose()?,
            url: config.url.as_ref().map(|url| url.resolve(secrets)).transpose()?,
            client: anyy_net::builder().redirect(reqwest::redirect::Policy::none()).build()?,
        }),
    })
}

/// Tries a channel's credentials, and returns the name of its bot.
pub async fn identify(config: &ChannelConfig, secrets: &Secrets) -> Result<String> {
    Ok(adapter(config, secrets)?.identify().await?)
}

/// A history that the bot may not read must not keep it from receiving new messages.
fn unless_rejected(catch_up: Result<(), Fault>) -> Result<(), Fault> {
    if let Err(Fault::Rejected(reason)) = &catch_up {
        tracing::warn!("cannot read what was said while Anyy was away: {reason}");
        return Ok(());
    }
    catch_up
}
