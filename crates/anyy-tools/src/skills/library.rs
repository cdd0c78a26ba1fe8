//! Where skills are. Nothing is cached: finding them reads only directories, and a manifest is read when it is needed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use anyy_config::{Config, Profile};
use anyy_runtime::{Call, invalid};
use serde::Serialize;

use super::manifest::{self, Fault, Manifest};

/// Where a workspace keeps skills: Anyy's own place, the one that agents share, and those of other agents.
const IN_WORKSPACE: [&str; 4] = [".anyy/skills", ".agents/skills", ".claude/skills", "skills"];
/// How deep a skill's folder may lie, under folders for categories.
const MAX_DEPTH: usize = 4;
/// How many folders of one place are looked at. A workspace's `skills` may be something else entirely.
const MAX_FOLDERS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Workspace,
    Profile,
    /// One of `skills.dirs`.
    Configured,
}

/// A skill that may or may not load.
pub struct Entry {
    pub name: String,
    pub source: Source,
    pub folder: PathBuf,
    pub file: PathBuf,
}

impl Entry {
    pub fn manifest(&self) -> Result<Manifest, Fault> {
        if self.name.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(Fault::new(&self.file, 1, "its folder's name is the skill's, and cannot hold a space"));
        }
        Manifest::read(&self.file)
    }
}

/// The skills that one workspace sees.
pub struct Library {
    /// An earlier place wins a name.
    places: Vec<(Source, PathBuf)>,
    disabled: Vec<String>,
}

impl Library {
    pub fn of(call: &Call) -> Self {
        Self::new(&call.settings.config, call.runtime.profile(), &call.session.workspace)
    }

    pub fn new(config: &Config, profile: &Profile, workspace: &Path) -> Self {
        let workspace = config.skills.from_workspace.then_some(workspace);
        let near = workspace.into_iter().flat_map(|workspace| IN_WORKSPACE.map(|place| workspace.join(place)));
        let mut places: Vec<_> =
            near.filter(|place| *place != profile.skills_dir()).map(|place| (Source::Workspace, place)).collect();
        places.push((Source::Profile, profile.skills_dir()));
        places.extend(config.skills.dirs.iter().map(|place| (Source::Configured, profile.resolve(place))));
        Self { places, disabled: config.skills.disabled.clone() }
    }

    /// Every skill, by name.
    pub fn all(&self) -> Vec<Entry> {
        let mut found = BTreeMap::new();
        for entry in self.places.iter().flat_map(|(source, place)| scan(*source, place)) {
            if !self.disabled.contains(&entry.name) {
                found.entry(entry.name.clone()).or_insert(entry);
            }
        }
        found.into_values().collect()
    }

    /// The skill of this name, in any case.
    pub fn find(&self, name: &str) -> Option<Entry> {
        if check_name(name).is_ok() && !self.disabled.iter().any(|disabled| disabled.eq_ignore_ascii_case(name)) {
            // Each turn looks up its active skills, which should not cost a scan of all the others.
            for (source, place) in &self.places {
                let nested = || scan(*source, place).into_iter().find(|entry| entry.name == name);
                if let Some(entry) = entry_at(*source, place.join(name)).or_else(nested) {
                    return Some(entry);
                }
            }
        }
        self.all().into_iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
    }

    /// Like [`Self::find`], with an error that suggests a name.
    pub fn get(&self, name: &str) -> Result<Entry> {
        self.find(name).ok_or_else(|| {
            let (all, name) = (self.all(), anyy_text::one_line(name, 80));
            let meant = anyy_policy::nearest(&name, all.iter().map(|entry| entry.name.as_str()));
            invalid(format!(
                "there is no skill `{name}`{}",
                meant.map(|meant| format!(". The nearest is `{meant}`")).unwrap_or_default()
            ))
        })
    }
}

/// Whether a new skill may have this name, which is also that of its folder and its slash command.
pub fn check_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    if name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed) && !anyy_text::exceeds(name, 64) {
        return Ok(());
    }
    Err(invalid(format!(
        "`{}` cannot name a skill: use up to 64 letters, digits and hyphens",
        anyy_text::one_line(name, 80)
    )))
}

pub fn entry_at(source: Source, folder: PathBuf) -> Option<Entry> {
    let file = manifest::find(&folder)?;
    Some(Entry { name: folder.file_name()?.to_string_lossy().into_owned(), source, folder, file })
}

/// The skills under `place`, shallowest first. Hidden folders are passed over.
pub fn scan(source: Source, place: &Path) -> Vec<Entry> {
    scan_except(source, place, |name| name.starts_with(b"."))
}

/// The skills in a download, which may keep them in a hidden folder such as `.agents` or `.curated`.
pub fn scan_download(place: &Path) -> Vec<Entry> {
    scan_except(Source::Configured, place, |name| name == b".git")
}

fn scan_except(source: Source, place: &Path, is_skipped: fn(&[u8]) -> bool) -> Vec<Entry> {
    let (mut found, mut level, mut room) = (Vec::new(), vec![place.to_owned()], MAX_FOLDERS);
    for _ in 0..MAX_DEPTH {
        let mut folders: Vec<PathBuf> =
            level.iter().flat_map(|parent| subfolders(parent, is_skipped)).take(room).collect();
        room -= folders.len();
        folders.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        level.clear();
        for folder in folders {
            match entry_at(source, folder.clone()) {
                Some(entry) => found.push(entry),
                None => level.push(folder),
            }
        }
    }
    found
}

fn subfolders(parent: &Path, is_skipped: fn(&[u8]) -> bool) -> impl Iterator<Item = PathBuf> + use<> {
    let is_wanted = move |entry: &fs::DirEntry| {
        let name = entry.file_name();
        !is_skipped(name.as_encoded_bytes())
            && name != "node_modules"
            && entry.file_type().is_ok_and(|kind| !kind.is_file())
    };
    fs::read_dir(parent).into_iter().flatten().flatten().filter(is_wanted).map(|entry| entry.path())
}

/// The regular files of a skill, relative to its folder and in order. Links are not followed.
pub fn files(folder: &Path) -> impl Iterator<Item = Result<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| {
        ![".git", "node_modules", "__pycache__", ".DS_Store"].iter().any(|name| entry.file_name() == *name)
    });
    let is_file = |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_file());
    let files = walk.build().filter(move |entry| entry.as_ref().map_or(true, is_file));
    files.map(move |entry| Ok(entry?.path().strip_prefix(folder)?.to_owned()))
}
