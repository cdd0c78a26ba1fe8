//! Reading and rewriting the small text files of a profile.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};

use crate::{ConfigError, Profile};

/// The largest `config.yaml` or `.env`.
const MAX_BYTES: usize = 1024 * 1024;

pub(crate) fn check_size(bytes: usize, path: &Path) -> Result<(), ConfigError> {
    if bytes > MAX_BYTES {
        return Err(ConfigError::whole(path, "the file is larger than 1 MiB", "Check that it is the right file."));
    }
    Ok(())
}

/// A missing file reads as an empty one.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, ConfigError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(ConfigError::io(path, &error)),
        // Taking a broken link for an empty file would silently drop the user's rules.
        Err(_) if path.is_symlink() => {
            Err(ConfigError::whole(path, "it is a link to a missing file", "Repair or remove the link."))
        }
        _ => check_size(bytes.len(), path).map(|()| bytes),
    }
}

/// Replaces the text of a profile's file under a lock, so that two writers cannot lose each other's change.
pub(crate) fn update(
    profile: &Profile,
    path: &Path,
    private: bool,
    change: impl FnOnce(&str) -> Result<String, ConfigError>,
) -> Result<(), ConfigError> {
    profile.create()?;
    // The file itself is replaced, so the lock is on its directory.
    let lock = File::open(profile.dir()).and_then(|directory| directory.lock().map(|()| directory));
    let _lock = lock.map_err(|error| ConfigError::io(profile.dir(), &error))?;
    let before = read(path)?;
    let text = anyy_text::decode(&before);
    if text.contains('\u{fffd}') {
        return Err(ConfigError::whole(path, "the file is not UTF-8, so an edit would damage it", "Save it as UTF-8."));
    }
    let changed = change(&text)?;
    if changed == text {
        return Ok(());
    }
    let marked = || std::iter::once(0xfeff).chain(changed.encode_utf16());
    let bytes: Vec<u8> = match before.as_slice() {
        [0xef, 0xbb, 0xbf, ..] => format!("\u{feff}{changed}").into(),
        [0xff, 0xfe, ..] => marked().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => marked().flat_map(u16::to_be_bytes).collect(),
        _ => changed.into(),
    };
    check_size(bytes.len(), path)?;
    let written = if private || !path.exists() {
        anyy_host::atomic::write_private(path, bytes)
    } else {
        anyy_host::atomic::write(path, bytes)
    };
    written.map_err(|error| ConfigError::io(path, &error))
}

/// The line end that `text` uses.
pub(crate) fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
