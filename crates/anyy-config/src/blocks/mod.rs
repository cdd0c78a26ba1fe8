//! The top-level blocks of `config.yaml`, a file for each feature.
//!
//! A block has a `Default` and a `validate`, whose [`Problem`](crate::Problem) has a key relative to the block. Every
//! struct is `deny_unknown_fields`. `flatten` and `untagged` would lose the key and line of an error, so neither is used.

mod artifacts;
mod channels;
mod connectors;
mod general;
mod hosts;
mod mcp;
mod model;
mod personal;
mod retention;
mod terminal;
mod tracing;
mod undo;
mod web;

pub use artifacts::*;
pub use channels::*;
pub use connectors::*;
pub use general::*;
pub use hosts::*;
pub use mcp::*;
pub use model::*;
pub use personal::*;
pub use retention::*;
pub use terminal::*;
pub use tracing::*;
pub use undo::*;
pub use web::*;
