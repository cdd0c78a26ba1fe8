//! Changes to files that can be previewed, applied whole, and undone.
//!
//! A [`ChangeSet`] is plain data: for each path, the state it was based on and the state to reach. File content
//! lives in the [`Vault`]. A set comes from a [`Draft`] (changes not yet made) or from [`Vault::changes_since`] a
//! [`Checkpoint`] (changes that a command made). [`Vault::preview`] shows it, [`Vault::apply`] makes it, and applying
//! its [`ChangeSet::reversal`] takes it back. Everything here blocks.

mod apply;
mod checkpoint;
mod collect;
mod diff;
mod draft;
mod flush;
mod index;
mod journal;
mod preview;
mod scan;
mod set;
mod state;
mod transition;
mod tree;
mod vault;

pub use apply::{ApplyError, Outcome, Recovered};
pub use checkpoint::{Checkpoint, CheckpointLimits, Observed, Uncovered};
pub use draft::{Draft, resolve};
pub use index::Skip;
pub use preview::{Action, FilePreview, Preview};
pub use set::{Change, ChangeSet, raw_path};
pub use state::{Hash, State};
pub use vault::Vault;
