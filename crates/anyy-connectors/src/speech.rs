//! The `tts` toolset: speech from an OpenAI-compatible endpoint or a local program.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use anyy_config::{TtsConfig, TtsProvider};
use anyy_runtime::{Call, Governance, MAX_ARTIFACT_BYTES, Output, Plan, Session, Settings, Spec, Tool, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::api::Api;
use crate::{Local, given, local};

/// The limit of OpenAI's endpoint.
const MAX_REMOTE_CHARS: usize = 4_096;
/// About twenty minutes.
const MAX_LOCAL_CHARS: usize = 20_000;
const TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) struct TextToSpeech;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    text: String,
    voice: Option<String>,
}

/// Spoken text.
struct Audio {
    bytes: Vec<u8>,
    /// The file name's ending. Chat apps play `ogg`, which holds Opus, as a voice note.
    extension: &'static str,
    media_type: &'static str,
}

#[async_trait]
impl Tool for TextToSpeech {
    type Args = Args;

    fn spec(&self) -> Spec {
        let governance = Governance::AUDITED.timeout_ms(TIMEOUT.as_millis() as u64);
        Spec::new("text_to_speech", "tts", "Speak text into an audio artifact, to send as a voice note.", governance)
    }

    fn unavailable(&self, settings: &Settings, _: &Session) -> Option<String> {
        settings.config.tts.provider.is_none().then(|| "run `anyy tts setup`".into())
    }

    async fn run(&self, call: &Call, args: Args, _: Plan) -> Result<Output> {
        let audio = speak(&call.settings.config.tts, &args.text, given(&args.voice), &Local::of(call)).await?;
        let artifact = crate::keep(call, format!("speech.{}", audio.extension), audio.media_type, audio.bytes).await?;
        Ok(Output::text(artifact.to_string()).artifact(artifact))
    }
}

/// Speaks a few words with these settings.
pub async fn check(config: &TtsConfig, local: &Local) -> Result<String> {
    let audio = speak(config, "Anyy can speak.", None, local).await?;
    let hint = match (audio.extension, config.provider) {
        ("ogg", _) => "",
        (_, Some(TtsProvider::Openai)) => " Chat apps want Opus for a voice note.",
        _ => " Install opus-tools or ffmpeg, so that chat apps play it as a voice note.",
    };
    Ok(format!("Three words gave {} of {}.{hint}", anyy_text::byte_size(audio.bytes.len() as u64), audio.media_type))
}

async fn speak(config: &TtsConfig, text: &str, voice: Option<&str>, local: &Local) -> Result<Audio> {
    let provider = config.provider.context("no speech provider is set")?;
    let limit = if provider == TtsProvider::Openai { MAX_REMOTE_CHARS } else { MAX_LOCAL_CHARS };
    if text.trim().is_empty() || anyy_text::exceeds(text, limit) {
        return Err(invalid(format!("`text` takes 1 to {limit} characters: speak a longer one in parts")));
    }
    // espeak-ng would read a voice with a path in it from that file.
    let is_name =
        |voice: &str| !voice.starts_with('-') && !voice.contains(['/', '\\']) && !voice.contains(char::is_control);
    if !voice.is_none_or(is_name) {
        return Err(invalid("`voice` takes the name of a voice"));
    }
    let voice = voice.or(config.voice.as_deref());
    let directory = tempfile::tempdir()?;
    let wav = directory.path().join("speech.wav");
    let (program, options, voice_option, output_option): (_, &[&str], _, _) = match provider {
        TtsProvider::Openai => return recognize(request(config, text, voice, local).await?),
        TtsProvider::EspeakNg => ("espeak-ng", &["--stdin", "-b", "1"], "-v", "-w"),
        TtsProvider::Say => ("say", &["-f", "-", "--data-format=LEI16@22050"], "-v", "-o"),
        TtsProvider::Piper => ("piper", &["--model"], "--speaker", "--output_file"),
    };
    let model =
        config.model.as_ref().filter(|_| provider == TtsProvider::Piper).map(|path| local.profile.resolve(path));
    let command = local.command(program).args(options).args(model).arg(output_option).arg(&wav);
    let command = command.args(voice.into_iter().flat_map(|voice| [voice_option, voice]));
    // The text goes to stdin, where none of it can be taken for an option.
    local::output(command, program, anyy_text::one_line(text, limit).as_bytes(), TIMEOUT).await?;
    let spoken = tokio::fs::read(&wav).await.with_context(|| format!("{program} wrote no audio"))?;
    recognize(to_opus(&wav, local).await.unwrap_or(spoken))
}

async fn request(config: &TtsConfig, text: &str, voice: Option<&str>, local: &Local) -> Result<Vec<u8>> {
    let body = json!({
        "model": config.model.as_deref().unwrap_or("gpt-4o-mini-tts"),
        "input": text,
        "voice": voice.unwrap_or("alloy"),
        "response_format": config.format.as_deref().unwrap_or("opus"),
    });
    let api = Api::new(config.base_url.as_ref(), config.api_key_env.as_deref(), local)?;
    api.post("audio/speech", body, MAX_ARTIFACT_BYTES).await
}

/// The recording as Ogg Opus, if a program that can make that is installed and works.
async fn to_opus(wav: &Path, local: &Local) -> Option<Vec<u8>> {
    let ogg = wav.with_extension("ogg");
    let command = if local.has("opusenc") {
        local.command("opusenc").args(["--quiet", "--bitrate", "32"]).arg(wav)
    } else {
        local.command("ffmpeg").args(["-loglevel", "error", "-i"]).arg(wav).args(["-c:a", "libopus", "-b:a", "32k"])
    };
    local::output(command.arg(&ogg), "the Opus encoder", b"", TIMEOUT).await.ok()?;
    tokio::fs::read(ogg).await.ok()
}

/// Goes by the content, since compatible servers often ignore the format that was asked for.
fn recognize(bytes: Vec<u8>) -> Result<Audio> {
    let start = || anyy_text::one_line(&anyy_text::decode(&bytes[..bytes.len().min(200)]), 200);
    let kind = infer::get(&bytes).filter(|kind| kind.matcher_type() == infer::MatcherType::Audio);
    let (extension, media_type) = match kind.with_context(|| format!("the answer is not audio: {}", start()))? {
        kind if kind.extension() == "opus" => ("ogg", "audio/ogg"),
        kind => (kind.extension(), kind.mime_type()),
    };
    Ok(Audio { bytes, extension, media_type })
}
