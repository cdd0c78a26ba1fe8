//! `anyy config`: checking and changing `config.yaml`.

use std::process::ExitCode;

use anyhow::Result;
use anyy_config::edit::{self, Document};
use anyy_config::{Config, ConfigError, Profile, Secrets};
use serde_json::json;

use crate::context::{Context, misuse};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check config.yaml and .env as the gateway would. Exits with 2 if it would refuse them
    Check,
    /// Set one key, and keep the rest of the file as it is
    Set {
        /// Such as limits.steps_per_turn
        key: String,
        /// A single value, or YAML in [] or {}
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove one key, so that its default applies
    Unset { key: String },
    /// Print the path of config.yaml
    Path,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let path = context.profile.config_path();
    match args.action {
        Action::Path => output::line(path.display())?,
        Action::Check => {
            let (config, secrets) = load(&context.profile)?;
            config
                .missing_variables(&secrets)
                .iter()
                .for_each(|missing| output::note(format_args!("Warning: {missing}")));
            let verdict = if path.exists() { "is valid" } else { "does not exist, so the defaults apply" };
            output::line(format_args!("{} {verdict}.", path.display()))?;
        }
        Action::Set { key, value } => {
            let value =
                edit::parse_value(&value).ok_or_else(|| misuse("the value starts with [ or { but is not YAML"))?;
            change(context, |document| document.set(&steps(&key), value.clone())).await?;
        }
        Action::Unset { key } => {
            let mut was_set = false;
            change(context, |document| was_set = document.remove(&steps(&key))).await?;
            if !was_set {
                return Err(misuse(format!("{} is not set in {}", json!(key), path.display())));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn steps(key: &str) -> Vec<&str> {
    key.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect()
}

async fn change(context: &Context, mut change: impl FnMut(&mut Document)) -> Result<()> {
    check_tool_names(&edit::preview(&context.profile, &mut change)?)?;
    edit::update(&context.profile, change)?;
    context.reload().await
}

/// The profile's files, if a gateway would take them. The secrets lie over this process's environment.
pub fn load(profile: &Profile) -> Result<(Config, Secrets), ConfigError> {
    let config = Config::load(profile)?;
    check_tool_names(&config)?;
    Ok((config, Secrets::load(profile)?.over_this_process()))
}

fn check_tool_names(config: &Config) -> Result<(), ConfigError> {
    let features = anyy_gateway::features();
    config.check_tool_names(&features.tools().iter().map(|tool| tool.spec().name.as_ref()).collect::<Vec<_>>())
}
