//! Planning to copy skills from a folder into the profile.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use anyy_host::changes::{Draft, State, resolve};
use anyy_policy::PathClass;
use anyy_runtime::{Call, Output, Plan, Runtime, Settings, blocking, invalid};
use anyy_text::{byte_size, counted};

use super::library::{self, Entry, Source};
use super::manifest::Manifest;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 200_000_000;
/// How many skills a plan describes. The rest are only named.
const DESCRIBED: usize = 20;

/// Installs the skill that `source` is, or those that it holds: all, or those in the list `only`.
pub async fn plan(call: &Call, source: &str, only: &str) -> Result<Plan> {
    if source.is_empty() {
        return Err(invalid("`file` must name the folder to install from"));
    }
    let source = call.path(source).canonicalize().with_context(|| format!("cannot open {source}"))?;
    let only: Vec<String> = only.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect();
    let (runtime, settings) = (call.runtime.clone(), call.settings.clone());
    blocking(move || stage(&runtime, settings, &source, &only)).await
}

struct Candidate {
    name: String,
    folder: PathBuf,
    manifest: Manifest,
}

impl Candidate {
    fn of(entry: Entry) -> Result<Self> {
        let manifest = Manifest::read(&entry.file)?;
        let name = manifest.name.clone().filter(|name| library::check_name(name).is_ok()).unwrap_or(entry.name);
        library::check_name(&name)?;
        Ok(Self { name, folder: entry.folder, manifest })
    }
}

/// The skills to install, and why any others cannot be.
fn candidates(source: &Path, only: &[String]) -> Result<(Vec<Candidate>, Vec<String>)> {
    let entries = match library::entry_at(Source::Configured, source.to_owned()) {
        Some(single) => vec![single],
        None => library::scan_download(source),
    };
    let (mut chosen, mut skipped) = (Vec::<Candidate>::new(), Vec::new());
    // A link in a downloaded folder could lead to anything of the user's.
    let is_inside = |entry: &Entry| entry.file.canonicalize().is_ok_and(|real| real == entry.file);
    for entry in entries.into_iter().filter(is_inside) {
        let is_wanted = only.is_empty() || only.contains(&entry.name);
        match Candidate::of(entry) {
            Ok(skill) if chosen.iter().any(|other| other.name == skill.name) => {}
            Ok(skill) if is_wanted || only.contains(&skill.name) => chosen.push(skill),
            Err(error) if is_wanted => skipped.push(format!("{error:#}")),
            _ => {}
        }
    }
    let has = |name: &&String| chosen.iter().any(|skill| skill.name == **name || skill.folder.ends_with(name));
    let reasons = skipped.iter().map(|reason| format!("\n{reason}")).collect::<String>();
    match only.iter().find(|name| !has(name)) {
        Some(name) => Err(invalid(format!("the source has no skill `{name}` that loads{reasons}"))),
        None if chosen.is_empty() => Err(invalid(format!("the source has no SKILL.md that loads{reasons}"))),
        None => Ok((chosen, skipped)),
    }
}

fn stage(runtime: &Runtime, settings: Arc<Settings>, source: &Path, only: &[String]) -> Result<Plan> {
    let (skills, skipped) = candidates(source, only)?;
    let home = resolve(&runtime.profile().skills_dir())?;
    let mut copier = Copier { draft: runtime.vault().draft(), settings, files: 0, bytes: 0 };
    skills.iter().try_for_each(|skill| copier.copy(&skill.folder, &home.join(&skill.name)))?;
    let changes = copier.draft.finish();

    let names = skills.iter().map(|skill| skill.name.as_str()).collect::<Vec<_>>().join(", ");
    let what = format!("{}: {names}", counted(skills.len(), "skill"));
    let mut plan = Plan::new(format!("Install {what}"));
    for Candidate { name, manifest, .. } in skills.iter().take(DESCRIBED) {
        plan = plan.detail(name, anyy_text::ellipsis(&manifest.description, 200));
    }
    for Candidate { name, manifest, .. } in skills.iter().filter(|skill| !skill.manifest.toolsets.is_empty()) {
        plan = plan.detail(format!("Toolsets that {name} adds"), manifest.toolsets.to_string());
    }
    plan.details.extend(skipped.iter().map(|reason| ("Left out".to_owned(), reason.clone())));
    let left_out = skipped.iter().map(|reason| format!("\nLeft out: {reason}")).collect::<String>();
    if changes.is_empty() {
        plan.facts.harmless = true;
        return plan.with_payload(Output::text(format!("Already installed: {names}.{left_out}")));
    }
    Plan { changes: Some(changes), ..plan }.with_payload(Output::text(format!("Installed {what}.{left_out}")))
}

struct Copier<'a> {
    draft: Draft<'a>,
    settings: Arc<Settings>,
    files: usize,
    bytes: u64,
}

impl Copier<'_> {
    /// Makes `to` hold the files of `from` and no others.
    fn copy(&mut self, from: &Path, to: &Path) -> Result<()> {
        ensure!(!to.is_symlink(), "{} is a link. Remove that skill first", to.display());
        if to.is_dir() {
            for former in library::files(to) {
                self.draft.set(&to.join(former?), State::Absent)?;
            }
        }
        for file in library::files(from) {
            let (file, limit) = (file?, byte_size(MAX_BYTES));
            let path = from.join(&file);
            ensure!(self.settings.classify(&path) != Some(PathClass::Secret), "{} holds secrets", path.display());
            let metadata = fs::metadata(&path)?;
            (self.files, self.bytes) = (self.files + 1, self.bytes + metadata.len());
            ensure!(
                self.files <= MAX_FILES && self.bytes <= MAX_BYTES,
                "one install takes at most {MAX_FILES} files and {limit}"
            );
            let mode = if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
            let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            self.draft.write_with_mode(&to.join(file), &bytes, mode)?;
        }
        Ok(())
    }
}
