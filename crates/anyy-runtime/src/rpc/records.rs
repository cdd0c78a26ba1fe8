//! Methods on approvals, the audit log and artifacts.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use anyy_protocol::Approval;
use anyy_store::{Query, audit};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Artifact, Builder, MAX_ARTIFACT_BYTES, NoParams, Runtime, approvals, invalid};

pub(super) fn install(builder: &mut Builder) {
    builder
        .blocking_method("approvals.list", pending)
        .blocking_method("approvals.get", |runtime, Id { id }| runtime.store().read(|db| runtime.approval(db, &id)))
        .blocking_method("audit.list", entries)
        .blocking_method("audit.categories", categories)
        .blocking_method("audit.verify", |runtime, NoParams {}| runtime.store().scan(audit::verify))
        .blocking_method("artifacts.add", add_artifact)
        .blocking_method("artifacts.get", get_artifact);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Id {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pending {
    session_id: Option<String>,
}

fn pending(runtime: &Runtime, Pending { session_id }: Pending) -> Result<Vec<Approval>> {
    approvals::expire(runtime)?;
    runtime.store().read(|db| runtime.pending_approvals(db, session_id.as_deref()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entries {
    category: Option<String>,
    before: Option<i64>,
    limit: Option<u32>,
}

fn entries(runtime: &Runtime, Entries { category, before, limit }: Entries) -> Result<Vec<Value>> {
    runtime.store().scan(|db| audit::list(db, category.as_deref(), before, limit.unwrap_or(200).min(10_000)))
}

fn categories(runtime: &Runtime, _: NoParams) -> Result<Vec<String>> {
    runtime.store().scan(|db| db.values("SELECT DISTINCT category FROM audit ORDER BY category", []))
}

/// A file on the gateway's machine, or a `name` with `data` in base64.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Upload {
    path: Option<PathBuf>,
    name: Option<String>,
    data: Option<String>,
    media_type: Option<String>,
}

fn add_artifact(runtime: &Runtime, Upload { path, name, data, media_type }: Upload) -> Result<Artifact> {
    let bytes = match (&path, data) {
        (Some(path), None) if path.is_absolute() && path.is_file() => {
            let mut bytes = Vec::new();
            let read =
                File::open(path).and_then(|file| file.take(MAX_ARTIFACT_BYTES as u64 + 1).read_to_end(&mut bytes));
            read.map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))?;
            bytes
        }
        (Some(path), None) => return Err(invalid(format!("there is no file at {}", path.display()))),
        (None, Some(data)) => {
            BASE64_STANDARD.decode(data).map_err(|error| invalid(format!("`data` is not base64: {error}")))?
        }
        _ => return Err(invalid("give either `path`, or `name` and `data`")),
    };
    let name = name.or(path.map(|path| path.to_string_lossy().into_owned())).unwrap_or_default();
    runtime.add_artifact(None, &name, media_type.as_deref(), &bytes)
}

fn get_artifact(runtime: &Runtime, Id { id }: Id) -> Result<Value> {
    let artifact = runtime.artifact(&id)?;
    let mut described = json!(artifact);
    described["data"] = BASE64_STANDARD.encode(std::fs::read(artifact.path)?).into();
    Ok(described)
}
