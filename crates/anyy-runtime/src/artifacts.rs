//! Attachments and generated files, stored by content.

use std::collections::HashSet;
use std::io::Cursor;
use std::path::PathBuf;
use std::{fmt, fs};

use anyhow::{Context, Result};
use anyy_models::Image;
use anyy_store::{Json, Query, new_id};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use parking_lot::RwLock;
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};

use crate::{Runtime, invalid};

pub const MAX_ARTIFACT_BYTES: usize = 50_000_000;
/// The longest side of a picture that is sent to a model. Providers scale larger ones down, or refuse them.
const PICTURE_PIXELS: u32 = 1568;
/// In base64 this stays under the 5 MB that the strictest provider takes.
const PICTURE_BYTES: usize = 3_500_000;

/// A stored file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Artifact {
    pub id: String,
    pub name: String,
    pub media_type: String,
    pub bytes: u64,
    pub path: PathBuf,
    #[serde(skip)]
    picture: Option<PathBuf>,
}

impl Artifact {
    /// The artifact as a model can be shown it, if it is an image.
    pub fn image(&self) -> Option<Image> {
        let path = self.picture.clone()?;
        Some(Image { media_type: ImageFormat::from_path(&path).ok()?.to_mime_type().to_owned(), path })
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "artifact {} ({}, {}, {})", self.id, self.name, self.media_type, anyy_text::byte_size(self.bytes))
    }
}

/// Shared from writing a file until its row exists, so that expiry cannot take it for one that nothing needs.
#[derive(Default)]
struct Adding(RwLock<()>);

impl Runtime {
    fn artifact_dir(&self) -> PathBuf {
        self.profile().dir().join("artifacts")
    }

    /// Stores a file. Its content decides its type, and `media_type` only where that says nothing. Blocks.
    pub fn add_artifact(
        &self,
        session_id: Option<&str>,
        name: &str,
        media_type: Option<&str>,
        bytes: &[u8],
    ) -> Result<Artifact> {
        let name =
            anyy_text::one_line(name.rsplit(['/', '\\']).next().filter(|name| !name.is_empty()).unwrap_or("file"), 200);
        if bytes.len() > MAX_ARTIFACT_BYTES {
            return Err(invalid(format!(
                "{name} is larger than the {} that an artifact may be",
                anyy_text::byte_size(MAX_ARTIFACT_BYTES as u64)
            )));
        }
        let (media_type, extension) = identify(media_type, bytes);
        let hash = blake3::hash(bytes);
        let file = format!("{hash}.{extension}");
        let adding = self.state::<Adding>();
        let _adding = adding.0.read();
        let save = |file: &str, bytes: &[u8]| {
            let path = self.artifact_dir().join(file);
            if path.exists() { Ok(()) } else { anyy_host::atomic::write_private(&path, bytes) }
                .with_context(|| format!("cannot store {name}"))
        };
        save(&file, bytes)?;
        let picture = match picture_of(bytes) {
            Some(Picture::AsItIs) => Some(file.clone()),
            Some(Picture::Scaled(format, scaled)) => {
                let file = format!("{hash}.scaled.{}", format.extensions_str()[0]);
                save(&file, &scaled).map(|()| Some(file))?
            }
            None => None,
        };
        let id = new_id("f");
        self.store().write(|tx| {
            let values = params![id, session_id, name, media_type, bytes.len() as i64, file, picture, self.now_ms()];
            tx.run("INSERT INTO artifacts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)?;
            self.load_artifact(tx, &id)
        })
    }

    pub fn artifact(&self, id: &str) -> Result<Artifact> {
        self.store().read(|db| self.load_artifact(db, id))
    }

    /// Like [`Runtime::artifact`], inside a transaction.
    pub fn load_artifact(&self, db: &Connection, id: &str) -> Result<Artifact> {
        let found = self.select_artifacts(db, "id = ?", [id])?.pop();
        found.ok_or_else(|| {
            invalid(format!("there is no artifact {}. It may have expired", anyy_text::one_line(id, 100)))
        })
    }

    /// The newest artifacts of a session and its children.
    pub fn artifacts_of(&self, session_id: &str, limit: u32) -> Result<Vec<Artifact>> {
        let filter = "session_id IN (SELECT value FROM json_each(?)) ORDER BY rowid DESC LIMIT ?";
        self.store()
            .read(|db| self.select_artifacts(db, filter, params![Json(crate::session::family(db, session_id)?), limit]))
    }

    fn select_artifacts(&self, db: &Connection, filter: &str, values: impl Params) -> Result<Vec<Artifact>> {
        db.all(
            &format!("SELECT id, name, media_type, bytes, file, picture FROM artifacts WHERE {filter}"),
            values,
            |row| {
                let (id, name, media_type, bytes, file, picture): (_, _, _, i64, String, Option<String>) =
                    row.try_into()?;
                let [path, picture] = [Some(file), picture].map(|file| Some(self.artifact_dir().join(file?)));
                Ok(Artifact { id, name, media_type, bytes: bytes as u64, path: path.unwrap_or_default(), picture })
            },
        )
    }
}

/// The media type and file extension.
fn identify(claimed: Option<&str>, bytes: &[u8]) -> (String, &'static str) {
    let claimed =
        claimed.map(|given| anyy_text::one_line(given.split(';').next().unwrap_or_default(), 100).to_lowercase());
    // A picture is known by its first bytes, so a mere claim to be one is false.
    let claimed = claimed
        .filter(|given| given.contains('/') && !given.starts_with("image/") && given != "application/octet-stream");
    let is_text = !anyy_text::decode(&bytes[..bytes.len().min(4096)]).contains('\0');
    match (infer::get(bytes), claimed) {
        (Some(kind), _) => (kind.mime_type().to_owned(), kind.extension()),
        (None, Some(claimed)) => (claimed, "bin"),
        (None, None) if is_text => ("text/plain".to_owned(), "txt"),
        (None, None) => ("application/octet-stream".to_owned(), "bin"),
    }
}

enum Picture {
    AsItIs,
    Scaled(ImageFormat, Vec<u8>),
}

/// `None` unless the bytes decode as an image, so that nothing broken enters a history.
fn picture_of(bytes: &[u8]) -> Option<Picture> {
    let format = image::guess_format(bytes).ok()?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().ok()?;
    image::Limits::default().reserve(decoder.total_bytes()).ok()?;
    let orientation = decoder.orientation().ok()?;
    let mut picture = DynamicImage::from_decoder(decoder).ok()?;
    let too_large = picture.width().max(picture.height()) > PICTURE_PIXELS;
    let upright = orientation == image::metadata::Orientation::NoTransforms;
    if !too_large && upright && bytes.len() <= PICTURE_BYTES && matches!(format, ImageFormat::Png | ImageFormat::Jpeg) {
        return Some(Picture::AsItIs);
    }
    if too_large {
        picture = picture.thumbnail(PICTURE_PIXELS, PICTURE_PIXELS);
    }
    picture.apply_orientation(orientation);
    let encode = |picture: DynamicImage, format| {
        let mut out = Cursor::new(Vec::new());
        picture.write_to(&mut out, format).ok()?;
        Some(out.into_inner()).filter(|out| out.len() <= PICTURE_BYTES).map(|out| Picture::Scaled(format, out))
    };
    // Text in a screenshot stays sharp as a PNG.
    let lossless = (format != ImageFormat::Jpeg).then(|| encode(picture.to_rgba8().into(), ImageFormat::Png));
    lossless.flatten().or_else(|| encode(picture.to_rgb8().into(), ImageFormat::Jpeg))
}

/// Forgets artifacts that are too old or do not fit, and deletes the files that none needs.
pub(crate) fn expire(runtime: &Runtime) -> Result<()> {
    let Ok(files) = fs::read_dir(runtime.artifact_dir()) else { return Ok(()) };
    let retention = &runtime.config().retention;
    let adding = runtime.state::<Adding>();
    let _alone = adding.0.write();
    let needed: HashSet<String> = runtime.store().write(|tx| {
        let sql = "DELETE FROM artifacts WHERE created_at < ? OR id IN (
                       SELECT id FROM (SELECT id, sum(bytes) OVER (ORDER BY rowid DESC) AS total FROM artifacts) WHERE total > ?)";
        let oldest = runtime.now_ms() - i64::from(retention.artifacts_days) * 86_400_000;
        tx.run(sql, [oldest, i64::from(retention.artifacts_megabytes) * 1_000_000])?;
        let names = tx.values("SELECT file FROM artifacts UNION SELECT picture FROM artifacts WHERE picture NOT NULL", [])?;
        Ok(names.into_iter().collect())
    })?;
    let mut unneeded = files.flatten().filter(|file| !needed.contains(&*file.file_name().to_string_lossy()));
    Ok(unneeded.try_for_each(|file| fs::remove_file(file.path()))?)
}
