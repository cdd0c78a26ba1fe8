//! The `file` toolset.
//!
//! A tool here turns its arguments into a [`disk::Request`], and the reply into text. Only requests touch the disk.

mod content;
pub(crate) mod disk;
pub(crate) mod edit;
mod finder;
mod guarded;
pub(crate) mod marks;
pub(crate) mod page;
pub(crate) mod read;
mod replace;
mod search;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use anyy_runtime::{Builder, Call, Plan, invalid};

const TOOLSET: &str = "file";

pub fn install(builder: &mut Builder) {
    builder.tool(read::ReadFile).tool(search::SearchFiles).tool(edit::WriteFile).tool(edit::Patch);
}

/// A plan about the file that `given` really leads to, so that no link gets a call past a rule.
pub(crate) fn plan_for(call: &Call, given: impl AsRef<Path>) -> Result<Plan> {
    let given = given.as_ref();
    if given.as_os_str().is_empty() || given.as_os_str().as_encoded_bytes().contains(&0) {
        return Err(invalid("`path` must name a file"));
    }
    let mut plan = Plan::default();
    plan.facts.paths.push(disk::resolve(call, given).with_context(|| format!("cannot open {}", given.display()))?);
    Ok(plan)
}

/// The path that was judged. Looking it up again could lead somewhere else.
pub(crate) fn target(plan: &Plan) -> Result<PathBuf> {
    plan.facts.paths.first().cloned().context("the plan names no file")
}

/// A path as the model would give it.
pub(crate) fn shown<'a>(call: &Call, path: &'a Path) -> std::path::Display<'a> {
    match path.strip_prefix(&call.session.workspace) {
        Ok(inside) if inside == Path::new("") => Path::new(".").display(),
        inside => inside.unwrap_or(path).display(),
    }
}
