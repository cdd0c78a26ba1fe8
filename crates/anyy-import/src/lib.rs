//! Importing other agents' profiles.
//!
//! [`hermes`] and [`openclaw`] read a profile into a [`source::Source`], which knows nothing of Anyy's own. The tool
//! compares that with what is here: [`files`] become a change set, and [`rows`] and [`history`] go into the database.

mod conversation;
mod files;
mod hermes;
mod history;
mod keys;
mod openclaw;
mod read;
mod rows;
mod settings;
mod source;
mod tool;

/// Registers the tool that `anyy import` calls.
pub fn install(builder: &mut anyy_runtime::Builder) {
    builder.tool(tool::ImportProfile);
}
