//! `skills_list`, `skills_reload` and the `skills.list` method.

use std::path::PathBuf;

use anyhow::Result;
use anyy_runtime::{Call, Governance, Output, Plan, Runtime, Spec, Tool, ToolsetList, blocking};
use anyy_text::counted;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TOOLSET;
use super::library::{Library, Source};
use super::manifest::Fault;
use crate::file::marks;

/// What a result leaves of the visible budget for its note.
const NOTE_CHARS: usize = 100;

#[derive(Default, Serialize)]
pub struct Listing {
    skills: Vec<Summary>,
    /// The skills that cannot load.
    problems: Vec<Fault>,
}

#[derive(Serialize)]
struct Summary {
    name: String,
    description: String,
    source: Source,
    path: String,
    toolsets: ToolsetList,
    manual: bool,
}

impl Listing {
    fn read(library: &Library) -> Self {
        let mut listing = Self::default();
        for entry in library.all() {
            match entry.manifest() {
                Err(fault) => listing.problems.push(fault),
                Ok(manifest) => listing.skills.push(Summary {
                    name: entry.name,
                    description: manifest.description,
                    source: entry.source,
                    path: entry.folder.display().to_string(),
                    toolsets: manifest.toolsets,
                    manual: manifest.is_manual,
                }),
            }
        }
        listing
    }

    /// What a model may know of.
    async fn for_model(call: &Call) -> Result<Self> {
        let library = Library::of(call);
        let mut listing = blocking(move || Ok(Self::read(&library))).await?;
        listing.skills.retain(|skill| !skill.manual);
        Ok(listing)
    }

    fn problem_lines(&self) -> impl Iterator<Item = String> {
        self.problems.iter().map(|fault| format!("Cannot load {fault}"))
    }
}

/// Whose skills a method is about. With neither, those of the `workspace` setting.
#[derive(Deserialize)]
pub struct Place {
    session_id: Option<String>,
    workspace: Option<PathBuf>,
}

impl Place {
    pub fn library(self, runtime: &Runtime) -> Result<Library> {
        let settings = runtime.settings();
        let workspace = match self.session_id {
            Some(id) => runtime.session(&id)?.workspace,
            None => self.workspace.unwrap_or_else(|| settings.config.workspace_dir(runtime.profile())),
        };
        Ok(Library::new(&settings.config, runtime.profile(), &workspace))
    }
}

pub fn method(runtime: &Runtime, place: Place) -> Result<Listing> {
    Ok(Listing::read(&place.library(runtime)?))
}

pub struct SkillsList;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    #[serde(default)]
    query: String,
}

#[async_trait]
impl Tool for SkillsList {
    type Args = Args;

    fn spec(&self) -> Spec {
        Spec::new("skills_list", TOOLSET, "List skills, or find them by keywords.", Governance::READ)
    }

    async fn run(&self, call: &Call, args: Args, _: Plan) -> Result<Output> {
        let (listing, query) = (Listing::for_model(call).await?, args.query.to_lowercase());
        let words: Vec<_> = query.split_whitespace().collect();
        let score = |line: String| {
            let folded = line.to_lowercase();
            (words.iter().filter(|word| folded.contains(**word)).count(), line)
        };
        let skills = listing.skills.iter().map(|skill| format!("{}: {}", skill.name, skill.description));
        let mut lines: Vec<_> = listing.problem_lines().chain(skills).map(score).collect();
        lines.retain(|(hits, _)| *hits > 0 || words.is_empty());
        lines.sort_by_key(|(hits, _)| std::cmp::Reverse(*hits));

        let mut room = call.visible_chars().saturating_sub(NOTE_CHARS);
        let fits = |line: &&str| room.checked_sub(line.chars().count() + 1).map(|left| room = left).is_some();
        let shown: Vec<_> = lines.iter().map(|(_, line)| line.as_str()).take_while(fits).collect();
        let mut text = if lines.is_empty() { "No skills found.".to_owned() } else { shown.join("\n") };
        if shown.len() < lines.len() {
            marks::add_note(&mut text, format_args!("{} more; narrow with `query`", lines.len() - shown.len()));
        }
        Ok(Output::text(text))
    }
}

pub struct SkillsReload;

#[derive(Deserialize, JsonSchema)]
pub struct NoArgs {}

#[async_trait]
impl Tool for SkillsReload {
    type Args = NoArgs;

    fn spec(&self) -> Spec {
        Spec::new("skills_reload", TOOLSET, "Reread all skills and report any that cannot load.", Governance::READ)
    }

    async fn run(&self, call: &Call, _: NoArgs, _: Plan) -> Result<Output> {
        let listing = Listing::for_model(call).await?;
        let names: Vec<_> = listing.skills.iter().map(|skill| skill.name.as_str()).collect();
        let loaded =
            format!("Loaded {}. {}", counted(names.len(), "skill"), anyy_text::ellipsis(&names.join(" "), 2000));
        Ok(Output::text(
            [loaded.trim_end().to_owned()].into_iter().chain(listing.problem_lines()).collect::<Vec<_>>().join("\n"),
        ))
    }
}
