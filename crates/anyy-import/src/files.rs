//! The part of an import that is files of the profile: the persona, skills and `config.yaml`.

use std::collections::HashSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use anyy_config::edit::{self, Document};
use anyy_config::{Config, Profile};
use anyy_host::changes::{Draft, State, resolve};
use anyy_policy::PathClass;
use anyy_policy::mcp::sanitise;
use anyy_runtime::Settings;
use anyy_text::{Masker, byte_size};
use anyy_tools::skills::library::{self, Entry};
use md5::{Digest, Md5};
use serde_json::Value;

use crate::read;
use crate::source::{Skipped, Source};

const MAX_SKILL_FILES: usize = 2_000;
const MAX_SKILL_BYTES: u64 = 50_000_000;
/// What the agents write for a skill's own folder.
const FOLDER_MARKS: [&str; 2] = ["${HERMES_SKILL_DIR}", "{baseDir}"];
const KEPT: &str = "Anyy has a different one, which --overwrite replaces";

pub struct Files<'a> {
    pub draft: Draft<'a>,
    pub profile: &'a Profile,
    pub settings: &'a Settings,
    pub source: &'a Source,
    pub masker: &'a Masker,
    pub overwrite: bool,
    pub skipped: &'a mut Skipped,
}

/// What an import makes of `config.yaml`.
#[derive(Default)]
pub struct Configured {
    /// The names of the settings that change.
    pub changed: Vec<String>,
    /// The ids of the source's servers that are here afterwards, but have no tool yet.
    pub without_tools: Vec<String>,
    /// The variables that the source's settings refer to.
    pub variables: Vec<String>,
}

/// A file of a skill: its path in the skill, its content and its mode.
type SkillFile = (PathBuf, Vec<u8>, u32);

impl Files<'_> {
    /// Whether the persona changes.
    pub fn persona(&mut self) -> Result<bool> {
        let Some(persona) = self.source.persona.as_deref().filter(|text| !text.trim().is_empty()) else {
            return Ok(false);
        };
        let (path, persona) = (self.profile.dir().join("SOUL.md"), self.masker.mask(persona));
        match read::text(&path)?.trim() {
            here if here == persona.trim() => return Ok(false),
            here if here.is_empty() || self.overwrite => self.draft.write(&path, persona.as_bytes())?,
            _ => {
                self.skipped.add("the persona", KEPT);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The names of the skills that are added or replaced.
    pub fn skills(&mut self) -> Result<Vec<String>> {
        let (source, home) = (self.source, resolve(&self.profile.skills_dir())?);
        let (mut names, mut stock, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for entry in source.skill_places.iter().flat_map(|place| library::scan(library::Source::Configured, place)) {
            let what = format!("the skill {}", entry.name);
            let read = self.read_skill(&entry);
            let Some((name, files)) = self.skipped.unless_failed(&what, read) else { continue };
            if source.stock_skills.get(&name).is_some_and(|hash| *hash == md5(&files)) {
                stock.push(name);
            } else if source.disabled_skills.contains(&name) {
                self.skipped.add(what, "it is turned off");
            } else if !seen.insert(name.to_lowercase()) {
                self.skipped.add(format_args!("the skill in {}", entry.folder.display()), "another has its name");
            } else if self.install(&entry, files, &home.join(&name), &what)? {
                names.push(name);
            }
        }
        self.skipped.others("skills that came with the agent and are unchanged", stock, "");
        Ok(names)
    }

    fn read_skill(&self, entry: &Entry) -> Result<(String, Vec<SkillFile>)> {
        let name =
            entry.manifest()?.name.filter(|name| library::check_name(name).is_ok()).unwrap_or(entry.name.clone());
        library::check_name(&name)?;
        ensure!(!entry.file.is_symlink(), "its SKILL.md is a link");
        let (folder, mut files, mut size) = (entry.folder.canonicalize()?, Vec::new(), 0);
        for file in library::files(&folder) {
            let (file, limit) = (file?, byte_size(MAX_SKILL_BYTES));
            let path = folder.join(&file);
            let metadata = path.metadata()?;
            size += metadata.len();
            ensure!(
                files.len() < MAX_SKILL_FILES && size <= MAX_SKILL_BYTES,
                "it has more than {MAX_SKILL_FILES} files or {limit}"
            );
            let mode = if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
            files.push((file, fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?, mode));
        }
        Ok((name, files))
    }

    /// Whether the skill at `to` changes.
    fn install(&mut self, entry: &Entry, mut files: Vec<SkillFile>, to: &Path, what: &str) -> Result<bool> {
        let from = entry.folder.canonicalize()?;
        files.retain(|(file, ..)| {
            let is_secret =
                file.ends_with(".env") || self.settings.classify(&from.join(file)) == Some(PathClass::Secret);
            if is_secret {
                self.skipped.add(format_args!("{} of {what}", file.display()), "it holds secrets");
            }
            !is_secret
        });
        for (file, bytes, _) in &mut files {
            let Ok(text) = std::str::from_utf8(bytes) else { continue };
            let mut masked = self.masker.mask(text).into_owned();
            if masked != text {
                self.skipped.add(format_args!("a secret in {} of {what}", file.display()), "it is masked in the copy");
            }
            if entry.folder.join(&file) == entry.file {
                masked = FOLDER_MARKS.iter().fold(masked, |text, mark| text.replace(mark, &to.to_string_lossy()));
            }
            *bytes = masked.into_bytes();
        }
        if files.iter().all(|(file, bytes, _)| fs::read(to.join(file)).is_ok_and(|here| here == *bytes)) {
            return Ok(false);
        }
        let is_taken = to.is_dir() && library::files(to).next().is_some();
        if to.is_symlink() || to.is_file() || (is_taken && !self.overwrite) {
            self.skipped
                .add(what, if is_taken && !to.is_symlink() { KEPT } else { "a link or file has its name here" });
            return Ok(false);
        }
        for former in library::files(to).filter(|_| is_taken) {
            self.draft.set(&to.join(former?), State::Absent)?;
        }
        files.iter().try_for_each(|(file, bytes, mode)| self.draft.write_with_mode(&to.join(file), bytes, *mode))?;
        Ok(true)
    }

    /// Each setting is tried by itself, so that one that Anyy refuses does not stop the others.
    pub fn config(&mut self) -> Result<Configured> {
        let (path, source) = (self.profile.config_path(), self.source);
        let former = if path.exists() { Some(fs::read_to_string(&path)?) } else { None };
        let (mut text, mut configured) = (former.clone().unwrap_or_default(), Configured::default());
        Config::parse(&text, &path)?;
        let timezone = source.timezone.clone().map(Value::from);
        let general = [("model", &source.model), ("timezone", &timezone)].into_iter();
        let general = general.filter_map(|(key, value)| Some((vec![key], value.as_ref()?)));
        for (key, value) in
            general.chain(source.servers.iter().map(|(id, server)| (vec!["mcp", "servers", id], server)))
        {
            let mut outcome = Ok(false);
            let rewritten = edit::rewrite(&text, &path, |document| outcome = self.set(document, &key, value));
            // The line of a file that was never written would not help.
            let rewritten = rewritten.map_err(|error| anyhow::anyhow!(error.problem.to_string()));
            let both = outcome.and_then(|changes| Ok((changes, rewritten?)));
            let Some((changes, rewritten)) = self.skipped.unless_failed(key.join("."), both) else { continue };
            text = rewritten;
            configured.changed.extend(changes.then(|| key.join(".")));
            if let [_, _, id] = key[..] {
                configured.without_tools.extend(value.get("include").is_none().then(|| id.to_owned()));
            }
            configured.variables.extend(
                Config::parse(&edit::rewrite("", &path, |alone| alone.set(&key, value.clone()))?, &path)?.variables(),
            );
        }
        match former {
            _ if configured.changed.is_empty() => {}
            Some(former) => self.draft.edit(&path, former.as_bytes(), text.as_bytes())?,
            None => self.draft.write(&path, text.as_bytes())?,
        }
        Ok(configured)
    }

    /// Whether the setting changes.
    fn set(&self, document: &mut Document, key: &[&str], value: &Value) -> Result<bool> {
        match document.get(key) {
            Some(here) if here == value => return Ok(false),
            Some(_) if !self.overwrite => bail!(KEPT),
            _ => {}
        }
        if let [_, _, id] = key {
            let ids = document.get(&key[..2]).and_then(Value::as_object).into_iter().flatten().map(|(id, _)| id);
            if let Some(other) = ids.into_iter().find(|other| other != id && sanitise(other) == sanitise(id)) {
                bail!("its tools would have the same names as those of {other}");
            }
            if value.get("include").is_some() && value["enabled"] != false {
                document.activate_toolset(&anyy_policy::mcp::toolset_name(id, [*id]));
            }
        }
        document.set(key, value.clone());
        Ok(true)
    }
}

/// As Hermes hashes a skill's folder.
fn md5(files: &[SkillFile]) -> String {
    let add =
        |hash: Md5, (file, bytes, _): &SkillFile| hash.chain_update(file.as_os_str().as_bytes()).chain_update(bytes);
    format!("{:x}", files.iter().fold(Md5::new(), add).finalize())
}
