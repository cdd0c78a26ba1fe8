//! `write_file` and `patch`. They only plan: the runtime applies what they staged.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use anyy_host::changes::ChangeSet;
use anyy_policy::PathClass;
use anyy_runtime::{Call, Governance, Output, Plan, Spec, Tool, invalid};
use anyy_text::counted;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::content::{self, Form};
use super::disk::{self, Disk, Request};
use super::guarded::Guarded;
use super::{TOOLSET, marks, replace};

pub struct WriteFile;

#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    path: String,
    content: String,
    encoding: Option<String>,
}

#[async_trait]
impl Tool for WriteFile {
    type Args = WriteArgs;

    fn spec(&self) -> Spec {
        let description = "Create a file, with its directories, or replace all of one.";
        Spec::new("write_file", TOOLSET, description, Governance::CHANGE_PLAN)
    }

    fn outline(&self, call: &Call, args: &WriteArgs) -> Result<Plan> {
        if args.path.ends_with('/') {
            return Err(invalid("`path` names a directory. Write a file in it, which creates it"));
        }
        super::plan_for(call, &args.path)
    }

    async fn prepare(&self, call: &Call, args: &WriteArgs, outline: Plan) -> Result<Plan> {
        plan(call, outline, Change::Whole(args.content.clone()), args.encoding.clone()).await
    }

    async fn run(&self, _: &Call, _: WriteArgs, plan: Plan) -> Result<Output> {
        report(plan)
    }
}

pub struct Patch;

#[derive(Deserialize, JsonSchema)]
pub struct PatchArgs {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
    encoding: Option<String>,
}

#[async_trait]
impl Tool for Patch {
    type Args = PatchArgs;

    fn spec(&self) -> Spec {
        let description = "Replace text in a file. old_string must match exactly, and once unless replace_all.";
        Spec::new("patch", TOOLSET, description, Governance::CHANGE_PLAN)
    }

    fn outline(&self, call: &Call, args: &PatchArgs) -> Result<Plan> {
        super::plan_for(call, &args.path)
    }

    async fn prepare(&self, call: &Call, args: &PatchArgs, outline: Plan) -> Result<Plan> {
        let change = Change::Part { old: args.old_string.clone(), new: args.new_string.clone(), all: args.replace_all };
        plan(call, outline, change, args.encoding.clone()).await
    }

    async fn run(&self, _: &Call, _: PatchArgs, plan: Plan) -> Result<Output> {
        report(plan)
    }
}

/// What to do to a file's text.
pub enum Change {
    Whole(String),
    Part { old: String, new: String, all: bool },
}

/// Stages a change to the file that `outline` is about.
pub async fn plan(call: &Call, mut outline: Plan, change: Change, encoding: Option<String>) -> Result<Plan> {
    let path = super::target(&outline)?;
    let name = super::shown(call, &path).to_string();
    let staged = disk::send(call, Edit { path: path.clone(), change, encoding }).await;
    let is_new =
        staged.as_ref().is_ok_and(|staged| staged.set.get(&path).is_some_and(|change| change.before.is_absent()));
    outline.summary = format!("{} {name}", if is_new { "Create" } else { "Edit" });
    // Whether an edit fits, and why not, says what the file holds. If that may not be read, all outcomes look alike
    // to the model until a person has agreed.
    let is_private = !is_new
        && (call.settings.classify(&path) == Some(PathClass::Secret) || Guarded::of(call).keeps_from_reading(&path));
    if is_private {
        outline.facts.needs_person =
            Some(format!("the outcome tells what {name} holds, which may not be read unasked"));
    }
    let output = match staged.with_context(|| format!("cannot change {name}")) {
        Ok(Staged { set, .. }) if set.is_empty() => {
            outline.facts.harmless = !is_private;
            outline = outline.detail("Outcome", "Nothing changes: the file already has this content.");
            Output::text(format!("{name} already has this content."))
        }
        Ok(Staged { set, done }) => {
            outline.changes = Some(set);
            Output::text(format!("{name}: {done}."))
        }
        Err(error) if is_private => {
            outline =
                outline.detail("Outcome", "The edit does not fit. The model is told why, which may quote the file.");
            error.into()
        }
        Err(error) => return Err(error),
    };
    outline.with_payload(output)
}

/// The result of a plan from [`plan`], once it has been applied.
pub fn report(mut plan: Plan) -> Result<Output> {
    plan.take_payload()
}

pub struct Edit {
    path: PathBuf,
    change: Change,
    encoding: Option<String>,
}

pub struct Staged {
    set: ChangeSet,
    /// What applying it will have done.
    done: String,
}

impl Request for Edit {
    type Reply = Staged;

    fn perform(self, disk: &Disk) -> Result<Staged> {
        let former = match content::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            opened => {
                opened.map_err(anyhow::Error::from).and_then(|(file, size)| content::read_all(&file, size))?.into()
            }
        };
        let (bytes, done) = self.edited(former.as_deref())?;
        let mut draft = disk.vault.draft();
        match &former {
            Some(former) => draft.edit(&self.path, former, &bytes)?,
            None => draft.write(&self.path, &bytes)?,
        }
        Ok(Staged { set: draft.finish(), done })
    }
}

impl Edit {
    fn edited(&self, former: Option<&[u8]>) -> Result<(Vec<u8>, String)> {
        let bytes = former.unwrap_or_default();
        let form = Form::of(bytes, self.encoding.as_deref())?;
        let text = form.decode(bytes);
        let (Change::Whole(new) | Change::Part { new, .. }) = &self.change;
        marks::refuse_copies(new, &text)?;
        let is_unknown_encoding = || form.is_utf8() && !form.is_binary(bytes) && str::from_utf8(&text).is_err();
        if !new.is_ascii() && is_unknown_encoding() {
            bail!("it is not UTF-8, so give its `encoding`, such as latin1, gbk or sjis");
        }
        let (text, done) = match &self.change {
            Change::Whole(new) => {
                // The file's own mark is kept, so a second one would become text.
                let new = if form.mark > 0 { new.trim_start_matches('\u{FEFF}') } else { new };
                let verb = if former.is_some() { "wrote" } else { "created with" };
                (replace::rewrite(&text, new), format!("{verb} {}", counted(new.lines().count(), "line")))
            }
            Change::Part { old, .. } if old.is_empty() => {
                return Err(invalid("`old_string` is empty. To create or fill a file, use write_file"));
            }
            Change::Part { old, new, all } => {
                ensure!(former.is_some(), "it does not exist");
                marks::refuse_copies(old, &text)?;
                form.check_round_trip(bytes, &text)?;
                let (text, places) = replace::replace(&text, old, new, *all)?;
                (text, format!("replaced in {}", counted(places, "place")))
            }
        };
        Ok((form.encode(bytes, text)?, done))
    }
}
