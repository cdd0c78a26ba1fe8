//! `anyy setup`: connecting a model. Nothing is saved until it has answered.

mod questions;
mod trial;

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use anyy_config::edit::{self, Document};
use anyy_config::{ModelConfig, Secrets};
use anyy_models::discovery::{self, Offer};
use anyy_models::{Endpoint, PRESETS, Provider};
use anyy_runtime::endpoints;
use clap::builder::PossibleValuesParser;
pub use trial::try_out;
use url::Url;

use crate::context::{Context, misuse};
use crate::output;

/// Settings that suit one server only. Its headers and key, above all, must not go to the next.
const OF_ONE_SERVER: [&str; 10] = [
    "name",
    "base_url",
    "api_key_env",
    "api_key",
    "headers",
    "extra_body",
    "context_tokens",
    "output_tokens",
    "vision",
    "reasoning",
];

/// Without --provider, --base-url or --model, it asks.
#[derive(clap::Args)]
pub struct Args {
    /// The provider, or for another server the API that it speaks
    #[arg(long, value_parser = PossibleValuesParser::new(PRESETS.iter().map(|preset| preset.id)))]
    provider: Option<String>,
    /// The server's address, if it is not the provider's usual one
    #[arg(long, value_name = "URL")]
    base_url: Option<Url>,
    /// The model. Alone, this keeps the configured server
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The variable that holds the key
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// Download the model into Ollama first
    #[arg(long, requires = "model")]
    pull: bool,
    /// Save without asking the model for a reply
    #[arg(long)]
    no_test: bool,
}

/// What is to change in the `model` block.
#[derive(Default)]
struct Choice {
    /// `None` keeps the configured server.
    server: Option<(Provider, Option<Url>)>,
    key_variable: Option<String>,
    /// A value for that variable, to store in `.env`.
    typed_key: Option<String>,
    name: Option<String>,
    /// The window that the server reports for the model.
    context_tokens: Option<u64>,
    pull: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (config, secrets) = super::config::load(&context.profile)?;
    let provider = args.provider.as_deref().and_then(Provider::from_id);
    let asks = provider.is_none() && args.base_url.is_none() && args.model.is_none();
    let server =
        provider.or(args.base_url.as_ref().map(|_| Provider::OpenAi)).map(|provider| (provider, args.base_url));
    let mut choice =
        Choice { server, key_variable: args.api_key_env, name: args.model, pull: args.pull, ..Choice::default() };
    if asks {
        questions::server(&mut choice, &secrets).await?;
    }
    let secrets = match (&choice.key_variable, &choice.typed_key) {
        (Some(name), Some(key)) => secrets.with(name, key),
        _ => secrets,
    };
    let proposed = |choice: &Choice| {
        edit::preview(&context.profile, |document| choice.apply(&config.model, document)).map(|config| config.model)
    };

    let server = endpoints::prepare(&proposed(&choice)?, &secrets).await.context("nothing was saved")?;
    // Many servers cannot list their models. One that is down or refuses the key fails the trial.
    let offers = if args.no_test && !asks { Vec::new() } else { discovery::offers(&server).await.unwrap_or_default() };
    if asks {
        questions::model(&mut choice, &server, &offers)?;
    }
    choice.context_tokens = reported_window(&server, choice.name.as_deref(), &offers);
    let model = ModelConfig { fallbacks: Vec::new(), ..proposed(&choice)? };
    let endpoint = endpoints::resolve(&model, &secrets).await.context("nothing was saved")?.swap_remove(0);
    if choice.pull {
        if endpoint.provider != Provider::Ollama {
            return Err(misuse("--pull works only with Ollama"));
        }
        trial::pull(&endpoint).await.context("nothing was saved")?;
    }
    if !args.no_test {
        output::note(format_args!("Asking {} for a tool call…", endpoint.label()));
        match try_out(&endpoint).await.context("nothing was saved")? {
            Some(caveat) => output::note(format_args!("Warning: {caveat}")),
            None => output::note("It works."),
        }
    }

    if let (Some(name), Some(key)) = (&choice.key_variable, &choice.typed_key) {
        Secrets::set(&context.profile, name, key)?;
    }
    edit::update(&context.profile, |document| choice.apply(&config.model, document))?;
    context.reload().await?;
    output::line(format_args!(
        "Saved {} in {}. `anyy` opens the chat.",
        endpoint.label(),
        context.profile.config_path().display()
    ))?;
    if endpoint.api_key.is_some_and(|key| secrets.stored().all(|(_, stored)| stored.trim() != key)) {
        let file = context.profile.env_path();
        output::note(format_args!(
            "The key comes from this shell. Scheduled jobs and chat channels need it in {}.",
            file.display()
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// The model's window, where a turn would otherwise assume another. llama.cpp and vLLM are asked at each turn.
fn reported_window(server: &Endpoint, name: Option<&str>, offers: &[Offer]) -> Option<u64> {
    let offer = offers.iter().find(|offer| Some(offer.name.as_str()) == name)?;
    let assumed = Endpoint::new(server.provider, &offer.name, None).context_tokens;
    offer
        .context_tokens
        .filter(|tokens| *tokens != assumed && !matches!(server.provider, Provider::LlamaCpp | Provider::Vllm))
}

impl Choice {
    fn apply(&self, old: &ModelConfig, document: &mut Document) {
        if let Some((provider, url)) = &self.server {
            let id = provider.preset().id;
            let old_url = old.base_url.as_deref().and_then(|url| url.parse().ok());
            if old.provider.as_deref().unwrap_or("openai") != id || old_url != *url {
                OF_ONE_SERVER.iter().for_each(|key| _ = document.remove(&["model", key]));
            }
            document.set(&["model", "provider"], id);
            if let Some(url) = url {
                document.set(&["model", "base_url"], url.as_str());
            }
        }
        if let Some(name) = &self.name {
            document.set(&["model", "name"], name.as_str());
        }
        if let Some(variable) = &self.key_variable {
            document.remove(&["model", "api_key"]);
            document.set(&["model", "api_key_env"], variable.as_str());
        }
        if let Some(tokens) = self.context_tokens.filter(|_| document.get(&["model", "context_tokens"]).is_none()) {
            document.set(&["model", "context_tokens"], tokens);
        }
    }
}
