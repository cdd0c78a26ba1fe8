//! `anyy channels add`: asks for a platform's credentials, and tries them before it saves anything.

use anyhow::{Context as _, Result, bail};
use anyy_config::{ChannelConfig, Config, Secrets, edit};
use serde_json::{Map, Value, json};

use crate::context::{Context, misuse};
use crate::output;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Platform {
    Telegram,
    Slack,
    Discord,
    Feishu,
    Lark,
    Webhook,
}

/// A credential is read from its variable, such as TELEGRAM_BOT_TOKEN, or else asked for.
#[derive(clap::Args)]
pub struct Args {
    platform: Platform,
    /// A name for the channel, if not the platform's
    #[arg(long)]
    name: Option<String>,
    /// Another address for the platform's API
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Webhook: where to take messages, such as 127.0.0.1:8645
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Webhook: where to post messages
    #[arg(long)]
    url: Option<String>,
}

const TELEGRAM: &str = "In Telegram, send /newbot to @BotFather. For groups, also turn /setprivacy off.";
const DISCORD: &str = "At https://discord.com/developers/applications, make an application and reset its bot's token.
Invite the bot to a server of yours with the `bot` scope. It needs no privileged intent.";
const SLACK: &str = "At https://api.slack.com/apps, create an app from the manifest below, and install it.
Under Basic Information, make an app-level token with the scope connections:write.";
const FEISHU: &str =
    "In the developer console (open.feishu.cn/app or open.larksuite.com/app), make a custom app with a bot.
Give it im:message, im:message.p2p_msg:readonly, im:message.group_at_msg:readonly and im:resource.
Once Anyy is connected, choose the long connection for events (im.message.receive_v1) and for callbacks
(card.action.trigger), and publish a version.";

fn slack_manifest() -> Value {
    let scopes = ["app_mentions:read", "chat:write", "commands", "files:read", "files:write", "im:history", "im:write"];
    json!({
        "display_information": {"name": "Anyy"},
        "features": {
            "bot_user": {"display_name": "Anyy"},
            "app_home": {"messages_tab_enabled": true, "messages_tab_read_only_enabled": false},
            "slash_commands": [{"command": "/anyy", "description": "A command for Anyy", "usage_hint": "help"}],
        },
        "oauth_config": {"scopes": {"bot": scopes}},
        "settings": {
            "socket_mode_enabled": true,
            "interactivity": {"is_enabled": true},
            "event_subscriptions": {"bot_events": ["app_mention", "message.im"]},
        },
    })
}

impl Platform {
    fn guide(self) -> String {
        match self {
            Self::Telegram => TELEGRAM.to_owned(),
            Self::Slack => format!("{SLACK}\n\n{}\n", slack_manifest()),
            Self::Discord => DISCORD.to_owned(),
            Self::Feishu | Self::Lark => FEISHU.to_owned(),
            Self::Webhook => "Requests in both directions are signed with one shared secret.".to_owned(),
        }
    }

    /// Each credential's key in the configuration, the end of its variable's name, and what to ask for.
    fn credentials(self) -> &'static [(&'static str, &'static str, &'static str)] {
        match self {
            Self::Telegram | Self::Discord => &[("token_env", "BOT_TOKEN", "Bot token")],
            Self::Slack => &[
                ("token_env", "BOT_TOKEN", "Bot token (xoxb-…)"),
                ("app_token_env", "APP_TOKEN", "App-level token (xapp-…)"),
            ],
            Self::Feishu | Self::Lark => &[("app_id", "APP_ID", "App ID"), ("secret_env", "APP_SECRET", "App secret")],
            Self::Webhook => &[("secret_env", "SECRET", "")],
        }
    }
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let (profile, platform) = (&context.profile, json!(args.platform));
    let name = args.name.unwrap_or_else(|| output::cell(&platform));
    if Config::load(profile)?.channels.contains_key(&name) {
        bail!(misuse(format!("there is a channel {name} already. Remove it, or choose another --name")));
    }
    if args.platform == Platform::Webhook && args.listen.is_none() && args.url.is_none() {
        bail!(misuse("a webhook needs --listen ADDR to receive, --url URL to send, or both"));
    }
    let mut block = Map::from_iter([("platform".to_owned(), platform)]);
    let options = [("base_url", args.base_url), ("listen", args.listen), ("url", args.url)];
    block.extend(options.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))));
    let prefix = name.to_uppercase().replace('-', "_");
    let prefix = if prefix.starts_with(|c: char| c.is_ascii_digit()) { format!("_{prefix}") } else { prefix };
    let variable = |suffix: &str| format!("{prefix}_{suffix}");
    block.extend(args.platform.credentials().iter().map(|(key, suffix, _)| (key.to_string(), variable(suffix).into())));
    // A bad name or option is refused before anyone is sent to fetch a token.
    edit::rewrite("", profile.config_path(), |config| config.set(&["channels", &name], block.clone()))?;

    output::note(args.platform.guide());
    let known = Secrets::load(profile)?.over_this_process();
    let mut secrets = Vec::new();
    for (key, suffix, question) in args.platform.credentials() {
        let value = match known.get(&variable(suffix)) {
            Some(value) => {
                output::note(format_args!("Using {}.", variable(suffix)));
                value.to_owned()
            }
            None if args.platform == Platform::Webhook => anyy_channels::new_webhook_secret()?,
            None if *key == "app_id" => output::ask(question, None)?,
            None => output::ask_secret(question)?,
        };
        match *key {
            _ if value.is_empty() => bail!(misuse(format!("no {} was given", question.to_lowercase()))),
            "app_id" => block["app_id"] = value.into(),
            _ => secrets.push((variable(suffix), value)),
        }
    }
    let channel: ChannelConfig = serde_json::from_value(block.clone().into())?;
    let bot = anyy_channels::identify(&channel, &Secrets::load(profile)?.over(secrets.clone())).await;
    let bot = bot.context("the credentials did not work, and nothing was saved")?;
    profile.create()?;
    secrets.iter().try_for_each(|(variable, value)| Secrets::set(profile, variable, value))?;
    edit::set(profile, &["channels", &name], block)?;
    output::line(match args.platform {
        Platform::Webhook => {
            format!("Added {name}. Its secret is {} in {}.", variable("SECRET"), profile.env_path().display())
        }
        _ => format!("Added {name}, as {bot}."),
    })?;
    output::note("`anyy gateway install` keeps it connected after a reboot.");
    match args.platform {
        Platform::Webhook => {
            context.call::<Value>("channels.list", json!({})).await?;
            output::line(format_args!("To let a sender in as the owner: anyy channels pair {name} SENDER"))
        }
        _ => super::pair::by_code(context, &name, "owner", false).await,
    }
}
