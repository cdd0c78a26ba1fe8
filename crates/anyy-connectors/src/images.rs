//! The `media_generation` toolset: pictures from an OpenAI-compatible image API.

use anyhow::{Context, Result, bail};
use anyy_config::MediaGenerationConfig;
use anyy_runtime::{Call, Governance, MAX_ARTIFACT_BYTES, Output, Plan, Session, Settings, Spec, Tool, invalid};
use anyy_web::AddressRules;
use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::{Method, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::api::{self, Api};
use crate::{Local, given};

/// The longest prompt that any of OpenAI's models takes.
const MAX_PROMPT_CHARS: usize = 32_000;

pub(crate) struct ImageGenerate;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    prompt: String,
    /// As 1024x1024
    size: Option<String>,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Picture>,
}

#[derive(Deserialize)]
struct Picture {
    b64_json: Option<String>,
    url: Option<String>,
    revised_prompt: Option<String>,
}

#[async_trait]
impl Tool for ImageGenerate {
    type Args = Args;

    fn spec(&self) -> Spec {
        let governance = Governance::AUDITED.timeout_ms(300_000);
        Spec::new("image_generate", "media_generation", "Draw one image from a prompt, as an artifact.", governance)
    }

    fn unavailable(&self, settings: &Settings, _: &Session) -> Option<String> {
        settings.config.media_generation.model.is_none().then(|| "run `anyy images setup`".into())
    }

    async fn run(&self, call: &Call, args: Args, _: Plan) -> Result<Output> {
        if args.prompt.trim().is_empty() || anyy_text::exceeds(&args.prompt, MAX_PROMPT_CHARS) {
            return Err(invalid(format!("`prompt` takes 1 to {MAX_PROMPT_CHARS} characters")));
        }
        let config = &call.settings.config.media_generation;
        let body = json!({
            "model": config.model,
            "prompt": args.prompt,
            "size": given(&args.size).or(config.size.as_deref()),
            "quality": config.quality,
            // The GPT image models refuse this field, and DALL·E answers with a link without it.
            "response_format": config.model.as_ref().filter(|model| model.starts_with("dall-e")).map(|_| "b64_json"),
        });
        let api = open(config, &Local::of(call))?;
        let answer = api.post("images/generations", body, MAX_ARTIFACT_BYTES).await?;
        let answer: Answer = serde_json::from_slice(&answer).context("the image API's answer cannot be read")?;
        let picture = answer.data.into_iter().next().context("the image API's answer holds no image")?;
        let bytes = match (given(&picture.b64_json), given(&picture.url)) {
            (Some(data), _) => decode(data)?,
            (None, Some(data)) if data.starts_with("data:") => decode(data)?,
            (None, Some(link)) => fetch(&api.base.join(link)?, &api, call).await?,
            (None, None) => bail!("the image API's answer holds no image"),
        };
        let format = image::guess_format(&bytes).ok().context("the image API sent something that is not an image")?;
        let name = format!("image.{}", format.extensions_str()[0]);
        let artifact = crate::keep(call, name, format.to_mime_type(), bytes).await?;
        let revised = given(&picture.revised_prompt).map(|prompt| format!("\nDrawn from this prompt: {prompt}"));
        Ok(Output::text(format!("{artifact}{}", revised.unwrap_or_default())).artifact(artifact))
    }
}

/// Checks the address and the key by asking for the list of models, which costs nothing.
pub async fn check(config: &MediaGenerationConfig, local: &Local) -> Result<String> {
    let api = open(config, local)?;
    let response = api::send(api.request(Method::GET, "models"), api.base.authority()).await?;
    // A server that only draws may have no such list.
    if !matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
        api::successful(response, api.base.authority()).await?;
    }
    Ok(format!("{} answers. No image was drawn, so the model's name is untried.", api.base.authority()))
}

fn open(config: &MediaGenerationConfig, local: &Local) -> Result<Api> {
    Api::new(config.base_url.as_ref(), config.api_key_env.as_deref(), local)
}

/// Reads base64, bare or in a `data:` address.
fn decode(data: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(data.rsplit(',').next().unwrap_or(data)).context("the image API sent broken base64")
}

/// Follows the API's link, without the key. One that leaves the API's own server is held to the rules for web pages.
async fn fetch(link: &Url, api: &Api, call: &Call) -> Result<Vec<u8>> {
    let client = match link.origin() == api.base.origin() {
        true => anyy_net::client().clone(),
        false => AddressRules::new(&call.settings.config.web).client_for(link).await?,
    };
    api::download(client.get(link.clone()), link.host_str().unwrap_or("the image's host"), MAX_ARTIFACT_BYTES).await
}
