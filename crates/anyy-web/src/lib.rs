//! The web toolset: search, fetch and extraction.
//!
//! Other crates reuse the rules on private addresses and the conversion of HTML and PDF to text.

mod address;
mod content;
mod download;
mod html;
mod pdf;
mod search;
mod tools;

pub use address::{AddressRules, Refusal};
pub use html::html_to_markdown;
pub use pdf::{extract_pdf_from_stdin, pdf_to_text};

/// Registers the `web` toolset.
pub fn install(builder: &mut anyy_runtime::Builder) {
    builder.tool(tools::WebSearch).tool(tools::WebFetch).tool(tools::WebExtract);
}
