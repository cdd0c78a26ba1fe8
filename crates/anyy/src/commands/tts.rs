//! `anyy tts`: speech.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use anyy_config::{TtsConfig, TtsProvider};
use anyy_connectors::speech::check;

use super::connector::{self, Endpoint, Setup};
use crate::context::{Context, misuse};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Speak three words into a file, and save the settings if that works
    Setup(Box<SetupArgs>),
    /// Speak three words into a file
    Status,
    /// Turn speech off
    Remove,
}

#[derive(clap::Args)]
struct SetupArgs {
    /// openai, piper, espeak-ng or say [default: openai with --base-url, else say on macOS and espeak-ng elsewhere]
    #[arg(value_parser = provider)]
    provider: Option<TtsProvider>,
    /// The endpoint's model, or the path of piper's voice file
    #[arg(long)]
    model: Option<String>,
    /// The voice, by the provider's name for it
    #[arg(long)]
    voice: Option<String>,
    /// What to ask the endpoint for, if it cannot make opus: mp3, aac, flac or wav
    #[arg(long)]
    format: Option<String>,
    #[command(flatten)]
    endpoint: Endpoint,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let setup = Setup::new(context)?;
    match args.action.unwrap_or(Action::Status) {
        Action::Setup(args) => set_up(*args, setup).await,
        Action::Status => {
            ensure!(setup.config.tts.provider.is_some(), "speech is not set up: run `anyy tts setup`");
            setup.report("tts", vec![("tts", check(&setup.config.tts, &setup.local).await)])
        }
        Action::Remove => setup.remove(None, |document| _ = document.remove(&["tts"])).await,
    }
}

async fn set_up(args: SetupArgs, mut setup: Setup<'_>) -> Result<ExitCode> {
    let installed = match cfg!(target_os = "macos") {
        true => Some(TtsProvider::Say),
        false => setup.local.has("espeak-ng").then_some(TtsProvider::EspeakNg),
    };
    let provider = args.provider.or(args.endpoint.base_url.as_ref().map(|_| TtsProvider::Openai)).or(installed);
    let provider = provider.ok_or_else(|| misuse("install espeak-ng, or name openai or piper"))?;
    let model = match (provider, args.model) {
        // In the configuration, a relative path would start at the profile.
        (TtsProvider::Piper, Some(path)) => Some(std::path::absolute(path)?.to_string_lossy().into_owned()),
        (_, model) => model,
    };
    let config = TtsConfig {
        provider: Some(provider),
        model,
        voice: args.voice,
        base_url: args.endpoint.base_url.clone(),
        api_key_env: args.endpoint.api_key_env.clone(),
        format: args.format,
    };
    connector::valid(config.validate())?;
    if provider == TtsProvider::Openai {
        args.endpoint.ask(&mut setup)?;
    }
    let block = connector::block(&config)?;
    setup.save(check(&config, &setup.local).await, "tts", true, |document| document.set(&["tts"], block)).await
}

fn provider(text: &str) -> serde_json::Result<TtsProvider> {
    serde_json::from_value(text.into())
}
