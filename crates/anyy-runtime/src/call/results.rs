//! Files that hold results too long to show.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::{Call, Runtime, Settings};

const VARIABLE: &str = "ANYY_TOOL_RESULTS_DIR";
const USUAL: &str = "/tmp/anyy-results";
/// Only files named like this ever expire, since the directory may hold other things.
const PREFIX: &str = "result";

impl Call {
    /// A new private file for output that is too large to hold in memory. Name it in [`Output::persisted`].
    ///
    /// [`Output::persisted`]: crate::Output::persisted
    pub fn result_file(&self) -> Result<(PathBuf, File)> {
        create(&self.runtime, &self.settings)
    }
}

pub(super) fn save(runtime: &Runtime, settings: &Settings, text: &str) -> Result<PathBuf> {
    let (path, mut file) = create(runtime, settings)?;
    file.write_all(text.as_bytes())?;
    Ok(path)
}

fn create(runtime: &Runtime, settings: &Settings) -> Result<(PathBuf, File)> {
    let usable = directories(runtime, settings).into_iter().find(|directory| {
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(directory);
        is_ours(directory) && fs::set_permissions(directory, Permissions::from_mode(0o700)).is_ok()
    });
    let path = usable.context("there is no directory for results")?.join(format!("{}.txt", anyy_store::new_id(PREFIX)));
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path);
    Ok((path.clone(), file.with_context(|| format!("cannot create {}", path.display()))?))
}

/// The directory to use, then the one that serves when that is a link or someone else's.
pub(crate) fn directories(runtime: &Runtime, settings: &Settings) -> [PathBuf; 2] {
    let wanted = runtime.profile().resolve(settings.secrets.get(VARIABLE).unwrap_or(USUAL));
    // Without a final slash, which would make the system follow a link.
    [wanted.components().collect(), runtime.profile().dir().join("results")]
}

fn is_ours(directory: &Path) -> bool {
    fs::symlink_metadata(directory)
        .is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw())
}

/// Deletes results that are too old, and the oldest of those that do not fit.
pub(crate) fn expire(runtime: &Runtime) -> Result<()> {
    let settings = runtime.settings();
    let retention = &settings.config.retention;
    let oldest = std::time::SystemTime::try_from(runtime.now())? - Duration::from_hours(24) * retention.results_days;
    let directories = directories(runtime, &settings).into_iter().filter(|directory| is_ours(directory));
    let entries = directories.filter_map(|directory| fs::read_dir(directory).ok()).flatten().flatten();
    let ours = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&format!("{PREFIX}_")));
    let described = ours
        .filter_map(|entry| entry.metadata().and_then(|file| Ok((file.modified()?, file.len(), entry.path()))).ok());
    let mut files: Vec<_> = described.collect();
    files.sort();
    let mut total = 0;
    for (modified, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if modified < oldest || total > u64::from(retention.results_megabytes) * 1_000_000 {
            // Another profile's gateway may have been quicker.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
