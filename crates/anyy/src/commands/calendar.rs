//! `anyy calendar`: CalDAV accounts and feeds.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use anyy_config::{CalendarAccount, CalendarConfig, CalendarFeed};
use anyy_connectors::calendar::check;
use url::Url;

use super::connector::{self, Login, Setup};
use crate::context::{Context, misuse};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Log in to a CalDAV server, and save the account if that works
    Setup(Box<SetupArgs>),
    /// Add a read-only calendar from the web. Its address is stored in .env
    Subscribe {
        /// What to call it
        name: String,
        /// Its https:// or webcal:// address. Leave a private one out, to be asked for it
        url: Option<String>,
        /// Leave toolsets.default as it is
        #[arg(long)]
        no_activate: bool,
    },
    /// Read every calendar, and list them
    Status,
    /// Forget an account or a feed, and its stored secret. Its events stay on the server
    Remove { name: String },
}

#[derive(clap::Args)]
struct SetupArgs {
    /// The server, such as https://caldav.icloud.com, or one calendar on it
    #[arg(value_parser = server)]
    url: Url,
    /// The login
    #[arg(long)]
    username: String,
    /// What to call the account, such as work
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// The calendar that gets new events
    #[arg(long, value_name = "CALENDAR")]
    default: Option<String>,
    #[command(flatten)]
    login: Login,
    /// Leave toolsets.default as it is
    #[arg(long)]
    no_activate: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut setup = Setup::new(context)?;
    let calendars = setup.config.calendar.clone();
    let count = calendars.accounts.len() + calendars.feeds.len();
    match args.action.unwrap_or(Action::Status) {
        Action::Setup(args) => add(*args, setup).await,
        Action::Subscribe { name, url, no_activate } => {
            let variable = connector::variable("CALENDAR", &name, "URL");
            match url {
                Some(url) => setup.use_secret(&variable, url),
                None => setup.ask_secret(&variable, "The calendar's address"),
            }?;
            let feed = CalendarFeed { url: None, url_env: Some(variable) };
            let block = connector::block(&feed)?;
            let alone = CalendarConfig { feeds: [(name.clone(), feed)].into(), ..CalendarConfig::default() };
            let tested = test(&alone, &setup).await;
            setup
                .save(tested, "calendar", !no_activate, |document| document.set(&["calendar", "feeds", &name], block))
                .await
        }
        Action::Status => {
            ensure!(count > 0, "there is no calendar: run `anyy calendar setup` or `anyy calendar subscribe`");
            let none = CalendarConfig::default;
            let mut results = Vec::new();
            for (name, account) in &calendars.accounts {
                let alone = CalendarConfig { accounts: [(name.clone(), account.clone())].into(), ..none() };
                results.push((name.as_str(), test(&alone, &setup).await));
            }
            for (name, feed) in &calendars.feeds {
                let alone = CalendarConfig { feeds: [(name.clone(), feed.clone())].into(), ..none() };
                results.push((name.as_str(), test(&alone, &setup).await));
            }
            setup.report("calendar", results)
        }
        Action::Remove { name } => {
            let is_account = calendars.accounts.contains_key(&name);
            let known = is_account || calendars.feeds.contains_key(&name);
            ensure!(known, misuse(format!("there is no calendar account or feed {name}")));
            let (key, secret) = if is_account { ("accounts", "PASSWORD") } else { ("feeds", "URL") };
            let variable = connector::variable("CALENDAR", &name, secret);
            let removal = setup.remove(Some(&variable), |document| {
                document.remove(&["calendar", key, &name]);
                if count == 1 {
                    document.remove(&["calendar"]);
                    document.deactivate_toolset("calendar");
                }
            });
            removal.await
        }
    }
}

async fn add(args: SetupArgs, mut setup: Setup<'_>) -> Result<ExitCode> {
    let SetupArgs { url, username, default, .. } = args;
    let accounts = &setup.config.calendar.accounts;
    let same = accounts.iter().find(|(_, account)| account.url == url && account.username == username);
    let fresh = || connector::fresh_name(url.host_str().unwrap_or_default(), |name| accounts.contains_key(name));
    let name = args.account.or(same.map(|(name, _)| name.clone())).unwrap_or_else(fresh);
    let variable = connector::variable("CALENDAR", &name, "PASSWORD");
    let (password_env, token_command) = args.login.settings(&variable)?;
    let account = CalendarAccount { url, username, password_env, token_command };
    connector::valid(account.validate())?;
    args.login.ask(&mut setup, &variable, &account.username)?;

    let block = connector::block(&account)?;
    let alone = CalendarConfig { accounts: [(name.clone(), account)].into(), default, ..CalendarConfig::default() };
    let saved = setup.save(test(&alone, &setup).await, "calendar", !args.no_activate, |document| {
        document.set(&["calendar", "accounts", &name], block);
        if let Some(default) = alone.default {
            document.set(&["calendar", "default"], default);
        }
    });
    saved.await
}

async fn test(calendars: &CalendarConfig, setup: &Setup<'_>) -> Result<String> {
    check(calendars, setup.config.time_zone(), &setup.local).await
}

/// Providers often give only a host's name.
fn server(text: &str) -> Result<Url, url::ParseError> {
    if text.contains("://") { text.parse() } else { format!("https://{text}").parse() }
}
