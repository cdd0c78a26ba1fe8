//! `anyy email`: mail accounts.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use anyy_config::{EmailAccount, MailSecurity, MailServer};
use anyy_connectors::email::check;
use futures_util::future::join_all;

use super::connector::{self, Login, Setup};
use crate::context::{Context, misuse};
use crate::output;

/// Mail domains, their IMAP and SMTP servers, and whether those file sent mail themselves.
const PROVIDERS: [(&[&str], &str, &str, bool); 8] = [
    (&["gmail.com", "googlemail.com"], "imap.gmail.com", "smtp.gmail.com", true),
    (&["outlook.com", "hotmail.com", "live.com"], "outlook.office365.com", "smtp-mail.outlook.com:587", true),
    (&["icloud.com", "me.com", "mac.com"], "imap.mail.me.com", "smtp.mail.me.com:587", false),
    (&["yahoo.com"], "imap.mail.yahoo.com", "smtp.mail.yahoo.com", false),
    (&["fastmail.com"], "imap.fastmail.com", "smtp.fastmail.com", false),
    (&["qq.com", "foxmail.com"], "imap.qq.com", "smtp.qq.com", false),
    (&["163.com"], "imap.163.com", "smtp.163.com", false),
    (&["126.com"], "imap.126.com", "smtp.126.com", false),
];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Log in to a mailbox, and save it if that works
    Setup(Box<SetupArgs>),
    /// Log in to every account, and show its folders
    Status,
    /// Forget an account and its stored password. Its mail stays on the server
    Remove { account: String },
}

#[derive(clap::Args)]
struct SetupArgs {
    /// Your mail address
    address: Option<String>,
    /// What to call the account, such as work
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Your name, as recipients see it
    #[arg(long)]
    name: Option<String>,
    /// The login, if it is not the address
    #[arg(long)]
    username: Option<String>,
    /// Where mail is read [default port: 993]
    #[arg(long, value_name = "HOST[:PORT]")]
    imap: Option<String>,
    /// Where mail is sent [default port: 465]
    #[arg(long, value_name = "HOST[:PORT]")]
    smtp: Option<String>,
    /// tls, starttls or none, if the IMAP port does not tell
    #[arg(long, value_name = "MODE", value_parser = security)]
    imap_security: Option<MailSecurity>,
    /// tls, starttls or none, if the SMTP port does not tell
    #[arg(long, value_name = "MODE", value_parser = security)]
    smtp_security: Option<MailSecurity>,
    /// Never send from this account
    #[arg(long, conflicts_with = "smtp")]
    read_only: bool,
    #[command(flatten)]
    login: Login,
    /// Leave toolsets.default as it is
    #[arg(long)]
    no_activate: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let setup = Setup::new(context)?;
    let email = &setup.config.email;
    match args.action.unwrap_or(Action::Status) {
        Action::Setup(args) => add(*args, setup).await,
        Action::Status => {
            ensure!(!email.accounts.is_empty(), "there is no mail account: run `anyy email setup`");
            let results = join_all(email.accounts.values().map(|account| check(account, &setup.local))).await;
            setup.report("email", email.accounts.keys().map(String::as_str).zip(results).collect())
        }
        Action::Remove { account } => {
            ensure!(email.accounts.contains_key(&account), misuse(format!("there is no mail account {account}")));
            let variable = password_variable(&account);
            let removal = setup.remove(Some(&variable), |document| {
                document.remove(&["email", "accounts", &account]);
                if email.default.as_ref() == Some(&account) {
                    document.remove(&["email", "default"]);
                }
                if email.accounts.len() == 1 {
                    document.remove(&["email"]);
                    document.deactivate_toolset("email");
                }
            });
            removal.await
        }
    }
}

async fn add(args: SetupArgs, mut setup: Setup<'_>) -> Result<ExitCode> {
    let address = args.address.map_or_else(|| ask("Mail address", None, "the address"), Ok)?;
    let domain = address.rsplit_once('@').map(|(_, domain)| domain.to_lowercase());
    let domain = domain.ok_or_else(|| misuse("a mail address is written as you@example.com"))?;
    let provider = PROVIDERS.iter().find(|(domains, ..)| domains.contains(&domain.as_str()));
    let server = |given: Option<String>, known: Option<&str>, kind: &str, port, security| {
        let asked =
            || ask(&format!("{} server", kind.to_uppercase()), Some(&format!("{kind}.{domain}")), &format!("--{kind}"));
        parse_server(&given.or(known.map(str::to_owned)).map_or_else(asked, Ok)?, port, security)
    };
    let imap = server(args.imap, provider.map(|known| known.1), "imap", 993, args.imap_security)?;
    let smtp =
        (!args.read_only).then(|| server(args.smtp, provider.map(|known| known.2), "smtp", 465, args.smtp_security));

    let existing = setup.config.email.clone();
    let same = existing.accounts.iter().find(|(_, account)| account.address.eq_ignore_ascii_case(&address));
    let name = args.account.or(same.map(|(name, _)| name.clone()));
    let name = name.unwrap_or_else(|| connector::fresh_name(&domain, |name| existing.accounts.contains_key(name)));
    let variable = password_variable(&name);
    let (password_env, token_command) = args.login.settings(&variable)?;
    let account = EmailAccount {
        name: args.name.or(same.and_then(|(_, account)| account.name.clone())),
        username: args.username,
        smtp: smtp.transpose()?,
        save_sent: provider.filter(|known| known.3).map(|_| false),
        address,
        password_env,
        token_command,
        imap,
    };
    connector::valid(account.validate())?;
    args.login.ask(&mut setup, &variable, account.username())?;

    let block = connector::block(&account)?;
    let saved = setup.save(check(&account, &setup.local).await, "email", !args.no_activate, |document| {
        document.set(&["email", "accounts", &name], block);
        // The account that has been sending goes on doing so.
        if let (None, Some(first)) = (&existing.default, existing.accounts.keys().find(|other| **other != name)) {
            document.set(&["email", "default"], first.as_str());
        }
    });
    saved.await
}

/// Asks only at a terminal: what comes through a pipe is the password, which must not be taken for a host's name.
fn ask(question: &str, default: Option<&str>, option: &str) -> Result<String> {
    ensure!(std::io::stdin().is_terminal(), misuse(format!("give {option}")));
    output::ask(question, default)
}

fn parse_server(text: &str, usual_port: u16, security: Option<MailSecurity>) -> Result<MailServer> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().map_err(|_| misuse(format!("`{text}` is not HOST or HOST:PORT")))?),
        None => (text, usual_port),
    };
    Ok(MailServer { host: host.trim_matches(['[', ']']).to_owned(), port, security })
}

fn security(text: &str) -> serde_json::Result<MailSecurity> {
    serde_json::from_value(text.into())
}

fn password_variable(account: &str) -> String {
    connector::variable("EMAIL", account, "PASSWORD")
}
