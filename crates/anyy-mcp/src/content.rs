//! A server's result as a tool's output.

use anyhow::{Context, Result, ensure};
use anyy_runtime::{Call, Origin, Output, blocking};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// How many images and other files of one result are kept.
const MOST_FILES: usize = 20;

/// Text stays text. Images, sound and binary resources become artifacts.
pub async fn render(call: &Call, result: &Value) -> Output {
    let mut output = if result["isError"] == true { Output::error("") } else { Output::text("") };
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let mut parts = Vec::new();
    for block in blocks {
        let part = render_block(call, block, &mut output).await;
        parts.push(
            part.unwrap_or_else(|error| {
                format!("[{} left out: {error:#}]", block["type"].as_str().unwrap_or("content"))
            }),
        );
    }
    let structured = &result["structuredContent"];
    if !structured.is_null() && !repeats(structured, &parts) {
        parts.push(structured.to_string());
    }
    output.text = if parts.is_empty() { "(no content)".into() } else { parts.join("\n") };
    output
}

/// Most servers send their structured content as text too, and Python's wraps plain values in `result`.
fn repeats(structured: &Value, parts: &[String]) -> bool {
    let values = || parts.iter().flat_map(|part| [serde_json::from_str(part).ok(), Some(json!(part))]).flatten();
    values().any(|value: Value| value == *structured || json!({"result": value}) == *structured)
}

async fn render_block(call: &Call, block: &Value, output: &mut Output) -> Result<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let decoded =
        |value: &Value| BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).context("it is not base64");
    let resource = &block["resource"];
    Ok(match block["type"].as_str().unwrap_or_default() {
        "text" => text(&block["text"]),
        kind @ ("image" | "audio") => keep(call, kind, &block["mimeType"], decoded(&block["data"])?, output).await?,
        "resource" if resource["text"].is_string() => {
            let (uri, content) = (text(&resource["uri"]), text(&resource["text"]));
            // A model reads the text. An MCP client expects the resource itself as well.
            if call.session.origin == Origin::Mcp {
                let masked = call.settings.masker().mask(&content).into_owned();
                keep(call, &uri, &resource["mimeType"], masked.into(), output).await?;
            }
            format!("Resource {uri}:\n{content}")
        }
        "resource" => {
            keep(call, &text(&resource["uri"]), &resource["mimeType"], decoded(&resource["blob"])?, output).await?
        }
        "resource_link" => {
            format!("Resource {} <{}> {}", text(&block["name"]), text(&block["uri"]), text(&block["description"]))
        }
        _ => block.to_string(),
    })
}

async fn keep(call: &Call, uri: &str, media_type: &Value, bytes: Vec<u8>, output: &mut Output) -> Result<String> {
    ensure!(output.artifacts.len() < MOST_FILES, "a result keeps {MOST_FILES} files at most");
    let name = uri.rsplit('/').find(|part| !part.is_empty()).unwrap_or("resource").to_owned();
    let (runtime, session, media_type) =
        (call.runtime.clone(), call.session.id.clone(), media_type.as_str().map(str::to_owned));
    let artifact = blocking(move || runtime.add_artifact(Some(&session), &name, media_type.as_deref(), &bytes)).await?;
    let line = format!(
        "[{uri}: {}, {}, kept as artifact {}]",
        artifact.media_type,
        anyy_text::byte_size(artifact.bytes),
        artifact.id
    );
    output.images.extend(artifact.image());
    output.artifacts.push(artifact);
    Ok(line)
}
