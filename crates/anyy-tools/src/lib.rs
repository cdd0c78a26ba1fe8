//! The built-in toolsets.
