//! Importing other agents' profiles.

/// Registers this crate's features.
pub fn install(_builder: &mut anyy_runtime::Builder) {}
