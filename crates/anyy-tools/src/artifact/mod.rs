//! The `artifact` toolset: attachments and generated files.

pub(crate) mod document;
mod office;
mod transcribe;

use anyhow::{Context, Result, bail};
use anyy_runtime::{Artifact, Audience, Builder, Call, Governance, Output, Plan, Spec, Tool, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::page::Window;
use crate::file::{marks, read};

const TOOLSET: &str = "artifact";
const LISTED: usize = 200;

pub fn install(builder: &mut Builder) {
    builder.tool(List).tool(Inspect);
}

struct List;

#[derive(Deserialize, JsonSchema)]
struct ListArgs {}

#[async_trait]
impl Tool for List {
    type Args = ListArgs;

    fn spec(&self) -> Spec {
        let description = "List this conversation's attachments and generated files, newest first.";
        Spec::new("artifact_list", TOOLSET, description, Governance::READ)
    }

    async fn run(&self, call: &Call, _: ListArgs, _: Plan) -> Result<Output> {
        let artifacts = call.runtime.artifacts_of(&call.session.id, LISTED as u32 + 1)?;
        let lines = artifacts.iter().take(LISTED).map(|artifact| format!("{artifact} at {}", artifact.path.display()));
        let mut text = lines.collect::<Vec<_>>().join("\n");
        if artifacts.len() > LISTED {
            marks::add_note(&mut text, format_args!("only the newest {LISTED}"));
        }
        Ok(Output::text(if text.is_empty() { "No artifacts.".to_owned() } else { text }))
    }
}

struct Inspect;

#[derive(Deserialize, JsonSchema)]
struct InspectArgs {
    id: String,
    /// First line, from 1
    offset: Option<i64>,
    /// Lines
    limit: Option<usize>,
    /// Only to resume a cut line
    column: Option<u64>,
    encoding: Option<String>,
}

#[async_trait]
impl Tool for Inspect {
    type Args = InspectArgs;

    fn spec(&self) -> Spec {
        let description = "Read an artifact: text, an image, a PDF, an office document, or the speech in audio.";
        Spec::new(
            "artifact_inspect",
            TOOLSET,
            description,
            Governance::READ.budget(40_000, 200_000).timeout_ms(300_000),
        )
    }

    async fn run(&self, call: &Call, args: InspectArgs, _: Plan) -> Result<Output> {
        let artifact = find(call, args.id.trim())?;
        let window = read::window(call, args.offset, args.limit, args.column)?;
        let shown = inspect(call, &artifact, window, args.encoding).await;
        Ok(shown.with_context(|| format!("cannot read {artifact}"))?.meta("artifact_id", artifact.id))
    }
}

/// By id or by name in this conversation. The owner's sessions may also be handed an id from another, as children are.
fn find(call: &Call, wanted: &str) -> Result<Artifact> {
    let own = call.runtime.artifacts_of(&call.session.id, 10_000)?;
    match own.into_iter().find(|artifact| artifact.id == wanted || artifact.name == wanted) {
        Some(artifact) => Ok(artifact),
        None if call.session.audience == Audience::Owner => call.runtime.artifact(wanted),
        None => Err(invalid("this conversation has no such artifact; see artifact_list")),
    }
}

async fn inspect(call: &Call, artifact: &Artifact, window: Window, encoding: Option<String>) -> Result<Output> {
    if artifact.image().is_some() {
        return Ok(Output::text(artifact.to_string()).showing(artifact));
    }
    let bytes = tokio::fs::read(&artifact.path).await?;
    match document::Kind::of(&bytes) {
        Some(document::Kind::Image) => bail!(document::DAMAGED_IMAGE),
        Some(_) => document::show(call, &artifact.name, bytes, window).await,
        None => {
            anyy_runtime::blocking(move || read::page_of(&bytes, window, encoding.as_deref())).await.map(Output::text)
        }
    }
}
