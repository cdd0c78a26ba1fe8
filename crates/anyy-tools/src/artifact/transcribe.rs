//! Speech to text, by an OpenAI-compatible endpoint or a command.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use anyy_config::TranscriptionConfig;
use anyy_host::spawn::Command;
use anyy_runtime::{Call, unavailable};
use reqwest::multipart::{Form, Part};
use serde_json::Value;

const OPENAI: &str = "https://api.openai.com/v1";
const MAX_TEXT_BYTES: usize = 5_000_000;

/// Both kinds of transcriber go by `extension` to tell the recording's format.
pub async fn transcribe(call: &Call, recording: Vec<u8>, extension: &str) -> Result<String> {
    let (config, name) = (&call.settings.config.transcription, format!("recording.{extension}"));
    let text = match (&config.model, config.command.as_slice()) {
        (_, [program, arguments @ ..]) => by_command(call, program, arguments, recording, &name).await,
        (Some(model), []) => by_endpoint(call, config, model, recording, name).await,
        (None, []) => return Err(unavailable("it is audio, and `transcription` is not set up in config.yaml")),
    };
    let text = text.context("transcription failed")?;
    Ok(if text.trim().is_empty() { "(no speech was recognised)" } else { text.trim() }.to_owned())
}

async fn by_command(
    call: &Call,
    program: &str,
    arguments: &[String],
    recording: Vec<u8>,
    name: &str,
) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join(name);
    tokio::fs::write(&file, recording).await?;
    let arguments = arguments.iter().map(|word| word.replace("{file}", &file.to_string_lossy()));
    let command = Command::new(program, call.settings.child_environment()).args(arguments);
    let limit = Duration::from_millis(call.tool.timeout_ms);
    let output = command.current_dir(call.runtime.profile().dir()).run(&[], limit, MAX_TEXT_BYTES).await?;
    let complaint = anyy_text::decode(&output.stderr);
    ensure!(
        output.status.success(),
        "`{program}` ended with {}: {}",
        output.status,
        anyy_text::tail(complaint.trim(), 500)
    );
    Ok(anyy_text::decode(&output.stdout).into_owned())
}

async fn by_endpoint(
    call: &Call,
    config: &TranscriptionConfig,
    model: &str,
    recording: Vec<u8>,
    name: String,
) -> Result<String> {
    let mut form = Form::new().text("model", model.to_owned());
    if let Some(language) = &config.language {
        form = form.text("language", language.clone());
    }
    let base = config.base_url.as_ref().map_or(OPENAI, |url| url.as_str().trim_end_matches('/'));
    let mut request = anyy_net::client().post(format!("{base}/audio/transcriptions"));
    // OpenAI's key goes to no other server unless the user names it.
    if let Some(variable) = config.api_key_env.as_deref().or(config.base_url.is_none().then_some("OPENAI_API_KEY")) {
        request = request.bearer_auth(call.settings.secrets.require(variable)?);
    }
    let sent = request.multipart(form.part("file", Part::bytes(recording).file_name(name))).send().await;
    let response = sent.map_err(|error| anyhow!(anyy_net::describe(error)))?;
    let status = response.status();
    let body = anyy_net::read_body(response, MAX_TEXT_BYTES).await?;
    let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
    match reply["text"].as_str() {
        Some(text) if status.is_success() => Ok(text.to_owned()),
        _ => {
            let raw = anyy_text::decode(&body);
            bail!(
                "the endpoint answered {status}: {}",
                anyy_text::one_line(reply["error"]["message"].as_str().unwrap_or(&raw), 300)
            )
        }
    }
}
