//! `anyy images`: image generation.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use anyy_config::MediaGenerationConfig;
use anyy_connectors::images::check;

use super::connector::{self, Endpoint, Setup};
use crate::context::Context;

/// The name of both the toolset and its block.
const NAME: &str = "media_generation";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Try the endpoint and its key without drawing anything, and save them if they work
    Setup(Box<SetupArgs>),
    /// Try the endpoint and its key
    Status,
    /// Turn image generation off
    Remove,
}

#[derive(clap::Args)]
struct SetupArgs {
    /// The image model
    #[arg(long, default_value = "gpt-image-1")]
    model: String,
    /// The size of an image when the call names none, as 1024x1024
    #[arg(long)]
    size: Option<String>,
    /// The endpoint's quality setting, which decides the price
    #[arg(long)]
    quality: Option<String>,
    #[command(flatten)]
    endpoint: Endpoint,
    /// Leave toolsets.default as it is
    #[arg(long)]
    no_activate: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut setup = Setup::new(context)?;
    match args.action.unwrap_or(Action::Status) {
        Action::Setup(args) => {
            let SetupArgs { model, size, quality, endpoint, no_activate } = *args;
            let (base_url, api_key_env) = (endpoint.base_url.clone(), endpoint.api_key_env.clone());
            let config = MediaGenerationConfig { model: Some(model), base_url, api_key_env, size, quality };
            connector::valid(config.validate())?;
            endpoint.ask(&mut setup)?;
            let (tested, block) = (check(&config, &setup.local).await, connector::block(&config)?);
            setup.save(tested, NAME, !no_activate, |document| document.set(&[NAME], block)).await
        }
        Action::Status => {
            let config = &setup.config.media_generation;
            ensure!(config.model.is_some(), "image generation is not set up: run `anyy images setup`");
            setup.report(NAME, vec![(NAME, check(config, &setup.local).await)])
        }
        Action::Remove => {
            let removal = setup.remove(None, |document| {
                document.remove(&[NAME]);
                document.deactivate_toolset(NAME);
            });
            removal.await
        }
    }
}
