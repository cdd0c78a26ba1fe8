//! The questions of `anyy setup`.

use anyhow::Result;
use anyy_config::Secrets;
use anyy_models::discovery::{self, Offer, Variables};
use anyy_models::{Endpoint, PRESETS, Preset, Provider, ollama};
use anyy_runtime::endpoints;
use anyy_text::counted;
use url::Url;

use super::Choice;
use crate::context::misuse;
use crate::output::{ask, ask_secret, confirm, note};

/// Holds the key of a server that is no vendor's.
const OWN_KEY: &str = "ANYY_MODEL_API_KEY";
const LISTED_MODELS: usize = 20;

struct Candidate {
    label: String,
    provider: Provider,
    /// Known for a server that was found, and for a key with an address beside it.
    base_url: Option<Url>,
    key_variable: Option<&'static str>,
    /// Whether it runs here, or its key is set.
    found: bool,
}

/// Asks which server to use, and for its address and key where they are needed.
pub async fn server(choice: &mut Choice, secrets: &Secrets) -> Result<()> {
    let mut candidates = candidates(&endpoints::variables(secrets)).await;
    note("Where does your model run?");
    list(candidates.iter().map(|candidate| candidate.label.clone()));
    let picked = loop {
        let answer = ask("Provider", candidates[0].found.then_some("1"))?;
        let named =
            candidates.iter().position(|candidate| candidate.provider.preset().id.eq_ignore_ascii_case(&answer));
        match numbered(&answer, candidates.len()).or(named) {
            Some(index) => break candidates.swap_remove(index),
            None => note(format_args!("Give a number from 1 to {}.", candidates.len())),
        }
    };
    let Candidate { provider, mut base_url, key_variable, found, .. } = picked;
    if !found && key_variable.is_none() {
        base_url = Some(address(provider.is_self_hosted().then_some(provider.preset().base_url))?);
    }
    choice.server = Some((provider, base_url));
    let Some(variable) = choice.key_variable.as_deref().or(key_variable).or((!found).then_some(OWN_KEY)) else {
        return Ok(());
    };
    let is_optional = variable == OWN_KEY;
    let key = ask_secret(&match secrets.get(variable) {
        _ if is_optional => "API key (Enter if it needs none)".to_owned(),
        Some(_) => format!("API key (Enter keeps {variable})"),
        None => format!("API key, to store as {variable}"),
    })?;
    match key.is_empty() {
        true if is_optional => return Ok(()),
        true if secrets.get(variable).is_none() => return Err(misuse("the key is empty, so nothing was saved")),
        true => {}
        false => choice.typed_key = Some(key),
    }
    choice.key_variable = Some(variable.to_owned());
    Ok(())
}

/// What was found, then every other preset.
async fn candidates(variables: Variables<'_>) -> Vec<Candidate> {
    let servers = discovery::local_servers(variables).await;
    let running = servers.iter().map(|server| Candidate {
        label: format!(
            "{}: running at {} with {}",
            server.provider.preset().title,
            server.base_url,
            counted(server.offers.len(), "model")
        ),
        provider: server.provider,
        base_url: Some(server.base_url.clone()),
        key_variable: None,
        found: true,
    });
    let is_running = |preset: &&Preset| {
        preset.provider.is_self_hosted() && servers.iter().any(|server| server.provider == preset.provider)
    };
    let others = PRESETS.iter().filter(|preset| !is_running(preset)).map(|preset| from_preset(preset, variables));
    let mut all: Vec<_> = running.chain(others).collect();
    all.sort_by_key(|candidate| !candidate.found);
    all
}

fn from_preset(preset: &Preset, variables: Variables) -> Candidate {
    // "Any compatible server" is not sent OpenAI's key.
    let usual = preset.key_variables.first().copied().filter(|_| preset.provider != Provider::OpenAi);
    let own =
        |name: &str| variables(name).filter(|_| preset.key_variables.contains(&name) || !name.ends_with("_API_KEY"));
    let keyed = usual.and(discovery::key(preset.provider, variables)).zip(discovery::from_keys(&own));
    let Some(((variable, _), endpoint)) = keyed else {
        let is_installed = preset.provider == Provider::Ollama && which::which("ollama").is_ok();
        let state = if is_installed { ": installed; start it with `ollama serve`" } else { "" };
        let label = format!("{}{state}", preset.title);
        return Candidate { label, provider: preset.provider, base_url: None, key_variable: usual, found: false };
    };
    let base_url = (!endpoint.is_official()).then(|| endpoint.base_url.clone());
    let place = base_url.as_ref().map(|url| format!(", for {url}")).unwrap_or_default();
    let label = format!("{}: {variable} is set{place}", preset.title);
    Candidate { label, provider: endpoint.provider, base_url, key_variable: Some(variable), found: true }
}

fn address(usual: Option<&str>) -> Result<Url> {
    loop {
        match ask("Address", usual)?.parse::<Url>() {
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
            _ => note("Write it in full, such as http://127.0.0.1:8080/v1."),
        }
    }
}

/// Asks which of the server's models to use. Ollama can be given one that it does not have yet.
pub fn model(choice: &mut Choice, server: &Endpoint, offers: &[Offer]) -> Result<()> {
    let has = |name: &str| offers.iter().any(|offer| offer.name == name || offer.name == format!("{name}:latest"));
    let is_ollama = server.provider == Provider::Ollama;
    let mut options: Vec<_> = offers.iter().take(LISTED_MODELS).map(|offer| (offer.name.as_str(), "")).collect();
    options.extend(ollama::SUGGESTED.into_iter().filter(|(name, _)| is_ollama && !has(name)));
    list(options.iter().map(|(name, about)| format!("{name}  {about}")));
    if offers.len() > LISTED_MODELS {
        note(format_args!("  and {} more, which you can name", offers.len() - LISTED_MODELS));
    }
    let usual = Some(server.model.as_str()).filter(|name| !name.is_empty());
    let answer = ask("Model", usual.or(options.first().map(|(name, _)| *name)))?;
    let name = numbered(&answer, options.len()).map_or(answer.as_str(), |index| options[index].0);
    choice.pull = is_ollama && !has(name);
    if choice.pull && !confirm(&format!("Download {name} into Ollama?"))? {
        return Err(misuse(format!("Ollama does not have {name}, so nothing was saved")));
    }
    choice.name = Some(name.to_owned());
    Ok(())
}

fn list(labels: impl Iterator<Item = String>) {
    labels.zip(1..).for_each(|(label, number)| note(format_args!("{number:>4}  {}", label.trim_end())));
}

/// The index that a number from a list of `count` stands for.
fn numbered(answer: &str, count: usize) -> Option<usize> {
    answer.parse::<usize>().ok()?.checked_sub(1).filter(|index| *index < count)
}
