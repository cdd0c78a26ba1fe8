//! The embedded web dashboard.
