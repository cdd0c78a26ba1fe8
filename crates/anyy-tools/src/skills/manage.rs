//! `skill_manage`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use anyy_runtime::{Call, Governance, Output, Plan, Risk, Spec, Tool, blocking, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::library::{self, Library};
use super::manifest::{self, Manifest};
use super::{TOOLSET, import, view};
use crate::file::{self, edit};

pub struct SkillManage;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[serde(alias = "create", alias = "update")]
    Write,
    Patch,
    Delete,
    Install,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    #[serde(default)]
    name: String,
    /// Default SKILL.md. To install: the source folder
    #[serde(default)]
    file: String,
    /// Or what replaces old_string
    content: Option<String>,
    old_string: Option<String>,
}

#[async_trait]
impl Tool for SkillManage {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Save or change a reusable skill. SKILL.md starts with YAML front matter: name, description.";
        Spec::new("skill_manage", TOOLSET, description, Governance::CHANGE_PLAN.risk(Risk::ConfigLow))
    }

    fn outline(&self, call: &Call, args: &Args) -> Result<Plan> {
        match args.action {
            Action::Write | Action::Patch => file::plan_for(call, Target::of(call, args)?.path),
            Action::Delete | Action::Install => Ok(Plan::default()),
        }
    }

    async fn prepare(&self, call: &Call, args: &Args, outline: Plan) -> Result<Plan> {
        let needed =
            |value: &Option<String>, name| value.clone().ok_or_else(|| invalid(format!("`{name}` is missing")));
        let change = match args.action {
            Action::Install => return import::plan(call, &args.file, &args.name).await,
            Action::Delete => return delete(call, args).await,
            Action::Write => edit::Change::Whole(needed(&args.content, "content")?),
            Action::Patch => {
                let (old, new) = (needed(&args.old_string, "old_string")?, needed(&args.content, "content")?);
                edit::Change::Part { old, new, all: false }
            }
        };
        let plan = edit::plan(call, outline, change, None).await?;
        let path = file::target(&plan)?;
        let staged = plan.changes.as_ref().and_then(|set| set.get(&path)?.after.content());
        if let Some((hash, _)) = staged
            && Target::of(call, args)?.is_manifest
        {
            let checked = Manifest::parse(&call.runtime.vault().read(hash)?, manifest::FILE.as_ref());
            checked.map_err(|fault| invalid(format!("the skill would not load: {fault}")))?;
        }
        Ok(plan)
    }

    async fn run(&self, _: &Call, _: Args, plan: Plan) -> Result<Output> {
        edit::report(plan)
    }
}

/// The file that a call is about.
struct Target {
    folder: PathBuf,
    path: PathBuf,
    is_manifest: bool,
}

impl Target {
    /// A skill is changed where it is. A new one goes in the profile.
    fn of(call: &Call, args: &Args) -> Result<Self> {
        let library = Library::of(call);
        let is_manifest =
            args.file.is_empty() || args.file.trim_start_matches("./").eq_ignore_ascii_case(manifest::FILE);
        if args.action == Action::Write && is_manifest && library.find(&args.name).is_none() {
            library::check_name(&args.name)?;
            let folder = call.runtime.profile().skills_dir().join(&args.name);
            return Ok(Self { path: folder.join(manifest::FILE), folder, is_manifest });
        }
        let entry = library.get(&args.name)?;
        let path = if is_manifest { entry.file } else { view::inside(&entry.folder, &args.file)? };
        Ok(Self { folder: entry.folder, path, is_manifest })
    }
}

/// Without its manifest a folder is no skill, so deleting that deletes all of it.
async fn delete(call: &Call, args: &Args) -> Result<Plan> {
    let Target { folder, path, is_manifest } = Target::of(call, args)?;
    let (path, what) = match is_manifest {
        true => (folder, format!("the skill {}", args.name)),
        false => (path, format!("{} from the skill {}", args.file, args.name)),
    };
    let vault = call.runtime.vault().clone();
    let changes = blocking(move || {
        std::fs::symlink_metadata(&path).with_context(|| format!("cannot delete {}", path.display()))?;
        let mut draft = vault.draft();
        draft.remove(&path)?;
        Ok(draft.finish())
    });
    Plan { changes: Some(changes.await?), ..Plan::new(format!("Delete {what}")) }
        .with_payload(Output::text(format!("Deleted {what}.")))
}
