//! Cutting, decoding and neutralising text.
//!
//! Every length here counts Unicode characters, so no cut can fall inside one.

mod cut;
mod mask;
mod printable;

use std::borrow::Cow;

pub use cut::{ellipsis, exceeds, head, one_line, preview, tail};
pub use mask::{MASK_PREFIX, Masker};
pub use printable::printable;

/// Reads bytes as UTF-8, or as the encoding that a byte order mark names. The mark is dropped, and invalid bytes
/// become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A byte count for people: `512 B`, `1.5 kB`, `200.0 MB`.
pub fn byte_size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// `1 file`, `2 files`. For nouns whose plural adds an `s`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
