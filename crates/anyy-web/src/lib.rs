//! The web toolset: search, fetch and extraction.
//!
//! Other crates reuse the rules on private addresses and the conversion of HTML and PDF to text.

mod address;
mod html;
mod pdf;

pub use address::{AddressRules, Refusal};
pub use html::{Page, html_to_markdown};
pub use pdf::{extract_pdf_from_stdin, pdf_to_text};

/// Registers this crate's features.
pub fn install(_builder: &mut anyy_runtime::Builder) {}
