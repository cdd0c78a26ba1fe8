//! Writing a whole file so that a crash leaves the old content or the new, never a mixture.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, fgetxattr, fgetxattr_query, flistxattr, flistxattr_query, fsetxattr};

/// The longest chain of symbolic links that is followed, as in Linux.
const MAX_LINKS: usize = 40;

/// Replaces the content of `path`, durably, creating the file and its directories if need be.
///
/// A symbolic link is followed and stays a link. An existing file keeps its mode and owner. Where
/// a file cannot be replaced by renaming (it is a mount point, has other hard links, or its
/// directory is read-only), it is overwritten in place, which is durable but not atomic.
pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    write_as(path.as_ref(), bytes.as_ref(), false)
}

/// Like [`write`], but only the owner can read the file and any directory created for it.
pub fn write_private(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    write_as(path.as_ref(), bytes.as_ref(), true)
}

fn write_as(path: &Path, bytes: &[u8], private: bool) -> io::Result<()> {
    follow_links(path)
        .and_then(|target| replace(&target, bytes, private))
        .map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
}

/// Follows links in the last component, even to a file that does not exist yet.
pub(crate) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

fn replace(path: &Path, bytes: &[u8], private: bool) -> io::Result<()> {
    let directory = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let former = fs::metadata(path).ok();
    match &former {
        None => fs::DirBuilder::new().recursive(true).mode(if private { 0o700 } else { 0o777 }).create(directory)?,
        Some(former) if !former.is_file() => return Err(io::Error::other("not a regular file")),
        Some(former) if former.nlink() > 1 => return overwrite(path, bytes, private),
        Some(_) => {}
    }
    match rename_over(path, directory, bytes, former.as_ref(), private) {
        Err(error) if former.is_some() && refuses_rename(&error) => overwrite(path, bytes, private),
        result => result,
    }
}

fn rename_over(
    path: &Path,
    directory: &Path,
    bytes: &[u8],
    former: Option<&Metadata>,
    private: bool,
) -> io::Result<()> {
    let initial_mode = if private || former.is_some() { 0o600 } else { 0o666 };
    let mut temporary = tempfile::Builder::new()
        .prefix(".anyy-")
        .permissions(Permissions::from_mode(initial_mode))
        .tempfile_in(directory)?;
    temporary.write_all(bytes)?;
    if let Some(former) = former {
        inherit(temporary.as_file(), &File::open(path)?)?;
        if !private {
            temporary.as_file().set_permissions(former.permissions())?;
        }
    }
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    File::open(directory)?.sync_all()
}

/// Gives `file` the owner and group of the file that it will replace, and as many of its extended attributes (which
/// hold access lists and labels) as the system allows.
pub(crate) fn inherit(file: &File, former: &File) -> io::Result<()> {
    let (new, old) = (file.metadata()?, former.metadata()?);
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        fchown(file, Some(old.uid()), Some(old.gid()))?;
    }
    let names = read_sized(flistxattr_query(former), |buffer| flistxattr(former, buffer)).unwrap_or_default();
    // Capabilities belong to the former content: writing to a file drops them too.
    for name in names.split(|byte| *byte == 0).filter(|name| !name.is_empty() && *name != b"security.capability") {
        if let Some(value) = read_sized(fgetxattr_query(former, name), |buffer| fgetxattr(former, name, buffer)) {
            let _ = fsetxattr(file, name, &value, XattrFlags::empty());
        }
    }
    Ok(())
}

fn read_sized(
    size: rustix::io::Result<usize>,
    read: impl Fn(&mut [u8]) -> rustix::io::Result<usize>,
) -> Option<Vec<u8>> {
    let mut buffer = vec![0; size.ok()?];
    let length = read(&mut buffer).ok()?;
    buffer.truncate(length);
    Some(buffer)
}

/// Whether `error` leaves hope that the file itself can still be written.
pub(crate) fn refuses_rename(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ResourceBusy
            | ErrorKind::CrossesDevices
            | ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem
    )
}

fn overwrite(path: &Path, bytes: &[u8], private: bool) -> io::Result<()> {
    // Cutting the file last means that a full disk cannot leave it empty.
    let mut file = OpenOptions::new().write(true).open(path)?;
    if private {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o777
    }

    #[test]
    fn links_and_modes_survive() {
        let root = tempfile::tempdir().unwrap();
        let [real, link, twin] = ["real", "link", "twin"].map(|name| root.path().join(name));
        std::os::unix::fs::symlink("real", &link).unwrap();
        write(&link, "first").unwrap();
        fs::set_permissions(&real, Permissions::from_mode(0o751)).unwrap();
        write(&link, "second").unwrap();
        assert!(link.is_symlink());
        assert_eq!((fs::read_to_string(&real).unwrap().as_str(), mode(&real)), ("second", 0o751));

        fs::hard_link(&real, &twin).unwrap();
        write(&real, "3rd").unwrap();
        assert_eq!(fs::read_to_string(&twin).unwrap(), "3rd");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 3);
    }

    #[test]
    fn private_files_get_private_directories() {
        let root = tempfile::tempdir().unwrap();
        let token = root.path().join("keys/token");
        write_private(&token, "secret").unwrap();
        assert_eq!((mode(&token), mode(&root.path().join("keys"))), (0o600, 0o700));
    }
}
