//! Chat channels, the outbox and the messaging toolset.

/// Registers this crate's features.
pub fn install(_builder: &mut anyy_runtime::Builder) {}

/// The routes that check their own signatures.
pub fn router(_runtime: &anyy_runtime::Runtime) -> axum::Router {
    axum::Router::new()
}
