//! Email, calendar, speech, images and desktop control.

/// Registers this crate's features.
pub fn install(_builder: &mut anyy_runtime::Builder) {}
