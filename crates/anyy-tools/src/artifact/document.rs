//! Showing files that are not text: images, PDFs, office documents and recordings.

use std::sync::Arc;

use anyhow::{Result, ensure};
use anyy_runtime::{Call, Output, blocking};
use parking_lot::Mutex;

use super::{office, transcribe};
use crate::file::page::Window;
use crate::file::read;

pub const DAMAGED_IMAGE: &str = "it is a damaged image, or one with too many pixels";

#[derive(Clone, Copy)]
pub enum Kind {
    Image,
    Pdf,
    Office,
    /// With the extension of its format.
    Audio(&'static str),
}

impl Kind {
    /// Goes by a file's first bytes, never by its name.
    pub fn of(head: &[u8]) -> Option<Self> {
        if head.starts_with(b"%PDF-") {
            return Some(Self::Pdf);
        }
        // Some signatures are plain letters, such as `ID3`, with which a text may start too.
        let head = &head[..head.len().min(8192)];
        if memchr::memchr(0, head).is_none() || encoding_rs::Encoding::for_bom(head).is_some() {
            return None;
        }
        if head.starts_with(b"PK\x03\x04") {
            return Some(Self::Office);
        }
        match infer::get(head)?.extension() {
            "png" | "jpg" | "gif" | "webp" => Some(Self::Image),
            "opus" => Some(Self::Audio("ogg")),
            extension @ ("mp3" | "m4a" | "ogg" | "flac" | "wav" | "amr" | "aac" | "aiff" | "webm" | "mp4") => {
                Some(Self::Audio(extension))
            }
            _ => None,
        }
    }
}

/// The latest text that was extracted, so that turning a page does not parse or transcribe the file again.
#[derive(Default)]
struct Latest(Mutex<Option<(blake3::Hash, Arc<str>)>>);

/// An image, or a page of a document's text.
pub async fn show(call: &Call, name: &str, bytes: Vec<u8>, window: Window) -> Result<Output> {
    let (hash, bytes) = blocking(move || Ok((blake3::hash(&bytes), bytes))).await?;
    let latest = call.runtime.state::<Latest>();
    let known = latest.0.lock().clone().filter(|(of, _)| *of == hash);
    let text: Arc<str> = match (known, Kind::of(&bytes)) {
        (Some((_, text)), _) => text,
        (_, Some(Kind::Image)) => return show_image(call, name, bytes).await,
        (_, Some(Kind::Pdf)) => anyy_web::pdf_to_text(bytes).await?.into(),
        (_, Some(Kind::Audio(extension))) => transcribe::transcribe(call, bytes, extension).await?.into(),
        _ => blocking(move || office::to_text(&bytes)).await?.into(),
    };
    let is_whole = window.line == 1 && window.lines == usize::MAX && !anyy_text::exceeds(&text, window.chars);
    *latest.0.lock() = (!is_whole).then(|| (hash, text.clone()));
    read::page_of(text.as_bytes(), window, None).map(Output::text)
}

/// History refers to a picture by its path, so it gets a copy that will not change.
async fn show_image(call: &Call, name: &str, bytes: Vec<u8>) -> Result<Output> {
    let (runtime, session, name) = (call.runtime.clone(), call.session.clone(), name.to_owned());
    let artifact = blocking(move || runtime.add_artifact(Some(&session.id), &name, None, &bytes)).await?;
    ensure!(artifact.image().is_some(), DAMAGED_IMAGE);
    Ok(Output::text(artifact.to_string()).showing(&artifact))
}
