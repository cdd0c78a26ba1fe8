//! Getting at a file's text, and back to the very same bytes.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use anyy_runtime::invalid;
use anyy_text::byte_size;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use rustix::fs::{Mode, OFlags};

/// The most that is held in memory to edit or decode one file.
pub const MAX_BYTES: u64 = 256_000_000;

/// Opens a regular file, and returns its size. A device is not even opened, as that alone can have an effect.
pub fn open(path: &Path) -> io::Result<(File, u64)> {
    let metadata = fs::metadata(path)?;
    let kind = match metadata.file_type() {
        kind if kind.is_file() => return Ok((open_without_links(path)?, metadata.len())),
        kind if kind.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        kind if kind.is_fifo() => "a FIFO",
        kind if kind.is_socket() => "a socket",
        _ => "a device",
    };
    Err(io::Error::other(format!("it is {kind}, not a regular file")))
}

/// The path had no link in it when it was judged. One that has appeared since could lead to a secret.
fn open_without_links(path: &Path) -> io::Result<File> {
    // Some files in /proc would wait for data.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOFOLLOW;
    #[cfg(target_os = "linux")]
    match rustix::fs::openat2(rustix::fs::CWD, path, flags, Mode::empty(), rustix::fs::ResolveFlags::NO_SYMLINKS) {
        // Old kernels and some containers lack the call.
        Err(rustix::io::Errno::NOSYS | rustix::io::Errno::PERM) => {}
        opened => return Ok(opened?.into()),
    }
    if fs::canonicalize(path)? != path {
        return Err(rustix::io::Errno::LOOP.into());
    }
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Reads all of a file whose size was said to be `size`.
pub fn read_all(file: &File, size: u64) -> Result<Vec<u8>> {
    let too_large = || format!("it is larger than the limit of {}", byte_size(MAX_BYTES));
    ensure!(size <= MAX_BYTES, too_large());
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large());
    Ok(bytes)
}

/// How a file's text is stored.
#[derive(Clone, Copy)]
pub struct Form {
    encoding: &'static Encoding,
    /// The length of its byte order mark.
    pub mark: usize,
}

impl Form {
    /// What a byte order mark at the start of `head` says, or else `label`, or else UTF-8.
    pub fn of(head: &[u8], label: Option<&str>) -> Result<Self> {
        // On the web, `ascii` is a name for Windows-1252. A model that says it means nothing special.
        let label = label.filter(|label| !["", "auto", "ascii", "us-ascii"].contains(&&*label.to_ascii_lowercase()));
        let (encoding, mark) = match (Encoding::for_bom(head), label) {
            (Some(marked), _) => marked,
            (None, None) => (UTF_8, 0),
            (None, Some(label)) => {
                let known = Encoding::for_label_no_replacement(label.replace("latin-1", "latin1").as_bytes());
                let unknown = || invalid(format!("unknown `encoding` {label}; try latin1, gbk, sjis or utf-16le"));
                (known.ok_or_else(unknown)?, 0)
            }
        };
        Ok(Self { encoding, mark })
    }

    pub fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    pub fn is_binary(self, head: &[u8]) -> bool {
        self.encoding.is_ascii_compatible() && memchr::memchr(0, &head[..head.len().min(8192)]).is_some()
    }

    /// The text after the mark, as UTF-8. A UTF-8 file's invalid bytes are left as they are.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        let body = &bytes[self.mark..];
        if self.is_utf8() {
            return body.into();
        }
        self.encoding.decode_without_bom_handling(body).0.into_owned().into_bytes().into()
    }

    /// The bytes of a file that holds `text` in this form, with a mark if `former` has one.
    pub fn encode(self, former: &[u8], text: Vec<u8>) -> Result<Vec<u8>> {
        let body = if self.is_utf8() {
            text
        } else {
            let text = String::from_utf8(text)?;
            match self.encoding {
                encoding if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                encoding if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                encoding => match encoding.encode(&text) {
                    (_, _, true) => bail!("the text has a character that {} cannot hold", encoding.name()),
                    (bytes, ..) => bytes.into_owned(),
                },
            }
        };
        Ok(if self.mark == 0 { body } else { [&former[..self.mark], &body].concat() })
    }

    /// Fails unless `text`, decoded from `bytes`, would be written back as exactly those bytes.
    pub fn check_round_trip(self, bytes: &[u8], text: &[u8]) -> Result<()> {
        ensure!(
            self.is_utf8() || self.encode(bytes, text.to_vec()).is_ok_and(|again| again == bytes),
            "it is not valid {}, so an edit would change other bytes too",
            self.encoding.name()
        );
        Ok(())
    }
}
