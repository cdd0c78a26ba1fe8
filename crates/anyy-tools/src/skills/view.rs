//! `skill_view`.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use anyy_runtime::{Call, Governance, Output, Plan, Runtime, Session, Spec, Tool, invalid, unauthorized};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::TOOLSET;
use super::library::{self, Entry, Library};
use super::list::Place;
use super::manifest::Manifest;
use crate::file::{self, marks, read};

const FILES_NAMED: usize = 40;

pub struct SkillView;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    name: String,
    /// Another of its files
    file: Option<String>,
    offset: Option<i64>,
}

impl Args {
    fn file(&self) -> Option<&str> {
        self.file.as_deref().filter(|file| !file.is_empty())
    }
}

#[async_trait]
impl Tool for SkillView {
    type Args = Args;

    fn spec(&self) -> Spec {
        Spec::new("skill_view", TOOLSET, "Load a skill's instructions.", Governance::READ.budget(60_000, 200_000))
    }

    fn outline(&self, call: &Call, args: &Args) -> Result<Plan> {
        let entry = Library::of(call).get(&args.name)?;
        file::plan_for(call, args.file().map_or(Ok(entry.file), |file| inside(&entry.folder, file))?)
    }

    async fn run(&self, call: &Call, args: Args, plan: Plan) -> Result<Output> {
        let entry = Library::of(call).get(&args.name)?;
        let (path, window) = (file::target(&plan)?, read::window(call, args.offset, None, None)?);
        let manifest = entry.manifest()?;
        if manifest.is_manual && !call.is_by_hand() && !call.session.skills.contains(&entry.name) {
            return Err(unauthorized(format!("only the user can activate this skill, with /{}", entry.name)));
        }
        if args.file().is_some() {
            return read::show(call, path, window, None).await;
        }
        call.runtime.store().write(|tx| Session::activate_skill(tx, &call.session.id, &entry.name))?;
        Ok(Output::text(read::page_of(instructions(&entry, &manifest).as_bytes(), window, None)?))
    }
}

#[derive(Deserialize)]
pub struct Params {
    name: String,
    #[serde(flatten)]
    place: Place,
}

/// The `skills.get` method.
pub fn method(runtime: &Runtime, Params { name, place }: Params) -> Result<Value> {
    let entry = place.library(runtime)?.get(&name)?;
    let manifest = entry.manifest()?;
    Ok(
        json!({"name": entry.name, "description": manifest.description, "instructions": instructions(&entry, &manifest)}),
    )
}

/// A file of the skill in `folder`. A link there may still lead elsewhere, and is judged by where it leads.
pub fn inside(folder: &Path, file: &str) -> Result<PathBuf> {
    let relative = Path::new(file).strip_prefix(folder).unwrap_or(Path::new(file));
    match relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        true => Ok(folder.join(relative)),
        false => Err(invalid("`file` must be a path within the skill's folder")),
    }
}

/// What a model gets when the skill becomes active.
pub fn instructions(entry: &Entry, manifest: &Manifest) -> String {
    let others = library::files(&entry.folder).flatten().filter(|file| entry.folder.join(file) != entry.file);
    let mut names: Vec<_> = others.take(FILES_NAMED + 1).map(|file| file.display().to_string()).collect();
    if let Some(last) = names.get_mut(FILES_NAMED) {
        "…".clone_into(last);
    }
    let mut text = manifest.body.clone();
    let folder = entry.folder.display();
    match names.is_empty() {
        true => marks::add_note(&mut text, format_args!("the skill's folder is {folder}")),
        false => marks::add_note(
            &mut text,
            format_args!("the skill's paths start at {folder}, which holds {}", names.join(", ")),
        ),
    }
    text
}
