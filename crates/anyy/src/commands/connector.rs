//! What the set-up commands of email, calendar, speech and images share. Each tries its settings first, and saves
//! nothing unless they work.

use std::process::ExitCode;

use anyhow::Result;
use anyy_config::edit::{self, Document};
use anyy_config::{Config, Problem, Secrets};
use anyy_connectors::Local;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use crate::context::{Context, misuse};
use crate::output;

/// How to log in. With neither option, the password is asked for and stored in `.env`.
#[derive(clap::Args)]
pub struct Login {
    /// Take the password from this variable, instead of asking for it
    #[arg(long, value_name = "NAME")]
    password_env: Option<String>,
    /// Log in with the OAuth access token that this command prints
    #[arg(long, value_name = "COMMAND", conflicts_with = "password_env")]
    token_command: Option<String>,
}

/// Where an OpenAI-compatible API is.
#[derive(clap::Args)]
pub struct Endpoint {
    /// The endpoint, if it is not OpenAI's
    #[arg(long, value_name = "URL")]
    pub base_url: Option<Url>,
    /// The variable that holds its key. If that is not set, the key is asked for and stored in .env
    #[arg(long, value_name = "NAME")]
    pub api_key_env: Option<String>,
}

/// A command at work on the profile.
pub struct Setup<'a> {
    context: &'a Context,
    pub config: Config,
    pub local: Local,
    /// A secret that was typed in, and the variable that it will be stored as.
    typed: Option<(String, String)>,
}

impl Login {
    /// The account's `password_env` and `token_command`. `own` is the variable for a password that is typed in.
    pub fn settings(&self, own: &str) -> Result<(Option<String>, Option<Vec<String>>)> {
        let Some(command) = &self.token_command else {
            return Ok((Some(self.password_env.as_deref().unwrap_or(own).to_owned()), None));
        };
        Ok((None, Some(shlex::split(command).ok_or_else(|| misuse("--token-command has an unclosed quote"))?)))
    }

    pub fn ask(&self, setup: &mut Setup, own: &str, user: &str) -> Result<()> {
        match self.password_env.is_none() && self.token_command.is_none() {
            true => setup.ask_secret(own, &format!("App password for {user}")),
            false => Ok(()),
        }
    }
}

impl Endpoint {
    /// Asks for the key, if one is needed and not there yet.
    pub fn ask(&self, setup: &mut Setup) -> Result<()> {
        let variable = anyy_connectors::key_variable(self.base_url.as_ref(), self.api_key_env.as_deref());
        match variable.filter(|name| setup.local.secrets.get(name).is_none()) {
            Some(name) => setup.ask_secret(name, &format!("API key, to store as {name}")),
            None => Ok(()),
        }
    }
}

impl<'a> Setup<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        let config = Config::load(&context.profile)?;
        Ok(Self { local: Local::here(&context.profile, &config)?, context, config, typed: None })
    }

    pub fn ask_secret(&mut self, variable: &str, question: &str) -> Result<()> {
        self.use_secret(variable, output::ask_secret(question)?)
    }

    /// Has the test use this value, and not an older one in `.env`.
    pub fn use_secret(&mut self, variable: &str, value: String) -> Result<()> {
        if value.is_empty() {
            return Err(misuse("the answer is empty, so nothing was saved"));
        }
        self.local.secrets = Secrets::default().over([(variable, value.as_str())]);
        self.typed = Some((variable.to_owned(), value));
        Ok(())
    }

    /// Prints what the test found and saves the settings, or fails with why it did not pass.
    pub async fn save(
        &self,
        tested: Result<String>,
        toolset: &str,
        activate: bool,
        change: impl FnOnce(&mut Document),
    ) -> Result<ExitCode> {
        let found = tested.map_err(|error| error.context("nothing was saved"))?;
        edit::update(&self.context.profile, |document| {
            change(document);
            if activate {
                document.activate_toolset(toolset);
            }
        })?;
        if let Some((variable, value)) = &self.typed {
            Secrets::set(&self.context.profile, variable, value)?;
        }
        self.context.reload().await?;
        output::line(found)?;
        output::line(match activate || self.config.default_toolsets().contains(toolset) {
            true => format!("Saved. New sessions have the {toolset} toolset."),
            false => format!("Saved. Select the {toolset} toolset to use it."),
        })?;
        Ok(ExitCode::SUCCESS)
    }

    /// Applies a removal, and deletes the secret that set-up stored for it.
    pub async fn remove(&self, own: Option<&str>, change: impl FnOnce(&mut Document)) -> Result<ExitCode> {
        edit::update(&self.context.profile, change)?;
        let still_named = Config::load(&self.context.profile)?.variables();
        if let Some(variable) = own.filter(|own| !still_named.iter().any(|name| name == own)) {
            Secrets::remove(&self.context.profile, variable)?;
        }
        self.context.reload().await?;
        output::line("Removed.")?;
        Ok(ExitCode::SUCCESS)
    }

    /// Prints each test's result under its name. The command fails if one did.
    pub fn report(&self, toolset: &str, results: Vec<(&str, Result<String>)>) -> Result<ExitCode> {
        let passed = results.iter().all(|(_, result)| result.is_ok());
        for (name, result) in results {
            output::line(format_args!("{name}: {}", result.unwrap_or_else(|error| format!("{error:#}"))))?;
        }
        if !self.config.default_toolsets().contains(toolset) {
            output::line(format_args!("New sessions do not have {toolset}: it is not in toolsets.default."))?;
        }
        Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Refuses settings that `config.yaml` would not take, before anything is asked or dialled.
pub fn valid(checked: Result<(), Problem>) -> Result<()> {
    checked.map_err(|Problem { key, message, fix }| misuse(format!("{key}: {message}. {fix}")))
}

/// Settings as `config.yaml` has them: without the keys that are not set.
pub fn block(settings: &impl Serialize) -> Result<Value> {
    fn prune(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(prune);
        }
    }
    let mut value = serde_json::to_value(settings)?;
    prune(&mut value);
    Ok(value)
}

/// The variable for a secret of the account `name`, such as `EMAIL_WORK_PASSWORD`. Other characters than small
/// letters and digits are written in hexadecimal, so that one account's password cannot replace another's.
pub fn variable(kind: &str, name: &str, what: &str) -> String {
    let spell = |c: char| match c {
        'a'..='z' | '0'..='9' => c.to_ascii_uppercase().to_string(),
        _ => format!("_{:X}_", u32::from(c)),
    };
    format!("{kind}_{}_{what}", name.chars().map(spell).collect::<String>())
}

/// A name for a new account: the provider's, as in `example` for `dav.example.com`, with a number if that is taken.
pub fn fresh_name(host: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let provider = host.rsplit('.').skip(1).find(|label| !["co", "com", "org", "net", "ac", "edu"].contains(label));
    let provider = provider.filter(|_| host.parse::<std::net::IpAddr>().is_err()).unwrap_or("main").to_lowercase();
    let mut names = [provider.clone()].into_iter().chain((2..).map(|number| format!("{provider}{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}
