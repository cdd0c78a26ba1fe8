//! Backups: a profile as a gzipped tar archive, with its database as it stood at one moment.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, BufWriter, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use anyy_config::Profile;
use anyy_runtime::{Builder, Runtime, invalid};
use anyy_store::Store;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

const DATABASE: &str = "state.db";
/// What belongs to this machine or this gateway. It is neither saved nor replaced.
const LOCAL: &[&str] =
    &["backups", "browser", "gateway.json", "gateway.lock", "gateway.token", "logs", "profiles", "results"];
/// The database goes in as a snapshot. A journal would be replayed on files that have since moved on.
const LIVE: &[&str] = &[DATABASE, "state.db-wal", "state.db-shm", "state.db-journal", "vault/journal"];

pub(crate) fn install(builder: &mut Builder) {
    builder.blocking_method("profile.backup", back_up);
}

/// No tool can read this directory unasked.
fn backups(profile: &Profile) -> PathBuf {
    profile.dir().join("backups")
}

fn scratch(profile: &Profile, prefix: &str) -> Result<TempDir> {
    DirBuilder::new().recursive(true).mode(0o700).create(backups(profile))?;
    Ok(tempfile::Builder::new().prefix(prefix).tempdir_in(backups(profile))?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Destination {
    path: Option<PathBuf>,
}

fn back_up(runtime: &Runtime, Destination { path }: Destination) -> Result<Value> {
    let profile = runtime.profile();
    let dated = || backups(profile).join(runtime.now().strftime("anyy-%Y%m%d-%H%M%S%.3f.tar.gz").to_string());
    let path = path.unwrap_or_else(dated);
    if !path.is_absolute() || path.exists() {
        return Err(invalid(format!("{} must be the absolute path of a file that does not exist yet", path.display())));
    }
    let write = || {
        let scratch = scratch(profile, ".snapshot-")?;
        let snapshot = scratch.path().join(DATABASE);
        runtime.snapshot(&snapshot)?;
        let file = tempfile::NamedTempFile::new_in(path.parent().context("it has no directory")?)?;
        let mut archive = tar::Builder::new(GzEncoder::new(BufWriter::new(file.as_file()), Compression::fast()));
        archive.follow_symlinks(false);
        archive.append_path_with_name(snapshot, DATABASE)?;
        add_directory(&mut archive, profile.dir(), Path::new(""), &file.path().canonicalize()?)?;
        archive.into_inner()?.finish()?.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
        anyhow::Ok(file.persist_noclobber(&path)?.metadata()?.len())
    };
    let bytes = write().with_context(|| format!("cannot write the backup {}", path.display()))?;
    Ok(json!({ "path": path, "bytes": bytes }))
}

fn add_directory(archive: &mut tar::Builder<impl io::Write>, root: &Path, directory: &Path, own: &Path) -> Result<()> {
    for entry in fs::read_dir(root.join(directory))? {
        let entry = entry?;
        let (name, path, kind) = (directory.join(entry.file_name()), entry.path(), entry.file_type()?);
        let is_own = own.file_name() == name.file_name();
        if is_own || LOCAL.iter().chain(LIVE).any(|left_out| name == Path::new(left_out)) {
            continue;
        }
        // A link to the settings, as from a dotfiles repository, would lead nowhere on another machine.
        let is_setting = directory.as_os_str().is_empty() && path.is_file();
        let added = match kind.is_dir() || kind.is_symlink() {
            _ if is_setting || kind.is_file() => add_file(archive, &path, &name),
            true => archive.append_path_with_name(&path, &name),
            false => Ok(()),
        };
        match added {
            // It expired while the backup was being written.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Ok(()) if kind.is_dir() => add_directory(archive, root, &name, own)?,
            added => added.with_context(|| format!("cannot read {}", path.display()))?,
        }
    }
    Ok(())
}

/// Writes exactly as many bytes as the header says, although the file may grow or shrink meanwhile.
fn add_file(archive: &mut tar::Builder<impl io::Write>, path: &Path, name: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    let mut header = tar::Header::new_gnu();
    header.set_metadata(&file.metadata()?);
    let content = file.chain(io::repeat(0)).take(header.size()?);
    archive.append_data(&mut header, name, content)
}

/// A backup that has been unpacked and checked, beside the profile that it will replace.
pub struct Restore {
    profile: Profile,
    unpacked: TempDir,
}

impl Restore {
    /// Changes nothing in the profile, so the gateway may still be running.
    pub fn prepare(profile: &Profile, archive: &Path) -> Result<Self> {
        profile.create()?;
        let unpacked = scratch(profile, ".unpacked-")?;
        let check = || {
            let mut archive = tar::Archive::new(GzDecoder::new(BufReader::new(File::open(archive)?)));
            archive.unpack(unpacked.path())?;
            // The checksum comes after the archive's end.
            io::copy(&mut archive.into_inner(), &mut io::sink())?;
            let database = unpacked.path().join(DATABASE);
            ensure!(database.symlink_metadata().is_ok_and(|found| found.is_file()), "it holds no {DATABASE}");
            Store::open(&database)?.check_integrity()
        };
        check().with_context(|| {
            format!("{} is not a backup that can be restored. Nothing was changed", archive.display())
        })?;
        Ok(Self { profile: profile.clone(), unpacked })
    }

    /// Swaps it in while no gateway runs. Returns the directory that now holds what was replaced.
    pub fn finish(&self) -> Result<PathBuf> {
        let _owned = crate::ownership::acquire(&self.profile)?;
        rustix::fs::sync();
        let aside = scratch(&self.profile, "replaced-")?.keep();
        let swap = || {
            move_contents(self.profile.dir(), &aside)?;
            move_contents(self.unpacked.path(), self.profile.dir())?;
            File::open(self.profile.dir())?.sync_all()
        };
        swap()
            .with_context(|| format!("the restore stopped halfway. What it had replaced is in {}", aside.display()))?;
        Ok(aside)
    }
}

fn move_contents(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        if !LOCAL.iter().any(|name| entry.file_name() == *name) {
            fs::rename(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
